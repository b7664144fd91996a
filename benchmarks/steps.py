"""A training step against the plain transcription of its paper, both in float32.

The batches are random, in the shapes of benchmark sets. The two take turns, so that a noisy
machine slows both alike.
"""

import statistics
import sys
from collections.abc import Callable
from itertools import product
from pathlib import Path

import torch
from torch import Tensor

from benchmarks.measure import Row, Tables, peak_gb, timed
from benchmarks.size import Size
from manyview.layers import HierarchicalFusion
from manyview.layers.gtmc import GTMCNetwork
from manyview.layers.imc import IMCNetwork, Objective
from manyview.nn.batches import Batch
from manyview.nn.loop import Schedule, make_optimiser, step
from manyview.nn.network import Network, TrainState

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference import gtmc, imc

SHAPES = {  # widths, classes
    "handwritten": ([240, 76, 216, 47, 64, 6], 10),
    "scene15": ([20, 59, 40], 15),
    "pie": ([484, 256, 279], 68),
}
ROUNDS = 15
STEPS = 8  # in a round
PRODUCTS = {
    f"aten::{op}" for op in ("mm", "bmm", "addmm", "baddbmm", "mv", "addmv", "addmv_", "dot")
}

Contest = tuple[Network, Batch, Callable[[], dict[str, Tensor]]]  # with the plain loss


def tables(size: Size) -> Tables:
    cases = product(("GTMC-HOA", "IMC"), size.cases(list(SHAPES)))
    yield "A training step", (size.apart(measure, method, name, size) for method, name in cases)


def measure(method: str, name: str, size: Size) -> Row:
    generator = torch.Generator().manual_seed(0)
    make = gtmc_contest if method == "GTMC-HOA" else imc_contest
    fast, batch, _ = make(*SHAPES[name], generator)
    slow, _, plain_loss = make(*SHAPES[name], generator)
    fused = make_optimiser(fast, Schedule(1, 0, 1, 3e-3, 1e-5))
    adam = torch.optim.Adam(slow.parameters(), 3e-3, weight_decay=1e-5)

    def plain_steps() -> None:
        for _ in size.repeats(STEPS):
            adam.zero_grad()
            sum(plain_loss().values()).backward()
            adam.step()

    def tuned_steps() -> None:
        for _ in size.repeats(STEPS):
            step(fast.loss, fused, batch, TrainState(1.0, generator))

    def in_products() -> float:
        with torch.autograd.profiler.profile() as profile:
            tuned_steps()
        products = [event for event in profile.function_events if event.key in PRODUCTS]
        return sum(event.self_cpu_time_total for event in products) / 1e6

    rounds = [(timed(plain_steps), timed(tuned_steps), in_products()) for _ in size.repeats(ROUNDS)]
    plain, tuned, products = map(statistics.median, zip(*rounds, strict=True))
    return {
        "method": method,
        "shapes of": name,
        "plain, ms": f"{1e3 * plain / STEPS:.1f}",
        "ours, ms": f"{1e3 * tuned / STEPS:.1f}",
        "ratio": f"{plain / tuned:.1f}",
        "in matrix products": f"{products / tuned:.0%}",
        "peak GB": f"{peak_gb():.1f}",
    }


def gtmc_contest(widths: list[int], n_classes: int, generator: torch.Generator) -> Contest:
    batch = random_batch(400, widths, n_classes, generator)
    head = HierarchicalFusion(widths, n_classes, generator=generator)
    return GTMCNetwork(head), batch, lambda: gtmc.loss(head, batch.views, batch.labels, 1.0)


def imc_contest(widths: list[int], n_classes: int, generator: torch.Generator) -> Contest:
    widths = [min(width, 64) for width in widths]  # as balancing leaves them
    batch = random_batch(128, widths, n_classes, generator)
    network = IMCNetwork(widths, n_classes, [128, 128], 10, Objective(50, 1, 10, 0, 0), generator)
    network.target = torch.randn(128, n_classes, generator=generator).softmax(1)

    def plain_loss() -> dict[str, Tensor]:
        noise = torch.randn(len(widths) + 1, 128, 10, generator=generator)
        return imc.loss(network, batch.views, network.target, noise[1:], noise[0])

    return network, batch, plain_loss


def random_batch(size: int, widths: list[int], n_classes: int, generator: torch.Generator) -> Batch:
    views = [torch.randn(size, width, generator=generator) for width in widths]
    labels = torch.randint(n_classes, (size,), generator=generator)
    return Batch(views, torch.ones(len(widths), size), torch.arange(size), labels)
