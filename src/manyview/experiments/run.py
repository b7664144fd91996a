"""From a request to a folder of tables, figures and a report."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from manyview.analysis.result import versions
from manyview.data.views import MultiViewData
from manyview.estimators.rules import COUNT, SEED
from manyview.experiments import claims, gtmc, imc, protocols, search, user_code
from manyview.experiments.artifacts import SMOKE, Artifacts
from manyview.experiments.paper import Comparison, Paper, Results
from manyview.experiments.sets import Source, are_benchmarks, find_sets, title_of
from manyview.experiments.specs import choose_specs
from manyview.experiments.trials import Trial, TrialResult, run_trials, score_table
from manyview.io.output import check_output, together, whole_file, write_json
from manyview.io.tables import write_table
from manyview.messages import InputError, Option, TrainingError, counted, listing
from manyview.report.page import Page, Section

PAPERS = {"gtmc": gtmc.PAPER, "imc": imc.PAPER, "protocols": protocols.PAPER}
TRIALS, SMOKE_TRIALS = 10, 2
SMOKE_EPOCHS = 10
BIAS = (
    "manyview's defaults, and its settings for the rivals, were developed on the benchmark sets, "
    "which flatters them there."
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `reproduce` that bear on its results."""

    paper: str
    trials: int
    methods: Sequence[Any]
    datasets: Sequence[Source]
    parts: Sequence[str]
    label_column: str | None
    tune: bool
    search: bool
    quick: bool
    seed: int

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.trials)


@dataclass(frozen=True, eq=False)
class Reproduction:
    """What `reproduce` found.

    Attributes:
        scores: Each score of each trial, as in `scores.csv`.
        tables: The numbers of each table that compares methods, by its name in `tables/`.
        findings: The sentences that open the report, with any warnings first.
    """

    scores: pd.DataFrame
    tables: Mapping[str, pd.DataFrame]
    findings: Sequence[str]


def reproduce(
    paper: str,
    output: str | os.PathLike[str],
    *,
    methods: Any = "all",
    datasets: Any = "all",
    parts: str | Sequence[str] = "all",
    trials: int | None = None,
    label_column: str | None = None,
    tune: bool = False,
    search: bool = False,
    quick: bool = False,
    jobs: int = 1,
    scheduler: str | None = None,
    random_state: int = 0,
) -> Reproduction:
    """Run a paper's experiments or the field's protocols, and write their tables and a report.

    This is `manyview reproduce`. Each fit is stored in `output` as it ends, so the same call
    resumes a stopped run.

    Args:
        paper: `gtmc`, `imc` or `protocols`.
        output: The folder for the results.
        methods: One method or a list. Each is `all`, a short name, `module:Class`, a class, an
            estimator with `get_params`, or a pair of a title and a class or an estimator. Only
            those that are given by name resume; the others are fitted again in every call.
        datasets: One data set or a list. Each is `all`, a benchmark's name, a file or a folder,
            `MultiViewData` with labels, or a pair of a title and such data.
        parts: `all`, or the names of some of the experiments.
        trials: How many seeds to run: by default 10, or 2 with `quick`.
        label_column: The column of classes in your own files.
        tune: Whether to cross-validate GTMC-HOA's rate and η, as its paper does.
        search: Whether to search for settings again, where some are shipped.
        quick: Whether this is a smoke run, on a few rows and for a few epochs.
        jobs: How many fits to run at once.
        scheduler: The address of a Dask scheduler, to run the fits there.
        random_state: The first trial's seed.

    Returns:
        The `scores` of every trial, the numbers of the `tables` by name, and the `findings`.

    Raises:
        InputError: If a method, a data set or a part cannot be used.
    """
    if trials is None:
        trials = SMOKE_TRIALS if quick else TRIALS
    request = Request(
        paper=paper,
        trials=trials,
        methods=_listed(methods),
        datasets=[_source(dataset) for dataset in _listed(datasets)],
        parts=_listed(parts),
        label_column=label_column,
        tune=tune,
        search=search,
        quick=quick,
        seed=random_state,
    )
    return _run(request, Path(output), jobs, scheduler)


