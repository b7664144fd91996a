"""Trials, each stored as it ends under a key that covers all that could change its result."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

import manyview
from manyview.analysis.parallel import run_tasks
from manyview.analysis.result import versions
from manyview.data.views import MultiViewData
from manyview.experiments.specs import MethodSpec
from manyview.io.output import write_json
from manyview.messages import TrainingError, counted, notify

# Code that computes results, as against code that presents them.
COMPUTING = (
    *("baselines", "models", "conformal", "stacking", "graphs", "preprocessing", "outcomes"),
    *("nn", "opinions", "data"),
    *(
        "evaluation/agreement",
        "evaluation/corruptions",
        "experiments/level",
        "experiments/search",
        "experiments/specs",
    ),
)


@dataclass
class TrialResult:
    """Attributes:
    scores: rows of a test's name, the amount of its corruption, a metric and its value.
    arrays: nested lists of numbers, for figures.
    diverged: whether training failed, so that there is nothing else.
    """

    scores: list[tuple[str, float, str, float]] = field(default_factory=list)
    arrays: dict[str, Any] = field(default_factory=dict)
    diverged: bool = False


@dataclass(frozen=True)
class Trial:
    """One fit, and its tests.

    Attributes:
        part: the experiment that it belongs to.
        protocol: takes the data, the spec, the seed and the `conditions`.
        swept: the parameters that its part varies.
        search: the trial that chooses its settings, and leaves them in `arrays["chosen"]`.
    """

    part: str
    dataset: str
    spec: MethodSpec
    seed: int
    protocol: Callable[..., TrialResult]
    conditions: Mapping[str, Any] = field(default_factory=dict)
    swept: Sequence[str] = ()
    search: "Trial | None" = None


def run_trials(
    trials: Sequence[Trial],
    sets: Mapping[str, MultiViewData],
    folder: Path,
    jobs: int,
    scheduler: str | None,
    noun: str = "fit",
) -> list[TrialResult]:
    """Each trial's result. Those that `folder` holds are not run again."""
    prints = {name: _fingerprint(data) for name, data in sets.items()}
    paths = [folder / f"{_key(trial, prints[trial.dataset])}.json" for trial in trials]
    to_run = {path: trial for path, trial in zip(paths, trials, strict=True) if not path.exists()}
    stored = len(set(paths)) - len(to_run)
    notify(f"{counted(len(to_run), noun)} to run; {stored:,} found in {folder}/.")
    tasks = [partial(_attempt, trial, sets[trial.dataset]) for trial in to_run.values()]
    for position, result in run_tasks(tasks, jobs, scheduler, verbose=True):
        write_json(vars(result), list(to_run)[position])
    return [TrialResult(**json.loads(path.read_bytes())) for path in paths]


def score_table(trials: Sequence[Trial], results: Sequence[TrialResult]) -> pd.DataFrame:
    """One row for each score of each trial."""
    return pd.DataFrame(
        {"part": t.part, "dataset": t.dataset, "method": t.spec.title, "seed": t.seed}
        | dict(zip(("test", "amount", "metric", "value"), score, strict=True))
        | {name: t.spec.parameters[name] for name in t.swept}
        for t, result in zip(trials, results, strict=True)
        for score in result.scores
    )


def _attempt(trial: Trial, data: MultiViewData) -> TrialResult:
    """A fit that diverges is a result of the comparison, and must not end it."""
    try:
        return trial.protocol(data, trial.spec, trial.seed, **trial.conditions)
    except TrainingError:
        return TrialResult(diverged=True)


def _key(trial: Trial, data: str) -> str:
    settings = trial.spec.identity(), trial.seed, dict(trial.conditions)
    return joblib.hash([settings, data, _code(trial.protocol)], "sha1")


def _fingerprint(data: MultiViewData) -> str:
    columns = [None if each is None else each.tolist() for each in (data.y, data.groups)]
    return joblib.hash([[vars(view) for view in data.views], columns], "sha1")


@cache
def _code(protocol: Callable[..., TrialResult]) -> str:
    """The libraries' versions and our own source, which those who work in a clone may edit."""
    root = Path(manyview.__file__).parent
    files = [f for f in root.rglob("*.py") if f.relative_to(root).as_posix().startswith(COMPUTING)]
    texts = [file.read_bytes() for file in [*sorted(files), Path(inspect.getfile(protocol))]]
    return joblib.hash([versions(), texts], "sha1")
