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
SPECS: dict[str, MethodSpec] = {
    "dec": MethodSpec.ours("dec"),
    "vade": MethodSpec.ours("vade"),
    "dmvae": MethodSpec.ours("dmvae"),
    "mib": MethodSpec.ours("mib"),
    "cmib": MethodSpec.ours("cmib"),
    "completer": MethodSpec.ours("completer"),
    "imc-v1": MethodSpec("IMC-v1", "imc", {"beta": 0.0}),
    "imc-v2": MethodSpec("IMC-v2", "imc", {"gamma": 0.0}),
    "imc": MethodSpec.ours("imc"),
    "imc-printed": MethodSpec("IMC, as printed", "imc", PRINTED),
    "consensus": MethodSpec.ours("consensus"),
}
VARIANTS = ("imc-v1", "imc-v2", "imc-printed")
NOT_IN_TABLE_2 = ("dec", "vade", "imc-printed")
WEIGHTS = (0.01, 0.1, 1.0, 10.0, 100.0)


def trials(comparison: Comparison, seed: int) -> Iterator[Trial]:
    """Yield one seed's trials. The tables take every set, and the sweeps the first."""
    for dataset, (name, spec) in product(comparison.sets, comparison.specs.items()):
        yield Trial("table", dataset, spec, seed, run_protocol, search=_search(dataset, name))
        if name not in VARIANTS:
            unscaled = spec.where_taken(scaling="none") if spec.is_ours else spec
            yield Trial("level", dataset, unscaled, seed, run_protocol, {"level": True})
    first_set = next(iter(comparison.sets))
    for name, spec in comparison.specs.items():
        yield from _corrupted_trials(first_set, name, spec, seed)
    if "imc" in comparison.specs:
        yield from _weight_trials(first_set, comparison.specs["imc"], seed)


def _corrupted_trials(dataset: str, name: str, spec: MethodSpec, seed: int) -> Iterator[Trial]:
    """Yield a method's trials with ever more noise, and with ever more views missing."""
    if name not in NOT_IN_TABLE_2:
        for share in NOISE_SHARES:
            conditions = {"test": "noise", "share": share}
            search = _search(dataset, name, noise=share)
            yield Trial("noise", dataset, spec, seed, run_protocol, conditions, search=search)
    if name not in VARIANTS and spec.allows_missing_views:
        for share in MISSING_SHARES:
            conditions = {"test": "missing", "share": share}
            search = _search(dataset, name)
            yield Trial("missing", dataset, spec, seed, run_protocol, conditions, search=search)


def _weight_trials(dataset: str, spec: MethodSpec, seed: int) -> Iterator[Trial]:
    search = _search(dataset, "imc")
    for beta, gamma in product(WEIGHTS, WEIGHTS):
        weighted = spec.where_taken(beta=beta, gamma=gamma)
        yield Trial("weights", dataset, weighted, seed, run_protocol, {}, ["beta", "gamma"], search)


def _search(dataset: str, name: str, noise: float = 0.0) -> Trial | None:
    """Return the search for a method's settings, if it has one.

    It tries a third and three times the weight of reconstruction or compression, the same of the
    learning rate, and half the pretraining. One search serves every seed, as it sees no label. An
    ablation takes IMC's settings.
    """
    if name not in SPECS or name in ("imc-printed", "consensus"):
        return None
    spec = SPECS[SPECS[name].method]
    weight = multiples(spec, "reconstruction") or multiples(spec, "beta")
    grid = {**weight, **multiples(spec, "learning_rate"), **multiples(spec, "pretraining", [0.5])}
    return Trial("search", dataset, spec, 0, run_search, {"grid": grid, "share": noise})