def _listed(given: Any) -> list[Any]:
    """Return a list of the items, or of the one item. A title and an object are one."""
    is_tuple = isinstance(given, tuple)
    is_pair = is_tuple and len(given) == 2 and [isinstance(x, str) for x in given] == [True, False]
    return list(given) if isinstance(given, list | tuple) and not is_pair else [given]


def _source(dataset: Any) -> Source:
    match dataset:
        case str() | os.PathLike():
            return os.fspath(dataset)
        case MultiViewData():
            return "data", dataset
        case (str() as title, MultiViewData() as data):
            return title, data
    raise InputError(
        Option("datasets"),
        " takes names, paths, `MultiViewData`, or pairs of a title and such data, not a "
        f"{type(dataset).__name__}. `read_views` makes such data of files or tables.",
    )


def _run(request: Request, output: Path, jobs: int, scheduler: str | None) -> Reproduction:
    """Run whatever `output` does not hold yet, and write everything."""
    paper = _check(request)
    check_output(output / "report.html")
    specs = choose_specs(request.methods, paper.specs, paper.kinds)
    sets, absent = find_sets(request.datasets, paper.sets, request.label_column, request.quick)
    named = {title_of(source) for source in request.datasets if source != "all"}
    comparison = Comparison(specs, sets, request.tune, request.quick, request.seed, named)
    trials = _plan(request, paper, comparison)
    used = {trial.dataset for trial in trials}
    sets = {name: data for name, data in sets.items() if name in used}

    run = partial(run_trials, sets=sets, folder=output / "trials", jobs=jobs, scheduler=scheduler)
    chosen, searches = _known_settings(request, paper, trials)
    searched = run(searches, noun="search") if searches else []
    for trial, result in zip(searches, searched, strict=True):
        chosen[search.identify(trial)] = result.arrays["chosen"]
    trials = _with_draws([search.settle(trial, chosen) for trial in trials], run)
    trial_results = run(trials)
    if all(result.diverged for result in trial_results):
        raise TrainingError("Every fit diverged. Put the features on one scale, and run it again.")
    scores = score_table([*searches, *trials], [*searched, *trial_results])
    pairs = list(zip(trials, trial_results, strict=True))
    results = Results(sets, pairs, scores, search.settings_table(chosen))

    with together():
        return _write(request, paper, results, absent, output)


def _with_draws(trials: list[Trial], run: Callable[..., list[TrialResult]]) -> list[Trial]:
    """Make the draws that need a fit of their own, and add each to its trials' conditions."""
    draws = {(trial.dataset, trial.seed): trial.draw for trial in trials if trial.draw}
    if not draws:
        return trials
    drawn = dict(zip(draws, run([*draws.values()], noun="draw"), strict=True))
    if any(result.diverged for result in drawn.values()):
        raise TrainingError("The fit that draws the wrong labels diverged. Check the features.")
    return [
        replace(trial, conditions={**trial.conditions, **drawn[trial.dataset, trial.seed].arrays})
        if trial.draw
        else trial
        for trial in trials
    ]


def _plan(request: Request, paper: Paper, comparison: Comparison) -> list[Trial]:
    """Return the trials of the parts that were asked for."""
    trials = [
        _shortened(trial) if request.quick else trial
        for seed in request.seeds
        for trial in paper.plan(comparison, seed)
        if trial.part in request.parts or "all" in request.parts
    ]
    if not trials:
        raise InputError(
            "None of these ",
            Option("methods"),
            " has a place in these ",
            Option("parts"),
            " on these ",
            Option("datasets"),
            ". Choose others.",
        )
    return trials


def _known_settings(
    request: Request, paper: Paper, trials: Sequence[Trial]
) -> tuple[search.Chosen, list[Trial]]:
    """Return the shipped settings that the trials can use, and the searches that must be run."""
    wanted = {search.identify(trial.search): trial.search for trial in trials if trial.search}
    if request.search:
        return {}, [*wanted.values()]
    benchmarks = are_benchmarks(request.datasets, paper.sets)
    shipped = search.shipped()
    known = {
        key: shipped[key]
        for key, trial in wanted.items()
        if key in shipped and trial.dataset in benchmarks
    }
    if request.quick:
        return known, []
    return known, [trial for key, trial in wanted.items() if key not in known]


