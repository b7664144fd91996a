"""What `evaluate` or `validate` found."""

import math
import platform
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np
import pandas as pd

from manyview import __version__
from manyview.analysis.associations import Relations
from manyview.analysis.panel import PanelAnalysis
from manyview.analysis.record import RunRecord
from manyview.analysis.tasks.base import MODEL, AnyTask, Score
from manyview.data.matrices import Array
from manyview.notebook import Card

LIBRARIES = ("lightgbm", "numpy", "pandas", "scikit-learn", "scipy", "torch")
HARDER = 3.0  # standard errors, which leave out the chance in the training rows
LEAST_FALL = 0.02  # in accuracy, R² or C. Fewer training rows may explain a smaller one.


@dataclass(frozen=True)
class TimeCheck:
    """The primary score on `later` rows than the training rows, and on rows drawn `at_random`.

    Attributes:
        column: the date, if it has a name.
        evidence: by how many standard errors the first is lower.
    """

    column: str | None
    later: float
    at_random: float
    evidence: float

    @property
    def fall(self) -> float:
        return self.at_random - self.later

    @property
    def is_harder(self) -> bool:
        return self.fall > LEAST_FALL and self.evidence > HARDER


@dataclass(frozen=True, eq=False, kw_only=True)
class Run:
    """What an evaluation's findings and plots are made from, beyond its tables.

    Attributes:
        task: the target, and its metrics.
        record: the design that was run.
        compared_by: the score by which models are compared.
        main_rivals: the simple model and the reference view alone, of those that were scored.
        held_out: for the model and each rival, what was measured on each held-out row.
        ranked: the same from the pooled folds, if the given ones were too small to rank within.
        folds: the primary score in each fold.
        is_wrong: whether the model was wrong, on one row of each subject.
        relations: of that to the metadata.
        time_check: whether later rows are harder, where a date allowed it to be measured.
    """

    task: AnyTask
    record: RunRecord
    compared_by: Score
    main_rivals: tuple[str, ...]
    held_out: Mapping[str, pd.DataFrame]
    ranked: Mapping[str, pd.DataFrame]
    folds: pd.DataFrame = field(default_factory=pd.DataFrame)
    is_wrong: Array
    relations: Relations
    time_check: TimeCheck | None = None

    def interval(self, score: float, error: float) -> tuple[float, float]:
        """Return the 95% interval of a score that has this standard error."""
        return self.task.metrics[self.task.primary.name].interval(score, error, len(self.is_wrong))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation:
    """What `evaluate` or `validate` found, as pandas tables and as plain sentences.

    Every figure comes from held-out rows, and every `error` is a standard error. A table of
    something that was not measured is empty. Printing it shows the findings and the scores.

    Models are compared by the score that `settings["compared_by"]` names: the AUROC of the class
    of interest, the accuracy without one or without probabilities, R², or C. `gain` and `lost` are
    in its units. Each comparison has the `p_value` of a paired sign-flip test, and `p_adjusted` by
    Holm's method over all the comparisons. `low` and `high` are the ends of a 95% confidence
    interval, which counts subjects, takes the predictions as fixed, and holds point by point.

    A risk is the probability of the class `settings["positive"]`, or that of the event by
    `settings["horizon"]`. A sample is treated, or positive, if its risk is at least the threshold.
    Risks are calibrated if `calibration_slope` is 1 (below, they are too extreme), and if
    `observed_expected` is 1 and `calibration_intercept` 0 (below, they are too high).
    `calibration_error` has no interval, as chance alone raises it. Numbers have a slope too, and a
    `bias`, by which they are too high on average.

    For survival, the measures of a risk are weighted for censoring, which must not depend on the
    risk, and are missing if nobody was followed to the horizon. The slope assumes proportional
    hazards, so where curves cross, go by `calibration`. With competing events, a sample that has
    another event first is no case, `harrell_c` is Wolbers' C, and `uno_c` its weighted form.

    Attributes:
        findings: the answers, in a few plain sentences.
        scores: each metric, for `model` and for each simple rival.
        errors: the standard error of each of `scores`.
        intervals: each of `scores` as a `value` with `low` and `high`, by model and metric.
        gains: how much higher the model scores than each rival, on the same rows.
        calibration: the smooth curve of the `observed` risk against the `predicted`, by `model`.
        net_benefit: at each `threshold` from 0.01 to 0.99, that of the `model`, of treating `all`,
            and of the main rivals. That of treating none is 0.
        thresholds: at each, the `sensitivity`, `specificity`, `ppv` and `npv`, with 95% intervals.
        subgroups: the main metrics, their errors and their intervals, in each `subgroup` of each
            `column` of the metadata: up to 50 categories, or the thirds of a quantity. Their AUROC
            or C pools the folds. One is `too_small` to say anything with under 20 cases or 20
            others; or without a risk, with under 30 subjects.
        predictions: `predict`'s columns for each held-out row, with its label, fold and repeat.
            Survival adds the `risk_at_horizon`. Like `doubts`, it has the samples' own index.
        views: the score of the model fitted without each view, and what is `lost` by that.
        added: the score of the model on the reference view, with and without each other view.
        stress: the accuracy, R² or C when views are swapped, noisy or missing.
        features: how far the score falls when a feature is shuffled; for classes, the log odds
            of the true one. It misleads where features repeat each other closely. Of a wide view,
            each fold tries 40 features.
        measured: the accuracy, R² or C as more views are measured, by `next_view` or at random.
        classes: each class's sensitivity, specificity and predictive values, with 95% intervals.
        promises: from `validate`: whether each held, in all and within subgroups of the metadata.
        shift: from `validate`: how far each view differs from the training data.
        shifted_features: from `validate`: the features that differ from training, and how.
        words: for views of text, the words that stand for each outcome.
        pictures: for views of pictures, the typical files of each outcome. This and `words` alone
            describe all the rows, and are not held out.
        doubts: the rows to check: those that the audit flags, or else the confident errors.
        metadata: how each column about the samples is related to the errors.
        settings: the method, its parameters, the folds and the seed.
        panel: for a panel, its formula, ratios and scores by size; else None. From `evaluate`, it
            is that of one more fit, on all the rows.
        run: what the findings and plots are made from. It may change between releases.
    """

    scores: pd.DataFrame
    errors: pd.DataFrame
    intervals: pd.DataFrame
    gains: pd.DataFrame
    calibration: pd.DataFrame
    net_benefit: pd.DataFrame
    thresholds: pd.DataFrame
    subgroups: pd.DataFrame
    predictions: pd.DataFrame
    doubts: pd.DataFrame
    metadata: pd.DataFrame
    settings: dict[str, Any]
    findings: list[str] = field(default_factory=list)
    views: pd.DataFrame = field(default_factory=pd.DataFrame)
    added: pd.DataFrame = field(default_factory=pd.DataFrame)
    stress: pd.DataFrame = field(default_factory=pd.DataFrame)
    features: pd.DataFrame = field(default_factory=pd.DataFrame)
    measured: pd.DataFrame = field(default_factory=pd.DataFrame)
    words: pd.DataFrame = field(default_factory=pd.DataFrame)
    pictures: pd.DataFrame = field(default_factory=pd.DataFrame)
    classes: pd.DataFrame = field(default_factory=pd.DataFrame)
    promises: pd.DataFrame = field(default_factory=pd.DataFrame)
    shift: pd.DataFrame = field(default_factory=pd.DataFrame)
    shifted_features: pd.DataFrame = field(default_factory=pd.DataFrame)
    panel: PanelAnalysis | None = None
    run: Run

    def __repr__(self) -> str:
        return "\n".join([*self.findings, "", self.scores.round(3).to_string()])

    def _repr_html_(self) -> str:
        return Card("Evaluation", tuple(self.findings), (self.scores.T,), max_rows=None).to_html()

    def to_dict(self) -> dict[str, Any]:
        """Give the results as plain values, ready for JSON.

        Returns:
            What `metrics.json` holds: the findings, the metrics with their errors and intervals,
                the other tables as lists of rows, the settings, and the versions of the software.
        """
        metrics = {
            model: _by_index(self.intervals.loc[model].assign(error=self.errors.loc[model]))
            for model in self.scores.index
        }
        tables = ["views", "added", "stress", "features", "measured", "words", "metadata"]
        tables += ["calibration", "net_benefit", "thresholds", "subgroups"]
        tables += ["classes", "promises", "shift", "shifted_features"]
        return {
            "findings": self.findings,
            "metrics": metrics.pop(MODEL),
            "baselines": metrics,
            "gains": _by_index(self.gains),
            "folds": _records(self.run.folds),
            **{name: _records(getattr(self, name)) for name in tables},
            "doubted_samples": _records(self.doubts),
            **({"panel": _plain(self.panel.to_dict())} if self.panel else {}),
            "seed": _plain(self.settings["seed"]),
            "settings": _plain(self.settings),
            "versions": versions(),
        }


def versions() -> dict[str, str]:
    """Return the versions of manyview, Python and the libraries that the answers depend on."""
    libraries = {name: metadata.version(name) for name in LIBRARIES}
    return {"manyview": __version__, "python": platform.python_version(), **libraries}


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return _plain(table.to_dict("records"))


def _by_index(table: pd.DataFrame) -> dict[str, dict[str, Any]]:
    return dict(zip(table.index, _records(table), strict=True))


def _plain(value: Any) -> Any:
    """Return a value as JSON can hold it.

    A number keeps all its digits, a missing one is None, and any other object becomes text.
    """
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(part) for part in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int):
        return value
    return None if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)
