"""ONNX forms of the numerical routines that several converters share."""

from collections.abc import Sequence

import numpy as np

from riskhull.numerics.onnx_graph import Graph, Tensor
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis

_MAX_COORDINATE = 1e14
_MAX_SCANNED_KNOTS = 20_000


def find_intervals(values: Tensor, knots: np.ndarray) -> Tensor:
    """Search `values` in ascending `knots` (d, q). They are one row (d,) or constant (n, d).

    Returns the flat index of the last knot that is not above each value, or else of the first.
    """
    graph, (row_count, size) = values.graph, knots.shape
    table, indices = graph.to_tensor(knots, values.dtype), np.arange(row_count) * size
    if not values.is_constant and knots.size <= _MAX_SCANNED_KNOTS:
        # For one row, a linear scan takes fewer nodes and less time.
        is_passed = table.take(np.arange(1, size), 1) <= values.reshape(-1, 1)
        return is_passed.astype(np.int32).reduce("Sum") + indices
    lower = graph.to_tensor(indices, np.int32)
    while size > 1:
        half, size = size // 2, size - size // 2
        candidates = lower + half
        lower = (_take_flat(table.reshape(-1), candidates) <= values).select(candidates, lower)
    return lower


def interpolate(values: Tensor, knots: np.ndarray, heights: np.ndarray) -> Tensor:
    """`np.interp` of each column of `values` (..., d) in its row of `knots` and `heights`."""
    graph, indices = values.graph, find_intervals(values, knots)
    x, y = (graph.to_tensor(array, np.float64) for array in (knots, heights))
    following = np.minimum(np.arange(knots.shape[1]) + 1, knots.shape[1] - 1)
    widths = x.take(following, 1) - x
    slopes = (widths > 0).select((y.take(following, 1) - y) / widths, 0)
    start, height, slope = (_take_flat(table.reshape(-1), indices) for table in (x, y, slopes))
    return height + (values - start).maximum(0) * slope


def _take_flat(table: Tensor, indices: Tensor) -> Tensor:
    return table.take(indices) if indices.is_constant else table.take_elements(indices)


def evaluate_basis(basis: PiecewiseLinearBasis, row: Tensor) -> Tensor:
    """The (p,) values of `basis` at `row` (d,)."""
    low, high, center, scale = basis.parameters.T
    return (row.take_elements(basis.feature_indices).clip(low, high) - center) * scale


def combine_basis(basis: PiecewiseLinearBasis, row: Tensor, coefficients: np.ndarray) -> Tensor:
    """`basis.combine` for one `row`: (1, c) sums, for `coefficients` (c, p + 1)."""
    intercepts = row.graph.to_tensor(coefficients[None, :, -1], np.float64)
    if not len(basis):
        return intercepts
    return evaluate_basis(basis, row).reshape(1, -1).dot_rows(coefficients[:, :-1], intercepts)


def round_to_points(values: Tensor) -> Tensor:
    """`kernels.to_points`, converted back to float64."""
    return values.clip(-_MAX_COORDINATE, _MAX_COORDINATE).astype(np.float32).astype(np.float64)


def build_segment_matrix(graph: Graph, lengths: Sequence[int], dtype: type) -> Tensor:
    """The constant (segments, sum(lengths)) matrix that sums consecutive segments of a vector."""
    segments = graph.to_tensor(np.repeat(np.arange(len(lengths)), lengths))
    return segments.equal(np.arange(len(lengths))[:, None]).astype(dtype)


def find_leaves(
    row: Tensor,
    roots: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    left_children: np.ndarray,
    depth: int,
) -> Tensor:
    """The leaf of each tree. A node's children are adjacent, and `row >= threshold` goes right.

    A leaf is its own left child, and has an infinite threshold.
    """
    graph = row.graph
    nodes = graph.to_tensor(roots, np.int32)
    for _ in range(depth):
        values = row.take_elements(graph.to_tensor(features, np.int32).take_elements(nodes))
        is_right = values >= graph.to_tensor(thresholds, row.dtype).take_elements(nodes)
        nodes = graph.to_tensor(left_children, np.int32).take_elements(nodes) + is_right
    return nodes
