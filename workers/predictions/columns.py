"""The columns of a prediction or forecast file, independent of its format."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from riskhull.core.result import Forecast, Label, Prediction


class ColumnGroup(NamedTuple):
    """One column or, for a `matrix`, adjacent columns of numbers. `values` has one item per row."""

    kind: Literal["integer", "number", "matrix", "label", "set", "copied"]
    names: list[str]
    values: Any
    """A list. A `copied` column may also be an Arrow array."""
    classes: Sequence[Label] = ()


def format_label(label: Label) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def get_prediction_columns(
    prediction: Prediction,
    row_numbers: list[int] | None = None,
    kept: Mapping[str, Any] | None = None,
) -> list[ColumnGroup]:
    """Return `row` and the `kept` columns if they are given, then each field of `prediction`."""
    groups = [ColumnGroup("number", ["prediction"], prediction.predictions)]
    if classes := prediction.classes:
        names = [f"probability_{format_label(label)}" for label in classes]
        groups = [
            ColumnGroup("label", ["prediction"], prediction.predictions, classes),
            ColumnGroup("matrix", names, prediction.probabilities),
        ]
        if prediction.sets is not None:
            groups.append(ColumnGroup("set", ["set"], prediction.sets, classes))
    if prediction.intervals is not None:
        groups.append(ColumnGroup("matrix", ["low", "high"], prediction.intervals))
    if prediction.base is not None and prediction.contributions:
        groups.append(ColumnGroup("number", ["base"], prediction.base))
        if columns := list(prediction.contributions[0]):
            rows = [[row[name] for name in columns] for row in prediction.contributions]
            groups.append(ColumnGroup("matrix", [f"contribution_{c}" for c in columns], rows))
    leading = [] if row_numbers is None else [ColumnGroup("integer", ["row"], row_numbers)]
    return [*leading, *_copy_columns(kept or {}, [*leading, *groups]), *groups]


def get_forecast_columns(forecast: Forecast) -> list[ColumnGroup]:
    """Return the key columns of the series, then the other fields of a forecast's points."""
    points = forecast.forecasts
    values = [[point["prediction"], point["low"], point["high"]] for point in points]
    groups = [
        ColumnGroup("copied", ["time"], [point["time"] for point in points]),
        ColumnGroup("integer", ["step"], [point["step"] for point in points]),
        ColumnGroup("matrix", ["prediction", "low", "high"], values),
    ]
    keys = {name: [point["series"][name] for point in points] for name in points[0]["series"]}
    return [*_copy_columns(keys, groups), *groups]


def _copy_columns(columns: Mapping[str, Any], outputs: list[ColumnGroup]) -> list[ColumnGroup]:
    """A column that has the name of an output gets the prefix `input_`."""
    used_names, groups = {name for group in outputs for name in group.names}, []
    for name, values in columns.items():
        unique_name = name
        while unique_name in used_names or (unique_name != name and unique_name in columns):
            unique_name = f"input_{unique_name}"
        used_names.add(unique_name)
        groups.append(ColumnGroup("copied", [unique_name], values))
    return groups
