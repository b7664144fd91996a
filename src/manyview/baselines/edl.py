"""EDL: evidential deep learning (Sensoy, Kaplan and Kandemir, 2018)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from torch import Generator, Tensor
from torch.nn import functional as F

from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.layers.evidential import Evidence, EvidentialNetwork, linear_heads
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState
from manyview.opinions.fast_loss import fast_dirichlet_loss
from manyview.opinions.losses import annealed_kl_weight


class EDLNetwork(EvidentialNetwork):
    """One linear head on all the views, held as a sum of terms so that each view has an opinion."""

    def __init__(self, widths: Sequence[int], n_classes: int, generator: Generator) -> None:
        super().__init__()
        self.heads = linear_heads(widths, n_classes, generator)

    def evidence(self, batch: Batch) -> Evidence:
        views = [
            presence[:, None] * view
            for presence, view in zip(batch.presence, batch.views, strict=True)
        ]
        logits = self.heads(views)
        overall = F.softplus(logits.sum(0)) * batch.presence.amax(0)[:, None]
        return Evidence(F.softplus(logits), overall)

    def loss(self, batch: Batch, state: TrainState) -> dict[str, Tensor]:
        assert batch.labels is not None
        evidence = self.evidence(batch).overall
        losses = fast_dirichlet_loss(evidence, batch.labels, annealed_kl_weight(state.progress))
        return {"classification": losses.mean()}


@dataclass(eq=False, repr=False, kw_only=True)
class EDLClassifier(EvidentialClassifier):
    """Evidential deep learning (EDL): classify with one opinion from the views side by side.

    A linear layer gives evidence for each class, and so a Dirichlet distribution over the class
    probabilities p. Training minimises E[-log p_y] + λ KL(Dir(α̃) ‖ Dir(1)), where α̃ holds the
    evidence for the wrong classes, and λ rises to 1 over the first tenth of the epochs.

    Paper: Sensoy, Kaplan and Kandemir (2018), "Evidential deep learning to quantify classification
    uncertainty".

    Departures from the paper: EDL is a method for one view, so the views are joined. It cannot use
    missing views: it warns, and training means stand in for them. In `assess`, a view's opinion
    comes from that view's terms of the linear layer.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 50 √rows steps.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        weight_decay: the L2 penalty on the weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_wine
        >>> from manyview.baselines import EDLClassifier
        >>> X, y = load_wine(return_X_y=True)
        >>> model = EDLClassifier(views=[6, 7], epochs=100, random_state=0)
        >>> model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.85
        True
    """

    allows_missing_views: ClassVar[bool] = False

    batch_size: int = 200

    def _make_network(self, generator: Generator) -> EDLNetwork:
        return EDLNetwork(self._widths, len(self.classes_), generator)
