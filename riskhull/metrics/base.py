"""Base classes of the metrics."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import ValidatorFunctionWrapHandler, model_validator

from riskhull.core.options import MetricName, Task
from riskhull.core.predictions import Predictions
from riskhull.core.result import Estimate
from riskhull.core.serialization import Serializable
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.metrics.intervals import (
    Interval,
    IntervalOptions,
    compute_mean_loss_interval,
    compute_proportion_interval,
)

TrainingLoss = Literal["log_loss", "squared", "pinball", "poisson"]


@dataclass(frozen=True)
class ReportText:
    """A metric's wording in reports. Templates may use `{value}`, `{target}` and `{quantile}`."""

    name: str
    claim: str
    """The template that follows "This model"."""
    baseline: str
    """The template for the best constant prediction."""
    percent: bool = False
    """Whether to format values as percentages."""


class Measurement(NamedTuple):
    """The value of a metric, with its influence function."""

    value: float
    influence: np.ndarray
    """(n,) with mean 0. To first order, `value` has the sampling variance of their mean."""


class Metric(Serializable):
    """A metric and its parameters. `Metric(metric=name)` returns that metric's subclass."""

    registry: ClassVar[dict[str, type[Metric]]] = {}
    task: ClassVar[Task]
    report_text: ClassVar[ReportText]
    training_loss: ClassVar[TrainingLoss]
    """The loss for learners that support several. Pinball loss uses `target_quantile`."""
    higher_is_better: ClassVar[bool] = False
    uses_raw_scores: ClassVar[bool] = False
    """Whether it is the 0-1 or squared loss of the uncalibrated scores."""
    needs_probabilities: ClassVar[bool] = False
    needs_naive_errors: ClassVar[bool] = False
    """Whether it is defined only for forecasts, with `EvaluationSet.naive_errors`."""
    is_rank_based: ClassVar[bool] = False
    """Whether it depends only on the order of the rows by probability."""

    metric: MetricName
    positive: int | None = None
    """The index of the positive class. With over two classes, None unless the user named one."""
    class_weights: list[float] | None = None
    costs: list[list[float]] | None = None
    """Indexed by true class, then by predicted class."""
    quantile: float | None = None
    tweedie_power: float | None = None
    has_constant_shift: bool = False
    """Whether a quantile's decision rule shifts all rows alike, which preserves their order."""
    is_default: bool = False
    """For classification, whether no option names or implies it."""
    non_negative: bool = False
    """Whether all training targets are non-negative. If so, predictions are clipped at 0."""

    def __new__(cls, **parameters: Any) -> Metric:
        return super().__new__(cls.registry.get(parameters.get("metric", ""), cls))

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "metric" in vars(cls):
            cls.registry[vars(cls)["metric"]] = cls

    @model_validator(mode="wrap")
    @classmethod
    def _validate_as_subclass(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        if cls is Metric and isinstance(value, dict):
            return cls.registry[value["metric"]](**value)
        return handler(value)

    @property
    def is_raw_score_loss(self) -> bool:
        """Whether candidates are compared by 0-1 or squared loss, without a decision rule."""
        return self.uses_raw_scores and self.class_weights is None

    @property
    def target_quantile(self) -> float | None:
        """The conditional quantile that predictions estimate, or None for the mean."""
        return None

    @property
    def variance_power(self) -> float:
        """The power of the mean to which the loss assumes the variance to be proportional."""
        return 0.0

    def get_comparison_metric(self) -> Metric:
        """The metric for comparing models. The error rate cannot rank them on a rare class."""
        return self.as_metric("log_loss") if self.is_default else self

    def as_metric(self, name: str) -> Metric:
        """Return the metric `name` with this one's parameters."""
        return self.registry[name](**{**dict(self), "metric": name})

    def as_loss(self, value: Any) -> Any:
        """Negate `value` if necessary, so that lower is better."""
        return -value if self.higher_is_better else value

    def get_target_error(self, y: np.ndarray) -> str | None:
        """Return why the metric is undefined for `y`, as a phrase to follow its name, or None."""
        return None

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        raise NotImplementedError

    def compute_interval(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        measurement: Measurement,
        options: IntervalOptions,
    ) -> Interval:
        raise NotImplementedError

    def compute_baseline(self, truth: EvaluationSet, n_classes: int) -> float:
        """Compute the metric of the best constant prediction."""
        raise NotImplementedError

    def compute_estimate(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        confidence: float,
        inflation: float = 1.0,
    ) -> Estimate:
        """Compute the value and its confidence interval. `inflation` multiplies the variance."""
        measurement = self.compute_value(truth, predictions)
        options, value = IntervalOptions(confidence, inflation), measurement.value
        low, high = self.compute_interval(truth, predictions, measurement, options)
        # Rounding errors must not put the value outside its interval.
        low, high = min(low, value), None if high is None else max(high, value)
        return Estimate(metric=self.metric, value=value, low=low, high=high)

    def fit_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray | None:
        """Fit the rule on out-of-fold probabilities or values. Class weights take precedence."""
        if self.class_weights is not None:
            return build_cost_matrix(np.array(self.class_weights))
        return self.tune_decision_rule(truth, outputs) if len(truth) else None

    def tune_decision_rule(self, truth: EvaluationSet, outputs: np.ndarray) -> np.ndarray | None:
        return None

    def apply_decision_rule(self, outputs: np.ndarray, rule: np.ndarray | None) -> np.ndarray:
        """Turn probabilities (n, classes), or values in original units, into predictions.

        A classification `rule` is a cost matrix, indexed by true and then by predicted class.
        """
        if self.task == "regression":
            return outputs
        return outputs.argmax(axis=1) if rule is None else (outputs @ rule).argmin(axis=1)

    def compute_training_weights(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Compute row weights with mean 1 for a loss that fits only a boundary, such as hinge loss.

        Without them, it would ignore a rare class that matters to the metric. Calibration restores
        the true probabilities afterwards.
        """
        if self.class_weights is not None:
            class_weights = np.array(self.class_weights)
        elif self.costs is not None:
            class_weights = np.ptp(np.array(self.costs), axis=1)
        elif self.is_raw_score_loss or self.task == "regression":
            return weights
        else:
            class_weights = 1 / np.maximum(np.bincount(y, weights), 1e-300)
        weights = weights * class_weights[y]
        weights = np.maximum(weights / (weights.max() or 1.0), 1e-6)
        return weights / weights.mean()

    def transform_target(self, y: np.ndarray) -> np.ndarray:
        """Map a regression target to the scale that methods fit."""
        return y

    def inverse_transform_target(self, values: np.ndarray) -> np.ndarray:
        """Invert `transform_target`, and clip to the target's domain."""
        return np.maximum(values, 0.0) if self.non_negative else values


class MeanLossMetric(Metric):
    """The mean of a non-negative loss."""

    def compute_losses(self, y: np.ndarray, predictions: Predictions) -> np.ndarray:
        raise NotImplementedError

    def get_max_unseen_loss(self, truth: EvaluationSet) -> float | None:
        """Return the largest plausible loss of a new row, or None to extrapolate the tail."""
        return None

    def compute_value(self, truth: EvaluationSet, predictions: Predictions) -> Measurement:
        losses = self.compute_losses(truth.y, predictions)
        value = truth.compute_mean(losses)
        return Measurement(value, losses - value)

    def compute_interval(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        measurement: Measurement,
        options: IntervalOptions,
    ) -> Interval:
        losses = self.compute_losses(truth.y, predictions)
        return compute_mean_loss_interval(truth, losses, options, self.get_max_unseen_loss(truth))


class ProportionMetric(Metric):
    """A classification metric in [0, 1], with a Wilson interval."""

    task = "classification"
    training_loss = "log_loss"
    higher_is_better = True

    def compute_max_trials_per_row(
        self, truth: EvaluationSet, predictions: Predictions, value: float
    ) -> float:
        """Bound the equivalent number of Bernoulli trials, divided by the number of rows.

        Without this bound, a rare class whose few rows agree would give a variance near 0.
        """
        return 1.0

    def compute_interval(
        self,
        truth: EvaluationSet,
        predictions: Predictions,
        measurement: Measurement,
        options: IntervalOptions,
    ) -> Interval:
        max_trials = self.compute_max_trials_per_row(truth, predictions, measurement.value)
        return compute_proportion_interval(truth, *measurement, max_trials, options)

    def _get_positive_class_error(self, y: np.ndarray) -> str | None:
        is_defined = self.positive is None or self.positive in y
        return None if is_defined else "needs rows of the positive class"


def build_cost_matrix(class_weights: np.ndarray) -> np.ndarray:
    """Build the matrix in which misclassifying a row costs the weight of its true class."""
    return class_weights[:, None] * (1 - np.eye(len(class_weights)))
