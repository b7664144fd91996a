"""From raw columns to numbers: one chain of fitted steps, screening and familiarity."""
