"""Combining the trials into one weighted model.

The served model depends only on the candidates that have weight, so fitting only those reproduces
it. The risk estimate uses weights that were cross-fitted among all candidates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskhull.core.result import Hyperparameters
from riskhull.ensemble.stacking import cross_fit_stacking
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.base import TaskResult
from riskhull.methods.auto.extrapolation import fit_extrapolation, score_extrapolation
from riskhull.methods.auto.trials import Trial, TrialLog, run_longest_first
from riskhull.predictors import Predictor
from riskhull.predictors.additive import AdditivePredictor
from riskhull.predictors.kernel import KernelPredictor
from riskhull.predictors.link import Link
from riskhull.training.data import TrainingData
from riskhull.training.selection import OutOfFoldScores, Selection

_MAX_SHRINKAGE_ROWS = 2000
# The best candidate's F statistic at which the raw shrinkage is 1/2, and its soft threshold.
_HALF_SHRINKAGE_F, _SHRINKAGE_THRESHOLD = 400.0, 0.25


class _Weighting(NamedTuple):
    weights: np.ndarray
    cross_fitted: np.ndarray


@dataclass(frozen=True)
class _Pool:
    """The candidates' validation `scores` (M, m, k), and (M,) masks of their kinds."""

    scores: np.ndarray
    is_external: np.ndarray
    is_log_additive: np.ndarray
    log_link: Link | None
    """The link of the candidates that are additive on the log scale."""

    def take(self, indices: np.ndarray) -> _Pool:
        masks = self.is_external[indices], self.is_log_additive[indices]
        return _Pool(self.scores[indices], *masks, self.log_link)

    def get_shared_link(self, weights: np.ndarray) -> Link | None:
        """If all weighted candidates have `log_link`, their margins are averaged.

        The blend is then one multiplicative model, which has shape functions.
        """
        return self.log_link if self.is_log_additive[weights > 0].all() else None

    def combine_scores(self, weights: np.ndarray, indices: np.ndarray) -> np.ndarray:
        scores = self.scores[:, indices]
        if (link := self.get_shared_link(weights)) is None:
            return np.tensordot(weights, scores, 1)
        margins = np.log(np.maximum((scores - link.shift) / link.gain, 1e-9))
        return link(np.tensordot(weights, margins, 1)[None])


def blend_trials(data: TrainingData, log: TrialLog) -> Selection:
    """Weight the candidates, refit those that need it on all rows, and sum their predictors."""
    trials, scores = log.trials, log.scores
    candidates = [candidate for trial in trials for candidate in _get_candidates(trial)]
    counts, log_links = [len(trial.scores) for trial in trials], [*map(_get_log_link, trials)]
    is_flat = np.repeat([_is_flat(data, trial) for trial in trials], counts)
    if is_flat.any():
        scores[is_flat] += score_extrapolation(data, log.folds)
    pool = _Pool(
        scores,
        is_external=np.array([candidate["family"] == "external" for candidate in candidates]),
        is_log_additive=np.repeat([link is not None for link in log_links], counts),
        log_link=next(filter(None, log_links), None),
    )
    # A canonical order makes the rounding errors independent of the order of the trials.
    kept = np.argsort([str(candidate) for candidate in candidates], kind="stable")
    full = served = _fit_weighting(data, log.rows, pool.take(kept))
    while not (is_needed := (served.weights > 0) | pool.is_external[kept]).all():
        kept = kept[is_needed]
        served = _fit_weighting(data, log.rows, pool.take(kept))
    weights = np.bincount(kept, served.weights, len(candidates))

    predictors, holdout_scores = _build_predictors(data, log, weights)
    if link := pool.get_shared_link(weights):
        predictors = [AdditivePredictor.from_log_blend(predictors, link)]
    if is_flat.any() and (extrapolation := fit_extrapolation(data, None)):
        if flat_weight := weights[is_flat].sum():
            predictors.append(extrapolation.merge_members([], flat_weight))
        if data.holdout is not None and holdout_scores is not None:
            holdout_scores[is_flat] += extrapolation.predict(data.holdout)
    is_local = any(isinstance(p, KernelPredictor) and len(p.offsets) > 2 for p in predictors)
    folds = np.repeat(log.folds, [len(data.splits[fold].validation) for fold in log.folds])
    rounds = np.repeat([trial.task.round_index + 1 for trial in trials], counts).tolist()
    served_scores = None if served is full else served.cross_fitted
    return Selection(
        predictors=predictors,
        candidates=[each | {"round": n} for each, n in zip(candidates, rounds, strict=True)],
        weights=weights,
        out_of_fold=OutOfFoldScores(log.rows, folds, scores, full.cross_fitted, served_scores),
        n_pruned=sum(len(pilot.scores) for pilot in log.pilots),
        holdout_scores=holdout_scores,
        details={
            "folds": len(log.folds),
            "rounds": max(rounds),
            "approximation": "kernel machines in overlapping cells" if is_local else "none",
        },
    )


