"""The fitted parts that a model file may hold, and the fields that it holds of each.

The tags and the fields' names here are the format. A class may be renamed or moved, and may gain a
field that has a default, without any change to files.
"""

import pkgutil
from dataclasses import dataclass
from typing import Any


def class_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


@dataclass(frozen=True)
class Stored:
    """A class, and the fields that are written of it, parted by spaces.

    The class is given by its module within manyview and its name, and is imported only for a file
    that has it.
    """

    place: str
    fields: str

    @property
    def class_name(self) -> str:
        return f"manyview.{self.place}"

    def build(self, fields: dict[str, Any]) -> Any:
        return pkgutil.resolve_name(self.class_name)(**fields)


PARTS = {
    # What every estimator has: how its input is matched, encoded and corrected
    "preparer": Stored("encoding.preparer:Preparer", "schema corrections profiles hashes mixture"),
    "row-hashes": Stored(
        "encoding.row_hashes:RowHashes", "codes salt n_codes n_rows n_twinned sampled"
    ),
    "schema": Stored("encoding.schema:Schema", "encodings layout columns n_columns batch_column"),
    "encoding": Stored(
        "encoding.view_encoding:Encoding",
        "name width features categories transform numbered_among needed slot origin kinds "
        "encoders source gap_codes pseudo_count layer assay numerals count_scale units",
    ),
    "count-scale": Stored("encoding.count_scale:CountScale", "base total"),
    "pseudo-count": Stored("encoding.transforms:PseudoCount", "size scale total"),
    "gap-codes": Stored("encoding.gap_codes:GapCodes", "codes low high"),
    "date-encoder": Stored(
        "encoding.encoders.dates:DateEncoder", "order has_hours zone has_seasons first_year"
    ),
    "string-encoder": Stored("encoding.encoders.strings:StringEncoder", "common tfidf project"),
    "text-encoder": Stored(
        "encoding.encoders.text:TextEncoder", "tfidf words counts short centre usual"
    ),
    "pretrained-encoder": Stored(
        "encoding.encoders.pretrained:PretrainedEncoder",
        "kind name revision checksum width given pooling pixel_range",
    ),
    "pooling": Stored(
        "encoding.encoders.pooling:Pooling",
        "max_tokens overrides_tokenizer modes layers prompt lower_case n_dimensions",
    ),
    "dense": Stored("encoding.encoders.pooling:Dense", "weights bias activation"),
    "pixel-range": Stored("encoding.encoders.pictures:PixelRange", "black white is_learnt"),
    "tfidf": Stored("encoding.encoders.tfidf:Tfidf", "terms pieces weights sizes"),
    "batch-correction": Stored(
        "encoding.batches.effects:BatchCorrection", "target is_corrected keeps_zeros min_rows known"
    ),
    "batch-effect": Stored("encoding.batches.effects:BatchEffect", "mean scale"),
    "mixture": Stored(
        "encoding.batches.mixture:Mixture",
        "shares is_graded groups spaces owners weights centres covariance size batch_sizes "
        "per_subject",
    ),
    "view-groups": Stored("encoding.batches.groups:ViewGroups", "offsets variances"),
    "view-space": Stored(
        "encoding.batches.space:ViewSpace",
        "columns centre unit offsets loadings noise discriminants spreads",
    ),
    "profile": Stored(
        "encoding.profile:Profile",
        "columns low high mean std sizes fingerprints deciles n_nonzero gaps",
    ),
    "familiarity": Stored(
        "encoding.familiarity:Familiarity",
        "columns chain landmarks usual grace steepness offset indicators free_flips refuses_zeros "
        "tails free_cells",
    ),
    # The steps that scale a view
    "chain": Stored("encoding.chain:Chain", "steps absent"),
    "impute": Stored("encoding.steps:Impute", "fill"),
    "clip": Stored("encoding.steps:Clip", "low high"),
    "scale": Stored("encoding.steps:Scale", "origin factor"),
    "root": Stored("encoding.steps:Root", "marked"),
    "log": Stored("encoding.steps:Log", ""),
    "unlog": Stored("encoding.steps:Unlog", ""),
    "select": Stored("encoding.steps:Select", "columns"),
    "per-total": Stored("encoding.steps:PerTotal", "total columns"),
    "centre-rows": Stored("encoding.steps:CentreRows", ""),
    "unit-rows": Stored("encoding.steps:UnitRows", ""),
    "project": Stored("encoding.steps:Project", "mean axes"),
    "sphere": Stored("encoding.steps:Sphere", "lift radius"),
    # A default predictor
    "predictor": Stored(
        "engine.engine:StackedPredictor",
        "ensemble stacker fusion familiarity head panels strata_names reliance",
    ),
    "reliance": Stored(
        "engine.cells:Reliance",
        "ranges weights is_compared trend_span farthest near unlearnt_gaps few few_idle "
        "uncalibrated_gaps little",
    ),
    "feature-ranges": Stored(
        "encoding.ranges:FeatureRanges",
        "columns origins is_measured low high least most tiny draws gaps",
    ),
    "ensemble": Stored(
        "engine.ensemble:ViewEnsemble", "outcome projections learners subsets correlation"
    ),
    "projection": Stored(
        "engine.projection:ViewProjection",
        "columns strongest chain scatter shrink gain principal_axes tree_input straight "
        "joint_weight",
    ),
    "tree-input": Stored("engine.projection:TreeInput", "numbers origin factor levels"),
    "view-correlation": Stored("engine.cca:ViewCorrelation", "pairs tail"),
    "canonical-pair": Stored("engine.cca:CanonicalPair", "first second correlation"),
    "kernel": Stored("engine.learners.kernel:Kernel", "form shape landmarks weights stretch"),
    "kernel-shape": Stored("engine.learners.kernel:Shape", "is_gaussian width rounding"),
    "linear": Stored("engine.learners.linear:Linear", "form weights bias is_least_squares"),
    "boosted-trees": Stored("engine.learners.trees:BoostedTrees", "form text fill spread log_link"),
    "network": Stored("engine.learners.network:Network", "form first first_bias last last_bias"),
    "stacker": Stored("engine.stacker:ViewStacker", "outcome weights intercept"),
    "fusion": Stored(
        "engine.fusion:Fusion",
        "outcome subsets prior overlap view kept joint offset agreement cca pair cca_overlap "
        "same_source least_evidence sharpness",
    ),
    "panel": Stored("engine.kept_features:KeptFeatures", "view features effects share_of_folds"),
    "calibration": Stored(
        "engine.conformal.calibration:Calibration",
        "scores y strata subjects enough most_views risk significant optimism set_margin "
        "max_patterns common_share common_rows descriptors presence samples positions weights "
        "hashes grouped",
    ),
    "descriptor-groups": Stored("engine.descriptors:DescriptorGroups", "groups means"),
    "view-scores": Stored("engine.stacker:ViewScores", "present scores support nearness cca"),
    "records": Stored("engine.records:TrainingRecords", "samples target predicted doubts mismatch"),
    # What differs between its outcomes
    "classes": Stored("outcomes.classes:Classes", "log_base_rate gains knee tail"),
    "class-target": Stored("outcomes.classes:ClassTarget", "values classes"),
    "opinion-head": Stored(
        "engine.opinion:OpinionHead", "classes base_rate novelty log_temperature recalibration"
    ),
    "probability-map": Stored("engine.opinion:ProbabilityMap", "log_slope offsets"),
    "novelty": Stored("engine.novelty:Novelty", "mean spread scale offset unusual"),
    "numbers": Stored("outcomes.numbers:Numbers", "mean scale limits terciles floor compression"),
    "compression": Stored(
        "outcomes.numbers:Compression", "origin unit mean spread low high degrees"
    ),
    "number-target": Stored("outcomes.numbers:NumberTarget", "values"),
    "spread": Stored("engine.numbers:SpreadModel", "trees weights held_out knots sides"),
    "hazards": Stored("outcomes.hazards:Hazards", "times readings overall lateness"),
    "competing-hazards": Stored("outcomes.competing:CompetingHazards", "parts causes cause"),
    "survival-target": Stored("outcomes.survival:SurvivalTarget", "values cause event_value"),
    "survival-head": Stored(
        "engine.survival:SurvivalHead", "follow_up median_time recalibration cause event_value"
    ),
    "recalibration": Stored("engine.survival:Recalibration", "outcome weights"),
    # A panel
    "formula-predictor": Stored(
        "engine.engine:FormulaPredictor", "formula fusion familiarity head reliance"
    ),
    "formula": Stored(
        "engine.formula:Formula",
        "views columns lacking coefficients fills intercept steps is_reference",
    ),
    "sum": Stored(
        "engine.formula:Sum", "outcome subsets lacking unit offset needs_values intercept"
    ),
    "proportional-hazards": Stored(
        "outcomes.proportional:ProportionalHazards",
        "times cumulative shares causes cause information",
    ),
    # What only a predictor of format 2 has
    "node-trees": Stored(
        "persistence.retired.trees:NodeTrees",
        "roots children feature threshold gap_side value sizes",
    ),
    "normal-scores": Stored("persistence.retired.outcomes:NormalScores", "values normal nodes"),
    "probit-survival": Stored("persistence.retired.outcomes:ProbitSurvival", "times baseline"),
    # The default clusterer
    "placer": Stored(
        "engine.clusters.placer:Placer",
        "locator centroids n_neighbours falloff memberships parents chosen centre axes",
    ),
    "locator": Stored("engine.clusters.placer:Locator", "space integration agreement"),
    "joint-space": Stored("engine.clusters.space:JointSpace", "chains spheres usual weights"),
    "integration": Stored("engine.clusters.batches:Integration", "kinds known"),
    "kinds": Stored("engine.clusters.batches:Kinds", "centres shares remote sharpness rounds"),
    "batch-offsets": Stored("engine.clusters.batches:BatchOffsets", "shift by_kind"),
    "view-agreement": Stored(
        "engine.clusters.agreement:ViewAgreement",
        "views centres correlation slopes intercepts credit is_heeded",
    ),
    "cluster-search": Stored(
        "fitting.clustering.search:ClusterSearch", "scores is_clear stabilities gradient"
    ),
    "gradient": Stored("fitting.clustering.gradient:Gradient", "views features correlations"),
    # Neural methods
    "restorer": Stored("encoding.restore:Restorer", "weights offset low high"),
    "snapshot": Stored("nn.snapshot:Snapshot", "tensors moments random_state history best"),
}
