"""Trials, each stored as it ends under a key that covers all that could change its result."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, Self

import joblib
import pandas as pd

import manyview
from manyview.analysis.parallel import run_tasks
from manyview.analysis.result import versions
from manyview.data.views import MultiViewData
from manyview.experiments import user_code
from manyview.experiments.specs import MethodSpec
from manyview.io.output import write_json
from manyview.messages import TrainingError, counted, notify

# Editing these cannot change the result of a trial. Any other edit makes stored trials stale.
NOT_COMPUTING = (
    "cli/",
    "report/",
    "experiments/artifacts.py",
    "experiments/claims.py",
    "experiments/gtmc/plan.py",
    "experiments/gtmc/report.py",
    "experiments/imc/plan.py",
    "experiments/imc/report.py",
    "experiments/output.py",
    "experiments/protocols/plan.py",
    "experiments/protocols/report.py",
    "experiments/summary.py",
)
SCORE_COLUMNS = ["part", "dataset", "method", "seed", "test", "amount", "metric", "value"]


@dataclass
class TrialResult:
    """What one trial measured.

    Attributes:
        scores: rows of a test's name, the amount of its corruption, a metric and its value.
        arrays: nested lists of numbers, for figures.
        diverged: whether training failed, so that there is nothing else.
        code: for a user's method, the digest of each package that was loaded.
    """

    scores: list[tuple[str, float, str, float]] = field(default_factory=list)
    arrays: dict[str, Any] = field(default_factory=dict)
    diverged: bool = False
    code: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, test: str, amount: float, metrics: Mapping[str, float]) -> Self:
        """Return the result of one test with several metrics."""
        return cls([(test, amount, metric, value) for metric, value in metrics.items()])


@dataclass(frozen=True)
class Trial:
    """One fit, and its tests.

    Attributes:
        part: the experiment that it belongs to.
        protocol: takes the data, the spec, the seed and the `conditions`.
        swept: the parameters that its part varies.
        search: the trial that chooses its settings, and leaves them in `arrays["chosen"]`.
        draw: the trial whose `arrays` are further conditions of this one.
        tests: those that its part reports, if not all. Trials that differ only in their part and
            their tests share one fit.
    """

    part: str
    dataset: str
    spec: MethodSpec
    seed: int
    protocol: Callable[..., TrialResult]
    conditions: Mapping[str, Any] = field(default_factory=dict)
    swept: Sequence[str] = ()
    search: "Trial | None" = None
    draw: "Trial | None" = None
    tests: Sequence[str] | None = None


def run_trials(
    trials: Sequence[Trial],
    sets: Mapping[str, MultiViewData],
    folder: Path,
    jobs: int,
    scheduler: str | None,
    noun: str = "fit",
) -> list[TrialResult]:
    """Return each trial's result. Those that `folder` holds are not run again."""
    fingerprints = {name: _fingerprint(data) for name, data in sets.items()}
    paths = [folder / f"{_key(trial, fingerprints[trial.dataset])}.json" for trial in trials]
    distinct = dict(zip(paths, trials, strict=True))
    to_run = [path for path, trial in distinct.items() if not _is_stored(trial, path)]
    n_stored = len(distinct) - len(to_run)
    notify(f"{counted(len(to_run), noun)} to run; {n_stored:,} found in {folder}/.")
    tasks = [partial(_attempt, distinct[path], sets[distinct[path].dataset]) for path in to_run]
    for position, result in run_tasks(tasks, jobs, scheduler, verbose=True):
        write_json(asdict(result), to_run[position])
    return [_read(path) for path in paths]


def score_table(trials: Sequence[Trial], results: Sequence[TrialResult]) -> pd.DataFrame:
    """Return a table with one row for each score of each trial."""
    rows = []
    for trial, result in zip(trials, results, strict=True):
        about = {
            "part": trial.part,
            "dataset": trial.dataset,
            "method": trial.spec.title,
            "seed": trial.seed,
        }
        swept = {name: trial.spec.parameters[name] for name in trial.swept}
        for test, amount, metric, value in result.scores:
            if trial.tests is None or test in trial.tests:
                score = {"test": test, "amount": amount, "metric": metric, "value": value}
                rows.append(about | score | swept)
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=SCORE_COLUMNS)


def _read(path: Path) -> TrialResult:
    return TrialResult(**json.loads(path.read_bytes()))


def _is_stored(trial: Trial, path: Path) -> bool:
    return trial.spec.can_resume and path.exists() and user_code.is_unchanged(_read(path).code)


def _attempt(trial: Trial, data: MultiViewData) -> TrialResult:
    """Run a trial, and note the code that a user's method had loaded."""
    if trial.spec.is_ours or not trial.spec.can_resume:
        return _run(trial, data)
    user_code.LOADED.look()
    result = _run(trial, data)
    return replace(result, code=user_code.LOADED.look())


def _run(trial: Trial, data: MultiViewData) -> TrialResult:
    """Run a trial. A fit that diverges is a result of the comparison, and must not end it."""
    try:
        return trial.protocol(data, trial.spec, trial.seed, **trial.conditions)
    except TrainingError:
        return TrialResult(diverged=True)
    except Exception as error:
        error.add_note(f"This came from {trial.spec.title} on {trial.dataset}, in {trial.part!r}.")
        raise


def _key(trial: Trial, fingerprint: str) -> str:
    """Hash a trial's settings, its data, its protocol and manyview's code."""
    settings = trial.spec.identity(), trial.seed, dict(trial.conditions)
    protocol = trial.protocol.__module__, trial.protocol.__name__
    return joblib.hash([settings, fingerprint, protocol, _code_hash()], "sha1")


def _fingerprint(data: MultiViewData) -> str:
    """Hash all that a method can see of the data, and the labels, each with the samples' names."""
    tables = data.y, data.groups, data.batches, data.set_aside
    # As plain lists, since the pickle of a table also holds how pandas has laid it out.
    cells = [None if table is None else pd.DataFrame(table).to_dict("split") for table in tables]
    views = [vars(view) for view in data.views]
    return joblib.hash([views, cells, data.are_independent], "sha1")


@cache
def _code_hash() -> str:
    """Hash the libraries' versions and our own source, which those who work in a clone may edit."""
    root = Path(manyview.__file__).parent
    files = [
        file
        for file in root.rglob("*.py")
        if not file.relative_to(root).as_posix().startswith(NOT_COMPUTING)
    ]
    texts = [file.read_bytes() for file in sorted(files)]
    return joblib.hash([versions(), texts], "sha1")
