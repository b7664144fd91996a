import io
import os
from importlib.util import find_spec
from pathlib import Path

import pytest
import simulated_gpu
import torch
from hypothesis import settings
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

import manyview as mv
from manyview.cli.app import main
from manyview.opinions import fast_loss

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"  # before any test imports MLflow

BLANK_SVG = '<svg xmlns="http://www.w3.org/2000/svg"/>'

# Whole commands, reports and processes, and studies of many fits. Of these, `make test-quick` runs
# only the tests that are marked `core`.
SLOW = (
    "tests/analysis/test_comparisons.py",
    "tests/analysis/test_evaluate.py",
    "tests/analysis/test_methods_paragraph.py",
    "tests/analysis/test_overlap.py",
    "tests/cli/",
    "tests/estimators/test_consensus.py",
    "tests/estimators/test_explanations.py",
    "tests/estimators/test_learning.py",
    "tests/estimators/test_next_rows.py",
    "tests/estimators/test_numbers_and_survival.py",
    "tests/estimators/test_real_clusters.py",
    "tests/estimators/test_second_cohort.py",
    "tests/estimators/test_single_cells.py",
    "tests/estimators/test_text_and_pictures.py",
    "tests/estimators/test_trusted.py",
    "tests/estimators/test_untidy_tables.py",
    "tests/experiments/",
    "tests/io/test_arrays.py",
    "tests/io/test_damage.py",
    "tests/io/test_real_files.py",
    "tests/nn/test_processes.py",
    "tests/release/test_manual.py",
    "tests/report/",
    "tests/stack/",
    "tests/test_datasets.py",
)


@pytest.fixture(autouse=True, scope="session")
def _one_thread():
    """The tests run in parallel processes, which must not fight over the cores."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MANYVIEW_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MANYVIEW_DATA does not name a folder of public data sets")
    return Path(folder).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "real_data" in item.fixturenames:
            item.add_marker(pytest.mark.realdata)
            item.add_marker(pytest.mark.slow)
        if item.nodeid.startswith(SLOW) and not item.get_closest_marker("core"):
            item.add_marker(pytest.mark.slow)
        if "h5mu" in item.name and not find_spec("mudata"):
            item.add_marker(pytest.mark.skip("needs the extra `h5mu`"))


@pytest.fixture
def run(capsys, folder):
    """Run `manyview` in an empty folder, check its exit status, and return what it printed."""

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        printed = capsys.readouterr()
        assert stop.value.code == status, printed.err
        return printed

    return run


@pytest.fixture(autouse=True)
def _blank_figures(request, monkeypatch):
    """Unless a test `renders`, a report's plots are made, but left blank in its files.

    Laying them out as SVG and PDF takes most of the time of every command that writes a report.
    """
    if request.node.get_closest_marker("renders"):
        return
    save = Figure.savefig

    def save_blank(figure, target, **options):
        if isinstance(target, io.StringIO):
            target.write(BLANK_SVG)
        elif not isinstance(target, io.BytesIO):
            save(figure, target, **options)

    monkeypatch.setattr(Figure, "savefig", save_blank)


@pytest.fixture(scope="module")
def few_resamples():
    """For modules that judge no bootstrap error, which takes most of a small evaluation's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("manyview.analysis.statistics.RESAMPLES", 10)
        yield


@pytest.fixture
def one_trial(monkeypatch):
    """Run Leiden once at each resolution, where the test is of another step."""
    monkeypatch.setattr("manyview.fitting.graphs.cuts.MOST_TRIALS", 1)


@pytest.fixture
def few_rounds(monkeypatch):
    """Without noise, trees would go on gaining a little for thousands of rounds."""
    monkeypatch.setattr("manyview.fitting.learners.trees.MAX_ROUNDS", 60)


@pytest.fixture
def cheap_defaults(monkeypatch, few_resamples):
    """For programs that a test cannot pass options to: linear learners, and a small map."""
    for cls in (mv.TrustedClassifier, mv.TrustedRegressor, mv.TrustedSurvival):
        monkeypatch.setitem(cls.__init__.__kwdefaults__, "learners", "linear")
    monkeypatch.setattr("manyview.engine.clusters.map.MAX_MAPPED", 100)


@pytest.fixture
def gpu(monkeypatch):
    """Inside `with gpu:`, `device="cuda"` is a simulated GPU."""
    monkeypatch.setattr("torch.cuda.device_count", lambda: 1)
    monkeypatch.setattr("manyview.nn.loop.Generator", simulated_gpu.Generator)
    yield simulated_gpu.SimulatedGPU()
    fast_loss._constants.cache_clear()  # which would hold tensors of this simulation


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
