"""Nystrom features: functions in the span of a kernel at a set of centers."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg.lapack import dtrtri

from riskhull.numerics.kernels import KernelName, compute_squared_distances, evaluate_kernel

BLOCK_ROWS = 2048
_BAND_WIDTH = 256
# Above the float32 rounding error of a kernel matrix, so that duplicate centers factorize.
_JITTER = 1e-4


def compute_kernel_matrix(
    kernel: KernelName, sigma: float, A: np.ndarray, B: np.ndarray
) -> np.ndarray:
    squared = compute_squared_distances(A, B)
    return evaluate_kernel(kernel, sigma, squared, out=squared)


@dataclass(frozen=True)
class KernelFeatures:
    """The p functions x -> k(x, centers) @ mapping."""

    kernel: KernelName
    sigma: float
    centers: np.ndarray
    """(m, d), from `to_points`."""
    mapping: np.ndarray
    """(m, p) float32"""
    triangular: bool = False
    """Whether `mapping` is upper triangular."""

    @classmethod
    def from_nystrom(cls, kernel: KernelName, sigma: float, centers: np.ndarray) -> KernelFeatures:
        """Features whose inner products equal the kernel if either point is a center."""
        K = compute_kernel_matrix(kernel, sigma, centers, centers).astype(np.float64)
        K[np.diag_indices_from(K)] += _JITTER * max(1, len(K) / 1000)
        inverse, _ = dtrtri(np.linalg.cholesky(K).T)
        return cls(kernel, sigma, centers, inverse.astype(np.float32), triangular=True)

    def combine_features(self, coefficients: np.ndarray) -> KernelFeatures:
        """The c linear combinations (q, c) of the first q features."""
        mapping = self.mapping[:, : len(coefficients)] @ coefficients.astype(np.float32)
        return replace(self, mapping=mapping, triangular=False)

    def __call__(self, P: np.ndarray) -> np.ndarray:
        """(n, p) float32"""
        m, p = self.mapping.shape
        out = np.empty((len(P), p), dtype=np.float32)
        width = _BAND_WIDTH if self.triangular else p or 1
        for start in range(0, len(P), BLOCK_ROWS):
            block = slice(start, start + BLOCK_ROWS)
            K = compute_kernel_matrix(self.kernel, self.sigma, P[block], self.centers)
            for first in range(0, p, width):
                band, depth = slice(first, first + width), first + width if self.triangular else m
                np.matmul(K[:, :depth], self.mapping[:depth, band], out=out[block, band])
        return out
