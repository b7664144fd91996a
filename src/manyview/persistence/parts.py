"""The fitted parts that a model file may hold, and the fields that it holds of each.

The tags and the fields' names here are the format. A class may be renamed or moved, and may gain a
field that has a default, without any change to files.
"""

from dataclasses import dataclass

from manyview.encoding.batches import BatchCorrection, BatchEffect
from manyview.encoding.chain import Chain
from manyview.encoding.encoders.dates import DateEncoder
from manyview.encoding.encoders.pretrained import PretrainedEncoder
from manyview.encoding.encoders.strings import StringEncoder
from manyview.encoding.encoders.text import TextEncoder
from manyview.encoding.encoders.tfidf import Tfidf
from manyview.encoding.familiarity import Familiarity
from manyview.encoding.profile import Profile
from manyview.encoding.restore import Restorer
from manyview.encoding.schema import Schema
from manyview.encoding.steps import Clip, Impute, Project, Root, Scale, Sphere, UnitRows
from manyview.encoding.view_encoding import Encoding
from manyview.engine.cca import CanonicalPair, ViewCorrelation
from manyview.engine.conformal.calibration import CalibrationSet
from manyview.engine.ensemble import ViewEnsemble
from manyview.engine.fusion import Fusion
from manyview.engine.learners.kernel import KernelRidge
from manyview.engine.learners.linear import Ridge
from manyview.engine.learners.network import Perceptron
from manyview.engine.learners.trees import Trees
from manyview.engine.novelty import Novelty
from manyview.engine.opinion import OpinionHead
from manyview.engine.panel import Panel
from manyview.engine.projection import ViewProjection
from manyview.engine.recalibration import Recalibration
from manyview.engine.spread import SpreadModel
from manyview.engine.stacker import ViewScores, ViewStacker
from manyview.fitting.audit import Audit
from manyview.fitting.graphs.landmarks import LandmarkIndex
from manyview.fitting.graphs.partition import Partition
from manyview.fitting.graphs.structure import StructureTest
from manyview.fitting.meta import MetaLearner
from manyview.nn.snapshot import Snapshot
from manyview.outcomes.classes import Classes
from manyview.outcomes.numbers import Numbers
from manyview.outcomes.survival import Survival


@dataclass(frozen=True)
class Stored:
    """A class, and the fields that are written of it, parted by spaces."""

    cls: type
    fields: str


PARTS = {
    "chain": Stored(Chain, "steps absent"),
    "impute": Stored(Impute, "fill"),
    "clip": Stored(Clip, "low high"),
    "scale": Stored(Scale, "origin factor"),
    "root": Stored(Root, "marked"),
    "unit-rows": Stored(UnitRows, ""),
    "project": Stored(Project, "mean axes"),
    "sphere": Stored(Sphere, "lift radius"),
    "pretrained-encoder": Stored(PretrainedEncoder, "kind name revision checksum width given"),
    "date-encoder": Stored(DateEncoder, "order has_hours"),
    "tfidf": Stored(Tfidf, "terms pieces weights sizes"),
    "string-encoder": Stored(StringEncoder, "common tfidf project"),
    "text-encoder": Stored(TextEncoder, "tfidf words counts short centre usual"),
    "encoding": Stored(
        Encoding,
        "name width features categories transform numbered_among needed slot origin kinds "
        "encoders source",
    ),
    "schema": Stored(Schema, "encodings layout columns n_columns"),
    "profile": Stored(
        Profile, "columns low high mean std sizes shares effects spreads fingerprints"
    ),
    "batch-effect": Stored(BatchEffect, "mean scale"),
    "batch-correction": Stored(BatchCorrection, "target is_corrected keeps_zeros min_rows known"),
    "familiarity": Stored(
        Familiarity,
        "columns chain landmarks usual grace steepness offset indicators free_flips refuses_zeros",
    ),
    "partition": Stored(Partition, "membership stability"),
    "landmark-index": Stored(LandmarkIndex, "chains usual weights landmarks"),
    "structure-test": Stored(StructureTest, "points shares"),
    "snapshot": Stored(Snapshot, "tensors moments random_state history best"),
    "canonical-pair": Stored(CanonicalPair, "first second correlation"),
    "view-correlation": Stored(ViewCorrelation, "pairs tail"),
    "projection": Stored(
        ViewProjection, "columns strongest chain scatter shrink gain principal_axes"
    ),
    "kernel-ridge": Stored(KernelRidge, "form landmarks weights width rounding"),
    "perceptron": Stored(Perceptron, "layers"),
    "ridge": Stored(Ridge, "weights"),
    "trees": Stored(Trees, "roots children feature threshold gap_side value sizes"),
    "ensemble": Stored(ViewEnsemble, "outcome projections learners subsets correlation"),
    "view-scores": Stored(ViewScores, "present scores support nearness cca"),
    "stacker": Stored(ViewStacker, "outcome weights intercept"),
    "calibration": Stored(
        CalibrationSet,
        "scores y strata subjects enough most_views risk significant optimism set_margin "
        "max_patterns common_share common_rows descriptors presence samples",
    ),
    "survival": Stored(Survival, "times baseline"),
    "fusion": Stored(
        Fusion,
        "outcome subsets prior overlap view kept joint offset agreement cca pair cca_overlap "
        "same_source",
    ),
    "meta-learner": Stored(MetaLearner, "stacker fusion"),
    "audit": Stored(Audit, "samples y predicted doubts mismatch"),
    "panel": Stored(Panel, "view features effects share_of_folds"),
    "classes": Stored(Classes, "log_base_rate gains knee tail"),
    "novelty": Stored(Novelty, "mean spread scale offset unusual"),
    "opinion-head": Stored(OpinionHead, "base_rate novelty log_temperature"),
    "numbers": Stored(Numbers, "values normal nodes"),
    "spread": Stored(SpreadModel, "forests weights held_out"),
    "recalibration": Stored(Recalibration, "outcome weights"),
    "restorer": Stored(Restorer, "weights offset low high"),
}
