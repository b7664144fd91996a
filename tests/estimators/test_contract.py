"""What every estimator promises. A new one is found here by being public.

A promise that a method's own code can break is tested on every estimator. One that only the shared
bases can break, such as reading each form of input, is tested on a representative of each base.
"""

import inspect
import math
import pickle
import random
import sys
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from samples import WIDTHS, as_table, blobs, cluster_accuracy, outcomes
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, RegressorMixin, clone, is_classifier, is_clusterer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

import manyview as mv
from manyview import methods
from manyview.data.views import View
from manyview.estimators.checkpoints import Checkpoint
from manyview.estimators.panel.base import PanelEstimator
from manyview.estimators.trusted.survival import SurvivalEstimator
from manyview.messages import quietly

PUBLIC = [getattr(mv, name) for name in mv.__all__]
PUBLIC += [getattr(mv.baselines, name) for name in mv.baselines.__all__]
ESTIMATORS = [cls for cls in PUBLIC if inspect.isclass(cls) and issubclass(cls, BaseEstimator)]

FULL = {"epochs": 40, "n_clusters": 3, "random_state": 0}  # every learner, and enough to learn
LINEAR = FULL | {"learners": "linear"}  # where the learners are not the point
BRIEF = LINEAR | {"epochs": 6}  # to compare two fits, which need not be good

OWN_CHECKS = [
    estimator_checks.check_parameters_default_constructible,
    estimator_checks.check_no_attributes_set_in_init,
    estimator_checks.check_estimators_overwrite_params,
    estimator_checks.check_fit2d_1sample,
    estimator_checks.check_fit2d_1feature,
]
CHECKS_OF_ACCURACY = {
    "check_classifiers_classes",
    "check_classifiers_train",
    "check_regressors_train",
    "check_clustering",
}
# These fit many times, to try what one shared reader does, or what a test below tries on all.
CHECKED_ON_ONE = {
    "check_estimator_sparse_matrix",
    "check_methods_subset_invariance",
    "check_classifier_data_not_an_array",
    "check_dtype_object",
    "check_pipeline_consistency",
}
# Guards against rounding, and the half that means "more than not". No release would tune these.
FIXED_CONSTANTS = {"EPSILON", "SEARCH_EPSILON", "MAX_LOG_EVIDENCE", "USABLE"}

VIEWS, LABELS = blobs()
TABLE, OUTCOMES = as_table(VIEWS), outcomes(LABELS)


# Between them, these run all the code that estimators inherit. A test below keeps that so.
REPRESENTATIVES = [
    *(mv.TrustedClassifier, mv.TrustedRegressor, mv.TrustedSurvival, mv.ConsensusClusterer),
    mv.PanelClassifier,
    *(mv.GTMCClassifier, mv.baselines.CPMClassifier, mv.baselines.DMVAEClusterer),
]
IN_QUICK_TIER = {mv.TrustedClassifier, mv.ConsensusClusterer, mv.GTMCClassifier, mv.IMCClusterer}

pytestmark = pytest.mark.filterwarnings("ignore:.*cannot use missing views")


@pytest.fixture(autouse=True)
def _little_cross_validation(monkeypatch):
    """No promise here turns on the number of folds, and they take most of a small fit's time."""
    monkeypatch.setattr("manyview.fitting.crossfit.N_FOLDS", {math.inf: 3})
    monkeypatch.setattr("manyview.fitting.panel.search.N_FOLDS", 3)
    monkeypatch.setattr("manyview.fitting.panel.search.MAX_REPEATS", 1)


@pytest.fixture
def hurry(monkeypatch):
    """Call it, and the optimisers stop early: for fits that need not be good, and are not kept."""

    def hurry():
        for module in ("optimise", "stacker", "learners.linear"):
            monkeypatch.setattr(f"manyview.fitting.{module}.MAX_STEPS", 2)
        monkeypatch.setattr("manyview.fitting.learners.network.FEWEST_STEPS", 10)
        monkeypatch.setattr("manyview.baselines.cpm.SEARCH", (5, 0.02))

    return hurry


def each_of(classes, holds=lambda cls: True):
    """Run a test for each of the classes of which `holds` is true."""
    cases = [
        pytest.param(cls, id=cls.__name__, marks=[] if cls in IN_QUICK_TIER else [pytest.mark.slow])
        for cls in classes
        if holds(cls)
    ]
    return pytest.mark.parametrize("cls", cases)


