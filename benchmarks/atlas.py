"""The default clusterer on single cells, beside Scanpy with Harmony where those are installed.

The peer needs scanpy, igraph and harmonypy 0.0.10. The last two are under the GPL, so no extra of
the project installs them.
"""

import os
import tempfile
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import manyview as mv
from benchmarks.measure import Row, Tables, peak_gb, processor_time, timed
from benchmarks.size import Size
from manyview.data.matrices import Array

N_CELLS = 100_000
N_GENES = 20_000
N_TYPES = 12
N_BATCHES = 8
PEER = ("scanpy", "igraph", "harmonypy")
Cells = dict[str, Any]  # an AnnData for each modality
Method = Callable[[Cells, Array | None], Array]  # from the cells and their batches to clusters


def tables(size: Size) -> Tables:
    methods = {"manyview": ours} | ({"Scanpy": scanpy} if all(map(find_spec, PEER)) else {})
    files = sorted(Path(os.environ.get("MANYVIEW_DATA", "."), "cells").glob("*.h5mu"))
    if files and not size.is_tiny:
        yield "Public cells", (public(file, x, methods[x]) for file in files for x in methods)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.npz")
        size.apart(generate, path, size.count(N_CELLS), size.count(N_GENES))
        yield "Generated cells", (size.apart(generated, path, x, methods[x]) for x in methods)


def public(file: Path, name: str, method: Method) -> Row:
    """Score a method on a public set, and time a second run, when all is imported and compiled."""
    import mudata

    with warnings.catch_warnings(action="ignore"):
        mdata = mudata.read_h5mu(file)
    types = mdata.obs["cell_type"]
    cells = dict(mdata.mod)
    batches = mdata.obs["batch"].to_numpy() if "batch" in mdata.obs else None
    clusters = method(cells, batches)
    return {
        "set": file.stem,
        "method": name,
        "ARI": f"{100 * adjusted_rand_score(types.dropna(), clusters[types.notna()]):.1f}",
        "seconds": f"{timed(method, cells, batches):.1f}",
    }


def generated(path: Path, name: str, method: Method) -> Row:
    import anndata

    with np.load(path) as file:
        counts = sparse.csr_matrix((file["counts"], file["genes"], file["starts"]))
        types = file["types"]
        batches = file["batches"]
    start = processor_time()
    clusters = method({"rna": anndata.AnnData(counts)}, batches)
    seconds = processor_time() - start
    return {
        "method": name,
        "ARI": f"{100 * adjusted_rand_score(types, clusters):.1f}",
        "seconds": f"{seconds:.0f}",
        "peak GB, with the counts": f"{peak_gb():.1f}",
    }


def ours(cells: Cells, batches: Array | None) -> Array:
    return mv.ConsensusClusterer(random_state=0).fit(cells, batches=batches).labels_


def scanpy(cells: Cells, batches: Array | None) -> Array:
    """Follow the tutorial: 2,000 variable genes, 30 components, Harmony, and Leiden at 0.5."""
    import anndata
    import harmonypy
    import scanpy as sc

    parts = []
    for modality in cells.values():
        adata = modality.copy()
        if sparse.issparse(adata.X):
            sc.pp.normalize_total(adata, target_sum=1e4)
            sc.pp.log1p(adata)
            sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars), subset=True)
        else:  # proteins
            adata.X = np.log1p(adata.X) - np.log1p(adata.X).mean(axis=1, keepdims=True)
        sc.pp.scale(adata, max_value=10)
        components = sc.pp.pca(adata.X, min(30, adata.n_vars - 1))
        parts.append(components / components.var(axis=0).sum() ** 0.5)
    joint = anndata.AnnData(np.hstack(parts))
    if batches is not None:
        joint.obs["batch"] = batches.astype(str)
        harmony = harmonypy.run_harmony(joint.X.astype(float), joint.obs, "batch", verbose=False)
        joint.X = harmony.Z_corr.T
    sc.pp.neighbors(joint, use_rep="X")
    sc.tl.leiden(joint, resolution=0.5, flavor="igraph", n_iterations=2)
    return joint.obs["leiden"].astype(int).to_numpy()


def generate(path: Path, n_cells: int, n_genes: int) -> None:
    """Write cells of about 1,500 counts. Each type is rarer than the last, down to 0.6%."""
    rng = np.random.default_rng(0)
    shares = 0.7 ** np.arange(N_TYPES)
    types = rng.choice(N_TYPES, n_cells, p=shares / shares.sum())
    batches = rng.integers(N_BATCHES, size=n_cells)

    def effects(count: int) -> Array:
        return rng.normal(size=(count, n_genes)) * (rng.random((count, n_genes)) < 0.1)

    rates = np.exp(rng.normal(0, 1.6, n_genes) + effects(N_TYPES)[:, None] + effects(N_BATCHES) / 2)
    ends = (rates / rates.sum(axis=2, keepdims=True)).cumsum(axis=2)[..., :-1]
    depths = rng.lognormal(7.3, 0.4, n_cells).astype(int)
    reads = (
        ends[kind, batch].searchsorted(rng.random(depth)).astype(np.int32)
        for kind, batch, depth in zip(types, batches, depths, strict=True)
    )
    genes, counts = zip(*(np.unique(cell, return_counts=True) for cell in reads), strict=True)
    np.savez(
        path,
        counts=np.concatenate(counts, dtype=np.float32),
        genes=np.concatenate(genes),
        starts=np.cumsum([0, *map(len, genes)]).astype(np.int32),
        types=types,
        batches=batches,
    )
