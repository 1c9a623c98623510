"""p = q = 1, exactly: Mehrotra's interior-point method on active sets of rows and functions.

With A = diag(y) B and c = u - v, the problem is to minimise w'loss + lam phi(sum(u + v)) subject
to A c + loss - slack = 1. The non-negative x = (loss, slack, u, v) are complementary to
z = (w - a, a, t - A'a, t + A'a), where t = lam phi'(sum(u + v)). The hinge loss leaves many rows
exactly on the margin, a degeneracy that stalls the simplex method but not this one.
"""

from collections.abc import Callable

import numpy as np

from riskhull.core.jit import njit
from riskhull.core.time_budget import TimeBudget
from riskhull.methods.besov.solvers.program import HingeProgram, Iterate
from riskhull.numerics import lapack

_MAX_STEPS = 100
_MAX_RESTARTS = 3
# A function becomes active when its gradient |A'a| reaches this fraction of t.
_ACTIVE_FRACTION = 0.85
# A row becomes active within this distance of the margin. A rare class has few such rows.
_MARGIN_WINDOW = 0.3
# Above this gap, the iterate does not indicate which rows and functions are missing.
_FIRST_CHECK_GAP = 0.05
# Above this fraction of non-zero entries, BLAS beats the sparse product.
_MIN_DENSE_FRACTION = 0.25
# The relative distance of the initial point from its bounds.
_INITIAL_OFFSET = 0.01


def solve_interior_point(
    program: HingeProgram, iterate: Iterate, lam: float, tolerance: float, budget: TimeBudget
) -> float:
    """Improve `iterate` until the gap is within `tolerance` or `budget` expires; return the gap."""
    y, B = iterate.y, program.matrix
    best_gap = program.compute_gap(y, lam, iterate.c, iterate.a)
    gradient = np.abs(B.T @ (y * iterate.a))
    slope = program.get_slope(lam, np.abs(iterate.c).sum())
    function_mask = (iterate.c != 0) | (gradient >= _ACTIVE_FRACTION * min(gradient.max(), slope))
    margins = y * (B @ iterate.c)
    row_mask = (iterate.a > 0) | (margins <= max(1 + _MARGIN_WINDOW, margins.min()))
    for _ in range(_MAX_RESTARTS):
        if best_gap <= tolerance or budget.is_expired:
            break
        point = _InteriorPoint(
            program, lam, iterate, np.flatnonzero(row_mask), np.flatnonzero(function_mask)
        )
        next_check = _FIRST_CHECK_GAP
        for step in range(1, _MAX_STEPS + 1):
            has_stalled = not point.take_step() or step == _MAX_STEPS or budget.is_expired
            restricted_gap = point.restricted_gap
            if restricted_gap > next_check and not has_stalled:
                continue
            next_check = max(restricted_gap / 10, tolerance)
            c, a, margins, gradient = point.get_solution()
            value = program.compute_primal_from_margins(lam, margins, c)
            gap = max(1 - program.compute_dual(lam, a.sum(), gradient.max()) / value, 0.0)
            if gap < best_gap:
                best_gap, iterate.c, iterate.a = gap, c, a
            if best_gap <= tolerance or has_stalled:
                break
            functions = _find_entering_functions(gradient, function_mask, point.slope)
            if len(functions) or margins[~row_mask].min(initial=1) < 1:
                rows = np.flatnonzero(~row_mask & (margins < 1 + _MARGIN_WINDOW))
                function_mask[functions] = row_mask[rows] = True
                point.extend(rows, functions, margins[rows])
                next_check = min(point.restricted_gap / 10, _FIRST_CHECK_GAP)
            elif restricted_gap < 1e-13:
                break
    return best_gap


