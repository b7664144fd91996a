"""What every estimator shares: checked parameters, the door for input, and saving."""
