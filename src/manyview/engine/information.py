"""How much measuring one more view is expected to tell."""

import numpy as np
import torch
from sklearn.ensemble import ExtraTreesRegressor
from torch import Tensor

from manyview.data.matrices import Array, row_chunks
from manyview.data.sampling import subsample
from manyview.engine.conformal.calibration import CalibrationSet
from manyview.engine.fusion import Fusion
from manyview.outcomes.base import Outcome

MAX_DONORS, MAX_LENDERS = 1500, 300  # held-out rows that teach the forest; that lend their view
N_TREES, MIN_LEAF = 30, 12


def expected_information(
    fusion: Fusion,
    calibration: CalibrationSet,
    scores: Tensor,
    usable: Array,
    descriptors: list[Array],
    added: Array,
) -> Array:
    """(n,) the nats that the (V,) `added` views would bring to rows that can use `usable` ones.

    This is the expected divergence of the new answer from the present one (Lindley, 1956). Held-out
    rows show how those views move a score. Each lends its move to the row, as far as the row's
    `scores` make its outcome likely. A forest then learns, from the features that the rows have,
    where the gain is larger or smaller than that; it counts as far as it is right out of bag.
    """
    pattern = next(calibration.patterns((usable | added)[None]))
    has = np.flatnonzero(pattern.presence[:, added].any(1).numpy())
    if not len(donors := subsample(has, MAX_DONORS)):
        return np.zeros(len(scores))
    views, presence, y = pattern.scores[donors], pattern.presence[donors], pattern.y[donors]
    before, after = (fusion(views, p).mixture for p in (presence * torch.tensor(~added), presence))
    lenders = slice(None, None, len(donors) // MAX_LENDERS + 1)
    moves, outcomes = (after - before)[lenders], y[lenders]
    gain, own = (_lent(fusion.outcome, each.float(), moves, outcomes) for each in (scores, before))
    if calibration.descriptors is None or not usable.any() or len(donors) < 4 * MIN_LEAF:
        return gain
    shown = np.flatnonzero(usable)
    known = np.column_stack(
        [own, *(calibration.descriptors[v][pattern.held_out[donors]] for v in shown)]
    )
    residual = divergence(fusion.outcome, after, before).numpy() - own
    forest = ExtraTreesRegressor(
        N_TREES, min_samples_leaf=MIN_LEAF, bootstrap=True, oob_score=True, random_state=0
    )
    foretold = forest.fit(known, residual).oob_prediction_ - residual.mean()
    trust = np.clip(foretold @ residual / max(foretold @ foretold, 1e-12), 0, 1)
    change = forest.predict(np.column_stack([gain, *(descriptors[v] for v in shown)]))
    return (gain + trust * (change - residual.mean())).clip(0)


def divergence(outcome: Outcome, new: Tensor, old: Tensor) -> Tensor:
    """KL(new ‖ old), which in an exponential family is A(old) - A(new) - ∇A(new) · (old - new)."""
    with torch.inference_mode(False), torch.enable_grad():
        new = new.detach().clone().requires_grad_()
        (slope,) = torch.autograd.grad((own := outcome.log_partition(new)).sum(), new)
    found = outcome.log_partition(old) - own - (slope * (old - new)).sum(-1)
    return found.detach().clamp_min(0)


def _lent(outcome: Outcome, scores: Tensor, moves: Tensor, y: Tensor) -> Array:
    by_chance, gains = outcome.log_loss(0 * moves, y), []
    for rows in row_chunks(len(scores), moves.numel()):
        now = scores[rows, None].expand(-1, *moves.shape)
        weights = (by_chance - outcome.log_loss(now, y)).softmax(1)
        gains.append((weights * divergence(outcome, now + moves, now)).sum(1))
    return torch.cat(gains).double().numpy()
