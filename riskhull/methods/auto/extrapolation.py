"""Linear extrapolation outside the training range, where trees, kernels and networks are flat."""

from collections.abc import Sequence

import numpy as np

from riskhull.learners.features import get_binary_mask, get_role_mask, summarize_features
from riskhull.learners.time_features import find_time_features
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.link import Link
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData

_MAX_ROWS, _MAX_FEATURES, _ROWS_PER_FEATURE = 4000, 24, 8
_MIN_T_STATISTIC, _MAX_CHI_SQUARE, _MAX_RELATIVE_SLOPE_CHANGE = 4.5, 12.0, 0.15
# A feature with a smaller unexplained fraction of variance is collinear with the selected ones.
_MIN_RESIDUAL_VARIANCE = 0.05


def score_extrapolation(data: TrainingData, folds: Sequence[int]) -> np.ndarray:
    """(m, 1) the term for each fold's validation rows, fitted on that fold's training rows."""

    def score_fold(fold: int) -> np.ndarray:
        rows, predictor = data.splits[fold].validation, fit_extrapolation(data, fold)
        features = Features.from_dense(data.X[rows])
        return predictor.predict(features) if predictor else np.zeros((len(rows), 1))

    return np.concatenate(data.runtime.map(score_fold, folds))


def fit_extrapolation(data: TrainingData, fold: int | None) -> AdditivePredictor | None:
    """A predictor that is 0 in the range of the training rows of `fold`, and linear outside it.

    An effect is extended if hinges at its quartiles are not significant, or on one side if that
    side's hinge is small. Time features are left to the candidates, which are validated on them.
    """
    rows = np.arange(len(data.y)) if fold is None else data.splits[fold].train
    rows = rows[:: 1 + len(rows) // _MAX_ROWS]
    X, y, sqrt_weights = data.X[rows], data.y[rows], np.sqrt(data.weights[rows])
    is_numeric = get_role_mask(data, "number", "trend") & ~get_binary_mask(data)
    is_numeric &= ~find_time_features(data)
    summary, constraints = summarize_features(data, fold), data.monotone_constraints
    selected = _select_features(X, y, sqrt_weights) if is_numeric.any() else []
    tested = [i for i, j in enumerate(selected) if is_numeric[j] and summary.n_unique[j] > 3]
    if not tested:
        return None
    Z = (X[:, selected] - summary.means[selected]) / summary.scales[selected]
    low, high = np.quantile(Z[:, tested], [0.25, 0.75], axis=0)
    hinges = np.minimum(Z[:, tested] - low, 0), np.maximum(Z[:, tested] - high, 0)
    slopes, _ = _fit_least_squares(Z, y, sqrt_weights)
    theta, covariance = _fit_least_squares(np.hstack([Z, *hinges]), y, sqrt_weights)
    features, parameters = [], []
    for hinge_index, i in enumerate(tested):
        feature, pair = selected[i], len(selected) + hinge_index + np.array([0, len(tested)])
        chi_square = theta[pair] @ np.linalg.pinv(covariance[np.ix_(pair, pair)]) @ theta[pair]
        is_linear = chi_square <= _MAX_CHI_SQUARE
        for side, limit in enumerate(summary.sorted_values[feature, [0, -1]]):
            if is_linear or abs(theta[pair[side]]) <= _MAX_RELATIVE_SLOPE_CHANGE * abs(theta[i]):
                slope = slopes[i] if is_linear else theta[i] + theta[pair[side]]
                if constraints is not None and constraints[feature] * slope < 0:
                    continue
                interval = (limit, np.inf) if side else (-np.inf, limit)
                features.append(feature)
                parameters.append([*interval, limit, slope / summary.scales[feature]])
    if not features:
        return None
    basis = PiecewiseLinearBasis(
        feature_indices=np.array(features), parameters=np.array(parameters)
    )
    coefficients = np.append(np.ones(len(basis)), 0)[None]
    return AdditivePredictor(basis=basis, members=[coefficients], link=Link())


def _select_features(X: np.ndarray, y: np.ndarray, sqrt_weights: np.ndarray) -> list[int]:
    """Forward selection of the features that are significant in a linear model."""
    weights = sqrt_weights**2 / (sqrt_weights @ sqrt_weights)
    Z, residuals = (X - weights @ X) * sqrt_weights[:, None], (y - weights @ y) * sqrt_weights
    totals = np.einsum("nd,nd->d", Z, Z)
    unexplained, products, error = totals.copy(), residuals @ Z, residuals @ residuals
    selected, axes = dict[int, float](), np.empty((0, X.shape[1]))
    for _ in range(min(_MAX_FEATURES, max(len(y) // _ROWS_PER_FEATURE, 1))):
        is_eligible = unexplained > _MIN_RESIDUAL_VARIANCE * totals
        gains = np.where(is_eligible, products**2 / np.maximum(unexplained, 1e-300), 0)
        best = int(gains.argmax())
        if gains[best] * len(y) <= 4 * error or gains[best] < 1e-12 * len(y):
            break
        norm = np.sqrt(unexplained[best])
        axis = (Z[:, best] @ Z - axes[:, best] @ axes) / norm
        products, unexplained = products - axis * products[best] / norm, unexplained - axis**2
        selected[best] = gains[best]
        axes = np.vstack([axes, axis])
        error = max(error - gains[best], 0.0)
    noise = error / max(len(y) - len(selected) - 1, 1)
    return [feature for feature, gain in selected.items() if gain > _MIN_T_STATISTIC**2 * noise]


def _fit_least_squares(
    F: np.ndarray, y: np.ndarray, sqrt_weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Coefficients with the intercept last, and their heteroscedasticity-robust covariance."""
    A = np.column_stack([F, np.ones(len(y))]) * sqrt_weights[:, None]
    influence = np.linalg.pinv(A.T @ A, hermitian=True) @ A.T
    coefficients = influence @ (y * sqrt_weights)
    influence *= y * sqrt_weights - A @ coefficients
    return coefficients, influence @ influence.T
