"""The default classifier.

A `Jury` of witnesses is fitted once for each fold and once on all the rows. What the folds' juries
say of rows that they did not see is all that fusion, novelty, guarantees and the audit learn from.
"""

from manyview.classify.trusted.estimator import TrustedClassifier

__all__ = ["TrustedClassifier"]
