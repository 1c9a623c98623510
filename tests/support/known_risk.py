"""Distributions with known risk, and checks of a fit's estimates and bounds against it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import brentq
from scipy.special import expit, softmax

from riskhull import SVMAggregation
from riskhull.core.result import Bound, FitResult
from riskhull.core.runtime import Runtime
from riskhull.methods import METHODS
from riskhull.numerics.kernels import compute_squared_distances, evaluate_kernel
from riskhull.predictors.kernel import KernelPredictor, compute_machine_scores
from riskhull.tables.sources import as_table
from riskhull.training.data import predict_class
from tests.support.generators import make_appendix_data

COVERAGE = 0.9
REGRESSION = "heavy-tailed regression"
_TEST_ROWS = 4000
_HOLDOUT = 0.2
NOISE = stats.t(2.1)

type Distribution = Callable[[int, np.random.Generator], tuple[np.ndarray, np.ndarray]]
"""Samples X, with its class probabilities (n, k) or conditional means (n,)."""


def _stack_binary_probabilities(eta: np.ndarray) -> np.ndarray:
    return np.column_stack([1 - eta, eta])


def _sample_random_labels(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    return rng.normal(size=(n, 5)), np.full((n, 2), 0.5)


def _sample_appendix(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X, _, eta = make_appendix_data(n, margin=0.5, boundary=0, rng=rng)
    return X, _stack_binary_probabilities(eta)


def _sample_imbalanced(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, 4))  # About 7% are positive.
    return X, _stack_binary_probabilities(expit(2 * X[:, 0] + X[:, 1] * X[:, 2] - 4.2))


def _sample_many_classes(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X, angles = rng.normal(size=(n, 4)), np.linspace(0, 2 * np.pi, 6, endpoint=False)
    return X, softmax(4 * X[:, :2] @ [np.cos(angles), np.sin(angles)], axis=1)


def _sample_regression(n: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.normal(size=(n, 5))
    return X, 2 * X[:, 0] + 2 * np.sin(X[:, 1])


DISTRIBUTIONS: dict[str, Distribution] = {
    "random labels": _sample_random_labels,
    "appendix model": _sample_appendix,
    "imbalanced": _sample_imbalanced,
    "many classes": _sample_many_classes,
    REGRESSION: _sample_regression,
}


@dataclass(frozen=True)
class SimulatedData:
    X: np.ndarray
    y: np.ndarray
    X_test: np.ndarray
    truth: np.ndarray
    """The true class probabilities or conditional means at `X_test`."""

    @classmethod
    def generate(cls, distribution: str, n: int, seed: int) -> SimulatedData:
        rng = np.random.default_rng([seed, n])
        X, truth = DISTRIBUTIONS[distribution](n, rng)
        if distribution == REGRESSION:
            y = truth + NOISE.rvs(n, random_state=rng)
        else:
            y = (truth.cumsum(axis=1)[:, :-1] < rng.random((n, 1))).sum(axis=1)
        return cls(X, y, *DISTRIBUTIONS[distribution](_TEST_ROWS, rng))

    def compute_risk(self, predictions: np.ndarray) -> float:
        if self.truth.ndim == 1:
            return float(np.sqrt(np.mean((predictions - self.truth) ** 2) + NOISE.var()))
        return float(1 - self.truth[np.arange(len(predictions)), predictions].mean())

    def get_covered_probabilities(self, sets: list[list[Any]] | None) -> np.ndarray:
        """Return the true class probabilities, zeroed for the classes outside each row's set."""
        classes = range(self.truth.shape[1])
        return self.truth * [[label in labels for label in classes] for labels in sets or []]

    def compute_coverage(self, predictions: np.ndarray, half_width: float) -> float:
        bias = predictions - self.truth
        return float(np.mean(NOISE.cdf(bias + half_width) - NOISE.cdf(bias - half_width)))


@dataclass(frozen=True)
class BoundCheck:
    value: float
    truth: float


@dataclass(frozen=True)
class MethodCheck:
    risk: float
    estimate: float
    interval_covers: bool
    holdout: BoundCheck
    coverage: float
    """The coverage of the 90% sets or intervals."""
    marginal_coverage: float
    """The coverage with `by_class=False`."""
    coverage_by_class: list[float]
    oracle_gap: float


