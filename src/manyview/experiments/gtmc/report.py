"""The GTMC-HOA paper's tables, figures and claims, from the results of a run."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from manyview.experiments.artifacts import CELLS, Artifacts, means, printed, select
from manyview.experiments.claims import Claim, weigh
from manyview.experiments.gtmc import protocol
from manyview.experiments.paper import Results
from manyview.report import charts
from manyview.report.canvas import picture
from manyview.report.figures import Picture
from manyview.report.page import Section

GTMC, ABLATIONS = "GTMC-HOA", ["GTMC-HOA-v1", "GTMC-HOA-v2"]
RIVALS = ["CPM-Nets", "DUA-Nets", "EDL", "TMC", "ECML"]
TESTS = ["normal", "conflictive"]


def claims(scores: pd.DataFrame) -> pd.DataFrame:
    return weigh(_claims(select(scores, part="table")), overlap=1 / (protocol.N_FOLDS - 1))


def _claims(scores: pd.DataFrame) -> Iterator[Claim]:
    for (dataset, test), rows in select(scores, test=TESTS).groupby(
        ["dataset", "test"], sort=False
    ):
        case, table = f"{dataset}, {test}", means(rows, "seed", "method")
        paper = select(printed(), dataset=dataset, test=test).set_index("method")["printed_mean"]
        if GTMC not in paper or paper.idxmax() == GTMC:  # in two cases the paper has ECML first
            yield Claim("GTMC-HOA is the most accurate", case, table, GTMC, RIVALS)
        yield Claim("Intra-view aggregation helps", case, table, GTMC, ABLATIONS[:1])
        yield Claim("Attention helps", case, table, GTMC, ABLATIONS[1:])
    for dataset, rows in scores.groupby("dataset", sort=False):
        table = means(select(rows, test="noise"), "seed", "method")
        yield Claim("It bears noise better than TMC and ECML", dataset, table, GTMC, RIVALS[3:])
        uncertainty = select(rows, method=GTMC, test="uncertainty")
        for kind, found in uncertainty.groupby("metric"):
            table = means(found, "seed", "amount").set_axis(
                ["no noise", *protocol.DENSITY_SIGMAS[1:]], axis=1
            )
            case, loudest = f"{dataset}, {kind}", protocol.DENSITY_SIGMAS[-1]
            yield Claim("Uncertainty rises with noise", case, table, loudest, ["no noise"])
        table = means(uncertainty, "seed", "metric")
        yield Claim("Local uncertainty is above overall", dataset, table, "local", ["overall"])


def sections(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    scores = results.scores
    if len(own := select(scores, part="table", test=TESTS)):
        yield Section(
            "Accuracy (Table II)",
            f"{CELLS}, with the printed figure in brackets. Each method has its authors' settings, "
            "but for the scaling and the rate, which a search in each trial's training rows chose "
            "(settings.csv). Trusted is manyview's default. In the conflictive test set, "
            f"{protocol.SWAPPED_SHARE:.0%} of the rows have one view from another class, and "
            f"{protocol.NOISY_SHARE:.0%} have noise of σ = {protocol.CONFLICTIVE_SIGMA} "
            "training ranges.",
            [artifacts.scores("accuracy", own, "{dataset} {test}", beside=True)],
        )
    if len(level := select(scores, part="level", test=TESTS)):
        yield Section(
            "On a level field",
            "Every method has manyview's default settings and gets the same z-scores, and a view "
            "unlike any training row is hidden from it. Splits and corruptions are as above.",
            [artifacts.scores("level", level, "{dataset} {test}")],
        )
    if len(tuned := select(scores, test="tuning")):
        chosen = tuned.pivot_table("value", ["dataset", "method", "seed"], "metric").map(
            "{:g}".format
        )
        text = f"Chosen by {protocol.N_FOLDS}-fold cross-validation on each trial's training rows."
        yield Section("Tuning", text, [artifacts.table("tuning", chosen.reset_index())])
    yield _sets(results, artifacts)
    figures = (_dimension, _sweeps, _conflict, _ablations, _densities)
    yield from (s for figure in figures for s in figure(results, artifacts) if s.blocks)


def _sets(results: Results, artifacts: Artifacts) -> Section:
    rows = [
        (name, len(data), pd.Series(data.y).nunique(), "/".join(str(v.width) for v in data.views))
        for name, data in results.sets.items()
    ]
    table = pd.DataFrame(rows, columns=["dataset", "samples", "classes", "features"])
    text = f"Each trial holds out a stratified 1/{protocol.N_FOLDS} of the samples."
    return Section("Data sets (Table I)", text, [artifacts.table("datasets", table)])


def _dimension(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    for dataset, rows in select(results.scores, part="dimension", test=TESTS).groupby("dataset"):
        table, title = by_dimension(rows), "Accuracy against the dimension l"
        axes = "dimension l", "accuracy, %"
        chart = picture(title, charts.curves, table, *axes, title=dataset, log=True)
        text = "l is the size of GTMC-HOA's common and specific features."
        yield Section(f"{title} (Fig. 6)", text, [artifacts.figure("dimension", chart)])


def by_dimension(scores: pd.DataFrame) -> pd.DataFrame:
    """Each curve keeps to the same splits. Large sizes have only the first trial's."""
    n_trials = scores.groupby("latent_dim")["seed"].transform("nunique")
    mean = means(scores[n_trials == n_trials.max()], "latent_dim", "test")
    first = means(select(scores, seed=scores["seed"].min()), "latent_dim", "test")
    if len(first) == len(mean):
        return mean
    return pd.concat([mean.add_suffix(", mean"), first.add_suffix(", first trial")], axis=1)


