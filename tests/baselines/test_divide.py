"""What DIVIDE's training does beside its loss."""

import pytest
from samples import blobs
from torch.testing import assert_close

import manyview as mv
from manyview.baselines import DIVIDEClusterer

VIEWS, _ = blobs()


def fitted(views, epochs):
    settings = {"hidden": (8, 8), "latent_dim": 4, "scaling": "none", "random_state": 0}
    return DIVIDEClusterer(3, epochs=epochs, **settings).fit(views)


def test_the_slow_encoder_moves_a_fiftieth_of_the_way_in_a_step():
    """The rate warms up from zero, so the first step leaves the first weights as they were."""
    start, moved = (fitted(VIEWS, epochs).network_ for epochs in (1, 2))
    before, after = start.encoders.later[0], moved.encoders.later[0]
    assert (after - before).abs().mean() > 1e-3
    assert_close(moved.slow_encoders.later[0], 0.98 * before + 0.02 * after, atol=1e-7, rtol=0)


def test_rows_that_lack_a_view_are_clustered_but_not_trained_on():
    gappy = fitted(VIEWS | {"rna": VIEWS["rna"][30:]}, epochs=3)
    complete = fitted({name: view[30:] for name, view in VIEWS.items()}, epochs=3)
    assert gappy.history_ == complete.history_
    assert (gappy.labels_ >= 0).sum() == 90


def test_without_complete_rows_it_says_why_it_cannot_learn():
    views = VIEWS | {"rna": VIEWS["rna"][45:], "protein": VIEWS["protein"][:45]}
    with pytest.raises(mv.InputError, match="only from samples that have every view"):
        fitted(views, epochs=1)
