"""The sequence space y_k = theta_k + eps xi_k of chapter 4: filters, and their noise distribution.

A filter h estimates theta_k by h_k y_k. A family lists M filters, the simplest first. `vectors`
(s, r) hold the basis at s rows, as unit columns whose rows are then scaled by their relative noise
standard deviation.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

RIDGES = np.logspace(0, -8, 41)
"""On the scale of the eigenvalues of K / n, which are at most 1."""


class FilterFamily(Protocol):
    """A family of M filters."""

    def sum_terms(self, terms: np.ndarray, power: int) -> np.ndarray:
        """Each filter's sum of h_k^power terms_k: (..., r) to (..., M)."""

    def get_factors(self, indices: np.ndarray) -> np.ndarray:
        """The factors h_k of the filters at `indices`, (r, len(indices))."""


@dataclass(frozen=True)
class ProjectionFilters:
    """Filter j keeps the first j + 1 terms."""

    eigenvalues: np.ndarray

    def sum_terms(self, terms: np.ndarray, power: int) -> np.ndarray:
        return np.cumsum(terms, axis=-1)

    def get_factors(self, indices: np.ndarray) -> np.ndarray:
        return (np.arange(len(self.eigenvalues))[:, None] <= indices).astype(np.float64)


@dataclass(frozen=True)
class RidgeFilters:
    """Filter j is eigenvalue / (eigenvalue + RIDGES[j]), as in (4.17)."""

    eigenvalues: np.ndarray

    def sum_terms(self, terms: np.ndarray, power: int) -> np.ndarray:
        return terms @ (self.get_factors(np.arange(len(RIDGES))) ** power).astype(terms.dtype)

    def get_factors(self, indices: np.ndarray) -> np.ndarray:
        return self.eigenvalues[:, None] / (self.eigenvalues[:, None] + RIDGES[indices])


@dataclass(frozen=True)
class NoiseMoments:
    """The moments of each filter's noise energy, sum_k h_k^2 xi_k^2."""

    variances: np.ndarray
    """(r,) the variance of each xi_k."""
    gaussian_variance: np.ndarray
    """(M,) the energy's variance under Gaussian noise."""
    concentration: np.ndarray
    """(M,) what each unit of excess kurtosis adds to that, (A-8)."""

    @classmethod
    def from_homoscedastic(
        cls, family: FilterFamily, rank: int, concentration: np.ndarray
    ) -> NoiseMoments:
        gaussian_variance = 2 * family.sum_terms(np.ones(rank), 4)
        return cls(np.ones(rank), gaussian_variance, concentration[: len(gaussian_variance)])

    @classmethod
    def from_heteroscedastic(
        cls, family: FilterFamily, vectors: np.ndarray, sample_fraction: float
    ) -> NoiseMoments:
        """`vectors` cover `sample_fraction` of the rows."""
        covariance = vectors.T @ vectors
        pairs = family.sum_terms(family.sum_terms(covariance**2, 2).T, 2).diagonal()
        variances = covariance.diagonal().astype(np.float64)
        concentration = sample_fraction * compute_concentration(family, vectors)
        return cls(variances, 2 * pairs.astype(np.float64), concentration)

    def compute_deviation(self, kurtosis: float) -> np.ndarray:
        """Sigma of Lemma 4.2, (M,)."""
        return np.sqrt(np.maximum(self.gaussian_variance + kurtosis * self.concentration, 0))


def compute_concentration(family: FilterFamily, vectors: np.ndarray) -> np.ndarray:
    """sum_i (sum_k h_k^2 V_ki^2)^2, (M,)."""
    leverages = family.sum_terms(vectors**2, 2)
    return np.einsum("ij,ij->j", leverages, leverages).astype(np.float64)


def compute_label_kurtosis(variance: float) -> float:
    """The excess kurtosis (6h^2 - 2) / (1 - h^2) of labels whose variance is 1 - h^2."""
    return 4 / variance - 6


def make_label_noise(kurtosis: float, size: int = 1000) -> np.ndarray:
    """Equally likely values of a label's noise: the rare, large one is a flipped label."""
    flip_probability = (1 - np.sqrt(1 - 4 / (kurtosis + 6))) / 2
    flipped = np.arange(size) < max(1, round(flip_probability * size))
    return flipped - flipped.mean()


def simulate_energy(
    family: FilterFamily,
    vectors: np.ndarray,
    noise: np.ndarray,
    draws: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Draws (draws, M) of the centred noise energy (4.14), in units of eps^2.

    Each row's noise is one of the values in `noise`, standardised and given a random sign.
    """
    support = (np.concatenate([noise, -noise]) / np.sqrt(np.mean(noise**2))).astype(np.float32)
    xi = support[rng.integers(len(support), size=(draws, len(vectors)), dtype=np.int32)] @ vectors
    return family.sum_terms(xi**2 - np.einsum("ik,ik->k", vectors, vectors), 2)


def compute_tail_penalty(energy: np.ndarray, level: float) -> np.ndarray:
    """U_0 of section 4.1.1: for each column, the least t > 0 with E[eta 1(eta >= t)] <= level."""
    descending = -np.sort(-energy, axis=0)
    exceeds_level = np.cumsum(descending, axis=0) > level * len(energy)
    first = descending[exceeds_level.argmax(axis=0), np.arange(energy.shape[1])]
    return np.where(exceeds_level.any(axis=0), first, 0.0)


def make_log_indices(size: int, count: int, required: int) -> np.ndarray:
    """About `count` log-spaced indices below `size`, including `required`."""
    return np.union1d(np.geomspace(1, size, count).round().astype(int) - 1, [required])


def estimate_risk_slope(squares: np.ndarray, variances: np.ndarray) -> float:
    """The decrease of the empirical risk per dimension, over the larger half of the models."""
    half = len(squares) // 2
    risk_decrease = np.cumsum(np.append(0, squares[half:]))
    dimension = np.cumsum(np.append(0, variances[half:]))
    dimension -= dimension.mean()
    return float(dimension @ risk_decrease / (dimension @ dimension))
