"""Whether the default gains under label noise by a second fit, without the rows that it doubts."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from benchmarks.measure import Row, Tables, percent
from benchmarks.size import Size
from manyview import TrustedClassifier
from manyview.experiments.protocols import draws, plan
from manyview.outcomes.labels import encode_classes

SETS = ("pie", "leaves", "landuse", "cub")
SHARES = (0.2, 0.4)
FIRST_SEED = 100  # apart from those of the protocols' tables


def tables(size: Size) -> Tables:
    yield "A second fit without the doubted rows", second_fits(size)


def second_fits(size: Size) -> Iterator[Row]:
    trials = []
    for seed, (name, share) in enumerate(size.cases([*product(SETS, SHARES)]), FIRST_SEED):
        trials.append(second_fit(name, share, seed, size))
        yield {"set": name, "wrong": share} | percent(trials[-1:])
    yield {"set": "mean", "wrong": ""} | percent(trials)


def second_fit(name: str, share: float, seed: int, size: Size) -> dict[str, float]:
    """Score both fits: accuracy on the true labels, and coverage of labels like the training's."""
    data = size.load(name)
    true = encode_classes(data.y)[1]
    drawn = draws.draw_wrong_labels(data, plan.LABELLER, seed).arrays
    changed = drawn["label_order"][: round(share * len(data))]
    noisy = true.copy()
    noisy[changed] = np.array(drawn["wrong_labels"])[changed]
    is_test = draws.draw_masks(data, seed)["test"]
    train = data.take(~is_test)
    test = data.take(is_test)
    y = noisy[~is_test]

    first = size.model(TrustedClassifier(random_state=seed)).fit(train, y)
    audit = first.audit_.loc[train.samples]
    agrees = (audit["prediction"] == audit["label"]).to_numpy()
    second = size.model(TrustedClassifier(random_state=seed)).fit(train.take(agrees), y[agrees])
    figures = {"flagged": audit["flagged"].mean(), "dropped": 1 - agrees.mean()}
    for title, model in (("first", first), ("second", second)):
        holds_label = model.predict_set(test) & (model.classes_ == noisy[is_test, None])
        figures[f"{title} accuracy"] = np.mean(model.predict(test) == true[is_test])
        figures[f"{title} coverage"] = holds_label.any(axis=1).mean()
    return figures
