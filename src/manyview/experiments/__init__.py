"""The tables and figures of the two papers, behind `manyview reproduce`."""
