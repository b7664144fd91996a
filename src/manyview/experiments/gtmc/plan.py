"""Who takes part in the GTMC-HOA paper's experiments, and with which settings."""

from collections.abc import Iterator
from dataclasses import replace

from manyview.experiments.gtmc.protocol import run_protocol
from manyview.experiments.paper import Comparison
from manyview.experiments.specs import MethodSpec
from manyview.experiments.trials import Trial

EVIDENTIAL = {"scaling": "minmax", "epochs": 500}
GTMC = EVIDENTIAL | {"discount_unfamiliar": False, "weight_decay": 1e-5}

SPECS = {
    "cpm": MethodSpec("CPM-Nets", "cpm", {"scaling": "minmax", "structure": 1.0}),
    "dua": MethodSpec("DUA-Nets", "dua"),
    "edl": MethodSpec("EDL", "edl", EVIDENTIAL),
    "tmc": MethodSpec("TMC", "tmc", EVIDENTIAL | {"learning_rate": 3e-4}),
    "ecml": MethodSpec("ECML", "ecml", EVIDENTIAL),
    "gtmc-v1": MethodSpec("GTMC-HOA-v1", "gtmc", GTMC | {"intra_view": False}),
    "gtmc-v2": MethodSpec("GTMC-HOA-v2", "gtmc", GTMC | {"attention": None}),
    "gtmc": MethodSpec("GTMC-HOA", "gtmc", GTMC),
    "trusted": MethodSpec("Trusted", "trusted"),
}
ABLATIONS = ("gtmc-v1", "gtmc-v2")
DIMENSIONS = (16, 32, 64, 128, 256)


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    for dataset in comparison.sets:
        for name, spec in comparison.specs.items():
            own = spec.where_taken(structure=10.0) if (name, dataset) == ("cpm", "cub") else spec
            tune = comparison.tune and spec.method == "gtmc"
            yield Trial("table", dataset, own, seed, run_protocol, {"level": False, "tune": tune})
            if name not in ABLATIONS:
                parameters = {"discount_unfamiliar": False} if name == "gtmc" else {}
                plain = replace(spec, parameters=parameters)
                yield Trial(
                    "level", dataset, plain, seed, run_protocol, {"level": True, "tune": False}
                )
    if "gtmc" in comparison.specs:
        dataset = "scene15" if "scene15" in comparison.sets else next(iter(comparison.sets))
        for size in DIMENSIONS:
            sized = comparison.specs["gtmc"].where_taken(latent_dim=size)
            conditions = {"level": False, "tune": False}
            yield Trial("dimension", dataset, sized, seed, run_protocol, conditions, ["latent_dim"])
