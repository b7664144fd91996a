"""How often the 95% intervals hold the truth, and how often noise is taken for a gain."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special
from sklearn.linear_model import LogisticRegression

import manyview as mv
from benchmarks.measure import Tables, percent
from benchmarks.size import Size
from manyview.analysis.calibration import calibration_curve
from manyview.analysis.cox import RidgeCox
from manyview.analysis.observed import Forecasts
from manyview.analysis.statistics import SIGNIFICANT
from manyview.analysis.tables import estimate, gains
from manyview.analysis.tasks import Classification, Regression, SurvivalAnalysis
from manyview.analysis.thresholds import RATES, net_benefit, rates_by_threshold
from manyview.analysis.verdicts import beats_chance, reference_gain
from manyview.outcomes.classes import ClassTarget
from manyview.outcomes.numbers import NumberTarget
from manyview.outcomes.survival import SurvivalTarget

N_STUDIES = 500
N_NOISE_STUDIES = 100
POPULATION = 40_000  # subjects, whose figures stand for the truth
HORIZON = 1.0
THRESHOLD = 0.3
STUDIES = {  # the outcome, the number of subjects, and the rows of each
    "classes, 150": ("classes", 150, 1),
    "classes, 150 × 4 rows": ("classes", 150, 4),
    "survival, 300": ("survival", 300, 1),
    "competing, 500": ("competing", 500, 1),
    "numbers, 150": ("numbers", 150, 1),
}
MEASURES = {
    "AUROC or C": ("auroc", "harrell_c"),
    "AUC at the horizon": ("auc_at_horizon",),
    "slope": ("calibration_slope",),
    "intercept or bias": ("calibration_intercept", "bias"),
    "observed / expected": ("observed_expected",),
    "Brier score": ("brier", "brier_at_horizon"),
}


@dataclass
class Answers:
    """The answers of a model that is a little too extreme, for any of the outcomes."""

    prediction: np.ndarray
    classes = np.arange(2)
    is_graded = True
    prediction_sets = intervals = None

    @property
    def probability(self):
        return special.expit(np.outer(1.2 * self.prediction - 1, [-1, 1]))

    def incidence(self, times):
        return -np.expm1(-np.outer(np.exp(0.9 * self.prediction - 1), times))


def tables(size: Size) -> Tables:
    by_study = {name: percent(coverage(*study, size)) for name, study in STUDIES.items()}
    measures = dict.fromkeys(name for figures in by_study.values() for name in figures)
    yield (
        "Intervals that hold the truth, in percent",
        [
            {"measure": name} | {study: row.get(name, "") for study, row in by_study.items()}
            for name in measures
        ],
    )
    with warnings.catch_warnings(action="ignore"):
        rows = [
            {"outcome": outcome, "clinical view": "informative" if effect else "noise"}
            | percent(claims(outcome, effect, seed) for seed in size.repeats(N_NOISE_STUDIES))
            for outcome in size.cases(("classes", "survival"))
            for effect in size.cases((0, 1))
        ]
    yield "Claims when the second view is noise, in percent of studies of 200", rows


def coverage(outcome, n_subjects, n_rows, size):
    truth = intervals(outcome, size.count(POPULATION), 1, np.random.default_rng(0))
    for seed in size.repeats(N_STUDIES):
        study = intervals(outcome, size.count(n_subjects), n_rows, np.random.default_rng([1, seed]))
        yield {name: float(low <= truth[name][0] <= high) for name, (_, low, high) in study.items()}


def draw_labels(outcome, signal, luck, rng):
    """Draw outcomes from the signal and standard normal `luck`. Times are rounded, so some tie."""
    if outcome == "numbers":
        return pd.Series(0.8 * signal + luck)
    if outcome == "classes":
        return pd.Series(special.ndtr(luck) < special.expit(signal - 1)).astype(int)
    ends = [
        rng.uniform(0, 3, len(signal)),
        -special.log_ndtr(luck) * np.exp(1 - 0.7 * signal),
        rng.exponential(2.5, len(signal)) if outcome == "competing" else np.full(len(signal), 9),
    ]
    return pd.DataFrame({"time": np.min(ends, axis=0).round(2), "event": np.argmin(ends, axis=0)})


def intervals(outcome, n_subjects, n_rows, rng):
    """Return each measure of one study, with the ends of its interval."""
    subjects = np.arange(n_subjects).repeat(n_rows)
    shared = rng.normal(size=(3, n_subjects))[:, subjects]
    signal, blur, luck = 0.8 * shared + 0.6 * rng.normal(size=shared.shape)
    task_type, target_type = {
        "classes": (Classification, ClassTarget),
        "numbers": (Regression, NumberTarget),
    }.get(outcome, (SurvivalAnalysis, SurvivalTarget))
    target = target_type.of(draw_labels(outcome, signal, luck, rng))
    task = task_type.of(target.with_groups(pd.Series(subjects)), 0.9, HORIZON)
    task = task.with_positive(1 if outcome == "classes" else None)
    rows = np.arange(len(subjects))
    held_out = task.held_out(Answers(signal), rows)

    figures = {}
    for measure, names in MEASURES.items():
        for name in task.metrics.keys() & names:
            value, error = estimate(task, name, held_out, rng)
            figures[measure] = value, *task.metrics[name].interval(value, error, n_subjects)
    if (forecasts := Forecasts.of(held_out)) is None:
        return figures
    both = {"model": held_out, "rival": task.held_out(Answers(signal + blur), rows)}
    gain = gains(task.comparison_score(held_out), both, rng).iloc[0]
    figures["paired gain"] = gain[["gain", "low", "high"]]
    curve = calibration_curve(forecasts).set_index("predicted")
    figures["calibration curve"] = [np.interp(THRESHOLD, curve.index, curve[x]) for x in curve]
    benefit = net_benefit(forecasts).set_index("threshold").loc[THRESHOLD]
    figures["net benefit"] = benefit[["model", "low", "high"]]
    rates = rates_by_threshold(forecasts).set_index("threshold").loc[THRESHOLD]
    figures |= {rate: rates[[rate, f"{rate}_low", f"{rate}_high"]] for rate in RATES}
    return {name: tuple(three) for name, three in figures.items()}


def claims(outcome, effect, seed):
    """Return what `evaluate` claims of one study, in which no claim of a gain would be true."""
    rng = np.random.default_rng(seed)
    views = {"clinical": rng.normal(size=(200, 3)), "noise": rng.normal(size=(200, 5))}
    labels = draw_labels(outcome, effect * views["clinical"][:, 0], rng.normal(size=200), rng)
    model = LogisticRegression() if outcome == "classes" else RidgeCox()
    result = mv.evaluate(model, views, labels, folds=3, diagnose=False, random_state=seed)
    gain = reference_gain(result)
    return {
        "better than chance": float(beats_chance(result)),
        "gain over clinical": float(gain["gain"] > 0 and gain["p_adjusted"] < SIGNIFICANT),
    }
