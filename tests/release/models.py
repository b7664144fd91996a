"""Saved models of each format. For a new format or method: python tests/release/models.py

A model that is there is never made again. It shows that released files still open.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd

import manyview as mv
from manyview.io.model_file import FORMAT
from manyview.methods import CLASSIFIERS, CLUSTERERS, find_method

HERE = Path(__file__).parent
SMALL = {
    "hidden": (4,),
    "latent_dim": 3,
    "epochs": 60,
    "max_features": {"rna": 3},
    "max_error": 0.2,
}


def answers(model, folder):
    """All that a model says of the folder's new samples, and of its own training, as lists."""
    data = mv.read_views(*sorted(folder.glob("new/*.csv")))
    tables = {"predict_proba": model.predict_proba(data), "predict": model.predict(data)}
    for method in ("transform", "reconstruct"):
        if hasattr(model, method):
            tables[method] = getattr(model, method)(data)
    if hasattr(model, "assess"):
        tables["assess"] = model.assess(data).to_frame()
    for name in (
        "labels_",
        "stability_",
        "view_weights_",
        "n_clusters_scores_",
        "panel_",
        "audit_",
    ):
        if hasattr(model, name):
            tables[name] = getattr(model, name)[:3]
    return {
        name: json.loads(pd.DataFrame(t).to_json(orient="columns")) for name, t in tables.items()
    }


def make(folder):
    sys.path.insert(0, str(HERE.parent))
    from samples import blobs

    (folder / "new").mkdir(parents=True, exist_ok=True)
    views, labels = blobs(49)
    views["rna"] = (2 ** views["rna"]).round()
    views["clinic"]["stage"] = ["I", "II"] * 24 + [None]
    views["protein"].iloc[[0, -2]] = None
    with tempfile.TemporaryDirectory() as scratch:
        for name, frame in views.items():
            frame[:45].to_csv(f"{scratch}/{name}.csv")
            if not (new := folder / "new" / f"{name}.csv").exists():
                frame[45:].round(2).to_csv(new)
        data = mv.read_views(*sorted(Path(scratch).iterdir()), transform={"rna": "log1p"})
    path, methods = folder / "expected.json", CLASSIFIERS | CLUSTERERS
    expected = json.loads(path.read_text()) if path.exists() else {}
    for name in [name for name in methods if name not in expected]:
        model = find_method(name, methods)(random_state=0)
        model.set_params(**{k: v for k, v in SMALL.items() if k in model.get_params()})
        model.fit(data, labels[:45]).save(folder / f"{name}.mv")
        expected[name] = answers(model, folder)
    lines = (f"{json.dumps(name)}: {json.dumps(each)}" for name, each in expected.items())
    path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    make(HERE / f"format{FORMAT}")
