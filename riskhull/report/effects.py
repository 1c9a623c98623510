"""The effects of a linear or additive model's columns: coefficients and shape functions."""

from dataclasses import dataclass, replace

import numpy as np

from riskhull.core.result import FitResult, ShapeFunction
from riskhull.model import Model
from riskhull.parsing.dates import format_date
from riskhull.report.axes import Axis
from riskhull.report.formatting import format_label, format_number
from riskhull.report.plots import Mark, Plot, get_color

_MAX_SHAPES = 48
_DAY_S = 86_400
# A smaller effect, relative to the largest, is a rounding error.
_RELATIVE_NOISE = 1e-9
_SCALE_LABELS = {"log": "effect on the logarithm", "log_odds": "effect on the log-odds"}


@dataclass(frozen=True)
class Shape:
    """One shape function: a plot for a number, and `rows` for categories and missing values."""

    title: str
    plot: Plot | None
    rows: list[tuple[str, float]]


def split_coefficients(
    result: FitResult, model: Model
) -> tuple[list[tuple[str, float]], list[tuple[str, float]]]:
    """Return the coefficients of the columns that matter and the others, largest effect first."""
    features = {feature.name: feature for feature in model.scenario_encoders[-1].features}

    def get_effect_size(pair: tuple[str, float]) -> float:
        return abs(pair[1]) * (features[pair[0]].scale if pair[0] in features else 1)

    pairs = sorted((result.coefficients or {}).items(), key=get_effect_size, reverse=True)
    if not (columns := {share.name for share in result.columns or ()}):
        return pairs, []
    minor = {name for name, feature in features.items() if feature.column not in columns}
    return [p for p in pairs if p[0] not in minor], [p for p in pairs if p[0] in minor]


def build_shapes(result: FitResult, model: Model) -> list[Shape]:
    """Describe the shape functions that are not constant, in the order of column importance."""
    if not result.shape_functions or result.shape_link is None:
        return []
    ranks = {share.name: rank for rank, share in enumerate(result.columns or ())}
    functions = [each for each in result.shape_functions if _compute_spread(each)]
    functions.sort(key=lambda each: (ranks.get(each.column, len(ranks)), -_compute_spread(each)))
    y_label = _SCALE_LABELS.get(result.shape_link.scale, f"effect on {model.target.name}")
    return [_build_shape(function, model, y_label) for function in functions[:_MAX_SHAPES]]


def _compute_spread(function: ShapeFunction) -> float:
    effects = [*function.effects, function.missing_effect, function.other_effect]
    return float(np.ptp([effect for effect in effects if effect is not None] or [0]))


def _build_shape(function: ShapeFunction, model: Model, y_label: str) -> Shape:
    title, plot = function.feature, None
    value_type = model.encoder.input_schema[function.column].format.value_type
    if function.label is not None:
        title += f", for “{format_label(function.label)}”"
    rows = [
        (name, effect)
        for name, effect in [
            ("(other)", function.other_effect),
            ("(missing)", function.missing_effect),
        ]
        if effect is not None
    ]
    if function.kind == "category" or set(function.values) <= {0, 1}:
        is_boolean = value_type == "boolean" and function.kind == "number"
        labels = (format_number(bool(value) if is_boolean else value) for value in function.values)
        listed = zip(labels, function.effects, strict=True)
        rows = [*sorted(listed, key=lambda row: -row[1]), *rows]
    else:
        x, y = np.array(function.values, float), np.array(function.effects)
        plot = Plot(
            title=title,
            x_label=function.feature,
            y_label=y_label,
            x=Axis.from_values(x, is_log=False, is_horizontal=True),
            y=Axis.from_values(y, is_log=False),
        )
        if value_type == "date" and function.feature.endswith("(days)"):
            days = np.round(x[0] + np.ptp(x) * np.array([0.15, 0.5, 0.85])).tolist()
            ticks = {day: format_date(day * _DAY_S) for day in days}
            plot.x, plot.x_label = replace(plot.x, ticks=ticks), function.column
        plot.add_series(title, Mark("line", get_color(0), plot.trace_line(x, y)))
    noise = _RELATIVE_NOISE * _compute_spread(function)
    return Shape(title, plot, [(name, effect * (abs(effect) > noise)) for name, effect in rows])
