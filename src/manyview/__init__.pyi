from . import baselines as baselines
from . import datasets as datasets
from . import report as report
from .analysis.evaluate import evaluate as evaluate
from .analysis.result import Evaluation as Evaluation
from .analysis.validate import validate as validate
from .data.views import MultiViewData as MultiViewData
from .engine.assessment import Assessment as Assessment
from .estimators.checkpoints import checkpoints as checkpoints
from .estimators.consensus import ConsensusClusterer as ConsensusClusterer
from .estimators.gtmc import GTMCClassifier as GTMCClassifier
from .estimators.imc import IMCClusterer as IMCClusterer
from .estimators.loading import load_model as load_model
from .estimators.panel import PanelClassifier as PanelClassifier
from .estimators.panel import PanelRegressor as PanelRegressor
from .estimators.panel import PanelSurvival as PanelSurvival
from .estimators.trusted import TrustedClassifier as TrustedClassifier
from .estimators.trusted import TrustedRegressor as TrustedRegressor
from .estimators.trusted import TrustedSurvival as TrustedSurvival
from .experiments.run import reproduce as reproduce
from .io.plan import ReadPlan as ReadPlan
from .io.read import read_views as read_views
from .messages import InputError as InputError
from .messages import ManyviewWarning as ManyviewWarning
from .messages import TrainingError as TrainingError

__version__: str
