from pathlib import Path

from release.surface import pinned, surface


def lacking(wanted, found):
    gone = {name: words - found.get(name, set()) for name, words in wanted.items()}
    return {name: words for name, words in gone.items() if words or name not in found}


def test_no_released_name_argument_or_flag_has_gone():
    assert lacking(pinned(), surface()) == {}


def test_what_is_public_is_pinned():
    assert lacking(surface(), pinned()) == {}, "run tests/release/surface.py"


def test_the_manual_names_everything_that_is_public():
    text = "".join(p.read_text() for p in (Path(__file__).parents[2] / "docs").glob("*.md"))
    names = {name.replace(" ", ".").rpartition(".")[2] for name in surface()}
    flags = {word for words in surface().values() for word in words if word.startswith("--")}
    assert {each for each in names | flags if each not in text} == set()
