"""GTMC-HOA with attention as released and as printed, under our scaling and the paper's."""

from itertools import product

import manyview as mv
from benchmarks.measure import Tables, percent
from benchmarks.size import Size
from benchmarks.splits import split

SETS = ("cub", "scene15", "pie")


def tables(size: Size) -> Tables:
    trials = {name: [trial(name, seed, size) for seed in size.seeds] for name in size.cases(SETS)}
    yield "Attention", [{"set": name} | percent(figures) for name, figures in trials.items()]


def trial(name: str, seed: int, size: Size) -> dict[str, float]:
    train, tests = split(name, seed, size)
    accuracies = {}
    for scaling, form in product(("standard", "minmax"), ("released", "printed")):
        model = mv.GTMCClassifier(scaling=scaling, attention=form, random_state=seed)
        size.model(model).fit(train)
        accuracies[f"{scaling}, {form}"] = model.score(tests["clean"], tests["clean"].y)
    return accuracies