def _write(
    request: Request, paper: Paper, results: Results, absent: Mapping[str, str], output: Path
) -> Reproduction:
    """Write the files and the report."""
    artifacts = Artifacts(output, request.quick)
    artifacts.csv("scores.csv", results.scores)
    artifacts.csv("settings.csv", results.settings)
    write_json(vars(request) | {"not_run": absent, "versions": versions()}, output / "run.json")
    _export_draws(paper, results, request.seeds, output)

    sections = list(paper.sections(results, artifacts))
    findings = []
    if paper.claims:
        judged = paper.claims(results.scores)
        findings = claims.findings(judged)
        sections += claims.sections(judged, artifacts)
    if absent:
        findings.append(f"Not run: {listing(absent)}.")
        reasons = " ".join(f"{name}: {reason}" for name, reason in absent.items())
        sections.append(Section("Not run", reasons))
    warnings = [SMOKE] if request.quick else []
    warnings += [_diverged(trial) for trial, result in results.trials if result.diverged]
    warnings = [*dict.fromkeys(warnings), *_edited(results)]
    about = f"{counted(request.trials, 'trial')} on {listing(results.sets)}."
    page = Page(paper.title, about, [*findings, BIAS], sections, warnings)
    page.write(output / "report.html", figures=False)
    of_sections = [finding for section in sections for finding in section.findings]
    lines = [*warnings, *of_sections, *findings, BIAS]
    return Reproduction(results.scores, artifacts.summaries, lines)


def _edited(results: Results) -> list[str]:
    """Warn if a user's method may have run on code that is older than its files."""
    digests = (item for _, result in results.trials for item in result.code.items())
    edited = sorted({name for name, digest in digests if digest == user_code.EDITED})
    if not edited:
        return []
    return [
        f"The code of {listing(edited)} changed while Python was running, so these results may "
        "come from its older form. Run this again in a new process, which will fit them again."
    ]


def _diverged(trial: Trial) -> str:
    swept = (f"{name}={trial.spec.parameters[name]}" for name in trial.swept)
    case = ", ".join([trial.part, *swept, f"seed {trial.seed}"])
    return f"{trial.spec.title} diverged on {trial.dataset} ({case}), which is left out."


def _check(request: Request) -> Paper:
    """Refuse a request that cannot be run, and return its paper."""
    if request.paper not in PAPERS:
        raise InputError(f"The papers are {listing(PAPERS)}, not {request.paper!r}.")
    paper = PAPERS[request.paper]
    COUNT.check("trials", request.trials)
    for seed in (request.seed, request.seed + request.trials):
        SEED.check("seed", seed)
    if unknown := set(request.parts) - {"all", *paper.parts}:
        raise InputError(
            Option("parts"), f" takes all, {listing(paper.parts)}, not {listing(unknown)}."
        )
    if request.tune and paper is not gtmc.PAPER:
        raise InputError(
            "Only the GTMC-HOA paper tunes its parameters. Leave out ", Option("tune"), "."
        )
    if request.search and paper is protocols.PAPER:
        raise InputError("The protocols search for no settings. Leave out ", Option("search"), ".")
    return paper


def _shortened(trial: Trial) -> Trial:
    """Cut the epochs of a trial, its search and its draw. A user's method is left alone."""
    return replace(
        trial,
        spec=trial.spec.where_taken(epochs=SMOKE_EPOCHS) if trial.spec.is_ours else trial.spec,
        search=trial.search and _shortened(trial.search),
        draw=trial.draw and _shortened(trial.draw),
    )


def _export_draws(paper: Paper, results: Results, seeds: range, output: Path) -> None:
    """Write each seed's split and corruptions, so that another program can use the same."""
    drawn = {
        (trial.dataset, trial.seed): {
            name: np.array(values)
            for name, values in trial.conditions.items()
            if isinstance(values, list)
        }
        for trial, _ in results.trials
        if trial.draw
    }
    for name, data in results.sets.items():
        table = pd.DataFrame({"sample": data.samples, "label": np.asarray(data.y)})
        for seed in seeds:
            masks = paper.masks(data, seed) | drawn.get((name, seed), {})
            if "test" in masks:
                table[f"seed {seed}"] = np.where(masks["test"], "test", "train")
            with whole_file(output / "masks" / f"{name}-{seed}.npz") as draft:
                np.savez_compressed(draft, **masks)  # type: ignore[arg-type]
        write_table(table, output / "splits" / f"{name}.csv")
