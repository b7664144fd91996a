"""The default classifier without each of its parts."""

from dataclasses import replace

import numpy as np

import manyview as mv
from benchmarks.measure import Tables, percent
from benchmarks.size import Size
from benchmarks.splits import SETS, split
from manyview.fitting.learners import LEARNERS

NEVER = np.float64(-50)  # the log of a weight that switches a term off


def tables(size: Size) -> Tables:
    trials = [trial(name, 0, size) for name in size.cases(SETS)]
    parts = list(trials[0])
    rows = [{"without": part} | percent(of_set[part] for of_set in trials) for part in parts]
    yield "Ablation", rows


def trial(name: str, seed: int, size: Size) -> dict[str, dict[str, float]]:
    """Return the accuracies without each part.

    A learner is left out of a new fit. Any other part is switched off in the fitted model.
    """
    train, tests = split(name, seed, size)

    def accuracy(model: mv.TrustedClassifier) -> dict[str, float]:
        return {state: model.score(rows) for state, rows in tests.items()}

    model = size.model(mv.TrustedClassifier(random_state=seed)).fit(train)
    without = {"nothing": accuracy(model)}
    engine = model.engine_
    fusion = engine.predictor.fusion
    alone = replace(fusion, kept=np.ones_like(fusion.kept), joint=np.zeros_like(fusion.joint))
    trusting = [replace(view, usual=np.inf) for view in engine.predictor.familiarity]
    for part, change in {
        "the hypotheses of a swap": {"fusion": replace(fusion, offset=10 * NEVER)},
        "canonical correlation": {"fusion": replace(fusion, cca=NEVER)},
        "the joint learners": {"fusion": alone},
        "familiarity": {"familiarity": trusting},
    }.items():
        model.engine_ = replace(engine, predictor=replace(engine.predictor, **change))
        without[part] = accuracy(model)
    for learner in size.cases(("no learner", *LEARNERS)):
        rest = [other for other in LEARNERS if other != learner]
        refitted = size.model(mv.TrustedClassifier(learners=rest, random_state=seed)).fit(train)
        without[f"{learner}, and all the others on every view"] = accuracy(refitted)
    return without
