"""Fitting a `Calibrator`. It is a separate module so that prediction does not import the solver."""

from collections.abc import Callable

import numpy as np

from riskhull.calibration.calibrator import N_SEGMENTS, Calibrator, compute_segment_features
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.numerics.softmax import fit_softmax

_INITIAL_SLOPE, _MIN_SLOPE = 2.0, 0.05
# Precisions of the normal priors on the slopes, on differences between adjacent slopes, and on
# the coefficient of the log class frequencies.
_SLOPE_PRECISION, _DIFFERENCE_PRECISION, _FREQUENCY_PRECISION = 0.005, 0.3, 1.0
_N_BLOCKS = 5


def fit_calibrator(
    scores: np.ndarray, rows: EvaluationSet, *, keep_threshold: bool
) -> tuple[Calibrator, Callable[[np.ndarray], np.ndarray]]:
    """Fit on out-of-fold `scores` (n, k). With `keep_threshold`, the class biases are 0.

    Also returns a function from scores of `rows` to cross-fitted probabilities, so that the risk
    estimate includes calibration error.
    """
    blocks, differences = rows.make_blocks(_N_BLOCKS), np.diff(np.eye(N_SEGMENTS), axis=0)
    precision = _SLOPE_PRECISION * np.eye(N_SEGMENTS)
    precision += _DIFFERENCE_PRECISION * differences.T @ differences

    def fit_subset(subset: np.ndarray | slice, block_indices: np.ndarray) -> list[Calibrator]:
        fits = fit_link(
            scores[subset],
            compute_segment_features,
            rows.y[subset],
            rows.weights[subset],
            block_indices[subset],
            precision=precision,
            fit_biases=not keep_threshold,
        )
        return [Calibrator(slopes=slopes, biases=biases) for slopes, biases in fits]

    calibrator, block_fits = blocks.cross_fit(fit_subset)
    initial = Calibrator(slopes=np.full(N_SEGMENTS, _INITIAL_SLOPE), biases=0 * calibrator.biases)

    def cross_predict(row_scores: np.ndarray) -> np.ndarray:
        probabilities = np.empty((len(row_scores), len(calibrator.biases)))
        for block, block_fit in enumerate(block_fits):
            mask = blocks.block_indices == block
            probabilities[mask] = (block_fit or initial).predict_probabilities(row_scores[mask])
        return probabilities

    return calibrator, cross_predict


def fit_link(
    scores: np.ndarray,
    segments: Callable[[np.ndarray], np.ndarray],
    y: np.ndarray,
    weights: np.ndarray,
    blocks: np.ndarray,
    *,
    precision: np.ndarray,
    fit_biases: bool = True,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Fit (slopes of `segments`, class biases) on all rows, and then without each block.

    The biases are shrunk towards a fitted multiple of the log class frequencies, which
    class-balanced scores and uninformative scores both need.
    """
    n_classes, n_slopes = max(scores.shape[1], 2), len(precision)
    log_counts = np.log(np.bincount(y, weights, n_classes) + 0.5)
    log_counts = (log_counts - log_counts.mean()) * fit_biases
    prior_feature = (np.diff(log_counts) if scores.shape[1] == 1 else log_counts)[:, None]

    def compute_features(rows: slice) -> np.ndarray:
        features = segments(scores[rows])
        repeated = np.broadcast_to(prior_feature, (len(features), *prior_feature.shape))
        return np.concatenate([features, repeated], axis=2)

    precision = np.pad(precision, (0, 1))
    precision[-1, -1] = _FREQUENCY_PRECISION
    full_fit, block_fits = fit_softmax(
        compute_features,
        y,
        weights,
        blocks,
        precision=precision,
        initial_slopes=np.append(np.full(n_slopes, _INITIAL_SLOPE), 0),
        min_slopes=np.append(np.full(n_slopes, _MIN_SLOPE), -10),
        fit_biases=fit_biases,
    )
    fits = full_fit, *block_fits
    return [(fit.slopes[:-1], fit.biases + fit.slopes[-1] * log_counts) for fit in fits]
