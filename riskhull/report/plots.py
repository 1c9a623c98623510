"""Converts a result's curves to SVG paths for the `figure` macro in parts.html.

Coordinates are percentages, so a plot stretches to any width while its text keeps its size.
"""

import math
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np

from riskhull.core.predictions import PredictOptions
from riskhull.core.result import Curve, Series
from riskhull.metrics import Metric
from riskhull.model import Model
from riskhull.preprocessing.features import Features
from riskhull.report.axes import Axis
from riskhull.report.formatting import get_metric_label

_COLORS = (
    "#2f6fdb", "#e07b1a", "#2a9d62", "#d64550", "#8a5fd3", "#96653f",
    "#d65db1", "#17a2b8", "#a3a323", "#6b7787", "#0b5d66", "#f2b705",
)  # fmt: skip
_REFERENCE_SERIES = ("ideal", "at random")
_REFERENCE_COLOR = "#8993a1"
_MAX_MARKERS = 40
_GRID_SIZE = 120
# These curves evaluate the served model. The others describe model selection.
_EVALUATION_CURVES = ("calibration", "residuals", "precision_recall", "decision_regions")
_CAPTIONS = {
    "calibration": "Near the dotted line, the probabilities are well calibrated.",
    "residuals": "Each point is a validation row. A horizontal band around 0 is good.",
    "precision_recall": "Higher recall comes with more false positives.",
    "decision_regions": "The shading is the predicted class, and the points are training rows.",
}


@dataclass(frozen=True)
class Mark:
    """One SVG path. Its `kind` is `line`, `guide`, `chosen`, `dots`, `bars` or `region`."""

    kind: str
    color: str
    path: str


@dataclass
class Plot:
    title: str
    x_label: str
    y_label: str
    x: Axis
    y: Axis
    caption: str = ""
    name: str = ""
    """The name of its curve, if it has one."""
    marks: list[Mark] = field(default_factory=list)
    legend: list[tuple[str, Mark]] = field(default_factory=list)
    annotations: list[tuple[str, float, float]] = field(default_factory=list)
    """(class, x, y) for classes that are labelled in the plot, when colors are too many."""

    @property
    def is_evaluation(self) -> bool:
        return self.name in _EVALUATION_CURVES

    def add_series(self, name: str, mark: Mark) -> None:
        self.marks.append(mark)
        self.legend.append((name, mark))

    def trace_line(self, x: np.ndarray, y: np.ndarray) -> str:
        """Return a path that breaks at each NaN in `y`. An isolated point is a dot."""
        points = np.column_stack([self.x.to_percent(x), 100 - self.y.to_percent(y)]).tolist()
        return "".join(
            "M" + "L".join(f"{left:.1f} {top:.1f}" for left, top in run) + "h0"
            for is_missing, run in groupby(points, lambda point: math.isnan(point[1]))
            if not is_missing
        )


def build_plots(curves: list[Curve], model: Model) -> list[Plot]:
    return [_build_plot(curve, model) for curve in curves if _is_informative(curve)]


def _is_informative(curve: Curve) -> bool:
    """False for one bar, one point, a constant, or far more series than colors."""
    measured = [series for series in curve.series if series.name not in _REFERENCE_SERIES]
    xs, ys = {x for s in measured for x in s.x}, {y for s in measured for y in s.y}
    if curve.style == "bars":
        return len(ys - {0}) > 1
    return len(xs) > 1 and len(ys) > 1 and len(measured) <= 2 * len(_COLORS)


