"""Wavelet fits: validation along the penalty path, and the tasks that solve the served fits."""

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from riskhull.core.serialization import Array, Serializable
from riskhull.core.time_budget import TimeBudget
from riskhull.methods.besov.bases import make_pairwise_basis, make_tensor_basis
from riskhull.methods.besov.options import BesovOptions
from riskhull.methods.besov.screening import screen_effects
from riskhull.methods.besov.solvers.path import PathSolver
from riskhull.methods.besov.solvers.program import Penalty
from riskhull.model_selection.splitters import Split
from riskhull.predictors.ranks import RankTransform
from riskhull.predictors.wavelet import WaveletSum, clip_scores
from riskhull.predictors.wavelet_basis import WaveletBasis
from riskhull.training.data import TrainingData
from riskhull.training.tasks import FitTask

_MAX_VALIDATION_ROWS = 4_000
# The work limit of one basis over all its spins: matrix entries per row, up to a number of rows.
_ENTRIES_PER_ROW, _MAX_COUNTED_ROWS = 5_000, 10_000
# Signal at a fine level shows only after the coarse levels have fitted some noise.
_MIN_PATH_STEPS, _MAX_PATH_STEPS = 6, 20
# Steps to take past the best alpha, since averaging over spins favors smaller penalties.
_EARLY_STOPPING_STEPS = 3
# A basis over its work limit gets a second spin only if its loss is within this ratio of the best.
_MAX_LOSS_RATIO = 1.15


class WaveletFit(Serializable):
    """One of the fits that the served model averages."""

    wavelets: WaveletSum
    gap: float
    """The maximum over classes."""
    norm: float
    """The mean over classes."""


class WaveletTaskResult(Serializable):
    fit: WaveletFit | None = None
    """None if the time budget expired."""


class WaveletTask(FitTask):
    """Fits one basis, on one grid and one subset of rows, for all classes."""

    result_type: ClassVar[type] = WaveletTaskResult

    basis: WaveletBasis
    ranks: RankTransform
    rows: Array
    weights: Array
    penalty: Penalty
    alpha: float
    is_required: bool
    """Solve at least approximately, even after the time budget has expired."""

    def make_solver(self, data: TrainingData) -> PathSolver:
        points = self.ranks(data.X[self.rows])
        return PathSolver(self.basis, points, data.targets[self.rows], self.weights, self.penalty)

    def run(self, data: TrainingData) -> WaveletTaskResult:
        budget = TimeBudget() if self.is_required else data.runtime.budget
        if budget.is_expired or not (solver := self.make_solver(data)).advance_to(
            self.alpha, budget
        ):
            return WaveletTaskResult()
        gap = solver.solve_to_tolerance(data.runtime.budget)
        wavelets = WaveletSum.from_nonzero(self.basis, solver.functions, solver.coefficients)
        norm = float(np.mean([solver.program.norm(iterate.c) for iterate in solver.iterates]))
        return WaveletTaskResult(fit=WaveletFit(wavelets=wavelets, gap=gap, norm=norm))


class ScreenedRows:
    """Training rows, with the rank transform and the screened effects learned from them."""

    def __init__(
        self, data: TrainingData, options: BesovOptions, rows: np.ndarray, rows_per_fit: int
    ) -> None:
        self.data, self.options, self.rows_per_fit = data, options, min(rows_per_fit, len(rows))
        # Shuffled, so that every slice is a random sample.
        self.rows = data.splitter.create_rng("row order").permutation(rows)
        self.weights = data.metric.compute_training_weights(data.y, data.weights)
        sample = self.rows[: 2 * rows_per_fit]
        self.ranks = RankTransform.fit(data.X[sample])
        points = self.ranks(data.X[sample])
        self.effects = screen_effects(points, data.targets[sample], self.weights[sample])

    def make_basis(self, name: str) -> WaveletBasis:
        options, n, d = self.options, self.rows_per_fit, self.data.X.shape[1]
        if name == "daubechies":
            n_levels = options.get_tensor_levels(n, d)
            return make_tensor_basis(d, options.order, n_levels, options.smoothness)
        return make_pairwise_basis(name, self.effects, n, options.levels, options.smoothness)

    def make_task(self, basis: WaveletBasis, index: int, alpha: float = 0.0) -> WaveletTask:
        """Consecutive values of `index` take consecutive spins and slices of the rows."""
        data, n = self.data, self.rows_per_fit
        if spin := index % self.options.get_spin_count(data.n_classes):
            basis = basis.apply_random_spin(
                data.splitter.create_rng("spins", spin), data.X.shape[1]
            )
        rows = self.rows.take(index * n + np.arange(n), mode="wrap")
        return WaveletTask(
            basis=basis,
            ranks=self.ranks,
            rows=rows,
            weights=self.weights[rows],
            penalty=self.options.make_penalty(),
            alpha=alpha,
            is_required=index == 0,
        )


