"""The default classifier without each of its parts. What is left is weighed and calibrated anew."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from benchmarks.measure import SEEDS, Tables, percent
from benchmarks.splits import SETS, split
from manyview.classify.trusted.judge import Judge
from manyview.classify.trusted.jury import Brief, Jury, Testimony
from manyview.classify.trusted.rehearsal import rehearse
from manyview.views.familiarity import Familiarity
from manyview.views.labels import encode_classes

WITNESSES = {"the kernels": [0, 1, 2, 3], "the discriminant": [4], "the networks": [5]}
REFITTED = ("nothing", *WITNESSES, "the joint kernel", "kinship")


def tables() -> Tables:
    trials = [trial(name, seed) for name in SETS for seed in SEEDS]
    rows = [{"without": part} | percent(each[part] for each in trials) for part in trials[0]]
    yield "Ablation", rows


def trial(name: str, seed: int) -> dict[str, dict[str, float]]:
    (train, tests), rng = split(name, seed), np.random.default_rng(seed)
    classes, labels = encode_classes(train.y)
    truth = torch.tensor(np.searchsorted(classes, tests["clean"].y))
    brief = Brief(len(classes), [None] * len(train.views), torch.device("cpu"))
    rehearsal = rehearse(train, labels, np.arange(len(train)), brief, rng, verbose=False)
    jury = Jury.fit(train, labels, brief, rng)
    each = zip(train.views, jury.spaces, strict=True)
    familiarities = [Familiarity.fit(view, rng, None, space.columns) for view, space in each]
    heard = {state: jury(rows, torch.zeros(())) for state, rows in tests.items()}
    familiar = {
        state: torch.tensor(
            np.array([f(v) for f, v in zip(familiarities, rows.views, strict=True)])
        ).T.float()
        for state, rows in tests.items()
    }

    found: dict[str, dict[str, Tensor]] = {}
    for part in REFITTED:
        held_out, swapped = (without(part, t) for t in (rehearsal.held_out, rehearsal.swapped))
        lesser = replace(rehearsal, held_out=held_out, swapped=swapped)
        judge = Judge.fit(lesser, torch.ones(len(classes)), np.random.default_rng(seed))
        voices = {state: judge.blend(without(part, each)) for state, each in heard.items()}
        found[part] = {s: judge.probability(v, familiar[s]) for s, v in voices.items()}
        if part == "nothing":
            found["familiarity"] = {
                s: judge.probability(v, v.present.float()) for s, v in voices.items()
            }
            found["the hypotheses of a foreign view"] = {
                s: judge.fusion(v, familiar[s], judge.log_base_rate).log_p[:, 0]
                for s, v in voices.items()
            }
    return {
        part: {state: (p.argmax(1) == truth).float().mean().item() for state, p in states.items()}
        for part, states in found.items()
    }


def without(part: str, testimony: Testimony) -> Testimony:
    scores = testimony.scores.clone()
    scores[:, :, WITNESSES.get(part, [])] = 0
    has_joint = part not in ("the kernels", "the joint kernel")
    joint, nearness = testimony.joint * has_joint, testimony.nearness * has_joint
    kinship = testimony.kinship * (part != "kinship")
    return Testimony(testimony.present, scores, joint, nearness, kinship)
