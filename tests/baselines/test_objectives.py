"""Each rival's loss against a plain transcription of its paper."""

from itertools import combinations, permutations

import pytest
import torch
from reference import opinions as plain
from torch import distributions
from torch.nn import functional as F
from torch.testing import assert_close

from manyview.baselines.cmib import CMIBNetwork
from manyview.baselines.completer import CompleterNetwork, contrast
from manyview.baselines.cpm import CPMNetwork
from manyview.baselines.divide import DIVIDENetwork
from manyview.baselines.dmvae import DMVAENetwork
from manyview.baselines.dua import DUANetwork
from manyview.baselines.ecml import ECMLNetwork
from manyview.baselines.edl import EDLNetwork
from manyview.baselines.fuml import FUMLNetwork
from manyview.baselines.mib import MIBNetwork
from manyview.baselines.tmc import TMCNetwork
from manyview.nn.batches import Batch
from manyview.nn.gaussian import Gaussian
from manyview.nn.network import TrainState
from manyview.opinions.opinion import Opinion

WIDTHS, N, K = [5, 3, 4], 12, 3
LABELS = torch.arange(N) % K


def seeded():
    return torch.Generator().manual_seed(0)


VIEWS = torch.randn(N, sum(WIDTHS), generator=seeded()).double().split(WIDTHS, 1)
BATCH = Batch(VIEWS, torch.ones(3, N).double(), torch.arange(N), LABELS)


def shaken(network):
    generator = seeded()
    for parameter in network.parameters():
        parameter.data.normal_(0, 0.5, generator=generator)
    return network.double()


def loss(network):
    return network.loss(BATCH, TrainState(1.0, seeded()))


def evidence(network):
    return [F.softplus(head(x)) for head, x in zip(network.heads.layers, VIEWS, strict=True)]


def classification(of_view):
    return plain.dirichlet_loss(of_view, LABELS, 1.0).mean()


def normal(gaussian):
    return distributions.Normal(gaussian.mean, (gaussian.log_variance / 2).exp())


def test_edl_is_one_head_on_the_views_side_by_side():
    network = shaken(EDLNetwork(WIDTHS, K, seeded()))
    weight = torch.cat([head.weight for head in network.heads.layers], dim=1)
    bias = sum(head.bias for head in network.heads.layers)
    expected = classification(F.softplus(F.linear(torch.cat(VIEWS, 1), weight, bias)))
    assert sum(loss(network).values()).item() == pytest.approx(expected.item(), abs=1e-4)


def test_tmc_sums_the_losses_of_the_views_and_of_dempsters_rule():
    network = shaken(TMCNetwork(WIDTHS, K, seeded()))
    a, b, c = evidence(network)
    expected = sum(map(classification, [a, b, c, plain.dempster(plain.dempster(a, b), c)]))
    assert sum(loss(network).values()).item() == pytest.approx(expected.item(), abs=1e-4)


def test_ecml_averages_the_evidence_and_pays_for_conflict():
    network = shaken(ECMLNetwork(WIDTHS, K, 0.7, seeded()))
    local = evidence(network)
    conflict = sum(plain.conflict(*pair).mean() for pair in permutations(local, 2)) / 2
    expected = sum(map(classification, [*local, sum(local) / 3])) / 4 + 0.7 * conflict
    assert sum(loss(network).values()).item() == pytest.approx(expected.item(), abs=1e-4)


def test_cpms_hinge_leaves_each_code_out_of_its_own_class():
    network = shaken(CPMNetwork(WIDTHS, N, K, 4, 2.0, seeded()))
    network.labels.copy_(LABELS)
    codes, hinges = network.codes, []
    for i, label in enumerate(LABELS.tolist()):
        others = torch.arange(N) != i
        alike = [(codes[others & (k == LABELS)] @ codes[i]).mean() for k in range(K)]
        hinges.append(F.relu(1 + max(alike[:label] + alike[label + 1 :]) - alike[label]))
    assert_close(loss(network)["structure"], 2 * torch.stack(hinges).mean())