def check_method(method: str, distribution: str, n: int, seed: int, **options: Any) -> MethodCheck:
    """Fit on `n` rows, with further rows held out for the `holdout` bound."""
    data = SimulatedData.generate(distribution, round(n / (1 - _HOLDOUT)), seed)
    estimator = METHODS[method](holdout=_HOLDOUT, seed=seed, **options)
    estimator.fit(data.X, data.y, runtime=Runtime(threads=1))
    prediction = estimator.model_.predict(data.X_test, coverage=COVERAGE)
    predictions, bounds = np.array(prediction.predictions), _index_bounds(estimator.result_)
    risk, estimate = data.compute_risk(predictions), estimator.result_.diagnostics.risk_estimate
    if prediction.intervals is not None:
        low, high = np.array(prediction.intervals).T - data.truth
        coverage = float(np.mean(NOISE.cdf(high) - NOISE.cdf(low)))
        bound_target = brentq(
            lambda r: data.compute_coverage(predictions, r) - 0.9, 0, 1e4, xtol=1e-3
        )
        marginal_coverage, by_class, gap = coverage, [], np.nan
    else:
        covered = data.get_covered_probabilities(prediction.sets)
        coverage, by_class = covered.sum(1).mean(), list(covered.sum(0) / data.truth.sum(0))
        # Only its mean over the draws is used, so a part of the test rows suffices.
        part = replace(data, X_test=data.X_test[::4], truth=data.truth[::4])
        marginal = estimator.model_.predict(part.X_test, coverage=COVERAGE, by_class=False)
        marginal_coverage = part.get_covered_probabilities(marginal.sets).sum(1).mean()
        bound_target, gap = risk, _get_bound_value(bounds["oracle_gap"])
    holdout = BoundCheck(_get_bound_value(bounds["holdout"]), bound_target)
    is_covered = estimate.low <= risk <= (estimate.high or np.inf)
    coverages = coverage, marginal_coverage, by_class
    return MethodCheck(risk, estimate.value, is_covered, holdout, *coverages, gap)


def _predict_candidates(predictor: KernelPredictor, X: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the class codes that each voting classifier predicts."""
    squared_distances = compute_squared_distances(predictor.space(X), predictor.centers)
    for machine in predictor.machines:
        K = evaluate_kernel(machine.kernel, machine.sigma, squared_distances, relative=True)
        coefficients = machine.coefficients.reshape(-1, machine.intercepts.shape[1], K.shape[1])
        yield from predict_class(compute_machine_scores(K, coefficients, votes=True))


def check_oracle_gap(distribution: str, n: int, seed: int) -> BoundCheck:
    """Check the `thesis` preset's finite-sample bound, on a grid of dissimilar candidates."""
    data = SimulatedData.generate(distribution, n, seed)

    def fit_aggregate(temperature: float) -> SVMAggregation:
        grid = {"sigmas": [0.3, 1, 3, 10], "alphas": [1e-2, 1e-3, 1e-4]}
        estimator = SVMAggregation(preset="thesis", seed=seed, temperature=temperature)
        return estimator.set_params(**grid).fit(data.X, data.y, runtime=Runtime(threads=1))

    # At temperature 0 the model contains every candidate, in the order of `result_.weights`.
    result, uniform = fit_aggregate(1).result_, fit_aggregate(0)
    (predictor,) = uniform.model_.scenarios[0].predictors
    assert isinstance(predictor, KernelPredictor)
    features, _ = uniform.model_.encoder.transform(as_table(data.X_test))
    votes = _predict_candidates(predictor, features.dense)
    risks = [data.compute_risk(uniform.classes_[codes]) for codes in votes]
    candidates = [entry.hyperparameters for entry in uniform.result_.weights]
    aggregate_risk = sum(
        c.weight * risks[candidates.index(c.hyperparameters)] for c in result.weights
    )
    bound = _index_bounds(result)["oracle_gap"]
    assert bound.guarantee == "finite_sample"
    return BoundCheck(_get_bound_value(bound), aggregate_risk - min(risks))


def compute_failure_rate(checks: list[BoundCheck], shrink: float = 1.0) -> float:
    """`shrink` scales each bound, to show that the simulation detects one that is too small."""
    return float(np.mean([check.truth > shrink * check.value for check in checks]))


def compute_allowed_failure_rate(draws: int, confidence: float = 0.95) -> float:
    """Return the failure rate that a valid bound exceeds in fewer than 1 of 500 simulations."""
    return float(stats.binom.ppf(0.998, draws, 1 - confidence) / draws)


def _index_bounds(result: FitResult) -> dict[str, Bound]:
    return {bound.name: bound for bound in result.diagnostics.bounds}


def _get_bound_value(bound: Bound) -> float:
    return np.inf if bound.value is None else bound.value
