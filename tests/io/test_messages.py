"""A message names a parameter as a keyword in Python and as a flag in a command, and both work."""

import ast
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import manyview as mv
from manyview.cli.flags import as_flag
from manyview.encoding.gap_codes import GapCodes
from manyview.encoding.odd_cells import warn_of_wild_cells
from manyview.messages import Option, quietly

# A file, the options that it is read with, and the cure as a keyword and as a flag.
CURES = {
    "a nameless row": (
        "id,a\ns1,1\n,2\ns3,3\n",
        {},
        "id_column={'v': 'none'}",
        "--id-column v=none",
    ),
    "a doubtful mark": (
        "id;a\ns1;1,234\ns2;2,500\n",
        {},
        "decimal={'v': ','}",
        "--decimal v=,",
    ),
    "a word among numbers": (
        "id,a\ns1,1.5\ns2,too old\ns3,2.5\ns4,3.5\n",
        {},
        "missing=['too old']",
        "--missing 'too old'",
    ),
    "an event that may lie either way": (
        "id,a,t,cens\ns1,3,5,1\ns2,1,6,0\ns3,2,7,1\n",
        {"survival": ("t", "cens")},
        "survival=('t', 'cens=0')",
        "--survival t,cens=0",
    ),
}


def keyword_argument(text):
    name, _, value = text.partition("=")
    return {name: ast.literal_eval(value)}


@pytest.mark.parametrize("case", CURES)
def test_an_error_names_a_keyword_in_python_and_a_flag_in_a_command(run, case):
    content, options, keyword, flag = CURES[case]
    Path("v.csv").write_text(content)

    with pytest.raises(mv.InputError) as caught:
        mv.read_views("v.csv", **options)
    assert f"`{keyword}`" in str(caught.value)
    assert "--" not in str(caught.value)
    mv.read_views("v.csv", **options | keyword_argument(keyword))

    flags = [word for item in options.items() for word in shlex.split(as_flag(Option(*item)))]
    said = run("inspect", "v.csv", *flags, status=2).err
    assert flag in said
    assert "read_views" not in said
    run("inspect", "v.csv", *flags, *shlex.split(flag))


def test_an_estimator_s_error_names_what_its_own_call_can_take():
    X = pd.DataFrame({"v:a": [3.0, 1.0, 2.0]})
    about = pd.DataFrame({"time": [5, 6, 7], "event": [1, 2, 2]})
    with pytest.raises(mv.InputError, match="make the event True where it is 2"):
        mv.TrustedSurvival().fit(X, about)
    with pytest.raises(mv.InputError, match=re.escape("`y=('time', 'event=2')`")):
        mv.evaluate(mv.TrustedSurvival(), X, ("time", "event"), metadata=about)
    with pytest.raises(mv.InputError, match=re.escape("`missing=['inf']` to `read_views`")):
        mv.TrustedRegressor().fit(X.replace(3.0, np.inf), about["time"])


def test_a_warning_points_at_the_line_of_the_user():
    table = pd.DataFrame({"a": np.arange(30.0), "tag": [f"k{i}x" for i in range(30)]})
    with pytest.warns(mv.ManyviewWarning, match=re.escape("`keep=['tag']`")) as caught:
        mv.read_views(table.rename(index="s{}".format))
    assert [warning.filename for warning in caught] == [__file__]
    assert mv.read_views(table.rename(index="s{}".format), keep=["tag"]).X.shape == (30, 2)


def test_a_warning_keeps_its_topic_whatever_it_counts():
    values = np.random.default_rng(0).normal(size=60)
    values[:2] = -500
    data = mv.read_views(pd.DataFrame({"a": values}))
    with quietly() as messages:
        for rows in (data, data.take(slice(1, None))):
            warn_of_wild_cells(rows.views[0], rows.samples, GapCodes.fit(rows.views[0]))
    first, second = messages
    assert str(first) != str(second)
    assert first.topic == second.topic == "wild cells in view1"


@pytest.mark.parametrize(
    ("option", "typed"),
    [
        (Option("kinds", {"v:on": "day-first"}), "--kind v:on=day-first"),
        (Option("keep", ["v:a", "v:b c"]), "--keep v:a --keep 'v:b c'"),
        (Option("highly_variable", True), "--highly-variable"),
        (Option("device", "auto"), "--set device=auto"),
    ],
)
def test_an_option_is_worded_as_it_would_be_typed(option, typed):
    assert as_flag(option) == typed


@pytest.mark.parametrize("name", ["v.json", "v.jsonl", "v.ndjson"])
def test_json_is_refused_with_the_formats_that_are_read(tmp_path, name):
    (tmp_path / name).write_text('{"id": "a", "x": 1}\n{"id": "b", "x": 2}\n')
    with pytest.raises(mv.InputError, match="save it as CSV"):
        mv.read_views(tmp_path / name)
