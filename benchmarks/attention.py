"""GTMC-HOA with attention as released and as printed, under our scaling and the paper's."""

from itertools import product

import manyview as mv
from benchmarks.measure import SEEDS, Tables, percent
from benchmarks.splits import split

SETS = ("cub", "scene15", "pie")


def tables() -> Tables:
    yield "Attention", ({"set": n} | percent(trial(n, s) for s in SEEDS) for n in SETS)


def trial(name: str, seed: int) -> dict[str, float]:
    (train, tests), found = split(name, seed), {}
    for scaling, form in product(("standard", "minmax"), ("released", "printed")):
        model = mv.GTMCClassifier(scaling=scaling, attention=form, random_state=seed).fit(train)
        found[f"{scaling}, {form}"] = model.score(tests["clean"], tests["clean"].y)
    return found
