"""The SVM without offset, along an increasing path of costs.

With b = y * a, the dual maximises y'b - b'Kb / 2 over the box 0 <= a_i <= cost * weight_i. Its
gradient is the residual y - Kb. Each round copies a small working set's kernel into cache, takes
exact two-coordinate steps there, and then updates every residual once.
"""

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.time_budget import TimeBudget

_WORKING_SET_SIZE = 128  # A power of two: indices share an int32 with their gains.
_ROUNDS_PER_CALL = 50
_MAX_CALLS = 400


def solve_svm_path(
    K: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    costs: np.ndarray,
    *,
    tolerance: float = 1e-2,
    budget: TimeBudget,
) -> tuple[np.ndarray, np.ndarray]:
    """Solve for each of the increasing `costs`, until `budget` expires.

    K is (n, n) float32 with a unit diagonal, y is -1 or +1, and rows of weight 0 are ignored.
    Returns coefficients (solved costs, n), whose scores are K @ coefficients, and relative gaps.
    """
    y = np.ascontiguousarray(y, dtype=np.float64)
    b, residual = np.zeros(len(y)), y.copy()
    coefficients, gaps = [], []
    for step, cost in enumerate(costs):
        if step:
            _rescale_solution(b, residual, y, cost / costs[step - 1])
        for call in range(_MAX_CALLS):
            gap, scale = _run_rounds(K, y, cost * weights, b, residual, tolerance, call)
            if gap <= tolerance or budget.is_expired:
                break
        if gap > tolerance and step and budget.is_expired:
            break
        coefficients.append((scale * b).astype(np.float32))
        gaps.append(gap)
    return np.array(coefficients), np.array(gaps)


@njit(nogil=True, cache=True)
def _rescale_solution(b: np.ndarray, residual: np.ndarray, y: np.ndarray, ratio: float) -> None:
    """Scale the previous solution by `ratio`, like its box, if that increases the dual."""
    linear, quadratic = np.sum(y * b), np.sum(b * (y - residual))
    if linear > quadratic * (1 + ratio) / 2:
        b *= ratio
        residual[:] = y - ratio * (y - residual)


@njit(nogil=True, cache=True, fastmath=True)
def _run_rounds(
    K: np.ndarray,
    y: np.ndarray,
    limit: np.ndarray,
    b: np.ndarray,
    residual: np.ndarray,
    tolerance: float,
    call: int,
) -> tuple[float, float]:
    """Improve `b` and `residual` in place; return the relative gap and the scale of `b` for it.

    A large cost magnifies small margin violations, which scaling `b` up slightly removes.
    """
    n, scale = len(y), 1 + 0.35 * tolerance
    size = min(_WORKING_SET_SIZE, n)
    low, high = np.minimum(y * limit, 0.0), np.maximum(y * limit, 0.0)
    priority, last_used = np.empty(n, np.float32), np.zeros(n, np.int32)
    working_set = np.empty(size, np.uint32)
    block = np.empty((size, size), np.float32)
    gradient, below, above = np.empty((3, size), np.float32)
    steps, change = np.empty(size, np.float32), np.empty(n, np.float32)
    for round_index in range(_ROUNDS_PER_CALL + 1):
        hinge = scaled_primal = residual_product = linear = 0.0
        for i in range(n):
            hinge += limit[i] * max(y[i] * residual[i], 0.0)
            scaled_primal += limit[i] * max(1 - scale * (1 - y[i] * residual[i]), 0.0)
            residual_product += b[i] * residual[i]
            linear += b[i] * y[i]
            headroom = high[i] - b[i] if residual[i] > 0 else b[i] - low[i]
            priority[i] = abs(residual[i]) if headroom > 0 else 0.0
        half_norm = (linear - residual_product) / 2
        primal, scaled_primal = hinge + half_norm, scaled_primal + scale**2 * half_norm
        gap = 1 - (linear - half_norm) / max(min(primal, scaled_primal), 1e-300) if primal else 0.0
        if gap <= tolerance or round_index == _ROUNDS_PER_CALL:
            break
        total_rounds = call * _ROUNDS_PER_CALL + round_index + 1
        _select_working_set(priority, b, low, high, last_used, total_rounds, working_set)
        for p in range(size):
            i = working_set[p]
            gradient[p], below[p], above[p] = residual[i], low[i] - b[i], high[i] - b[i]
        _solve_subproblem(K, working_set, block, gradient, below, above, steps)
        change[:] = 0
        for p in range(size):
            if steps[p] != 0:
                i, step = working_set[p], steps[p]
                b[i] = low[i] if step <= below[p] else high[i] if step >= above[p] else b[i] + step
                row = K[i]
                for j in range(n):
                    change[j] += step * row[j]
        for j in range(n):
            residual[j] -= change[j]
    return gap, scale if scaled_primal < primal else 1.0


