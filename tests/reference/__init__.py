"""Plain transcriptions of the papers, which the tuned code is checked and timed against."""
