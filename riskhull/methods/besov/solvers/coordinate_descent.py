"""p = q = 1, approximately: coordinate descent on an augmented Lagrangian, in float32.

Row i has the multiplier y_i a_i = clip(unclipped_i, low_i, high_i), where unclipped_i is its
previous multiplier plus its weighted margin violation. `gradients` are B' multipliers, the
negative gradient of the loss.
"""

import numpy as np

from riskhull.core.jit import njit
from riskhull.methods.besov.solvers.program import HingeProgram, Iterate

_EPOCHS_PER_ROUND = 10
# A zero coefficient stays in the active set while its gradient exceeds this fraction of lam phi'.
_ACTIVE_FRACTION = 0.7
# A column that is non-zero in this fraction of the rows is faster as a dense vector.
_MIN_DENSE_FRACTION = 0.1
_SIMD_LANES = 16


class CoordinateDescent:
    """Solves all classes together, so that they share each pass over the full matrix."""

    def __init__(self, program: HingeProgram) -> None:
        B = program.matrix
        self._program, self._weights = program, program.weights.astype(np.float32)
        self._csc = B.indptr.view(np.uint32), B.indices.view(np.uint32), B.data.astype("f")
        is_dense = np.diff(B.indptr) >= _MIN_DENSE_FRACTION * B.shape[0]
        slots = np.where(is_dense, np.cumsum(is_dense) - 1, -1)
        # Both are filled on first use, so most of their pages are never touched.
        dense, curvatures = np.zeros((is_dense.sum(), B.shape[0]), np.float32), np.zeros(B.shape[1])
        self._columns = *self._csc, slots, dense, curvatures

    def improve(self, iterates: list[Iterate], lam: float, n_rounds: int) -> None:
        """Each round computes the full gradient, then runs epochs over the active set."""
        columns, w, squared = self._columns, self._weights, self._program.squared
        n_lanes = 1 if len(iterates) == 1 else -(-len(iterates) // _SIMD_LANES) * _SIMD_LANES
        multipliers = np.zeros((len(w), n_lanes), np.float32)
        starts = [iterate.y * (iterate.a + w) for iterate in iterates]
        unclipped_by_class = np.array(starts, np.float32)
        for iterate, unclipped in zip(iterates, unclipped_by_class, strict=True):
            _subtract_fit(columns, w, iterate.c, unclipped)
        signs = np.array([iterate.y for iterate in iterates], dtype=np.float32)
        lows, highs = np.minimum(signs * w, 0), np.maximum(signs * w, 0)
        for _ in range(n_rounds):
            multipliers[:, : len(iterates)] = np.clip(unclipped_by_class, lows, highs).T
            gradients = np.abs(_compute_gradients(self._csc, multipliers).T)
            for iterate, gradient, *rows in zip(
                iterates, gradients, unclipped_by_class, lows, highs, strict=False
            ):
                slope = self._program.get_slope(lam, np.abs(iterate.c).sum())
                active = np.flatnonzero((iterate.c != 0) | (gradient > _ACTIVE_FRACTION * slope))
                previous = (iterate.y * iterate.a).astype(np.float32)
                _run_epochs(columns, w, (*rows, previous), active, lam, squared, iterate.c)
                iterate.a = np.minimum(iterate.y * previous, self._program.weights)


@njit(nogil=True, cache=True, fastmath=True)
def _compute_gradients(csc: tuple[np.ndarray, ...], multipliers: np.ndarray) -> np.ndarray:
    """B' multipliers, for `multipliers` of shape (n, 1) or (n, a multiple of _SIMD_LANES)."""
    indptr, rows, values = csc
    gradients = np.zeros((len(indptr) - 1, multipliers.shape[1]), np.float32)
    for k in range(len(gradients)):
        if multipliers.shape[1] == 1:
            total = np.float32(0)
            for entry in range(indptr[k], indptr[k + 1]):
                total += values[entry] * multipliers[rows[entry], 0]
            gradients[k, 0] = total
        else:
            column_gradients = gradients[k]
            for entry in range(indptr[k], indptr[k + 1]):
                value, multiplier = values[entry], multipliers[rows[entry]]
                for lane in range(len(column_gradients)):
                    column_gradients[lane] += value * multiplier[lane]
    return gradients


@njit(nogil=True, cache=True, fastmath=True)
def _subtract_fit(
    columns: tuple[np.ndarray, ...], weights: np.ndarray, c: np.ndarray, unclipped: np.ndarray
) -> None:
    indptr, rows, values, slots, dense, curvatures = columns
    for k in np.flatnonzero(c):
        coefficient = np.float32(c[k])
        if slots[k] >= 0 and curvatures[k]:
            column = dense[slots[k]]
            for i in range(len(unclipped)):
                unclipped[i] -= weights[i] * column[i] * coefficient
        else:
            for entry in range(indptr[k], indptr[k + 1]):
                unclipped[rows[entry]] -= weights[rows[entry]] * values[entry] * coefficient


@njit(nogil=True, cache=True, fastmath=True)
def _run_epochs(
    columns: tuple[np.ndarray, ...],
    weights: np.ndarray,
    row_state: tuple[np.ndarray, ...],
    active: np.ndarray,
    lam: float,
    squared: bool,
    c: np.ndarray,
) -> None:
    """Update `c`, and the unclipped and previous multipliers of `row_state`, in place."""
    indptr, rows, values, slots, dense, curvatures = columns
    unclipped, low, high, previous = row_state
    n, n_active = len(unclipped), len(active)
    multiplier = np.minimum(np.maximum(unclipped, low), high)
    norm, penalty_curvature = np.abs(c).sum(), 4 * lam if squared else 0.0
    for _ in range(_EPOCHS_PER_ROUND):
        count, n_active = n_active, 0
        for k in active[:count]:
            gradient = np.float32(0)
            if slots[k] >= 0 and curvatures[k]:
                column = dense[slots[k]]
                for i in range(n):
                    gradient += column[i] * multiplier[i]
            else:
                for entry in range(indptr[k], indptr[k + 1]):
                    gradient += values[entry] * multiplier[rows[entry]]
            other_norm = max(norm - abs(c[k]), 0.0)
            threshold = penalty_curvature * other_norm if squared else lam
            if c[k] == 0 and abs(gradient) <= _ACTIVE_FRACTION * threshold:
                continue
            active[n_active] = k
            n_active += 1
            if curvatures[k] == 0:
                curvatures[k] = 1e-100
                for entry in range(indptr[k], indptr[k + 1]):
                    curvatures[k] += weights[rows[entry]] * values[entry] ** 2
                    if slots[k] >= 0:
                        dense[slots[k], rows[entry]] = values[entry]
            unpenalized = gradient + curvatures[k] * c[k]
            shrunk = np.sign(unpenalized) * max(abs(unpenalized) - threshold, 0.0)
            new_value = shrunk / (curvatures[k] + penalty_curvature)
            step = np.float32(new_value - c[k])
            c[k], norm = new_value, other_norm + abs(new_value)
            if step != 0 and slots[k] >= 0:
                column = dense[slots[k]]
                for i in range(n):
                    unclipped[i] -= weights[i] * column[i] * step
                    multiplier[i] = min(max(unclipped[i], low[i]), high[i])
            elif step != 0:
                for entry in range(indptr[k], indptr[k + 1]):
                    row = rows[entry]
                    unclipped[row] -= weights[row] * values[entry] * step
                    multiplier[row] = min(max(unclipped[row], low[row]), high[row])
        for i in range(n):
            unclipped[i] += multiplier[i] - previous[i]
            previous[i] = multiplier[i]
            multiplier[i] = min(max(unclipped[i], low[i]), high[i])
