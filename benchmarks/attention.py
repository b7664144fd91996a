"""GTMC-HOA at manyview's defaults, with attention as released, as printed, and without."""

import manyview as mv
from benchmarks.measure import SEEDS, Tables, percent
from benchmarks.splits import split


def tables() -> Tables:
    yield "Attention", ({"set": n} | percent(trial(n, s) for s in SEEDS) for n in ("cub", "pie"))


def trial(name: str, seed: int) -> dict[str, float]:
    train, tests = split(name, seed)
    test, forms = tests["clean"], ("released", "printed", None)
    models = {repr(form): mv.GTMCClassifier(attention=form, random_state=seed) for form in forms}
    return {form: model.fit(train).score(test, test.y) for form, model in models.items()}
