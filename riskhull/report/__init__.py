"""Renders a fit's result as a self-contained HTML report."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Protocol

from jinja2 import Environment, PackageLoader, StrictUndefined

from riskhull.core.result import Comparison, FitResult
from riskhull.metrics import Metric
from riskhull.model import Model
from riskhull.parsing.normalization import normalize_text
from riskhull.report import formatting
from riskhull.report.bounds import relate_bound_to_estimate, summarize_bounds
from riskhull.report.effects import build_shapes, split_coefficients
from riskhull.report.forecast_plots import build_series_plot
from riskhull.report.headline import build_headline
from riskhull.report.plots import build_plots

__all__ = ["Provenance", "build_report_context", "render_report", "templates"]

templates = Environment(
    loader=PackageLoader("riskhull.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters.update(
    amount=formatting.format_amount,
    interval=formatting.format_interval,
    number=formatting.format_number,
    horizon=formatting.format_horizon,
    option=formatting.format_option,
    percent=formatting.format_percent,
    score=formatting.format_score,
    label_text=formatting.format_label,
    metric_name=formatting.get_metric_label,
    period=formatting.format_period,
    quoted_list=formatting.format_quoted_list,
    prose=formatting.render_message,
    scenario_rows=formatting.describe_scenario,
    sentence_case=formatting.capitalize_first,
    settings=formatting.format_settings,
)
templates.globals["metric_types"] = Metric.registry


class PromotionDecision(Protocol):
    """Whether a model name was reassigned to this model."""

    name: str
    promoted: bool
    reason: str
    comparison: Comparison | None


@dataclass(frozen=True)
class Provenance:
    """Metadata about a fit that is not part of its result.

    Parameters
    ----------
    fitted_at : datetime, optional
        When the fit ended. Without it, the report shows the date on which it was rendered.
    ids : dict
        Identifiers to display, by label.
    links : dict
        URLs, by link text.
    promotion : object, optional
        Has `name`, `promoted`, `reason` and `comparison`.
    filename, dataset_sha256 : str, optional
        The name of the training table's file, and the hash of its data.
    riskhull_version : str, optional
        The version that fitted the model.
    tags : dict
        The job's tags.
    request : dict, optional
        The options that were used, if the caller knows more of them than `Model.request`.
    """

    fitted_at: datetime | None = None
    ids: dict[str, str] = field(default_factory=dict)
    links: dict[str, str] = field(default_factory=dict)
    promotion: PromotionDecision | None = None
    filename: str | None = None
    dataset_sha256: str | None = None
    riskhull_version: str | None = None
    tags: dict[str, str] = field(default_factory=dict)
    request: dict[str, Any] | None = None


def render_report(result: FitResult, model: Model, provenance: Provenance | None = None) -> str:
    """Render the report of a fit as an HTML page without scripts or external resources.

    Parameters
    ----------
    result : FitResult
        An estimator's `result_`.
    model : Model
        Its `model_`.
    provenance : Provenance, optional
        The fit's date, file, ids and links.
    """
    context = build_report_context(result, model, provenance or Provenance())
    return templates.get_template("report.html").render(context)


def build_report_context(result: FitResult, model: Model, provenance: Provenance) -> dict[str, Any]:
    """Return the variables of the template `report_body.html`, for a page that includes it."""
    postprocessor = model.scenarios[-1].postprocessor
    positive_index = postprocessor.positive_index
    forecast, options = result.diagnostics.forecast, _collect_options(model, provenance)
    ignored = options.get("ignore", [])
    # The options may spell a column's name with another case or spacing.
    listed = {*model.required_columns, *model.encoder.input_schema.role_columns.values(), *ignored}
    if forecast is not None:
        listed |= {forecast.time_column, *forecast.series_columns, *options.get("past_columns", ())}
    listed = set(map(normalize_text, listed))
    return {
        "result": result,
        "diagnostics": result.diagnostics,
        "provenance": provenance,
        "today": datetime.now(UTC),
        "target": model.target.name,
        "n_columns": len(model.encoder.columns),
        "positive": None if positive_index is None else model.classes[positive_index],
        "threshold": postprocessor.threshold,
        "metric": result.diagnostics.risk_estimate.metric,
        "headline": build_headline(result, model),
        "bound_summaries": summarize_bounds(result.diagnostics.bounds, result.task),
        "bound_note": relate_bound_to_estimate(result),
        "coefficients": split_coefficients(result, model),
        "shapes": build_shapes(result, model),
        "series_plots": [
            build_series_plot(example, model.target.name)
            for example in (forecast.examples if forecast else ())
        ],
        "options": options,
        "ignored_columns": ignored,
        "unused_columns": [n for n in model.input_names if normalize_text(n) not in listed],
        "stores_training_rows": model.stores_training_rows,
        "plots": build_plots(result.diagnostics.curves, model),
    }


def _collect_options(model: Model, provenance: Provenance) -> dict[str, Any]:
    """Return the options that have a value. An older model stores only those that were set."""
    recipe = model.recipe or {}
    request = model.request or recipe.get("options", {}) | {"methods": recipe.get("specs")}
    options = request | (provenance.request or {})
    for name in ("target", "method"):  # The report has a row for the target and for `methods`.
        options.pop(name, None)
    return {name: value for name, value in options.items() if value not in (None, [], {})}
