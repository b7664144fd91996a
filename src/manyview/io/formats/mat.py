"""A MATLAB file of any version, as the multi-view benchmarks come."""

from manyview.io.contents import Contents
from manyview.io.formats.variables import interpret
from manyview.io.matfile import read_variables
from manyview.io.source import Source


def recognise(source: Source) -> bool:
    return source.ending == ".mat"


def read(source: Source) -> Contents:
    return interpret(read_variables(source.path), source)
