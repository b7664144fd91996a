"""The constants of preprocessing. Those that prediction needs are copied into the fitted steps."""

# Scaling
LIMIT = 1e12  # scaled values stop here, so that their squares and sums cannot overflow
SKEWED = 0.2  # the skewness, beyond chance, from which a square root makes a feature more normal
SPREAD_FLOOR = 0.1  # of the mean spread, so that a nearly constant feature is not magnified
MAX_CATEGORIES = 100  # of a text column. Rarer words would each be too rare to learn from.
SAMPLED_ROWS = 200  # are enough to tell whether most of a view's cells are zero
MIN_COUNT_WIDTH = 20  # fewer columns are a table of measurements, whose rows have no common total
MAX_NEGATIVE = 1e-3  # the share of cells that may be stray codes for a gap, in a view of counts

# What a model keeps of its training rows
GROUP_SIZE = 5  # rows to a mean: the usual least cell of a published table
FEWEST_WITH_WORD = 3  # rows. A rarer word or category may be a name, and teaches next to nothing.

# Text
MAX_TEXTS = 20_000  # give a vocabulary that more would hardly change
MAX_TERMS = 10_000  # of each block of TF-IDF; screening then keeps a part
PIECE_SIZES = (3, 4)  # characters: shorter runs are in every text, and longer ones are words
SHORT_TEXT = 10.0  # words, at which a text's surprisal is as much chance as subject
COMMON_STRING = 5  # rows, from which a string has an indicator of its own
SPELLING_AXES = 16  # hold the stems that many strings share, and leave room for other columns

# Batches
MIN_BATCH = 10  # rows of a new batch: the mean of fewer is off by over a third of a deviation
MAX_BATCH_ROWS = 10_000  # place a mean to a hundredth of a deviation
FEWEST_FOR_PRIOR = 10  # features, from which the spread of a batch's effects can be estimated

# Wild cells
FENCE_QUANTILE = 0.1  # a tenth of the cells may be wild, on either side
FENCE_REACH = 3.0  # leaves 99.5% of a log-normal feature inside
MAX_FENCE_ROWS = 1000  # place those percentiles well enough

# Balancing the views for clustering
MAX_FIT_ROWS = 5000  # estimate 64 principal axes about as well as any more would
MAX_FIT_CELLS = 20_000  # of sequenced cells, among which a rare type needs an axis of its own
POWER_STEPS = 3  # find every axis that stands out from the noise
MAX_COMPONENTS = 64  # later ones were noise on every benchmark set
CELL_COMPONENTS = 30  # of sequencing counts, as in the tutorials of their field
DAMPED_COMPONENTS = 10  # the strongest are evened out, so that one or two do not decide distances
NOISE_MARGIN = 20  # nothing within this factor of the weakest component's variance is evened out
FEWEST_FOR_NOISE = 16  # with more components than this, the weakest is likely to be mere noise,
NOISE_SHARE = 0.7  # and this share of its variance is taken off them all
LIFT = 2.0  # over the effective dimension: a row's length counts only in few dimensions
OVERSAMPLING = 16  # further random directions, which make the last principal axes accurate

# Screening
WIDE = 500  # narrower views are not screened: regularised learners bear that much noise
FEWEST_FEATURES = 10  # even where no test passes, the best few together may carry a signal
MOST_FEATURES = 2000  # bounds the time of the kernels, and the size of a model file
FALSE_DISCOVERY_RATES = 0.2, 0.02  # lenient for the mean; the test of spread has a heavier tail
MAX_SCREENED_ROWS = 4000  # show any effect that is large enough to matter
STRONGEST_OF_TEXT = 100  # words or dimensions, for the trees, which gain nothing by more
DIFFUSE_SHARE = 0.1  # where so many features are found, as many more have just been missed
N_PERMUTATIONS = 19  # for a test at 5%
MAX_CANDIDATES = 500  # the best features by themselves, among which a panel is chosen
PANEL_RIDGE = 0.3  # a near copy of a strong marker is still worth more than a chance find

# Familiarity
MAX_LANDMARKS = 200  # cover the training rows well, and keep the file small and a search short
MAX_LANDMARK_CELLS = 2**20  # very wide views keep fewer landmarks, for the file's size,
MIN_LANDMARKS = 20  # whose rows are still enough to place a 99th percentile
PROBES_PER_LANDMARK = 15  # rows, on which the usual distance is measured
N_FOLDS = 5  # each is measured against the landmarks of the others, which are nearly as dense
FIRST_LANDMARKS = 32  # are searched first: for most familiar rows, one of them is near enough
USUAL_QUANTILE = 0.99  # of the distances from a held-out row to its nearest landmark
USUAL_LIMIT = 3.0  # times their 90th percentile, or one wild row among few would set it
MIN_USUAL = 0.2  # a fifth of one feature's range is never far
MIN_SPAN = 0.15  # of the median distance in an embedding, where few rows would set it too tightly
FREE_FLIPS = 2.0  # indicators that may differ from a landmark's: as many as one other category sets
USUAL_FLIPS = 1.0  # are free in measuring the usual distance, which leaves a margin for rare ones
FREE_CELLS = 2  # of a row may lie in their features' tails. Noise and other units move them all.
LIGHT_TAIL = 2.0  # a normal feature's extreme is about so many times as far out as its bulk
MAX_TAIL_GROWTH = 10.0  # times the training extreme: a log-normal feature seldom goes farther
MANY_MEASURED = 8  # features, among which the others vouch for a row with a cell that is
FAR_CELL = 10.0  # up to so many ranges out, whatever its feature's tail
MAX_TAIL = 100.0  # ranges, so that one wild training cell does not let other units in
FEWEST_NONZERO = 10  # where every training row has so many values, a row of zeros is a failed assay
GRACE = 1.2  # no discount up to this multiple of the usual distance, which is only an estimate
STEEPNESS = 10.0  # halves a view's presence at 1.5 times the usual distance, and ends it by 2
