"""1 < p <= 2: the norm is bounded by a weighted ridge, whose linear SVM is solved in its dual."""

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.time_budget import TimeBudget
from riskhull.methods.besov.solvers.program import HingeProgram, Iterate

_GAP_CHECK_INTERVAL = 5
_MAX_PRIMAL_RATIO = 3.0


def solve_reweighted(
    program: HingeProgram,
    iterate: Iterate,
    lam: float,
    tolerance: float,
    max_rounds: int,
    budget: TimeBudget,
) -> float:
    """Improve `iterate` until the gap is within `tolerance` or `budget` expires; return the gap."""
    B, y, w = program.matrix_csr, iterate.y, program.weights
    csr = B.indptr, B.indices.view(np.uint32), B.data
    c, a = iterate.c, iterate.a.copy()
    mean_c, mean_a = c, a.copy()
    upper, lower = program.compute_primal(y, lam, c), 0.0
    for round_number in range(1, max_rounds + 1):
        variances = _compute_prior_variances(program, lam, np.abs(c) + 0.01 / round_number**1.5)
        n_epochs = 5 + round_number // 20
        new_c = _run_dual_ascent(csr, y, w, variances, a, n_epochs, round_number)
        # Reweighting from an inaccurate solution diverges, so such a round is continued instead.
        if program.compute_primal(y, lam, new_c) < _MAX_PRIMAL_RATIO * upper:
            # Iterates oscillate; their moving average closes the gap much sooner.
            c, rate = new_c, min(1.0, 6 / round_number)
            mean_c, mean_a = mean_c + rate * (c - mean_c), mean_a + rate * (a - mean_a)
        is_expired = budget.is_expired
        if round_number % _GAP_CHECK_INTERVAL == 0 or is_expired:
            value = program.compute_primal(y, lam, mean_c)
            if value < upper:
                upper, iterate.c = value, mean_c
            dual_norm = program.norm.compute_dual_norm((y * mean_a) @ B)
            bound = program.compute_dual(lam, mean_a.sum(), dual_norm)
            if bound > lower:
                lower, iterate.a = bound, mean_a
            if lower >= (1 - tolerance) * upper or is_expired:
                break
    return max(1 - lower / upper, 0.0)


def _compute_prior_variances(
    program: HingeProgram, lam: float, magnitudes: np.ndarray
) -> np.ndarray:
    """The f for which the ridge sum c^2 / (2 f) has the penalty's gradient at `magnitudes`."""
    norm = program.norm
    blocks = norm.compute_block_norms(magnitudes, norm.p)
    block_factors = blocks ** (norm.p - 1)
    levels = np.bincount(norm.levels, blocks[1:])
    level_norm = np.sum(levels**norm.q) ** (1 / norm.q)
    block_factors[1:] *= (level_norm / levels[norm.levels]) ** (norm.q - 1)
    slope = program.get_slope(lam, blocks[0] + level_norm)
    factors = norm.repeat_per_block(block_factors / slope, len(magnitudes))
    return magnitudes ** (2 - norm.p) * factors


@njit(nogil=True, cache=True, fastmath=True)
def _run_dual_ascent(
    csr: tuple[np.ndarray, ...],
    y: np.ndarray,
    weights: np.ndarray,
    variances: np.ndarray,
    a: np.ndarray,
    n_epochs: int,
    seed: int,
) -> np.ndarray:
    """Dual coordinate ascent on `a`, in place; returns c = variances * B'(y a)."""
    indptr, columns, values = csr
    np.random.seed(seed)
    c, curvature = np.zeros(len(variances)), np.full(len(y), 1e-100)
    for i in np.flatnonzero(a):
        for entry in range(indptr[i], indptr[i + 1]):
            c[columns[entry]] += values[entry] * y[i] * a[i]
    c *= variances
    rows = np.arange(len(y))
    for _ in range(n_epochs):
        np.random.shuffle(rows)
        n_active = 0
        for i in rows:
            start, stop = indptr[i], indptr[i + 1]
            row_columns, row_values = columns[start:stop], values[start:stop]
            score = 0.0
            for entry in range(len(row_values)):
                score += row_values[entry] * c[row_columns[entry]]
            violation = 1 - y[i] * score
            # Shrinking: skip for the rest of the round a row whose dual is firmly at a bound.
            if (a[i] == 0 and violation < -0.2) or (a[i] == weights[i] and violation > 0.2):
                continue
            rows[n_active] = i
            n_active += 1
            if curvature[i] == 1e-100:
                for entry in range(len(row_values)):
                    curvature[i] += variances[row_columns[entry]] * row_values[entry] ** 2
            new_a = min(max(a[i] + violation / curvature[i], 0.0), weights[i])
            step, a[i] = (new_a - a[i]) * y[i], new_a
            if step != 0:
                for entry in range(len(row_values)):
                    column = row_columns[entry]
                    c[column] += step * variances[column] * row_values[entry]
        rows = rows[:n_active]
    return c
