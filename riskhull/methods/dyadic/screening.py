"""Chooses the axes and depths of the exact search when the full search is too large.

Effects are selected greedily, each on the residuals of the earlier ones: single axes first, then
pairs and triples, because an interaction such as a checkerboard has no marginal effect.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from riskhull.core.jit import njit
from riskhull.methods.dyadic.solver import count_boxes
from riskhull.predictors.dyadic import MAX_DEPTH, N_CODES

_MAX_OUTPUTS = 6
# By the number of axes in an effect: the maximum total bisections, and the maximum effects.
_MAX_CUTS, _MAX_EFFECTS = {1: MAX_DEPTH, 2: 10, 3: 9}, {1: 12, 2: 6, 3: 3}
_SHORTLIST_SIZE, _MIN_SCANNED_ROWS, _MIN_ROWS_PER_CELL = 32, 1000, 3
# A test finds an effect at a coarser depth than is needed to locate its boundary.
_REFINEMENT_ROUNDS = 2


class Residuals:
    """Residuals of the class indicators, projected to at most `_MAX_OUTPUTS` columns."""

    def __init__(self, y: np.ndarray, weights: np.ndarray, n_classes: int) -> None:
        embedding = np.eye(n_classes)[:, 1:] if n_classes == 2 else np.eye(n_classes)
        if n_classes > _MAX_OUTPUTS:
            embedding = np.linalg.qr(np.random.default_rng(0).normal(size=embedding.shape))[0]
        self.values, self.weights = embedding[:, :_MAX_OUTPUTS][y], weights / weights.mean()
        self.masses = np.square(self.weights)
        self.subtract_cell_means(np.zeros(len(y), np.int64))

    def subtract_cell_means(self, cells: np.ndarray) -> None:
        sums = [np.bincount(cells, self.weights * column) for column in self.values.T]
        cell_weights = np.maximum(np.bincount(cells, self.weights), 1e-300)
        self.values -= (np.column_stack(sums) / cell_weights[:, None])[cells]
        self.weighted = self.values * self.weights[:, None]
        squares = np.square(self.weighted).sum(axis=1)
        self.variance = max(squares.sum() / self.masses.sum() / len(sums), 1e-12)
        # Added to each cell's mass, so that one row of a rare class is not a significant effect.
        self.damping = 0.5 * (squares @ squares) / (squares.sum() + 1e-12) / self.variance + 1e-12

    def sum_by_cell(self, cells: np.ndarray, n_cells: int) -> tuple[np.ndarray, np.ndarray]:
        """Return each cell's sum of weighted residuals, and its mass (sum of squared weights)."""
        sums = [np.bincount(cells, column, n_cells) for column in self.weighted.T]
        return np.column_stack(sums), np.bincount(cells, self.masses, n_cells)


@dataclass(frozen=True)
class Effect:
    """An interaction of axes, which are bisected round-robin."""

    axes: np.ndarray
    gains: np.ndarray
    """The sum of squares explained beyond chance, by the number of bisections from 0."""

    def get_depths(self, n_cuts: int) -> np.ndarray:
        """Return the depth of each axis after `n_cuts` bisections."""
        return (n_cuts + np.arange(len(self.axes))[::-1]) // len(self.axes)


def compute_chi2_threshold(dof: np.ndarray | int, n_tests: int) -> np.ndarray:
    """Return the Laurent-Massart upper bound on chi-squared, corrected for `n_tests`."""
    log_tests = math.log(2 * n_tests)
    return dof + 2 * np.sqrt(dof * log_tests) + 2 * log_tests


