"""The ONNX converter of `WaveletPredictor`.

A function is a product of translated factors. Each distinct translate is evaluated once.
"""

from collections import defaultdict

import numpy as np

from riskhull.numerics.onnx_functions import build_segment_matrix, interpolate
from riskhull.numerics.onnx_graph import Tensor, add_tensors
from riskhull.predictors.base_onnx import RowFeatures, convert_predictor
from riskhull.predictors.wavelet import WaveletPredictor, WaveletSum
from riskhull.predictors.wavelet_basis import (
    FATHER,
    HAAR,
    HAT,
    LINE,
    ONE,
    get_daubechies_tables,
)


@convert_predictor.register
def convert_wavelet(predictor: WaveletPredictor, row: RowFeatures) -> Tensor:
    point = interpolate(row.dense, predictor.ranks.knots, predictor.ranks.ranks)
    sums_by_order = defaultdict(list)
    for wavelet_sum in predictor.sums:
        if len(wavelet_sum.functions):
            sums_by_order[wavelet_sum.basis.order].append(wavelet_sum)
    totals = [point.graph.to_tensor(np.zeros(predictor.sums[0].coefficients.shape[1]))]
    for sums in sums_by_order.values():
        scores = _evaluate_sums(sums, point, row.dense_width)
        totals.append((scores.clip(-1, 1) + (scores / 4).tanh() * 0.05).reduce("Sum", 0))
    return add_tensors(totals) / len(predictor.sums)


def _evaluate_sums(sums: list[WaveletSum], point: Tensor, width: int) -> Tensor:
    """The (sums, k) values at `point` (width,) of sums that have one Daubechies order."""
    graph, factor_count = point.graph, max(each.basis.blocks.shape[1] for each in sums)
    translates, coefficients, spins = [], [], []
    for index, each in enumerate(sums):
        translates.append(_list_translates(each, factor_count, index * width))
        gains = each.basis.gains[each.basis.find_blocks(each.functions)]
        coefficients.append(each.coefficients * gains[:, None])
        identity = np.repeat([[1.0], [0.0]], width, 1)
        spins.append(identity if each.basis.spin is None else each.basis.spin)
    distinct, indices = np.unique(np.concatenate(translates), axis=0, return_inverse=True)
    values = _evaluate_translates(distinct, point, np.array(spins), sums[0].basis.order)
    products = values.take_elements(indices.ravel()).reshape(-1, factor_count)
    terms = products.reduce("Prod", keepdims=True) * np.concatenate(coefficients)
    return build_segment_matrix(graph, [len(each.functions) for each in sums], np.float64) @ terms


def _list_translates(wavelet_sum: WaveletSum, factor_count: int, column_offset: int) -> np.ndarray:
    """(functions * factor_count, 4) the column, shape, resolution and shift of each factor."""
    basis, functions = wavelet_sum.basis, wavelet_sum.functions
    blocks = basis.find_blocks(functions)
    keys = functions - (np.cumsum(basis.sizes) - basis.sizes)[blocks]
    translates = np.zeros((len(functions), factor_count, 4), np.int64)
    for index in reversed(range(basis.blocks.shape[1])):
        columns, shapes, resolutions = basis.blocks[blocks, index].astype(np.int64).T
        extra = np.where(shapes >= FATHER, basis.overlap - 1, 0)
        keys, digits = np.divmod(keys, np.where(shapes <= LINE, 1, (1 << resolutions) + extra))
        factors = np.column_stack([columns + column_offset, shapes, resolutions, digits - extra])
        translates[:, index] = factors * (shapes != ONE)[:, None]
    return translates.reshape(-1, 4)


def _evaluate_translates(
    translates: np.ndarray, point: Tensor, spins: np.ndarray, order: int
) -> Tensor:
    """The value of each row of `_list_translates`. `spins` is (sums, 2, width)."""
    (columns, shapes, resolutions, shifts), graph = translates.T, point.graph
    cell_counts = 1 << resolutions
    grid = (point * spins[:, 0] + spins[:, 1]).minimum(1 - 1e-12).reshape(-1)
    positions = grid.take_elements(columns) * cell_counts - shifts
    values, present = graph.to_tensor(shapes == ONE, np.float64), set(shapes.tolist())
    if LINE in present:
        lines = (point.take_elements(columns % spins.shape[2]) * 2 - 1) * cell_counts
        values = graph.to_tensor(shapes == LINE).select(lines, values)
    if HAAR in present:
        is_covered = (positions >= 0) & (positions < 1) & (shapes == HAAR)
        values = is_covered.select((positions < 0.5).select(1, -1), values)
    if HAT in present:
        hats = (1 - abs(positions * 2 - 1)).maximum(0)
        values = graph.to_tensor(shapes == HAT).select(hats, values)
    if max(present) >= FATHER:
        tables = get_daubechies_tables(order)
        steps, overlap = tables.shape[1:]
        samples = graph.to_tensor(tables.transpose(0, 2, 1).ravel(), np.float32)
        is_covered = (positions >= 0) & (positions < overlap) & (shapes >= FATHER)
        indices = (positions * steps).floor().clip(0, steps * overlap - 1).astype(np.int32)
        indices = indices + graph.to_tensor(shapes > FATHER, np.int32) * (steps * overlap)
        values = is_covered.select(samples.take_elements(indices).astype(np.float64), values)
    return values
