"""The report of `manyview predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_regressor

from manyview.analysis.drift import Drift
from manyview.analysis.record import BatchRecord
from manyview.data.views import MultiViewData, as_word
from manyview.encoding.confounding import OTHER_MIX
from manyview.engine.assessment import SUSPECT_BELOW, Assessment
from manyview.estimators.protocols import Assessor
from manyview.estimators.trusted import TrustedSurvival
from manyview.estimators.trusted.base import TrustedEstimator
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
    model: Any, X: Any, path: PathLike, *, times: Sequence[float] = (), batches: Any = None
) -> None:
    """Write a fitted model's answers for `X` as one HTML file, with the doubtful samples first.

    Args:
        times: those at which to give the survival, for a model of it.
    """
    with quietly() as warnings:
        X = model._matched(model._in_batches(X, batches))
        n_samples = len(X)
        conformed = model._conform(X)
        batch_record = BatchRecord.of_model(model, conformed)
        X, data = X.subsample(MAX_SAMPLES), conformed.subsample(MAX_SAMPLES)
        table, drift = _answers(model, data, times), Drift.of(model, data)
        is_trusted = isinstance(model, TrustedEstimator)
        why = _why(model, X, data, table) if is_trusted else []
    findings, sections = _of_groups(model, table) if "confidence" in table else _of_scalars(table)
    if absent := [name for name in model.views_ if name not in set(drift.views["view"])]:
        findings.append(f"No sample has the view {listing(absent)}; the other views decide.")
    sections[-2:-2] = [*why, shift_section(drift.views, drift.features)]
    said = [f"It was applied to {counted(n_samples, 'sample')}."]
    said += [EXPLAINED] * bool(why)
    said += [methods.SHIFT] * bool(drift.views["n_tested"].any())
    sections.append(methods.of_fitted_model(model, batch_record, said))
    about = f"{counted(n_samples, 'sample')}, by a {type(model).__name__}."
    is_mixed = any(OTHER_MIX in str(message) for message in warnings)  # which a correction hides
    warnings = [*drift.warnings, *dict.fromkeys(map(str, warnings))]
    findings = [*subsample_notice(n_samples), *findings, *drift.all_clear * (not is_mixed)]
    Page("Predictions", about, findings, sections, warnings).write(path)


def _why(model: Any, X: Any, data: MultiViewData, table: pd.DataFrame) -> list[Section]:
    """For the first samples to look at. `table` is indexed by the positions in `data`."""
    is_open = table["reason"] != "" if "reason" in table else _is_doubted(table)
    if not len(rows := table.index[is_open][:MAX_EXPLAINED].to_numpy()):
        return []
    some = data.take(rows)
    found = model._explain(X.take(rows), replace(some, samples=pd.RangeIndex(len(rows))), None)
    lines, best = [], model._best_next(some, pd.DataFrame(index=rows))
    runners = [""] * len(rows)
    if "reason" in table:
        ranked = model.classes_[np.argsort(-model.predict_proba(some), axis=1, kind="stable")]
        runners = [f"{as_word(a)}, not {as_word(b)}" for a, b in ranked[:, :2]]
    for position, own in found.groupby("sample"):
        views = own.groupby("view", sort=False)["contribution"].sum()
        features = [
            f"{x.feature} = {short(x.value if isinstance(x.value, str) else f'{x.value:.3g}')} "
            f"({x.contribution:+.2g})"
            for x in own[:N_FEATURES].itertuples()
        ]
        by_view = ", ".join(f"{view} {total:+.2g}" for view, total in views.items())
        lines.append(
            (
                some.samples[position],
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


def _of_groups(model: Any, table: pd.DataFrame) -> tuple[list[str], list[Section]]:
    """The findings and sections for classes or clusters."""
    answer = "prediction" if "prediction" in table else "cluster"
    counts = table[answer].value_counts()
    shares = ", ".join(f"{count:,} {as_word(name)!r}" for name, count in counts[:6].items())
    findings = [f"By {answer}: {shares}{', and others' * (len(counts) > 6)}."]
    if "reason" in table:
        findings.insert(0, _of_decisions(table["reason"], model.max_error))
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


def _answers(model: Any, X: Any, times: Sequence[float]) -> pd.DataFrame:
    """Return the columns to show, indexed by position, the least confident rows first."""
    if isinstance(model, TrustedSurvival):
        table = model.assess(X, times=times).to_frame()
        return table.drop(columns="conflict").reset_index(drop=True)
    if is_regressor(model):
        return model.assess(X).to_frame().drop(columns="conflict").reset_index(drop=True)
    if isinstance(model, Assessor):
        result = model.assess(X)
        shown = result.to_frame().filter(SHOWN).reset_index(drop=True)
        table = pd.concat([shown, _opinions(result)], axis=1)
    else:
        shown = model._prediction_table(X).filter(SHOWN).reset_index(drop=True)
        table = shown.dropna(axis=1, how="all")
    table = table.replace({"prediction_set": r"\|"}, " or ", regex=True)
    if "prediction_set" in table:
        table = table.rename(columns={"prediction_set": f"{100 * model.coverage:g}% set"})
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
