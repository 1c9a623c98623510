"""The interface of a predictor's ONNX converter, and the converters of shared parts.

A converter maps one row to (1, k) or (k,) float64 scores. The graph loops over the rows, so its
memory does not grow with the batch.
"""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from riskhull.numerics.onnx_graph import Tensor
from riskhull.predictors.base import BasePredictor
from riskhull.predictors.category_tables import CategoryTables
from riskhull.predictors.link import Link


@dataclass(frozen=True)
class RowFeatures:
    """One row of `Features`."""

    dense: Tensor
    """(dense_width,) float64"""
    category_codes: Tensor
    """(c,) int64"""
    dense_width: int


@singledispatch
def convert_predictor(predictor: BasePredictor, row: RowFeatures) -> Tensor:
    """`predictor.predict` for one row. Each `*_onnx` module registers its predictor's converter."""
    raise NotImplementedError(f"{type(predictor).__name__} has no ONNX converter.")


def apply_link(link: Link, margins: Tensor, member_count: int) -> Tensor:
    """The (1, k) scores for float64 `margins` (member_count, k)."""
    if link.max_margin is not None:
        margins = margins.minimum(link.max_margin).exp()
    mean = margins.reduce("Mean", 0, keepdims=True) if member_count > 1 else margins
    if link.centred:
        mean = mean - mean.reduce("Mean", keepdims=True)
    return mean * link.gain + link.shift if link.shift else mean * link.gain


def look_up_tables(tables: list[CategoryTables], category_codes: Tensor, dtype: type) -> Tensor:
    """The concatenated values of all `tables`, of which at least one has columns."""
    sizes = np.concatenate([np.diff(each.offsets) for each in tables])
    codes = category_codes.take_elements(np.concatenate([each.columns for each in tables]))
    ends = np.cumsum(sizes)
    values = codes.graph.to_tensor(np.concatenate([each.values for each in tables]), dtype)
    return values.take_elements((codes + (ends - sizes + 1)).minimum(ends - 1))
