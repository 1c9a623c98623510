"""Builds the axes of a dyadic partition: rounded cuts for numbers, and codes for categories."""

from typing import Literal

import numpy as np

from riskhull.core.jit import njit
from riskhull.inspection.rules.quantities import Quantity
from riskhull.methods.dyadic.screening import Residuals, compute_chi2_threshold
from riskhull.predictors.dyadic import N_CODES, CategoryAxis, NumericAxis, find_codes
from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.calendar import SECONDS_PER_DAY

CutKind = Literal["range", "ranks"]

# Rounding may move a range cut by the sampling error of the range (a few row spacings, up to a
# fraction of the range), and a rank cut past a fraction of the rows.
_RANGE_SHIFT_ROWS, _MAX_RANGE_SHIFT, _MAX_RANK_SHIFT = 4, 1 / 1024, 1 / 500
_TIME_STEPS = [SECONDS_PER_DAY, 3600.0, 900.0, 60.0]
_EPSILON = 1e-6


@njit(nogil=True, cache=True)
def compute_midpoints(sorted_values: np.ndarray, by_rank: bool) -> np.ndarray:
    """Return the N_CODES - 1 cuts. A rank cut never separates equal values."""
    cuts = np.empty(N_CODES - 1)
    if not by_rank:
        for index in range(N_CODES - 1):
            # The epsilon keeps rounding error from deciding the side of a value on a cut.
            fraction = (index + 1 - _EPSILON) / N_CODES
            cuts[index] = sorted_values[0] + fraction * (sorted_values[-1] - sorted_values[0])
        return cuts
    starts = np.zeros(N_CODES + 1, np.int64)
    starts[N_CODES], width = len(sorted_values), N_CODES
    while width > 1:
        for code in range(0, N_CODES, width):
            low, high = starts[code], starts[code + width]
            below = above = (low + high) // 2
            if low == high or sorted_values[low] == sorted_values[high - 1]:
                below = low
            else:
                while below > low and sorted_values[below - 1] == sorted_values[below]:
                    below -= 1
                while above < high and sorted_values[above] == sorted_values[below]:
                    above += 1
                if above < high and (below == low or above + below < low + high):
                    below = above
            starts[code + width // 2] = below
        width //= 2
    for index in range(N_CODES - 1):
        start = starts[index + 1]
        cuts[index] = (sorted_values[max(start - 1, 0)] + sorted_values[start]) / 2
    return cuts


@njit(nogil=True, cache=True)
def compute_unrounded_codes(
    values: np.ndarray, sorted_values: np.ndarray, by_rank: bool
) -> np.ndarray:
    """Encode `values` (n_features, n_rows) with unrounded cuts, for screening."""
    codes = np.empty(values.shape, np.uint8)
    for feature in range(len(values)):
        cuts = compute_midpoints(sorted_values[feature], by_rank)
        feature_codes = find_codes(cuts, values[feature])
        for row in range(len(feature_codes)):
            codes[feature, row] = feature_codes[row]
    return codes


def build_numeric_axis(
    feature: Feature, quantity: Quantity, sorted_values: np.ndarray, kind: CutKind
) -> NumericAxis:
    """Build the axis of `quantity`'s dense feature from its sorted training values."""
    if feature.binary:
        cuts = np.full(N_CODES - 1, 0.5)
    else:
        values = (sorted_values * feature.scale + feature.offset) * quantity.unit
        cuts = compute_midpoints(values, kind == "ranks")
        if quantity.kind == "rank":
            # Each cut lies on a category, so that a rule can name it.
            cuts = values.take(np.searchsorted(values, cuts), mode="clip")
        else:
            cuts = _round_cuts(cuts, values, kind, quantity.is_time)
    # This repeats the encoder's arithmetic, so that a value on a cut is routed as its rule states.
    thresholds = (cuts / quantity.unit - feature.offset) / feature.scale - quantity.tolerance
    return NumericAxis(feature=quantity.first_feature, cuts=cuts, thresholds=thresholds)


def _round_cuts(cuts: np.ndarray, values: np.ndarray, kind: CutKind, is_time: bool) -> np.ndarray:
    """Replace each cut with the number in its tolerance that has the minimum significant digits."""
    if kind == "range":
        tolerance = np.ptp(values) * min(_RANGE_SHIFT_ROWS / len(values), _MAX_RANGE_SHIFT)
        low, high = cuts - tolerance, cuts + tolerance
    else:
        ranks, max_shift = np.searchsorted(values, cuts), int(_MAX_RANK_SHIFT * len(values))
        low = (cuts + values.take(ranks - 1 - max_shift, mode="clip")) / 2
        high = (cuts + values.take(ranks + max_shift, mode="clip")) / 2
    for step in [*(_TIME_STEPS if is_time else []), 1.0]:
        multiples = values / step
        if np.abs(multiples - multiples.round()).max() < _EPSILON / step < np.ptp(multiples):
            # If all values are multiples of `step`, the next multiple is the most readable cut.
            cuts = np.ceil(cuts / step) * step
            low, high = np.minimum(low, cuts), np.maximum(high, cuts)
            break
    max_power = 1 if is_time else int(np.log10(max(np.abs(values[[0, -1]]).max(), 1e-280))) + 1
    powers = np.arange(max_power, max_power - 16, -1.0)
    # Dividing by a power of ten gives the float nearest to the decimal; multiplying may not.
    multipliers, divisors = 10 ** np.maximum(powers, 0), 10 ** np.maximum(-powers, 0)
    if is_time:
        multipliers = np.r_[_TIME_STEPS, multipliers]
        divisors = np.r_[np.ones(len(_TIME_STEPS)), divisors]
    rounded = np.round(cuts[:, None] * divisors / multipliers) * multipliers / divisors
    rounded = np.column_stack([rounded, cuts])
    is_within_tolerance = (rounded >= low[:, None]) & (rounded <= high[:, None])
    return np.sort(rounded[np.arange(len(cuts)), is_within_tolerance.argmax(axis=1)]) + 0.0


def build_category_axis(
    first_feature: int, indicators: np.ndarray, residuals: Residuals, n_tests: int
) -> CategoryAxis:
    """Build the axis of `indicators` (n_rows, n_indicators), which start at `first_feature`.

    Categories that differ significantly are bisected by their class distributions. Otherwise they
    are bisected in their existing order, because a search would overfit noise.
    """
    n_categories = indicators.shape[1] + 1
    categories = indicators @ np.arange(1, n_categories)
    sums, masses = residuals.sum_by_cell(categories, n_categories)
    seen = np.flatnonzero(masses)
    codes = np.zeros(n_categories, np.uint8)
    explained = np.sum(np.square(sums[seen]).sum(axis=1) / (masses[seen] + residuals.damping))
    dof = (len(seen) - 1) * sums.shape[1]
    if explained > residuals.variance * compute_chi2_threshold(dof, n_tests):
        _bisect_categories(codes, seen, sums, masses, N_CODES // 2)
    else:
        codes[seen] = np.arange(len(seen)) * N_CODES // len(seen)
    # A category without training rows gets the code of the most frequent category.
    codes[masses == 0] = codes[seen[seen > 0][0] if seen[-1] else 0]
    # XOR swaps halves, which preserves the partitions and gives code 0 to rows with no indicator.
    return CategoryAxis(feature=first_feature, category_codes=codes[1:] ^ codes[0])


def _bisect_categories(
    codes: np.ndarray, categories: np.ndarray, sums: np.ndarray, masses: np.ndarray, bit: int
) -> None:
    """Recursively split `categories` at the best point on their first principal component."""
    if len(categories) < 2 or not bit:
        return
    mass = masses[categories]
    centered = sums[categories] - np.outer(mass, sums[categories].sum(axis=0) / mass.sum())
    direction = np.linalg.eigh(centered.T @ (centered / mass[:, None]))[1][:, -1]
    order = np.argsort(centered @ direction / mass, kind="stable")
    left_mass, right_mass = np.cumsum(mass[order])[:-1], np.cumsum(mass[order][::-1])[-2::-1]
    left_sums = np.cumsum(centered[order], axis=0)[:-1]
    explained = np.square(left_sums).sum(axis=1) / (left_mass * right_mass)
    left, right = np.split(categories[order], [explained.argmax() + 1])
    codes[right] |= bit
    for half in (left, right):
        _bisect_categories(codes, half, sums, masses, bit // 2)
