"""The scale of a regression's residuals for each row, and their conditional quantile."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskhull.calibration.additive_curve import AdditiveCurve, fit_additive_curve
from riskhull.calibration.horizon import HorizonScaling
from riskhull.core.serialization import Serializable
from riskhull.metrics.evaluation_set import EvaluationSet

_N_BLOCKS, _MAX_ROWS = 5, 12_000
# Residuals are clipped at this multiple of their scale, so that heavy tails do not dominate.
_MAX_SCALED_RESIDUAL = 4.0
LOG_SCALE_RANGE = (-5.0, 8.0)


class ErrorModel(Serializable):
    """Fitted values, residuals and scales are all in the units of `Metric.transform_target`."""

    base_scale: float
    log_scale: AdditiveCurve
    horizon: HorizonScaling | None = None
    quantile: AdditiveCurve | None = None
    """For a quantile metric, the offset of that quantile, in multiples of the scale."""

    def predict_scales(self, X: np.ndarray, fitted_values: np.ndarray) -> np.ndarray:
        """Each row's typical absolute residual."""
        scales = self.base_scale * _to_scales(self.log_scale.evaluate(X, fitted_values))
        return scales if self.horizon is None else scales * self.horizon.predict_growth(X)

    def predict_values(self, X: np.ndarray, fitted_values: np.ndarray) -> np.ndarray:
        """`fitted_values`, shifted to the metric's quantile if it has one."""
        if self.quantile is None:
            return fitted_values
        offsets = self.quantile.evaluate(X, fitted_values)
        return fitted_values + self.predict_scales(X, fitted_values) * offsets


class OutOfFoldResiduals(NamedTuple):
    """A regression's validated rows."""

    rows: EvaluationSet
    X: np.ndarray
    """The features of all training rows. `row_indices` selects the validated ones."""
    row_indices: np.ndarray
    fitted_values: np.ndarray
    residuals: np.ndarray
    time_feature: int | None
    horizons: np.ndarray | None


def fit_error_model(
    validated: OutOfFoldResiduals, quantile_level: float | None
) -> tuple[ErrorModel, np.ndarray, np.ndarray]:
    """Return the model, and its cross-fitted scales and predictions for the validated rows."""
    rows, X, row_indices, fitted_values, residuals, time_feature, horizons = validated
    scales, horizon = np.ones(len(rows)), None
    if time_feature is not None and horizons is not None:
        horizon = HorizonScaling.fit(X, time_feature, horizons, residuals, rows)
        scales = horizon.compute_growth(horizons)
    magnitudes = np.abs(residuals) / scales
    base_scale = rows.compute_mean(magnitudes) or 1.0
    base_scale = (
        rows.compute_mean(np.minimum(magnitudes, _MAX_SCALED_RESIDUAL * base_scale)) or base_scale
    )
    magnitudes /= base_scale

    blocks, sample = rows.make_blocks(_N_BLOCKS), rows.sample_indices(_MAX_ROWS)
    max_sample_size: float = len(sample)
    if rows.min_doublings:
        # A long run of same-signed residuals is one observation of a large error, not many.
        size = rows.estimate_effective_sample(residuals / scales).size
        max_sample_size = min(max_sample_size, size / (1 + rows.min_doublings))

    def cross_fit_curve(
        responses: np.ndarray,
        compute_residuals: Callable[[np.ndarray], np.ndarray],
        initial_value: float,
    ) -> tuple[AdditiveCurve, np.ndarray]:
        """The row weights are scaled to the effective sample size of `responses`."""
        size = min(rows.estimate_effective_sample(responses).size, max_sample_size)
        curve, block_curves = fit_additive_curve(
            X[row_indices[sample]],
            fitted_values[sample],
            rows.weights[sample] * size / len(sample),
            blocks.take(sample),
            compute_residuals,
            initial_value,
        )
        # Copy only the selected features, since X may be wide. Index -1 gives an unused filler.
        selected = X[:, curve.columns][row_indices]
        columns = [index if column >= 0 else -1 for index, column in enumerate(curve.columns)]
        values = np.empty(len(rows))
        for block, block_curve in enumerate(block_curves):
            in_block = blocks.block_indices == block
            block_curve = block_curve.model_copy(update={"columns": columns})
            values[in_block] = block_curve.evaluate(selected[in_block], fitted_values[in_block])
        return curve, values

    log_scale, log_scales = cross_fit_curve(
        np.minimum(magnitudes, _MAX_SCALED_RESIDUAL),
        lambda logs: np.minimum(magnitudes[sample] / _to_scales(logs), _MAX_SCALED_RESIDUAL) - 1,
        0.0,
    )
    scales *= base_scale * _to_scales(log_scales)
    quantile, predictions = None, fitted_values
    if quantile_level is not None:
        scaled, sample_rows, level = residuals / scales, rows.take(sample), quantile_level
        marginal = float(sample_rows.compute_quantiles(scaled[sample], level))
        quantile, offsets = cross_fit_curve(
            (scaled > marginal).astype(float),
            lambda values: _compute_pinball_residuals(sample_rows, scaled[sample] - values, level),
            marginal,
        )
        predictions = fitted_values + scales * offsets
    model = ErrorModel(
        base_scale=base_scale, log_scale=log_scale, horizon=horizon, quantile=quantile
    )
    return model, scales, predictions


def _compute_pinball_residuals(rows: EvaluationSet, errors: np.ndarray, level: float) -> np.ndarray:
    """The negative pinball gradient (0 at a tie), divided by the density at the quantile."""
    bandwidth = min(1.5 * len(rows) ** (-1 / 3) * np.sqrt(level * (1 - level)), level, 1 - level)
    levels = np.clip([level - bandwidth, level + bandwidth], 0, 1)
    low, high = rows.compute_quantiles(errors, levels)
    return (level * (errors > 0) - (1 - level) * (errors < 0)) * (high - low) / (2 * bandwidth)


def _to_scales(logs: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(logs, *LOG_SCALE_RANGE))
