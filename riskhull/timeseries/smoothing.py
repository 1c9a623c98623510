"""Exponential smoothing and the Theta method at every origin of a series, in one pass.

No parameter is optimised. A grid of smoothers runs side by side, and at each origin they are
averaged with weights that follow their one-step errors so far (Kolassa, 2011). A forecast
therefore depends only on the past, and is cheap enough to be a feature of every training row.
"""

from itertools import product

import numpy as np

from riskhull.core.jit import njit

SMOOTHER_NAMES = ("exponential smoothing", "theta", "slow smoothing")

_NO_SEASON, _ADDITIVE, _MULTIPLICATIVE = range(3)
_SEASONS = [(_NO_SEASON, 0.0), *product((_ADDITIVE, _MULTIPLICATIVE), (0.05, 0.25))]
_ALPHAS = (0.02, 0.08, 0.2, 0.45, 0.9)
_TRENDS = ((0.0, 0.0), (0.03, 0.995), (0.1, 0.9))
# Its rows are the season's kind, and Holt-Winters' gamma, alpha, beta and damping phi.
_GRID = np.array(
    [(*season, alpha, *trend) for season, alpha, trend in product(_SEASONS, _ALPHAS, _TRENDS)]
).T.copy()
_MAX_SLOW_ALPHA = 0.1
_MAX_WEIGHT_EXPONENT = 30.0
_FAST_MATH = {"reassoc", "contract", "arcp", "nsz"}


