"""Published results and test problems from the papers behind the methods."""

from typing import NamedTuple

import numpy as np

from riskhull.methods.rhm.spectral_cutoff import SingularSystem


class PublishedResult(NamedTuple):
    """A row of Tables 1 to 4 of the thesis: grid sizes, and test errors in percent."""

    n_train: int
    laplace_size: int
    laplace_error: float
    gaussian_size: int
    gaussian_error: float
    tuned_svm_error: float


PUBLISHED = {
    "banana": PublishedResult(400, 102, 11.31, 100, 11.43, 11.53),
    "titanic": PublishedResult(150, 38, 22.77, 36, 22.57, 22.42),
    "thyroid": PublishedResult(140, 31, 5.45, 36, 6.31, 4.80),
    "diabetis": PublishedResult(468, 72, 28.34, 100, 27.80, 23.53),
    "breast-cancer": PublishedResult(200, 35, 32.74, 42, 32.13, 26.04),
    "flare-solar": PublishedResult(666, 95, 35.69, 144, 34.87, 32.43),
    "heart": PublishedResult(170, 29, 22.12, 42, 22.62, 15.95),
    "image": PublishedResult(1300, 152, 3.95, 256, 5.66, 2.96),
    "waveform": PublishedResult(400, 56, 14.12, 100, 15.04, 9.88),
}

# The inverse problems of Cavalier and Golubev.
_N_TERMS, _ALPHA = 200, 1.1
AMPLITUDES = (10, 50, 200, 500)
TARGET_EFFICIENCIES = {1: (0.42, 0.50, 0.56, 0.60), 2: (0.73, 0.39, 0.32, 0.38)}
"""The target efficiency for each amplitude, by the decay exponent of the singular values."""


def compute_efficiencies(
    power: int, amplitude: float, draws: int, spare_rows: int = 50
) -> list[float]:
    """Return the oracle efficiencies of the risk hull with known noise, of the risk hull with
    noise estimated from `spare_rows` extra rows, and of URE.

    Efficiency is the risk of the best fixed N divided by the criterion's risk.
    """
    k, rng = np.arange(1, _N_TERMS + 1), np.random.default_rng(power)
    singular_values, theta = 1.0 / k**power, amplitude / (1 + (k / 6) ** 6)
    bias = np.sum(theta**2) - np.cumsum(theta**2)
    penalty, losses = None, []
    for _ in range(draws):
        y = singular_values * theta + rng.standard_normal(_N_TERMS)
        system = SingularSystem(
            singular_values, np.empty(0), y, rng.chisquare(spare_rows), _N_TERMS + spare_rows
        )
        if penalty is None:  # It depends only on the singular values.
            penalty = system.compute_hull_penalty(1.0, _ALPHA)
        noise_estimate, _ = system.estimate_noise()
        criteria = [
            system.compute_unbiased_risk(1.0) + penalty,
            system.compute_unbiased_risk(noise_estimate) + noise_estimate * penalty,
            system.compute_unbiased_risk(1.0),
        ]
        loss = bias + np.cumsum((y / singular_values - theta) ** 2)
        losses.append(loss[np.argmin(criteria, axis=1)])
    return list(np.min(bias + np.cumsum(singular_values**-2)) / np.mean(losses, axis=0))
