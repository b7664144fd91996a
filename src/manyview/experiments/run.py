"""From a request to a folder of tables, figures and a report."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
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

    @property
    def seeds(self) -> range:
        return range(self.seed, self.seed + self.trials)


def reproduce(request: Request, output: Path, jobs: int, scheduler: str | None) -> list[str]:
    """Run whatever `output` does not hold yet, write everything, and return the findings."""
    paper = _check(request)
    check_output(output / "report.html")
    specs = choose_specs(request.methods, paper.specs, paper.needs)
    sets, absent = find_sets(request.datasets, paper.sets, request.label_column, request.quick)
    comparison = Comparison(specs, sets, request.tune, request.quick, request.seed)
    trials = _plan(request, paper, comparison)

    run = partial(run_trials, sets=sets, folder=output / "trials", jobs=jobs, scheduler=scheduler)
    chosen, searches = _known_settings(request, paper, trials)
    searched = run(searches, noun="search") if searches else []
    for trial, result in zip(searches, searched, strict=True):
        chosen[search.identify(trial)] = result.arrays["chosen"]
    trials = [search.settle(trial, chosen) for trial in trials]
    trial_results = run(trials)
    if all(result.diverged for result in trial_results):
        raise TrainingError("Every fit diverged. Put the features on one scale, and run it again.")
    scores = score_table([*searches, *trials], [*searched, *trial_results])
    pairs = list(zip(trials, trial_results, strict=True))
    results = Results(sets, pairs, scores, search.settings_table(chosen))

    with together():
        return _write(request, paper, results, absent, output)


def _plan(request: Request, paper: Paper, comparison: Comparison) -> list[Trial]:
    """Return the trials of the parts that were asked for."""
    trials = [
        _shortened(trial) if request.quick else trial
        for seed in request.seeds
        for trial in paper.plan(comparison, seed)
        if trial.part in request.parts or "all" in request.parts
    ]
    if not trials:
        raise InputError("None of these --methods has a place in these --parts. Choose others.")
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
) -> list[str]:
    """Write the files and the report, and return the lines to print."""
    artifacts = Artifacts(output, request.quick)
    artifacts.csv("scores.csv", results.scores)
    artifacts.csv("settings.csv", results.settings)
    write_json(asdict(request) | {"not_run": absent, "versions": versions()}, output / "run.json")
    _export_draws(paper, results.sets, request.seeds, output)

    judged = paper.claims(results.scores)
    findings = claims.findings(judged)
    sections = [*paper.sections(results, artifacts), *claims.sections(judged, artifacts)]
    if absent:
        findings.append(f"Not run: {listing(absent)}.")
        reasons = " ".join(f"{name}: {reason}" for name, reason in absent.items())
        sections.append(Section("Not run", reasons))
    warnings = [SMOKE] if request.quick else []
    warnings += [_diverged(trial) for trial, result in results.trials if result.diverged]
    about = f"{counted(request.trials, 'trial')} on {listing(results.sets)}."
    page = Page(f"{paper.title}, reproduced", about, [*findings, BIAS], sections, warnings)
    page.write(output / "report.html", figures=False)
    return [*warnings, *findings, BIAS]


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
        raise InputError(f"--parts takes all, {listing(paper.parts)}, not {listing(unknown)}.")
    if request.tune and paper is not gtmc.PAPER:
        raise InputError("Only the GTMC-HOA paper tunes its parameters. Leave out --tune.")
    return paper


def _shortened(trial: Trial) -> Trial:
    """Cut the epochs of a trial and its search for a smoke run. A user's method is left alone."""
    if trial.spec.method not in METHODS:
        return trial
    spec = trial.spec.where_taken(epochs=SMOKE_EPOCHS)
    return replace(trial, spec=spec, search=_shortened(trial.search) if trial.search else None)


def _export_draws(
    paper: Paper, sets: Mapping[str, MultiViewData], seeds: range, output: Path
) -> None:
    """Write each seed's split and corruptions, so that another program can use the same."""
    for name, data in sets.items():
        table = pd.DataFrame({"sample": data.samples, "label": np.asarray(data.y)})
        for seed in seeds:
            masks = paper.masks(data, seed)
            if "test" in masks:
                table[f"seed {seed}"] = np.where(masks["test"], "test", "train")
            with whole_file(output / "masks" / f"{name}-{seed}.npz") as draft:
                np.savez_compressed(draft, **masks)  # type: ignore[arg-type]
        write_table(table, output / "splits" / f"{name}.csv")
