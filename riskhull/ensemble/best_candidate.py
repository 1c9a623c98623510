"""Selection of the best candidate, with cross-fitting to remove selection bias."""

import numpy as np

from riskhull.ensemble.candidate_losses import compute_candidate_losses, make_evaluation_set
from riskhull.training.data import TrainingData
from riskhull.training.selection import OutOfFoldScores

_N_BLOCKS = 10


def select_best_candidate(
    data: TrainingData,
    rows_per_fold: list[np.ndarray],
    scores_per_fold: list[np.ndarray],
    *,
    losses: np.ndarray | None = None,
) -> tuple[int, OutOfFoldScores]:
    """Select the first best candidate by the job's metric, from each fold's scores (M, m, k).

    A row's `cross_fitted` score comes from the candidate selected without the row's block, or is
    the median if that block has no training rows. Weighted `losses` (M, total rows), if given,
    replace the metric.
    """
    rows = np.concatenate(rows_per_fold)
    scores = np.concatenate(scores_per_fold, axis=1)
    if losses is None:
        losses = compute_candidate_losses(data, scores, rows) * data.weights[rows]
    blocks = make_evaluation_set(data, rows).make_blocks(_N_BLOCKS)
    block_losses = np.array([np.bincount(blocks.block_indices, loss) for loss in losses])
    masks = blocks.training_matrix
    selected = np.array([block_losses[:, mask].sum(axis=1).argmin() for mask in masks])
    cross_fitted = scores[selected[blocks.block_indices], np.arange(len(rows))]
    is_untrained = ~masks.any(axis=1)[blocks.block_indices]
    cross_fitted[is_untrained] = np.median(scores[:, is_untrained], axis=0)
    best_index = int(block_losses.sum(axis=1).argmin())
    return best_index, OutOfFoldScores.from_folds(rows_per_fold, scores, cross_fitted)
