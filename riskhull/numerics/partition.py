"""Spatial partitioning of rows into subsets that are small enough for an exact kernel fit."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskhull.core.serialization import Array, Serializable

_DIRECTION_SAMPLE_ROWS, _POWER_ITERATIONS = 500, 8


class Partition(Serializable):
    """A binary tree: node i sends x right if `x @ directions[i] > thresholds[i]`.

    A negative child `~r` is region r.
    """

    directions: Array
    thresholds: Array
    children: Array

    @classmethod
    def fit(cls, X: np.ndarray, rows_per_partition: int, rng: np.random.Generator) -> Self:
        """Split along the principal direction until regions have about `rows_per_partition`."""
        directions, thresholds, children = list[np.ndarray](), list[float](), list[list[int]]()
        region_count = 0

        def grow_node(points: np.ndarray) -> int:
            nonlocal region_count
            if (leaf_count := -(-len(points) // rows_per_partition)) > 1:
                direction = _find_principal_direction(points, rng)
                projections = _project_rows(points, direction)
                threshold = _find_threshold(projections, leaf_count // 2 / leaf_count)
                if threshold is not None:
                    node, is_right = len(children), projections > threshold
                    directions.append(direction)
                    thresholds.append(threshold)
                    children.append([])
                    children[node] = [grow_node(points[~is_right]), grow_node(points[is_right])]
                    return node
            region_count += 1
            return ~(region_count - 1)

        grow_node(X)
        return cls(
            directions=np.array(directions),
            thresholds=np.array(thresholds),
            children=np.array(children, dtype=np.int64),
        )

    def assign_rows(self, X: np.ndarray) -> dict[int, np.ndarray]:
        """The row indices of each non-empty region, in region order."""
        regions, stack = {}, [(0 if len(self.children) else ~0, np.arange(len(X)))]
        while stack:
            node, rows = stack.pop()
            if len(rows) and node < 0:
                regions[~node] = rows
            elif len(rows):
                right = _project_rows(X[rows], self.directions[node]) > self.thresholds[node]
                stack += zip(self.children[node].tolist(), (rows[~right], rows[right]), strict=True)
        return dict(sorted(regions.items()))

    def iter_boundary_distances(
        self, X: np.ndarray, regions: Iterable[int]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """Each of `regions`, with every row's summed squared distance beyond its boundaries."""
        needed = {~region for region in regions}
        for node in reversed(range(len(self.children))):  # A parent precedes its children.
            if not needed.isdisjoint(self.children[node].tolist()):
                needed.add(node)
        stack = [(0 if len(self.children) else ~0, np.zeros(len(X), X.dtype))]
        while stack:
            node, distances = stack.pop()
            if node not in needed:
                continue
            if node < 0:
                yield ~node, distances
                continue
            normal = self.directions[node]
            signed = (X @ normal.astype(X.dtype) - self.thresholds[node]) / np.linalg.norm(normal)
            sides = distances + np.maximum(signed, 0) ** 2, distances + np.minimum(signed, 0) ** 2
            stack += zip(self.children[node].tolist(), sides, strict=True)


@dataclass(frozen=True)
class RowSubset:
    """The rows of one local fit."""

    region: int
    rows: np.ndarray
    neighbors: np.ndarray
    """Additional training rows from outside `rows`, nearest first."""
    is_served: bool
    """Duplicate rows can overfill a region. It then has several subsets; the first is served."""


def partition_rows(
    X: np.ndarray,
    rows_per_partition: int,
    rng: np.random.Generator,
    *,
    overlap: float = 0.0,
    groups: np.ndarray | None = None,
    max_subsets: int | None = None,
) -> tuple[Partition, list[RowSubset]]:
    """Fit a partition, and return it with disjoint row subsets in region order.

    Each subset gets `overlap` times its size in neighbors. They exclude the subset's own `groups`,
    so that leave-group-out residuals stay valid. `max_subsets` keeps a random sample of subsets.
    """
    partition, subsets = Partition.fit(X, rows_per_partition, rng), list[RowSubset]()
    for region, rows in partition.assign_rows(X).items():
        count = -(-len(rows) // (2 * rows_per_partition))
        subsets += [RowSubset(region, rows[i::count], rows[:0], i == 0) for i in range(count)]
    subsets = [subsets[index] for index in np.sort(rng.permutation(len(subsets))[:max_subsets])]
    if overlap:
        groups = np.arange(len(X)) if groups is None else groups
        regions = (subset.region for subset in subsets)
        for region, distances in partition.iter_boundary_distances(X, regions):
            for index, subset in enumerate(subsets):
                if subset.region == region:
                    neighbors = _find_neighbors(subset.rows, groups, distances, overlap)
                    subsets[index] = replace(subset, neighbors=neighbors)
    return partition, subsets


def _find_neighbors(
    rows: np.ndarray, groups: np.ndarray, distances: np.ndarray, overlap: float
) -> np.ndarray:
    is_excluded = np.zeros(groups.max() + 1, dtype=bool)
    is_excluded[groups[rows]] = True
    eligible, count = np.flatnonzero(~is_excluded[groups]), int(np.ceil(overlap * len(rows)))
    if len(eligible) <= count:
        return eligible
    nearest = eligible[distances[eligible] <= np.partition(distances[eligible], count)[count]]
    return nearest[np.argsort(distances[nearest], kind="stable")[:count]]


def _project_rows(X: np.ndarray, direction: np.ndarray) -> np.ndarray:
    # BLAS rounding depends on the batch, and equal rows must be assigned to the same region.
    return np.einsum("nd,d->n", X, direction)


def _find_principal_direction(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sample = X[rng.choice(len(X), min(len(X), _DIRECTION_SAMPLE_ROWS), replace=False)]
    sample = sample - sample.mean(axis=0)
    direction: np.ndarray = rng.standard_normal((X.shape[1],))
    for _ in range(_POWER_ITERATIONS):
        if (product := sample.T @ (sample @ direction)).any():
            direction = product / np.abs(product).max()
    return direction


def _find_threshold(values: np.ndarray, fraction: float) -> float | None:
    """A midpoint with about `fraction` of `values` below it, or None if all are equal."""
    pivot = np.quantile(values, fraction, method="lower")
    above, below = values[values > pivot], values[values < pivot]
    if len(above) or len(below):
        return float(pivot + (above.min() if len(above) else below.max())) / 2
    return None
