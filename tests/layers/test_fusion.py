"""What `HierarchicalFusion` promises to someone who puts it on their own networks."""

import pytest
import torch
from reference import gtmc as plain
from torch.nn import functional as F
from torch.testing import assert_close

from manyview import InputError
from manyview.layers import HierarchicalFusion
from manyview.layers.gtmc import GTMCNetwork
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState

WIDTHS, N, K = [5, 3, 7], 11, 4
LABELS = torch.arange(N) % K
PRESENCE = torch.ones(N, 3, dtype=torch.bool)
PRESENCE[:6, 1] = PRESENCE[4:8, 0] = PRESENCE[5] = False  # row 5 has no view

each_form = pytest.mark.parametrize(
    "form",
    [{}, {"attention": "printed"}, {"intra_view": False}, {"attention": None}],
    ids=["default", "printed", "v1", "v2"],
)


def head_and_features(dtype=torch.float64, widths=WIDTHS, size=8, **form):
    generator = torch.Generator().manual_seed(0)
    weights = {"gamma": 0.7, "delta": 1.3, "eta": 0.1}
    head = HierarchicalFusion(widths, K, size, **weights, **form, generator=generator)
    for parameter in head.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    features = [torch.randn(N, width, generator=generator).to(dtype) for width in widths]
    return head.to(dtype).eval(), [view.requires_grad_() for view in features]


def loss_and_gradients(head, features, presence=PRESENCE, labels=LABELS):
    """The gradients are those of every weight, none of which may be unused, and every view."""
    loss = head.loss(head(features, presence), labels, 0.06)
    return loss, torch.autograd.grad(loss, [*head.parameters(), *features])


@each_form
@pytest.mark.parametrize(
    ("widths", "size"), [([5], 8), ([5, 3], 8), ([5, 3, 7, 2], 8), ([5, 3], 30)]
)
def test_the_tuned_loss_is_the_papers_in_value_and_gradient(widths, size, form):
    """With more features than rows, the matrix products are taken in another order."""
    head, features = head_and_features(torch.float64, widths, size, **form)
    tuned = head.loss_terms(head(features), LABELS, progress=0.06)
    expected = plain.loss(head, features, LABELS, kl_weight=0.6)
    assert_close(tuned, dict.fromkeys(tuned, torch.zeros(()).double()) | expected)
    gradients = [
        torch.autograd.grad(sum(terms.values()), head.parameters(), materialize_grads=True)
        for terms in (tuned, expected)
    ]
    assert_close(*gradients)


def test_the_outputs_are_one_opinion_and_an_absent_view_has_no_evidence():
    head, features = head_and_features()
    output = head(features, PRESENCE)
    strength = (output.evidence + 1).sum(1)
    assert_close(output.probability, (output.evidence + 1) / strength[:, None])
    assert_close(output.uncertainty, K / strength)
    assert output.uncertainty[5] == 1
    assert output.view_evidence.shape == (3, N, K)
    assert (output.view_evidence.sum(2) > 0).equal(PRESENCE.T)


@each_form
@pytest.mark.parametrize("junk", [torch.nan, torch.inf, 1e30])
def test_junk_in_an_absent_view_reaches_no_output_and_no_gradient(form, junk):
    head, features = head_and_features(torch.float32, **form)
    spoilt = [
        view.detach().where(has[:, None], junk).requires_grad_()
        for view, has in zip(features, PRESENCE.T, strict=True)
    ]
    assert_close(head(spoilt, PRESENCE), head(features, PRESENCE))
    loss, gradients = loss_and_gradients(head, spoilt)
    assert_close((loss, gradients), loss_and_gradients(head, features))
    assert not gradients[-2][:6].any()


@each_form
def test_a_row_without_any_view_does_not_count_in_the_loss(form):
    head, features = head_and_features(**form)
    rest = PRESENCE.any(1)
    without = head.loss(head([view[rest] for view in features], PRESENCE[rest]), LABELS[rest])
    assert_close(head.loss(head(features, PRESENCE), LABELS), without)
    loss, gradients = loss_and_gradients(head, features, torch.zeros(N, 3))
    assert loss.isfinite()
    assert not any(gradient.any() for gradient in gradients)


@each_form
def test_the_classifier_trains_on_the_heads_own_loss_whatever_fills_an_absent_view(form):
    head, features = head_and_features(torch.float32, **form)
    batch = Batch(features, PRESENCE.T.float().contiguous(), labels=LABELS)
    terms = GTMCNetwork(head).loss(batch, TrainState(0.06, torch.Generator()))
    loss = torch.stack(list(terms.values())).sum()
    gradients = torch.autograd.grad(loss, [*head.parameters(), *features])
    assert_close((loss, gradients), loss_and_gradients(head, features), atol=0, rtol=0)