def test_dua_ends_on_the_gaussian_likelihood():
    network = shaken(DUANetwork(WIDTHS, N, K, [4, 6], False, seeded()))
    by_view = zip(
        network.means(network.codes), network.log_variances(network.codes), VIEWS, strict=True
    )
    expected = sum(2 * F.gaussian_nll_loss(mean, x, spread.exp()) for mean, spread, x in by_view)
    assert_close(loss(network)["reconstruction"], expected)


def test_dua_by_angle_ignores_the_length_of_a_code():
    network = shaken(DUANetwork(WIDTHS, N, K, [4, 6], True, seeded()))
    network.labels.copy_(torch.arange(N) % K)
    assert_close(network.classify(0.1 * network.codes), network.classify(network.codes))


def test_mib_pays_the_symmetric_divergence_of_every_two_views():
    network = shaken(MIBNetwork(WIDTHS, K, [6, 2], 0.3, seeded()))
    codes = [normal(Gaussian.from_output(output)) for output in network.encoders(VIEWS)]
    kl = distributions.kl_divergence
    expected = [(kl(p, q) + kl(q, p)).sum(1).mean() / 2 for p, q in combinations(codes, 2)]
    assert_close(loss(network)["divergence"], 0.3 * sum(expected) / 3)


def test_dmvaes_prior_is_a_mixture_of_gaussians():
    network = shaken(DMVAENetwork(WIDTHS, K, [6, 2], 1.0, 0.5, seeded()))
    posterior = network.posterior(BATCH)
    z, prior = posterior.sample(seeded()), network.cluster_logits.softmax(0)
    components = normal(Gaussian(network.centres, network.log_variances))
    q = F.normalize(prior * components.log_prob(z[:, None]).sum(2).exp(), p=1)
    within = distributions.kl_divergence(normal(posterior[:, None]), components).sum(2)
    assert_close(loss(network)["prior"], (q * (within + (q / prior).log())).sum(1).mean())


def test_completers_contrast_is_information_plus_nine_times_the_entropies():
    first, second = (view[:, :3].softmax(1) for view in VIEWS[:2])
    joint = (first.T @ second + second.T @ first) / (2 * N)
    margin = joint.sum(0)
    information = (joint * (joint / margin.outer(margin)).log()).sum()
    expected = -(information - 9 * 2 * (margin * margin.log()).sum())
    assert_close(contrast(first[None], second[None], BATCH.presence[:1])[0], expected)


def assert_same_loss_and_gradients(found, expected, network):
    weights = [weight for weight in network.parameters() if weight.requires_grad]
    assert_close(found, expected)
    gradients = (torch.autograd.grad(x, weights, materialize_grads=True) for x in (found, expected))
    assert_close(*gradients)


def fuzzy_credibility(m, label=None):
    rivals = [torch.cat([m[:k], m[k + 1 :]]).max() for k in range(K)]
    if label is not None:
        rivals = [rivals[k] if k == label else m[label] for k in range(K)]
    return (m + 1 - torch.stack(rivals)) / 2


def fuzzy_uncertainty(m):
    c = fuzzy_credibility(m)
    return -(c * c.log2() + (1 - c) * (1 - c).log2()).mean()


def fuzzy_memberships(network, row):
    """Those of one row's views, and last their fusion."""
    local = []
    for of_view, view in zip(network.networks, VIEWS, strict=True):
        first, second = of_view.hidden
        a = of_view.output(second(first(view[row]).relu()).relu())
        local.append((a / a.abs().pow(3).sum() ** (1 / 3)).relu())
    trust = []
    for m in local:
        conflict = sum(1 - F.cosine_similarity(m, w, 0) for w in local if w is not m) / 2
        trust.append((1 - fuzzy_uncertainty(m)) * (1 - conflict))
    return [*local, torch.stack(trust).softmax(0) @ torch.stack(local)]


def test_fuml_sums_the_cross_entropy_of_the_credibilities_of_the_views_and_their_fusion():
    network = shaken(FUMLNetwork(WIDTHS, K, None, seeded())).eval()
    expected = 0
    for row, label in enumerate(LABELS):
        truth = F.one_hot(label, K).double()
        for m in fuzzy_memberships(network, row):
            expected += F.binary_cross_entropy(fuzzy_credibility(m, label), truth, reduction="sum")
    assert_same_loss_and_gradients(sum(loss(network).values()), expected / N, network)


