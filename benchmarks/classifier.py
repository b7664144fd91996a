"""The default classifier: its accuracy, its promises and its audit."""

import numpy as np
from sklearn.metrics import roc_auc_score

import manyview as mv
from benchmarks.measure import Row, Tables, by_set, percent
from benchmarks.size import Size
from benchmarks.splits import SETS, split, with_noise_view
from manyview.analysis import corruptions
from manyview.analysis.tasks.classes import logistic_regression
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData
from manyview.estimators.adapter import ClassifierAdapter

Figures = dict[str, float]


def tables(size: Size) -> Tables:
    trials = {name: [trial(name, seed, size) for seed in size.seeds] for name in size.cases(SETS)}
    ours, promises, simple = (
        {name: [each[part] for each in found] for name, found in trials.items()}
        for part in range(3)
    )
    yield "Accuracy and calibration", by_set(ours)
    yield "A logistic regression", by_set(simple)[-1:]
    yield "Coverage of 90%, and an error of at most 5%", by_set(promises)
    yield (
        "The audit, with one view swapped in 5% of the rows",
        (audit(name, size) for name in size.cases(("handwritten", "pie", "leaves"))),
    )


def trial(name: str, seed: int, size: Size) -> tuple[Figures, Figures, Figures]:
    train, tests = split(name, seed, size)
    model, test = size.model(mv.TrustedClassifier(random_state=seed)).fit(train), tests["clean"]
    padded = size.model(mv.TrustedClassifier(random_state=seed)).fit(with_noise_view(train, 0))
    ours = scores(model, tests) | {
        "with a view of noise": padded.score(with_noise_view(test, 1), test.y)
    }
    hidden = np.arange(len(test.views)) != np.arange(len(test.views))[:, None]
    alone = [test.hiding(np.tile(row, (len(test), 1))) for row in hidden]
    promises = kept(model, [test], "all views") | kept(model, alone, "one view")
    simple = ClassifierAdapter(logistic_regression(train)).fit(train)
    return ours, promises, scores(simple, tests)


def scores(model: mv.TrustedClassifier, tests: dict[str, MultiViewData]) -> Figures:
    test = tests["clean"]
    confidence, right = model.predict_proba(test).max(axis=1), model.predict(test) == test.y
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)
    accuracy = {state: model.score(rows, test.y) for state, rows in tests.items()}
    return accuracy | {"calibration error": np.abs(gaps).sum() / len(test)}


def kept(model: mv.TrustedClassifier, tests: list[MultiViewData], case: str) -> Figures:
    results, truth = [model.assess(test) for test in tests], tests[0].y.to_numpy()
    covered = np.concatenate([r.prediction_set[r.classes == truth[:, None]] for r in results])
    wrong = np.concatenate([(r.prediction != truth)[r.accepted] for r in results])
    return {
        f"{case}: covered": covered.mean(),
        f"{case}: accepted": len(wrong) / len(covered),
        f"{case}: wrong": wrong.mean() if len(wrong) else np.nan,
    }


def audit(name: str, size: Size) -> Row:
    data, rng = size.load(name), np.random.default_rng(0)
    is_hit: Array = rng.random(len(data)) < 0.05
    hit = corruptions.random_views(data.present, is_hit, rng)
    donors = corruptions.choose_donors(data.present, data.y.to_numpy(), hit, rng)
    swapped = corruptions.swap(data, donors)
    model = size.model(mv.TrustedClassifier(random_state=0)).fit(swapped)
    found = model.audit_.sort_values("sample")
    flagged = found["flagged"].to_numpy()
    figures = {
        "AUROC": roc_auc_score(is_hit, found["doubt"]),
        "swapped rows flagged": flagged[is_hit].mean(),
        "other rows flagged": flagged[~is_hit].mean(),
    }
    return {"set": name} | percent([figures])