def test_one_hot_labels_are_classes_and_smoothed_ones_are_not():
    head, features = head_and_features(torch.float32)
    one_hot = F.one_hot(LABELS).float()
    expected = loss_and_gradients(head, features)
    assert_close(loss_and_gradients(head, features, labels=one_hot), expected, atol=1e-5, rtol=0)
    smoothed = head.loss(head(features, PRESENCE), 0.6 * one_hot + 0.1, 0.06)
    assert abs(smoothed - expected[0]) > 0.01


@each_form
def test_the_first_and_second_derivatives_are_right(form):
    head, features = head_and_features(**form)

    def loss(*views):
        return head.loss(head(views, PRESENCE), LABELS)

    tight = {"fast_mode": True, "atol": 1e-8, "rtol": 1e-5}
    assert torch.autograd.gradcheck(loss, features, **tight)
    assert torch.autograd.gradgradcheck(loss, features, **tight)


def test_under_autocast_it_takes_half_precision_features_and_keeps_its_own_precision():
    head, features = head_and_features(torch.float32)
    halves = [view.bfloat16() for view in features]
    with torch.autocast("cpu", torch.bfloat16):
        loss = head.loss(head(halves, PRESENCE), LABELS, 0.06)
    found = loss, torch.autograd.grad(loss, [*head.parameters(), *halves])
    assert_close(found, loss_and_gradients(head, halves), atol=0, rtol=0)
    assert loss.dtype == torch.float32


@each_form
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_head_in_half_precision_comes_close(dtype, form):
    loss, gradients = loss_and_gradients(*head_and_features(dtype, **form))
    expected, expected_gradients = loss_and_gradients(*head_and_features(**form))
    assert loss.item() == pytest.approx(expected.item(), rel=0.01)
    flat = [torch.cat([x.flatten().double() for x in g]) for g in (gradients, expected_gradients)]
    assert F.cosine_similarity(*flat, dim=0) > 0.99


def test_dropout_acts_in_training_alone_and_follows_the_generator():
    head, features = head_and_features()

    def evidence(seed):
        return head(features, generator=torch.Generator().manual_seed(seed)).evidence

    assert evidence(0).equal(evidence(1))
    head.train()
    assert evidence(0).equal(evidence(0))
    assert not evidence(0).equal(evidence(1))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Guards may run slower on Python 3.13.0")
def test_the_head_and_its_loss_compile_to_one_graph():
    head, features = head_and_features(torch.float32)

    @torch.compile(fullgraph=True, backend="aot_eager")
    def compiled(features):
        return head.loss(head(features, PRESENCE), LABELS, 0.06)

    loss = compiled(features)
    found = loss, torch.autograd.grad(loss, [*head.parameters(), *features])
    assert_close(found, loss_and_gradients(head, features), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda head, x: head(x[:2]), r"widths \[5, 3, 7\]"),
        (lambda head, x: head([x[0][:3], *x[1:]]), r"shapes \[\(3, 5\), \(11, 3\)"),
        (lambda head, x: head([None, *x[1:]]), "pass zeros"),
        (lambda head, x: head(x, PRESENCE.T), r"\(11, 3\), not \(3, 11\)"),
        (lambda head, x: head(x, 2 * PRESENCE), "from 0 to 1"),
        (lambda head, x: head.loss(head(x), LABELS + 1), "from 1 to 4, but there are 4 classes"),
        (lambda head, x: head.loss(head(x), LABELS.float()), "whole numbers, or soft labels"),
        (lambda head, x: head.loss(head(x), LABELS, progress=7), "epoch / epochs"),
        (lambda *_: HierarchicalFusion([], K), "`widths` must"),
        (lambda *_: HierarchicalFusion(WIDTHS, 1), "`n_classes` must"),
        (lambda *_: HierarchicalFusion(WIDTHS, K, attention="none"), "`attention` must"),
    ],
)
def test_a_mistake_is_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(*head_and_features())


def test_presence_may_be_a_numpy_array():
    head, features = HierarchicalFusion([3, 2], 4).eval(), [torch.ones(2, 3), torch.ones(2, 2)]
    presence = torch.tensor([[True, False], [True, True]])
    assert torch.equal(head(features, presence.numpy()).evidence, head(features, presence).evidence)
