"""Who takes part in the IMC paper's experiments, and with which settings."""

from collections.abc import Iterator
from itertools import product

from manyview.experiments.imc.protocol import MISSING_SHARES, NOISE_SHARES, run_protocol, run_search
from manyview.experiments.paper import Comparison
from manyview.experiments.search import multiples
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
        yield Trial("table", dataset, spec, seed, run_protocol, search=_search(dataset, name))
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
                search = _search(first, name, share if test == "noise" else 0.0)
                conditions = {"test": test, "share": share}
                yield Trial(test, first, spec, seed, run_protocol, conditions, search=search)
    if "imc" in comparison.specs:
        for beta, gamma in product(WEIGHTS, WEIGHTS):
            weighted = comparison.specs["imc"].where_taken(beta=beta, gamma=gamma)
            swept, search = ["beta", "gamma"], _search(first, "imc")
            yield Trial("weights", first, weighted, seed, run_protocol, {}, swept, search)


def _search(dataset: str, name: str, noise: float = 0.0) -> Trial | None:
    """One search serves every trial, as it sees no label. An ablation takes IMC's settings."""
    if name not in SPECS or name in ("imc-printed", "consensus"):
        return None
    spec = SPECS[SPECS[name].method]
    weight = multiples(spec, "reconstruction") or multiples(spec, "beta")
    grid = {**weight, **multiples(spec, "learning_rate"), **multiples(spec, "pretraining", [0.5])}
    return Trial("search", dataset, spec, 0, run_search, {"grid": grid, "share": noise})
