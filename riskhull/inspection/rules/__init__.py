"""Readable conditions for the cells of a dyadic partition, in terms of the input columns."""
