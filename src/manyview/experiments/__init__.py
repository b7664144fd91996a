"""The two papers' experiments and the field's protocols, behind `reproduce`."""
