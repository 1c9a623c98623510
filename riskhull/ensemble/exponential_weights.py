"""Exponential weights, equation (2.15) of Loustau's thesis, on each split's validation rows."""

import numpy as np
from scipy.special import softmax

from riskhull.ensemble.candidate_losses import compute_candidate_losses
from riskhull.training.data import TrainingData

# Relative to a split's largest weight. Smaller weights are set to 0.
_MIN_RELATIVE_WEIGHT = 2e-3
# Metrics other than the error rate calibrate each candidate, which is slow.
_MAX_CALIBRATED_CANDIDATES = 12


def uses_zero_one_loss(data: TrainingData) -> bool:
    """Return whether a classifier's metric is the plain error rate, as the thesis assumes."""
    return data.metric.is_raw_score_loss


def fit_exponential_weights(
    data: TrainingData, scores: np.ndarray, *, temperature: float, usable: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each split's weights (splits, M), and the cross-fitted ensemble scores (m, k).

    `scores` (M, m, k) is concatenated over the splits' validation rows. Candidates outside the
    mask `usable` (M,) get weight 0.
    """
    rows_per_split = [split.validation for split in data.splits]
    rows, offsets = np.concatenate(rows_per_split), np.cumsum([*map(len, rows_per_split)])[:-1]
    groups, leave_one_out = data.splitter.get_group_indices(), data.splitter.allows_leave_one_out
    if uses_zero_one_loss(data) or len(rows) < 2:
        losses = data.compute_losses(scores, rows)
    else:
        if temperature and leave_one_out:
            usable = _screen_candidates(data, scores, rows, usable)
        losses = np.zeros(scores.shape[:2])
        losses[usable] = compute_candidate_losses(data, scores[usable], rows)
        # Match the 0-1 loss's maximum standard deviation, so that `temperature` keeps its scale.
        losses /= 2 * float(np.median(losses[usable].std(axis=1))) or 1
    # The sum of Y sign f is a constant minus twice the number of errors.
    penalties = np.split(2 * temperature * losses * data.weights[rows], offsets, axis=1)
    log_prior = np.where(usable, 0, -np.inf)[:, None]
    logits = log_prior - np.array([penalty.sum(axis=1) for penalty in penalties]).T
    weights = _sparse_softmax(logits).T

    are_disjoint = len(np.unique(rows)) == scores.shape[1]
    cross_fitted = []
    for index, split_scores in enumerate(np.split(scores, offsets, axis=1)):
        penalty, split_groups = penalties[index], groups[rows_per_split[index]]
        if leave_one_out:
            row_logits = logits[:, index, None] + _sum_within_groups(penalty, split_groups)
            # Overlapping splits may have seen this row's label.
            other_weights = np.delete(weights, index, axis=0) if are_disjoint else weights[:0]
        else:
            row_logits = log_prior - _sum_preceding_groups(penalty, split_groups)
            other_weights = weights[:index]
        row_weights = _sparse_softmax(row_logits) + other_weights.sum(axis=0)[:, None]
        row_weights /= 1 + len(other_weights)
        cross_fitted.append(np.einsum("ji,jik->ik", row_weights.astype(np.float32), split_scores))
    return weights, np.concatenate(cross_fitted)


def _screen_candidates(
    data: TrainingData, scores: np.ndarray, rows: np.ndarray, usable: np.ndarray
) -> np.ndarray:
    """Restrict `usable` to the candidates whose scores correlate best with the targets."""
    targets = data.targets[rows] - data.targets[rows].mean(axis=0)
    scales = np.maximum(np.sqrt(scores.var(axis=1).sum(axis=1)), 1e-12)
    correlations = np.einsum("jik,ik->j", scores, targets.astype(np.float32)) / scales
    order = np.argsort(np.where(usable, -correlations, np.inf), kind="stable")
    return usable & np.isin(np.arange(len(usable)), order[:_MAX_CALIBRATED_CANDIDATES])


def _sparse_softmax(logits: np.ndarray) -> np.ndarray:
    is_negligible = logits < logits.max(axis=0) + np.log(_MIN_RELATIVE_WEIGHT)
    return softmax(np.where(is_negligible, -np.inf, logits), axis=0)


def _sum_within_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Replace each entry of `values` (M, m) with the sum over its row's group."""
    distinct, codes = np.unique(groups, return_inverse=True)
    if len(distinct) == len(groups):
        return values
    return np.array([np.bincount(codes, row)[codes] for row in values])


def _sum_preceding_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Replace each entry of `values` (M, m) with the sum over all groups with a lower code."""
    order = np.argsort(groups, kind="stable")
    cumulative = np.pad(np.cumsum(values[:, order], axis=1), ((0, 0), (1, 0)))
    return cumulative[:, np.searchsorted(groups[order], groups)]
