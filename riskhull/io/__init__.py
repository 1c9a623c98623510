"""File readers: bytes in, `Table` out, with one module for each file format."""

from riskhull.io.reader import read_table

__all__ = ["read_table"]
