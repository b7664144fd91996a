"""GTMC-HOA as a scikit-learn classifier."""

from dataclasses import dataclass, replace
from typing import ClassVar

from torch import Generator

from manyview.estimators.neural.evidential import EvidentialClassifier
from manyview.estimators.rules import FLAG, WEIGHT, Rule, one_of
from manyview.layers.fusion import Attention, HierarchicalFusion
from manyview.layers.gtmc import GTMCNetwork
from manyview.nn.loop import Schedule

MAX_ROWS_AN_EPOCH = 250_000  # which keeps any fit to minutes


@dataclass(eq=False, repr=False, kw_only=True)
class GTMCClassifier(EvidentialClassifier):
    """GTMC-HOA: classify from several views, and say how uncertain and how conflicting they are.

    Each view is split into what it has in common with the others and what is specific to it. The
    two opinions are fused within the view; the views then attend to each other's evidence and are
    fused in turn. Training minimises Eq. 17 of the paper,

        L_H1 + L_H2 + δ L_com + η L_spe,

    where L_H1 and L_H2 are the classification and conflict losses within and between views, L_com
    makes the common features alike across views and telling of the class, and L_spe keeps the
    specific features apart from them. The network is `manyview.layers.HierarchicalFusion`, which
    can also be put on top of your own networks.

    Paper: Shi et al. (2024), "Generalized trusted multi-view classification framework with
    hierarchical opinion aggregation", arXiv:2411.03713.

    Departures from the paper: views may be missing; an unfamiliar view is discounted; features are
    z-scored; weight decay is stronger; training that ends in a spike of the loss goes back to its
    best epoch; and the attention and the averaging of losses follow the authors' program. Their own
    setting is `scaling="minmax", discount_unfamiliar=False, weight_decay=1e-5, epochs=500`.

    Args:
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        latent_dim: l, the size of the common and specific features.
        intra_view: whether to fuse each view's two opinions. False is the ablation v1, which takes
            each view's evidence from its specific features alone and drops L_H1.
        attention: `released`, as in the authors' program; `printed`, as in Eq. 7 to 10; or None,
            the ablation v2.
        gamma: γ, the weight of conflict.
        delta: δ, the weight of the losses on common information.
        eta: η, the weight of the overlap between common and specific information.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 50 √rows steps, and at most about 25,000.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        weight_decay: the L2 penalty on the weights.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> from manyview import GTMCClassifier
        >>> X, y = load_iris(return_X_y=True)
        >>> model = GTMCClassifier(views={"sepal": 2, "petal": 2}, epochs=60, random_state=0)
        >>> result = model.fit(X, y).assess([[5.0, 3.5, 1.4, 0.2], [900.0, 900.0, 1.4, 0.2]])
        >>> result.prediction.tolist(), result.suspect_view.tolist()
        ([0, 0], ['', 'sepal'])
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "intra_view": FLAG,
        "attention": one_of("released", "printed", None),
        "delta": WEIGHT,
        "eta": WEIGHT,
    }

    latent_dim: int = 64
    intra_view: bool = True
    attention: Attention = "released"
    gamma: float = 1.0
    delta: float = 1.0
    eta: float = 0.001
    discount_unfamiliar: bool = True
    weight_decay: float = 1e-4

    def _schedule(self) -> Schedule:
        return replace(super()._schedule(), max_rows=MAX_ROWS_AN_EPOCH, roll_back=True)

    def _make_network(self, generator: Generator) -> GTMCNetwork:
        head = HierarchicalFusion(
            self._widths,
            len(self.classes_),
            self.latent_dim,
            intra_view=self.intra_view,
            attention=self.attention,
            gamma=self.gamma,
            delta=self.delta,
            eta=self.eta,
            generator=generator,
        )
        return GTMCNetwork(head)
