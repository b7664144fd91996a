"""The constants of stacking. Those that prediction needs are copied into the fitted parts.

A penalty is the L2 weight on the distance from a starting value, in nats over all the rows.
"""

import math

# Cross-fitting
# Folds, by the most rows. A fold's learners should score much as the final ones do, which on few
# rows takes 80% of them, and on many rows only half.
N_FOLDS = {1500: 5, 3000: 4, 8000: 3, math.inf: 2}
N_SWAPS = 1500  # rows with a view swapped on purpose, which fit some tens of weights
MAX_ROWS = 16_000  # bounds the learners that hold their rows in memory
MAX_NETWORK_ROWS = 250_000  # bounds the time, and gives 25 rows for each of a network's weights
FIRST_OF_STRATUM = 20  # rows of each stratum that a sample of the rows is sure to have

# Choosing the learners
SMALL = 3000  # rows times targets. Up to here a pilot cannot show a gain, and little is at stake
MIN_GAIN = 0.01  # nats a row that a costly learner must save in a view,
MIN_GAIN_NATS = 3.0  # and more than one further weight would save by chance
LEAST_EFFORT = 0.25  # of the trees: enough to show a gain, which is large where there is one
FULL_EFFORT_VIEWS = 8  # more views share their number of trees, as fusion averages over them all
MIN_JOINT_ROWS = 100  # must have a set of views together, to weigh the joint learners on it

# Projection
MAX_AXIS_ROWS = 2000  # estimate the leading axes about as well as more would
N_WHITENED = 96  # directions of residual scatter that are shrunk; later ones are near the floor
N_PRINCIPAL = 48  # components for comparing views; later ones seldom correlate
N_DESCRIPTORS = 24  # of a view, from which to learn for whom another view is useful
SCATTER_FLOOR = 0.1, 3.0  # of the mean variance, plus so much for each feature per row

# Base learners
KERNELS = {"white": (3.0, 0.01), "plain": (1.5, 0.05)}  # width and ridge, for rows of length 1
NOISY_RIDGE = 1.0  # a second ridge on small data, for an outcome that is mostly noise
MAX_EXACT_ROWS = 4000  # a Cholesky factor of this size takes under a second
N_LANDMARKS = 2000  # Nyström's method then costs about as much as the largest exact solution
FEW_LANDMARKS = 200  # still tell a sample that lies far from the training rows
LANDMARK_RIDGE = 10.0  # times the ridge, since many rows now share each landmark's weight
BLOCK_CELLS, MIN_BLOCK_ROWS = 2**17, 128  # of a kernel: fit in a cache, yet multiply at full speed
ROUNDING = 1e-3  # blunts the kernel's cusp, where rounding in float32 would be magnified
LINEAR_RIDGES = (0.03, 1.0)  # for strong and for weak signals; the stacker weighs them
DISCRIMINANT_WIDTH = 2.0  # times the variance, which is too low in the rows that it was fitted on
N_COMPACT, HIDDEN = 64, 128  # a network's inputs and hidden units; more gained nothing
INPUT_NOISE = 0.3  # of the inputs' deviation: a network's main regulariser
N_TREES, MIN_LEAF = 32, 5  # more trees add little in a stack, and smaller leaves are noisy
TRIED_FEATURES = 6.0  # times √d at each split, so that one useful feature among many is soon found
MAX_LEAVES, MAX_TREE_ROWS = 256, 3000  # bound a tree's size and time
MAX_SPLIT_TARGETS = 4  # the time of a split grows with the targets
BOOSTED_FEATURES, BOOSTED_LEAVES = 12, 8  # enough for sharp rules; the others learn diffuse ones
N_ROUNDS, ROWS_A_ROUND, BOOSTING_RATE = 30, 25, 0.3  # few rows bear few rounds

# The spread of numbers
N_SPREAD_TREES = 8  # the leaves are large, so a few trees agree
SPREAD_LEAF_SHARE, MAX_SPREAD_LEAF = 0.04, 50  # a residual's size is noisy, and needs many rows
MAX_RESIDUAL = 4.0  # deviations, so that one outlier does not mark its neighbours as hard
SPREAD_PENALTY = 1.0  # a view must show over some tens of rows that it tells the spread

# Canonical correlation
ROWS_PER_COMPONENT = 8  # with fewer, chance correlations swamp the true ones
MAX_CORRELATION = 0.97  # so that one direction cannot give unbounded evidence
CCA_TAIL = 4.0  # nats, beyond which the evidence is compressed, as views are not Gaussian

# The meta-learner
MAX_META_ROWS = 4000  # plenty for its few weights
MAX_STEPS = 20  # of L-BFGS; the loss then moves in its fourth digit
STACKER_PENALTY = {"mixture": 0.3, "scale": 0.05, "intercept": 2.0}  # a useless view may reach 0
FEW_ROWS = 5.0  # the view of so many rows gets half of its weight, as they cannot confirm it
MAX_STRATUM_WEIGHT = 10.0  # a stratum that seldom has a view must not rest on a row or two
MIN_VIEW_ROWS = 10  # a view that fewer rows have is not used at all
MAX_SCALE = 20.0  # rows without an error would drive a view's scale to infinity
SWAP_PRIOR = 0.1  # that one of a sample's views is another's. Higher costs accuracy on clean rows.
RECALIBRATION_PENALTY = 1.0  # a few events move the curves little, and a few dozen freely
FUSION_PENALTY = 5.0  # keeps the weights near their start until some hundreds of rows speak
N_GAPPY, GAPPY_SHARE = 1000, 0.25  # rows with views hidden on purpose, and their share of the loss
HIDDEN_SHARE = {"clean": 0.0, "gappy": 0.35, "swapped": 0.1}  # so that every count of views is met
FUSION_START = {  # typical of the weights that were fitted on the benchmark sets
    "overlap": 0.3,
    "kept": 0.6,
    "offset": 0.0,
    "agreement": 0.0,
    "cca": -0.2,
    "cca_overlap": 0.5,
}
