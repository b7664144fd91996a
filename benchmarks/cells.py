"""Both defaults, through the command line, on a sparse .h5mu of 20,000 cells by 20,000 genes."""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks.measure import Row, Tables, apart, peak_gb, timed
from manyview.cli.app import app

N_CELLS, N_GENES, N_PROTEINS, N_TYPES, BLOCK = 20_000, 20_000, 30, 8, 500


def tables() -> Tables:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5mu")
        share = apart(write, path)
        rows = (apart(run, command, path) for command in ("fit", "cluster"))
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


def write(path: Path) -> float:
    import anndata
    import mudata

    rng = np.random.default_rng(0)
    types = rng.integers(N_TYPES, size=N_CELLS)
    marked = rng.random((N_TYPES, N_GENES)) < 0.02
    rates = rng.lognormal(-3.8, 1.5, N_GENES) * (1 + 3 * marked)
    blocks = (rng.poisson(rates[block]) for block in np.split(types, N_CELLS // BLOCK))
    rna = sparse.vstack([sparse.csr_matrix(block, dtype=np.float32) for block in blocks])
    protein = rng.normal(rng.normal(0, 0.5, (N_TYPES, N_PROTEINS))[types])
    parts = {"rna": anndata.AnnData(rna), "protein": anndata.AnnData(protein)}
    for name, part in parts.items():
        part.obs_names, part.var_names = "cell" + part.obs_names, name + part.var_names
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        cells = mudata.MuData(parts)
        cells.obs["type"] = pd.Categorical([f"type {k}" for k in types])
        cells.write(path)
    return rna.nnz / N_CELLS / N_GENES
