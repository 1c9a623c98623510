"""The interface of a transformer's ONNX converter."""

from functools import singledispatch
from typing import NamedTuple

from riskhull.numerics.onnx_graph import Tensor
from riskhull.preprocessing.base import ColumnTransformer


class EncodedColumn(NamedTuple):
    """What `transform` writes to an `OutputBuffer`."""

    dense: list[Tensor]
    """Consecutive (n, width) blocks of unscaled float64 features."""
    category_codes: Tensor | None = None
    """(n, 1) int64"""


@singledispatch
def convert_transformer(transformer: ColumnTransformer, values: Tensor) -> EncodedColumn:
    """`parse` and `transform` of `values` (n, 1). Each `*_onnx` module registers its converters."""
    raise NotImplementedError(f"{type(transformer).__name__} has no ONNX converter.")
