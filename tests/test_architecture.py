"""Rules of the design that a reader of one file cannot check. import-linter checks the layers."""

import ast
import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest
from samples import blobs, outcomes

import manyview
from manyview.encoding.schema import Schema
from manyview.engine.clusters.placer import Placer
from manyview.engine.readings import StackRows

SOURCE = Path(manyview.__file__).parent
FILES = [path.relative_to(SOURCE) for path in SOURCE.rglob("*.py")]
FRONT_ENDS = ("cli", "report", "experiments")


@cache
def every_node():
    trees = {path: ast.parse((SOURCE / path).read_text("utf-8")) for path in FILES}
    return [(path, node) for path, tree in trees.items() for node in ast.walk(tree)]


def nodes(*kinds):
    """Each node of these kinds in the source, after its file."""
    return [(path, node) for path, node in every_node() if isinstance(node, kinds)]


def is_private(name):
    return name.startswith("_") and not name.startswith("__")


def private_names():
    """The underscore names that each package defines."""
    defined = {path.parts[0]: set() for path in FILES}
    for path, node in nodes(ast.FunctionDef, ast.ClassDef):
        defined[path.parts[0]].add(node.name)
    for path, node in nodes(ast.Name, ast.Attribute):
        if isinstance(node.ctx, ast.Store):
            defined[path.parts[0]].add(node.id if isinstance(node, ast.Name) else node.attr)
    return {package: set(filter(is_private, names)) for package, names in defined.items()}


def test_no_package_uses_anothers_underscore_names():
    """A subclass may still call and override the hooks of its bases, through `self`."""
    defined = private_names()
    ours = set().union(*defined.values())
    used = [
        (path, node.attr)
        for path, node in nodes(ast.Attribute)
        if is_private(node.attr) and ast.unparse(node.value) not in ("self", "cls", "super()")
    ]
    used += [(path, alias.name) for path, node in nodes(ast.ImportFrom) for alias in node.names]
    assert [(path, name) for path, name in used if name in ours - defined[path.parts[0]]] == []


def test_only_front_ends_name_flags():
    texts = [(path, x.value) for path, x in nodes(ast.Constant) if isinstance(x.value, str)]
    flags = [(path, flag) for path, text in texts for flag in re.findall(r"(?<!\w)--[a-z]+", text)]
    assert {path.parts[0] for path, _ in flags} <= set(FRONT_ENDS), flags


def test_models_have_types():
    untyped = [
        (path, node.lineno)
        for path, node in nodes(ast.arg)
        if node.arg == "model" and ast.unparse(node.annotation) == "Any"
    ]
    assert len(untyped) <= 5, untyped


def test_assignments_inside_expressions_stand_only_in_conditions():
    conditions = [node.test for _, node in nodes(ast.If, ast.While, ast.IfExp)]
    conditions += [test for _, node in nodes(ast.comprehension) for test in node.ifs]
    conditions += [node.guard for _, node in nodes(ast.match_case) if node.guard]
    allowed = {node for condition in conditions for node in ast.walk(condition)}
    assert [(path, x.lineno) for path, x in nodes(ast.NamedExpr) if x not in allowed] == []


@pytest.fixture
def counts(monkeypatch):
    """How many rows have been prepared, and how many scored or placed."""
    counts = Counter()

    def count(cls, method, step, n_rows):
        original = getattr(cls, method)

        def counting(self, *arguments, **keywords):
            counts[step] += n_rows(self, *arguments)
            return original(self, *arguments, **keywords)

        monkeypatch.setattr(cls, method, counting)

    count(Schema, "encode", "prepared", lambda _, views, n_samples, models: n_samples)
    count(StackRows, "scores", "answered", lambda rows: len(rows.data))
    count(Placer, "place", "answered", lambda _, data, *others: len(data))
    return counts


def save_cohort(task, seed):
    """Write 60 samples, of which some lack a view, and return the arguments that read them."""
    views, labels = blobs(60, {"rna": 6, "clinic": 3}, seed=seed)
    views["rna"].to_csv("rna.csv")
    views["clinic"][10:].to_csv("clinic.csv")
    outcomes(labels)[task].to_csv("y.csv")
    survival = ["--survival", "time,event"] if task == "survive" else []
    return ["rna.csv", "clinic.csv"], ["--labels", "y.csv", *survival]


@pytest.mark.slow
@pytest.mark.parametrize("task", ["classify", "regress", "survive"])
def test_each_command_prepares_and_scores_its_input_once(run, counts, task):
    files, labels = save_cohort(task, seed=0)
    run("fit", *files, *labels, "--set", "learners=linear", "--audit", "audit.csv", "-o", "m.mv")
    assert counts == {"prepared": 60}

    files, labels = save_cohort(task, seed=1)
    counts.clear()
    run("predict", "m.mv", *files, "--explain", "why.csv", "--report", "page.html", "-o", "p.csv")
    assert counts == {"prepared": 60, "answered": 60}

    counts.clear()
    run("validate", "m.mv", *files, *labels, "--calibrated", "local.mv", "-o", "validation")
    assert counts == {"prepared": 60, "answered": 60}


@pytest.mark.slow
def test_cluster_prepares_and_places_its_input_once(run, counts):
    files, labels = save_cohort("classify", seed=0)
    run("cluster", *files, *labels, "-o", "clusters")
    assert counts == {"prepared": 60, "answered": 60}

    counts.clear()
    run("predict", "clusters/model.mv", *files, "--report", "page.html", "-o", "p.csv")
    assert counts == {"prepared": 60, "answered": 60}


@pytest.mark.slow
def test_evaluate_scores_each_held_out_row_once(run, counts):
    files, labels = save_cohort("classify", seed=0)
    options = "--set", "learners=linear", "--folds", "2", "--no-diagnose"
    run("evaluate", *files, *labels, *options, "-o", "evaluation")
    assert counts["answered"] == 60
