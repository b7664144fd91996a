"""Who takes part in the IMC paper's experiments, and with which settings."""

from collections.abc import Iterator
from itertools import product

from manyview.experiments.imc.protocol import MISSING_SHARES, NOISE_SHARES, run_protocol
from manyview.experiments.paper import Comparison
from manyview.experiments.specs import MethodSpec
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
SPECS = {
    "dec": MethodSpec("DEC", "dec"),
    "vade": MethodSpec("VaDE", "vade"),
    "dmvae": MethodSpec("DMVAE", "dmvae"),
    "mib": MethodSpec("MIB", "mib"),
    "cmib": MethodSpec("after CMIB-Nets", "cmib"),
    "completer": MethodSpec("Completer", "completer"),
    "imc-v1": MethodSpec("IMC-v1", "imc", {"beta": 0.0}),
    "imc-v2": MethodSpec("IMC-v2", "imc", {"gamma": 0.0}),
    "imc": MethodSpec("IMC", "imc"),
    "imc-printed": MethodSpec("IMC, as printed", "imc", PRINTED),
    "consensus": MethodSpec("Consensus", "consensus"),
}
VARIANTS = ("imc-v1", "imc-v2", "imc-printed")
NOT_IN_TABLE_2 = ("dec", "vade", "imc-printed")
WEIGHTS = (0.01, 0.1, 1.0, 10.0, 100.0)


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    """The tables take every set, and the sweeps the first."""
    first = next(iter(comparison.sets))
    for dataset, (name, spec) in product(comparison.sets, comparison.specs.items()):
        yield Trial("table", dataset, spec, seed, run_protocol)
        if name not in VARIANTS:
            unscaled = spec.where_taken(scaling="none") if name in SPECS else spec
            yield Trial("level", dataset, unscaled, seed, run_protocol, {"level": True})
    for name, spec in comparison.specs.items():
        sweeps = {
            "noise": NOISE_SHARES * (name not in NOT_IN_TABLE_2),
            "missing": MISSING_SHARES * (name not in VARIANTS and spec.allows_missing_views),
        }
        for test, shares in sweeps.items():
            for share in shares:
                yield Trial(test, first, spec, seed, run_protocol, {"test": test, "share": share})
    if "imc" in comparison.specs:
        for beta, gamma in product(WEIGHTS, WEIGHTS):
            weighted = comparison.specs["imc"].where_taken(beta=beta, gamma=gamma)
            yield Trial("weights", first, weighted, seed, run_protocol, swept=["beta", "gamma"])
