from functools import reduce

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from reference import opinions as plain
from torch.distributions import Dirichlet, kl_divergence
from torch.testing import assert_close

from manyview import InputError
from manyview.opinions import Opinion, conflict_matrix, dempster, dirichlet_loss
from manyview.opinions.conflict import conflict_loss
from manyview.opinions.fast_loss import fast_dirichlet_loss
from manyview.opinions.fusion import presence_mean
from manyview.opinions.losses import annealed_kl_weight


@st.composite
def evidence(draw, n_views=3):
    """(V, 5, K) evidence that spans several orders of magnitude."""
    generator = torch.Generator().manual_seed(draw(st.integers(0, 2**31)))
    shape = (n_views, 5, draw(st.integers(2, 12)))
    return (3 * torch.randn(shape, generator=generator, dtype=torch.float64)).exp()


def everywhere(values):
    return values.new_ones(values.shape[:2])


def assert_same_with_gradients(fast, slow, argument, tolerance):
    assert_close(fast, slow, atol=tolerance, rtol=tolerance)
    upstream = torch.linspace(-1, 1, fast.numel(), dtype=fast.dtype).view_as(fast)
    gradients = [torch.autograd.grad(value, argument, upstream)[0] for value in (fast, slow)]
    assert_close(*gradients, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize(
    ("amounts", "uncertainty"), [([19, 1, 1], 0.125), ([1, 1, 1], 0.5), ([4, 4, 4], 0.2)]
)
def test_the_papers_worked_examples(amounts, uncertainty):
    opinion = Opinion.from_evidence(torch.tensor(amounts, dtype=torch.float64))
    assert opinion.uncertainty.item() == pytest.approx(uncertainty)
    assert opinion.probability()[0].item() == pytest.approx((amounts[0] + 1) / (sum(amounts) + 3))


@given(evidence())
def test_belief_and_uncertainty_sum_to_one(e):
    opinion = Opinion.from_evidence(e)
    assert_close(opinion.belief.sum(-1) + opinion.uncertainty, everywhere(e))


@given(evidence())
def test_dempster_in_closed_form_is_the_rule_applied_pair_by_pair(e):
    assert_close(dempster(e), reduce(plain.dempster, e), rtol=1e-5, atol=1e-9)


@given(evidence(n_views=2))
def test_conflictive_aggregation_is_the_mean_of_the_evidence(e):
    assert_close(presence_mean(e, everywhere(e)), plain.conflictive_aggregation(*e))


@pytest.mark.parametrize("fuse", [presence_mean, dempster])
@given(e=evidence())
def test_an_absent_view_has_no_say(fuse, e):
    presence = everywhere(e)
    presence[0] = 0
    assert_close(fuse(e, presence), fuse(e[1:], presence[1:]))
    assert not fuse(e, 0 * presence).any()


@given(evidence())
def test_the_conflict_matrix_follows_the_formula(e):
    expected = torch.stack([torch.stack([plain.conflict(a, b) for b in e], 1) for a in e], 1)
    assert_close(conflict_matrix(Opinion.from_evidence(e)), expected)


@given(evidence())
def test_the_conflict_loss_follows_the_formula_in_value_and_gradient(e):
    e.requires_grad_()
    pairs = e.new_tensor([[1, -1, 0], [0, 1, -1]])
    expected = torch.stack([plain.conflict(e[0], e[1]), plain.conflict(e[1], e[2])])
    assert_same_with_gradients(conflict_loss(e, pairs), expected, e, 1e-9)


@given(evidence(), st.floats(0, 1))
def test_the_dirichlet_loss_follows_the_formula_in_value_and_gradient(e, kl_weight):
    e.requires_grad_()
    labels = torch.arange(5) % e.shape[-1]
    expected = torch.stack([plain.dirichlet_loss(view, labels, kl_weight) for view in e])
    assert_same_with_gradients(dirichlet_loss(e, labels, kl_weight), expected, e, 1e-7)


def value_and_derivatives(loss, e, labels):
    """The loss, its gradient as training takes it, and the gradient of that gradient's square."""
    e = e.detach().requires_grad_()
    value = loss(e, labels, 0.7)
    (gradient,) = torch.autograd.grad(value.sum(), e, retain_graph=True)
    (again,) = torch.autograd.grad(value.sum(), e, create_graph=True)
    return value, gradient, torch.autograd.grad(again.square().sum(), e)[0]


@pytest.mark.parametrize("loss", [dirichlet_loss, fast_dirichlet_loss])
@given(e=evidence())
def test_in_float32_the_loss_and_two_derivatives_are_those_of_float64(loss, e):
    labels = torch.arange(5) % e.shape[-1]
    found = value_and_derivatives(loss, e.float(), labels)
    expected = value_and_derivatives(dirichlet_loss, e, labels)
    assert_close(found, expected, atol=1e-4, rtol=1e-4, check_dtype=False)


SPREAD = torch.tensor([[0.0, 0.3, 2.0], [7.0, 40.0, 1e-3], [98.0, 150.0, 3000.0]]).double()
SOFT = torch.tensor([[0.7, 0.2, 0.1], [0.0, 0.5, 0.5], [1.0, 0.0, 0.0]]).double()


@pytest.mark.parametrize("labels", [torch.tensor([2, 0, 1]), SOFT], ids=["hard", "soft"])
def test_the_dirichlet_loss_passes_gradcheck_and_gradgradcheck(labels):
    arguments = SPREAD.clone().requires_grad_(), labels, 0.7
    assert torch.autograd.gradcheck(dirichlet_loss, arguments, atol=1e-6)
    assert torch.autograd.gradgradcheck(dirichlet_loss, arguments, atol=1e-6)


def test_soft_labels_weigh_the_classes_and_leave_the_rest_of_the_evidence_misleading():
    alpha, flat = SPREAD + 1, Dirichlet(torch.ones(3).double())
    cross_entropy = (SOFT * (alpha.sum(1, keepdim=True).digamma() - alpha.digamma())).sum(1)
    kl = kl_divergence(Dirichlet(SOFT + (1 - SOFT) * alpha), flat)
    assert_close(dirichlet_loss(SPREAD, SOFT, 0.7), cross_entropy + 0.7 * kl)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_evidence_in_half_precision_is_scored_in_float32(dtype):
    e, labels = SPREAD.to(dtype), torch.tensor([2, 0, 1])
    found = value_and_derivatives(dirichlet_loss, e, labels)
    expected = value_and_derivatives(dirichlet_loss, e.double(), labels)
    assert_close(found[0], expected[0].float(), atol=1e-4, rtol=0)
    assert_close(found[1], expected[1].to(dtype))


def test_dempster_ignores_nan_in_an_absent_view():
    e = torch.stack([SPREAD, SPREAD * torch.nan]).requires_grad_()
    fused = dempster(e, torch.tensor([[True] * 3, [False] * 3]))
    assert_close(fused, SPREAD)
    assert torch.autograd.grad(fused.sum(), e)[0].isfinite().all()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: dirichlet_loss(SPREAD, torch.tensor([0, 1, -100])), "from -100 to 1"),
        (lambda: dirichlet_loss(SPREAD, SOFT[:, :2]), r"soft labels of shape \(3, 3\)"),
        (lambda: dirichlet_loss(SPREAD, SOFT > 0), "sum to one"),
        (lambda: dirichlet_loss(SPREAD, 2 * SOFT - 1 / 3), "must hold probabilities"),
        (lambda: dirichlet_loss(SPREAD[0], torch.tensor(0)), "For one sample"),
        (lambda: dempster(SPREAD[None], torch.ones(3, 1)), "views first"),
        (lambda: conflict_matrix(SPREAD[None]), "from_evidence"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("amount", [0.0, 1e-30, 1e12])
@pytest.mark.parametrize("score", [dirichlet_loss, fast_dirichlet_loss])
def test_losses_stay_finite_in_float32_at_the_extremes(score, amount):
    e = torch.full((2, 1, 3), amount, requires_grad=True)
    loss = score(e, torch.tensor([0]), 1.0) + conflict_loss(e, torch.tensor([[1.0, -1]]))
    assert loss.isfinite().all()
    assert torch.autograd.grad(loss.sum(), e)[0].isfinite().all()


def test_the_kl_weight_is_the_epoch_over_fifty_in_five_hundred_epochs():
    weights = [annealed_kl_weight(epoch / 500) for epoch in (1, 25, 50, 400)]
    assert weights == pytest.approx([0.02, 0.5, 1, 1])
