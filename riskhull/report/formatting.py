"""Formatting of numbers, labels and messages, for the report and the service's pages."""

import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import ROUND_CEILING, Context
from typing import Any

from markupsafe import Markup, escape

from riskhull.core.result import Estimate, ForecastDiagnostics, Scalar, ScenarioEstimate
from riskhull.metrics import Metric

# Messages quote user input, and a backtick inside such a quotation is not markup.
_CODE_OR_QUOTATION = re.compile(
    r"""`([^`]+)`|(?<!\w)(?:'(?:[^'\\]|\\.){0,400}'|"(?:[^"\\]|\\.){0,400}")"""
)
_PERIOD_UNITS = {
    "hourly": "hour",
    "daily": "day",
    "business daily": "business day",
    "weekly": "week",
    "monthly": "month",
    "quarterly": "quarter",
    "yearly": "year",
}


def format_number(value: Scalar) -> str:
    """Use three significant digits, or more if a value just below 1 would round to 1."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, int | float):
        return "none" if value is None else value
    if isinstance(value, int) or 999.5 <= abs(value) < 1e12:
        return f"{value:,.0f}"
    if 0.9995 <= value < 1 - 1e-9:
        return f"{value:.{math.ceil(-math.log10(1 - value))}f}"
    return f"{value + 0.0:.3g}"


def format_amount(value: float) -> str:
    """Use five digits for a target value, whose spread may be small relative to its size."""
    return format_number(value) if abs(value) >= 1e4 else f"{value + 0.0:,.5g}"


def format_percent(fraction: float) -> str:
    """Use enough decimals that only 0 is shown as 0%, and only 1 as 100%."""
    distance = min(abs(fraction), abs(1 - fraction))
    decimals = 1 if not 1e-9 < distance < 0.01 else -1 - math.floor(math.log10(distance))
    return f"{fraction + 0.0:.{max(decimals, 1)}%}"


def format_upper_bound(bound: float, *, as_percent: bool = False) -> str:
    """Round up, so that the displayed value is still a valid bound."""
    digits = 2 if as_percent and bound < 0.1 else 3
    rounded = float(Context(digits, ROUND_CEILING).create_decimal(f"{bound:.12g}"))
    return format_percent(rounded) if as_percent else format_number(rounded)


def format_score(value: float, metric: str) -> str:
    is_percent = Metric.registry[metric].report_text.percent
    return format_percent(value) if is_percent else format_number(value)


def format_interval(estimate: Estimate) -> str:
    low = format_score(estimate.low, estimate.metric)
    if estimate.high is None:
        return f"{low} or more"
    return f"{low} to {format_score(estimate.high, estimate.metric)}"


def format_label(label: Scalar) -> str:
    return str(label).lower() if isinstance(label, bool) else str(label)


def format_period(period: str | int) -> str:
    """Shorten an ISO 8601 time to its minutes, if its seconds are 0."""
    return re.sub(r"[T ](\d\d:\d\d)(:00)?", r" \1", str(period))


def format_horizon(forecast: ForecastDiagnostics) -> str:
    """Return, for example, `14 days`."""
    unit = _PERIOD_UNITS.get(forecast.frequency, "period")
    return f"{forecast.horizon:,} {unit}{'s' * (forecast.horizon > 1)}"


def format_quoted_list(names: Sequence[str], max_items: int = 12) -> str:
    quoted = [f"“{name}”" for name in names[:max_items]]
    *leading, last = [*quoted, f"{len(names) - max_items:,} more"] if names[max_items:] else quoted
    return f"{', '.join(leading)} and {last}" if leading else last


def format_settings(settings: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {format_number(value)}" for name, value in settings.items())


def format_option(value: Any) -> str:
    """Format an option's value exactly, as a request would give it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def get_metric_label(metric: str) -> str:
    return Metric.registry[metric].report_text.name


def capitalize_first(text: str) -> str:
    """Unlike `str.capitalize`, keep the case of the other letters."""
    return text[:1].upper() + text[1:]


def render_code(code: str) -> Markup:
    return Markup("<code>%s</code>") % code


def render_message(message: str, render_span: Callable[[str], Markup] = render_code) -> Markup:
    """Escape a message as HTML, and pass the text of each backtick span to `render_span`."""
    parts, end = [], 0
    for match in _CODE_OR_QUOTATION.finditer(message):
        if match[1]:
            parts += [escape(message[end : match.start()]), render_span(match[1])]
            end = match.end()
    return Markup().join([*parts, message[end:]])


def describe_scenario(scenario: ScenarioEstimate) -> str:
    """Return a noun phrase for the rows that `scenario` applies to."""
    if scenario.name == "later_rows":
        return f"rows that come later in “{scenario.column}”" if scenario.column else "later rows"
    if scenario.name == "like_training":
        return "new rows drawn like the table's"
    if scenario.column is None:
        return "rows without a near duplicate in the table"
    return f"rows with a new “{scenario.column}”"
