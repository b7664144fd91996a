"""Who takes part in the IMC paper's experiments, and with which settings."""

from collections.abc import Iterator
from itertools import product

from manyview.experiments.entrants import Entrant
from manyview.experiments.imc.exam import MISSING_SHARES, NOISE_SHARES, sit_exam
from manyview.experiments.paper import Field
from manyview.experiments.trials import Trial

PRINTED = {
    "scaling": "minmax",
    "hidden": (500, 500, 1024),
    "latent_dim": 256,
    "pretraining": 0,
    "view_dropout": 0,
    "learning_rate": 1e-3,
    "learning_rate_decay": 0.9,
    # The paper leaves the likelihood's variance open. Min-max features vary so little that, at our
    # default weight, the codes collapse into their prior and every sample joins one cluster.
    "reconstruction": 10_000.0,
}
ENTRANTS = {
    "dec": Entrant("DEC", "dec"),
    "vade": Entrant("VaDE", "vade"),
    "dmvae": Entrant("DMVAE", "dmvae"),
    "mib": Entrant("MIB", "mib"),
    "cmib": Entrant("after CMIB-Nets", "cmib"),
    "completer": Entrant("Completer", "completer"),
    "imc-v1": Entrant("IMC-v1", "imc", {"beta": 0.0}),
    "imc-v2": Entrant("IMC-v2", "imc", {"gamma": 0.0}),
    "imc": Entrant("IMC", "imc"),
    "imc-printed": Entrant("IMC, as printed", "imc", PRINTED),
    "consensus": Entrant("Consensus", "consensus"),
}
VARIANTS = ("imc-v1", "imc-v2", "imc-printed")
NOT_IN_TABLE_2 = ("dec", "vade", "imc-printed")
WEIGHTS = (0.01, 0.1, 1.0, 10.0, 100.0)


def trials(field: Field, seed: int) -> Iterator[Trial]:
    """The tables take every set, and the sweeps the first."""
    first = next(iter(field.sets))
    for dataset, (name, entrant) in product(field.sets, field.entrants.items()):
        yield Trial("table", dataset, entrant, seed, sit_exam)
        if name not in VARIANTS:
            unscaled = entrant.where_taken(scaling="none") if name in ENTRANTS else entrant
            yield Trial("level", dataset, unscaled, seed, sit_exam, {"level": True})
    for name, entrant in field.entrants.items():
        sweeps = {
            "noise": NOISE_SHARES * (name not in NOT_IN_TABLE_2),
            "missing": MISSING_SHARES * (name not in VARIANTS and entrant.allows_missing_views),
        }
        for test, shares in sweeps.items():
            for share in shares:
                yield Trial(test, first, entrant, seed, sit_exam, {"test": test, "share": share})
    if "imc" in field.entrants:
        for beta, gamma in product(WEIGHTS, WEIGHTS):
            weighted = field.entrants["imc"].where_taken(beta=beta, gamma=gamma)
            yield Trial("weights", first, weighted, seed, sit_exam, swept=["beta", "gamma"])