@njit(nogil=True, cache=True, fastmath=True)
def _select_working_set(
    priority: np.ndarray,
    b: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    last_used: np.ndarray,
    round_index: int,
    working_set: np.ndarray,
) -> None:
    """Select the worst KKT violators, then free coefficients, which can offset their steps."""
    n, size = len(b), len(working_set)
    # The leading bits of a float order it, so a histogram finds the cutoff without sorting.
    priority_bits = priority.view(np.int32)
    counts = np.zeros(1024, np.int32)
    for i in range(n):
        counts[priority_bits[i] >> 21] += 1
    cutoff, total = 1023, counts[1023]
    while cutoff > 1 and total < size // 4:
        cutoff -= 1
        total += counts[cutoff]
    n_selected = 0
    # Golden-ratio offsets are evenly spread for every n, so that no row is always skipped.
    start = int(round_index * 0.6180339887 % 1 * n)
    for stage in range(5):
        for offset in range(n):
            i = offset + start - (n if offset + start >= n else 0)
            if stage < 2:
                is_eligible = priority_bits[i] >> 21 > cutoff - stage and 2 * n_selected < size
            elif stage == 2:
                is_eligible = low[i] < b[i] < high[i]
            else:
                is_eligible = stage == 4 or priority[i] > 0
            if is_eligible and last_used[i] != round_index:
                last_used[i], working_set[n_selected] = round_index, i
                n_selected += 1
                if n_selected == size:
                    return


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _solve_subproblem(
    K: np.ndarray,
    working_set: np.ndarray,
    block: np.ndarray,
    gradient: np.ndarray,
    below: np.ndarray,
    above: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Approximately maximize gradient't - t'Kt / 2 over below <= t <= above; t is `steps`."""
    size = len(working_set)
    zero, one = np.float32(0), np.float32(1)
    is_cached = np.zeros(size, np.bool_)
    steps[:] = 0
    min_gradient = zero
    for count in range(size):
        best = np.int32(0)
        for p in range(size):
            g = gradient[p]
            t = min(max(g, below[p] - steps[p]), above[p] - steps[p])
            best = max(best, _pack_gain(abs(g) if t != 0 else zero, p))
        i = best & (_WORKING_SET_SIZE - 1)
        g_i = gradient[i]
        if count == 0:
            min_gradient = np.float32(0.3) * abs(g_i)
        if best < _WORKING_SET_SIZE or abs(g_i) <= min_gradient:
            return
        row_i = _get_cached_row(K, working_set, block, is_cached, i)
        # Second-order selection: the j with the largest gain when i is optimized jointly.
        best = np.int32(0)
        for p in range(size):
            slope = gradient[p] - row_i[p] * g_i
            curvature = max(one - row_i[p] * row_i[p], np.float32(1e-6))
            t = min(max(slope / curvature, below[p] - steps[p]), above[p] - steps[p])
            best = max(best, _pack_gain(abs(t * (slope + slope - t * curvature)), p))
        j = best & (_WORKING_SET_SIZE - 1)
        k, g_j = row_i[j], gradient[j]
        to_j = steps[j] + (g_j - k * g_i) / max(one - k * k, np.float32(1e-6))
        to_j = steps[j] if i == j else min(max(to_j, below[j]), above[j])
        to_i = min(max(steps[i] + g_i - k * (to_j - steps[j]), below[i]), above[i])
        step_i, steps[i] = to_i - steps[i], to_i
        to_j = min(max(steps[j] + g_j - k * step_i, below[j]), above[j])
        step_j, steps[j] = to_j - steps[j], to_j
        row_j = _get_cached_row(K, working_set, block, is_cached, j)
        for p in range(size):
            gradient[p] -= step_i * row_i[p] + step_j * row_j[p]


@njit(inline="always")
def _pack_gain(gain: np.float32, index: int) -> np.int32:
    """Put `index` in the low bits of `gain`: an integer maximum vectorizes, argmax does not."""
    high_bits = np.float32(gain).view(np.int32) & np.int32(-_WORKING_SET_SIZE)
    return np.int32(high_bits | np.int32(index))


@njit(inline="always")
def _get_cached_row(
    K: np.ndarray, working_set: np.ndarray, block: np.ndarray, is_cached: np.ndarray, p: np.int32
) -> np.ndarray:
    row = block[p]
    if not is_cached[p]:
        is_cached[p] = True
        source = K[working_set[p]]
        for q in range(len(working_set)):
            row[q] = source[working_set[q]]
    return row
