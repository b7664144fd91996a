"""IMC as a scikit-learn clusterer."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import pandas as pd
import torch
from torch import Generator

from manyview.data.views import MultiViewData
from manyview.encoding.restore import Restorer
from manyview.estimators.neural.clusterer import NeuralClusterer
from manyview.estimators.rules import POSITIVE, SHARE, Rule, one_of
from manyview.layers.imc import IMCNetwork, Objective
from manyview.messages import warn
from manyview.nn.loop import Schedule
from manyview.persistence.model_file import Sections

# Trained for longer, the codes come ever closer to their Gaussian prior, and clusters that overlap
# melt into it. Clusters that lie apart gain little.
MAX_ROWS_AN_EPOCH = 10_000


@dataclass(eq=False, repr=False, kw_only=True)
class IMCClusterer(NeuralClusterer[IMCNetwork]):
    """Information-based multi-view clustering (IMC): cluster in one embedding of all the views.

    Each view is encoded to a Gaussian code, the codes are fused into one embedding z, and every
    view is decoded from z. Training minimises

        reconstruction + Σ_v KL(code_v ‖ N(0, I)) + γ KL(p ‖ q) - β I_JS(z; codes),

    which is minus Eq. 14 of the paper. q assigns z to learnt centres by Student's t, and p is q
    sharpened. A sample's cluster is its most probable one under q.

    Paper: Huang, Yang and Cai (2023), "Generalized information-theoretic multi-view clustering".

    Departures from the paper: views are balanced, the networks are small, the clustering term
    waits for a pretraining phase, and views are hidden at random in training. Views may be
    missing, and new samples can be placed. The printed form is `scaling="minmax",
    hidden=(500, 500, 1024), latent_dim=256, pretraining=0, view_dropout=0, learning_rate=1e-3,
    learning_rate_decay=0.9`. Min-max features vary little, so it needs a `reconstruction` of some
    thousands, or the codes collapse into their prior.

    Args:
        n_clusters: how many clusters to find; `auto` lets `ConsensusClusterer` choose.
        views: how the columns of one table divide into views: a list of widths, or a dict from
            each view's name to its width or its columns. Not needed for a dict of tables, or for
            columns named `view:feature`.
        hidden: the encoders' layer sizes; the decoders mirror them.
        latent_dim: the size of each view's code, and of the embedding.
        reconstruction: the weight of each view's mean squared error.
        beta: β, the weight of the information shift. 0 is the ablation v1.
        gamma: γ, the weight of the clustering term. 0 is the ablation v2, which runs k-means on
            the finished embedding.
        target: p(c|X). `own` is the paper's sharpened q; `consensus` is the membership that
            `ConsensusClusterer` finds, sharpened likewise.
        pretraining: the share of the epochs before k-means places the centres.
        view_dropout: the chance that a view is hidden from the fusion network in a step. It
            must still be decoded, which teaches the model to cope with missing views.
        scaling: `balanced` gives each view equal weight in at most 64 principal components;
            `standard`, `minmax` and `none` keep the features.
        epochs: passes over the data; `auto` takes about 25 √rows steps, and at most about 2,500.
        batch_size: the most rows in one step.
        learning_rate: the step size of Adam.
        learning_rate_decay: multiplies the learning rate after every ten epochs.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        random_state: the seed, for a fit that can be repeated.
        verbose: whether to show a progress bar on a terminal.

    Examples:
        >>> from sklearn.datasets import make_blobs
        >>> from sklearn.metrics import adjusted_rand_score
        >>> from manyview import IMCClusterer
        >>> X, truth = make_blobs(90, n_features=8, random_state=0)
        >>> model = IMCClusterer(3, views=[4, 4], epochs=60, random_state=0)
        >>> adjusted_rand_score(truth, model.fit_predict(X)) > 0.9
        True
    """

    _rules: ClassVar[dict[str, Rule]] = {
        "target": one_of("own", "consensus"),
        "view_dropout": SHARE,
        "learning_rate_decay": POSITIVE,
    }

    hidden: Sequence[int] = (128, 128)
    latent_dim: int = 10
    reconstruction: float = 50.0
    beta: float = 1.0
    gamma: float = 10.0
    target: Literal["own", "consensus"] = "own"
    pretraining: float = 0.8
    view_dropout: float = 0.5
    learning_rate_decay: float = 1.0

    def reconstruct(self, X: Any, *, batches: Any = None) -> pd.DataFrame:
        """Fill in missing views and gaps, in the features' own units, from each row's other data.

        Args:
            X: the samples.
            batches: each sample's batch, to correct.

        Returns:
            One table with columns `view:feature`. Values that were given are kept as they are,
            but for a view's `transform` and the correction of batches. A text column comes back as
            one column a category, with its estimated probability.
        """
        frames = []
        for network, batch, chunk in self._run(self.prepare(X, batches=batches).data):
            decoded = [x.cpu().numpy() for x in network.decoders(network.embed(batch))]
            views = [
                restorer.complete(view, codes)
                for view, restorer, codes in zip(chunk.views, self.restorers_, decoded, strict=True)
            ]
            given = tuple(views[v] for v in self.preparer_.schema.given_order)
            frames.append(MultiViewData(given, chunk.samples).X)
        return pd.concat(frames)

    def _fit(self, data: MultiViewData) -> None:
        rng = self._rng()
        membership = self._set_up(data, rng, consult=self.target == "consensus")
        self.restorers_ = [
            Restorer.of_balanced(view, chain, rng)
            if self.scaling == "balanced"
            else Restorer.of_scaled(view, chain)
            for view, chain in zip(data.views, self.chains_, strict=True)
        ]
        dataset = self._dataset(data)
        network = self._begin(rng)
        if self.target == "consensus":
            network.guide = torch.tensor(membership, device=dataset.device).float()
        self._train(network, dataset, self._schedule(), rng)
        nats = self.history_["regularisation"][-1]
        if nats < math.log(self.n_clusters_):
            warn(
                f"The codes have collapsed into their prior: they hold {nats:.2f} nats a sample, "
                f"too little for {self.n_clusters_} clusters. Noisy features do that. Raise "
                "`reconstruction` threefold or more."
            )

    def _schedule(self) -> Schedule:
        decay = self.learning_rate_decay
        return replace(super()._schedule(), decay=decay, max_rows=MAX_ROWS_AN_EPOCH)

    def _sections(self) -> Sections:
        return {**super()._sections(), "restorers": self.restorers_}

    def _restore(self, sections: Mapping[str, Any]) -> None:
        super()._restore(sections)
        self.restorers_ = sections["restorers"]

    def _make_network(self, generator: Generator) -> IMCNetwork:
        objective = Objective(
            self.reconstruction, self.beta, self.gamma, self.pretraining, self.view_dropout
        )
        return IMCNetwork(
            self._widths, self.n_clusters_, self.hidden, self.latent_dim, objective, generator
        )