def test_fumls_opinion_has_its_uncertainty_and_its_most_credible_class():
    network = shaken(FUMLNetwork(WIDTHS, K, None, seeded())).eval()
    opinion = Opinion.from_evidence(network.evidence(BATCH).overall)
    for row in range(N):
        fused = fuzzy_memberships(network, row)[-1]
        assert_close(opinion.uncertainty[row], fuzzy_uncertainty(fused))
        assert opinion.probability()[row].argmax() == fuzzy_credibility(fused).argmax()


@pytest.mark.parametrize("progress", [0.5, 0.6])
def test_divide_contrasts_within_views_and_across_every_ordered_pair(progress):
    network = shaken(DIVIDENetwork(WIDTHS, K, [6, 6, 4], seeded())).eval()
    z, k = network.encoders(VIEWS), network.slow_encoders(VIEWS)
    g = network.predictors(z)

    def entropy(a, b):
        target = torch.eye(N).double()
        if progress > 0.5:
            kernel = (-torch.cdist(F.normalize(b), F.normalize(b)).square() / 0.1).exp()
            target = (target + (kernel / kernel.sum(1, keepdim=True)).matrix_power(5)) / 2
        return -(target * (F.cosine_similarity(a[:, None], b, 2) / 0.5).log_softmax(1)).mean()

    expected = sum(entropy(z[v], k[v]) for v in range(3))
    expected += sum(entropy(g[v], k[w]) for v, w in permutations(range(3), 2))
    found = sum(network.loss(BATCH, TrainState(progress, seeded())).values())
    assert_same_loss_and_gradients(found, expected / 2, network)


def test_divide_fills_a_missing_code_with_the_other_views_prediction():
    network = shaken(DIVIDENetwork(WIDTHS[:2], K, [6, 4], seeded())).eval()
    k = network.slow_encoders(VIEWS[:2])
    k[1] = network.predictors(k)[0]
    expected = torch.cat([F.normalize(g) for g in network.predictors(k)], dim=1)
    presence = torch.tensor([[1.0], [0.0]]).double().expand(2, N)
    assert_close(network.embed(Batch(VIEWS[:2], presence)), expected)


@pytest.mark.parametrize(
    "make",
    [
        lambda: TMCNetwork(WIDTHS, K, seeded()),
        lambda: ECMLNetwork(WIDTHS, K, 0.7, seeded()),
        lambda: CPMNetwork(WIDTHS, N, K, 4, 2.0, seeded()),
        lambda: DUANetwork(WIDTHS, N, K, [4, 6], False, seeded()),
        lambda: DMVAENetwork(WIDTHS, K, [6, 2], 1.0, 0.5, seeded()),
        lambda: MIBNetwork(WIDTHS, K, [6, 2], 0.3, seeded()),
        lambda: CMIBNetwork(WIDTHS, K, [6, 2], 0.3, seeded()),
        lambda: CompleterNetwork(WIDTHS, K, [6, 6, 2], seeded()),
        lambda: FUMLNetwork(WIDTHS, K, [6], seeded()),
    ],
    ids=["tmc", "ecml", "cpm", "dua", "dmvae", "mib", "cmib", "completer", "fuml"],
)
def test_an_absent_view_reaches_no_loss_term(make):
    network, presence = shaken(make()), torch.ones(3, N).double()
    presence[0, :3] = presence[1, 5::2] = 0
    filled = [view + 50 * (1 - has[:, None]) for view, has in zip(VIEWS, presence, strict=True)]
    losses = (
        network.loss(Batch(views, presence, BATCH.rows, LABELS), TrainState(1.0, seeded()))
        for views in (VIEWS, filled)
    )
    assert_close(*losses)


def test_a_missing_view_is_copied_from_the_last_row_that_has_it():
    presence = torch.tensor([[0.0, 1, 0, 0.5, 0], [1, 1, 1, 1, 1]])
    gappy, whole = Batch([torch.arange(5.0)[:, None]] * 2, presence).hot_deck()
    assert gappy.flatten().tolist() == [3, 1, 1, 3, 3]
    assert whole.flatten().tolist() == [0, 1, 2, 3, 4]
