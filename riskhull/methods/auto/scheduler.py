"""Allocation of a fit's work to the model families, in rounds.

In the first round each family gets a fixed fraction, which on a long table may cover only a pilot
trial. Later rounds allocate work in proportion to the families' weights in the current blend,
and stop when a round no longer lowers the blend's validation loss.
Work is measured in estimated seconds, so the clock affects only fits with a time budget.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskhull.ensemble.stacking import fit_stacking_weights
from riskhull.learners.base import CandidateTask
from riskhull.learners.families import DEFAULT_FAMILIES
from riskhull.learners.families.base import Family, RoundBudget, TaskFilter, TrialSummary, get_shape
from riskhull.learners.features import summarize_features
from riskhull.methods.auto.presets import OPEN_ENDED, PRESETS, PresetName
from riskhull.methods.auto.trial_assessment import (
    TrialAssessment,
    assess_trials,
    compute_additive_loss,
    compute_validation_loss,
    reject_weak_pilots,
)
from riskhull.methods.auto.trials import TrialLog, run_trials
from riskhull.training.data import TrainingData

_MIN_FAMILY_WEIGHT = 0.1
# A pilot trial that lowers the loss by this fraction earns a default fit's work, up to a limit.
_WORTHWHILE_IMPROVEMENT, _MAX_EARNED_SECONDS = 0.08, 3.0
# On a short table a second round mostly fits noise, so the first must have gained far more.
# A wide table is exempt, since its first round can afford few configurations.
_SHORT_TABLE_ROWS, _MAX_NEEDED_IMPROVEMENT, _MIN_ROWS_PER_FEATURE = 850, 0.75, 8
# The second round pays for the first one's excess work, down to this fraction of its own.
_MIN_TARGET = 0.8
# A round takes all remaining work below this multiple of its target, and is skipped below this
# fraction of the work so far.
_LAST_ROUND_FACTOR, _MIN_ROUND_FRACTION = 1.7, 0.1
# Fractions of the remaining time: the planned part, and the folds' part if a refit follows.
_PLANNED_FRACTION, _FRACTION_BEFORE_REFIT = 0.9, 0.6
# A fold is fitted only if it can get this multiple of the simplest fit's work.
_MIN_FOLD_WORK = 4
_MAX_EFFECTIVE_THREADS = 6
_LONG_TABLE_ROWS = 100_000
_AMPLE_SECONDS = 1e4
# Per row and output, for blending, calibration and diagnostics.
_POSTPROCESSING_SECONDS = 1e-6


def estimate_default_work(data: TrainingData) -> float:
    """The estimated seconds of work of a fit without a time budget:

        scenario_factor * (output_factor * (per_table + n * per_row) + text) + overhead

    `per_table` and `per_row` are linear in the numbers of columns and of category columns, which
    are capped. `per_table` is phased in over the first rows, so that tiny tables stay fast.
    On a long table the work grows more slowly than n.
    """
    (n, k), splitter = data.targets.shape, data.splitter
    # A feature with few values has less to learn: a binary one counts as a quarter of a column.
    sizes = np.clip(np.log2(summarize_features(data, None).n_unique) / 5, 0.25, 1).tolist()
    width = min(
        sum({f.column: size for f, size in zip(data.features, sizes, strict=True)}.values()), 80
    )
    n_categorical = min(int(np.sum(data.encoded.category_codes.max(axis=0) > 1)), 10)
    per_table = (0.011 * width + 0.03 * n_categorical) * min(n / 500, 1) + 2.5e-5 * min(n, 4000)
    per_row = 1.5e-5 + 1.4e-6 * width + 8e-6 * n_categorical
    n_charged = n * min(1, (_LONG_TABLE_ROWS / n) ** 0.25)
    output_factor, text = min(1 + (k - 1) / 5, 3), 5e-7 * data.encoded.ngrams.nnz * min(k, 30)
    # A refit is extra work outside the rounds.
    secondary_factor, overhead = (0.35, 0.1) if splitter.requires_refit else (0.5, 0.06)
    scenario_factor = secondary_factor if data.n_scenarios > 1 and not splitter.is_iid else 1
    return scenario_factor * (output_factor * (per_table + n_charged * per_row) + text) + overhead


def run_rounds(
    data: TrainingData,
    families: Sequence[Family],
    preset_name: PresetName = "balanced",
    accepts: TaskFilter | None = None,
) -> TrialLog:
    """Run the tasks that `accepts` allows. The log is empty only if no family has such a task."""
    is_open_ended = preset_name == "balanced" and data.runtime.budget.is_limited
    shape, rounds = get_shape(data), OPEN_ENDED if is_open_ended else PRESETS[preset_name]
    default_work, meter = estimate_default_work(data), _ThroughputMeter(data)
    min_seconds = DEFAULT_FAMILIES[0].estimate_cost(shape).min_seconds
    folds = _select_folds(data, meter.available_work / min_seconds)
    log = TrialLog(folds, np.concatenate([data.splits[fold].validation for fold in folds]))
    families = [family for family in families if family.supports(shape)]
    if accepts:
        budget = RoundBudget(data, _AMPLE_SECONDS, 0, folds, is_required=True, accepts=accepts)
        families = [family for family in families if family.propose_accepted_tasks(budget, 0)]
    if not families:
        return log
    spent, loss, assessments = 0.0, math.inf, list[TrialAssessment]()
    for round_index, (work_factor, min_improvement) in enumerate(rounds):
        target, available = work_factor * default_work, meter.available_work
        if round_index == 1:
            excess = max(spent - rounds[0].work * default_work, 0)
            target = max(target - excess, _MIN_TARGET * target)
            loss = compute_additive_loss(data, log)
            if min_improvement and shape.n_rows > _MIN_ROWS_PER_FEATURE * shape.n_features:
                needed = min((_SHORT_TABLE_ROWS / len(data.y)) ** 2, _MAX_NEEDED_IMPROVEMENT)
                min_improvement = max(min_improvement, needed)
        if round_index:
            if available < _LAST_ROUND_FACTOR * target:
                target = available
            if target < _MIN_ROUND_FRACTION * spent:
                break
            scores = log.scores
            weights = fit_stacking_weights(data, log.rows, scores)
            previous_loss = loss
            loss = compute_validation_loss(data, log.rows, np.tensordot(weights, scores, 1))
            assessments = list(assess_trials(data, log, weights))
            expected_loss = loss * min(1 - each.improvement for each in assessments)
            if min_improvement and expected_loss >= (1 - min_improvement) * previous_loss:
                break
        is_last = round_index + 1 == len(rounds) or available < 2 * target
        budget = RoundBudget(
            data, target, round_index, folds, is_last_round=is_last, accepts=accepts
        )
        proposals = _collect_proposals(budget, families, assessments, available)
        start_time = time.monotonic()
        span = (_get_progress(round_index), _get_progress(round_index + 1))
        trials = run_trials(data, proposals, folds, span, meter.time_fraction)
        for trial in trials:
            (log.pilots if trial.task.is_pilot else log.trials).append(trial)
        work = sum(trial.work for trial in trials)
        meter.record_round(work, time.monotonic() - start_time)
        spent += max(work, target if round_index else 0)
    return log


class _ThroughputMeter:
    """Converts the remaining time budget to estimated seconds of work."""

    def __init__(self, data: TrainingData) -> None:
        self.time_fraction = _FRACTION_BEFORE_REFIT if data.splitter.requires_refit else 1.0
        self._budget = budget = data.runtime.budget
        self._throughput = self._threads = float(min(data.runtime.threads, _MAX_EFFECTIVE_THREADS))
        self._reserved = min(
            _POSTPROCESSING_SECONDS * data.targets.size, budget.remaining_seconds / 4
        )

    @property
    def available_work(self) -> float:
        seconds = self._budget.remaining_seconds - self._reserved
        return _PLANNED_FRACTION * self.time_fraction * seconds * self._throughput

    def record_round(self, work: float, seconds: float) -> None:
        if work:
            self._throughput = min(work / max(seconds, 1e-6), 1.3 * self._threads)


def _select_folds(data: TrainingData, affordable_fits: float) -> tuple[int, ...]:
    """All folds, or the last few if there is time for only `affordable_fits` minimal fits."""
    count, threads = len(data.splits), min(data.runtime.threads, _MAX_EFFECTIVE_THREADS)
    if affordable_fits < _MIN_FOLD_WORK * count:
        count = int(affordable_fits / _MIN_FOLD_WORK // threads * threads)
    return tuple(range(len(data.splits)))[-max(count, data.splitter.min_folds) :]


def _collect_proposals(
    round_budget: RoundBudget,
    families: Sequence[Family],
    assessments: Sequence[TrialAssessment],
    available: float,
) -> list[tuple[Family, CandidateTask]]:
    """One round's tasks, with about the budget's seconds of work and at most `available`."""
    data, target, round_index = round_budget.data, round_budget.seconds, round_budget.round_index
    history: dict[Family, list[TrialSummary]] = {family: [] for family in families}
    total = min(sum(family.initial_fraction for family in families), 1)
    fractions = {family: family.initial_fraction / total for family in families}
    max_seconds, default_work = dict.fromkeys(families, 0.0), estimate_default_work(data)
    if round_index:
        for trial, weights, improvement in reject_weak_pilots(assessments):
            earned = default_work * min(improvement / _WORTHWHILE_IMPROVEMENT, 1)
            max_seconds[trial.family] = min(earned, _MAX_EARNED_SECONDS)
            best_iteration = float(np.mean([result.best_iteration for result in trial.results]))
            history[trial.family].append(TrialSummary(trial.task, best_iteration, weights))
        totals = {f: sum(summary.weights.sum() for summary in history[f]) for f in families}
        # A round that exceeds a default fit also retries families that lost or were too slow.
        floor = _MIN_FAMILY_WEIGHT if target > default_work else 0
        fractions = {f: w if w >= _MIN_FAMILY_WEIGHT else floor for f, w in totals.items()}
        # The families that can always use more work go last, and take what the others leave.
        families = families[::-1]
    proposals: list[tuple[Family, CandidateTask]] = []
    for family in families:
        is_required = not (round_index or proposals)
        if not fractions[family] or not (available > 0 or is_required):
            continue
        fraction = fractions[family] / (sum(fractions.values()) if round_index else 1)
        if is_required and available < target and len(round_budget.folds) < len(data.splits):
            fraction = 1.0  # There is no time for a second round.
        seconds = min(fraction * target, available)
        budget = replace(
            round_budget, seconds=seconds, history=tuple(history[family]), is_required=is_required
        )
        limit = _AMPLE_SECONDS if is_required else min(max_seconds[family], available)
        work = 0.0
        for task in family.propose_accepted_tasks(budget, limit):
            proposals.append(
                (family, task.with_params(round_index=round_index, is_required=is_required))
            )
            work += budget.estimate_seconds(task)
        # Work that a pilot trial earned is not taken from the other families.
        available, target = available - work, target - (min(work, seconds) if round_index else 0)
        del fractions[family]
    return proposals


def _get_progress(round_index: int) -> float:
    return 0.05 + 0.85 * (1 - 0.4**round_index)
