"""How input divides into views: the inner form, its validator, scaling and familiarity."""