@dataclass(frozen=True)
class Fold:
    """One split, prepared for any basis."""

    training: ScreenedRows
    rows: np.ndarray
    """The validation rows."""
    points: np.ndarray
    """Those rows in the unit cube. In the last fold, the holdout rows follow them."""


def compute_squared_losses(folds: list[Fold], scores: list[np.ndarray]) -> np.ndarray:
    """Weighted losses (..., all rows) of each fold's scores (..., m, k); less noisy than 0-1."""
    rows, training = np.concatenate([fold.rows for fold in folds]), folds[0].training
    parts = [part[..., : len(fold.rows), :] for fold, part in zip(folds, scores, strict=True)]
    residuals = np.concatenate(parts, axis=-2) - training.data.targets[rows].astype(np.float32)
    return np.einsum("...k,...k->...", residuals, residuals) * training.weights[rows]


def validate_bases(
    data: TrainingData,
    options: BesovOptions,
    basis_names: list[str],
    rows_per_fit: int,
    *,
    budget: TimeBudget,
    final_progress: float,
) -> list[ValidationPath]:
    """The path of each basis that scored at least one alpha on every fold within `budget`."""

    def prepare_fold(split: Split) -> Fold | None:
        if budget.is_expired:
            return None
        training = ScreenedRows(data, options, split.train, rows_per_fit)
        n_rows = min(len(split.validation), _MAX_VALIDATION_ROWS, rows_per_fit)
        rng = data.splitter.create_rng("validated rows")
        rows = np.sort(rng.choice(split.validation, n_rows, replace=False))
        X = data.X[rows]
        if data.holdout is not None and split is data.splits[-1]:
            X = np.vstack([X, data.holdout.dense])
        return Fold(training, rows, training.ranks(X))

    folds = [fold for fold in data.runtime.map(prepare_fold, data.splits) if fold is not None]
    if len(folds) < len(data.splits):
        return []
    paths = [ValidationPath(name, folds, rows_per_fit, budget) for name in basis_names]
    max_entries = (
        _ENTRIES_PER_ROW * min(len(data.y), _MAX_COUNTED_ROWS) / (3 if options.p > 1 else 1)
    )
    # Round-robin, so that a time budget limits all bases equally.
    schedule = [
        (spin, path)
        for spin in range(options.get_spin_count(data.n_classes))
        for path in paths
        if spin < max(max_entries // path.n_entries, 2)
    ]
    for step, (spin, path) in enumerate(schedule):
        progress = 0.02 + (final_progress - 0.02) * step / len(schedule)
        data.runtime.progress(progress, f"validating the {path.name} basis")
        is_competitive = path.min_loss <= _MAX_LOSS_RATIO * min(other.min_loss for other in paths)
        if spin == 0:
            path.run_first_spin()
        elif path.alphas and (spin < max_entries // path.n_entries or is_competitive):
            path.add_spin()
    return [path for path in paths if path.alphas]


class ValidationPath:
    """The alphas of one basis. Each is scored on every fold by the same number of spins."""

    def __init__(self, name: str, folds: list[Fold], rows_per_fit: int, budget: TimeBudget) -> None:
        self.name, self.folds, self.rows_per_fit, self.budget = name, folds, rows_per_fit, budget
        self.data, self.options = folds[0].training.data, folds[0].training.options
        self.bases = [fold.training.make_basis(name) for fold in folds]
        self.n_entries = self.data.targets.shape[1] * sum(
            fold.training.rows_per_fit * int(basis.widths.sum())
            for fold, basis in zip(folds, self.bases, strict=True)
        )
        """The cost of one spin, in matrix entries over all folds and classes."""
        self.alphas: list[float] = []
        self.min_loss = math.inf
        """The best validation loss of the first spin."""
        self._score_sums: list[np.ndarray] = []
        self._n_spins = 1

    @property
    def scores(self) -> list[np.ndarray]:
        """For each fold, (alphas, m, k)."""
        return [total / self._n_spins for total in self._score_sums]

    def run_first_spin(self) -> None:
        """Advance all folds along the path together, until the validation loss stops falling."""
        runtime = self.data.runtime
        scorers = runtime.map(partial(_FoldScorer, self, spin=0), range(len(self.folds)))
        scores_per_alpha, losses = [], []
        for alpha in self._get_alpha_grid():
            results = runtime.map(partial(_FoldScorer.compute_scores, alpha=alpha), scorers)
            scores = [result for result in results if result is not None]
            if len(scores) < len(self.folds):
                break
            self.alphas.append(alpha)
            scores_per_alpha.append(scores)
            losses.append(compute_squared_losses(self.folds, scores).sum())
            best = np.argmax(np.array(losses) <= min(losses) * 1.002)
            has_stalled = len(losses) - 1 - best >= _EARLY_STOPPING_STEPS
            if has_stalled and len(losses) >= _MIN_PATH_STEPS and self.options.alphas is None:
                break
        self.min_loss = min(losses, default=math.inf)
        self._score_sums = [np.array(fold) for fold in zip(*scores_per_alpha, strict=True)]

    def add_spin(self) -> None:
        """Average in one more spin, unless the budget expires before every fold has finished."""

        def score_fold(index: int) -> list[np.ndarray | None]:
            scorer = _FoldScorer(self, index, self._n_spins)
            return [scorer.compute_scores(alpha) for alpha in self.alphas]

        results = self.data.runtime.map(score_fold, range(len(self.folds)))
        if all(scores[-1] is not None for scores in results):
            for total, scores in zip(self._score_sums, results, strict=True):
                total += np.array(scores)
            self._n_spins += 1

    def _get_alpha_grid(self) -> list[float]:
        if self.options.alphas is not None:
            return sorted(set(self.options.alphas), reverse=True)
        penalty, n = self.options.make_penalty(), self.rows_per_fit
        max_alpha = penalty.get_initial_lam(n, self.data.targets.shape[1]) / n
        return [max_alpha / penalty.path_ratio**step for step in range(_MAX_PATH_STEPS)]


class _FoldScorer:
    """One fold's solver for one spin, with its basis evaluated at the validation rows."""

    def __init__(self, path: ValidationPath, fold_index: int, spin: int) -> None:
        fold, self.budget, self.solver = path.folds[fold_index], path.budget, None
        # The default alphas are sized for the served fits; fewer rows need larger ones.
        row_ratio = path.rows_per_fit / fold.training.rows_per_fit
        self.alpha_scale = 1.0 if path.options.alphas else math.sqrt(row_ratio)
        if not self.budget.is_expired:
            task = fold.training.make_task(path.bases[fold_index], spin)
            self.solver = task.make_solver(path.data)
            self.matrix = task.basis.build_matrix(fold.points)[:, self.solver.functions]

    def compute_scores(self, alpha: float) -> np.ndarray | None:
        """None once the budget has expired."""
        if self.solver is None or not self.solver.advance_to(alpha * self.alpha_scale, self.budget):
            return None
        return clip_scores(self.matrix @ self.solver.coefficients).astype(np.float32)
