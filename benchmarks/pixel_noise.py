"""IMC's Table 2 at 50% noise, under each reading of it that the paper allows.

The paper selects half of the pixels, and sets each to 0 or 255 "with probability 0.5". Its pictures
are not at hand, so each reading is a guess at what that did to the features.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge

from benchmarks.measure import Row, Tables, means
from benchmarks.size import Size
from manyview.analysis import corruptions
from manyview.analysis.agreement import agreement
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import balanced
from manyview.experiments import search
from manyview.experiments.imc.plan import SPECS
from manyview.experiments.imc.protocol import draw_masks

NOISE = 0.5
PIXELS = 240  # the width of the digits' pixel view
WINDOW = 6  # that view counts the ink in windows of 2 × 3
SALT = 255.0


def tables(size: Size) -> Tables:
    yield "NMI on digits with 50% noise", readings(size)


def readings(size: Size) -> Iterator[Row]:
    data = size.load("digits")
    corrupters = {
        "half of all the cells": in_features,
        "half of those, as the probability may be that of any noise": in_half,
        "the same half of the features in every row": in_same_features,
        "half of all the cells, set to 0 or 255 in the features' own units": to_255,
        "half of the cells of the pixel view alone": in_pixel_view,
        "half of the pixels, which every view follows": in_pixels,
    }
    for reading, corrupt in corrupters.items():
        scores = means(cluster(corrupt(data, seed), seed, size) for seed in size.seeds)
        yield {"noise in": reading} | scores


def cluster(data: MultiViewData, seed: int, size: Size) -> dict[str, float]:
    """Score IMC, with the settings that the search chose without labels, and k-means."""
    spec = SPECS["imc"].where_taken(**search.shipped()["digits", "IMC", 0, NOISE])
    rng = np.random.default_rng(seed)
    rows = np.hstack([balanced(view, rng, unit="row")(view) for view in data.views])
    clusters = {
        "IMC": size.model(spec.build(data, seed)).fit_predict(spec.shown(data)),
        "k-means": KMeans(data.y.nunique(), n_init=10, random_state=seed).fit_predict(rows),
    }
    return {name: 100 * agreement(data.y, labels)["nmi"] for name, labels in clusters.items()}


def grains(data: MultiViewData, seed: int) -> Array:
    return draw_masks(data, seed)[f"noise_{NOISE}"]


def in_features(data: MultiViewData, seed: int) -> MultiViewData:
    return corruptions.salt_and_pepper(data, grains(data, seed))


def in_half(data: MultiViewData, seed: int) -> MultiViewData:
    selected = grains(data, seed)
    is_hit = np.random.default_rng([seed, 1]).random(selected.shape) < 0.5
    return corruptions.salt_and_pepper(data, selected * is_hit)


def in_same_features(data: MultiViewData, seed: int) -> MultiViewData:
    rng = np.random.default_rng(seed)
    shape = grains(data, seed).shape
    is_selected = rng.random(shape[1]) < NOISE
    return corruptions.salt_and_pepper(data, corruptions.random_grains(shape, 1, rng) * is_selected)


def to_255(data: MultiViewData, seed: int) -> MultiViewData:
    ends = np.cumsum([view.width for view in data.views])
    by_view = zip(data.views, np.split(grains(data, seed), ends[:-1], axis=1), strict=True)
    views = (
        replace(view, values=np.choose(of_view + 1, [0.0, view.dense(), SALT]))
        for view, of_view in by_view
    )
    return replace(data, views=tuple(views))


def in_pixel_view(data: MultiViewData, seed: int) -> MultiViewData:
    widths = [view.width for view in data.views]
    is_pixel = np.repeat(widths, widths) == PIXELS
    return corruptions.salt_and_pepper(data, grains(data, seed) * is_pixel)


def in_pixels(data: MultiViewData, seed: int) -> MultiViewData:
    rng = np.random.default_rng(seed)
    ink = next(view for view in data.views if view.width == PIXELS).dense().astype(int)
    change = rng.binomial(WINDOW - ink, NOISE / 2) - rng.binomial(ink, NOISE / 2)
    # The pictures are lost, so each view follows its linear regression on the windows.
    views = (
        replace(view, values=view.dense() + change @ Ridge(1000).fit(ink, view.dense()).coef_.T)
        if view.width != PIXELS
        else replace(view, values=view.dense() + change)
        for view in data.views
    )
    return replace(data, views=tuple(views))