def forecast_by_smoothing(
    values: np.ndarray, season_length: int, origins: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """(n, 3) forecasts of `values[origins + steps]`, in the order of `SMOOTHER_NAMES`.

    `origins` are sorted, and `values` has NaN for missing periods and starts with an observation.
    """
    grid = _GRID if season_length > 1 else _GRID[:, _GRID[0] == _NO_SEASON].copy()
    forecasts = np.empty((len(origins), len(SMOOTHER_NAMES)))
    _run_smoothers(values, season_length, grid, origins, steps, forecasts)
    return forecasts


@njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
def _run_smoothers(
    values: np.ndarray,
    season_length: int,
    grid: np.ndarray,
    origins: np.ndarray,
    steps: np.ndarray,
    forecasts: np.ndarray,
) -> None:
    kinds, gammas, alphas, betas, phis = grid[0], grid[1], grid[2], grid[3], grid[4]
    size, discount = len(kinds), 1 - 1 / max(100.0, 6.0 * season_length)
    levels, trends, errors = np.zeros(size), np.zeros(size), np.zeros(size)
    seasons, phase_counts = np.zeros((season_length, size)), np.zeros(season_length)
    # Theta's drift is half the slope of a discounted regression of the adjusted values on time.
    sum_y, sum_ty = np.zeros(size), np.zeros(size)
    sum_1 = sum_t = sum_tt = magnitude = n_errors = 0.0
    n_observed, row, is_positive = 0, 0, True

    for t in range(origins[-1] + 1):
        value, phase = values[t], t % season_length
        if np.isnan(value):
            for g in range(size):
                trends[g] *= phis[g]
                levels[g] += trends[g]
        else:
            n_observed += 1
            phase_counts[phase] += 1
            magnitude += (abs(value) - magnitude) / min(n_observed, 50)
            is_positive = is_positive and value >= 0
            sum_1, sum_t = discount * sum_1 + 1, discount * sum_t + t
            sum_tt = discount * sum_tt + t * t
            is_scored = t >= season_length
            n_errors = discount * n_errors + is_scored
            # Early rates are those of a running mean, so no initial state has to be estimated.
            min_alpha, min_gamma = 1 / n_observed, 1 / phase_counts[phase]
            for g in range(size):
                expected, season = levels[g] + phis[g] * trends[g], seasons[phase, g]
                is_multiplicative = kinds[g] == _MULTIPLICATIVE
                factor = 1 + season if is_multiplicative else 1.0
                error = value - (expected * factor if is_multiplicative else expected + season)
                errors[g] = discount * errors[g] + abs(error) * is_scored
                innovation, alpha = error / max(factor, 0.2), max(alphas[g], min_alpha)
                levels[g] = expected + alpha * innovation
                trends[g] = phis[g] * trends[g] + betas[g] * alpha * innovation * (t > 0)
                if kinds[g] != _NO_SEASON and is_scored:
                    unit = max(levels[g], 0.1 * magnitude + 1e-300) if is_multiplicative else 1.0
                    deviation = (value - levels[g]) / unit
                    seasons[phase, g] += max(gammas[g], min_gamma) * (deviation - season)
                sum_y[g] = discount * sum_y[g] + expected + innovation
                sum_ty[g] = discount * sum_ty[g] + t * (expected + innovation)

        if t == season_length - 1 or t == 2 * season_length - 1:
            level, slope, additive, relative = _decompose(values[: t + 1], season_length)
            for g in range(np.sum(kinds == _NO_SEASON), size):
                levels[g], trends[g] = level, slope * (betas[g] > 0)
                seasons[:, g] = relative if kinds[g] == _MULTIPLICATIVE else additive
                intercept = level - slope * t
                sum_y[g] = intercept * sum_1 + slope * sum_t
                sum_ty[g] = intercept * sum_t + slope * sum_tt

        if origins[row] == t:
            end = int(np.searchsorted(origins, t, side="right"))
            max_kind = _MULTIPLICATIVE if is_positive else _ADDITIVE
            weights = _compute_weights(
                errors, n_errors, kinds <= max_kind * (t >= 2 * season_length - 1)
            )
            slopes = np.zeros(size)
            if n_observed > 3:
                slopes = (sum_1 * sum_ty - sum_t * sum_y) / (sum_1 * sum_tt - sum_t**2)
            for index in range(row, end):
                step = steps[index]
                season_row = seasons[(t + step) % season_length]
                state = levels, trends, slopes, season_row
                _average_forecasts(grid, weights, *state, step, n_observed, forecasts[index])
            row = end


@njit(nogil=True, cache=True, error_model="numpy")
def _decompose(
    values: np.ndarray, season_length: int
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """The final level, the slope, and the additive and relative seasons of one or two cycles."""
    first, last = np.nanmean(values[:season_length]), np.nanmean(values[-season_length:])
    last = first if np.isnan(last) else last
    slope = (last - first) / season_length
    level, floor = last + slope * (season_length - 1) / 2, 0.1 * np.nanmean(np.abs(values)) + 1e-300
    additive, relative = np.zeros(season_length), np.zeros(season_length)
    for t, value in enumerate(values):
        if not np.isnan(value):
            expected, weight = level - slope * (len(values) - 1 - t), season_length / len(values)
            additive[t % season_length] += weight * (value - expected)
            relative[t % season_length] += weight * (value - expected) / max(expected, floor)
    return level, slope, additive, relative


@njit(nogil=True, cache=True, error_model="numpy")
def _compute_weights(errors: np.ndarray, n_errors: float, is_usable: np.ndarray) -> np.ndarray:
    """Tempered Laplace likelihoods. The floor keeps every group of smoothers from summing to 0."""
    padded = errors + 1e-300
    ratios = padded[is_usable].min() / padded
    return np.where(is_usable, ratios ** min(n_errors / 2, _MAX_WEIGHT_EXPONENT) + 1e-200, 0.0)


@njit(nogil=True, cache=True, fastmath=_FAST_MATH, error_model="numpy")
def _average_forecasts(
    grid: np.ndarray,
    weights: np.ndarray,
    levels: np.ndarray,
    trends: np.ndarray,
    slopes: np.ndarray,
    seasons: np.ndarray,
    step: int,
    n_observed: int,
    out: np.ndarray,
) -> None:
    mild, strong = _TRENDS[1][1], _TRENDS[2][1]
    mild_steps = mild * (1 - mild**step) / (1 - mild)
    strong_steps = strong * (1 - strong**step) / (1 - strong)
    damped = theta = slow = damped_total = theta_total = slow_total = 0.0
    for g in range(len(weights)):
        weight, alpha = weights[g], grid[2, g]
        if weight == 0:
            continue
        factor, shift = (
            (1 + seasons[g], 0.0) if grid[0, g] == _MULTIPLICATIVE else (1.0, seasons[g])
        )
        growth = trends[g] * (mild_steps if grid[4, g] == mild else strong_steps)
        damped += weight * ((levels[g] + growth) * factor + shift)
        damped_total += weight
        if grid[3, g] == 0:
            drift = slopes[g] / 2 * (step - 1 + min(1 / alpha, n_observed / 2))
            theta += weight * ((levels[g] + drift) * factor + shift)
            theta_total += weight
            if alpha < _MAX_SLOW_ALPHA:
                slow += weight * (levels[g] * factor + shift)
                slow_total += weight
    out[0], out[1], out[2] = damped / damped_total, theta / theta_total, slow / slow_total
