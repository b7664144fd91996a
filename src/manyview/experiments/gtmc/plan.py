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

SPECS = {
    "cpm": MethodSpec("CPM-Nets", "cpm", {"scaling": "minmax", "structure": 1.0}),
    "dua": MethodSpec("DUA-Nets", "dua", DUA),
    "edl": MethodSpec("EDL", "edl", EVIDENTIAL),
    "tmc": MethodSpec("TMC", "tmc", EVIDENTIAL | {"learning_rate": 3e-4}),
    "ecml": MethodSpec("ECML", "ecml", EVIDENTIAL),
    "gtmc-v1": MethodSpec("GTMC-HOA-v1", "gtmc", GTMC | {"intra_view": False}),
    "gtmc-v2": MethodSpec("GTMC-HOA-v2", "gtmc", GTMC | {"attention": None}),
    "gtmc": MethodSpec("GTMC-HOA", "gtmc", GTMC),
    "trusted": MethodSpec("Trusted", "trusted"),
}
ABLATIONS = ("gtmc-v1", "gtmc-v2")
DIMENSIONS = (16, 32, 64, 128, 256, 512, 1024, 2048)
LARGE_DIMENSION = 512  # from here on a fit takes from minutes to an hour, so there is one trial


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    for dataset in comparison.sets:
        for name, spec in comparison.specs.items():
            own = spec.where_taken(structure=10.0) if (name, dataset) == ("cpm", "cub") else spec
            conditions = {"level": False, "tune": comparison.tune and spec.method == "gtmc"}
            search = _search(dataset, own, seed)
            yield Trial("table", dataset, own, seed, run_protocol, conditions, search=search)
            if name not in ABLATIONS:
                parameters = {"discount_unfamiliar": False} if name == "gtmc" else {}
                plain = replace(spec, parameters=parameters)
                yield Trial(
                    "level", dataset, plain, seed, run_protocol, {"level": True, "tune": False}
                )
    if "gtmc" in comparison.specs:
        dataset = "scene15" if "scene15" in comparison.sets else next(iter(comparison.sets))
        search = _search(dataset, SPECS["gtmc"], seed)
        for size in DIMENSIONS:
            if size < LARGE_DIMENSION or (seed == comparison.first_seed and not comparison.quick):
                sized = SPECS["gtmc"].where_taken(latent_dim=size)
                conditions = {"level": False, "tune": False}
                yield Trial(
                    "dimension",
                    dataset,
                    sized,
                    seed,
                    run_protocol,
                    conditions,
                    ["latent_dim"],
                    search,
                )


def _search(dataset: str, spec: MethodSpec, seed: int) -> Trial | None:
    """An ablation takes the settings of the whole method, so that the two differ in one thing."""
    if spec.method not in SPECS or spec.method == "trusted":
        return None
    spec = SPECS["gtmc"] if spec.method == "gtmc" else spec
    grid = {"scaling": ["minmax", "standard"], **multiples(spec, "learning_rate")}
    return Trial("search", dataset, spec, seed, run_search, {"grid": grid})
