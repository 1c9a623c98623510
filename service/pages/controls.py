"""The form controls for the API's options, and messages reworded to use their labels."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, get_args

from markupsafe import Markup, escape

from riskhull.core.options import Task
from riskhull.learners.hyperparameters import FamilyName
from riskhull.metrics import METRIC_NAMES
from riskhull.report.formatting import (
    capitalize_first,
    get_metric_label,
    render_code,
    render_message,
)


@dataclass(frozen=True)
class Control:
    """The form field for the API option `name`."""

    name: str
    label: str
    kind: Literal["text", "json", "choice", "choices", "column", "columns"] = "text"
    placeholder: str = ""
    """An example for a text field. For a choice, the label of the empty value."""
    hint: str = ""
    choices: Mapping[str, str] = field(default_factory=dict)
    """The label of each value."""
    task: Task | None = None
    """The only task that the option applies to."""

    @property
    def is_list(self) -> bool:
        return self.kind in ("choices", "columns")


def _make_choice(name: str, label: str, default: str = "Detect", /, **choices: str) -> Control:
    return Control(name, label, "choice", default, choices=choices)


_METRIC_LABELS: dict[str, str] = {
    name: capitalize_first(get_metric_label(name)) for name in METRIC_NAMES
}
COLUMN_ROLES = {"ignore": "Leave out", "categorical": "Categories", "text": "Free text"}
"""The job options that list columns, and are set beside each column."""

FILE_CONTROLS = [
    _make_choice(
        "separator", "Separator",
        comma="Comma", semicolon="Semicolon", tab="Tab", pipe="Pipe", space="Spaces",
    ),
    _make_choice("decimal", "Decimal mark", point="Point, as in 1.5", comma="Comma, as in 1,5"),
    _make_choice(
        "date_order", "Date order",
        day_first="Day first (31/03/2025)", month_first="Month first (03/31/2025)",
    ),
    _make_choice("header", "First row", true="Names the columns", false="Holds data"),
    Control("skip_lines", "Lines above the table"),
    Control("sheet", "Sheet", hint="Its name, or its number from 1."),
    Control("encoding", "Encoding", placeholder="cp1251"),
]  # fmt: skip

JOB_CONTROLS = {
    "Name and tags": [
        Control("name", "Name", "text", "churn-model", "Programs can call the model by it."),
        _make_choice(
            "promote", "If the name is in use", "Always move it", if_better="Move it only if better"
        ),
        Control("tags", "Tags", "json", '{"team": "risk"}', "Searchable, and shown in the report."),
    ],
    "Target and metric": [
        _make_choice("task", "Target type", classification="A class", regression="A number"),
        Control("metric", "Metric", "choice", "Default", choices=_METRIC_LABELS),
        Control(
            "positive_class", "Positive class",
            hint="The rarer of two, if you leave it empty.", task="classification",
        ),
        Control(
            "costs", "Misclassification costs", "json", '{"fraud": {"ok": 50}}',
            "In this example, predicting ok for a true fraud costs 50. Other errors cost 1.",
            task="classification",
        ),
        Control(
            "class_weight", "Class weights", "choice", "None",
            choices={"balanced": "Balanced"}, task="classification",
        ),
        Control(
            "quantile", "Quantile to predict", "text", "0.9", "In place of the mean.",
            task="regression",
        ),
        Control(
            "exposure_column", "Exposure", "column", "None",
            "Such as the years insured. Predictions are proportional to it.", task="regression",
        ),
        Control(
            "tweedie_power", "Tweedie power", "text", "1.5", "For the metric Tweedie deviance.",
            task="regression",
        ),
        Control("weight_column", "Row weights", "column", "None"),
        Control("segment_columns", "Segments", "columns", hint="Report the error by their values."),
    ],
    "Validation": [
        Control(
            "group_column", "Groups", "column", "Detect",
            "Such as the patient, if each has several rows.",
        ),
        Control("time_column", "Time", "column", "Detect", "If you will predict later rows."),
        _make_choice(
            "validation", "New rows", "Detect groups and time", random="Drawn like the table's"
        ),
        _make_choice(
            "repeated_rows", "Duplicate rows", independent="Independent", grouped="Kept in one fold"
        ),
        Control("fold_column", "Own folds", "column", "None", "The column with each row's fold."),
        Control("holdout_column", "Own holdout", "column", "None", "True marks a test row."),
        Control(
            "holdout", "Holdout fraction", "text", "0.2",
            "Holdout rows give a bound on the error. Large tables get a holdout by default.",
        ),
        Control("confidence", "Confidence level", "text", "0.95"),
    ],
    "Forecasting": [
        Control(
            "horizon", "Horizon", hint="How many periods ahead. The default suits the frequency.",
            task="regression",
        ),
        Control(
            "series_column", "Series keys", "columns",
            hint="Such as the store and the product. Detected by default.", task="regression",
        ),
        Control(
            "past_columns", "Not known ahead", "columns",
            hint="Such as the weather. Only their history is used.", task="regression",
        ),
    ],
    "Fitting": [
        Control("time_budget_s", "Time budget in seconds"),
        Control("seed", "Random seed", "text", "0"),
        _make_choice("standardize", "Standardize numbers", "Default", true="Yes", false="No"),
    ],
}  # fmt: skip

AUTO_CONTROLS = [
    _make_choice("preset", "Effort", "Balanced", fast="Fast", best="Best"),
    Control(
        "families", "Families", "choices", hint="All of them, if you select none.",
        choices={name: capitalize_first(name) for name in get_args(FamilyName)},
    ),
    Control(
        "candidate_columns", "Own models' predictions", "columns",
        hint="Columns of out-of-fold predictions, to blend with.",
    ),
    Control(
        "candidates", "Exact candidates", "json", '[{"family": ...}]',
        "The hyperparameters of an earlier result. Only these are fitted.",
    ),
]  # fmt: skip

CONTROLS = {
    control.name: control
    for control in (
        *FILE_CONTROLS,
        *(control for section in JOB_CONTROLS.values() for control in section),
        *AUTO_CONTROLS,
        *(Control(name, label) for name, label in COLUMN_ROLES.items()),
        Control("target", "Column to predict", "column", "Choose the target"),
        Control("monotone", "Direction of effect"),
        Control("method", "Methods"),
        Control("methods", "Methods"),
        Control("against", "Compare with model", "choice", "None"),
        Control("against_column", "Compare with column", hint="Your own predictions in the file."),
        Control("by", "Error by", "column", "All rows together"),
        Control("coverage", "Interval coverage", "text", "0.9"),
        Control("keep", "Column to copy", "column", "None", "Such as an id, into the output."),
        Control("threshold", "Threshold", hint="The probability that predicts the positive class."),
    )
}

_ARGUMENT_NOUNS = {"X": "the table", "y": "the target"}
# An option, the rest of a JSON pointer into its value, and a value.
_OPTION_REFERENCE = re.compile(r"(\w+)(?:/[^=]*)?(?:=(.*))?")


def render_form_message(message: str) -> Markup:
    """Like `render_message`, with API options and their values replaced by the form's labels."""
    # The labels of the values that the message may name: metrics, and choices of named options.
    labels = _ARGUMENT_NOUNS | {name: get_metric_label(name) for name in METRIC_NAMES}

    def render_option(code: str) -> Markup:
        if code in labels:
            return escape(labels[code])
        match = _OPTION_REFERENCE.fullmatch(code)
        if not match or (control := CONTROLS.get(match[1])) is None:
            return render_code(code)
        if control.name != "metric":
            labels.update({value: f"“{label}”" for value, label in control.choices.items()})
        label, value = control.label, match[2]
        if value is not None:
            label += f": {control.choices.get(value, value)}"
        return Markup('<b data-control="%s">%s</b>') % (control.name, label)

    html = render_message(message, render_option)
    return Markup(capitalize_first(html)) if message.startswith(("`X`", "`y`")) else html
