"""Ranks methods that were validated on the same splits, using paired differences."""

import math
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Literal

import numpy as np

from riskhull.core.predictions import Predictions
from riskhull.core.result import Estimate, LeaderboardEntry
from riskhull.diagnostics.assessment import Assessment
from riskhull.diagnostics.scorecard import (
    CROSS_VALIDATION_INFLATION,
    compute_scorecard,
    widen_for_drift,
)
from riskhull.metrics import Metric, compute_paired_difference, get_verdict
from riskhull.metrics.evaluation_set import EvaluationSet

_N_BLOCKS = 10
# A difference of up to this fraction of the best method's loss is negligible.
_RELATIVE_MARGIN = 0.1


@dataclass(frozen=True)
class MethodResult:
    """One method's assessment on its validation `rows`."""

    spec: dict[str, Any]
    rows: np.ndarray
    assessment: Assessment
    seconds: float


@dataclass(frozen=True)
class MethodRanking:
    best_index: int
    shared_indices: np.ndarray
    """Indices into the best method's validation rows, of those that all methods validated."""
    assessment: Assessment
    """The best method's, with the predictions and scores of the cross-fitted choice of method."""
    leaderboard: list[LeaderboardEntry]


def rank_methods(results: list[MethodResult], metric: Metric, confidence: float) -> MethodRanking:
    """Rank by the comparison metric on the shared validation rows. Ties go to the earlier one."""
    shared_rows = reduce(np.intersect1d, [result.rows for result in results])
    indices = [np.intersect1d(r.rows, shared_rows, return_indices=True)[1] for r in results]
    truth = results[0].assessment.evaluation_set.take(indices[0])
    predictions = [r.assessment.predictions.take(i) for r, i in zip(results, indices, strict=True)]
    inflation, criterion = CROSS_VALIDATION_INFLATION, metric.get_comparison_metric()
    scores = [criterion.compute_estimate(truth, p, confidence, inflation) for p in predictions]
    order = sorted(range(len(results)), key=lambda index: criterion.as_loss(scores[index].value))
    best_index = order[0]
    best_value = scores[best_index].value
    margin = _RELATIVE_MARGIN * (1 - best_value if criterion.higher_is_better else best_value)
    # Bonferroni correction over all pairs, because the best method depends on the data.
    pair_confidence = 1 - (1 - confidence) / math.comb(len(results), 2)

    def make_entry(index: int) -> LeaderboardEntry:
        difference = compute_paired_difference(
            criterion,
            truth,
            predictions[index],
            predictions[best_index],
            pair_confidence,
            inflation,
        )
        verdict = (
            "best" if index == best_index else _classify_difference(criterion, difference, margin)
        )
        options = dict(results[index].spec)
        return LeaderboardEntry(
            method=options.pop("name"),
            options=options,
            risk_estimate=metric.compute_estimate(truth, predictions[index], confidence, inflation),
            comparison_estimate=scores[index],
            difference=difference,
            verdict=verdict,
            tied_with_best=verdict != "worse" and abs(difference.value) <= abs(margin),
            fit_s=results[index].seconds,
        )

    cross_fitted = _cross_fit_best_method(criterion, truth, predictions)
    best = results[best_index].assessment
    scorecard = compute_scorecard(metric, truth, cross_fitted, confidence, inflation)
    if truth.is_time_ordered:
        scorecard = widen_for_drift(scorecard, metric, truth, cross_fitted, confidence)
    if metric.task == "classification":
        scorecard = replace(scorecard, notices=best.scorecard.notices)
    assessment = replace(best, evaluation_set=truth, predictions=cross_fitted, scorecard=scorecard)
    return MethodRanking(best_index, indices[best_index], assessment, [*map(make_entry, order)])


def _classify_difference(
    metric: Metric, difference: Estimate, margin: float
) -> Literal["no_worse", "undecided", "worse"]:
    """A method is `no_worse` only if the interval excludes an excess loss above `margin`."""
    if get_verdict(metric, difference) == "worse":
        return "worse"
    max_excess = -difference.low if metric.higher_is_better else difference.high
    return "no_worse" if max_excess is not None and max_excess <= abs(margin) else "undecided"


def _cross_fit_best_method(
    metric: Metric, truth: EvaluationSet, predictions: list[Predictions]
) -> Predictions:
    """Give each block of rows the predictions of the method that is best without that block."""
    blocks, selected = truth.make_blocks(_N_BLOCKS), np.zeros(len(truth), dtype=np.int64)
    for block in range(len(blocks)):
        if len(train := np.flatnonzero(blocks.get_training_mask(block))):
            subset = truth.take(train)
            values = [metric.compute_value(subset, each.take(train)).value for each in predictions]
            selected[blocks.block_indices == block] = np.argmin(metric.as_loss(np.array(values)))
    return Predictions.concatenate(predictions).take(selected * len(truth) + np.arange(len(truth)))
