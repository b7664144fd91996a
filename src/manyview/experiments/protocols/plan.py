"""Who takes part in each protocol, and on which data."""

from collections.abc import Iterator
from functools import partial
from itertools import chain

from manyview.data.views import MultiViewData
from manyview.experiments.paper import Comparison
from manyview.experiments.protocols import draws, protocol
from manyview.experiments.specs import CLUSTERER, METHODS, MethodSpec
from manyview.experiments.trials import Trial

# Every method has its defaults, as a user's has. The discount is no part of GTMC-HOA's paper.
SPECS: dict[str, MethodSpec] = {name: MethodSpec.ours(name) for name in METHODS if name != "panel"}
SPECS["gtmc"] = MethodSpec.ours("gtmc", {"discount_unfamiliar": False})
LABELLER = MethodSpec.ours("tmc", {"epochs": 100, "device": "cpu"})
WRONG_SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)

# What `all` stands for in each part: the sets that have printed figures, where any do.
CONFLICT_SETS = ("handwritten", "cub", "scene15", "pie", "landuse", "leaves")
CLASSIFIER_SETS = {
    "conflict": CONFLICT_SETS,
    "labels": ("handwritten-3", "pie", "leaves"),
    "incomplete": CONFLICT_SETS,
    "unaligned": CONFLICT_SETS,
    "open": ("handwritten", "cub", "scene15", "landuse"),  # a tenth of pie is one row a class
}
CLUSTERER_SETS = ("scene15-2", "landuse-2")
SETS = tuple(dict.fromkeys(chain(*CLASSIFIER_SETS.values(), CLUSTERER_SETS)))


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    """Yield one seed's trials. A set that was named enters every part that it can."""
    for dataset, data in comparison.sets.items():
        for spec in comparison.specs.values():
            is_clusterer = spec.is_a(CLUSTERER)
            of_method = _clusterer_trials if is_clusterer else _classifier_trials
            for trial in of_method(dataset, spec, seed):
                usual_sets = CLUSTERER_SETS if is_clusterer else CLASSIFIER_SETS[trial.part]
                is_wanted = dataset in comparison.named or dataset in usual_sets
                if is_wanted and trial.part not in impossible_parts(data):
                    yield trial


def impossible_parts(data: MultiViewData) -> dict[str, str]:
    """Return the parts that a data set cannot enter, each with what it lacks."""
    assert data.y is not None
    lacks: dict[str, str] = {}
    if len(data.views) < 2:
        lacks |= dict.fromkeys(["incomplete", "unaligned"], "two views")
    if data.y.nunique() < 3:
        lacks["open"] = "three classes"
    return lacks


def _classifier_trials(dataset: str, spec: MethodSpec, seed: int) -> Iterator[Trial]:
    trial = partial(Trial, dataset=dataset, spec=spec, seed=seed)
    clean = partial(trial, protocol=protocol.classify_clean)
    yield clean("conflict", tests=["normal", "conflictive", "harder"])
    for part in ("labels", "incomplete", "unaligned"):
        yield clean(part, tests=[part])
    draw = Trial("draw", dataset, LABELLER, seed, draws.draw_wrong_labels)
    for share in WRONG_SHARES:
        yield trial(
            "labels",
            protocol=protocol.classify_with_wrong_labels,
            conditions={"share": share},
            draw=draw,
        )
    yield trial("incomplete", protocol=protocol.classify_incomplete)
    yield trial("open", protocol=protocol.classify_open)


def _clusterer_trials(dataset: str, spec: MethodSpec, seed: int) -> Iterator[Trial]:
    trial = partial(Trial, dataset=dataset, spec=spec, seed=seed)
    for share in (0.0, draws.INCOMPLETE_SHARE):
        yield trial("incomplete", protocol=protocol.cluster_incomplete, conditions={"share": share})
    yield trial("unaligned", protocol=protocol.cluster_unaligned)
