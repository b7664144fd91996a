"""The small search for settings that every method of a comparison gets."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import Trial, TrialResult
from manyview.messages import TrainingError

Grid = Mapping[str, Sequence[Any]]
Key = tuple[str, str, int, float]
Chosen = dict[Key, dict[str, Any]]

FACTORS = (1 / 3, 3)  # times a parameter's default
KEYS = ["dataset", "method", "seed", "noise"]


def multiples(spec: MethodSpec, name: str, factors: Sequence[float] = FACTORS) -> Grid:
    """Return other values of a parameter, to two figures; none if the method does not take it."""
    if name not in spec.settings:
        return {}
    return {name: [float(f"{factor * spec.settings[name]:.2g}") for factor in factors]}


def coordinate_search(
    spec: MethodSpec, grid: Grid, metric: str, score: Callable[[MethodSpec], float]
) -> TrialResult:
    """Try each parameter's other values in turn, and keep a change that raises the score."""
    chosen = {name: spec.settings[name] for name in grid}
    result = TrialResult(arrays={"chosen": chosen})
    best_score = -float("inf")
    changes = [
        {name: value} for name, values in grid.items() for value in values if value != chosen[name]
    ]
    for change in [{}, *changes]:
        candidate = chosen | change
        try:
            candidate_score = score(spec.where_taken(**candidate))
        except TrainingError:
            continue
        result.scores.append((describe(candidate), 0.0, metric, candidate_score))
        if candidate_score > best_score:
            best_score = candidate_score
            chosen.update(change)
    return result


def describe(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name}={value}" for name, value in settings.items())


def identify(search: Trial) -> Key:
    """Return a search's values of `KEYS`."""
    return search.dataset, search.spec.title, search.seed, search.conditions.get("share", 0.0)


@cache
def shipped() -> Chosen:
    """Return what the searches chose on the benchmark sets, as `settings_table` gave it."""
    table = pd.read_csv(Path(__file__).with_name("settings.csv"), index_col=KEYS)
    return table["settings"].map(json.loads).to_dict()


def settings_table(chosen: Chosen) -> pd.DataFrame:
    """Return a row for each search, with its choice as JSON."""
    rows = [(*key, json.dumps(settings)) for key, settings in sorted(chosen.items())]
    return pd.DataFrame(rows, columns=[*KEYS, "settings"])


def settle(trial: Trial, chosen: Chosen) -> Trial:
    """Return the trial with the settings that its search chose."""
    if trial.search is None:
        return trial
    settings = chosen.get(identify(trial.search), {})
    return replace(trial, spec=trial.spec.where_taken(**settings))
