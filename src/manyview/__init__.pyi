from . import baselines as baselines
from . import datasets as datasets
from . import report as report
from .data.views import MultiViewData as MultiViewData
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.result import Evaluation as Evaluation
from .evaluation.validate import validate as validate
from .io.read import read_views as read_views
from .loading import load_model as load_model
from .messages import InputError as InputError
from .messages import ManyviewWarning as ManyviewWarning
from .messages import TrainingError as TrainingError
from .models.assessment import Assessment as Assessment
from .models.checkpoints import checkpoints as checkpoints
from .models.consensus import ConsensusClusterer as ConsensusClusterer
from .models.gtmc import GTMCClassifier as GTMCClassifier
from .models.imc import IMCClusterer as IMCClusterer
from .models.trusted import TrustedClassifier as TrustedClassifier
from .models.trusted import TrustedRegressor as TrustedRegressor
from .models.trusted import TrustedSurvival as TrustedSurvival

__version__: str