def _find_entering_functions(gradient: np.ndarray, mask: np.ndarray, slope: float) -> np.ndarray:
    """Inactive functions to add, largest gradient first; none if all are dual feasible."""
    if gradient[~mask].max(initial=0) <= max(slope, gradient[mask].max()):
        return np.arange(0)
    eligible = np.flatnonzero(~mask & (gradient > _ACTIVE_FRACTION * slope))
    return eligible[np.argsort(-gradient[eligible], kind="stable")[: 50 + mask.sum() // 2]]


class _InteriorPoint:
    """A strictly positive (x, z), which need not satisfy the equality constraints."""

    def __init__(
        self,
        program: HingeProgram,
        lam: float,
        start: Iterate,
        rows: np.ndarray,
        functions: np.ndarray,
    ) -> None:
        self.program, self.lam, self.y = program, lam, start.y
        self._set_active(rows, functions)
        w, c = self.w, start.c[functions]
        a = np.clip(start.a[rows], _INITIAL_OFFSET * w, (1 - _INITIAL_OFFSET) * w)
        violation, gradient = 1 - self.A @ c, self.A.T @ a
        slope = program.get_slope(lam, np.abs(c).sum() + 0.1)
        dual_slack = np.maximum(np.concatenate([slope - gradient, slope + gradient]), 0.2 * slope)
        self.z = np.concatenate([w - a, a, dual_slack])
        self.x = np.maximum(np.concatenate([violation, -violation, c, -c]), 0)
        offsets = np.concatenate([w / (w - a), w / a, np.minimum(1 / dual_slack, 100)])
        self.x += _INITIAL_OFFSET / 2 * offsets

    def _set_active(self, rows: np.ndarray, functions: np.ndarray) -> None:
        self.rows, self.functions, self.w = rows, functions, self.program.weights[rows]
        self._row_matrix = self.program.matrix_csr[rows]
        self._column_matrix = self.program.matrix[:, functions]
        A = self._row_matrix[:, functions]
        A.data *= np.repeat(self.y[rows], np.diff(A.indptr))
        is_dense = A.nnz > _MIN_DENSE_FRACTION * A.shape[0] * A.shape[1]
        self.A = A.toarray() if is_dense else A.sorted_indices()

    def _unpack(self, values: np.ndarray) -> tuple[np.ndarray, ...]:
        n, m = len(self.rows), len(self.functions)
        return values[:n], values[n : 2 * n], values[2 * n : 2 * n + m], values[2 * n + m :]

    @property
    def slope(self) -> float:
        return self.program.get_slope(self.lam, self.x[2 * len(self.rows) :].sum())

    @property
    def restricted_gap(self) -> float:
        """The approximate relative gap of the problem restricted to the active sets."""
        loss, _, u, v = self._unpack(self.x)
        return float(self.x @ self.z / (self.w @ loss + self.slope * (u.sum() + v.sum())))

    def get_solution(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The full problem's coefficients, duals, margins and absolute gradients.

        A coefficient is rounded to zero if its dual constraint is clearly inactive.
        """
        _, _, u, v = self._unpack(self.x)
        _, duals, slack_u, slack_v = self._unpack(self.z)
        a, c = (np.zeros(size) for size in self.program.matrix.shape)
        is_zero = np.abs(u - v) < 1e-4 * np.minimum(slack_u, slack_v) / self.slope
        c[self.functions], a[self.rows] = np.where(is_zero, 0, u - v), np.minimum(duals, self.w)
        margins = self.y * (self._column_matrix @ c[self.functions])
        return c, a, margins, np.abs((self.y * a)[self.rows] @ self._row_matrix)

    def extend(self, rows: np.ndarray, functions: np.ndarray, margins: np.ndarray) -> None:
        """Activate `rows` and `functions` near zero, and scale the duals to stay feasible."""
        (loss, slack, u, v), a = self._unpack(self.x), self._unpack(self.z)[1]
        slope, zeros = self.slope, np.zeros(len(functions))
        self._set_active(np.append(self.rows, rows), np.append(self.functions, functions))
        a = np.append(a, _INITIAL_OFFSET * self.program.weights[rows])
        loss = np.append(loss, np.maximum(1 - margins, 0))
        slack = np.append(slack, np.maximum(margins - 1, 0))
        gradient = self.A.T @ a
        shrink = min(0.98 * slope / max(np.abs(gradient).max(), 1e-300), 0.98)
        self.z = np.concatenate(
            [self.w - shrink * a, shrink * a, slope - shrink * gradient, slope + shrink * gradient]
        )
        self.x = np.concatenate([loss, slack, u, zeros, v, zeros])
        # Recenter: small complementarity products would block the next steps.
        self.x = np.maximum(self.x, 0.1 * (self.x @ self.z) / len(self.x) / self.z)

    def take_step(self) -> bool:
        """One predictor-corrector step; False if the system is numerically singular."""
        x, z = self.x, self.z
        mu = x @ z / len(x)
        try:
            solve_direction = self._factorize_newton_system()
        except np.linalg.LinAlgError:
            return False
        dx, dz = solve_direction(-x * z)
        affine_mu = (x + _get_max_step(x, dx) * dx) @ (z + _get_max_step(z, dz) * dz) / len(x)
        dx, dz = solve_direction(mu * max(affine_mu / mu, 0.1) ** 3 - x * z - dx * dz)
        primal_step, dual_step = _get_max_step(x, dx), _get_max_step(z, dz)
        if self.program.squared:
            primal_step = dual_step = min(primal_step, dual_step)
        self.x, self.z = x + 0.99 * primal_step * dx, z + 0.99 * dual_step * dz
        return True

    def _factorize_newton_system(self) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
        """Return a function from a target change in x * z to the steps in x and z."""
        A, x, z = self.A, self.x, self.z
        (loss, slack, u, v), (_, a, slack_u, slack_v) = self._unpack(x), self._unpack(z)
        ratio_loss, ratio_slack, ratio_u, ratio_v = self._unpack(x / z)
        row_scale, ratio = 1 / (ratio_loss + ratio_slack), ratio_u + ratio_v
        gradient, slope = A.T @ a, self.slope
        residual_u, residual_v = slope - gradient - slack_u, slope + gradient - slack_v
        residual_rows = 1 - A @ (u - v) - loss + slack
        if isinstance(A, np.ndarray):
            scaled = A * np.sqrt(row_scale)[:, None]
            normal = scaled.T @ scaled
        else:
            normal = _compute_upper_gram(
                A.indptr, A.indices.view(np.uint32), A.data, row_scale, len(u)
            )
        # The squared penalty couples all functions through t, which adds a rank-one term.
        coupling, coupling_weight = (ratio_u - ratio_v) / ratio, 0.0
        if self.program.squared:
            coupling_weight = 1 / (1 / (4 * self.lam) + 4 * np.sum(ratio_u * ratio_v / ratio))
            normal += np.outer(coupling_weight * coupling, coupling)
        # Functions can coincide on the data, so the diagonal is raised just above rounding error.
        np.fill_diagonal(normal, normal.diagonal() * (1 + 1e-14) + 1 / ratio)
        lapack.factorize_cholesky(normal)

        def solve_direction(target: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            rhs_loss, rhs_slack, rhs_u, rhs_v = self._unpack(target / z)
            rhs_u, rhs_v = rhs_u - ratio_u * residual_u, rhs_v - ratio_v * residual_v
            rhs_rows, rhs_c = residual_rows - rhs_loss + rhs_slack, rhs_u - rhs_v
            rhs_t = coupling_weight * (np.sum(rhs_u + rhs_v) - coupling @ rhs_c)
            rhs = A.T @ (row_scale * rhs_rows) + rhs_c / ratio - coupling * rhs_t
            dc = np.zeros(len(u))
            # Iterative refinement removes the error of the raised diagonal.
            for _ in range(2):
                dc += lapack.solve_cholesky(normal, rhs[:, None])[:, 0]
                da, dt = row_scale * (rhs_rows - A @ dc), rhs_t + coupling_weight * (coupling @ dc)
                dgradient = (dc - rhs_c) / ratio + coupling * dt
                rhs = A.T @ da - dgradient
            dz = np.concatenate([-da, da, dt - dgradient + residual_u, dt + dgradient + residual_v])
            return (target - x * dz) / z, dz

        return solve_direction


def _get_max_step(values: np.ndarray, steps: np.ndarray) -> float:
    """The largest step length, at most 1, that keeps `values` non-negative."""
    return 1 / max(float(np.max(-steps / values)), 1.0)


@njit(nogil=True, cache=True, fastmath=True)
def _compute_upper_gram(
    indptr: np.ndarray, columns: np.ndarray, values: np.ndarray, scale: np.ndarray, size: int
) -> np.ndarray:
    """The upper triangle of A' diag(scale) A, for A in CSR format with sorted indices."""
    gram = np.zeros((size, size))
    for i in range(len(scale)):
        start, stop = indptr[i], indptr[i + 1]
        row_columns, row_values = columns[start:stop], values[start:stop]
        for first in range(len(row_values)):
            gram_row, factor = gram[row_columns[first]], scale[i] * row_values[first]
            later_columns, later_values = row_columns[first:], row_values[first:]
            for second in range(len(later_values)):
                gram_row[later_columns[second]] += factor * later_values[second]
    return gram
