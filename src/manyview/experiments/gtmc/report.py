"""The GTMC-HOA paper's tables, figures and claims, from the results of a run."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from manyview.experiments.artifacts import Artifacts, means, select
from manyview.experiments.claims import Claim, weigh
from manyview.experiments.gtmc import draws
from manyview.experiments.gtmc.protocol import DENSITY_SIGMAS
from manyview.experiments.paper import Results
from manyview.experiments.summary import beside_printed, printed, summarise
from manyview.report import charts
from manyview.report.canvas import picture
from manyview.report.figures import Picture
from manyview.report.page import Section

GTMC = "GTMC-HOA"
ABLATIONS = ["GTMC-HOA-v1", "GTMC-HOA-v2"]
RIVALS = ["CPM-Nets", "DUA-Nets", "EDL", "TMC", "ECML"]
TESTS = ["normal", "conflictive"]


def claims(scores: pd.DataFrame) -> pd.DataFrame:
    """Judge the paper's claims by the scores of the main table."""
    return weigh(_claims(select(scores, part="table")), draws.OVERLAP)


def _claims(scores: pd.DataFrame) -> Iterator[Claim]:
    accuracies = select(scores, test=TESTS)
    for (dataset, test), rows in accuracies.groupby(["dataset", "test"], sort=False):
        case = f"{dataset}, {test}"
        table = means(rows, "seed", "method")
        in_paper = select(printed(), dataset=dataset, test=test, method=[GTMC, *RIVALS])
        paper = in_paper.set_index("method")["printed_mean"]
        if GTMC not in paper or paper.idxmax() == GTMC:  # in two cases the paper has ECML first
            yield Claim("GTMC-HOA is the most accurate", case, table, GTMC, RIVALS)
        yield Claim("Intra-view aggregation helps", case, table, GTMC, ["GTMC-HOA-v1"])
        yield Claim("Attention helps", case, table, GTMC, ["GTMC-HOA-v2"])
    for dataset, rows in scores.groupby("dataset", sort=False):
        table = means(select(rows, test="noise"), "seed", "method")
        yield Claim(
            "It bears noise better than TMC and ECML", dataset, table, GTMC, ["TMC", "ECML"]
        )
        uncertainty = select(rows, method=GTMC, test="uncertainty")
        amounts = ["no noise", *DENSITY_SIGMAS[1:]]
        loudest = amounts[-1]
        for kind, of_kind in uncertainty.groupby("metric"):
            case = f"{dataset}, {kind}"
            table = means(of_kind, "seed", "amount").set_axis(amounts, axis=1)
            yield Claim("Uncertainty rises with noise", case, table, loudest, ["no noise"])
        table = means(uncertainty, "seed", "metric")
        yield Claim("Local uncertainty is above overall", dataset, table, "local", ["overall"])


