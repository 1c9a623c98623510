"""Creates and validates a job's metric from its options."""

from collections.abc import Collection, Mapping

import numpy as np

from riskhull.core.errors import InputError
from riskhull.core.options import JobOptions
from riskhull.core.result import Label
from riskhull.metrics.base import Metric
from riskhull.schema.target import Target
from riskhull.tables.column import format_list, quote

IMPLIED_METRICS = {"costs": "cost", "quantile": "pinball", "tweedie_power": "tweedie_deviance"}
"""The metric that each of these options implies."""
_DEFAULT_METRICS = {"classification": "error_rate", "regression": "rmse"}
_OPTION_TASKS = {
    "class_weight": "classification",
    "costs": "classification",
    "positive_class": "classification",
    "quantile": "regression",
    "tweedie_power": "regression",
    "exposure_column": "regression",
}


def create_metric(
    options: JobOptions, target: Target, y: np.ndarray, weights: np.ndarray
) -> Metric:
    """Create the metric that `options` request. Raises `InputError` if it does not suit `y`."""
    name = _resolve_metric_name(options, target)
    if target.classes:
        support = np.bincount(y, weights, len(target.classes))
        positive = find_minority_class(support)
        if options.positive_class is not None:
            positive = _get_class_index(options.positive_class, target, "positive_class")
        metric = Metric(
            metric=name,
            positive=positive,
            class_weights=_resolve_class_weights(options, target, support),
            costs=_resolve_costs(options, target),
            is_default=(options.metric, options.costs, options.class_weight) == (None, None, None),
        )
    else:
        metric = Metric(
            metric=name,
            quantile=options.quantile,
            tweedie_power=options.tweedie_power,
            non_negative=bool(y.min() >= 0),
        )
    if error := metric.get_target_error(y):
        raise InputError(f"The metric `{name}` {error}.", field="metric")
    return metric


def implies_regression(options: JobOptions) -> bool:
    """Return whether `options` name or imply a regression metric."""
    is_forecast = options.horizon or options.series_column or options.past_columns
    return bool(is_forecast) or "regression" in _list_implied_tasks(options)


def implies_classification(options: JobOptions) -> bool:
    """Return whether `options` name a classification metric, or refer to classes."""
    return "classification" in _list_implied_tasks(options)


def _list_implied_tasks(options: JobOptions) -> list[str]:
    tasks = [task for name, task in _OPTION_TASKS.items() if getattr(options, name) is not None]
    return tasks if options.metric is None else [*tasks, Metric.registry[options.metric].task]


def require_supported_metric(
    metric: Metric, method: str, supported: Mapping[str, Collection[str] | None]
) -> None:
    """Raise `InputError`, naming the alternatives, if `method` does not support `metric`.

    `supported` maps each method for the task to its metric names, or to None if it supports all.
    """
    capable = [m for m, names in supported.items() if names is None or metric.metric in names]
    if method not in capable:
        names = [n for n in supported[method] or () if Metric.registry[n].task == metric.task]
        raise InputError(
            f"`{method}` cannot select by `{metric.metric}`, only by {_format_names(names)}. "
            f"The methods that can are {_format_names(capable)}.",
            field="metric",
        )


def find_minority_class(support: np.ndarray) -> int | None:
    """Return the index of the rarer of two classes (1 on a tie), or None for more classes."""
    return int(support[1] <= support[0] * (1 + 1e-9)) if len(support) == 2 else None


def _format_names(names: Collection[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _resolve_metric_name(options: JobOptions, target: Target) -> str:
    for option, task in _OPTION_TASKS.items():
        if getattr(options, option) is not None and task != target.task:
            remedy = "Use `weight_column`" if option == "class_weight" else "Remove it"
            raise InputError(
                f"`{option}` is for {task}, but the task is {target.task}. {remedy}, or set "
                "`task`.",
                field=option,
            )
    name: str | None = options.metric
    for option, implied in IMPLIED_METRICS.items():
        if getattr(options, option) is not None:
            if name not in (None, implied):
                raise InputError(
                    f"`{option}` implies the metric `{implied}`, which conflicts with `{name}`. "
                    "Remove one of them.",
                    field="metric",
                )
            name = implied
    if name is None and options.exposure_column is not None:
        name = "poisson_deviance"
    name = name or _DEFAULT_METRICS[target.task]
    if (task := Metric.registry[name].task) != target.task:
        valid_names = [n for n, metric in Metric.registry.items() if metric.task == target.task]
        raise InputError(
            f"The metric `{name}` is for {task}, but the task is {target.task}. Choose one of "
            f"{_format_names(valid_names)}, or set `task`.",
            field="metric",
        )
    return name


def _get_class_index(label: Label, target: Target, option: str) -> int:
    if (index := target.get_class_index(label)) < 0:
        raise InputError(
            f"`{option}` names {quote(label)}, but the training rows have the classes "
            f"{format_list(target.classes)}.",
            field=option,
        )
    return index


def _resolve_class_weights(
    options: JobOptions, target: Target, support: np.ndarray
) -> list[float] | None:
    if options.class_weight is None:
        return None
    if options.costs is not None:
        raise InputError(
            "`class_weight` and `costs` both set misclassification costs. Give only one.",
            field="class_weight",
        )
    if not isinstance(options.class_weight, dict):
        # "balanced". A class without rows gets the minimum weight.
        return (support.max() / np.where(support > 0, support, support.max())).tolist()
    weights = [1.0] * len(target.classes)
    for label, weight in options.class_weight.items():
        weights[_get_class_index(label, target, "class_weight")] = weight
    return weights


def _resolve_costs(options: JobOptions, target: Target) -> list[list[float]] | None:
    if options.costs is None:
        return None
    costs = 1 - np.eye(len(target.classes))
    for true_label, row in options.costs.items():
        true_index = _get_class_index(true_label, target, "costs")
        for predicted_label, cost in row.items():
            costs[true_index, _get_class_index(predicted_label, target, "costs")] = cost
    if not np.ptp(costs, axis=1).any():
        message = "`costs` gives every prediction the same cost. Raise the cost of some error."
        raise InputError(message, field="costs")
    return costs.tolist()
