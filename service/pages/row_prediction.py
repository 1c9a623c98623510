"""The form for one typed row, and the description of its prediction."""

from dataclasses import dataclass

from api_schemas.models import Prediction
from riskhull.core.errors import InputError
from riskhull.model import Model
from riskhull.report.formatting import format_label, format_percent, get_metric_label
from riskhull.tables.sources import as_table
from riskhull.tables.table import Table

_MAX_INPUT_FIELDS, _MAX_SUGGESTIONS = 200, 50
_DEFAULT_COVERAGE = 0.9
_PLACEHOLDERS = {
    "number": "A number",
    "date": "A date, such as 2025-03-31",
    "time": "A time, such as 14:30",
}


@dataclass(frozen=True)
class RowInput:
    column: str
    kind: str
    """The column's type, or `boolean`."""
    suggestions: list[str]

    @property
    def placeholder(self) -> str:
        if self.suggestions:
            return f"Such as {self.suggestions[0]}"
        return _PLACEHOLDERS.get(self.kind, "")


def describe_inputs(model: Model) -> list[RowInput] | None:
    """Return None if the model has too many columns to type."""
    names = model.required_columns
    if forecaster := model.forecaster:
        names = [*forecaster.layout.key_names, forecaster.layout.time_column, *names]
    if len(names) > _MAX_INPUT_FIELDS:
        return None
    categories = {
        each.column: each.categories.texts
        for each in model.encoder.transformers
        if hasattr(each, "categories")
    }
    inputs = []
    for name in dict.fromkeys(names):
        schema = model.encoder.input_schema[name]
        is_boolean = schema.type == "number" and schema.format.value_type == "boolean"
        suggestions = [text for text in categories.get(name, [])[:_MAX_SUGGESTIONS] if text]
        inputs.append(RowInput(name, "boolean" if is_boolean else schema.type, suggestions))
    return inputs


def make_row(model: Model, form: dict[str, str]) -> Table:
    return as_table([[form.get(name) for name in model.input_names]], model.input_names)


def get_default_coverage(model: Model) -> float | None:
    """Return None if the model has too few calibration rows for sets or intervals."""
    row = make_row(model, {model.exposure_column: "1"} if model.exposure_column else {})
    try:
        model.predict(row, coverage=_DEFAULT_COVERAGE)
    except InputError as error:
        if error.field == "coverage":
            return None
    return _DEFAULT_COVERAGE


def describe_decision(model: Model, result: Prediction) -> str | None:
    """Say what decided the first row's prediction, unless it is the mean or the likeliest class."""
    metric = model.metric
    if result.probabilities is None:
        if (quantile := metric.target_quantile) is None:
            return None
        statistic = "median" if quantile == 0.5 else f"{100 * quantile:g}% quantile"
        return (
            f"This is the {statistic}, and not the mean: the true value should be at or below it "
            f"in {100 * quantile:g}% of such rows."
        )
    names = [scenario.name for scenario in model.scenarios]
    postprocessor = model.scenarios[names.index((result.scenarios or names)[0])].postprocessor
    if postprocessor.decision_rule is None:
        return None
    cause = f"The decision rule that was tuned for {get_metric_label(metric.metric)}"
    if metric.costs is not None:
        cause = "Your misclassification costs"
    elif metric.class_weights is not None:
        cause = "Your class weights"
    probabilities = result.probabilities[0]
    likeliest = model.classes[probabilities.index(max(probabilities))]
    sentence = f"{cause} decided this answer"
    if likeliest != result.predictions[0]:
        sentence += f", although “{format_label(likeliest)}” is more probable"
    if (threshold := postprocessor.threshold) is None:
        return f"{sentence}."
    positive = format_label(model.classes[postprocessor.positive_index or 0])
    return (
        f"{sentence}. The model predicts “{positive}” from a probability threshold of "
        f"{format_percent(threshold)}."
    )
