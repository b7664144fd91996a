"""Who takes part in the GTMC-HOA paper's experiments, and with which settings."""

from collections.abc import Iterator
from dataclasses import replace

from manyview.experiments.entrants import Entrant
from manyview.experiments.gtmc.exam import sit_exam
from manyview.experiments.paper import Field
from manyview.experiments.trials import Trial

EVIDENTIAL = {"scaling": "minmax", "epochs": 500}
GTMC = EVIDENTIAL | {"discount_unfamiliar": False, "weight_decay": 1e-5}

ENTRANTS = {
    "cpm": Entrant("CPM-Nets", "cpm", {"scaling": "minmax", "structure": 1.0}),
    "dua": Entrant("DUA-Nets", "dua"),
    "edl": Entrant("EDL", "edl", EVIDENTIAL),
    "tmc": Entrant("TMC", "tmc", EVIDENTIAL | {"learning_rate": 3e-4}),
    "ecml": Entrant("ECML", "ecml", EVIDENTIAL),
    "gtmc-v1": Entrant("GTMC-HOA-v1", "gtmc", GTMC | {"intra_view": False}),
    "gtmc-v2": Entrant("GTMC-HOA-v2", "gtmc", GTMC | {"attention": None}),
    "gtmc": Entrant("GTMC-HOA", "gtmc", GTMC),
    "trusted": Entrant("Trusted", "trusted"),
}
ABLATIONS = ("gtmc-v1", "gtmc-v2")
DIMENSIONS = (16, 32, 64, 128, 256)


def trials(field: Field, seed: int) -> Iterator[Trial]:
    for dataset in field.sets:
        for name, entrant in field.entrants.items():
            own = (
                entrant.where_taken(structure=10.0)
                if (name, dataset) == ("cpm", "cub")
                else entrant
            )
            tune = field.tune and entrant.method == "gtmc"
            yield Trial("table", dataset, own, seed, sit_exam, {"level": False, "tune": tune})
            if name not in ABLATIONS:
                parameters = {"discount_unfamiliar": False} if name == "gtmc" else {}
                plain = replace(entrant, parameters=parameters)
                yield Trial("level", dataset, plain, seed, sit_exam, {"level": True, "tune": False})
    if "gtmc" in field.entrants:
        dataset = "scene15" if "scene15" in field.sets else next(iter(field.sets))
        for size in DIMENSIONS:
            sized = field.entrants["gtmc"].where_taken(latent_dim=size)
            conditions = {"level": False, "tune": False}
            yield Trial("dimension", dataset, sized, seed, sit_exam, conditions, ["latent_dim"])
