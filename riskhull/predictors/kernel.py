"""Kernel expansions: the predictor of kernel ridge, the SVM aggregate and the Nystrom methods."""

from functools import cached_property, reduce
from itertools import pairwise
from typing import Literal, Self

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.numerics.kernels import (
    KernelName,
    compute_squared_distances,
    evaluate_kernel,
    to_points,
)
from riskhull.numerics.matmul import matmul_transposed
from riskhull.numerics.partition import Partition
from riskhull.predictors.base import BasePredictor
from riskhull.predictors.link import Link
from riskhull.predictors.ranks import RankTransform

_MAX_DISTANCES_PER_BLOCK, _MAX_MARGINS_PER_BLOCK = 1 << 17, 1 << 22
_MAX_FLOAT32_VALUES, _MAX_FLOAT16_MAGNITUDE = 300_000, 1000.0


class CompressedRows(Serializable):
    """A feature matrix with one bit per binary value, and float16 numbers if it is large."""

    binary: Array
    """(d,) mask of the features that are 0 or 1 in every row."""
    bits: Array
    origin: Array
    """Subtracted from the other features before they are rounded."""
    numbers: Array

    @classmethod
    def compress(cls, X: np.ndarray, binary: np.ndarray) -> Self:
        numbers = X[:, ~binary]
        origin = np.median(numbers[:: 1 + len(X) // 500], axis=0)
        numbers = to_points(numbers - origin)
        if numbers.size > _MAX_FLOAT32_VALUES and np.abs(numbers).max() < _MAX_FLOAT16_MAGNITUDE:
            numbers = numbers.astype(np.float16)
        bits = np.packbits(X[:, binary] > 0, axis=1)
        return cls(binary=binary, bits=bits, origin=origin, numbers=numbers)

    def __call__(self) -> np.ndarray:
        """The decompressed (n, d) matrix."""
        X = np.empty((len(self.numbers), len(self.binary)))
        X[:, self.binary] = np.unpackbits(self.bits, axis=1, count=int(self.binary.sum()))
        X[:, ~self.binary] = self.numbers + self.origin
        return X


class KernelSpace(Serializable):
    """The embedding in which distances are measured: select, clip or rank, center, and scale."""

    features: Array
    """(r,) indices of the selected features."""
    limits: Array
    """(3, r) lower limit, upper limit and origin. With `ranks`, only the origin is used."""
    ranks: RankTransform | None
    metric: Array
    """(r,) scale factors or (q, r) directions. Its dtype is the precision of the product."""
    manhattan: bool

    @classmethod
    def fit_centered(cls, X: np.ndarray) -> Self:
        """The Euclidean space of all features, with its origin at their medians."""
        ones = np.ones(X.shape[1])
        limits = np.array([-np.inf * ones, np.inf * ones, np.median(X, axis=0)])
        features = np.arange(len(ones))
        return cls(features=features, limits=limits, ranks=None, metric=ones, manhattan=False)

    def __call__(self, X: np.ndarray) -> np.ndarray:
        """The float32 points of the rows `X`."""
        X = X if len(self.features) == X.shape[1] else X[:, self.features]
        low, high, origin = self.limits
        X = (np.minimum(np.maximum(X, low), high) if self.ranks is None else self.ranks(X)) - origin
        if self.metric.dtype == np.float32:
            return self._apply_metric(to_points(X))
        return to_points(self._apply_metric(X))

    def _apply_metric(self, X: np.ndarray) -> np.ndarray:
        return X * self.metric if self.metric.ndim == 1 else matmul_transposed(X, self.metric)


class KernelMachine(Serializable):
    """The coefficients of one kernel in every region of a `KernelPredictor`."""

    kernel: KernelName
    sigma: float
    coefficients: Array
    """(k, centers) float32, or (m * k, centers) with `vote_weights`."""
    intercepts: Array
    """(regions, k)"""
    link: Link
    vote_weights: Array | None = None
    """(m,) if set, the margin is a weighted vote of m classifiers."""

    @classmethod
    def from_coefficients(
        cls,
        kernel: KernelName,
        sigma: float,
        coefficients: np.ndarray,
        vote_weights: np.ndarray | None = None,
    ) -> Self:
        """A machine for one region. `coefficients` is (m, k, centers); m is 1 without votes."""
        m, k, n_centers = coefficients.shape
        return cls(
            kernel=kernel,
            sigma=sigma,
            coefficients=np.ascontiguousarray(coefficients.reshape(m * k, n_centers), np.float32),
            intercepts=np.zeros((1, k)),
            link=Link(),
            vote_weights=vote_weights,
        )

    def evaluate(self, squared_distances: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
        """The (n, k) margins without the intercept, from one region's slice of `coefficients`."""
        votes = self.vote_weights is not None
        K = evaluate_kernel(self.kernel, self.sigma, squared_distances, relative=votes)
        if self.vote_weights is None:
            return matmul_transposed(K, coefficients)
        shape = len(self.vote_weights), self.intercepts.shape[1], K.shape[1]
        scores = compute_machine_scores(K, coefficients.reshape(shape), votes=True)
        return np.einsum("m,mnk->nk", self.vote_weights, scores)


def compute_machine_scores(K: np.ndarray, coefficients: np.ndarray, *, votes: bool) -> np.ndarray:
    """The (m, n, k) scores of m machines, from `K` (n, centers) and (m, k, centers) coefficients.

    With `votes`, a score is +1 for the predicted class and -1 for the others.
    """
    m, k, n_centers = coefficients.shape
    stacked = np.ascontiguousarray(coefficients.reshape(m * k, n_centers), np.float32)
    scores = matmul_transposed(K, stacked).reshape(len(K), m, k).transpose(1, 0, 2)
    if not votes:
        return scores
    is_predicted = scores >= 0 if k == 1 else scores.argmax(axis=2)[..., None] == np.arange(k)
    return np.where(is_predicted, np.float32(1), np.float32(-1))


class KernelPredictor(BasePredictor):
    """A sum of kernel machines that share their centers, so that distances are computed once.

    Each region of `partition` has its own centers. A global model has one region.
    """

    kind: Literal["kernel"] = "kernel"
    space: KernelSpace
    partition: Partition
    is_partition_embedded: bool = True
    """Whether `partition` splits the points of `space`, rather than the dense features."""
    rows: CompressedRows | None = None
    """The training rows. Predictors with different spaces share them in the model file."""
    centers: Array
    """Concatenated by region: indices into `rows` or, without `rows`, points of `space`."""
    offsets: Array
    """(regions + 1,) the boundaries of the regions in `centers`."""
    machines: list[KernelMachine]

    @property
    def stores_training_rows(self) -> bool:
        return True

    @classmethod
    def from_centers(
        cls, space: KernelSpace, centers: np.ndarray, machines: list[KernelMachine]
    ) -> Self:
        """A global model. `centers` are points of `space`."""
        empty = np.empty(0, np.int64)
        return cls(
            space=space,
            partition=Partition(directions=empty, thresholds=empty, children=empty),
            centers=centers,
            offsets=np.array([0, len(centers)]),
            machines=machines,
        )

    @classmethod
    def from_subsets(cls, partition: Partition, predictors: list[KernelPredictor]) -> Self:
        """Join results of `from_centers`, one per region of a partition of the dense features.

        They must share one space, and their machines must come from `from_coefficients` without
        votes. A region that lacks some kernel gets zero coefficients for it.
        """
        offsets = np.cumsum([0, *(len(predictor.centers) for predictor in predictors)])
        k = predictors[0].machines[0].intercepts.shape[1]
        machines: dict[tuple[KernelName, float], KernelMachine] = {}
        for predictor, (start, stop) in zip(predictors, pairwise(offsets), strict=True):
            for machine in predictor.machines:
                if (key := (machine.kernel, machine.sigma)) not in machines:
                    zeros = {
                        "coefficients": np.zeros((k, offsets[-1]), np.float32),
                        "intercepts": np.zeros((len(predictors), k)),
                    }
                    machines[key] = machine.model_copy(update=zeros)
                machines[key].coefficients[:, start:stop] += machine.coefficients
        return cls(
            space=predictors[0].space,
            partition=partition,
            is_partition_embedded=False,
            centers=np.concatenate([predictor.centers for predictor in predictors]),
            offsets=offsets,
            machines=list(machines.values()),
        )

    @cached_property
    def _regions(self) -> list[tuple[np.ndarray, dict[int, np.ndarray]]]:
        """Each region's centers, and the coefficients of its active machines by index."""
        points = None if self.rows is None else self.space(self.rows())
        regions = []
        for start, stop in pairwise(self.offsets):
            centers = self.centers[start:stop]
            coefficients = {
                index: np.ascontiguousarray(machine.coefficients[:, start:stop])
                for index, machine in enumerate(self.machines)
                if machine.vote_weights is not None or machine.coefficients[:, start:stop].any()
            }
            centers = np.asfortranarray(centers if points is None else points[centers])
            regions.append((centers, coefficients))
        return regions

    def predict_margins(self, X: np.ndarray) -> np.ndarray:
        """The (machines, n, k) margins before the links."""
        points = self.space(X)
        margins = np.empty((len(self.machines), len(X), self.machines[0].intercepts.shape[1]))
        regions = self.partition.assign_rows(points if self.is_partition_embedded else X)
        for region, rows in regions.items():
            centers, active = self._regions[region]
            for index, machine in enumerate(self.machines):
                margins[index, rows] = machine.intercepts[region]
            step = max(16, _MAX_DISTANCES_PER_BLOCK // max(len(centers), 1))
            for start in range(0, len(rows), step):
                block = rows[start : start + step]
                squared = compute_squared_distances(
                    points[block], centers, manhattan=self.space.manhattan
                )
                for index, coefficients in active.items():
                    margins[index, block] += self.machines[index].evaluate(squared, coefficients)
        return margins

    def predict_dense(self, X: np.ndarray) -> np.ndarray:
        margins_per_row = len(self.machines) * self.machines[0].intercepts.shape[1]
        if len(X) > 1 and len(X) * margins_per_row > _MAX_MARGINS_PER_BLOCK:
            return np.vstack([self.predict_dense(half) for half in np.array_split(X, 2)])
        pairs = zip(self.machines, self.predict_margins(X), strict=True)
        return reduce(np.add, [machine.link(margins[None]) for machine, margins in pairs])
