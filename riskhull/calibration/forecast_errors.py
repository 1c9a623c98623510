"""The distribution of a forecast's error, by step and by the state of its series."""

from typing import Self

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.serialization import Array, Serializable

_N_QUANTILES, _N_ITERATIONS = 1001, 12
# In backtest origins: the coefficients are shrunk as if so many more had shown no effect.
_PRIOR_ORIGINS = 10.0
_MAX_RELATIVE_ERROR, _MAX_LOG_FACTOR = 4.0, 2.5
# The default of `forecast`. With few backtests, `inflation` makes up for the unseen tails.
_ALWAYS_ALLOWED_COVERAGE = 0.9
_PRIOR_GROWTH = 0.25
# No backtest reaches past the horizon, so errors there grow at least like a random walk's.
_MIN_GROWTH_BEYOND_HORIZON = 0.5


class ForecastErrors(Serializable):
    """error = scale * exp(features @ coefficients) * step ** growth * a standardized error."""

    horizon: int
    growth: float
    feature_means: Array
    coefficients: Array
    quantiles: Array
    """Of the standardized backtest errors, at evenly spaced levels from 0 to 1."""
    n_errors: int
    inflation: float
    """Widens intervals for the uncertainty that few independent backtests leave."""

    @classmethod
    def fit(
        cls,
        scaled_errors: np.ndarray,
        steps: np.ndarray,
        features: np.ndarray,
        weights: np.ndarray,
        horizon: int,
        n_origins: float,
    ) -> Self:
        """A gamma regression of the absolute errors, whose largest values are winsorized.

        `weights` have mean 1. `n_origins` is the number of backtests whose targets do not overlap.
        """
        X = np.column_stack([np.log(steps), features])
        means = X.mean(axis=0)
        X = np.column_stack([np.ones(len(X)), X - means])
        sizes = np.abs(scaled_errors) + 1e-9
        prior = np.r_[np.log(np.median(sizes) + 0.1 * sizes.mean()), _PRIOR_GROWTH, 0 * means[1:]]
        penalty = np.diag(
            np.r_[0, 0.05, np.ones(len(means) - 1)] * _PRIOR_ORIGINS / n_origins + 1e-9
        )
        hessian, coefficients = X.T * weights @ X / len(X) + penalty, prior.copy()
        for _ in range(_N_ITERATIONS):
            ratios = np.minimum(sizes / np.exp(X @ coefficients), _MAX_RELATIVE_ERROR)
            gradient = X.T @ (weights * (ratios - 1)) / len(X) - penalty @ (coefficients - prior)
            coefficients += np.linalg.solve(hessian, gradient)
        errors = cls(
            horizon=horizon,
            growth=max(coefficients[1], 0.0),
            feature_means=means[1:],
            coefficients=coefficients[2:],
            quantiles=np.zeros(0),
            n_errors=len(sizes),
            inflation=np.sqrt(1 + 2 / n_origins),
        )
        standardized = scaled_errors / errors.compute_sizes(steps, features)
        levels = np.linspace(0, 1, _N_QUANTILES)
        quantiles = np.quantile(standardized, levels, weights=weights, method="inverted_cdf")
        return errors.model_copy(update={"quantiles": quantiles})

    @property
    def max_coverage(self) -> float:
        return max(self.n_errors / (self.n_errors + 1), _ALWAYS_ALLOWED_COVERAGE)

    def compute_sizes(self, steps: np.ndarray, features: np.ndarray) -> np.ndarray:
        log_factors = ((features - self.feature_means) * self.coefficients).sum(axis=1)
        within, beyond = np.minimum(steps, self.horizon), np.maximum(steps / self.horizon, 1)
        growth = within**self.growth * beyond ** max(self.growth, _MIN_GROWTH_BEYOND_HORIZON)
        return growth * np.exp(np.clip(log_factors, -_MAX_LOG_FACTOR, _MAX_LOG_FACTOR))

    def get_quantile(self, level: float) -> float:
        return float(np.interp(level, np.linspace(0, 1, len(self.quantiles)), self.quantiles))

    def get_offsets(self, coverage: float) -> np.ndarray:
        """The ends of a central interval of the standardized error. It always contains 0."""
        if not 0 < coverage <= self.max_coverage:
            limit = int(self.max_coverage * 1e4) / 1e4
            raise InputError(
                f"`coverage={coverage}` must be above 0 and at most {limit}, since the model was "
                f"backtested on {self.n_errors:,} values.",
                field="coverage",
            )
        low, high = self.get_quantile((1 - coverage) / 2), self.get_quantile((1 + coverage) / 2)
        return self.inflation * np.array([min(low, 0), max(high, 0)])
