"""GTMC-HOA's head on the shared training loop."""

from torch import Tensor

from manyview.layers.evidential import Evidence, EvidentialNetwork
from manyview.layers.fusion import HierarchicalFusion
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState


class GTMCNetwork(EvidentialNetwork):
    """Runs a `HierarchicalFusion` on batches of views."""

    def __init__(self, head: HierarchicalFusion) -> None:
        super().__init__()
        self.head = head

    def evidence(self, batch: Batch) -> Evidence:
        output = self.head(batch.views, batch.presence.T)
        return Evidence(output.stages.local, output.evidence)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        """Return the head's terms. A batch is valid and finite, so a step skips the checks."""
        assert batch.labels is not None
        stages = self.head._stages(batch.views, batch.presence, state.generator)
        return self.head._terms(stages, batch.labels, state.progress)

    def saved_module(self) -> HierarchicalFusion:
        return self.head
