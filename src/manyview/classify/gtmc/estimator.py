"""GTMC-HOA as a scikit-learn classifier."""

from typing import ClassVar, Literal

import numpy as np
from torch import Generator

from manyview.classify.evidential import EvidentialClassifier
from manyview.classify.gtmc.network import Attention, GTMCNetwork
from manyview.estimator.rules import FLAG, WEIGHT, Rule, one_of
from manyview.views.convert import ViewsParameter
from manyview.views.scaling import Scaling


class GTMCClassifier(EvidentialClassifier):
    """Trusted multi-view classification with hierarchical opinion aggregation (GTMC-HOA).

    Each view is split into what it has in common with the others and what is specific to it.
    The two opinions are fused within the view; the views then attend to each other's evidence
    and are fused in turn. Training minimises L_H1 + L_H2 + δ L_com + η L_spe, Eq. 17 of
    "Generalized Trusted Multi-view Classification Framework with Hierarchical Opinion
    Aggregation".

    Departures from the paper: views may be missing; an unfamiliar view is discounted; features
    are z-scored; weight decay is stronger; and the attention and the averaging of losses follow
    the authors' program. Their own setting is `scaling="minmax", discount_unfamiliar=False,
    weight_decay=1e-5, epochs=500`.

    Args:
        views: how the columns of one table divide into views.
        latent_dim: l, the size of the common and specific features.
        intra_view: False is the ablation v1, which takes each view's evidence from its specific
            features alone and drops L_H1.
        attention: `released`, as in the authors' program; `printed`, as in Eq. 7 to 10; or None,
            the ablation v2.
        gamma: γ, the weight of conflict.
        delta: δ, the weight of the losses on common information.
        eta: η, the weight of the overlap between common and specific information.
        scaling: `standard`, `minmax` or `none`, fitted on the training rows.
        discount_unfamiliar: whether a view unlike any training row counts as missing. The model
            then stores up to 1,000 training rows.
        epochs: passes over the data; `auto` takes about 50 √rows steps.
        device: `auto`, `cpu` or `cuda`.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True)
        >>> model = GTMCClassifier(views={"sepal": 2, "petal": 2}, random_state=0).fit(X, y)
        >>> result = model.assess([[5.0, 3.5, 1.4, 0.2], [900.0, 900.0, 1.4, 0.2]])
        >>> result.prediction.tolist(), result.suspect_view.tolist()
        ([0, 0], ['', 'sepal'])
    """

    _rules: ClassVar[dict[str, Rule]] = EvidentialClassifier._rules | {
        "intra_view": FLAG,
        "attention": one_of("released", "printed", None),
        "gamma": WEIGHT,
        "delta": WEIGHT,
        "eta": WEIGHT,
    }

    def __init__(
        self,
        *,
        views: ViewsParameter = None,
        latent_dim: int = 64,
        intra_view: bool = True,
        attention: Attention = "released",
        gamma: float = 1.0,
        delta: float = 1.0,
        eta: float = 0.001,
        scaling: Scaling = "standard",
        discount_unfamiliar: bool = True,
        epochs: int | Literal["auto"] = "auto",
        batch_size: int = 400,
        learning_rate: float = 3e-3,
        weight_decay: float = 1e-4,
        device: str = "auto",
        verbose: bool = False,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.views = views
        self.latent_dim = latent_dim
        self.intra_view = intra_view
        self.attention = attention
        self.gamma = gamma
        self.delta = delta
        self.eta = eta
        self.scaling = scaling
        self.discount_unfamiliar = discount_unfamiliar
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def _make_network(self, generator: Generator) -> GTMCNetwork:
        return GTMCNetwork(
            self.widths_,
            len(self.classes_),
            self.latent_dim,
            intra_view=self.intra_view,
            attention=self.attention,
            gamma=self.gamma,
            delta=self.delta,
            eta=self.eta,
            generator=generator,
        )
