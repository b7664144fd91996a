"""Why some of the papers' classifiers fall below their printed figures without a search.

A classifier is fitted on four fifths of a trial's training rows, and scored on the other fifth.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from benchmarks.measure import Row, Tables, means
from benchmarks.size import Size
from manyview.data.views import MultiViewData
from manyview.encoding.recipes import balanced
from manyview.experiments.gtmc import plan as gtmc
from manyview.experiments.gtmc.draws import Split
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
NO_FIGURES = dict.fromkeys(FIGURES, np.nan)
WARM_UP = 50  # epochs in which the weight of the KL term rises


def tables(size: Size) -> Tables:
    yield "Classifiers", classifiers(size)


def classifiers(size: Size) -> Iterator[Row]:
    for method, name, change in CHANGES:
        spec = gtmc.SPECS[method].where_taken(**change)
        figures = means(classifier(spec, name, seed, size) for seed in size.seeds)
        yield {"method": spec.title, "set": name, "change": change or ""} | figures
    figures = means(neighbours("scene15", seed, size) for seed in size.seeds)
    yield {"method": "three neighbours", "set": "scene15", "change": "balanced views"} | figures


def parts(name: str, seed: int, size: Size) -> tuple[MultiViewData, MultiViewData]:
    """Return four fifths of a trial's training rows, and the other fifth."""
    train = Split.draw(size.load(name), seed).train
    is_held_out = draw_folds(train, 5, np.random.default_rng(seed)) == 0
    return train.take(~is_held_out), train.take(is_held_out)


def classifier(spec: MethodSpec, name: str, seed: int, size: Size) -> dict[str, float]:
    train, held_out = parts(name, seed, size)
    model = size.model(spec.build(train, seed)).fit(train)
    figures = NO_FIGURES | {
        "training": 100 * model.score(train, train.y),
        "held out": 100 * model.score(held_out, held_out.y),
    }
    if spec.method == "gtmc":
        network, batch, _ = next(model._run(model.prepare(train).data))
        specific = network.head(batch.views, batch.presence.T).stages.specific
        losses = np.array(model.history_["total"][0 if size.is_tiny else WARM_UP :])
        figures["dead units, %"] = 100 * float((specific.amax(1) == 0).double().mean())
        figures["largest leap of the loss"] = (losses / np.minimum.accumulate(losses)).max()
    return figures


def neighbours(name: str, seed: int, size: Size) -> dict[str, float]:
    """Score DUA-Nets' own vote, on principal components in place of its codes."""
    train, held_out = parts(name, seed, size)
    chains = [balanced(view, np.random.default_rng(seed), unit="row") for view in train.views]

    def components(data: MultiViewData) -> np.ndarray:
        return np.hstack([chain(view) for chain, view in zip(chains, data.views, strict=True)])

    model = KNeighborsClassifier(3, weights="distance").fit(components(train), train.y)
    return NO_FIGURES | {"held out": 100 * model.score(components(held_out), held_out.y)}
