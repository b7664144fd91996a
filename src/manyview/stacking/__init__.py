"""Cross-fitted stacking (Wolpert, 1992), with a mixture over which view is swapped.

A `ViewEnsemble` of base learners is fitted once for each fold, and once on all the rows. The
`MetaLearner` is fitted on the scores that the folds' ensembles give to rows that they did not see.
"""