def choose_depths(
    codes: np.ndarray, residuals: Residuals, *, max_depth: int, max_boxes: int, work: int
) -> tuple[np.ndarray, bool]:
    """Return each axis's depth, and whether the search is complete. `codes` is (n_axes, n_rows).

    The depths give at most `max_boxes`. The search for pairs scans about `work` rows in total.
    """
    max_depths = np.minimum(_find_separating_depths(codes), max_depth)
    if np.count_nonzero(max_depths) < math.log2(max_boxes) and count_boxes(max_depths) <= max_boxes:
        return max_depths, True
    singles = np.flatnonzero(max_depths)[:, None]
    gains = _compute_gains(codes, singles, residuals, len(singles)).max(axis=1)
    order = singles[np.argsort(-gains, kind="stable"), 0]
    effects = _select_effects(codes, order[: 2 * _SHORTLIST_SIZE, None], residuals, len(order))
    for size, tuple_work in ((2, work), (3, work // 4)):
        ranked = _rank_axes(effects, order)
        tuples, n_tests = _shortlist_tuples(codes, ranked, size, residuals, tuple_work)
        effects += _select_effects(codes, tuples, residuals, n_tests)
    depths = _allocate_depths(effects, max_depths, max_boxes)
    order = _rank_axes(effects, order)
    for round_index in range(_REFINEMENT_ROUNDS + MAX_DEPTH):
        for axis in (
            order[depths[order] > 0]
            if round_index < _REFINEMENT_ROUNDS
            else order[:_SHORTLIST_SIZE]
        ):
            depths[axis] += 1
            if depths[axis] > max_depths[axis] or count_boxes(depths[depths > 0]) > max_boxes:
                depths[axis] -= 1
    return depths, False


def _find_separating_depths(codes: np.ndarray) -> np.ndarray:
    """Return, for each axis, the depth beyond which no bisection separates any rows."""
    sorted_codes = np.sort(codes, axis=1, kind="stable")
    steps = sorted_codes[:, 1:] ^ sorted_codes[:, :-1]
    # Subtracting 1 makes equal neighbors wrap around to the largest value.
    finest = (steps - np.uint8(1)).min(axis=1, initial=N_CODES - 1).astype(np.int64) + 1
    return MAX_DEPTH - np.log2(finest).astype(np.int64)


def _rank_axes(effects: list[Effect], order: np.ndarray) -> np.ndarray:
    strongest = sorted(effects, key=lambda effect: -effect.gains.max())
    axes = [axis for effect in strongest for axis in effect.axes.tolist()]
    return np.array([*dict.fromkeys(axes + order.tolist())], np.int64)


def _shortlist_tuples(
    codes: np.ndarray, order: np.ndarray, size: int, residuals: Residuals, work: int
) -> tuple[np.ndarray, int]:
    """Return the best tuples of as many leading axes as `work` allows, and the number tested."""
    n, count = codes.shape[1], size
    while count < len(order) and math.comb(count + 1, size) * _MIN_SCANNED_ROWS <= work:
        count += 1
    tuples = np.array([*combinations(order[:count].tolist(), size)], np.int64).reshape(-1, size)
    if len(tuples) <= _SHORTLIST_SIZE // 4:
        return tuples, len(tuples)
    n_rows = min(n, max(work // len(tuples), _MIN_SCANNED_ROWS))
    gains = _compute_gains(codes, tuples, residuals, len(tuples), n_rows).max(axis=1)
    best = np.argsort(-gains, kind="stable")[:_SHORTLIST_SIZE]
    return tuples[best if n_rows < n else best[gains[best] > 0]], len(tuples)


def _select_effects(
    codes: np.ndarray, tuples: np.ndarray, residuals: Residuals, n_tests: int
) -> list[Effect]:
    """Greedily select the significant tuples, subtracting each from `residuals`."""
    effects: list[Effect] = []
    size = tuples.shape[1]
    while len(tuples) and len(effects) < _MAX_EFFECTS[size]:
        gains = _compute_gains(codes, tuples, residuals, n_tests)
        best, n_cuts = np.unravel_index(gains.argmax(), gains.shape)
        if gains[best, n_cuts] <= 0:
            break
        effects.append(Effect(tuples[best], np.r_[0, gains[best].clip(0)]))
        bits = _get_cell_bits(size, int(n_cuts) + 1)
        residuals.subtract_cell_means(
            np.take_along_axis(bits, codes[tuples[best]], axis=1).sum(axis=0)
        )
        gains[best] = 0
        tuples = tuples[gains.max(axis=1) > 0]
    return effects


def _allocate_depths(effects: list[Effect], max_depths: np.ndarray, max_boxes: int) -> np.ndarray:
    """Repeatedly deepen the effect with the largest gain per increase in log box count."""
    axes = np.unique([axis for effect in effects for axis in effect.axes]).astype(np.int64)
    options = [(i, n) for i, e in enumerate(effects) for n in np.flatnonzero(e.gains).tolist()]
    required = np.zeros((len(options), len(axes)), np.int64)
    for option_depths, (index, n_cuts) in zip(required, options, strict=True):
        option_depths[np.searchsorted(axes, effects[index].axes)] = effects[index].get_depths(
            n_cuts
        )
    gains = np.array([effects[index].gains[n_cuts] for index, n_cuts in options])
    effect_indices = np.array([index for index, _ in options], np.int64)
    required, depths = np.minimum(required, max_depths[axes]), np.zeros(len(max_depths), np.int64)
    while options:
        proposed = np.maximum(required, depths[axes])
        log_sizes = np.log((2 << proposed) - 1).sum(axis=1)
        growth = log_sizes - math.log(count_boxes(depths[axes]))
        realized = np.zeros(len(effects))
        np.maximum.at(realized, effect_indices, gains * (proposed == depths[axes]).all(axis=1))
        rates = (
            (gains - realized[effect_indices])
            / np.maximum(growth, 0.1)
            * (log_sizes < math.log(max_boxes))
        )
        if rates.max() <= 0:
            break
        depths[axes] = proposed[rates.argmax()]
    return depths


def _compute_gains(
    codes: np.ndarray, tuples: np.ndarray, residuals: Residuals, n_tests: int, n_rows: int = 0
) -> np.ndarray:
    """Return (n_tuples, n_cuts) sums of squares explained beyond chance in the first `n_rows`."""
    n_rows, size = n_rows or codes.shape[1], tuples.shape[1]
    n_cuts = int(np.clip(math.log2(n_rows / _MIN_ROWS_PER_CELL), size, _MAX_CUTS[size]))
    explained, n_cells = _compute_explained_squares(
        codes,
        np.ascontiguousarray(tuples),
        _get_cell_bits(size, n_cuts),
        n_cuts,
        residuals.weighted[:n_rows],
        residuals.masses,
        residuals.damping,
    )
    dof = (n_cells - 1) * residuals.values.shape[1]
    return explained - residuals.variance * compute_chi2_threshold(dof, n_tests)


@cache
def _get_cell_bits(size: int, n_cuts: int) -> np.ndarray:
    """Return (size, N_CODES): each axis's bits of the cell index, which interleaves the axes."""
    bits = np.zeros((size, N_CODES), np.int64)
    for cut in range(n_cuts):
        side = (np.arange(N_CODES) >> (MAX_DEPTH - 1 - cut // size)) & 1
        bits[cut % size] += side << (n_cuts - 1 - cut)
    return bits


@njit(nogil=True, cache=True)
def _compute_explained_squares(
    codes: np.ndarray,
    tuples: np.ndarray,
    bits: np.ndarray,
    n_cuts: int,
    weighted: np.ndarray,
    masses: np.ndarray,
    damping: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the explained sum of squares and the nonempty cell count, per tuple and cut."""
    n, q = weighted.shape
    explained, n_cells = np.zeros((len(tuples), n_cuts)), np.zeros((len(tuples), n_cuts))
    for t in range(len(tuples)):
        sums = np.zeros((1 << n_cuts, q + 1))
        for row in range(n):
            cell = 0
            for position in range(len(bits)):
                cell += bits[position, codes[tuples[t, position], row]]
            sums[cell, q] += masses[row]
            for column in range(q):
                sums[cell, column] += weighted[row, column]
        for cut in range(n_cuts - 1, -1, -1):
            for cell in range(2 << cut):
                if sums[cell, q] > 0:
                    n_cells[t, cut] += 1
                    for column in range(q):
                        explained[t, cut] += sums[cell, column] ** 2 / (sums[cell, q] + damping)
            for cell in range(1 << cut):
                for column in range(q + 1):
                    sums[cell, column] = sums[2 * cell, column] + sums[2 * cell + 1, column]
    return explained, n_cells
