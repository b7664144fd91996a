"""Both defaults, through the command line, on a sparse .h5mu of 20,000 cells by 20,000 genes."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.measure import Row, Tables, peak_gb, timed
from benchmarks.size import Size
from manyview.cli.app import app

N_CELLS = 20_000
N_GENES = 20_000
N_PROTEINS = 30
N_TYPES = 8
BLOCK = 500  # cells that are drawn at once


def tables(size: Size) -> Tables:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5mu")
        share = size.apart(write, path, size.count(N_CELLS), size.count(N_GENES))
        rows = (size.apart(run, command, path) for command in ("fit", "cluster"))
        yield f"A sparse file, with {share:.0%} of its counts above zero", rows


def run(command: str, path: Path) -> Row:
    options = ["--label-column", "type", "--transform", "rna=logcpm", "-o", path.with_name(command)]
    with contextlib.redirect_stdout(io.StringIO()):
        arguments = [command, *map(str, [path, *options])]
        seconds = timed(lambda: app(arguments, standalone_mode=False))
    return {
        "command": f"manyview {command}",
        "seconds": f"{seconds:.0f}",
        "peak GB": f"{peak_gb():.1f}",
        "ratio to the dense table": f"{peak_gb() / (8e-9 * N_CELLS * N_GENES):.2f}",
    }


def write(path: Path, n_cells: int, n_genes: int) -> float:
    """Write the file, and return the share of its counts that are above zero."""
    import anndata
    import mudata

    rng = np.random.default_rng(0)
    types = rng.integers(N_TYPES, size=n_cells)
    marked = rng.random((N_TYPES, n_genes)) < 0.02
    rates = rng.lognormal(-3.8, 1.5, n_genes) * (1 + 3 * marked)
    blocks = (rng.poisson(rates[block]) for block in np.split(types, range(BLOCK, n_cells, BLOCK)))
    rna = sparse.vstack([sparse.csr_matrix(block, dtype=np.float32) for block in blocks])
    protein = rng.normal(rng.normal(0, 0.5, (N_TYPES, N_PROTEINS))[types])
    parts = {"rna": anndata.AnnData(rna), "protein": anndata.AnnData(protein)}
    for name, part in parts.items():
        part.obs_names = "cell" + part.obs_names
        part.var_names = name + part.var_names
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        cells = mudata.MuData(parts)
        cells.obs["type"] = pd.Categorical([f"type {k}" for k in types])
        cells.write(path)
    return rna.nnz / n_cells / n_genes