each_estimator = each_of(ESTIMATORS)
each_representative = each_of(REPRESENTATIVES)
each_predictor = each_of(REPRESENTATIVES, lambda cls: not is_clusterer(cls()))
each_clusterer = each_of(ESTIMATORS, lambda cls: is_clusterer(cls()))


def labels(cls):
    if issubclass(cls, SurvivalEstimator):
        return OUTCOMES["survive"]
    return OUTCOMES["regress" if issubclass(cls, RegressorMixin) else "classify"]


def answer(model, X):
    """(n, ...) the finest that a model says."""
    if isinstance(model, SurvivalEstimator):
        return np.column_stack([model.predict(X), model.predict_survival(X, [20, 60])])
    if isinstance(model, RegressorMixin):
        return np.column_stack([model.predict(X), model.predict_interval(X)])
    return model.predict_proba(X)


def recovered(model, X):
    """How much of the three classes shows in the predictions, whose thirds stand for them."""
    found = model.predict(X)
    return cluster_accuracy(LABELS, pd.qcut(found, 3).codes if found.dtype.kind == "f" else found)


def build(cls, settings, **parameters):
    """An estimator with those of the settings that it takes, and with all the parameters."""
    taken = {name: value for name, value in settings.items() if name in cls().get_params()}
    if issubclass(cls, PanelEstimator) and "learners" in settings:  # brief, in a panel's way
        taken["max_features"] = 3
    if issubclass(cls, mv.baselines.DIVIDEClusterer):  # its default networks are slow
        taken |= {"hidden": (64, 64), "latent_dim": 32}
    return cls(**taken | parameters)


def subclass_of(cls):
    """A user's subclass, with the same name and one more parameter."""
    fields = {"__annotations__": {"extra": int}, "extra": 1}
    return dataclass(eq=False, repr=False, kw_only=True)(type(cls.__name__, (cls,), fields))


def every_learner_once(cls):
    """Settings for a promise that a learner could break. The outcomes share their learners."""
    return LINEAR if cls in (mv.TrustedRegressor, mv.TrustedSurvival) else FULL


@cache
def fitted(cls):
    return build(cls, FULL).fit(VIEWS, labels(cls))


def checks_left_out(estimator):
    """The names of scikit-learn's checks that are unfair to an estimator, or would only repeat."""
    if is_clusterer(estimator):  # these take whatever has predict_proba for a classifier
        unfair = {"check_estimator_sparse_array", "check_estimator_sparse_matrix"}
    else:  # a weight is no number of copies: the folds and penalties differ
        unfair = {f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse")}
    return unfair if isinstance(estimator, mv.GTMCClassifier) else unfair | CHECKED_ON_ONE


def scikit_learn_checks():
    """Yield each representative with each check. Survival's labels are none of theirs."""
    for cls in REPRESENTATIVES:
        if cls is mv.TrustedSurvival:
            continue
        estimator = build(cls, LINEAR)
        # A check may come thrice. Its last form is the hardest: read-only, and in float32.
        checks = {
            check.func.__name__: check
            for _, check in estimator_checks.estimator_checks_generator(estimator)
        }
        for name, check in checks.items():
            if name not in checks_left_out(estimator):
                yield pytest.param(estimator, check, id=f"{cls.__name__}-{name}")


def assert_same(first, second):
    assert_allclose(first, second, rtol=0, atol=1e-9)


def test_every_estimator_is_a_method_of_the_command_line():
    assert set(ESTIMATORS) == set(map(methods.estimator_class, methods.ESTIMATORS))


def test_every_base_class_has_a_representative():
    bases = {base for cls in ESTIMATORS for base in cls.__mro__[1:]}
    assert bases <= {base for cls in REPRESENTATIVES for base in cls.__mro__}


@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
@pytest.mark.slow
@pytest.mark.parametrize(("estimator", "check"), list(scikit_learn_checks()))
def test_scikit_learn_checks(estimator, check, hurry):
    if check.func.__name__ not in CHECKS_OF_ACCURACY:
        hurry()
        if "epochs" in estimator.get_params():
            estimator = clone(estimator).set_params(epochs=2)
    check(estimator)


@pytest.mark.filterwarnings("ignore::manyview.ManyviewWarning")
@each_of(ESTIMATORS, lambda cls: not issubclass(cls, SurvivalEstimator))
def test_scikit_learn_checks_of_a_methods_own_parameters_and_of_tiny_tables(cls, hurry):
    hurry()
    for check in OWN_CHECKS:
        check(cls.__name__, build(cls, FULL | {"epochs": 6}))


@each_estimator
def test_it_finds_plain_structure(cls):
    assert recovered(fitted(cls), VIEWS) > 0.95


@each_representative
def test_it_works_in_a_pipeline_under_grid_search(cls):
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), build(cls, LINEAR))
    grid = {f"{pipeline.steps[-1][0]}__random_state": [1]}
    folds = ShuffleSplit(1, test_size=0.5, random_state=0)
    scoring = "adjusted_rand_score" if labels(cls) is LABELS else None
    search = GridSearchCV(pipeline, grid, scoring=scoring, cv=folds, error_score="raise")
    search.fit(TABLE, labels(cls))
    assert search.best_score_ > (0.75 if cls is mv.TrustedSurvival else 0.85)  # C stops near 5/6
    assert search.best_estimator_[-1].views_ == list(WIDTHS)


