"""The default clusterer beside k-means, and IMC with that clusterer's help."""

from dataclasses import replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.preprocessing import scale

import manyview as mv
from benchmarks.measure import Row, Tables, by_set, percent
from benchmarks.size import Size
from benchmarks.splits import with_noise_view
from manyview.analysis import corruptions
from manyview.analysis.agreement import agreement
from manyview.data.matrices import Array
from manyview.data.views import MultiViewData

SETS = ("digits", "bdgp", "cub", "scene15", "landuse", "leaves", "bbcsport", "3sources")


def tables(size: Size) -> Tables:
    sets = size.cases(SETS)
    trials = {name: [trial(name, seed, size) for seed in size.seeds] for name in sets}
    yield "Given the number", by_set(trials)
    yield "Choosing the number", (count(name, size) for name in size.cases((*SETS, "hdigit")))
    for title, measure in {"ACC in harder cases": hard, "ACC of IMC": imc}.items():
        trials = {name: [measure(name, seed, size) for seed in size.seeds] for name in sets[:2]}
        yield title, [{"set": name} | percent(figures) for name, figures in trials.items()]


def trial(name: str, seed: int, size: Size) -> dict[str, float]:
    data = size.load(name)
    model = fitted(data, seed)
    labels = data.y.to_numpy()
    commonest = data.y.groupby(model.labels_).transform(lambda y: y.mode()[0]).to_numpy()
    doubtful, sure = np.array_split((commonest == labels)[model.confidence_.argsort()], 2)
    simple = KMeans(data.y.nunique(), n_init=10, random_state=seed).fit_predict(scale(data.X))
    return {metric.upper(): value for metric, value in agreement(labels, model.labels_).items()} | {
        "purity of the surer half": sure.mean(),
        "of the other half": doubtful.mean(),
        "ACC of k-means": acc(data, simple),
    }


def count(name: str, size: Size) -> Row:
    data = size.load(name)
    model = mv.ConsensusClusterer(random_state=0).fit(data)
    scores = [
        100 * agreement(data.y.to_numpy(), x)["ari"] for x in (model.labels_, *model.levels_.T)
    ]
    return {
        "set": name,
        "classes": data.y.nunique(),
        "chosen": model.n_clusters_,
        "its ARI": f"{scores[0]:.1f}",
        "levels": ", ".join(str(len(level)) for level in model.level_stability_),
        "ARI of the best": f"{max(scores):.1f}",
    }


def hard(name: str, seed: int, size: Size) -> dict[str, float]:
    data = size.load(name)
    rng = np.random.default_rng(seed)
    gappy = data.hiding(corruptions.random_gaps(data.present, 0.3, rng))
    donors = np.arange(len(data))
    moved = rng.permutation(len(data))[: len(data) // 2]
    donors[moved] = rng.permutation(moved)
    mixed_up = replace(data, views=(*data.views[:-1], data.views[-1].take(donors)))
    seen = rng.random(len(data)) < 0.8
    most = fitted(data.take(seen), seed)
    return {
        "with a view of noise": acc(data, fitted(with_noise_view(data, seed), seed).labels_),
        "half of its last view mixed up": acc(data, fitted(mixed_up, seed).labels_),
        "30% of the views missing": acc(data, fitted(gappy, seed).labels_),
        "fitted on 80%": acc(data.take(seen), most.labels_),
        "the other 20%, placed": acc(data.take(~seen), most.predict(data.take(~seen))),
    }


def imc(name: str, seed: int, size: Size) -> dict[str, float]:
    data = size.load(name)
    models = {
        'target="consensus"': mv.IMCClusterer(data.y.nunique(), target="consensus"),
        'n_clusters="auto"': mv.IMCClusterer(),
    }
    return {
        setting: acc(data, size.model(model).set_params(random_state=seed).fit_predict(data))
        for setting, model in models.items()
    }


def fitted(data: MultiViewData, seed: int) -> mv.ConsensusClusterer:
    return mv.ConsensusClusterer(data.y.nunique(), random_state=seed).fit(data)


def acc(data: MultiViewData, clusters: Array) -> float:
    return agreement(data.y.to_numpy(), clusters)["acc"]
