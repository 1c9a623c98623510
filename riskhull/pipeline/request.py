"""The record of the options that a fit used, inferred values included."""

from typing import Any

from riskhull.core.options import JOB_OPTION_NAMES, validate_options
from riskhull.pipeline.method import Method
from riskhull.pipeline.planning import FitPlan


def resolve_request(method: Method, plan: FitPlan) -> dict[str, Any]:
    """Return every job option, and under `methods` each method's name and options."""
    prepared, split = plan.prepared, plan.holdout_split
    metric, classes = prepared.metric, prepared.target.classes
    options = {k: v for k, v in validate_options(method).items() if k in JOB_OPTION_NAMES}
    features = [column for column in prepared.schema.columns if column.role == "feature"]
    inferred: dict[str, Any] = {
        "task": prepared.target.task,
        "metric": metric.metric,
        "positive_class": None if metric.positive is None else classes[metric.positive],
        "tweedie_power": metric.tweedie_power,
        "repeated_rows": prepared.repeated_rows,
        "standardize": method.is_standardized(),
        "holdout": 0.0 if split is None else len(split.validation) / len(prepared.y),
    }
    if series := prepared.series:
        inferred |= {
            "metric": series.metric.metric,
            "time_column": series.layout.time_column,
            "series_column": series.layout.key_names or None,
            "horizon": series.horizon,
        }
    if method.holdout_column is not None:
        del inferred["holdout"]
    options |= {name: value for name, value in inferred.items() if options[name] is None}
    options["categorical"] = [column.name for column in features if column.type == "category"]
    options["text"] = [column.name for column in features if column.type == "text"]
    specs = []
    for member in method.get_members():
        values = validate_options(member) | member.infer_defaults(prepared)
        specs.append(
            {"name": member.name} | {k: v for k, v in values.items() if k not in JOB_OPTION_NAMES}
        )
    return options | {"methods": specs}
