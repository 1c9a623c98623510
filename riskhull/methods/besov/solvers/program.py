"""The Besov-penalised hinge loss, and the certificate that a solution is near its minimum.

The problem is to minimise sum_i w_i (1 - y_i (Bc)_i)_+ + lam phi(N(c)), with phi(x) = x or 2 x^2
and N the norm (3.14) of the thesis. Any duals 0 <= a <= w give a lower bound on the minimum.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array


@dataclass(frozen=True)
class Penalty:
    """The exponents of the norm, and whether phi squares it."""

    p: float = 1.0
    q: float = 1.0
    squared: bool = False

    @property
    def gap_tolerance(self) -> float:
        """The relative duality gap that a served fit reaches, unless the time budget expires."""
        return 1e-6 if self.p == 1 else 1e-2

    @property
    def path_ratio(self) -> float:
        """Between consecutive lam of a path; larger if squared, as N grows when lam falls."""
        return 3.0 if self.squared else 1.8

    def get_initial_lam(self, n_rows: int, n_outputs: int) -> float:
        """A lam that zeroes most coefficients.

        Label noise gives a coarse function a gradient of about sqrt(n * variance). One of k
        balanced classes against the rest has the variance 4 (k - 1) / k^2.
        """
        variance = 4 * (n_outputs - 1) / n_outputs**2 if n_outputs > 1 else 1
        return math.sqrt(n_rows * variance) * (0.5 if self.squared else 1.5)


@dataclass(frozen=True)
class BesovNorm:
    """N(c) = ||c_0||_p + ||L||_q, where L_j sums the p-norms of the blocks of level j."""

    p: float
    q: float
    starts: np.ndarray
    """The index of each block's first coefficient. The first block is c_0."""
    levels: np.ndarray
    """The level of each later block."""

    def __call__(self, c: np.ndarray) -> float:
        if self.p == self.q == 1:
            return float(np.abs(c).sum())
        blocks = self.compute_block_norms(c, self.p)
        return float(blocks[0] + _compute_norm(np.bincount(self.levels, blocks[1:]), self.q))

    def compute_dual_norm(self, v: np.ndarray) -> float:
        if self.p == self.q == 1:
            return float(np.abs(v).max())
        blocks = self.compute_block_norms(v, _get_conjugate(self.p))
        maxima = np.zeros(self.levels.max(initial=0) + 1)
        np.maximum.at(maxima, self.levels, blocks[1:])
        return float(max(blocks[0], _compute_norm(maxima, _get_conjugate(self.q))))

    def compute_block_norms(self, values: np.ndarray, power: float) -> np.ndarray:
        magnitudes = np.abs(values)
        # Dividing by the largest entry keeps a high power from overflowing.
        maxima = np.maximum(np.maximum.reduceat(magnitudes, self.starts), 1e-300)
        scaled = magnitudes / self.repeat_per_block(maxima, len(magnitudes))
        return maxima * np.add.reduceat(scaled**power, self.starts) ** (1 / power)

    def repeat_per_block(self, block_values: np.ndarray, size: int) -> np.ndarray:
        return np.repeat(block_values, np.diff(self.starts, append=size))


def _get_conjugate(power: float) -> float:
    return math.inf if power == 1 else power / (power - 1)


def _compute_norm(magnitudes: np.ndarray, power: float) -> float:
    maxima = magnitudes.max(initial=0.0)
    return float(maxima * np.linalg.norm(magnitudes / maxima, power)) if maxima else 0.0


@dataclass(frozen=True)
class HingeProgram:
    """The part of the optimization problem that all classes and all lam share."""

    matrix: csc_array
    """B, (n, functions), with no empty column."""
    weights: np.ndarray
    norm: BesovNorm
    squared: bool

    @cached_property
    def matrix_csr(self) -> csr_array:
        return self.matrix.tocsr()

    def get_slope(self, lam: float, norm: float) -> float:
        """lam phi'(N): the linear penalty that has the same solution."""
        return 4 * lam * norm if self.squared else lam

    def compute_primal(self, y: np.ndarray, lam: float, c: np.ndarray) -> float:
        return self.compute_primal_from_margins(lam, y * (self.matrix @ c), c)

    def compute_primal_from_margins(self, lam: float, margins: np.ndarray, c: np.ndarray) -> float:
        norm, hinge = self.norm(c), self.weights @ np.maximum(1 - margins, 0)
        return float(hinge + lam * (2 * norm**2 if self.squared else norm))

    def compute_dual(self, lam: float, dual_sum: float, dual_norm: float) -> float:
        """The lower bound from the best multiple of duals with this sum and N*(B'(y a))."""
        if dual_norm == 0:
            return dual_sum
        if not self.squared:
            return dual_sum * min(1.0, lam / dual_norm)
        t = min(1.0, 4 * lam * dual_sum / dual_norm**2)
        return t * dual_sum - (t * dual_norm) ** 2 / (8 * lam)

    def compute_gap(self, y: np.ndarray, lam: float, c: np.ndarray, a: np.ndarray) -> float:
        """The duality gap, relative to the primal value."""
        lower = self.compute_dual(
            lam, a.sum(), self.norm.compute_dual_norm(self.matrix.T @ (y * a))
        )
        return max(1 - lower / self.compute_primal(y, lam, c), 0.0)


@dataclass
class Iterate:
    """One class's labels y, coefficients c and duals a. Solvers update c and a in place."""

    y: np.ndarray
    c: np.ndarray
    a: np.ndarray
