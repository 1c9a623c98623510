"""Permutation importance, estimated on the training rows.

Permuting a column changes the scores by some d. On new rows the squared error then rises by the
mean of d^2 plus a cross term, which is about 0 for an informative column and cancels d^2 for a
noise column. Training rows cannot distinguish the two, because the model overfits them. So d^2 is
measured with the overfit removed, and counts only for columns that are associated with the target
or that change the scores by more than overfitting explains.
"""

from collections.abc import Callable

import numpy as np

from riskhull.core.result import Share
from riskhull.inspection.association import compute_column_p_values, select_discoveries
from riskhull.inspection.mixing import RowMixer
from riskhull.inspection.permutation import DONORS_PER_ROW, ColumnPermuter
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.preprocessing.features import Features
from riskhull.training.data import TrainingData
from riskhull.training.selection import OutOfFoldScores

# About as many rows are scored as were fitted, which costs a few percent of the fit.
_PAIRS_PER_ROW, _MIN_PAIRS_RANGE, _MAX_PAIRS = 0.5, (120, 720), 8000
_PERMUTED_VALUES, _MIN_PAIRS_PER_COLUMN = 100_000, 6
_BASE_FRACTION, _BASE_ROWS_RANGE = 0.1, (200, 1000)
_TESTED_ROWS_RANGE, _TESTED_VALUES = (500, 20_000), 400_000
_MIN_SKILL_Z_SCORE = 2.8
_MAX_RESPONSES = 3
# Without any signal, scores still vary about as much as a fit with this many parameters would.
_NULL_PARAMETERS = 5


def compute_importances(
    score: Callable[[Features], np.ndarray],
    encoder: TableEncoder,
    data: TrainingData,
    out_of_fold: OutOfFoldScores,
) -> list[Share]:
    """The nonzero importances for `score`, largest first. `encoder` produced `data.encoded`."""
    if not encoder.columns:
        return []
    rng, n_validated = data.splitter.create_rng("columns"), len(out_of_fold.rows)
    sample = rng.choice(n_validated, min(n_validated, _TESTED_ROWS_RANGE[1]), replace=False)
    rows, scores = out_of_fold.rows[sample], out_of_fold.cross_fitted[sample].astype(np.float64)
    limits = _compute_clip_limits(data.y[rows], scores) if data.is_regression else (-1.0, 1.0)
    targets, scores = data.targets[rows].clip(*limits), scores.clip(*limits)
    groups = None if data.splitter.groups is None else data.splitter.groups[rows]
    if not _has_skill(targets, scores, groups):
        return []

    n_bases = int(np.clip(_BASE_FRACTION * len(data.y), *_BASE_ROWS_RANGE))
    mixer = RowMixer(encoder, data.encoded.take(rows[: DONORS_PER_ROW * n_bases]))
    permuter = ColumnPermuter(score, mixer, limits, scores[:n_bases], rng)
    tested = slice(int(np.clip(_TESTED_VALUES // len(data.features), *_TESTED_ROWS_RANGE)))
    errors = targets - scores
    p_values = compute_column_p_values(
        data.X[rows[tested]],
        data.encoded.category_codes[rows[tested]],
        np.concatenate([mixer.dense_columns, mixer.code_columns]),
        _whiten_targets(targets[tested], scores[tested]),
        n_columns=len(encoder.columns),
        design_effect=_compute_design_effect(errors[tested], groups),
    )
    is_associated = select_discoveries(p_values)

    # Noise columns jointly change the scores by at most twice the overfit-error covariance.
    covariances = np.sum(permuter.overfit * errors[:n_bases], axis=1)
    null_change = 2 * (
        max(covariances.mean(), 0)
        + covariances.std() / np.sqrt(len(covariances))
        + _NULL_PARAMETERS * np.square(errors[tested]).sum(axis=1).mean() / len(data.y)
    )
    joint_change = 0.0 if is_associated.all() else permuter.measure_jointly(~is_associated)
    signal_fraction = max(1 - null_change / joint_change, 0) if joint_change else 0.0
    if not is_associated.any():
        signal_fraction = max(signal_fraction, 0.5)

    n_pairs = _count_pairs(data)
    is_measured = is_associated | (signal_fraction > 0)
    is_measured[np.argsort(p_values, kind="stable")[n_pairs // _MIN_PAIRS_PER_COLUMN :]] = False
    changes = permuter.measure_separately(is_measured, n_pairs)
    changes[~is_associated & (changes < _find_cutoff(changes[~is_associated], signal_fraction))] = 0
    return [
        Share(name=encoder.columns[j], share=changes[j] / changes.sum())
        for j in np.argsort(-changes, kind="stable")
        if changes[j] > 0
    ]


def _count_pairs(data: TrainingData) -> int:
    """The minimum is lower for wide tables, whose rows are slower to score."""
    minimum = np.clip(_PERMUTED_VALUES // len(data.features), *_MIN_PAIRS_RANGE)
    requested = 0 if data.runtime.budget.is_expired else _PAIRS_PER_ROW * len(data.y)
    return int(np.clip(requested, minimum, _MAX_PAIRS))


def _compute_clip_limits(y: np.ndarray, scores: np.ndarray) -> tuple[float, float]:
    """Limits for regression scores and targets, so that a few outliers do not dominate."""
    low, high = np.quantile(scores, [0.002, 0.998])
    margin = 3 * np.quantile(np.abs(y - scores[:, 0]), 0.8)
    return low - margin, high + margin


def _has_skill(targets: np.ndarray, scores: np.ndarray, groups: np.ndarray | None) -> bool:
    """Whether the covariance of the out-of-fold `scores` and `targets` is significant."""
    targets, scores = targets - targets.mean(axis=0), scores - scores.mean(axis=0)
    products = np.sum(targets * scores, axis=1, keepdims=True)
    variance = np.sum((targets.T @ targets) * (scores.T @ scores)) / len(targets)
    variance *= _compute_design_effect(products - products.mean(), groups)
    return bool(products.sum() > _MIN_SKILL_Z_SCORE * np.sqrt(variance) + 1e-12)


def _compute_design_effect(values: np.ndarray, groups: np.ndarray | None) -> float:
    """The variance inflation of a sum of centered `values`, which are the first of `groups`."""
    if groups is None or not values.any():
        return 1.0
    codes = np.unique(groups[: len(values)], return_inverse=True)[1]
    grouped = sum(np.square(np.bincount(codes, column)).sum() for column in values.T)
    return max(float(grouped / np.square(values).sum()), 1.0)


def _whiten_targets(targets: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Project `targets` on the leading principal directions of `scores`, and whiten them."""
    scores = scores - scores.mean(axis=0)
    directions = np.linalg.eigh(scores.T @ scores)[1][:, -_MAX_RESPONSES:]
    projected = (targets - targets.mean(axis=0)) @ directions
    variances, axes = np.linalg.eigh(projected.T @ projected / len(targets))
    kept = variances >= 1e-6 * variances[-1]
    return projected @ axes[:, kept] / np.sqrt(np.maximum(variances[kept], 1e-300))


def _find_cutoff(changes: np.ndarray, fraction: float) -> float:
    """Half the smallest of the largest `changes` that make up `fraction` of their total."""
    if not fraction:
        return np.inf
    descending = np.sort(changes)[::-1]
    totals = np.cumsum(descending)
    return float(descending[np.searchsorted(totals, fraction * totals[-1])] / 2)
