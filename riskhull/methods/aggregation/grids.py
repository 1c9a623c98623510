"""Candidate grids: for each bandwidth, a path of penalties."""

import math
from dataclasses import dataclass

import numpy as np

from riskhull.numerics.kernels import KernelName, scale_to_sigma

# The most promising come first, in case the time budget expires.
_SCALES = (1.5, 4.0, 0.5, 12.0)
_COSTS = np.geomspace(0.1, 1000, 9)
_THESIS_LAPLACE_SIGMA = 5.0


@dataclass(frozen=True)
class CandidateGrid:
    """One SVM for each bandwidth and each penalty."""

    kernel: KernelName
    sigmas: list[float]
    alphas: list[float]
    """Descending, so that each solution warm-starts the next."""

    def __len__(self) -> int:
        return len(self.sigmas) * len(self.alphas)


def make_adaptive_grid(kernel: KernelName, median_distance: float, n_train: int) -> CandidateGrid:
    """Four bandwidths around the median distance, by nine costs."""
    sigmas = [scale_to_sigma(kernel, scale, median_distance) for scale in _SCALES]
    return CandidateGrid(kernel, sigmas, (1 / (2 * n_train * _COSTS)).tolist())


def get_thesis_validation_size(n: int) -> int:
    """n2 of Theorem 2.4. The factor 1.5 is the one that gives the thesis's grid sizes."""
    return min(math.ceil(1.5 * n / math.log(n)), n // 2)


def make_thesis_grid(
    kernel: KernelName, n_validation: int, d: int, *, logarithmic: bool = False
) -> CandidateGrid:
    """Grid (2.14) with r = d + 1 for Laplace, and that of section 2.4.2 for Gaussian.

    Exponents lie 1 / Delta apart. Delta is a power of n2 or, as in Remark 2.9, its log.
    """
    delta = n_validation if kernel == "laplace" else math.sqrt(n_validation)
    if logarithmic:
        delta = max(math.log(n_validation), 1)
    if kernel == "laplace":
        steps = np.arange((d + 2) * delta // (2 * d) + 1)
        alphas = n_validation ** -(0.5 + steps / delta)
        return CandidateGrid(kernel, [_THESIS_LAPLACE_SIGMA], alphas.tolist())
    phis = np.arange(1, 2 * math.floor(delta) + 1) / (2 * delta)
    psis = np.arange(1, max(1, math.floor(delta / 2)) + 1) / delta + 0.5
    return CandidateGrid(
        kernel, (n_validation ** (phis / d)).tolist(), (n_validation**-psis).tolist()
    )
