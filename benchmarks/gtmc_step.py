"""Time a GTMC-HOA training step against the plain transcription, both in float32 on one thread.

    python benchmarks/gtmc_step.py

The batches are random, in the shapes of three benchmark sets. The two take turns, so that a
noisy machine slows both alike.
"""

import statistics
import sys
import time
from pathlib import Path

import torch

from manyview.classify.gtmc.network import GTMCNetwork
from manyview.nn.batches import Batch
from manyview.nn.loop import Moment, Schedule, make_optimiser, step

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference import gtmc as plain

SHAPES = {  # widths, classes
    "handwritten": ([240, 76, 216, 47, 64, 6], 10),
    "scene15": ([20, 59, 40], 15),
    "pie": ([484, 256, 279], 68),
}
ROWS, ROUNDS, STEPS = 400, 9, 8


def steppers(widths: list[int], n_classes: int) -> dict:
    generator = torch.Generator().manual_seed(0)
    views = [torch.randn(ROWS, width, generator=generator) for width in widths]
    labels = torch.randint(n_classes, (ROWS,), generator=generator)
    batch = Batch(views, torch.ones(len(widths), ROWS), labels=labels)
    settings = {"intra_view": True, "attention": "released", "gamma": 1, "delta": 1, "eta": 1e-3}
    fast, slow = (GTMCNetwork(widths, n_classes, 64, **settings, generator=generator) for _ in "ab")
    fused = make_optimiser(fast, Schedule(1, 0, ROWS, 3e-3, 1e-5))
    adam = torch.optim.Adam(slow.parameters(), 3e-3, weight_decay=1e-5)

    def plain_step() -> None:
        adam.zero_grad()
        sum(plain.loss(slow, views, labels, 1.0).values()).backward()
        adam.step()

    return {
        "plain": plain_step,
        "tuned": lambda: step(fast.loss, fused, batch, Moment(1.0, generator)),
    }


def main() -> None:
    torch.set_num_threads(1)
    for name, shape in SHAPES.items():
        steps, seconds = steppers(*shape), {"plain": [], "tuned": []}
        for _ in range(ROUNDS):
            for kind, take_step in steps.items():
                start = time.perf_counter()
                for _ in range(STEPS):
                    take_step()
                seconds[kind].append((time.perf_counter() - start) / STEPS)
        slow, fast = (statistics.median(times) for times in seconds.values())
        print(
            f"{name:<12} plain {slow * 1e3:.1f} ms, tuned {fast * 1e3:.1f} ms: {slow / fast:.1f}x"
        )


if __name__ == "__main__":
    main()
