"""What is found out about clusters, from one pass of a clusterer over its rows."""
