"""From a request to a folder of tables, figures and a report."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from manyview.estimators.rules import COUNT
from manyview.experiments import gtmc, imc, protocols, search
from manyview.experiments.output import Reproduction, write_output
from manyview.experiments.paper import Comparison, Paper, Results
from manyview.experiments.request import Request, as_source, listed
from manyview.experiments.sets import are_benchmarks, find_sets, title_of
from manyview.experiments.specs import choose_specs
from manyview.experiments.trials import Trial, TrialResult, run_trials, score_table
from manyview.io.output import check_output, together
from manyview.messages import InputError, Option, TrainingError, listing, warn

PAPERS = {"gtmc": gtmc.PAPER, "imc": imc.PAPER, "protocols": protocols.PAPER}
TRIALS = 10  # as in both papers
SMOKE_TRIALS = 2  # the fewest that give a deviation
SMOKE_EPOCHS = 10
N_SEEDS = 2**32  # that an estimator takes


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

    This is `manyview reproduce`. Every method meets the same splits and corruptions. `output` gets
    `report.html`, every score in `scores.csv`, the chosen `settings.csv`, and the folders
    `tables`, `figures`, `splits` and `masks`. A fit that diverges is named in the report, and
    left out of the means.

    A method of your own follows scikit-learn. A classifier has `fit(X, y)` and `predict(X)`, which
    returns labels of `y`, and a clusterer has `fit_predict(X)`. `X` is a DataFrame with columns
    `view:feature`, unscaled except in the part `level`. A missing value is NaN. The constructor is
    given those of `views` (the widths), `n_clusters` and `random_state` that it names; a pipeline's
    steps get the seed, and its last step the number. Unless the class sets
    `allows_missing_views = True`, a missing view is filled with training means, and the method
    stays out of the papers' sweeps of missing views. Open sets need `predict_proba`. Unaligned
    views are paired by `transform`, or else `predict_proba`, or else `predict`. That is called with
    one view at a time, so its codes for different views must lie in one space.

    Each fit is stored as it ends, under a key of its settings, its data and manyview's code, so
    the same call resumes a stopped run. A result of your method is served again only while every
    module that it had loaded is unchanged. Other files that it reads are not watched: after
    changing one, use a new folder.

    Each of a paper's methods gets one small search for its settings, which sees no test row, and
    for a clusterer no label. manyview's defaults, your methods, the part `level` and the protocols
    get none. The choices for the benchmark sets are shipped, for seeds 0 to 9.

    Args:
        paper: `gtmc`, `imc` or `protocols`.
        output: The folder for the results.
        methods: One method or a list. Each is `all`, a short name, `module:Class`, a class, an
            estimator with `get_params`, or a pair of a title and a class or an estimator. Only
            those that are given by name resume; the others are fitted again in every call.
        datasets: One data set or a list. Each is `all`, a benchmark's name, a file that holds
            views and labels, a folder with a file for each view, a `labels.csv` and perhaps a
            `groups.csv`, `MultiViewData` with labels, or a pair of a title and such data.
            `NAME=PATH` names a file or a folder. A set that you name enters every protocol.
        parts: `all`, or some of the experiments. `gtmc` has `table`, `level` and `dimension`.
            `imc` has `table`, `level`, `noise`, `missing` and `weights`. `protocols` has
            `conflict`, `labels`, `incomplete`, `unaligned` and `open`.
        trials: How many seeds to run: by default 10, or 2 with `quick`.
        label_column: The column of classes in your own files.
        tune: Whether to cross-validate GTMC-HOA's rate and η on its paper's grid.
        search: Whether to search for settings even where some are shipped, or with `quick`.
        quick: Whether this is a smoke run, on about 300 rows and for 10 epochs.
        jobs: How many fits to run at once, each in a process of its own and on one thread.
        scheduler: The address of a Dask scheduler, to run the fits there.
        random_state: The first trial's seed. Each further trial takes the next.

    Returns:
        The `scores` of every trial, the numbers of the `tables` by name, and the `findings`.

    Raises:
        InputError: If a method, a data set or a part cannot be used.
        TrainingError: If every fit diverged.
    """
    if trials is None:
        trials = SMOKE_TRIALS if quick else TRIALS
    request = Request(
        paper=paper,
        trials=trials,
        methods=listed(methods),
        datasets=[as_source(dataset) for dataset in listed(datasets)],
        parts=listed(parts),
        label_column=label_column,
        tune=tune,
        search=search,
        quick=quick,
        seed=random_state,
    )
    return _run(request, Path(output), jobs, scheduler)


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

    with together() as (_, written):
        reproduction = write_output(request, paper, results, absent, output)
    tables = sorted(output.glob("tables/*.csv"))
    if earlier := [table.stem for table in tables if table.resolve() not in written]:
        warn(
            f"The tables {listing(earlier)} in {output} are from an earlier run, and may lack "
            "some of this one's methods. To bring them up to date, include their ",
            Option("parts"),
            ".",
        )
    return reproduction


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


def _check(request: Request) -> Paper:
    """Refuse a request that cannot be run, and return its paper."""
    if request.paper not in PAPERS:
        raise InputError(f"The papers are {listing(PAPERS)}, not {request.paper!r}.")
    paper = PAPERS[request.paper]
    COUNT.check("trials", request.trials)
    highest = N_SEEDS - request.trials
    if not (isinstance(request.seed, Integral) and 0 <= request.seed <= highest):
        raise InputError(
            Option("random_state"),
            f" must be a whole number from 0 to {highest}, not {request.seed!r}.",
        )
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
