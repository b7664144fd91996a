"""Who takes part in the GTMC-HOA paper's experiments, and with which settings."""

from collections.abc import Iterator
from dataclasses import replace

from manyview.experiments.gtmc.protocol import run_protocol, run_search
from manyview.experiments.paper import Comparison
from manyview.experiments.search import multiples
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import Trial

EVIDENTIAL = {"scaling": "minmax", "epochs": 500}
GTMC = EVIDENTIAL | {"discount_unfamiliar": False, "weight_decay": 1e-5}
# The authors fit the test rows' codes with the training ones. Ours are fitted afterwards, and come
# near the printed accuracy only by angle, and in more dimensions.
DUA = {"metric": "cosine", "latent_dim": 50, "weight_decay": 1e-3}
CPM_STRUCTURE_ON_CUB = 10.0  # as its authors set it

SPECS: dict[str, MethodSpec] = {
    "cpm": MethodSpec.ours("cpm", {"scaling": "minmax", "structure": 1.0}),
    "dua": MethodSpec.ours("dua", DUA),
    "edl": MethodSpec.ours("edl", EVIDENTIAL),
    "tmc": MethodSpec.ours("tmc", EVIDENTIAL | {"learning_rate": 3e-4}),
    "ecml": MethodSpec.ours("ecml", EVIDENTIAL),
    "gtmc-v1": MethodSpec("GTMC-HOA-v1", "gtmc", GTMC | {"intra_view": False}),
    "gtmc-v2": MethodSpec("GTMC-HOA-v2", "gtmc", GTMC | {"attention": None}),
    "gtmc": MethodSpec.ours("gtmc", GTMC),
    "trusted": MethodSpec.ours("trusted"),
}
ABLATIONS = ("gtmc-v1", "gtmc-v2")
DIMENSIONS = (16, 32, 64, 128, 256, 512, 1024, 2048)
LARGE_DIMENSION = 512  # from here on a fit takes from minutes to an hour, so there is one trial


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    """Yield one seed's trials: each method on each set, and then the sweep of the dimension."""
    for dataset in comparison.sets:
        for name, spec in comparison.specs.items():
            yield _table_trial(dataset, name, spec, seed, comparison.tune)
            if name not in ABLATIONS:
                yield _level_trial(dataset, name, spec, seed)
    if "gtmc" in comparison.specs:
        yield from _dimension_trials(comparison, seed)


def _table_trial(dataset: str, name: str, spec: MethodSpec, seed: int, tune: bool) -> Trial:
    """Return the trial of a method with its authors' settings."""
    if name == "cpm" and dataset == "cub":
        spec = spec.where_taken(structure=CPM_STRUCTURE_ON_CUB)
    conditions = {"level": False, "tune": tune and spec.method == "gtmc"}
    search = _search(dataset, spec, seed)
    return Trial("table", dataset, spec, seed, run_protocol, conditions, search=search)


def _level_trial(dataset: str, name: str, spec: MethodSpec, seed: int) -> Trial:
    """Return the trial of a method with its defaults, on data that is levelled for all alike."""
    if spec.is_ours:  # a user's estimator keeps the settings that it was given
        parameters = {"discount_unfamiliar": False} if name == "gtmc" else {}
        spec = replace(spec, parameters=parameters)
    return Trial("level", dataset, spec, seed, run_protocol, {"level": True, "tune": False})


def _dimension_trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    dataset = "scene15" if "scene15" in comparison.sets else next(iter(comparison.sets))
    search = _search(dataset, SPECS["gtmc"], seed)
    conditions = {"level": False, "tune": False}
    swept = ["latent_dim"]
    runs_large = seed == comparison.first_seed and not comparison.quick
    for size in DIMENSIONS:
        if size < LARGE_DIMENSION or runs_large:
            spec = SPECS["gtmc"].where_taken(latent_dim=size)
            yield Trial("dimension", dataset, spec, seed, run_protocol, conditions, swept, search)


def _search(dataset: str, spec: MethodSpec, seed: int) -> Trial | None:
    """Return the search for a method's settings, if it has one.

    It tries both scalings, and a third and three times the learning rate, anew for each seed. An
    ablation takes the settings of the whole method, so that the two differ in one thing.
    """
    if spec.method not in SPECS or spec.method == "trusted":
        return None
    spec = SPECS["gtmc"] if spec.method == "gtmc" else spec
    grid = {"scaling": ["minmax", "standard"], **multiples(spec, "learning_rate")}
    return Trial("search", dataset, spec, seed, run_search, {"grid": grid})
