"""Small data sets with known answers."""

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix

WIDTHS = {"rna": 6, "protein": 4, "clinic": 4}
FILLER = "the dress shirt skirt fabric colour was is felt looked very quite and on me today"


def blobs(n=90, widths=WIDTHS, n_classes=3, spread=2.5, seed=0):
    """Views as DataFrames, each of which tells the classes apart, and the labels."""
    rng = np.random.default_rng(seed)
    samples, codes = [f"s{i}" for i in range(n)], np.arange(n) % n_classes
    views = {
        name: pd.DataFrame(
            spread * rng.normal(size=(n_classes, width))[codes] + rng.normal(size=(n, width)),
            index=samples,
            columns=[f"{name[0]}{j}" for j in range(width)],
        )
        for name, width in widths.items()
    }
    return views, pd.Series([f"class{k}" for k in codes], index=samples, name="label")


def outcomes(labels, seed=0):
    """The labels for each task. Numbers rise with the class, and so does the risk of the event."""
    rng, codes = np.random.default_rng(seed), pd.factorize(labels, sort=True)[0]
    noise = 0.1 * rng.normal(size=len(labels))
    events = {"time": 100 * np.exp(noise - codes), "event": rng.random(len(labels)) < 0.8}
    return {
        "classify": labels,
        "regress": pd.Series(codes + noise, labels.index, name="value"),
        "survive": pd.DataFrame(events, labels.index),
    }


def as_table(views):
    return pd.concat([frame.add_prefix(f"{name}:") for name, frame in views.items()], axis=1)


def cluster_accuracy(labels, clusters):
    table = contingency_matrix(labels, clusters)
    return table[linear_sum_assignment(table, maximize=True)].sum() / len(labels)


def reviews(n=150, seed=0):
    """A table of a number, a date, an identifier and a text, which tells the label."""
    rng = np.random.default_rng(seed)
    y = pd.Series(rng.choice(["good", "poor"], n), [f"r{i}" for i in range(n)], name="y")
    tone = {"good": ["lovely", "soft", "flattering"], "poor": ["itchy", "flimsy", "shapeless"]}
    filler = FILLER.split()
    texts = [
        " ".join(rng.permutation([*rng.choice(filler, 8), *rng.choice(tone[k], 2)])) for k in y
    ]
    columns = {
        "age": rng.integers(20, 70, n) + 8 * (y == "good").to_numpy(),
        "bought": (pd.Timestamp("2024") + pd.to_timedelta(rng.integers(0, 300, n), "D")).strftime(
            "%d/%m/%Y"
        ),
        "order": [f"A{i:05}" for i in rng.permutation(n)],
        "review": texts,
    }
    return pd.DataFrame(columns, y.index.rename("sample")), y


def shop(n=90, seed=0):
    """One table of two views, with numbers, a date, a category and a text; and the labels."""
    table, y = reviews(n, seed)
    rng = np.random.default_rng(seed)
    columns = {
        "order:age": table["age"],
        "order:price": rng.normal(50, 5, n) + 10 * (y == "good"),
        "order:bought": table["bought"],
        "order:branch": rng.choice(["north", "south", "east"], n),
        "review:review": table["review"],
    }
    y = y.where(rng.random(n) > 0.3, y.to_numpy()[::-1])  # with noise, trees stop growing sooner
    names = [f"customer-{seed}-{7919 * (i + 100)}" for i in range(n)]
    return pd.DataFrame(columns).set_axis(names), y.set_axis(names)
