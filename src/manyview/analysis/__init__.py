"""Cross-validation, corruptions, metrics and importance."""
