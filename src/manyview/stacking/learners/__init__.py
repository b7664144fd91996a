"""The base learners, by the names that `learners=` takes."""

from manyview.stacking.learners.base import BaseLearner
from manyview.stacking.learners.kernel import KernelRidge
from manyview.stacking.learners.linear import Ridge
from manyview.stacking.learners.network import Perceptron
from manyview.stacking.learners.trees import Trees

# The kernel is first, since novelty reads each view's first score, which should fade far from data.
LEARNERS: dict[str, type[BaseLearner]] = {
    cls.name: cls for cls in (KernelRidge, Ridge, Trees, Perceptron)
}
