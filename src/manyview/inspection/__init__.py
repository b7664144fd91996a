"""What is wrong with the data, and what sets its samples apart."""
