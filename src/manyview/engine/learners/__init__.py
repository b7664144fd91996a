"""The base learners, by the names that `learners=` takes."""

from manyview.engine.learners.base import BaseLearner
from manyview.engine.learners.kernel import KernelRidge, SmallKernel
from manyview.engine.learners.linear import Ridge
from manyview.engine.learners.network import Perceptron
from manyview.engine.learners.trees import Trees

# A kernel is first, since novelty reads each view's first score, which should fade far from data.
CANDIDATES: dict[str, type[BaseLearner]] = {
    "kernel": KernelRidge,
    "small kernel": SmallKernel,
    "linear": Ridge,
    "trees": Trees,
    "network": Perceptron,
}
LEARNERS = ("kernel", "linear", "trees", "network")
