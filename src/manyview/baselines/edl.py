"""EDL: evidential deep learning (Sensoy, Kaplan and Kandemir, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.baselines.heads import linear_heads
from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.layers.evidential import Evidence, EvidentialNetwork
from manyview.nn.batches import Batch
from manyview.nn.loop import TrainState
from manyview.opinions.losses import annealed_kl_weight, dirichlet_loss


class EDLNetwork(EvidentialNetwork):
    def __init__(self, widths: Sequence[int], n_classes: int, generator: Generator) -> None:
        super().__init__()
        self.heads = linear_heads(widths, n_classes, generator)  # their sum is the one head

    def evidence(self, batch: Batch) -> Evidence:
        shown = [p[:, None] * x for p, x in zip(batch.presence, batch.views, strict=True)]
        logits = self.heads(shown)
        overall = F.softplus(logits.sum(0)) * batch.presence.amax(0)[:, None]
        return Evidence(F.softplus(logits), overall)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        evidence, kl_weight = self.evidence(batch).overall, annealed_kl_weight(state.progress)
        return {"classification": dirichlet_loss(evidence, batch.labels, kl_weight).mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class EDLClassifier(EvidentialClassifier):
    """One evidence head on the views side by side, trained by E[-log p_y] + λ KL(α̃ ‖ 1).

    EDL is a method for one view. It cannot use missing views: it warns, and training means stand
    in for them. In `assess`, a view's opinion is that of its own terms of the head.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> X, y = load_wine(return_X_y=True)
        >>> EDLClassifier(views=[6, 7], random_state=0).fit(X[::2], y[::2]).score(X, y) > 0.9
        True
    """

    allows_missing_views: ClassVar[bool] = False

    batch_size: int = 200

    def _make_network(self, generator: Generator) -> EDLNetwork:
        return EDLNetwork(self._widths, len(self.classes_), generator)