def sections(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    """Write and yield each table and figure for which the run has scores."""
    scores = results.scores
    accuracies = select(scores, part="table", test=[*TESTS, "harder"])
    if len(accuracies):
        text = (
            "Each method has its authors' settings, but for the scaling and the rate, which a "
            "search in each trial's training rows chose (settings.csv). Trusted is manyview's "
            f"default. {draws.CONFLICT_TESTS}"
        )
        summary = beside_printed(summarise(accuracies, draws.OVERLAP))
        yield artifacts.comparison("accuracy", "Accuracy (Table II)", text, summary, "{test}")
    level = select(scores, part="level", test=[*TESTS, "harder"])
    if len(level):
        text = (
            "Every method has manyview's default settings and gets the same z-scores, and a view "
            "unlike any training row is hidden from it. Splits and corruptions are as in Table II."
        )
        summary = summarise(level, draws.OVERLAP)
        yield artifacts.comparison("level", "On a level field", text, summary, "{test}")
    tuned = select(scores, test="tuning")
    if len(tuned):
        values = tuned.pivot_table("value", ["dataset", "method", "seed"], "metric")
        chosen = values.map("{:g}".format)
        text = f"Chosen by {draws.N_FOLDS}-fold cross-validation on each trial's training rows."
        yield Section("Tuning", text, [artifacts.table("tuning", chosen.reset_index())])
    yield _sets(results, artifacts)
    for figures in (_dimension, _sweeps, _conflict, _ablations, _densities):
        yield from (section for section in figures(results, artifacts) if section.blocks)


def _sets(results: Results, artifacts: Artifacts) -> Section:
    rows = [
        (name, len(data), pd.Series(data.y).nunique(), "/".join(str(v.width) for v in data.views))
        for name, data in results.sets.items()
    ]
    table = pd.DataFrame(rows, columns=["dataset", "samples", "classes", "features"])
    text = f"Each trial holds out a stratified 1/{draws.N_FOLDS} of the samples."
    return Section("Data sets (Table I)", text, [artifacts.table("datasets", table)])


def _dimension(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    for dataset, rows in select(results.scores, part="dimension", test=TESTS).groupby("dataset"):
        table = by_dimension(rows)
        title = "Accuracy against the dimension l"
        axes = "dimension l", "accuracy, %"
        chart = picture(title, charts.curves, table, *axes, title=dataset, log=True)
        text = "l is the size of GTMC-HOA's common and specific features."
        yield Section(f"{title} (Fig. 6)", text, [artifacts.figure("dimension", chart)])


def by_dimension(scores: pd.DataFrame) -> pd.DataFrame:
    """Tabulate accuracy against the dimension, so that each curve keeps to the same splits.

    Large dimensions have only the first trial, which then gets curves of its own.
    """
    n_trials = scores.groupby("latent_dim")["seed"].transform("nunique")
    mean = means(scores[n_trials == n_trials.max()], "latent_dim", "test")
    first = means(select(scores, seed=scores["seed"].min()), "latent_dim", "test")
    if len(first) == len(mean):
        return mean
    return pd.concat([mean.add_suffix(", mean"), first.add_suffix(", first trial")], axis=1)


def _sweeps(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    scores = results.scores[~results.scores["method"].isin(ABLATIONS)]
    noise = "Half of each row's views get Gaussian noise, with σ in training ranges."
    levelled = f"{noise} A view that is then unlike any training row is hidden from every method."
    missing = "Views of the test rows are hidden at random, for the methods that allow that."
    for title, text, part, test, axis in (
        ("Noise (Fig. 7)", noise, "table", "noise", "σ"),
        ("Noise, on the level field", levelled, "level", "noise", "σ"),
        ("Missing views", missing, "table", "missing", "chance that a view is hidden"),
    ):
        pictures = []
        for dataset, rows in select(scores, part=part, test=test).groupby("dataset", sort=False):
            table = means(rows, "amount", "method").reindex(columns=scores["method"].unique())
            chart = picture(
                f"{title}: {dataset}",
                charts.curves,
                table,
                axis,
                "accuracy, %",
                title=dataset,
                log=axis == "σ",
            )
            name = f"{test}-level-{dataset}" if part == "level" else f"{test}-{dataset}"
            pictures.append(artifacts.figure(name, chart))
        yield Section(title, text, pictures)


def _conflict(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    dataset = next(iter(results.sets))
    pictures = []
    views = results.sets[dataset].view_names
    if by_trial := _arrays(results, dataset, GTMC, "conflict"):
        matrices = np.array(by_trial).mean(axis=0)
        for case, matrix in zip(("normal", "first view swapped"), matrices, strict=True):
            table = pd.DataFrame(matrix, views, views)
            title = f"{dataset}, {case}"
            chart = picture(
                title,
                charts.heat_map,
                table,
                "conflict",
                written=table.map("{:.2f}".format),
                limits=(0, matrices.max() or 1),
                title=title,
            )
            pictures.append(artifacts.figure(f"conflict-{case.split()[-1]}", chart))
    text = "The mean degree of conflict between the local opinions of every two views, in GTMC-HOA."
    yield Section("Conflict between views (Fig. 8)", text, pictures)


def _ablations(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    scores = select(results.scores, part="table", test=TESTS, method=[GTMC, *ABLATIONS])
    if scores["method"].nunique() > 1:
        cases = scores.assign(case=scores["dataset"] + ", " + scores["test"])
        mean = cases.pivot_table("value", "case", "method", "mean", sort=False, dropna=False)
        std = cases.pivot_table("value", "case", "method", "std", sort=False, dropna=False)
        dots = partial(charts.dots, percent=True, floor=0)
        chart = picture("Accuracy of the ablations", dots, mean, std.fillna(0), "accuracy")
        text = "v1 has no intra-view aggregation, and v2 no attention. Whiskers are one deviation."
        yield Section("Ablations (Fig. 9)", text, [artifacts.figure("ablations", chart)])


def _densities(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    for method, where in ((GTMC, " (Figs. 10 to 12)"), ("Trusted", "")):
        pictures = []
        for dataset, kind in product(results.sets, ("local", "overall")):
            if histograms := _arrays(results, dataset, method, kind):
                name = f"uncertainty-{method.lower()}-{kind}-{dataset}"
                pictures.append(artifacts.figure(name, _density(histograms, kind, dataset)))
        text = "Half of the test rows get noise in every view. Local uncertainty is a view's own."
        yield Section(f"Uncertainty of {method}{where}", text, pictures)


def _density(histograms: list[object], kind: str, dataset: str) -> Picture:
    counts = np.sum(np.array(histograms), axis=0)
    centres = (np.arange(counts.shape[1]) + 0.5) / counts.shape[1]
    names = [f"σ = {sigma:g}" for sigma in DENSITY_SIGMAS]
    table = pd.DataFrame(counts.T / counts.mean(axis=1), centres, names)
    label = f"{kind} uncertainty"
    return picture(
        f"{label}: {dataset}", charts.curves, table, label, "density", title=dataset, width=4.7
    )


def _arrays(results: Results, dataset: str, method: str, name: str) -> list[object]:
    """Return the array of that name from each trial of a method in the main table."""
    return [
        result.arrays[name]
        for trial, result in results.trials
        if (trial.part, trial.dataset, trial.spec.title) == ("table", dataset, method)
        and name in result.arrays
    ]