@each_estimator
def test_a_seed_gives_one_model_in_a_subclass_and_any_gradient_mode_and_moves_no_other(cls):
    def global_state():
        legacy = np.random.get_state()  # noqa: NPY002
        return pickle.dumps((legacy, random.getstate(), torch.get_rng_state().tolist()))

    # The test of resuming repeats a network's whole training, so here a short one will do.
    is_neural = "epochs" in cls().get_params()
    settings = BRIEF if is_neural else FULL
    model = build(cls, BRIEF).fit(VIEWS, labels(cls)) if is_neural else fitted(cls)
    before = global_state()
    with torch.inference_mode(), torch.no_grad():
        again = answer(build(subclass_of(cls), settings, extra=2).fit(VIEWS, labels(cls)), VIEWS)
    assert global_state() == before
    assert_array_equal(again, answer(model, VIEWS))


@each_estimator
def test_one_row_gets_the_answer_that_it_gets_in_a_batch(cls):
    table = TABLE.copy()
    table.iloc[1, :6] = table.iloc[2, 3] = np.nan
    alone = [answer(fitted(cls), table.iloc[[i]])[0] for i in range(4)]
    assert_same(alone, answer(fitted(cls), table)[:4])


@each_representative
def test_the_order_of_named_views_and_rows_is_immaterial_in_fitting(cls, hurry):
    hurry()
    mixed = {name: VIEWS[name].sample(frac=1, random_state=len(name)) for name in reversed(VIEWS)}
    model = build(cls, BRIEF).fit(mixed, labels(cls))
    assert model.views_ == list(mixed)
    assert_same(answer(model, VIEWS), answer(build(cls, BRIEF).fit(VIEWS, labels(cls)), VIEWS))


@each_representative
@pytest.mark.parametrize(
    "X",
    [
        dict(reversed(VIEWS.items())),
        TABLE.iloc[:, ::-1],
        TABLE.to_numpy(),
        sparse.csr_array(TABLE.to_numpy()),
        [frame.to_numpy() for frame in VIEWS.values()],
        list(VIEWS.values())[::-1],
    ],
    ids=["views reversed", "columns reversed", "array", "sparse", "arrays", "frames reversed"],
)
def test_every_form_of_input_gets_the_same_answer(cls, X):
    assert_same(answer(fitted(cls), X), answer(fitted(cls), VIEWS))


@each_estimator
def test_a_missing_views_filler_values_are_immaterial(cls, hurry):
    hurry()
    present = np.arange(len(LABELS)) % 4 > 0

    def given(filler):
        rna = View("rna", np.where(present[:, None], VIEWS["rna"], filler), present)
        protein = View("protein", VIEWS["protein"].to_numpy(), np.ones_like(present))
        data = mv.MultiViewData((rna, protein), LABELS.index, labels(cls))
        return answer(build(cls, every_learner_once(cls) | {"epochs": 6}).fit(data), data)

    assert_same(given(1e9), given(np.nan))


@each_estimator
def test_a_view_that_is_left_out_is_a_view_of_nan(cls):
    rest = {name: frame for name, frame in VIEWS.items() if name != "rna"}
    blank = rest | {"rna": VIEWS["rna"] * np.nan}
    assert_same(answer(fitted(cls), rest), answer(fitted(cls), blank))
    assert recovered(fitted(cls), rest) > 0.9


