"""One loaded model serves many threads at once."""

import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest
from pandas.testing import assert_frame_equal
from samples import shop

import manyview as mv
from manyview.encoding.encoders.pictures import _opened
from manyview.messages import quietly

N_THREADS = 4
NEW, _ = shop(8 * N_THREADS, seed=1)


@pytest.fixture(autouse=True)
def _eager_switching():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def request(number):
    """Rows of its own, in which `number` dates cannot be read."""
    rows = NEW[8 * number : 8 * number + 8].copy()
    rows.iloc[:number, rows.columns.get_loc("order:bought")] = "soon"
    return rows


def serve(model, rows):
    with quietly() as messages:
        prepared = model.prepare(rows)
        tables = [model.answer(prepared).table()]
        if hasattr(model, "explain"):
            tables.append(model.explain(prepared))
    return tables, [str(message) for message in (*messages, *prepared.notes)]


def test_each_thread_gets_its_own_answers_and_warnings(model, tmp_path):
    model.save(tmp_path / "m.mv")
    alone, shared = mv.load_model(tmp_path / "m.mv"), mv.load_model(tmp_path / "m.mv")
    requests = [request(number) for number in range(N_THREADS)]
    expected = [serve(alone, rows) for rows in requests]
    start = threading.Barrier(N_THREADS)

    def at_once(rows):
        start.wait()  # so that all find the model's caches empty
        return serve(shared, rows)

    with ThreadPoolExecutor(N_THREADS) as pool:
        found = list(pool.map(at_once, requests))
    for (tables, messages), (wanted_tables, wanted_messages) in zip(found, expected, strict=True):
        assert messages == wanted_messages
        for table, wanted in zip(tables, wanted_tables, strict=True):
            assert_frame_equal(table, wanted)
    if not type(model).__name__.startswith("Panel"):  # which may not read the date
        assert len({tuple(messages) for _, messages in found}) == N_THREADS


@pytest.mark.parametrize("name", ["classifier", "clusterer"])
def test_no_two_calls_change_the_warning_filters_at_once(fitted, name, monkeypatch):
    """If they did, the later to end would put back the filters that the other had set."""
    model, requests = fitted(name), [request(1), request(2)]
    inside, overlaps = [], []

    class Watched(warnings.catch_warnings):
        def __enter__(self):
            overlaps.extend(set(inside) - {threading.get_ident()})
            inside.append(threading.get_ident())
            time.sleep(1e-4)  # lets the other threads run
            return super().__enter__()

        def __exit__(self, *details):
            super().__exit__(*details)
            inside.remove(threading.get_ident())

    def ask_everything(rows):
        with quietly():
            for method in ("predict", "predict_proba", "next_view", "shift", "transform"):
                if hasattr(model, method):
                    getattr(model, method)(rows)
        serve(model, rows)

    ask_everything(requests[-1])  # what it imports may add filters
    filters = list(warnings.filters)
    with monkeypatch.context() as patch, ThreadPoolExecutor(N_THREADS) as pool:
        patch.setattr(warnings, "catch_warnings", Watched)
        list(pool.map(ask_everything, requests))
    assert not overlaps
    assert warnings.filters == filters


def test_limits_that_overlap_hold_until_the_last_ends_and_are_then_lifted():
    """In a process of its own, since the tests' main thread holds a limit throughout."""
    program = """if True:
        from concurrent.futures import ThreadPoolExecutor
        import numpy
        from threadpoolctl import threadpool_info, threadpool_limits
        from manyview.threads import serial_algebra, thread_limit

        def show():
            print(*{x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas"})

        with ThreadPoolExecutor(1) as thread:
            thread.submit(threadpool_limits, 3).result()
        for first, second in [(thread_limit(2), serial_algebra), (serial_algebra, thread_limit(2))]:
            with ThreadPoolExecutor(1) as thread:
                thread.submit(first.__enter__).result()
                with second:
                    show()
                    thread.submit(first.__exit__, None, None, None).result()
                    show()
                show()
    """
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    if not printed.split():
        pytest.skip("this BLAS has no limit on its threads")
    assert printed.split() == ["1", "1", "3", "1", "2", "3"]


def test_a_picture_that_is_being_read_does_not_silence_other_threads(tmp_path):
    pytest.importorskip("PIL.Image").new("L", (4, 4)).save(tmp_path / "a.png")
    with (
        pytest.warns(mv.ManyviewWarning),
        _opened(tmp_path / "a.png"),
        ThreadPoolExecutor(1) as other_thread,
    ):
        other_thread.submit(warnings.warn, "Look.", mv.ManyviewWarning).result()
