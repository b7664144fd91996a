"""The report of `manyview predict`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from manyview.data.validate import as_word
from manyview.evaluation.drift import drift, drift_warnings
from manyview.io.output import PathLike
from manyview.messages import counted, listing, quietly
from manyview.models.assessment import Assessment
from manyview.models.protocols import Assessor
from manyview.report.canvas import picture
from manyview.report.cluster_plots import plot_sizes
from manyview.report.page import Page, Section, Table

MAX_LISTED = 500
SHOWN = ["sample", "prediction", "cluster", "confidence", "uncertainty", "reason", "prediction_set"]
FORMATS = {"confidence": "{:.0%}", "uncertainty": "{:.2f}", "far from the training data": "{:.0%}"}


def prediction_report(model: Any, X: Any, path: PathLike) -> None:
    """Write a fitted model's answers for `X` as one HTML file, with the doubtful samples first."""
    with quietly() as warnings:
        table, distances = _answers(model, X), drift(model, X)
    answer = "prediction" if is_classifier(model) else "cluster"
    counts = table[answer].value_counts()
    shares = ", ".join(f"{count:,} {as_word(name)!r}" for name, count in counts[:6].items())
    findings = [f"By {answer}: {shares}{', and others' * (len(counts) > 6)}."]
    if "reason" in table:
        findings.insert(0, _of_decisions(table["reason"], model.max_error))
    if distances is not None:
        if absent := [name for name in model.views_ if name not in set(distances["view"])]:
            findings.append(f"No sample has the view {listing(absent)}; the other views decide.")
        if not distances["unlike"].any():
            findings.append("The batch shows no sign of being unlike the training data.")
    chart = picture(f"How many samples have each {answer}", plot_sizes, table[answer])
    *referred, rest = _lists(table)
    sections = [*referred, _likeness(distances), Section(f"Samples by {answer}", "", [chart]), rest]
    about = f"{counted(len(table), 'sample')}, by a {type(model).__name__}."
    warnings = [*drift_warnings(distances), *dict.fromkeys(warnings)]
    Page("Predictions", about, findings, sections, warnings).write(path)


def _answers(model: Any, X: Any) -> pd.DataFrame:
    """The columns to show, the least confident rows first."""
    if isinstance(model, Assessor):
        result = model.assess(X)
        table = pd.concat([result.to_frame().filter(SHOWN), _opinions(result)], axis=1)
    else:
        table = model._prediction_table(X).filter(SHOWN).dropna(axis=1, how="all")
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
        "one may be another sample's. Unfamiliar: it is unlike the training samples. A set holds "
        "the true class that often over all samples, and less often among these."
    )
    yield Section(
        "Referred", text if len(referred) else "None.", [Table.of(referred, FORMATS, MAX_LISTED)]
    )
    rest = Table.of(accepted.drop(columns="reason"), FORMATS, MAX_LISTED)
    yield Section("Accepted", "The least confident first." if len(accepted) else "None.", [rest])


def _likeness(distances: pd.DataFrame | None) -> Section:
    title = "Likeness to the training data"
    if distances is None:
        return Section(title, "Not checked: this model keeps no training samples to compare with.")
    names = ["view", "samples", "far from the training data"]
    return Section(
        title,
        "The share of the batch that lies far from every training sample. About 1% is usual.",
        [Table.of(distances.iloc[:, :3].set_axis(names, axis=1), FORMATS)],
    )
