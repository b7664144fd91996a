"""The fitted parts that a model file may hold, and the fields that it holds of each.

The tags and the fields' names here are the format. A class may be renamed or moved, and may gain a
field that has a default, without any change to files.
"""

import pkgutil
from dataclasses import dataclass
from typing import Any

from manyview.encoding.batches.effects import BatchCorrection, BatchEffect
from manyview.encoding.batches.groups import ViewGroups
from manyview.encoding.batches.mixture import Mixture
from manyview.encoding.batches.space import ViewSpace
from manyview.encoding.chain import Chain
from manyview.encoding.encoders.dates import DateEncoder
from manyview.encoding.encoders.pictures import PixelRange
from manyview.encoding.encoders.pooling import Dense, Pooling
from manyview.encoding.encoders.pretrained import PretrainedEncoder
from manyview.encoding.encoders.strings import StringEncoder
from manyview.encoding.encoders.text import TextEncoder
from manyview.encoding.encoders.tfidf import Tfidf
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.gap_codes import GapCodes
from manyview.encoding.preparer import Preparer
from manyview.encoding.profile import Profile
from manyview.encoding.ranges import FeatureRanges
from manyview.encoding.restore import Restorer
from manyview.encoding.row_hashes import RowHashes
from manyview.encoding.schema import Schema
from manyview.encoding.steps import (
    CentreRows,
    Clip,
    Impute,
    Log,
    PerTotal,
    Project,
    Root,
    Scale,
    Select,
    Sphere,
    UnitRows,
    Unlog,
)
from manyview.encoding.transforms import PseudoCount
from manyview.encoding.view_encoding import Encoding
from manyview.engine.cca import CanonicalPair, ViewCorrelation
from manyview.engine.cells import Reliance
from manyview.engine.clusters.agreement import ViewAgreement
from manyview.engine.clusters.batches import BatchOffsets, Integration, Kinds
from manyview.engine.clusters.placer import Locator, Placer
from manyview.engine.clusters.space import JointSpace
from manyview.engine.conformal.calibration import Calibration
from manyview.engine.descriptors import DescriptorGroups
from manyview.engine.engine import FormulaPredictor, StackedPredictor
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.formula import Formula, Sum
from manyview.engine.fusion import Fusion
from manyview.engine.kept_features import KeptFeatures
from manyview.engine.learners.kernel import Kernel, Shape
from manyview.engine.learners.linear import Linear
from manyview.engine.learners.network import Network
from manyview.engine.learners.trees import BoostedTrees
from manyview.engine.novelty import Novelty
from manyview.engine.numbers import SpreadModel
from manyview.engine.opinion import OpinionHead, ProbabilityMap
from manyview.engine.projection import TreeInput, ViewProjection
from manyview.engine.records import TrainingRecords
from manyview.engine.stacker import ViewScores, ViewStacker
from manyview.engine.survival import Recalibration, SurvivalHead
from manyview.outcomes.classes import Classes, ClassTarget
from manyview.outcomes.competing import CompetingHazards
from manyview.outcomes.hazards import Hazards
from manyview.outcomes.numbers import Compression, Numbers, NumberTarget
from manyview.outcomes.proportional import ProportionalHazards
from manyview.outcomes.survival import SurvivalTarget
from manyview.persistence.retired.outcomes import NormalScores, ProbitSurvival
from manyview.persistence.retired.trees import NodeTrees


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


@dataclass(frozen=True)
class Stored:
    """A class, and the fields that are written of it, parted by spaces.

    A class that is slow to import is given by its name, and imported only for a file that has it.
    """

    cls: type | str
    fields: str

    @property
    def class_name(self) -> str:
        return self.cls if isinstance(self.cls, str) else class_name(self.cls)

    def build(self, fields: dict[str, Any]) -> Any:
        return pkgutil.resolve_name(self.class_name)(**fields)


