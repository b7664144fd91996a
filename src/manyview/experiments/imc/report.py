"""The IMC paper's tables, figure and claims, from the results of a run."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from manyview.experiments.artifacts import Artifacts, means, select
from manyview.experiments.claims import Claim, weigh
from manyview.experiments.paper import Results
from manyview.experiments.summary import beside_printed, summarise
from manyview.report import charts
from manyview.report.canvas import picture
from manyview.report.page import Section

IMC = "IMC"
RIVALS = ["DMVAE", "MIB", "after CMIB-Nets", "Completer"]
SHARE = "{amount:.0%}"


def claims(scores: pd.DataFrame) -> pd.DataFrame:
    """Judge the paper's claims by the scores of its two tables."""
    return weigh(_claims(scores))


def _claims(scores: pd.DataFrame) -> Iterator[Claim]:
    for dataset, rows in select(scores, part="table", metric="ACC").groupby("dataset", sort=False):
        case = f"{dataset}, ACC"
        table = means(rows, "seed", "method")
        yield Claim("IMC is the most accurate", case, table, IMC, RIVALS)
        yield Claim("The information shift helps", case, table, IMC, ["IMC-v1"])
        yield Claim("The clustering term helps", case, table, IMC, ["IMC-v2"])
    noisy = select(scores, part="noise", metric="NMI")
    for (dataset, share), rows in noisy.groupby(["dataset", "amount"]):
        case = f"{dataset}, NMI at {share:.0%}"
        table = means(rows, "seed", "method")
        yield Claim("IMC is the best under noise", case, table, IMC, RIVALS)


def sections(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    """Write and yield each table and figure for which the run has scores."""
    scores = results.scores
    rows = select(scores, part="table")
    if len(rows):
        text = (
            "The paper names no scaling, so its methods get the one with which they come nearest "
            "to their printed figures: views balanced to equal weight. A search without labels "
            "chose their rate, weight and pretraining (settings.csv). “As printed” is IMC taken "
            "literally, with min-max scaling, the printed sizes and no pretraining. Consensus is "
            "manyview's default. MIB and Completer take the mean over all pairs of views."
        )
        summary = beside_printed(summarise(rows))
        yield artifacts.comparison("clustering", "Clustering (Table 1)", text, summary, "{metric}")
    rows = select(scores, part="level")
    if len(rows):
        text = (
            "Every method gets the same z-scores. Consensus still balances the views, as that is "
            "part of the method. No view is unfamiliar, since every row is a training row."
        )
        yield artifacts.comparison("level", "On a level field", text, summarise(rows), "{metric}")
    rows = select(scores, part="noise", metric="NMI")
    if len(rows):
        text = (
            "NMI. The paper corrupts pixels. Only features are at hand, so that share of the cells "
            "is set to its column's minimum or maximum, and the printed figures are a loose guide."
        )
        summary = beside_printed(summarise(rows))
        yield artifacts.comparison("noise", "Salt and pepper (Table 2)", text, summary, SHARE)
    rows = select(scores, part="missing", metric="ACC")
    if len(rows):
        table = means(rows, "amount", "method")
        chart = picture(
            "ACC as views go", charts.curves, table, "chance that a view is hidden", "ACC, %"
        )
        text = "ACC when views are hidden at random, for the methods that allow that."
        section = artifacts.comparison("missing", "Missing views", text, summarise(rows), SHARE)
        yield replace(section, blocks=[*section.blocks, artifacts.figure("missing", chart)])
    rows = select(scores, part="weights")
    if len(rows):
        yield _weights(rows, artifacts)


def _weights(scores: pd.DataFrame, artifacts: Artifacts) -> Section:
    pictures = []
    for metric, rows in scores.groupby("metric", sort=False):
        table = means(rows, "beta", "gamma").rename_axis(index="β", columns="γ")
        written = table.map("{:.1f}".format)
        description = f"{metric} against β and γ"
        chart = picture(
            description, charts.heat_map, table, metric, written=written, limits=(None, None)
        )
        pictures.append(artifacts.figure(f"weights-{metric.lower()}", chart))
    text = f"IMC on {scores['dataset'].iloc[0]}. The paper sweeps them on Caltech20."
    return Section("The weights β and γ (Fig. 3)", text, pictures)
