"""A second cohort, batches, explanations and the next view, on real data."""

import warnings
from dataclasses import replace

import numpy as np
import pandas as pd

import manyview as mv
from benchmarks.measure import Row, Tables, data_folder, timed
from benchmarks.size import Size
from manyview.analysis import corruptions
from manyview.data.views import MultiViewData

N_SPLITS = 30  # of the second cohort, into rows that calibrate and rows that are scored
N_DRAWS = 20  # of a cohort in which a shift may be flagged
N_FITTED = 90  # training rows of the model that is to flag it
N_HIDDEN = 5  # features of each sample, in the test of explanations


def tables(size: Size) -> Tables:
    with warnings.catch_warnings(action="ignore"):
        yield "A second cohort: ibd", [rounded(second_cohort(size))]
        yield "breast-tcga", [rounded(breast(size))]
        sets = size.cases(("handwritten", "scene15"))
        yield "With a second view", [rounded(next_view(name, size)) for name in sets]


def rounded(row: Row) -> Row:
    return {name: f"{x:.1f}" if isinstance(x, float) else x for name, x in row.items()}


def fitted(train: MultiViewData, size: Size) -> mv.TrustedClassifier:
    return size.model(mv.TrustedClassifier(random_state=0)).fit(train)


def second_cohort(size: Size) -> Row:
    def read(cohort: str) -> MultiViewData:
        folder = data_folder() / "studies" / cohort
        files = folder / "species.csv", folder / "metabolites.csv"
        return mv.read_views(*files, labels=folder / "outcome.csv")

    model = fitted(read("ibd"), size)
    second = read("ibd-validation")
    covered = []
    for seed in size.repeats(N_SPLITS):
        halves = np.array_split(np.random.default_rng(seed).permutation(len(second)), 2)
        calibrating, rest = map(second.take, halves)
        sets = model.calibrate(calibrating).predict_set(rest)
        covered.append(sets[np.arange(len(rest)), np.searchsorted(model.classes_, rest.y)].mean())
    scores = mv.validate(model, second).scores.loc["model"]
    return {
        "accuracy": 100 * scores["accuracy"],
        "covered": 100 * scores["set_coverage"],
        "after calibrating on half": 100 * np.mean(covered),
    }


def breast(size: Size) -> Row:
    def read(part: str) -> MultiViewData:
        folder = data_folder() / "breast-tcga"
        files = [f"{view}={folder}/{part}_{view}.csv" for view in ("mrna", "mirna")]
        return mv.read_views(*files, labels=folder / f"{part}_subtype.csv")

    train = read("train")
    test = read("test")
    model = fitted(train, size)
    rng = np.random.default_rng(0)
    moved = shifted(test, 2, train, rng)
    corrected = model.predict(moved, batches=["new"] * len(test))
    return {
        "accuracy": 100 * model.score(test),
        "off by 2": 100 * model.score(moved),
        "and corrected": 100 * np.mean(corrected == test.y),
        f"flagged of {N_DRAWS}, off by 0.5": count_flagged(train, 0.5, rng, size),
        f"flagged of {N_DRAWS}, unshifted": count_flagged(train, 0, rng, size),
        "seconds to explain": timed(model.explain, test),
        **falls(model, test, rng),
    }


def shifted(
    data: MultiViewData, offset: float, train: MultiViewData, rng: np.random.Generator
) -> MultiViewData:
    """Move each feature up or down at random, by so many of its training deviations."""
    views = []
    for view, in_training in zip(data.views, train.views, strict=True):
        step = offset * in_training.values.std(axis=0) * rng.choice([-1, 1], view.width)
        views.append(replace(view, values=view.values + step))
    return replace(data, views=tuple(views))


def count_flagged(train: MultiViewData, offset: float, rng: np.random.Generator, size: Size) -> int:
    """Count the draws in which a small model finds the other rows unlike its own, once shifted."""
    n_flagged = 0
    for _ in size.repeats(N_DRAWS):
        seen, rest = map(train.take, np.split(rng.permutation(len(train)), [N_FITTED]))
        model = mv.TrustedClassifier(learners="linear", max_features=10, random_state=0).fit(seen)
        drift = model.drift(model.prepare(shifted(rest, offset, train, rng)))
        n_flagged += int(drift.views["unlike"].any())
    return n_flagged


def falls(model: mv.TrustedClassifier, test: MultiViewData, rng: np.random.Generator) -> Row:
    """Return how far the answer's probability falls without its top features, and random ones."""
    top = model.explain(test).query("contribution > 0").groupby("sample").head(N_HIDDEN)
    X = test.X
    is_top = pd.crosstab(top["sample"], top["view"] + ":" + top["feature"]).reindex_like(X) > 0
    probability = model.predict_proba(X)
    answers = np.arange(len(X)), probability.argmax(axis=1)
    figures = {}
    for name, hidden in {"top": is_top.to_numpy(), "random": rng.permuted(is_top, axis=1)}.items():
        fall = probability - model.predict_proba(X.mask(hidden))
        figures[f"fall without {N_HIDDEN} {name}"] = 100 * fall[answers].mean()
    return figures


def next_view(name: str, size: Size) -> Row:
    """Give each test row one view at random, and score it with one more."""
    data = size.load(name)
    rng = np.random.default_rng(0)
    test, train = map(data.take, np.split(rng.permutation(len(data)), [len(data) // 5]))
    model = fitted(train, size)
    first = corruptions.random_views(test.present, 1, rng)
    gains = model.next_view(test.hiding(~first)).fillna(-1).to_numpy()
    added = {
        "by next_view": gains == gains.max(axis=1, keepdims=True),
        "at random": corruptions.random_views(~first, 1, rng),
    }
    return {"set": name} | {
        how: 100 * model.score(test.hiding(~(first | more))) for how, more in added.items()
    }
