"""Short readable summaries of a fit and of an evaluation."""

from riskhull.core.result import Estimate, Evaluation, FitResult, Segment
from riskhull.report.formatting import (
    capitalize_first,
    describe_scenario,
    format_interval,
    format_percent,
    format_score,
    get_metric_label,
)
from riskhull.tables.column import quote

_MAX_LISTED_COLUMNS = 5


def summarize_fit(result: FitResult) -> list[str]:
    diagnostics = result.diagnostics
    lines = [f"Fitted {result.method} on {result.n_rows:,} rows ({result.task})."]
    if forecast := diagnostics.forecast:
        lines.append(
            f"Forecast: {forecast.n_series:,} {forecast.frequency} series, "
            f"{forecast.horizon} periods ahead"
        )
    lines += _describe_risk(diagnostics.risk_estimate, diagnostics.baseline)
    for scenario in diagnostics.scenarios if len(diagnostics.scenarios) > 1 else []:
        lines.append(
            f"On {describe_scenario(scenario)}: {_format_estimate(scenario.risk_estimate)}"
        )
    lines += map(_describe_segment, diagnostics.segments or [])
    if columns := (result.columns or [])[:_MAX_LISTED_COLUMNS]:
        importances = (f"{quote(each.name)} {format_percent(each.share)}" for each in columns)
        lines.append(f"Most important columns: {', '.join(importances)}")
    return lines


def summarize_evaluation(evaluation: Evaluation) -> list[str]:
    lines = [f"Scored {evaluation.n_rows:,} rows."]
    lines += _describe_risk(evaluation.risk_estimate, evaluation.baseline)
    if comparison := evaluation.comparison:
        difference = _format_estimate(comparison.difference, evaluation.risk_estimate.metric)
        lines.append(f"Against the reference: {comparison.verdict}, difference {difference}")
    return [*lines, *map(_describe_segment, evaluation.segments or [])]


def _describe_risk(estimate: Estimate, baseline: float) -> list[str]:
    return [
        f"{capitalize_first(get_metric_label(estimate.metric))}: {_format_estimate(estimate)}",
        f"Baseline: {format_score(baseline, estimate.metric)}",
    ]


def _describe_segment(segment: Segment) -> str:
    value = "missing" if segment.value is None else quote(segment.value)
    risk = _format_estimate(segment.risk_estimate) if segment.risk_estimate else "undefined"
    return f"  {quote(segment.column)} = {value}, {segment.n_rows:,} rows: {risk}"


def _format_estimate(estimate: Estimate, metric: str | None = None) -> str:
    estimate = estimate.model_copy(update={"metric": metric or estimate.metric})
    return f"{format_score(estimate.value, estimate.metric)} ({format_interval(estimate)})"
