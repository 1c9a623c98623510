"""Warm-started solutions along a decreasing path of penalties, for any supported norm."""

import math
from functools import cached_property

import numpy as np

from riskhull.core.time_budget import TimeBudget
from riskhull.methods.besov.solvers.coordinate_descent import CoordinateDescent
from riskhull.methods.besov.solvers.interior_point import solve_interior_point
from riskhull.methods.besov.solvers.program import BesovNorm, HingeProgram, Iterate, Penalty
from riskhull.methods.besov.solvers.reweighted import solve_reweighted
from riskhull.predictors.wavelet_basis import WaveletBasis


class PathSolver:
    """Keeps one iterate for each class. The penalty weight is lam = alpha * n_rows."""

    def __init__(
        self,
        basis: WaveletBasis,
        points: np.ndarray,
        targets: np.ndarray,
        weights: np.ndarray,
        penalty: Penalty,
    ) -> None:
        matrix = basis.build_matrix(points)
        self.basis, self.penalty, self.n_rows = basis, penalty, len(points)
        self.functions = np.flatnonzero(np.diff(matrix.indptr))
        """Indices of the basis functions that are non-zero at some point."""
        starts = np.searchsorted(self.functions, np.cumsum(basis.sizes) - basis.sizes)
        self.program = HingeProgram(
            matrix=matrix[:, self.functions],
            weights=weights / weights.mean(),
            norm=BesovNorm(penalty.p, penalty.q, starts, basis.levels[1:]),
            squared=penalty.squared,
        )
        self.iterates = [
            Iterate(np.ascontiguousarray(y), np.zeros(len(self.functions)), np.zeros(len(y)))
            for y in targets.T
        ]
        self.lam = penalty.get_initial_lam(self.n_rows, len(self.iterates))

    @property
    def coefficients(self) -> np.ndarray:
        """(functions, k)"""
        return np.column_stack([iterate.c for iterate in self.iterates])

    @cached_property
    def _descent(self) -> CoordinateDescent:
        return CoordinateDescent(self.program)

    def advance_to(self, alpha: float, budget: TimeBudget) -> bool:
        """Solve accurately enough to validate `alpha`. Returns False if `budget` expires."""
        final_lam, ratio = alpha * self.n_rows, self.penalty.path_ratio
        n_steps = max(round(math.log(self.lam / final_lam, ratio)), 1)
        for steps_left in reversed(range(n_steps)):
            self.lam = final_lam * ratio**steps_left
            if budget.is_expired:
                return False
            if self.penalty.p == 1:
                self._descent.improve(self.iterates, self.lam, n_rounds=2)
            else:
                self._solve_reweighted(0.05, 15, budget)
        return not budget.is_expired

    def solve_to_tolerance(self, budget: TimeBudget) -> float:
        """Refine the solution for the last alpha. Returns the largest duality gap of any class."""
        tolerance = self.penalty.gap_tolerance
        if self.penalty.p > 1:
            return self._solve_reweighted(tolerance, 800, budget)
        # A better warm start gives the interior-point method smaller active sets.
        for _ in range(2 if len(self.iterates) > 1 else 4):
            if not budget.is_expired:
                self._descent.improve(self.iterates, self.lam, n_rounds=3)
        return max(
            solve_interior_point(self.program, iterate, self.lam, tolerance / 2, budget)
            for iterate in self.iterates
        )

    def _solve_reweighted(self, tolerance: float, max_rounds: int, budget: TimeBudget) -> float:
        return max(
            solve_reweighted(self.program, iterate, self.lam, tolerance, max_rounds, budget)
            for iterate in self.iterates
        )
