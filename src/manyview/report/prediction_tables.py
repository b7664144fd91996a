"""The sections of the prediction report that list samples."""

import numpy as np
import pandas as pd

from manyview.analysis.predictions import MAX_EXPLAINED, Explanation, PredictionAnalysis, Spread
from manyview.data.views import as_word
from manyview.engine.assessment import Assessment
from manyview.report.canvas import short
from manyview.report.page import Section, Table, cell_text

MAX_LISTED = 500
N_FEATURES = 4  # in an explanation
NO_OPINION = 0.99  # the uncertainty above which a view says nothing
SHOWN = ["sample", "prediction", "cluster", "confidence", "uncertainty", "reason", "prediction_set"]
SHARES = ("survival at ", "cause ", "reliability of ")
FORMATS = {"confidence": "{:.0%}", "uncertainty": "{:.2f}"}


def sample_lists(analysis: PredictionAnalysis) -> list[Section]:
    """List the doubtful samples, if the model marks any, and then the others."""
    if isinstance(analysis.summary, Spread):
        return _lists_of_numbers(analysis)
    table = _table_of_groups(analysis)
    if "reason" not in table:
        listed = Table.of(table, FORMATS, MAX_LISTED)
        return [Section("Samples", "The least confident first.", [listed])]
    referred = table[analysis.is_doubtful]
    accepted = table[~analysis.is_doubtful].drop(columns="reason")
    why_referred = (
        "These need a second look. Ambiguous: no class is likely enough. Views disagree: "
        "one may be another sample's. Unfamiliar: it is unlike the training samples. Uncertified: "
        "the training samples are too few to vouch for any answer at this error. A set holds "
        "the true class that often over all samples, and less often among these."
    )
    return [
        _list("Referred", why_referred, referred),
        _list("Accepted", "The least confident first.", accepted),
    ]


def _list(title: str, text: str, samples: pd.DataFrame) -> Section:
    listed = Table.of(samples, FORMATS, MAX_LISTED)
    return Section(title, text if len(samples) else "None.", [listed])


def _table_of_groups(analysis: PredictionAnalysis) -> pd.DataFrame:
    """Return the columns to show of classes or of clusters."""
    table = analysis.table.filter(SHOWN)
    if analysis.opinions is None:
        return table.dropna(axis=1, how="all")
    if analysis.coverage is not None:
        table = table.replace({"prediction_set": r"\|"}, " or ", regex=True)
        table = table.rename(columns={"prediction_set": f"{100 * analysis.coverage:g}% set"})
    return table.join(_opinions_in_words(analysis.opinions))


def _opinions_in_words(assessment: Assessment) -> pd.DataFrame:
    """Return a column for each view that some sample has, with what that view says."""
    columns = {}
    for v in np.flatnonzero(assessment.view_present.any(axis=0)):
        name = assessment.views[v]
        probability = assessment.view_probability[:, v]
        classes = assessment.classes[probability.argmax(axis=1)]
        pairs = zip(classes, probability.max(axis=1), strict=True)
        words = np.array([f"{as_word(label)} {chance:.0%}" for label, chance in pairs])
        words = np.where(assessment.view_uncertainty[:, v] > NO_OPINION, "no opinion", words)
        words = np.where(assessment.suspect_view == name, np.char.add(words, " (suspect)"), words)
        columns[f"{name} says"] = np.where(assessment.view_present[:, v], words, "missing")
    return pd.DataFrame(columns)


def _lists_of_numbers(analysis: PredictionAnalysis) -> list[Section]:
    table = analysis.table.drop(columns="conflict")
    is_blank = table.replace("", None).isna().all() & (table.columns != "median_time")
    table = table.loc[:, ~is_blank].rename(columns=_heading)
    formats = {name: "{:.0%}" for name in table if name.startswith(SHARES)}
    if analysis.answer == "risk":
        formats |= {name: "{:z.2f}" for name in table if name == "risk" or name.endswith(" says")}
    doubtful = Table.of(table[analysis.is_doubtful], formats, MAX_LISTED)
    others = Table.of(table[~analysis.is_doubtful], formats, MAX_LISTED)

    guide = "Lower and upper bound the interval that should hold the true value."
    if analysis.answer == "risk":
        guide = (
            "A risk of 0 is that of the training samples taken together, and higher means an "
            "earlier event. There is no median time where the curve stays above a half for as long "
            "as the training samples were followed."
        )
    if analysis.record.model.cause is not None:
        guide += (
            f" The risk is that of {analysis.record.model.cause}. Survival and the median "
            "time are to the first event of any cause, and each cause's columns give its "
            "incidence: the chance that it comes first, and by that time."
        )
    if not analysis.is_doubtful.any():
        return [Section("Doubtful", "None.", [doubtful]), Section("Samples", guide, [others])]
    why = (
        "A view of low reliability is unlike the training samples, or disagrees with the other "
        "views, and counts for little in the answer."
    )
    return [Section("Doubtful", why, [doubtful]), Section("The others", guide, [others])]


def _heading(column: str) -> str:
    kind, _, name = column.partition(":")
    if not name:
        return column.replace("_", " ")
    if kind == "incidence":
        cause, _, time = name.partition(":")
        return f"cause {cause} by {time}"
    words = {"survival": f"survival at {name}", "reliability": f"reliability of {name}"}
    return words.get(kind, f"{name} says")


def explanation_section(analysis: PredictionAnalysis) -> Section:
    table = pd.DataFrame(map(_explanation_in_words, analysis.explanations or ()))
    table = table.loc[:, (table != "").any()]
    unit = "log odds for the answer against the runner-up"
    baseline = ""
    if isinstance(analysis.summary, Spread):
        unit = "the answer's units"
        baseline = " That sample's answer is the baseline, which need not be the average answer."
    return Section(
        "Why these answers",
        f"What each view and feature contributes, in {unit}, beside a sample whose every value is "
        f"average.{baseline} It shows what the model used, and no cause. What it assumed for "
        "missing values is summed apart, and is no finding about the sample.",
        [Table.of(table, limit=MAX_EXPLAINED)],
    )


def _explanation_in_words(explanation: Explanation) -> dict[str, object]:
    views = [f"{view} {total:+.2g}" for view, total in explanation.by_view.items()]
    is_missing = explanation.features["value"].isna()
    assumed = explanation.features["contribution"][is_missing].sum()
    features = []
    for row in explanation.features[~is_missing][:N_FEATURES].itertuples():
        value = cell_text(row.value)
        features.append(f"{row.feature} = {short(value)} ({row.contribution:+.2g})")
    return {
        "sample": explanation.sample,
        "answer": ", not ".join(map(as_word, explanation.top_classes)),
        "baseline": "" if explanation.baseline is None else cell_text(explanation.baseline),
        "by view": ", ".join(views),
        "largest features": "; ".join(features),
        "missing values": f"{assumed:+.2g}" if assumed else "",
        "measure next": explanation.next_view,
    }
