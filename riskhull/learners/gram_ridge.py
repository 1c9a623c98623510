"""Ridge regression from the Gram matrix of the rows, whose cost barely depends on the classes."""

from collections.abc import Sequence

import numpy as np

from riskhull.model_selection.splitters import Split
from riskhull.numerics.kernel_ridge import (
    RidgeFit,
    compute_leave_out_residuals,
    factorize_kernel,
    fit_ridge,
)
from riskhull.training.data import TrainingData


def validate_gram_ridge(
    data: TrainingData, gram: np.ndarray, alpha: float, splits: Sequence[Split]
) -> tuple[RidgeFit, list[np.ndarray]]:
    """Return the dual fit on all rows, and each split's (m, k) validation scores.

    Where the splitter allows it, each group is scored by the fit on all other groups. That fit is
    closer to the served one than a fold's, which matters with few rows for each class.
    """
    factor = gram.copy()
    factorize_kernel(factor, alpha / data.weights)
    full_fit = fit_ridge(factor, data.targets)
    if data.splitter.allows_leave_one_out:
        groups = data.splitter.get_group_indices()
        scores = data.targets - compute_leave_out_residuals(factor, full_fit, groups)
        return full_fit, [scores[split.validation].astype(np.float32) for split in splits]
    fold_scores = []
    for split in splits:
        factor = gram[np.ix_(split.train, split.train)]
        factorize_kernel(factor, alpha / data.weights[split.train])
        fit = fit_ridge(factor, data.targets[split.train])
        products = gram[np.ix_(split.validation, split.train)] @ fit.coefficients
        fold_scores.append((products + fit.intercept).astype(np.float32))
    return full_fit, fold_scores


def estimate_gram_seconds(data: TrainingData, n_splits: int) -> float:
    """The time of `validate_gram_ridge` on one typical core."""
    n, k = data.targets.shape
    n_factorizations = 2 if data.splitter.allows_leave_one_out else 1 + n_splits / 2
    return n_factorizations * n**2 * (n / 3 + 2 * k + 200) * 2.5e-11
