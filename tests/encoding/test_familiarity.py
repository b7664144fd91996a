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

    flags, numbers = slice(n_indicators), slice(n_indicators, None)
    flips = cdist(values[:, flags], values[:60, flags], "sqeuclidean")
    squares = cdist(values[:, numbers], values[:60, numbers], "sqeuclidean")
    nearest = np.sqrt(squares + (flips - familiarity.free_flips).clip(0)).min(axis=1)
    distances = familiarity.remoteness(make_view("v", values)) * familiarity.usual
    np.testing.assert_allclose(distances, nearest, atol=1e-6)
