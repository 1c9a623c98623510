"""The ONNX converter of `KernelPredictor`."""

from collections.abc import Callable

import numpy as np

from riskhull.numerics.kernels import MAX_EXPONENT, TWO_NU
from riskhull.numerics.onnx_functions import interpolate, round_to_points
from riskhull.numerics.onnx_graph import Graph, Tensor, add_tensors, concatenate
from riskhull.numerics.partition import Partition
from riskhull.predictors.base_onnx import RowFeatures, apply_link, convert_predictor
from riskhull.predictors.kernel import CompressedRows, KernelMachine, KernelPredictor, KernelSpace


@convert_predictor.register
def convert_kernel(predictor: KernelPredictor, row: RowFeatures) -> Tensor:
    graph, space = row.dense.graph, predictor.space
    point = _embed_rows(space, row.dense)
    if predictor.rows is None:
        centers = graph.to_tensor(predictor.centers, np.float64)
    else:
        # The file holds the compressed rows, and the runtime embeds them once on loading.
        centers = _embed_rows(space, _decompress_rows(graph, predictor.rows))
        centers = centers.take(predictor.centers)
    region = _find_region(
        predictor.partition, point if predictor.is_partition_embedded else row.dense
    )

    def select_region(values: Tensor, axis: int = 0) -> Tensor:
        if region.is_constant:
            return values
        offsets = graph.to_tensor(predictor.offsets[:, None], np.int64)
        start, stop = offsets.take(region), offsets.take(region + 1)
        return graph.apply("Slice", values, start, stop, np.array([axis], np.int64))

    point = point.reshape(1, -1)
    if space.manhattan:
        columns = select_region(centers.astype(np.float32).transpose(), 1)
        differences = abs(columns - point.astype(np.float32).reshape(-1, 1))
        distances = (np.ones((1, len(space.metric))) @ differences).astype(np.float64)
        squared = distances * distances
    else:
        # This expansion cancels, so it needs float64 to give equal rows a distance near 0.
        norms = select_region(centers.reduce("SumSquare"))
        squared = point.dot_rows(select_region(centers * -2), norms) + point.reduce("SumSquare")
        distances = abs(squared).sqrt()
    scores = []
    for machine in predictor.machines:
        intercepts = graph.to_tensor(machine.intercepts, np.float64).take(region)
        radii = squared if machine.kernel == "gaussian" else distances
        margins = _evaluate_machine(machine, radii, intercepts, select_region)
        scores.append(apply_link(machine.link, margins, 1))
    return add_tensors(scores)


def _embed_rows(space: KernelSpace, values: Tensor) -> Tensor:
    low, high, origin = space.limits
    values = (
        values.take(space.features, 1)
        if values.is_constant
        else values.take_elements(space.features)
    )
    if space.ranks is None:
        values = values.clip(low, high) - origin
    else:
        values = interpolate(values, space.ranks.knots, space.ranks.ranks) - origin
    metric = space.metric
    return round_to_points(values * metric if metric.ndim == 1 else values @ metric.T)


def _decompress_rows(graph: Graph, rows: CompressedRows) -> Tensor:
    parts = []
    if len(bit_indices := np.arange(rows.binary.sum())):
        packed = graph.to_tensor(rows.bits).take(bit_indices // 8, axis=1)
        masked = graph.apply("BitwiseAnd", packed, (128 >> bit_indices % 8).astype(np.uint8))
        parts.append(masked.astype(bool).astype(np.float64))
    if not rows.binary.all():
        parts.append(graph.to_tensor(rows.numbers, np.float64) + rows.origin)
    return concatenate(parts).take(np.argsort(np.argsort(~rows.binary, kind="stable")), axis=1)


def _find_region(partition: Partition, point: Tensor) -> Tensor:
    """The scalar index of the region whose path from the root agrees with every split."""
    if not (node_count := len(partition.children)):
        return point.graph.to_tensor(0, np.int64)
    paths, stack = np.zeros((node_count + 1, node_count)), [(0, np.zeros(node_count))]
    while stack:
        node, path = stack.pop()
        if node < 0:
            paths[~node] = path
            continue
        step = np.arange(node_count) == node
        stack += zip(partition.children[node].tolist(), (path - step, path + step), strict=True)
    signs = (point @ partition.directions.T > partition.thresholds).select(1, -1)
    return (signs @ paths.T - np.abs(paths).sum(axis=1)).argmax()


def _evaluate_machine(
    machine: KernelMachine,
    radii: Tensor,
    intercepts: Tensor,
    select_region: Callable[[Tensor, int], Tensor],
) -> Tensor:
    """The (1, k) margins. `radii` (1, centers) are distances, squared for a Gaussian kernel."""
    two_nu, votes = TWO_NU[machine.kernel], machine.vote_weights
    rate = np.float32(min(machine.sigma * two_nu**0.5 if two_nu else machine.sigma**2, 1e30))
    if votes is not None:
        radii = radii - radii.reduce("Min")
    exponents = (radii * -rate).clip(-MAX_EXPONENT, 0)
    values = exponents.exp()
    if two_nu > 1:
        linear_term = exponents * (1 - exponents / 3) if two_nu == 5 else exponents
        values = values * (1 - linear_term)
    coefficients = select_region(radii.graph.to_tensor(machine.coefficients, np.float64), 1)
    if votes is None:
        return values.dot_rows(coefficients, intercepts)
    output_count = machine.intercepts.shape[1]
    margins = values.dot_rows(coefficients).reshape(len(votes), output_count)
    if output_count == 1:
        is_predicted = margins >= 0
    else:
        is_predicted = margins.argmax().reshape(-1, 1).equal(np.arange(output_count))
    return votes[None] @ is_predicted.select(1, -1) + intercepts