def _build_plot(curve: Curve, model: Model) -> Plot:
    xs = np.concatenate([series.x for series in curve.series])
    ys = np.concatenate([series.y for series in curve.series])
    is_integer = bool((xs == xs.round()).all())
    if curve.style == "bars":
        xs, ys, is_integer = np.append(xs - 0.5, xs + 0.5), np.append(ys, 0), True
    is_metric = curve.y_label in Metric.registry and curve.name != "decision_regions"
    plot = Plot(
        title=curve.title,
        caption=_CAPTIONS.get(curve.name, ""),
        name=curve.name,
        x_label=curve.x_label,
        y_label=get_metric_label(curve.y_label) if is_metric else curve.y_label,
        x=Axis.from_values(xs, is_log=curve.log_x, is_integer=is_integer, is_horizontal=True),
        y=Axis.from_values(ys, is_log=curve.log_y),
    )
    if curve.name == "decision_regions":
        plot.marks += _draw_decision_regions(plot, model)
    for index, series in enumerate(curve.series):
        _add_series(plot, curve, series, index)
    if curve.chosen_x is not None and 0 <= (chosen_x := plot.x.to_percent(curve.chosen_x)) <= 100:
        plot.add_series("chosen", Mark("chosen", _REFERENCE_COLOR, f"M{chosen_x:.1f} 0V100"))
    return plot


def _add_series(plot: Plot, curve: Curve, series: Series, index: int) -> None:
    coordinates = np.column_stack([plot.x.to_percent(series.x), 100 - plot.y.to_percent(series.y)])
    coordinates = coordinates[np.isfinite(coordinates).all(axis=1)]
    points, color = [f"{x:.1f} {y:.1f}" for x, y in coordinates.tolist()], get_color(index)
    dots = Mark("dots", color, "".join(f"M{point}h0" for point in points))
    line = "M" + "L".join(points) if points else ""
    if curve.style == "points":
        marks = [dots]
        if len(curve.series) > len(_COLORS) // 2 and points:
            x, y = np.median(coordinates, axis=0).tolist()
            plot.annotations.append((series.name, x, y))
    elif curve.style == "bars":
        width = 80 / (plot.x.high - plot.x.low) / len(curve.series)
        lefts = coordinates[:, 0] + width * (index - len(curve.series) / 2)
        zero_y = 100 - plot.y.to_percent(0)
        bars = (
            f"M{left:.1f} {zero_y:.1f}V{top:.1f}h{width:.1f}V{zero_y:.1f}z"
            for left, top in zip(lefts, coordinates[:, 1], strict=True)
        )
        marks = [Mark("bars", color, "".join(bars))]
    elif series.name in _REFERENCE_SERIES:
        marks = [Mark("guide", _REFERENCE_COLOR, line)]
    else:
        marks = [Mark("line", color, line), *([dots] if len(points) < _MAX_MARKERS else [])]
    plot.marks += marks
    plot.legend.append((series.name, marks[0]))


def _draw_decision_regions(plot: Plot, model: Model) -> list[Mark]:
    """Predict on a grid over the plot, and draw a rectangle for each run of equal predictions."""
    scenario, features = model.scenarios[-1], model.scenario_encoders[-1].features
    centers = (np.arange(_GRID_SIZE) + 0.5) / _GRID_SIZE
    x, y = np.meshgrid(*(a.low + centers * (a.high - a.low) for a in (plot.x, plot.y)))
    raw = np.column_stack([x.ravel(), y[::-1].ravel()])
    grid = Features.from_dense((raw - [f.offset for f in features]) / [f.scale for f in features])
    scores = scenario.predict_scores(grid)
    decisions = scenario.postprocessor.predict(
        grid, scores, model.classes, PredictOptions()
    ).decisions
    paths, cell_size = [""] * len(model.classes), 100 / _GRID_SIZE
    for row, line in enumerate(decisions.reshape(_GRID_SIZE, _GRID_SIZE).tolist()):
        left = 0.0
        for class_index, run in groupby(line):
            right = left + cell_size * len(list(run))
            paths[class_index] += (
                f"M{left:.2f} {row * cell_size:.2f}H{right:.2f}V{(row + 1) * cell_size:.2f}"
            )
            paths[class_index] += f"H{left:.2f}z"
            left = right
    return [Mark("region", get_color(index), path) for index, path in enumerate(paths) if path]


def get_color(index: int) -> str:
    return _COLORS[index % len(_COLORS)]