PARTS = {
    # What every estimator has: how its input is matched, encoded and corrected
    "preparer": Stored(Preparer, "schema corrections profiles hashes mixture"),
    "row-hashes": Stored(RowHashes, "codes salt n_codes n_rows n_twinned sampled"),
    "schema": Stored(Schema, "encodings layout columns n_columns"),
    "encoding": Stored(
        Encoding,
        "name width features categories transform numbered_among needed slot origin kinds "
        "encoders source gap_codes pseudo_count layer assay",
    ),
    "pseudo-count": Stored(PseudoCount, "size scale total"),
    "gap-codes": Stored(GapCodes, "codes low high"),
    "date-encoder": Stored(DateEncoder, "order has_hours zone has_seasons first_year"),
    "string-encoder": Stored(StringEncoder, "common tfidf project"),
    "text-encoder": Stored(TextEncoder, "tfidf words counts short centre usual"),
    "pretrained-encoder": Stored(
        PretrainedEncoder, "kind name revision checksum width given pooling pixel_range"
    ),
    "pooling": Stored(
        Pooling, "max_tokens overrides_tokenizer modes layers prompt lower_case n_dimensions"
    ),
    "dense": Stored(Dense, "weights bias activation"),
    "pixel-range": Stored(PixelRange, "black white is_learnt"),
    "tfidf": Stored(Tfidf, "terms pieces weights sizes"),
    "batch-correction": Stored(BatchCorrection, "target is_corrected keeps_zeros min_rows known"),
    "batch-effect": Stored(BatchEffect, "mean scale"),
    "mixture": Stored(
        Mixture,
        "shares is_graded groups spaces owners weights centres covariance size batch_sizes "
        "per_subject",
    ),
    "view-groups": Stored(ViewGroups, "offsets variances"),
    "view-space": Stored(
        ViewSpace, "columns centre unit offsets loadings noise discriminants spreads"
    ),
    "profile": Stored(
        Profile, "columns low high mean std sizes fingerprints deciles n_nonzero gaps"
    ),
    "familiarity": Stored(
        Familiarity,
        "columns chain landmarks usual grace steepness offset indicators free_flips refuses_zeros "
        "tails free_cells",
    ),
    # The steps that scale a view
    "chain": Stored(Chain, "steps absent"),
    "impute": Stored(Impute, "fill"),
    "clip": Stored(Clip, "low high"),
    "scale": Stored(Scale, "origin factor"),
    "root": Stored(Root, "marked"),
    "log": Stored(Log, ""),
    "unlog": Stored(Unlog, ""),
    "select": Stored(Select, "columns"),
    "per-total": Stored(PerTotal, "total columns"),
    "centre-rows": Stored(CentreRows, ""),
    "unit-rows": Stored(UnitRows, ""),
    "project": Stored(Project, "mean axes"),
    "sphere": Stored(Sphere, "lift radius"),
    # A default predictor
    "predictor": Stored(
        StackedPredictor, "ensemble stacker fusion familiarity head panels strata_names reliance"
    ),
    "reliance": Stored(
        Reliance,
        "ranges weights is_compared trend_span farthest near unlearnt_gaps few few_idle "
        "uncalibrated_gaps little",
    ),
    "feature-ranges": Stored(
        FeatureRanges, "columns origins is_measured low high least most tiny draws gaps"
    ),
    "ensemble": Stored(ViewEnsemble, "outcome projections learners subsets correlation"),
    "projection": Stored(
        ViewProjection,
        "columns strongest chain scatter shrink gain principal_axes tree_input straight "
        "joint_weight",
    ),
    "tree-input": Stored(TreeInput, "numbers origin factor levels"),
    "view-correlation": Stored(ViewCorrelation, "pairs tail"),
    "canonical-pair": Stored(CanonicalPair, "first second correlation"),
    "kernel": Stored(Kernel, "form shape landmarks weights stretch"),
    "kernel-shape": Stored(Shape, "is_gaussian width rounding"),
    "linear": Stored(Linear, "form weights bias is_least_squares"),
    "boosted-trees": Stored(BoostedTrees, "form text fill spread log_link"),
    "network": Stored(Network, "form first first_bias last last_bias"),
    "stacker": Stored(ViewStacker, "outcome weights intercept"),
    "fusion": Stored(
        Fusion,
        "outcome subsets prior overlap view kept joint offset agreement cca pair cca_overlap "
        "same_source least_evidence sharpness",
    ),
    "panel": Stored(KeptFeatures, "view features effects share_of_folds"),
    "calibration": Stored(
        Calibration,
        "scores y strata subjects enough most_views risk significant optimism set_margin "
        "max_patterns common_share common_rows descriptors presence samples positions weights "
        "hashes grouped",
    ),
    "descriptor-groups": Stored(DescriptorGroups, "groups means"),
    "view-scores": Stored(ViewScores, "present scores support nearness cca"),
    "records": Stored(TrainingRecords, "samples target predicted doubts mismatch"),
    # What differs between its outcomes
    "classes": Stored(Classes, "log_base_rate gains knee tail"),
    "class-target": Stored(ClassTarget, "values classes"),
    "opinion-head": Stored(OpinionHead, "classes base_rate novelty log_temperature recalibration"),
    "probability-map": Stored(ProbabilityMap, "log_slope offsets"),
    "novelty": Stored(Novelty, "mean spread scale offset unusual"),
    "numbers": Stored(Numbers, "mean scale limits terciles floor compression"),
    "compression": Stored(Compression, "origin unit mean spread low high degrees"),
    "number-target": Stored(NumberTarget, "values"),
    "spread": Stored(SpreadModel, "trees weights held_out knots sides"),
    "hazards": Stored(Hazards, "times readings overall lateness"),
    "competing-hazards": Stored(CompetingHazards, "parts causes cause"),
    "survival-target": Stored(SurvivalTarget, "values cause"),
    "survival-head": Stored(SurvivalHead, "follow_up median_time recalibration cause"),
    "recalibration": Stored(Recalibration, "outcome weights"),
    # A panel
    "formula-predictor": Stored(FormulaPredictor, "formula fusion familiarity head reliance"),
    "formula": Stored(
        Formula, "views columns lacking coefficients fills intercept steps is_reference"
    ),
    "sum": Stored(Sum, "outcome subsets lacking unit offset needs_values intercept"),
    "proportional-hazards": Stored(
        ProportionalHazards, "times cumulative shares causes cause information"
    ),
    # What only a predictor of format 2 has
    "node-trees": Stored(NodeTrees, "roots children feature threshold gap_side value sizes"),
    "normal-scores": Stored(NormalScores, "values normal nodes"),
    "probit-survival": Stored(ProbitSurvival, "times baseline"),
    # The default clusterer
    "placer": Stored(
        Placer, "locator centroids n_neighbours falloff memberships parents chosen centre axes"
    ),
    "locator": Stored(Locator, "space integration agreement"),
    "joint-space": Stored(JointSpace, "chains spheres usual weights"),
    "integration": Stored(Integration, "kinds known"),
    "kinds": Stored(Kinds, "centres shares remote sharpness rounds"),
    "batch-offsets": Stored(BatchOffsets, "shift by_kind"),
    "view-agreement": Stored(
        ViewAgreement, "centres correlation slopes intercepts credit is_heeded"
    ),
    "cluster-search": Stored(
        "manyview.fitting.clustering.search:ClusterSearch", "scores is_clear stabilities gradient"
    ),
    "gradient": Stored(
        "manyview.fitting.clustering.gradient:Gradient", "views features correlations"
    ),
    # Neural methods
    "restorer": Stored(Restorer, "weights offset low high"),
    "snapshot": Stored(
        "manyview.nn.snapshot:Snapshot", "tensors moments random_state history best"
    ),
}