def _sweeps(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    scores = results.scores[~results.scores["method"].isin(ABLATIONS)]
    noise = "Half of each row's views get Gaussian noise, with σ in training ranges."
    missing = "Views of the test rows are hidden at random, for the methods that allow that."
    for title, text, part, test, axis in (
        ("Noise (Fig. 7)", noise, "table", "noise", "σ"),
        ("Noise, on the level field", noise, "level", "noise", "σ"),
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
            name = f"{test}-{'level-' * (part == 'level')}{dataset}"
            pictures.append(artifacts.figure(name, chart))
        yield Section(title, text, pictures)


def _conflict(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    dataset, pictures = next(iter(results.sets)), []
    views = results.sets[dataset].view_names
    if found := _arrays(results, dataset, GTMC, "conflict"):
        matrices = np.array(found).mean(axis=0)
        for case, matrix in zip(("normal", "first view swapped"), matrices, strict=True):
            table, title = pd.DataFrame(matrix, views, views), f"{dataset}, {case}"
            written, limits = table.map("{:.2f}".format), (0, matrices.max() or 1)
            chart = picture(
                title,
                charts.heat_map,
                table,
                "conflict",
                written=written,
                limits=limits,
                title=title,
            )
            pictures.append(artifacts.figure(f"conflict-{case.split()[-1]}", chart))
    text = "The mean degree of conflict between the local opinions of every two views, in GTMC-HOA."
    yield Section("Conflict between views (Fig. 8)", text, pictures)


def _ablations(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    scores = select(results.scores, part="table", test=TESTS, method=[GTMC, *ABLATIONS])
    if scores["method"].nunique() > 1:
        cases = scores.assign(case=scores["dataset"] + ", " + scores["test"])
        mean, std = (
            cases.pivot_table("value", "case", "method", how, sort=False, dropna=False)
            for how in ("mean", "std")
        )
        dots = partial(charts.dots, percent=True, floor=0)
        chart = picture("Accuracy of the ablations", dots, mean, std.fillna(0), "accuracy")
        text = "v1 has no intra-view aggregation, and v2 no attention. Whiskers are one deviation."
        yield Section("Ablations (Fig. 9)", text, [artifacts.figure("ablations", chart)])


def _densities(results: Results, artifacts: Artifacts) -> Iterator[Section]:
    for method, where in ((GTMC, " (Figs. 10 to 12)"), ("Trusted", "")):
        pictures = [
            artifacts.figure(
                f"uncertainty-{method.lower()}-{kind}-{dataset}", _density(found, kind, dataset)
            )
            for dataset in results.sets
            for kind in ("local", "overall")
            if (found := _arrays(results, dataset, method, kind))
        ]
        text = "Half of the test rows get noise in every view. Local uncertainty is a view's own."
        yield Section(f"Uncertainty of {method}{where}", text, pictures)


def _density(histograms: list[object], kind: str, dataset: str) -> Picture:
    counts = np.sum(np.array(histograms), axis=0)
    centres = (np.arange(counts.shape[1]) + 0.5) / counts.shape[1]
    names = [f"σ = {sigma:g}" for sigma in protocol.DENSITY_SIGMAS]
    table = pd.DataFrame(counts.T / counts.mean(axis=1), centres, names)
    label = f"{kind} uncertainty"
    return picture(
        f"{label}: {dataset}", charts.curves, table, label, "density", title=dataset, width=4.7
    )


def _arrays(results: Results, dataset: str, method: str, name: str) -> list[object]:
    return [
        result.arrays[name]
        for trial, result in results.trials
        if (trial.part, trial.dataset, trial.spec.title) == ("table", dataset, method)
        and name in result.arrays
    ]
