"""Feature statistics, and the piecewise-linear bases that are built from them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from riskhull.learners.base import cache_per_dataset
from riskhull.learners.time_features import (
    find_cycle_features,
    find_spurious_features,
    find_time_features,
)
from riskhull.numerics.piecewise_linear import PiecewiseLinearBasis
from riskhull.training.data import TrainingData

Clipping = Literal["none", "padded", "outliers"]
"""Where linear terms are clipped: nowhere, slightly outside the training range, or inside it."""

_SAMPLE_ROWS, _SAMPLE_VALUES = 8192, 1_000_000
_MAX_Z_SCORE = 4.0
_ROWS_PER_SEGMENT, _MAX_FEATURE_SEGMENTS = 12, 32


@dataclass(frozen=True)
class FeatureSummary:
    sorted_values: np.ndarray
    """(d, s) a sorted sample of each feature, including its minimum and maximum."""
    n_unique: np.ndarray
    means: np.ndarray
    scales: np.ndarray


@cache_per_dataset
def get_role_mask(data: TrainingData, *roles: str) -> np.ndarray:
    return np.array([feature.role in roles for feature in data.features])


@cache_per_dataset
def get_binary_mask(data: TrainingData) -> np.ndarray:
    return np.array([feature.binary for feature in data.features])


def get_indicator_mask(data: TrainingData, categories: list[int]) -> np.ndarray:
    """(d,) mask of the indicator features of these category columns."""
    names = {data.category_columns[index] for index in categories}
    return np.array([f.is_indicator and f.column in names for f in data.features])


@cache_per_dataset
def summarize_features(data: TrainingData, fold: int | None) -> FeatureSummary:
    """Statistics of the training rows of `fold`, or of all rows."""
    X = data.X if fold is None else data.X[data.splits[fold].train]
    size, sample = max(min(_SAMPLE_ROWS, _SAMPLE_VALUES // X.shape[1]), 256), X
    if len(X) > size:
        sample = X[data.splitter.create_rng("summary").choice(len(X), size, replace=False)]
    values, is_numeric = np.array(sample.T, order="C"), ~get_binary_mask(data)
    values.sort(axis=1)
    if len(X) > size:
        values[:, 0], values[:, -1] = X.min(axis=0), X.max(axis=0)
    scales, is_text = np.ones(len(values)), get_role_mask(data, "text")
    scales[is_numeric] = values[is_numeric].std(axis=1)
    if is_text.any():
        scales[is_text] = np.sqrt(np.mean(scales[is_text] ** 2)) * 2
    n_unique = 1 + np.count_nonzero(values[:, 1:] > values[:, :-1], axis=1)
    scales[scales <= 0] = 1
    return FeatureSummary(values, n_unique, values.mean(axis=1), scales)


@cache_per_dataset
def build_basis(
    data: TrainingData, fold: int | None, max_segments: int, clipping: Clipping
) -> tuple[PiecewiseLinearBasis, np.ndarray]:
    """One linear term per feature plus up to `max_segments` segments, and the linear terms' mask.

    Time features, and all features of a basis with segments, are clipped even under "none".
    """
    summary = summarize_features(data, fold)
    n, d = data.X.shape
    is_time = find_time_features(data)
    is_linear = (summary.n_unique <= 2) | get_role_mask(data, "text")
    is_spurious = find_spurious_features(data, fold)
    if clipping != "outliers":
        # Segments of calendar features would fit a drifting level as seasonality.
        is_linear |= get_role_mask(data, "calendar") & is_time.any()
        # In a linear model, the day of the year duplicates the trend but resets every year.
        is_spurious = is_spurious | find_cycle_features(data, "day of year")
    nonlinear = np.flatnonzero(~is_linear)
    count = min(
        max_segments // max(len(nonlinear), 1), n // _ROWS_PER_SEGMENT, _MAX_FEATURE_SEGMENTS
    )
    if count < 2:
        nonlinear, count = nonlinear[:0], 2
    low, high = summary.sorted_values[:, 0], summary.sorted_values[:, -1]
    if clipping == "none" and not len(nonlinear):
        low, high = np.where(is_time, low, -np.inf), np.where(is_time, high, np.inf)
    elif clipping == "padded":
        padding = np.where(is_time, 0, (high - low) / 8)
        low, high = low - padding, high + padding
    elif clipping == "outliers":
        radius = _MAX_Z_SCORE * summary.scales
        low = np.maximum(low, summary.means - radius)
        high = np.minimum(high, summary.means + radius)
    owners, segments = _place_segments(summary.sorted_values[nonlinear], count)
    features = np.concatenate([np.arange(d), nonlinear[owners]])
    parameters = np.vstack(
        [np.column_stack([low, high, summary.means, 1 / summary.scales]), segments]
    )
    order = np.argsort(features, kind="stable")
    order = order[~is_spurious[features[order]]]
    basis = PiecewiseLinearBasis(feature_indices=features[order], parameters=parameters[order])
    return basis, order < d


def _place_segments(sorted_values: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to `count` centered segments between each row's quantiles: row indices and parameters."""
    n_values = sorted_values.shape[1]
    knots = sorted_values[:, np.linspace(0, n_values - 1, count + 1).round().astype(int)]
    # If one value dominates a feature, the repeated knots are moved among its other values.
    for j in np.flatnonzero((knots[:, 1:] == knots[:, :-1]).any(axis=1)):
        unique = np.unique(sorted_values[j])
        if len(unique) > count:
            unique = unique[np.linspace(0, len(unique) - 1, count // 2 + 2).astype(int)]
        merged = np.union1d(knots[j], unique)
        knots[j] = merged[np.linspace(0, len(merged) - 1, count + 1).round().astype(int)]
    owners, segments = np.nonzero(knots[:, 1:] > knots[:, :-1])
    low, high = knots[owners, segments], knots[owners, segments + 1]
    sample = sorted_values[:, :: 1 + n_values // 256][owners]
    centers = np.clip(sample, low[:, None], high[:, None]).mean(axis=1)
    return owners, np.column_stack([low, high, centers, 1 / (high - low)])
