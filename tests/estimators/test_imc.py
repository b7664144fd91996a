import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from reference import imc as plain
from samples import as_table, blobs, cluster_accuracy
from sklearn.metrics import r2_score
from torch.testing import assert_close

import manyview as mv
from manyview.layers.embedding import sharpen, student_t
from manyview.layers.imc import IMCNetwork, Objective
from manyview.nn.batches import Batch
from manyview.nn.network import TrainState

VIEWS, LABELS = blobs(150)


def seeded():
    return torch.Generator().manual_seed(0)


def randn(*shape, generator):
    return torch.randn(shape, generator=generator, dtype=torch.float64)


def test_assignments_and_their_target_follow_equation_11():
    z, centres = randn(12, 4, generator=seeded()).split([9, 3])
    q = student_t(z, centres).exp()
    assert_close(q, plain.assignment(z, centres))
    assert_close(sharpen(q), plain.target(q))


def test_the_tuned_loss_is_the_papers_in_value_and_gradient():
    generator, widths = seeded(), [5, 3, 7]
    network = IMCNetwork(
        widths, 3, [8, 6], 4, Objective(2.0, 0.7, 1.3, 0.0, 0.0), generator
    ).double()
    network.centres.data = randn(3, 4, generator=generator)
    network.target = randn(9, 3, generator=generator).softmax(1)
    views = [randn(9, width, generator=generator) for width in widths]

    batch = Batch(views, torch.ones(3, 9).double(), rows=torch.arange(9))
    tuned = network.loss(batch, TrainState(1.0, seeded()))
    replay = seeded()
    noise = randn(3, 9, 4, generator=replay), randn(9, 4, generator=replay)
    expected = plain.loss(network, views, network.target, *noise)
    assert_close(tuned, expected)
    assert_close(
        *(torch.autograd.grad(sum(t.values()), network.parameters()) for t in (tuned, expected))
    )


def test_an_absent_view_reaches_no_loss_term():
    generator, widths = seeded(), [5, 3]
    network = IMCNetwork(widths, 3, [8], 4, Objective(2.0, 0.7, 1.3, 0.5, 0.0), generator).double()
    views = [randn(9, width, generator=generator) for width in widths]
    batch = Batch(views, torch.ones(2, 9).double(), rows=torch.arange(9))
    batch.presence[1, :6] = 0
    before = network.loss(batch, TrainState(1.0, seeded()))
    batch.views[1][:6] = 50.0
    assert_close(network.loss(batch, TrainState(1.0, seeded())), before)


@pytest.mark.parametrize(
    ("weight", "term"), [("beta", "information_shift"), ("gamma", "clustering")]
)
def test_each_ablation_drops_its_term_and_still_clusters(weight, term):
    model = mv.IMCClusterer(3, epochs=30, random_state=0, **{weight: 0}).fit(VIEWS)
    assert not any(model.history_[term])
    assert cluster_accuracy(LABELS, model.labels_) > 0.95


def test_the_printed_sizes_and_schedule_are_reachable():
    model = mv.IMCClusterer(
        3,
        hidden=(500, 500, 1024),
        latent_dim=256,
        pretraining=0,
        view_dropout=0,
        scaling="minmax",
        learning_rate=1e-3,
        learning_rate_decay=0.9,
        epochs=2,
    ).fit(VIEWS)
    assert model.transform(VIEWS).shape == (150, 256)
    assert all(model.history_["clustering"])


def test_samples_that_lack_views_join_their_own_clusters():
    views = {name: frame.drop(frame.index[v::4]) for v, (name, frame) in enumerate(VIEWS.items())}
    model = mv.IMCClusterer(3, epochs=60, random_state=0).fit(views)
    table = model.assign(views)
    assert_array_equal(table["cluster"], model.labels_)
    assert cluster_accuracy(LABELS[table["sample"]], model.labels_) > 0.95


@pytest.mark.parametrize("scaling", ["balanced", "standard"])
def test_reconstruct_fills_in_a_missing_view_in_its_own_units(scaling):
    views = VIEWS | {"rna": 1000 + 50 * VIEWS["rna"]}
    model = mv.IMCClusterer(3, scaling=scaling, epochs=80, random_state=0).fit(views)
    table = as_table(views)
    filled = model.reconstruct(table.drop(columns=table.columns[:6]))
    assert filled.columns.equals(table.columns)
    assert_allclose(filled.iloc[:, 6:], table.iloc[:, 6:])
    scores = [
        r2_score(views["rna"], estimate, multioutput="variance_weighted")
        for estimate in (filled.iloc[:, :6], views["rna"].groupby(LABELS).transform("mean"))
    ]
    assert scores[0] > scores[1] - 0.1  # the class means are the best that can be known


def test_reconstruct_corrects_batches():
    model, table = mv.IMCClusterer(3, epochs=1, random_state=0).fit(VIEWS), as_table(VIEWS)
    filled = model.reconstruct(table + 10, batches=["new"] * len(table))
    assert_allclose(filled.mean(), table.mean(), atol=0.5)


def test_more_clusters_than_samples_are_refused():
    with pytest.raises(mv.InputError, match="Cannot find 9 clusters in 5 samples"):
        mv.IMCClusterer(9).fit([np.eye(5), np.eye(5)])


def test_codes_that_collapse_into_their_prior_get_a_warning():
    views, _ = blobs(300)
    with pytest.warns(mv.ManyviewWarning, match="collapsed"):
        mv.IMCClusterer(3, reconstruction=0.01, epochs=60, random_state=0).fit(views)
