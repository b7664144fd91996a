"""GTMC-HOA as a head for any networks. Equation numbers are the paper's."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import torch
from torch import Generator, Tensor, nn
from torch.nn import functional as F

from manyview.layers import gtmc_loss
from manyview.layers.attention import PrintedAttention, ReleasedAttention
from manyview.layers.gtmc_loss import Stages
from manyview.messages import InputError
from manyview.nn.layers import FromViews, Linear, StackedLinear
from manyview.opinions.fusion import presence_mean
from manyview.opinions.losses import (
    annealed_kl_weight,
    at_least_float32,
    check_labels,
    is_cheap_to_read,
)
from manyview.opinions.opinion import Opinion

Attention: TypeAlias = Literal["released", "printed"] | None


class FusionOutput(NamedTuple):
    """What `HierarchicalFusion` says of n rows, with V views and K classes.

    Attributes:
        evidence: (n, K) the fused evidence for each class.
        probability: (n, K) the mean of the Dirichlet distribution with α = evidence + 1.
        uncertainty: (n,) K / Σ α, which is 1 for a row without any view.
        view_evidence: (V, n, K) each view's evidence before attention, times its presence.
        stages: the intermediate results that `loss` needs. Its fields may change.
    """

    evidence: Tensor
    probability: Tensor
    uncertainty: Tensor
    view_evidence: Tensor
    stages: Stages


class HierarchicalFusion(nn.Module):
    """Fuse the features of several views into evidence for each class, by GTMC-HOA.

    Put it on top of your own networks, one for each view, and train them together with `loss`.
    Each view is split into what it has in common with the others and what is specific to it. The
    two opinions are fused within the view; the views then attend to each other's evidence and are
    fused in turn. `GTMCClassifier` is this module on scaled tables.

    The probabilities are not calibrated. Evidence grows with the features, so garbage can make the
    head more sure: lower the `presence` of a view that is unlike the training rows.

    The head and its loss have second derivatives, and compile without a graph break. PyTorch 2.4
    compiles anew for each value of `progress`, so there compile the model, and not `loss`.

    Every weight gets a gradient in every step, so `DistributedDataParallel` needs no
    `find_unused_parameters`: wrap the model, and call `loss` on its output.

    Paper: Shi et al. (2024), "Generalized trusted multi-view classification framework with
    hierarchical opinion aggregation", arXiv:2411.03713.

    Args:
        widths: the number of features of each view.
        n_classes: K, the number of classes.
        latent_dim: l, the size of the common and specific features.
        intra_view: whether to fuse each view's two opinions. False is the ablation v1.
        attention: `released`, as in the authors' program; `printed`, as in Eq. 7 to 10; or None,
            the ablation v2.
        gamma: γ, the weight of conflict.
        delta: δ, the weight of the losses on common information.
        eta: η, the weight of the overlap between common and specific information.
        generator: the source of the first weights; by default PyTorch's global one.

    Examples:
        >>> import torch
        >>> from manyview.layers import HierarchicalFusion
        >>> head = HierarchicalFusion([8, 5], n_classes=3)
        >>> presence = torch.tensor([[True, True], [True, False]])
        >>> output = head([torch.ones(2, 8), torch.ones(2, 5)], presence)
        >>> output.probability.shape, output.view_evidence.shape
        (torch.Size([2, 3]), torch.Size([2, 2, 3]))
        >>> head.loss(output, torch.tensor([0, 2])).backward()
    """

    def __init__(
        self,
        widths: Sequence[int],
        n_classes: int,
        latent_dim: int = 64,
        *,
        intra_view: bool = True,
        attention: Attention = "released",
        gamma: float = 1.0,
        delta: float = 1.0,
        eta: float = 0.001,
        generator: Generator | None = None,
    ) -> None:
        super().__init__()
        _check_settings(widths, n_classes, latent_dim, attention)
        n_views = len(widths)
        self.widths = [int(width) for width in widths]
        self.intra_view = intra_view
        self.gamma = gamma
        self.delta = delta
        self.eta = eta
        self.map_views = FromViews(widths, latent_dim, generator)  # φ
        self.extract_specific = FromViews(widths, latent_dim, generator)  # H_sie
        self.extract_common = Linear(latent_dim, latent_dim, generator)  # H_cse
        self.discriminator = Linear(latent_dim, n_views, generator)
        self.common_classifier = Linear(latent_dim, n_classes, generator)  # H_cml
        self.common_heads = Linear(latent_dim, n_views * n_classes, generator)
        self.specific_heads = StackedLinear(n_views, latent_dim, n_classes, generator)
        self.attention: ReleasedAttention | PrintedAttention | None = None
        if attention == "released":
            self.attention = ReleasedAttention(latent_dim, n_classes, generator)
        elif attention == "printed":
            self.attention = PrintedAttention(n_views)

    def forward(
        self,
        features: Sequence[Tensor],
        presence: Tensor | None = None,
        *,
        generator: Generator | None = None,
    ) -> FusionOutput:
        """Give the opinion of each row. Under autocast, the head keeps its weights' precision.

        Args:
            features: a list of V tensors (n, width).
            presence: (n, V) which views each row has, as booleans or as weights from 0 to 1; by
                default all. The features of an absent view may be NaN, and get a gradient of zero.
                The networks that make them still need finite input, such as zeros. `presence`
                itself gets no gradient.
            generator: the source of the attention's dropout in training; by default PyTorch's
                global one.

        Returns:
            The evidence, probabilities and uncertainties.
        """
        _check_features(features, self.widths)
        weight = self.extract_common.weight
        if presence is None:
            presence = weight.new_ones(len(features[0]), len(features))
        else:
            presence = torch.as_tensor(presence)
            _check_presence(presence, features)
        presence = presence.detach().to(weight).T.contiguous()
        # Multiplying by zero would let a NaN through.
        pairs = zip(features, presence[..., None] > 0, strict=True)
        views = [view.to(weight.dtype).where(is_present, 0) for view, is_present in pairs]
        with torch.autocast(weight.device.type, enabled=False):
            stages = self._stages(views, presence, generator)
            opinion = Opinion.from_evidence(stages.overall)
        view_evidence = presence[..., None] * stages.local
        return FusionOutput(
            stages.overall, opinion.probability(), opinion.uncertainty, view_evidence, stages
        )

    def loss(self, output: FusionOutput, labels: Tensor, progress: float = 1.0) -> Tensor:
        """Give the paper's objective, Eq. 17: L_H1 + L_H2 + δ L_com + η L_spe.

        Args:
            output: what the head returned for a batch.
            labels: (n,) classes from 0 to K - 1, or (n, K) soft labels whose rows sum to one.
            progress: the share of training that is done, from 0 to 1. The penalty on misleading
                evidence rises to its full weight over the first tenth.

        Returns:
            A scalar. Its means run over the views that each row has, and skip rows with none.
        """
        return torch.stack(list(self.loss_terms(output, labels, progress).values())).sum()

    def loss_terms(
        self, output: FusionOutput, labels: Tensor, progress: float = 1.0
    ) -> dict[str, Tensor]:
        """Give the weighted terms whose sum is `loss`, for the same arguments.

        Returns:
            Scalars by name: `inter_view` and `inter_conflict` of L_H2; `intra_view` and
            `intra_conflict` of L_H1; `adversarial` and `common` of L_com; and `specific`, L_spe.
        """
        check_labels(labels, output.evidence)
        if not 0 <= progress <= 1:
            raise InputError(f"`progress` must be from 0 to 1, not {progress}. Use epoch / epochs.")
        stages = Stages(*[at_least_float32(stage) for stage in output.stages])
        with torch.autocast(stages.overall.device.type, enabled=False):
            return self._terms(stages, labels, progress)

    def _terms(self, stages: Stages, labels: Tensor, progress: float) -> dict[str, Tensor]:
        """Return the weighted terms of the loss, for arguments that need no check."""
        # An ablated term is weighted by zero and not dropped, so every weight has a gradient.
        intra_weight = 1.0 if self.intra_view else 0.0
        kl_weight = annealed_kl_weight(progress)
        inter_view, intra_view = gtmc_loss.classification_losses(stages, labels, kl_weight)
        inter_conflict, intra_conflict = gtmc_loss.conflict_losses(stages)
        return {
            "inter_view": inter_view,
            "intra_view": intra_weight * intra_view,
            "inter_conflict": self.gamma * inter_conflict,
            "intra_conflict": intra_weight * self.gamma * intra_conflict,
            "adversarial": self.delta * gtmc_loss.adversarial_loss(stages),
            "common": self.delta * gtmc_loss.common_loss(stages, labels),
            "specific": self.eta * gtmc_loss.overlap_loss(stages),
        }

    def _stages(
        self, views: Sequence[Tensor], presence: Tensor, generator: Generator | None
    ) -> Stages:
        """Run the network on V finite tensors (n, width), with their (V, n) presence."""
        mapped = self.map_views(views).relu_()
        specific = self.extract_specific(views).relu_()
        # H_cse is linear, so it can run once on the mean of the views, and not on each.
        common = self.extract_common(presence_mean(mapped, presence))
        common_evidence = F.softplus(self.common_heads(common))
        common_evidence = common_evidence.unflatten(1, (len(views), -1)).transpose(0, 1)
        specific_evidence = F.softplus(self.specific_heads(specific))
        local = specific_evidence
        if self.intra_view:
            local = specific_evidence.lerp(common_evidence, 0.5)
        attended = local
        if self.attention is not None:
            attended = self.attention(common + specific, local, presence, generator)
        view_logits, class_logits = self._common_logits(mapped)
        return Stages(
            presence=presence,
            common=common,
            specific=specific,
            view_logits=view_logits,
            class_logits=class_logits,
            common_evidence=common_evidence,
            specific_evidence=specific_evidence,
            local=local,
            attended=attended,
            overall=presence_mean(attended, presence),
        )

    def _common_logits(self, mapped: Tensor) -> tuple[Tensor, Tensor]:
        """Return the logits of the view and of the class of each c^i, from (V, n, l) φ^i(x^i).

        Only the loss reads them, but DistributedDataParallel wants every weight used in `forward`.
        """
        # Both heads are linear like H_cse, so they fold into it and no c^i need be formed.
        heads = self.discriminator, self.common_classifier
        head_weight = torch.cat([head.weight for head in heads])
        head_bias = torch.cat([head.bias for head in heads])
        bias = torch.addmv(head_bias, head_weight, self.extract_common.bias)
        weight = head_weight @ self.extract_common.weight
        logits = torch.addmm(bias[:, None], weight, mapped.flatten(0, 1).T)
        logits = logits.unflatten(1, mapped.shape[:2])  # (V + K, V, n)
        view_logits, class_logits = logits.split([len(head.bias) for head in heads])
        return view_logits, class_logits


def _check_settings(
    widths: Sequence[int], n_classes: int, latent_dim: int, attention: Attention
) -> None:
    if len(widths) == 0 or min(widths) < 1:
        raise InputError(f"`widths` must list each view's number of features, not {widths!r}.")
    if n_classes < 2:
        raise InputError(f"`n_classes` must be 2 or more, not {n_classes}.")
    if latent_dim < 1:
        raise InputError(f"`latent_dim` must be 1 or more, not {latent_dim}.")
    if attention not in ("released", "printed", None):
        raise InputError(f"`attention` must be 'released' or 'printed' or None, not {attention!r}.")


def _check_features(features: Sequence[Tensor], widths: list[int]) -> None:
    if not all(isinstance(view, Tensor) for view in features):
        raise InputError(
            "`features` must be a list with a tensor for each view. For a view that is missing, "
            "pass zeros, and mark it in `presence`."
        )
    shapes = [tuple(view.shape) for view in features]
    n_rows = shapes[0][:1] if shapes else ()
    if shapes != [(*n_rows, width) for width in widths]:
        raise InputError(
            f"`features` must be a list of (n, width) tensors of the widths {widths}, not of the "
            f"shapes {shapes}. Pool or flatten each network's output to one row a sample."
        )


def _check_presence(presence: Tensor, features: Sequence[Tensor]) -> None:
    expected = (len(features[0]), len(features))
    if presence.shape != expected:
        raise InputError(
            "`presence` must have a row for each sample and a column for each view, "
            f"{expected}, not {tuple(presence.shape)}."
        )
    if is_cheap_to_read(presence) and not ((presence >= 0) & (presence <= 1)).all():
        raise InputError("`presence` must hold booleans, or weights from 0 to 1.")
