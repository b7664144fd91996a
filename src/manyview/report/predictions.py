"""The report of `manyview predict`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis.drift import Drift
from manyview.analysis.passes import Passes
from manyview.analysis.record import BatchRecord
from manyview.data.views import as_word
from manyview.encoding.confounding import OTHER_MIX
from manyview.engine.answers import Answers
from manyview.engine.assessment import SUSPECT_BELOW, Assessment
from manyview.engine.classes import ScoredClasses
from manyview.engine.explanation import explain
from manyview.engine.information import best_next_view
from manyview.engine.scored import Scored
from manyview.estimators.base import MultiViewEstimator
from manyview.estimators.neural.evidential import Assessed
from manyview.io.output import PathLike
from manyview.messages import counted, listing, quietly
from manyview.report import charts, methods
from manyview.report.canvas import picture, short
from manyview.report.cluster_plots import plot_sizes
from manyview.report.page import MAX_SAMPLES, Page, Section, Table, subsample_notice
from manyview.report.validation import shift_section

MAX_LISTED, MAX_EXPLAINED, N_FEATURES = 500, 50, 4
EXPLAINED = "Contributions are integrated gradients (Sundararajan et al., 2017)."
SHOWN = ["sample", "prediction", "cluster", "confidence", "uncertainty", "reason", "prediction_set"]
SHARES = ("survival at ", "reliability of ")
FORMATS = {"confidence": "{:.0%}", "uncertainty": "{:.2f}"}


def prediction_report(
    model: MultiViewEstimator,
    X: Any,
    path: PathLike,
    *,
    times: Sequence[float] = (),
    batches: Any = None,
) -> None:
    """Write a fitted model's answers for `X` as one HTML file, with the doubtful samples first.

    Args:
        times: those at which to give the survival, for a model of it.
    """
    with quietly():
        prepared = model.prepare(X, batches=batches)
    write_prediction_report(Passes(model, prepared, times), path)


def write_prediction_report(passes: Passes, path: PathLike) -> None:
    model, n_samples = passes.model, len(passes.prepared)
    with quietly() as collected:
        batch_record = BatchRecord.of_prepared(passes.prepared)
        answers = passes.sample(MAX_SAMPLES)
        table, drift = _shown(answers), Drift.of(answers.prepared, model.familiarity)
        why = _why(answers, table) if isinstance(answers, Scored) else []
    notes = [*answers.notes, *collected]
    findings, sections = _of_groups(answers, table) if "confidence" in table else _of_scalars(table)
    if absent := [name for name in model.views_ if name not in set(drift.views["view"])]:
        findings.append(f"No sample has the view {listing(absent)}; the other views decide.")
    sections[-2:-2] = [*why, shift_section(drift.views, drift.features)]
    said = [f"It was applied to {counted(n_samples, 'sample')}."]
    said += [EXPLAINED] * bool(why)
    said += [methods.SHIFT] * bool(drift.views["n_tested"].any())
    sections.append(methods.of_fitted_model(model, batch_record, said))
    about = f"{counted(n_samples, 'sample')}, by a {type(model).__name__}."
    is_mixed = any(note.topic == OTHER_MIX for note in notes)  # which a correction hides
    warnings = [*drift.warnings, *dict.fromkeys(map(str, notes))]
    findings = [*subsample_notice(n_samples), *findings, *drift.all_clear * (not is_mixed)]
    Page("Predictions", about, findings, sections, warnings).write(path)


def _why(scored: Scored[Any, Any], table: pd.DataFrame) -> list[Section]:
    """For the first samples to look at. `table` is indexed by the positions in `data`."""
    is_open = table["reason"] != "" if "reason" in table else _is_doubted(table)
    if not len(rows := table.index[is_open][:MAX_EXPLAINED].to_numpy()):
        return []
    some = scored.take(rows)
    lines, best = [], best_next_view(some, np.ones(len(rows), bool))
    runners = [""] * len(rows)
    if isinstance(some, ScoredClasses):
        ranked = some.classes[np.argsort(-some.probability, axis=1, kind="stable")]
        runners = [f"{as_word(a)}, not {as_word(b)}" for a, b in ranked[:, :2]]
    for position, own in explain(some, None).groupby(level=0):
        views = own.groupby("view", sort=False)["contribution"].sum()
        features = [
            f"{x.feature} = {short(x.value if isinstance(x.value, str) else f'{x.value:.3g}')} "
            f"({x.contribution:+.2g})"
            for x in own[:N_FEATURES].itertuples()
        ]
        by_view = ", ".join(f"{view} {total:+.2g}" for view, total in views.items())
        lines.append(
            (
                some.prepared.samples[position],
                runners[position],
                by_view,
                "; ".join(features),
                best[position],
            )
        )
    listed = pd.DataFrame(
        lines, columns=["sample", "answer", "by view", "largest features", "measure next"]
    )
    unit = (
        "log odds for the answer against the runner-up"
        if "reason" in table
        else "the answer's units"
    )
    text = (
        f"What each view and feature contributes, in {unit}, beside an average sample. It shows "
        "what the model used, and no cause."
    )
    return [
        Section(
            "Why these answers",
            text,
            [Table.of(listed.loc[:, (listed != "").any()], limit=MAX_EXPLAINED)],
        )
    ]


def _is_doubted(table: pd.DataFrame) -> pd.Series:
    reliability = table.filter(regex="^reliability:")
    return (reliability < SUSPECT_BELOW).any(axis=1) | reliability.isna().all(axis=1)


def _of_groups(answers: Answers, table: pd.DataFrame) -> tuple[list[str], list[Section]]:
    """The findings and sections for classes or clusters."""
    answer = "prediction" if "prediction" in table else "cluster"
    counts = table[answer].value_counts()
    shares = ", ".join(f"{count:,} {as_word(name)!r}" for name, count in counts[:6].items())
    findings = [f"By {answer}: {shares}{', and others' * (len(counts) > 6)}."]
    if isinstance(answers, ScoredClasses) and answers.max_error is not None:
        findings.insert(0, _of_decisions(table["reason"], answers.max_error))
    chart = picture(f"How many samples have each {answer}", plot_sizes, table[answer])
    *referred, rest = _lists(table)
    return findings, [*referred, Section(f"Samples by {answer}", "", [chart]), rest]


def _of_scalars(table: pd.DataFrame) -> tuple[list[str], list[Section]]:
    """The findings and sections for numbers or risks."""
    answer = "risk" if "risk" in table else "prediction"
    low, median, high = _range_in_words(table[answer])
    findings = [f"The {answer}s run from {low} to {high}, with a median of {median}."]
    doubted = _is_doubted(table)
    findings.append(
        f"Look at {doubted.sum():,} of the {counted(len(table), 'sample')}, whose views are not "
        "all believed."
        if doubted.any()
        else "Every view of every sample is believed."
    )
    is_blank = table.replace("", None).isna().all() & (table.columns != "median_time")
    table = table.loc[:, ~is_blank].rename(columns=_heading)
    formats = {name: "{:.0%}" for name in table if name.startswith(SHARES)}
    guide = (
        "A risk of 0 is average, and higher means an earlier event. There is no median time where "
        "the curve stays above a half for as long as the training samples were followed."
        if answer == "risk"
        else "Lower and upper bound the interval that should hold the true value."
    )
    why = (
        "A view of low reliability is unlike the training samples, or disagrees with the other "
        "views, and counts for little in the answer."
    )
    chart = picture(f"The spread of the {answer}s", charts.histogram, table[answer])
    first, rest = (Table.of(table[rows], formats, MAX_LISTED) for rows in (doubted, ~doubted))
    return findings, [
        Section("Doubtful", why if doubted.any() else "None.", [first]),
        Section(f"Samples by {answer}", "", [chart]),
        Section("The others" if doubted.any() else "Samples", guide, [rest]),
    ]


def _range_in_words(numbers: pd.Series) -> list[str]:
    """Write the least, the median and the greatest with enough digits to tell them apart."""
    quantiles = numbers.quantile([0, 0.5, 1]).to_numpy()
    spread = np.ptp(quantiles)
    size = np.abs(quantiles).max()
    digits = 3
    if spread > 0:
        digits += int(max(np.log10(size / spread), 0))
    return [f"{number:,.{digits}g}" for number in quantiles]


def _heading(column: str) -> str:
    kind, _, name = column.partition(":")
    words = {"survival": f"survival at {name}", "reliability": f"reliability of {name}"}
    return words.get(kind, f"{name} says") if name else column.replace("_", " ")


def _shown(answers: Answers) -> pd.DataFrame:
    """Return the columns to show, indexed by position, the least confident rows first."""
    table = answers.table().reset_index(drop=True)
    if "confidence" not in table:
        return table.drop(columns="conflict")
    if isinstance(answers, ScoredClasses | Assessed):
        table = pd.concat([table.filter(SHOWN), _opinions(answers.assessment)], axis=1)
    else:
        table = table.filter(SHOWN).dropna(axis=1, how="all")
    if isinstance(answers, ScoredClasses):
        table = table.replace({"prediction_set": r"\|"}, " or ", regex=True)
        table = table.rename(columns={"prediction_set": f"{100 * answers.coverage:g}% set"})
    return table.sort_values("confidence", kind="stable")


def _opinions(result: Assessment) -> pd.DataFrame:
    says = result.classes[result.view_probability.argmax(axis=2)]
    sureness, suspects = result.view_probability.max(axis=2), result.suspect_view
    columns = {}
    for v in np.flatnonzero(result.view_present.any(axis=0)):
        said = [f"{as_word(k)} {p:.0%}" for k, p in zip(says[:, v], sureness[:, v], strict=True)]
        words = np.where(result.view_uncertainty[:, v] > 0.99, "no opinion", said)
        marked = np.where(suspects == result.views[v], np.char.add(words, " (suspect)"), words)
        columns[f"{result.views[v]} says"] = np.where(result.view_present[:, v], marked, "missing")
    return pd.DataFrame(columns)


def _of_decisions(reasons: pd.Series, max_error: float) -> str:
    counts = reasons[reasons != ""].value_counts()
    promise = f"at an error of at most {100 * max_error:g}%"
    if counts.empty:
        return f"Every sample is accepted, {promise}."
    why = ", ".join(f"{count:,} {reason}" for reason, count in counts.items())
    rest = f" The others are accepted, {promise}." * bool(counts.sum() < len(reasons))
    return f"Look at {counts.sum():,} of the {counted(len(reasons), 'sample')}: {why}.{rest}"


def _lists(table: pd.DataFrame) -> Iterator[Section]:
    if "reason" not in table:
        yield Section(
            "Samples", "The least confident first.", [Table.of(table, FORMATS, MAX_LISTED)]
        )
        return
    referred, accepted = table[table["reason"] != ""], table[table["reason"] == ""]
    text = (
        "These need a second look. Ambiguous: no class is likely enough. Views disagree: "
        "one may be another sample's. Unfamiliar: it is unlike the training samples. Uncertified: "
        "the training samples are too few to vouch for any answer at this error. A set holds "
        "the true class that often over all samples, and less often among these."
    )
    yield Section(
        "Referred", text if len(referred) else "None.", [Table.of(referred, FORMATS, MAX_LISTED)]
    )
    rest = Table.of(accepted.drop(columns="reason"), FORMATS, MAX_LISTED)
    yield Section("Accepted", "The least confident first." if len(accepted) else "None.", [rest])
