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
    ours, promises, simple = {}, {}, {}
    for name in size.cases(SETS):
        trials = [trial(name, seed, size) for seed in size.seeds]
        ours[name], promises[name], simple[name] = map(list, zip(*trials, strict=True))
    yield "Accuracy and calibration", by_set(ours)
    yield "A logistic regression", by_set(simple)[-1:]
    yield "Coverage of 90%, and an error of at most 5%", by_set(promises)
    yield (
        "The audit, with one view swapped in 5% of the rows",
        (audit(name, size) for name in size.cases(("handwritten", "pie", "leaves"))),
    )


def trial(name: str, seed: int, size: Size) -> tuple[Figures, Figures, Figures]:
    """Return the default's scores and promise rates, and a logistic regression's scores."""
    train, tests = split(name, seed, size)
    test = tests["clean"]
    model = size.model(mv.TrustedClassifier(random_state=seed)).fit(train)
    padded = size.model(mv.TrustedClassifier(random_state=seed)).fit(with_noise_view(train, 0))
    ours = scores(model, tests)
    ours["with a view of noise"] = padded.score(with_noise_view(test, 1), test.y)
    all_but_one = ~np.eye(len(test.views), dtype=bool)
    alone = [test.hiding(np.tile(hidden, (len(test), 1))) for hidden in all_but_one]
    promises = promise_rates(model, [test], "all views") | promise_rates(model, alone, "one view")
    simple = ClassifierAdapter(logistic_regression(train)).fit(train)
    return ours, promises, scores(simple, tests)


def scores(model: mv.TrustedClassifier, tests: dict[str, MultiViewData]) -> Figures:
    test = tests["clean"]
    confidence = model.predict_proba(test).max(axis=1)
    right = model.predict(test) == test.y
    gaps = np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)
    accuracy = {state: model.score(rows, test.y) for state, rows in tests.items()}
    return accuracy | {"calibration error": np.abs(gaps).sum() / len(test)}


def promise_rates(model: mv.TrustedClassifier, tests: list[MultiViewData], case: str) -> Figures:
    """Return how often a set covers, a row is accepted, and an accepted row is wrong."""
    results = [model.assess(test) for test in tests]
    truth = tests[0].y.to_numpy()
    covered = np.concatenate([r.prediction_set[r.classes == truth[:, None]] for r in results])
    wrong = np.concatenate([(r.prediction != truth)[r.accepted] for r in results])
    return {
        f"{case}: covered": covered.mean(),
        f"{case}: accepted": len(wrong) / len(covered),
        f"{case}: wrong": wrong.mean() if len(wrong) else np.nan,
    }


def audit(name: str, size: Size) -> Row:
    data = size.load(name)
    rng = np.random.default_rng(0)
    is_hit: Array = rng.random(len(data)) < 0.05
    hit = corruptions.random_views(data.present, is_hit, rng)
    donors = corruptions.choose_donors(data.present, data.y.to_numpy(), hit, rng)
    swapped = corruptions.swap(data, donors)
    model = size.model(mv.TrustedClassifier(random_state=0)).fit(swapped)
    audited = model.audit_.sort_values("sample")
    flagged = audited["flagged"].to_numpy()
    figures = {
        "AUROC": roc_auc_score(is_hit, audited["doubt"]),
        "swapped rows flagged": flagged[is_hit].mean(),
        "other rows flagged": flagged[~is_hit].mean(),
    }
    return {"set": name} | percent([figures])
