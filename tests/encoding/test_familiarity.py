import subprocess
import sys

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from manyview.data.validate import make_view
from manyview.encoding.familiarity import Familiarity

USE_THE_CHAIN = """
import sys
import numpy as np
import pandas as pd
from manyview.data.convert import from_blocks
from manyview.encoding.encoders.pretrained import PretrainedModels
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.recipes import balanced, normalised
from manyview.encoding.screening import screen
from manyview.encoding.view_encoding import Encoding

rng = np.random.default_rng(0)
table = pd.DataFrame({"age": rng.normal(size=40), "site": rng.choice(["arm", "leg"], 40)})
[raw] = from_blocks({"clinic": table}).views
[encoding] = Encoding.fit(raw, PretrainedModels())
view = encoding.apply(raw, PretrainedModels())
screen(view, rng.normal(size=(40, 1)), 2, rng)
normalised(view)(view)
balanced(view, rng, unit="row")(view)
assert Familiarity.fit(view, rng)(view).min() == 1
assert "torch" not in sys.modules
"""


def test_the_chain_is_fitted_and_applied_without_pytorch():
    subprocess.run([sys.executable, "-c", USE_THE_CHAIN], check=True)


@pytest.mark.parametrize("n_indicators", [0, 4, 8])
def test_remoteness_is_the_distance_to_the_nearest_landmark(n_indicators):
    rng = np.random.default_rng(0)
    values = rng.random((90, 8))
    values[:2] = [[0.0], [1.0]]  # so that scaling changes nothing
    values[:, :n_indicators] = values[:, :n_indicators].round()
    familiarity = Familiarity.fit(make_view("v", values[:60]), rng)

    landmarks = familiarity.landmarks
    flags, numbers = slice(n_indicators), slice(n_indicators, None)
    flips = cdist(values[:, flags], landmarks[:, flags], "sqeuclidean")
    squares = cdist(values[:, numbers], landmarks[:, numbers], "sqeuclidean")
    nearest = np.sqrt(squares + (flips - familiarity.free_flips).clip(0)).min(axis=1)
    distances = familiarity.remoteness(make_view("v", values)) * familiarity.usual
    np.testing.assert_allclose(distances, nearest, atol=1e-6)


@pytest.mark.parametrize("repeats", ["copies", "visits"])
def test_no_landmark_is_one_samples_row(repeats):
    rng = np.random.default_rng(0)
    subjects = np.arange(600) // 6
    values = rng.normal(size=(100, 8))[subjects]
    if repeats == "visits":
        values += rng.normal(0, 0.01, values.shape)
    view = make_view("v", values)
    familiarity = Familiarity.fit(view, rng, subjects if repeats == "visits" else None)
    assert len(familiarity.landmarks) == 20
    assert cdist(familiarity.chain(view), familiarity.landmarks).min() > 0.1


def test_landmarks_do_not_grow_with_the_rows():
    rng = np.random.default_rng(0)
    assert len(Familiarity.fit(make_view("v", rng.normal(size=(5000, 4))), rng).landmarks) == 200


def test_a_skewed_features_tail_is_familiar_and_other_units_are_not():
    rng = np.random.default_rng(0)
    training, new = rng.lognormal(0, 1.2, (800, 5)), rng.lognormal(0, 1.2, (4000, 5))
    new[0, :2] = 150
    familiarity = Familiarity.fit(make_view("v", training), rng)
    presence = familiarity(make_view("v", new))
    assert presence[0] == 1
    assert presence.mean() > 0.999
    assert familiarity(make_view("v", 1000 * new)).max() < 0.01


def test_two_large_cells_among_many_are_borne_and_noise_is_not():
    rng = np.random.default_rng(0)
    familiarity = Familiarity.fit(make_view("v", rng.normal(size=(500, 12))), rng)
    new = np.zeros((3, 12))
    new[0, :2], new[1, :3], new[2, 0] = 30, 30, 30_000
    assert familiarity(make_view("v", new)).round(2).tolist() == [1, 0, 0]
    assert familiarity(make_view("v", rng.normal(0, 6, (200, 12)))).mean() < 0.02
