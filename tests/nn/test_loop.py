import copy

import numpy as np
import pytest
import torch
from samples import blobs
from scipy import sparse

import manyview as mv
from manyview import baselines
from manyview.data.validate import make_view
from manyview.data.views import View
from manyview.device import choose_device
from manyview.messages import quietly
from manyview.nn.batches import ViewDataset
from manyview.nn.loop import Schedule, train
from manyview.nn.network import Network


class Recorder(Network):
    """Its one weight falls by the learning rate at each step of Adam."""

    def __init__(self):
        super().__init__()
        self.weight, self.batches = torch.nn.Parameter(torch.zeros(())), []

    def loss(self, batch, state):
        self.batches.append(batch.rows.tolist())
        return {"weight": self.weight * 1, "progress": torch.tensor(state.progress)}


def feed_of(values):
    return ViewDataset([make_view("a", values)], [View.dense], torch.device("cpu"))


def test_an_epoch_shows_every_row_once_and_has_no_batch_of_one():
    network = Recorder()
    train(network, feed_of(np.eye(9)), Schedule(1, 0, 4, 0.1), seed=0, verbose=False)
    assert [len(rows) for rows in network.batches] == [3, 3, 3]
    assert sorted(np.concatenate(network.batches)) == list(range(9))


def test_the_history_has_each_term_and_the_rate_decays_every_ten_epochs():
    history = train(Recorder(), feed_of(np.eye(2)), Schedule(20, 0, 2, 1.0, decay=0.5), 0, False)
    assert np.diff(history["weight"]) == pytest.approx([-1] * 10 + [-0.5] * 9, abs=1e-4)
    assert history["progress"] == pytest.approx(np.arange(1, 21) / 20)
    assert history["total"] == pytest.approx(np.add(history["weight"], history["progress"]))


@pytest.mark.parametrize(("rows", "epochs"), [(150, 613), (1600, 500), (1_000_000, 20)])
def test_the_length_of_training_follows_the_size_of_the_data(rows, epochs):
    assert Schedule("auto", 50, 400, 1e-3).n_epochs(rows) == epochs


def test_a_limit_on_rows_draws_each_epoch_anew_unless_the_epochs_are_given():
    dataset = feed_of(np.arange(100.0)[:, None])
    limited, told = Recorder(), Recorder()
    train(limited, dataset, Schedule("auto", 3, 4, 0.1, max_rows=4), seed=0, verbose=False)
    train(told, dataset, Schedule(1, 3, 4, 0.1, max_rows=4), seed=0, verbose=False)
    assert [len(rows) for rows in limited.batches] == [4] * 6
    assert len(set(np.concatenate(limited.batches))) > 16
    assert sorted(np.concatenate(told.batches)) == list(range(100))


def test_an_unused_weight_decays_to_zero_and_not_to_a_slow_subnormal_number():
    class Idle(Network):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.linspace(0.01, 0.1, 50))

        def loss(self, batch, state):
            return {"first": (self.weight[0] - 1) ** 2}

    network = Idle()
    train(network, feed_of(np.eye(40)), Schedule(50, 0, 1, 3e-3, 1e-4), seed=0, verbose=False)
    assert network.weight[0].item() == pytest.approx(1, abs=0.01)
    assert not network.weight[1:].any()


def test_a_wide_sparse_view_gives_the_batches_of_its_dense_twin():
    values = sparse.random_array((20, 300), density=0.1, random_state=0)
    rows = torch.tensor([7, 2, 11])
    assert feed_of(values)[rows].views[0].equal(feed_of(values.toarray())[rows].views[0])


def test_a_loss_that_blows_up_is_a_clear_error():
    with pytest.raises(mv.TrainingError, match=r"term '\w+' became .* Lower `learning_rate`"):
        mv.IMCClusterer(3, learning_rate=1e6, epochs=20, random_state=0).fit(blobs()[0])


@pytest.mark.parametrize("name", ["ECMLClassifier", "CompleterClusterer"])
def test_training_is_in_float32_whatever_the_caller_has_set(name, request):
    def history():
        model = getattr(baselines, name)(epochs=2, random_state=0)
        if "n_clusters" in model.get_params():
            model.set_params(n_clusters=3)
        return model.fit(*blobs(30)).history_

    plain = history()
    with torch.autocast("cpu", torch.bfloat16):
        assert history() == plain
    request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
    torch.set_default_dtype(torch.float64)  # in which the first weights are another draw
    assert history()["total"] == pytest.approx(plain["total"], rel=0.1)


def test_a_device_that_is_not_there_is_a_clear_error():
    with pytest.raises(mv.InputError, match="no CUDA device 'cuda:99'"):
        choose_device("cuda:99")


class Leaper(Recorder):
    """Its loss is the given one of each epoch, and its weight counts the epochs down."""

    def __init__(self, losses):
        super().__init__()
        self.losses = losses

    def loss(self, batch, state):
        return {"given": self.weight - self.weight.detach() + self.losses[state.epoch]}


class Keeper:
    """Has the snapshot that it was offered after the fifth epoch."""

    snapshot = None

    def last(self):
        return self.snapshot

    def offer(self, take):
        if len(take().history["total"]) == 5:
            self.snapshot = copy.deepcopy(take())


@pytest.mark.parametrize(
    ("losses", "roll_back", "epochs_kept"),
    [
        ([9, 1, 5, 3, 4, 7], True, 3),
        ([9, 1, 5, 3, 4, 7], False, 6),
        ([9, 1, 5, 3, 90, 5], True, 6),
    ],
)
def test_only_training_that_ends_in_a_spike_rolls_back_also_when_resumed(
    losses, roll_back, epochs_kept
):
    schedule, keeper = Schedule(6, 0, 2, 1.0, roll_back=roll_back), Keeper()
    for _ in ("unbroken", "resumed"):
        network = Leaper(losses)
        history = train(network, feed_of(np.eye(2)), schedule, 0, False, checkpointer=keeper)
        assert history["total"] == losses
        assert network.weight.item() == pytest.approx(-epochs_kept, abs=1e-4)


def test_a_model_that_ends_diverged_is_refused():
    with pytest.raises(mv.TrainingError, match="diverged: the loss rose from 2 to 5e"):
        train(Leaper([2, 1, 1, 1, 90, 5000]), feed_of(np.eye(2)), Schedule(6, 0, 2, 1.0), 0, False)


@pytest.mark.parametrize(
    ("losses", "roll_back"),
    [
        ([2, 1, 1, 1, 90, 5000], True),
        ([2, 1, 1, 5000, 90, 1], False),
        ([0, 0, 0, 20, 20, 20], False),
    ],
)
def test_a_rise_that_is_undone_or_small_is_no_divergence(losses, roll_back):
    schedule = Schedule(6, 0, 2, 1.0, roll_back=roll_back)
    with quietly():
        history = train(Leaper(losses), feed_of(np.eye(2)), schedule, 0, False)
    assert history["total"] == losses
