"""From a request to a folder of tables, figures and a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from manyview.analysis.result import versions
from manyview.data.views import MultiViewData
from manyview.estimators.rules import COUNT, SEED
from manyview.experiments import claims, gtmc, imc, search
from manyview.experiments.artifacts import SMOKE, Artifacts
from manyview.experiments.paper import Comparison, Paper, Results
from manyview.experiments.sets import are_benchmarks, find_sets
from manyview.experiments.specs import METHODS, choose_specs
from manyview.experiments.trials import Trial, run_trials, score_table
from manyview.io.output import check_output, together, whole_file, write_json
from manyview.io.tables import write_table
from manyview.messages import InputError, TrainingError, counted, listing
from manyview.report.page import Page, Section

PAPERS = {"gtmc": gtmc.PAPER, "imc": imc.PAPER}
SMOKE_EPOCHS = 10
BIAS = (
    "manyview's defaults, and its settings for the rivals, were developed on the benchmark sets, "
    "which flatters them there."
)


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `manyview reproduce` that bear on its results."""

    paper: str
    trials: int
    methods: Sequence[str]
    datasets: Sequence[str]
    parts: Sequence[str]
    label_column: str | None
    tune: bool
    search: bool
    quick: bool
    seed: int


def reproduce(request: Request, output: Path, jobs: int, scheduler: str | None) -> list[str]:
    """Run whatever `output` does not hold yet, write everything, and return the findings."""
    paper = _check(request)
    check_output(output / "report.html")
    specs = choose_specs(request.methods, paper.specs, paper.needs)
    sets, absent = find_sets(request.datasets, paper.sets, request.label_column, request.quick)
    seeds = range(request.seed, request.seed + request.trials)
    comparison = Comparison(specs, sets, request.tune, request.quick, request.seed)
    trials = [
        _shortened(trial) if request.quick else trial
        for seed in seeds
        for trial in paper.plan(comparison, seed)
        if trial.part in request.parts or "all" in request.parts
    ]
    if not trials:
        raise InputError("None of these --methods has a place in these --parts. Choose others.")
    run = partial(run_trials, sets=sets, folder=output / "trials", jobs=jobs, scheduler=scheduler)
    chosen, searches = _known_settings(request, paper, trials)
    searched = run(searches, noun="search") if searches else []
    chosen |= {
        search.identify(t): r.arrays["chosen"] for t, r in zip(searches, searched, strict=True)
    }
    trials = [search.settle(trial, chosen) for trial in trials]
    trial_results = run(trials)
    if all(result.diverged for result in trial_results):
        raise TrainingError("Every fit diverged. Put the features on one scale, and run it again.")
    scores = score_table([*searches, *trials], [*searched, *trial_results])
    pairs = list(zip(trials, trial_results, strict=True))
    results = Results(sets, pairs, scores, search.settings_table(chosen))

    with together():
        return _write(request, paper, results, absent, output)


def _known_settings(
    request: Request, paper: Paper, trials: Sequence[Trial]
) -> tuple[search.Chosen, list[Trial]]:
    """The shipped settings that the trials can use, and the searches that must be run."""
    wanted = {search.identify(trial.search): trial.search for trial in trials if trial.search}
    if request.search:
        return {}, [*wanted.values()]
    benchmarks, shipped = are_benchmarks(request.datasets, paper.sets), search.shipped()
    known = {key: shipped[key] for key in wanted if key in shipped and key[0] in benchmarks}
    return known, [each for key, each in wanted.items() if not (key in known or request.quick)]


def _write(
    request: Request, paper: Paper, results: Results, absent: Mapping[str, str], output: Path
) -> list[str]:
    sets, artifacts = results.sets, Artifacts(output, request.quick)
    artifacts.csv("scores.csv", results.scores)
    artifacts.csv("settings.csv", results.settings)
    write_json(vars(request) | {"not_run": absent, "versions": versions()}, output / "run.json")
    _export_draws(paper, sets, range(request.seed, request.seed + request.trials), output)
    judged = paper.claims(results.scores)
    findings = claims.findings(judged) + [f"Not run: {listing(absent)}."] * bool(absent)
    sections = [*paper.sections(results, artifacts), *claims.sections(judged, artifacts)]
    if absent:
        sections.append(Section("Not run", " ".join(f"{k}: {why}" for k, why in absent.items())))
    about = f"{counted(request.trials, 'trial')} on {listing(sets)}."
    diverged = [_diverged(trial) for trial, result in results.trials if result.diverged]
    warnings = [SMOKE] * request.quick + diverged
    page = Page(f"{paper.title}, reproduced", about, [*findings, BIAS], sections, warnings)
    page.write(output / "report.html", figures=False)
    return [*warnings, *findings, BIAS]


def _diverged(trial: Trial) -> str:
    swept = (f"{name}={trial.spec.parameters[name]}" for name in trial.swept)
    case = ", ".join([trial.part, *swept, f"seed {trial.seed}"])
    return f"{trial.spec.title} diverged on {trial.dataset} ({case}), which is left out."


def _check(request: Request) -> Paper:
    if request.paper not in PAPERS:
        raise InputError(f"The papers are {listing(PAPERS)}, not {request.paper!r}.")
    paper = PAPERS[request.paper]
    COUNT.check("trials", request.trials)
    for seed in (request.seed, request.seed + request.trials):
        SEED.check("seed", seed)
    if unknown := set(request.parts) - {"all", *paper.parts}:
        raise InputError(f"--parts takes all, {listing(paper.parts)}, not {listing(unknown)}.")
    if request.tune and paper is not gtmc.PAPER:
        raise InputError("Only the GTMC-HOA paper tunes its parameters. Leave out --tune.")
    return paper


def _shortened(trial: Trial) -> Trial:
    if trial.spec.method not in METHODS:
        return trial
    spec = trial.spec.where_taken(epochs=SMOKE_EPOCHS)
    return replace(trial, spec=spec, search=trial.search and _shortened(trial.search))


def _export_draws(
    paper: Paper, sets: Mapping[str, MultiViewData], seeds: range, output: Path
) -> None:
    for name, data in sets.items():
        table = pd.DataFrame({"sample": data.samples, "label": np.asarray(data.y)})
        for seed in seeds:
            masks = paper.masks(data, seed)
            if "test" in masks:
                table[f"seed {seed}"] = np.where(masks["test"], "test", "train")
            with whole_file(output / "masks" / f"{name}-{seed}.npz") as draft:
                np.savez_compressed(draft, **masks)  # type: ignore[arg-type]
        write_table(table, output / "splits" / f"{name}.csv")
