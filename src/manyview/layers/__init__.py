"""The networks of the two papers, and the bases that their rivals share."""
