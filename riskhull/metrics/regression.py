"""Regression metrics."""

import math
from dataclasses import replace

import numpy as np
import scipy

from riskhull.core.options import MetricName
from riskhull.core.predictions import Predictions
from riskhull.metrics.base import MeanLossMetric, Measurement, ReportText
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import Interval, IntervalOptions, compute_mean_loss_interval

DEFAULT_TWEEDIE_POWER = 1.5

MAX_LOG_TARGET = 230.0
# Both are relative to the target's mean. A rate of 0 would make the deviance infinite.
_MIN_RATE = 1e-9
_RATE_FLOORS = np.array([0.001, 0.01, 0.03, 0.06, 0.12, 0.25, 0.5])
_N_QUANTILE_BINS = 5
# The rows beyond the quantile that a bin needs for a shift of its own.
_MIN_TAIL_ROWS = 10
# The standard errors by which a bin's coverage may deviate before its shift changes.
_COVERAGE_TOLERANCE = 0.7


class Rmse(MeanLossMetric):
    """The root mean squared error. Predictions estimate the conditional mean."""

    metric: MetricName = "rmse"
    task = "regression"
    training_loss = "squared"
    uses_raw_scores = True
    report_text = ReportText(
        "RMSE",
        "misses “{target}” by about {value} on new rows (RMSE)",
        "Always predicting the mean misses by {value}",
    )

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        return self._compute_errors(y, predictions) ** 2

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        squares, unit = _square_in_units(self._compute_errors(truth.y, predictions))
        mse = truth.compute_mean(squares)
        rmse = math.sqrt(mse)
        return Measurement(unit * rmse, unit * (squares - mse) / (2 * rmse or 1.0))

    def compute_interval(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        measurement: Measurement,
        options: IntervalOptions,
    ) -> Interval:
        squares, unit = _square_in_units(self._compute_errors(truth.y, predictions))
        low, high = compute_mean_loss_interval(truth, squares, options, None)
        return unit * math.sqrt(low), None if high is None else unit * math.sqrt(high)

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        y = self.transform_target(truth.y)
        squares, unit = _square_in_units(y - truth.compute_mean(y))
        return unit * math.sqrt(truth.compute_mean(squares))

    def _compute_errors(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        return self.transform_target(predictions.decisions) - self.transform_target(y)


class Rmsle(Rmse):
    """The RMSE of log(1 + target), which is also the target that methods fit."""

    metric: MetricName = "rmsle"
    report_text = ReportText(
        "RMSLE",
        "misses the logarithm of 1 + “{target}” by about {value} on new rows (RMSLE)",
        "The best constant prediction misses by {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return _get_negative_target_error(y)

    def transform_target(self, y: np.ndarray) -> np.ndarray:
        return np.log1p(np.maximum(y, 0))

    def inverse_transform_target(self, values: np.ndarray) -> np.ndarray:
        return np.expm1(np.clip(values, 0, MAX_LOG_TARGET))


class PoissonDeviance(MeanLossMetric):
    """The mean Poisson deviance. Predictions estimate the mean, with a smooth floor above 0."""

    metric: MetricName = "poisson_deviance"
    task = "regression"
    training_loss = "poisson"
    report_text = ReportText(
        "Poisson deviance",
        "predicts “{target}” with a Poisson deviance of about {value} on new rows",
        "Always predicting the mean has a deviance of {value}",
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return _get_negative_target_error(y)

    @property
    def variance_power(self) -> float:
        return 1.0

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        rates = np.maximum(predictions.decisions, _MIN_RATE * y.mean())
        return 2 * np.maximum(scipy.special.kl_div(y, rates), 0)

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        return self.compute_value(truth, Predictions(np.array(truth.compute_mean(truth.y)))).value

    def tune_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray:
        """Return the `_squareplus` offset, and the factor that preserves the target's mean."""
        mean = truth.compute_mean(truth.y)
        if mean <= 0:
            return np.array([_MIN_RATE, 1.0])

        def compute_risk(rule: np.ndarray) -> float:
            predictions = Predictions(self.apply_decision_rule(outputs, rule))
            return self.compute_value(truth, predictions).value

        offsets = mean * _RATE_FLOORS
        rules = (np.array([b, mean / truth.compute_mean(_squareplus(outputs, b))]) for b in offsets)
        return min(rules, key=compute_risk)

    def apply_decision_rule(self, outputs: np.ndarray, rule: np.ndarray | None) -> np.ndarray:
        return outputs if rule is None else rule[1] * _squareplus(outputs, rule[0])


class TweedieDeviance(PoissonDeviance):
    """The mean Tweedie deviance, for amounts whose variance is the mean to `tweedie_power`."""

    metric: MetricName = "tweedie_deviance"
    report_text = ReportText(
        "Tweedie deviance",
        "predicts “{target}” with a Tweedie deviance of about {value} on new rows",
        "Always predicting the mean has a deviance of {value}",
    )

    @property
    def variance_power(self) -> float:
        return self.tweedie_power or DEFAULT_TWEEDIE_POWER

    def get_target_error(self, y: np.ndarray) -> str | None:
        if self.variance_power == 2 and y.min() == 0:
            return "needs a positive target when `tweedie_power` is 2, but the minimum is 0"
        return super().get_target_error(y)

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        power = self.variance_power
        means = np.maximum(predictions.decisions, _MIN_RATE * (y.mean() or 1.0))
        ratios = y / means
        # Box-Cox terms stay accurate as the power approaches 1 (Poisson) or 2 (gamma).
        first = ratios * scipy.special.boxcox(np.where(ratios > 0, ratios, 1), 1 - power)
        return (
            2
            * means ** (2 - power)
            * np.maximum(first - scipy.special.boxcox(ratios, 2 - power), 0)
        )


class Pinball(MeanLossMetric):
    """The quantile loss: `quantile` per unit of underprediction, else 1 - `quantile`."""

    metric: MetricName = "pinball"
    task = "regression"
    training_loss = "pinball"
    report_text = ReportText(
        "pinball loss",
        "predicts the {quantile} quantile of “{target}” with a pinball loss of about {value} on "
        "new rows",
        "Always predicting the table's own quantile has a loss of {value}",
    )

    @property
    def target_quantile(self) -> float:
        return self.quantile or 0.5

    def get_target_error(self, y: np.ndarray) -> str | None:
        return None if self.quantile else "needs `quantile`, such as 0.9"

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        residuals = y - predictions.decisions
        return residuals * (self.target_quantile - (residuals < 0))

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        constant = truth.compute_quantiles(truth.y, self.target_quantile)
        return self.compute_value(truth, Predictions(constant)).value

    def tune_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray:
        """Return (2, bins): each bin's median output, and the shift that calibrates its quantile.

        A bin's shift is the global shift, clipped to a confidence interval from the bin's rows.
        """
        alpha, residuals = self.target_quantile, truth.y - outputs
        global_shift = float(truth.compute_quantiles(residuals, alpha))
        size = truth.estimate_effective_sample((residuals > global_shift).astype(float)).size
        if (
            self.has_constant_shift
            or size * min(alpha, 1 - alpha) < _N_QUANTILE_BINS * _MIN_TAIL_ROWS
        ):
            return np.array([[0.0], [global_shift]])
        standard_error = np.sqrt(alpha * (1 - alpha) * _N_QUANTILE_BINS / size)
        levels = alpha + np.array([-1, 1]) * _COVERAGE_TOLERANCE * standard_error
        shifts = {}
        for rows in np.array_split(np.argsort(outputs, kind="stable"), _N_QUANTILE_BINS):
            low, high = truth.take(rows).compute_quantiles(residuals[rows], levels)
            shifts[outputs[rows[len(rows) // 2]]] = min(max(global_shift, low), high)
        return np.array([list(shifts), list(shifts.values())])

    def apply_decision_rule(self, outputs: np.ndarray, rule: np.ndarray | None) -> np.ndarray:
        if rule is None:
            return outputs
        return self.inverse_transform_target(outputs + np.interp(outputs, *rule))


class Mae(Pinball):
    """The mean absolute error. Predictions estimate the conditional median."""

    metric: MetricName = "mae"
    report_text = ReportText(
        "MAE",
        "misses “{target}” by about {value} on average on new rows (MAE)",
        "Always predicting the median misses by {value}",
    )

    @property
    def target_quantile(self) -> float:
        return 0.5

    def get_target_error(self, y: np.ndarray) -> str | None:
        return None

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        return np.abs(y - predictions.decisions)


class ScaledMae(Mae):
    """The MAE of errors that are divided by a scale."""

    def get_scales(self, truth: EvaluationSet) -> np.ndarray | float:
        raise NotImplementedError

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        return super().compute_value(*self._rescale(truth, predictions))

    def compute_interval(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        measurement: Measurement,
        options: IntervalOptions,
    ) -> Interval:
        return super().compute_interval(*self._rescale(truth, predictions), measurement, options)

    def _rescale(
        self, truth: EvaluationSet, predictions: Predictions
    ) -> tuple[EvaluationSet, Predictions]:
        scales = self.get_scales(truth)
        return replace(truth, y=truth.y / scales), Predictions(predictions.decisions / scales)


class Wape(ScaledMae):
    """The weighted absolute percentage error: the absolute errors' sum over the targets' sum."""

    metric: MetricName = "wape"
    report_text = ReportText(
        "WAPE",
        "misses “{target}” by about {value} of its total on new rows (WAPE)",
        "Always predicting the median misses by {value}",
        percent=True,
    )

    def get_target_error(self, y: np.ndarray) -> str | None:
        return None if y.any() else "needs a target that is not always 0"

    def get_scales(self, truth: EvaluationSet) -> float:
        return truth.compute_mean(np.abs(truth.y)) or 1.0

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        value, influence = super().compute_value(truth, predictions)
        # The denominator is estimated from the same rows.
        return Measurement(
            value, influence - value * (np.abs(truth.y) / self.get_scales(truth) - 1)
        )


class Mase(ScaledMae):
    """The mean absolute scaled error of Hyndman and Koehler (2006)."""

    metric: MetricName = "mase"
    needs_naive_errors = True
    report_text = ReportText(
        "MASE",
        "misses “{target}” by about {value} times each series' usual seasonal change (MASE)",
        "Always predicting the median misses by {value}",
    )

    def get_scales(self, truth: EvaluationSet) -> np.ndarray:
        assert truth.naive_errors is not None
        return truth.naive_errors


def _get_negative_target_error(y: np.ndarray) -> str | None:
    return None if y.min() >= 0 else f"needs a non-negative target, but the minimum is {y.min():g}"


def _square_in_units(errors: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the squares of `errors` / unit, and that unit: a power of 2 that avoids underflow."""
    unit = math.ldexp(1, math.frexp(np.abs(errors).max())[1])
    return (errors / unit) ** 2, unit


def _squareplus(values: np.ndarray, offset: float) -> np.ndarray:
    """A smooth approximation of max(values, 0) that equals `offset` at 0."""
    return (values + np.hypot(values, 2 * offset)) / 2