@pytest.mark.filterwarnings("ignore:.*far outside the training range")
@each_estimator
def test_huge_values_give_finite_answers(cls):
    factors = np.repeat([1e8, -1e30, 1e300], len(LABELS) // 3)
    found = answer(fitted(cls), VIEWS | {"rna": VIEWS["rna"].mul(factors, axis=0)})
    assert np.isfinite(found).all()
    if labels(cls) is LABELS:
        assert_same(found.sum(axis=1), 1)


@each_estimator
def test_a_saved_model_predicts_the_same(cls, tmp_path):
    model = fitted(cls)
    model.save(tmp_path / "model.mv")
    loaded = mv.load_model(tmp_path / "model.mv")
    assert type(loaded) is cls
    assert vars(loaded).keys() == vars(model).keys()
    assert clone(loaded).get_params() == model.get_params()
    assert_array_equal(loaded.predict(TABLE), model.predict(TABLE))
    assert_same(answer(loaded, TABLE), answer(model, TABLE))


@each_estimator
def test_a_saved_model_owes_nothing_to_the_constants_of_fitting(cls, tmp_path, monkeypatch):
    fitted(cls).save(tmp_path / "model.mv")
    factor = 1.4 if issubclass(cls, SurvivalEstimator) else 1.7  # more, it refuses as other units
    odd = VIEWS | {"rna": factor * VIEWS["rna"], "protein": VIEWS["protein"][::2]}
    expected = answer(fitted(cls), odd)
    for module in [m for name, m in sys.modules.items() if name.startswith("manyview.")]:
        for name, value in vars(module).items():
            if name.isupper() and isinstance(value, float) and name not in FIXED_CONSTANTS:
                monkeypatch.setattr(module, name, 0.8 * value)
    assert_same(answer(mv.load_model(tmp_path / "model.mv"), odd), expected)


@each_representative
@pytest.mark.parametrize("error", [MemoryError, KeyboardInterrupt])
def test_a_fit_that_fails_midway_leaves_no_model(cls, error, monkeypatch):
    def fail(*_):
        raise error

    model = pickle.loads(pickle.dumps(fitted(cls)))
    monkeypatch.setattr(cls, "_fit", fail)
    with pytest.raises(error):
        model.fit(VIEWS, labels(cls))
    with pytest.raises(NotFittedError):
        model.predict(VIEWS)


@each_representative
def test_a_subclass_is_not_saved(cls, tmp_path):
    model = subclass_of(cls)()
    vars(model).update(vars(fitted(cls)))
    with pytest.raises(mv.InputError, match="only manyview's own"):
        model.save(tmp_path / "model.mv")
    assert not any(tmp_path.iterdir())


@each_predictor
@pytest.mark.parametrize("X", [VIEWS, TABLE], ids=["views", "table"])
def test_score_pairs_labels_by_name_as_fit_does(cls, X):
    shuffled = labels(cls)[1:].reindex(LABELS.index).sample(frac=1, random_state=0)
    expected = fitted(cls).score(TABLE[1:].to_numpy(), labels(cls)[1:].reset_index(drop=True))
    assert fitted(cls).score(X, shuffled) == pytest.approx(expected)
    assert expected > 0.8


@each_predictor
def test_a_search_routes_groups_to_fit(cls, monkeypatch):
    seen = []
    monkeypatch.setattr(cls, "_fit", lambda self, data, y: seen.append(len(set(y.groups))))
    search = GridSearchCV(cls(), {"random_state": [0]}, scoring=lambda *_: 0, cv=GroupKFold(2))
    with config_context(enable_metadata_routing=True):
        search.fit(TABLE, labels(cls), groups=np.arange(90) // 3)
    assert seen == [15, 15, 30]


@each_predictor
def test_a_pipeline_is_scored_with_metadata_routing_on(cls):
    with config_context(enable_metadata_routing=True):
        score = make_pipeline(fitted(cls)).score(TABLE, labels(cls))
    assert score == fitted(cls).score(TABLE, labels(cls))


@each_clusterer
def test_a_frame_from_transform_keeps_the_samples_names(cls):
    with config_context(transform_output="pandas"):
        frame = fitted(cls).transform(VIEWS)
    assert frame.index.equals(LABELS.index)
    assert frame.columns.tolist() == fitted(cls).get_feature_names_out().tolist()
    assert_same(frame, fitted(cls).transform(VIEWS))


@each_of(ESTIMATORS, lambda cls: is_classifier(cls()))
def test_a_classifier_learns_two_classes_from_one_view(cls):
    rna, is_first = {"rna": VIEWS["rna"]}, LABELS == "class0"
    assert build(cls, LINEAR).fit(rna, is_first).score(rna, is_first) > 0.9


@each_clusterer
def test_a_bare_sparse_table_is_one_view(cls):
    with pytest.warns(mv.ManyviewWarning, match="taken as one view"):
        found = build(cls, FULL).fit_predict(sparse.csr_array(TABLE.to_numpy()))
    assert cluster_accuracy(LABELS, found) > 0.9


@pytest.mark.parametrize(
    "names",
    [pd.MultiIndex.from_product([range(45), ["a", "b"]]), pd.date_range("2020", periods=90)],
    ids=["two levels", "dates"],
)
@each_of([mv.TrustedClassifier, mv.PanelSurvival])
def test_the_audit_survives_saving_however_rows_are_named(cls, names, tmp_path, hurry):
    hurry()
    model = build(cls, BRIEF).fit(TABLE.set_axis(names), labels(cls).set_axis(names))
    model.save(tmp_path / "model.mv", training_records=True)
    pd.testing.assert_frame_equal(mv.load_model(tmp_path / "model.mv").audit_, model.audit_)


@each_estimator
def test_a_bad_parameter_is_named(cls):
    for name in cls().get_params():
        value = -7 if name.endswith("_encoder") or name == "cause" else "nonsense"
        with pytest.raises(mv.InputError, match=f"`{name}` must be"):
            build(cls, BRIEF, **{name: value}).fit(VIEWS, labels(cls))


@each_estimator
def test_constant_and_narrow_views_and_text_columns_work(cls):
    record = LABELS.map({"class0": "I", "class1": "II", "class2": "III"}).to_frame("stage")
    views = VIEWS | {"flat": VIEWS["rna"] * 0 + 7, "one": VIEWS["rna"][["r0"]], "record": record}
    assert recovered(build(cls, every_learner_once(cls)).fit(views, labels(cls)), views) > 0.9


@each_of(ESTIMATORS, lambda cls: labels(cls) is LABELS)
def test_a_row_without_any_view_gets_no_opinion(cls):
    model, row = fitted(cls), TABLE.iloc[:1] * np.nan
    assert_same(answer(model, row), 1 / 3)
    if hasattr(model, "assess"):
        assert_same(model.assess(row).uncertainty, 1)
    if not is_classifier(model):
        assert model.predict(row) == [-1]


@each_estimator
def test_a_method_that_cannot_use_missing_views_says_so(cls):
    model = fitted(cls)
    with quietly() as warnings:
        model.predict(VIEWS | {"rna": VIEWS["rna"][5:]})
    said = any("cannot use missing views" in str(warning) for warning in warnings)
    assert said == (cls.__name__ in {"EDLClassifier", "DECClusterer", "VaDEClusterer"})


@each_of(ESTIMATORS, lambda cls: "epochs" in cls().get_params())
def test_training_resumes_from_a_checkpoint_to_the_same_model(cls, tmp_path, monkeypatch):
    epochs = iter(range(1, 41))

    def offer(checkpoint, take):
        if next(epochs) == 36:  # late, when each method has begun its last phase
            keep(checkpoint, take)
            raise KeyboardInterrupt

    keep = Checkpoint.offer
    monkeypatch.setattr(Checkpoint, "offer", offer)
    with pytest.raises(KeyboardInterrupt), mv.checkpoints(tmp_path / "kept", every=0):
        build(cls, FULL).fit(VIEWS, labels(cls))
    with mv.checkpoints(tmp_path / "kept", resume=True):
        model = build(cls, FULL).fit(VIEWS, labels(cls))
    assert next(epochs, None) is None
    assert_array_equal(answer(model, VIEWS), answer(fitted(cls), VIEWS))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@each_estimator
def test_a_model_fitted_on_cuda_predicts_alike_on_the_cpu(cls, tmp_path):
    model = build(cls, FULL, device="cuda").fit(VIEWS, labels(cls))
    model.save(tmp_path / "model.mv")
    on_cpu = mv.load_model(tmp_path / "model.mv").set_params(device="cpu")
    assert_allclose(answer(on_cpu, VIEWS), answer(model, VIEWS), atol=1e-5)
