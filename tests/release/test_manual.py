"""Runs each page's `python` and `bash` blocks in order. Installs and long runs are fenced `sh`."""

import re
import shlex
from pathlib import Path

import pytest

from manyview.cli.examples import write_examples

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    p for p in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(p.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(run, page, request):
    if page.name != "index.md":  # the first steps run just as a user gets them
        request.getfixturevalue("cheap_defaults")
    if page.name == "cells.md":
        pytest.importorskip("anndata")
    write_examples(Path())
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if module := re.match(r"# (\w+\.py)\n", code):
            Path(module[1]).write_text(code)
        elif language == "python":
            exec(code, names)
        else:
            for line in code.replace("\\\n", " ").splitlines():
                program, *arguments = shlex.split(line, comments=True)
                assert program == "manyview"
                run(*arguments)
