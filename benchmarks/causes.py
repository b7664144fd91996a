"""Why some of the papers' methods fall below their printed figures without a search.

A classifier is fitted on four fifths of a trial's training rows, and scored on the other fifth.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.linear_model import Ridge
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.measure import Row, Tables, means
from benchmarks.size import Size
from benchmarks.splits import split
from manyview.analysis import corruptions
from manyview.analysis.agreement import agreement
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import balanced
from manyview.experiments.gtmc import plan as gtmc
from manyview.experiments.imc import plan as imc
from manyview.experiments.imc.protocol import draw_masks
from manyview.experiments.sets import draw_folds
from manyview.experiments.specs import MethodSpec

Z_SCORES = {"scaling": "standard"}
FAST = Z_SCORES | {"learning_rate": 0.009}
BY_DISTANCE = {"metric": "euclidean", "latent_dim": 20, "weight_decay": 1e-4}
CHANGES: list[tuple[str, str, dict[str, Any]]] = [
    *((method, "pie", change) for method in ("gtmc", "gtmc-v1") for change in ({}, Z_SCORES)),
    *(("gtmc", "pie", change) for change in (FAST, FAST | {"eta": 0.0})),
    *(("tmc", "pie", change) for change in ({}, {"epochs": 1500}, Z_SCORES)),
    *(("cpm", "scene15", change) for change in ({}, {"structure": 0.1}, Z_SCORES)),
    *(("dua", "pie", change) for change in (BY_DISTANCE, {"metric": "euclidean"}, {})),
    ("dua", "scene15", {}),
]
FIGURES = ("training", "held out", "dead units, %", "largest leap of the loss")
WARM_UP = 50  # epochs in which the weight of the KL term rises
CLUSTERERS = [("imc", {}), ("imc", {"reconstruction": 150}), ("mib", {})]
NOISE, PIXELS, WINDOW = 0.5, 240, 6  # the digits' pixel view counts the ink in windows of 2 × 3


def tables(size: Size) -> Tables:
    yield "Classifiers", classifiers(size)
    yield "Clusterers on digits with 50% noise", noisy_digits(size)


def classifiers(size: Size) -> Iterator[Row]:
    for method, name, change in CHANGES:
        spec = gtmc.SPECS[method].where_taken(**change)
        found = means(classifier(spec, name, seed, size) for seed in size.seeds)
        yield {"method": spec.title, "set": name, "change": change or ""} | found
    found = means(neighbours("scene15", seed, size) for seed in size.seeds)
    yield {"method": "three neighbours", "set": "scene15", "change": "balanced views"} | found


def parts(name: str, seed: int, size: Size) -> tuple[MultiViewData, MultiViewData]:
    train = split(name, seed, size)[0]
    held = draw_folds(train, 5, np.random.default_rng(seed)) == 0
    return train.take(~held), train.take(held)


def classifier(spec: MethodSpec, name: str, seed: int, size: Size) -> dict[str, float]:
    train, held = parts(name, seed, size)
    model, dead, leap = size.model(spec.build(train, seed)).fit(train), np.nan, np.nan
    if spec.method == "gtmc":
        network, batch, _ = next(model._run(model.prepare(train).data))
        dead = 100 * float((network(batch).specific.amax(1) == 0).double().mean())
        losses = np.array(model.history_["total"][0 if size.is_tiny else WARM_UP :])
        leap = (losses / np.minimum.accumulate(losses)).max()
    accuracies = (100 * model.score(rows, rows.y) for rows in (train, held))
    return dict(zip(FIGURES, [*accuracies, dead, leap], strict=True))


def neighbours(name: str, seed: int, size: Size) -> dict[str, float]:
    """DUA-Nets' own vote, on principal components in place of its codes."""
    train, held = parts(name, seed, size)
    chains = [balanced(view, np.random.default_rng(seed), unit="row") for view in train.views]
    x, new = (
        np.hstack([f(v) for f, v in zip(chains, d.views, strict=True)]) for d in (train, held)
    )
    model = KNeighborsClassifier(3, weights="distance").fit(x, train.y)
    return dict.fromkeys(FIGURES, np.nan) | {"held out": 100 * model.score(new, held.y)}


def noisy_digits(size: Size) -> Iterator[Row]:
    data = size.load("digits")
    for corrupt in (in_features, in_pixels):
        noisy = {seed: corrupt(data, seed) for seed in size.seeds}
        for method, change in CLUSTERERS:
            spec = imc.SPECS[method].where_taken(**change)
            found = means(clusterer(spec, each, seed, size) for seed, each in noisy.items())
            yield {
                "noise in": corrupt.__doc__,
                "method": spec.title,
                "change": change or "",
            } | found


def in_features(data: MultiViewData, seed: int) -> MultiViewData:
    """every feature"""
    return corruptions.salt_and_pepper(data, draw_masks(data, seed)[f"noise_{NOISE}"])


def in_pixels(data: MultiViewData, seed: int) -> MultiViewData:
    """the pixels"""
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


def clusterer(spec: MethodSpec, data: MultiViewData, seed: int, size: Size) -> dict[str, float]:
    model = size.model(spec.build(data, seed)).fit(data)
    nats = model.history_["regularisation"][-1] if spec.method == "imc" else np.nan
    rng = np.random.default_rng(seed)
    rows = np.hstack([balanced(view, rng, unit="row")(view) for view in data.views])
    plain = KMeans(10, n_init=10, random_state=seed).fit_predict(rows)
    return {
        "NMI": 100 * agreement(data.y, model.labels_)["nmi"],
        "nats in the codes": nats,
        "NMI of k-means": 100 * agreement(data.y, plain)["nmi"],
    }
