"""The table that `manyview predict` writes, for any classifier."""

from typing import Any

import numpy as np
import pandas as pd

from manyview.messages import quietly


def prediction_table(model: Any, X: Any) -> pd.DataFrame:
    """For a classifier without `assess`, the columns about opinions stay empty."""
    if hasattr(model, "assess"):
        return model.assess(X).to_frame()
    probability = model.predict_proba(X)
    with quietly():
        samples = model._conform(X).samples
    columns = {
        "sample": samples,
        "prediction": model.classes_[probability.argmax(axis=1)],
        "confidence": probability.max(axis=1),
        "uncertainty": np.nan,
        "conflict": np.nan,
        "suspect_view": "",
    }
    names = [f"probability:{k}" for k in model.classes_]
    return pd.DataFrame(columns | dict(zip(names, probability.T, strict=True)))