def _get_candidates(trial: Trial) -> list[Hyperparameters]:
    params = [result.fitted_params for result in trial.results]
    fitted = {name: max(each[name] for each in params) for name in params[0]}
    return [candidate | fitted for candidate in trial.task.get_hyperparameters()]


def _get_log_link(trial: Trial) -> Link | None:
    predictor = trial.results[0].predictor
    if isinstance(trial.task, AdditiveTask) and trial.task.transform == "log link":
        assert isinstance(predictor, AdditivePredictor)
        return predictor.link
    return None


def _is_flat(data: TrainingData, trial: Trial) -> bool:
    """Whether the candidate includes the linear extrapolation. A multiplicative model does not."""
    return data.is_regression and not (
        trial.task.extrapolates_linearly(data) or _get_log_link(trial)
    )


def _fit_weighting(data: TrainingData, rows: np.ndarray, pool: _Pool) -> _Weighting:
    """The weights from all rows, and each block's scores under the weights from other blocks."""
    stacked, blocks, stacked_by_block = cross_fit_stacking(data, rows, pool.scores)
    n_learned = np.count_nonzero(~pool.is_external)

    def shrink_weights(weights: np.ndarray, training: np.ndarray | slice) -> np.ndarray:
        if data.is_regression or len(rows) >= _MAX_SHRINKAGE_ROWS or not n_learned:
            return weights
        shrinkage = _compute_shrinkage(data, rows[training], pool.scores[:, training])
        return (1 - shrinkage) * weights + shrinkage * ~pool.is_external / n_learned

    cross_fitted = np.empty_like(pool.scores[0])
    for block, weights in enumerate(stacked_by_block):
        indices = np.flatnonzero(blocks.block_indices == block)
        if weights is None:
            cross_fitted[indices] = np.median(pool.scores[:, indices], axis=0)
        else:
            weights = shrink_weights(weights, blocks.get_training_mask(block))
            cross_fitted[indices] = pool.combine_scores(weights, indices)
    return _Weighting(shrink_weights(stacked, slice(None)), cross_fitted)


def _build_predictors(
    data: TrainingData, log: TrialLog, weights: np.ndarray
) -> tuple[list[Predictor], np.ndarray | None]:
    """The weighted predictors, and every candidate's scores of the holdout rows."""
    trials, weights_by_trial = log.trials, log.split_weights(weights)
    results: list[list[TaskResult]] = [trial.results for trial in trials]
    refits = {
        index: task.with_params(is_required=data.splitter.requires_refit)
        for index, trial in enumerate(trials)
        if weights_by_trial[index].any()
        and (task := trial.task.make_refit_task(data, trial.results))
    }
    refit_results = run_longest_first(data, list(refits.values()), (0.9, 0.95), 1.0)
    for index, result in zip(refits, refit_results, strict=True):
        if result.predictor is not None:
            results[index] = [result]
    predictors, holdout_scores = [], []
    for trial, trial_results, trial_weights in zip(trials, results, weights_by_trial, strict=True):
        task, served = trial.task, trial.task.select_served_results(data, trial_results)
        if trial_weights.any():
            predictors.append(task.build_predictor([r.predictor for r in served], trial_weights))
        if data.holdout is not None:
            holdout_scores.append(np.array([r.holdout_scores for r in served]).mean(axis=0))
    return predictors, np.concatenate(holdout_scores) if holdout_scores else None


def _compute_shrinkage(data: TrainingData, rows: np.ndarray, scores: np.ndarray) -> float:
    """The shrinkage toward uniform weights, for small classification tables with a weak signal.

    There, stacking would fit noise, which lowers accuracy and biases its estimate optimistically.
    """
    if data.is_regression or len(rows) >= _MAX_SHRINKAGE_ROWS:
        return 0.0
    sqrt_weights = np.sqrt(data.weights[rows])[:, None]
    targets = ((data.targets[rows] - data.compute_mean_target(rows)) * sqrt_weights).ravel()
    centered = ((scores - scores.mean(axis=1, keepdims=True)) * sqrt_weights).reshape(
        len(scores), -1
    )
    norms = np.linalg.norm(centered, axis=1) * np.linalg.norm(targets) + 1e-300
    r_squared = min(max(float(np.max(centered @ targets / norms)), 0.0) ** 2, 0.999)
    f_statistic = targets.size * r_squared / (1 - r_squared)
    shrinkage = _HALF_SHRINKAGE_F / (_HALF_SHRINKAGE_F + f_statistic)
    return max(shrinkage - _SHRINKAGE_THRESHOLD, 0.0) / (1 - _SHRINKAGE_THRESHOLD)
