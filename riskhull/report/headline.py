"""The report's headline: the model's estimated risk, its uncertainty, and the baseline."""

import re
from dataclasses import dataclass
from typing import Literal

from riskhull.core.result import Estimate, FitResult
from riskhull.metrics import Metric
from riskhull.model import Model
from riskhull.report.formatting import (
    describe_scenario,
    format_horizon,
    format_label,
    format_number,
    format_percent,
    format_score,
)

# The error rate is uninformative if the fraction of rows outside the majority class is at most
# this. The second value applies if the error rate is not clearly below that fraction.
_MAX_MINORITY, _MAX_MINORITY_NEAR_BASELINE = 0.1, 0.3
_CHANCE_AUC = 0.5
_MIN_REPORTED_RECALL = 0.7
# An estimate without an upper limit beats a baseline that is this many times as large.
_UNBOUNDED_MARGIN = 2


@dataclass(frozen=True)
class Verdict:
    """Whether a model beats its baseline."""

    tone: Literal["good", "caution", "error"]
    statement: str
    evidence: str


@dataclass(frozen=True)
class Headline:
    """One claim, its verdict, and the sentences that qualify it."""

    claim: str
    verdict: Verdict
    sentences: list[str]


def build_headline(result: FitResult, model: Model) -> Headline:
    """Describe the job's metric, or the AUC if class imbalance makes the error rate useless."""
    diagnostics = result.diagnostics
    risk, baseline, forecast = diagnostics.risk_estimate, diagnostics.baseline, diagnostics.forecast
    verdict = build_verdict(risk, baseline, is_forecast=forecast is not None)
    max_minority = _MAX_MINORITY if verdict.tone == "good" else _MAX_MINORITY_NEAR_BASELINE
    auc = next((estimate for estimate in diagnostics.estimates if estimate.metric == "auc"), None)
    metric, value = risk.metric, risk.value
    if metric == "error_rate" and baseline <= max_minority and diagnostics.metrics.auc is not None:
        metric, value = "auc", diagnostics.metrics.auc
        sentences = _describe_ranking(result, model, auc)
        if auc is not None:  # A result of format 1 has no interval for the AUC.
            verdict = build_verdict(auc, _CHANCE_AUC)
    else:
        sentences = [_describe_uncertainty(result, risk)]
    if forecast is not None:
        sentences.append("Further ahead it was not validated, so expect larger errors there.")
    elif len(diagnostics.scenarios) > 1:
        sentences.append("This is the most conservative of the scenarios below.")
    options = (model.recipe or {}).get("options", {})
    if column := options.get("weight_column"):
        sentences.append(f"Each row counts by its weight in “{column}”.")
    if options.get("class_weight"):
        sentences.append("Class weights affect the predictions, but not these estimates.")
    return Headline(_format_claim(result, model, metric, value), verdict, sentences)


def build_verdict(estimate: Estimate, baseline: float, *, is_forecast: bool = False) -> Verdict:
    """`baseline` is that of a constant prediction or, for a forecast, of the seasonal naive one."""
    metric = Metric.registry[estimate.metric]
    reference, template = "using no model", metric.report_text.baseline
    if is_forecast:
        reference = "repeating the last season"
        template = "That seasonal naive forecast scores {value}"
    evidence = template.format(value=format_score(baseline, estimate.metric))
    if not metric.higher_is_better and 0 <= estimate.value < baseline:
        reduction = format_percent(1 - estimate.value / baseline)
        evidence += f", and this model's figure is {reduction} lower"
    evidence += "."

    # Heavy tails leave no upper limit, but they burden the baseline on the same rows too.
    high = estimate.value * _UNBOUNDED_MARGIN if estimate.high is None else estimate.high
    is_above, is_below = estimate.low > baseline, high < baseline
    if not (is_above or is_below):
        return Verdict("caution", f"It is not clearly better than {reference}.", evidence)
    if is_above == metric.higher_is_better:
        return Verdict("good", f"It is clearly better than {reference}.", evidence)
    return Verdict("error", f"It is clearly worse than {reference}.", evidence)


def _format_claim(result: FitResult, model: Model, metric: str, value: float) -> str:
    diagnostics, template = result.diagnostics, Metric.registry[metric].report_text.claim
    context = None
    if forecast := diagnostics.forecast:
        context = f"Up to {format_horizon(forecast)} ahead"
    elif diagnostics.scenario != "like_training":
        for scenario in diagnostics.scenarios:
            if scenario.name == diagnostics.scenario:
                context = f"On {describe_scenario(scenario)}"
    if context:
        template = re.sub(" (on|among) new rows", "", template).replace("new rows", "them")
    claim = template.format(
        value=format_score(value, metric),
        target=model.target.name,
        quantile=f"{100 * (model.metric.quantile or 0):g}%",
    )
    return f"{context}, this model {claim}." if context else f"This model {claim}."


def _describe_uncertainty(result: FitResult, estimate: Estimate) -> str:
    low = format_score(estimate.low, estimate.metric)
    if estimate.high is None:
        text = (
            f"A few very large errors dominate this figure, so it is at least {low} and has no "
            "reliable upper limit."
        )
        if median := result.diagnostics.metrics.median_absolute_error:
            text += f" Half of the errors are below {format_number(median.value)}."
        return text
    between = f"between {low} and {format_score(estimate.high, estimate.metric)}"
    if estimate.metric == "rmse" and any(n.code == "heavy_tails" for n in result.notices):
        return f"The true figure is probably {between}, but rare large errors may put it higher."
    return f"We are about {100 * result.confidence:g}% sure that the true figure is {between}."


def _describe_ranking(result: FitResult, model: Model, auc: Estimate | None) -> list[str]:
    diagnostics = result.diagnostics
    sentences = [_describe_uncertainty(result, auc)] if auc else []
    positive_index = model.scenarios[-1].postprocessor.positive_index
    points = [p for p in diagnostics.operating_points or [] if p.recall >= _MIN_REPORTED_RECALL]
    if points and positive_index is not None and auc and auc.low > _CHANCE_AUC:
        point = min(points, key=lambda point: point.flagged)
        flagged, recall = format_percent(point.flagged), format_percent(point.recall)
        label = format_label(model.classes[positive_index])
        sentences.append(f"The top {flagged} of rows hold {recall} of all “{label}”.")
    error_rate = format_percent(diagnostics.risk_estimate.value)
    sentences.append(
        f"The error rate, {error_rate}, says little here, because always predicting the majority "
        f"class gets only {format_percent(diagnostics.baseline)} wrong."
    )
    return sentences
