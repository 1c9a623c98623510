"""The `besov` estimator: selects a basis and a penalty, fits them, and reports their bound."""

import math
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.core.options import Task
from riskhull.core.result import Bound, Curve, Notice, Series
from riskhull.ensemble.best_candidate import select_best_candidate
from riskhull.ensemble.exponential_weights import uses_zero_one_loss
from riskhull.methods.besov.bases import REGULARITY
from riskhull.methods.besov.fitting import (
    ScreenedRows,
    WaveletFit,
    compute_squared_losses,
    validate_bases,
)
from riskhull.methods.besov.options import BesovOptions
from riskhull.model_selection.preparation import PreparedTable
from riskhull.pipeline.estimator import Estimator
from riskhull.predictors.linear import LinearPredictor
from riskhull.predictors.wavelet import WaveletPredictor, WaveletSum
from riskhull.predictors.wavelet_basis import COARSE, ONE, SHAPE
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection

# The cost of a fit is superlinear in its rows, so a larger table is fitted in subsets.
_MIN_FIT_ROWS, _MAX_FIT_ROWS = 100, 8_192
_MAX_FIT_ENTRIES = 5_000_000
_MAX_FITS = 256
# Under a time budget: matrix entries of one fit per second, and each stage's fraction of the rest.
_ENTRIES_PER_SECOND = 150_000
_VALIDATION_FRACTION, _FITTING_FRACTION = 0.55, 0.8
_DIAGNOSTIC_ROWS = 2_000


@dataclass(kw_only=True, repr=False, eq=False)
class BesovClassifier(BesovOptions, Estimator):
    """Hinge loss with a wavelet Besov norm, for sharp local changes along a few columns."""

    name: ClassVar[str] = "besov"
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)
    warm_up_options: ClassVar[tuple[dict[str, Any], ...]] = (
        {"spins": 2},
        {"spins": 1, "p": 1.5, "basis": "haar"},
    )

    def infer_defaults(self, prepared: PreparedTable) -> dict[str, Any]:
        return {"spins": self.get_spin_count(len(prepared.target.classes))}

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, d, k = shape
        rows = min(n, _MAX_FIT_ROWS)
        entries = min(rows * self.estimate_width(["hat"], rows, d), _MAX_FIT_ENTRIES)
        return ResourceCost(
            shared_bytes=80 * entries + 80 * n + 48 * rows * d + 2000 * k * min(n, 20_000),
            thread_bytes=70 * entries + 28 * rows * k + 24 * min(rows, 2000) ** 2 + 50 * rows * d,
            min_seconds=1e-6 * rows * d,
        )

    def check_fit(self, prepared: PreparedTable) -> None:
        self.check_norm()
        if self.basis == "daubechies":
            n_features = len(self.fit_encoder(prepared, []).features)
            self.get_basis_names(min(len(prepared.y), _MAX_FIT_ROWS), n_features)

    def select_candidates(self, data: TrainingData) -> Selection:
        n, d = data.X.shape
        basis_names = self.get_basis_names(min(n, _MAX_FIT_ROWS), d)
        rows_per_fit = self._get_rows_per_fit(data, basis_names)
        n_spins = self.get_spin_count(data.n_classes)
        n_fits = min(max(n_spins, math.ceil(n / rows_per_fit)), _MAX_FITS)
        # Validation takes about as long as 12 served fits.
        progress = max(12 / (12 + n_fits), 0.05)
        budget = data.runtime.budget.allocate_fraction(_VALIDATION_FRACTION)
        paths = validate_bases(
            data, self, basis_names, rows_per_fit, budget=budget, final_progress=progress
        )
        if not paths:
            return _select_majority_class(data)

        grid = [(path.name, alpha) for path in paths for alpha in path.alphas]
        scores = [np.concatenate(fold) for fold in zip(*(p.scores for p in paths), strict=True)]
        folds, holdout_scores = paths[0].folds, None
        if data.holdout is not None:
            scores[-1], holdout_scores = np.split(scores[-1], [len(folds[-1].rows)], axis=1)
        losses = compute_squared_losses(folds, scores) if uses_zero_one_loss(data) else None
        best, out_of_fold = select_best_candidate(
            data, [fold.rows for fold in folds], scores, losses=losses
        )

        basis_name, alpha = grid[best]
        training = ScreenedRows(data, self, np.arange(n), rows_per_fit)
        fits = self._fit_served(training, basis_name, alpha, n_fits, progress)
        wavelets = [fit.wavelets for fit in fits]
        gap, norm = max(fit.gap for fit in fits), float(np.mean([fit.norm for fit in fits]))
        bound = self._make_oracle_bound(training, basis_name, alpha, len(fits), gap=gap, norm=norm)
        fixed = {name: getattr(self, name) for name in ("smoothness", "p", "q", "penalty")}
        return Selection(
            predictors=[WaveletPredictor(ranks=training.ranks, sums=wavelets)],
            candidates=[{"basis": b, "alpha": a, **fixed, "spins": n_spins} for b, a in grid],
            weights=(np.arange(len(grid)) == best).astype(float),
            out_of_fold=out_of_fold,
            holdout_scores=holdout_scores,
            bounds=[bound],
            curves=[_make_energy_curve(training, basis_name, wavelets[:n_spins])],
            details={
                "duality_gap": gap,
                "besov_norm": norm,
                "lambda": alpha * rows_per_fit,
                "fits": len(fits),
                "rows_per_fit": rows_per_fit,
                "functions_per_fit": round(np.mean([len(part.functions) for part in wavelets])),
                "approximation": "mean of parts" if rows_per_fit < n else "none",
                "thesis_rates_apply": all(item.status != "fails" for item in bound.assumptions),
            },
            notices=self._make_notices(gap, len(fits), rows_per_fit, n),
        )

    def _get_rows_per_fit(self, data: TrainingData, basis_names: list[str]) -> int:
        n, d = data.X.shape
        width = self.estimate_width(basis_names, min(n, _MAX_FIT_ROWS), d)
        seconds = data.runtime.budget.remaining_seconds
        max_entries = min(_MAX_FIT_ENTRIES, seconds * _ENTRIES_PER_SECOND / data.targets.shape[1])
        return int(min(n, _MAX_FIT_ROWS, max(max_entries / width, _MIN_FIT_ROWS)))

    def _fit_served(
        self, training: ScreenedRows, basis_name: str, alpha: float, n_fits: int, progress: float
    ) -> list[WaveletFit]:
        """If the budget expires, unconverged fits are dropped unless there are no others."""
        basis, data = training.make_basis(basis_name), training.data
        budget = data.runtime.budget.allocate_fraction(_FITTING_FRACTION)
        results = replace(data, runtime=replace(data.runtime, budget=budget)).run_tasks(
            [training.make_task(basis, index, alpha) for index in range(n_fits)],
            stage="fitting wavelets",
            span=(progress, 0.95),
        )
        fits = [result.fit for result in results if result.fit is not None]
        converged = [fit for fit in fits if fit.gap <= self.make_penalty().gap_tolerance]
        return converged if converged and budget.is_expired else fits

    def _make_oracle_bound(
        self,
        training: ScreenedRows,
        basis_name: str,
        alpha: float,
        n_fits: int,
        *,
        gap: float,
        norm: float,
    ) -> Bound:
        """The oracle inequality of Proposition 3.1."""
        data, is_tensor = training.data, basis_name == "daubechies"
        n, d = data.X.shape
        s, u = self.smoothness + d / self.p, self.smoothness + d / 2
        exponent = 2 * u / (2 * u + d)
        # A value in 5% of the rows counts as an atom, which rules out a density.
        sorted_values = np.sort(data.X[:_DIAGNOSTIC_ROWS], axis=0)
        lag = max(len(sorted_values) // 20, 1)
        has_atoms = (sorted_values[lag:] == sorted_values[:-lag]).any()
        return make_bound(
            "besov_oracle",
            "The expected excess hinge risk, against twice the least penalised excess risk over "
            "the Besov space plus a multiple of alpha.",
            value=None,
            guarantee="up_to_constants",
            applies_to="idealised_estimator",
            assumptions={
                **make_iid_assumption(data.splitter.is_iid),
                "The basis is the isotropic tensor Daubechies basis.": is_tensor,
                "The wavelet is smoother than s.": is_tensor and REGULARITY[self.order] > s,
                "The model is one fit on all rows, not a mean over spins or parts.": (
                    n_fits == 1 and training.rows_per_fit == n
                ),
                "There are two classes, and neither rows nor classes are weighted.": (
                    data.n_classes == 2 and not np.ptp(training.weights)
                ),
                "Alpha and the basis are fixed in advance, not chosen by validation.": (
                    self.basis != "auto" and len(set(self.alphas or ())) == 1
                ),
                "The duality gap is within tolerance.": gap <= self.make_penalty().gap_tolerance,
                "Alpha is as large as (3.20) requires.": None,
                "Levels finer than the last would not change the fit.": None,
                "The ranked features have a density that is bounded above and away from 0.": (
                    False if has_atoms else None
                ),
                "Class probabilities are bounded away from 0, 1/2 and 1.": None,
            },
            terms={
                "s": s,
                "u": u,
                "exponent": exponent,
                "alpha": alpha,
                "implied_constant": alpha * training.rows_per_fit**exponent,
                "norm": norm,
                "duality_gap": gap,
            },
        )

    def _make_notices(
        self, gap: float, n_fits: int, rows_per_fit: int, n_rows: int
    ) -> list[Notice]:
        notices = []
        if gap > (tolerance := self.make_penalty().gap_tolerance):
            message = (
                f"The solver stopped at a duality gap of {gap:.2g}, above the tolerance of "
                f"{tolerance:g}. Increase `time_budget_s` or `alphas`."
            )
            notices.append(Notice(code="not_converged", message=message))
        if rows_per_fit < n_rows:
            message = (
                f"The model is the mean of {n_fits} fits, each on {rows_per_fit:,} of {n_rows:,} "
                "rows. Validation averaged fewer fits, so `risk_estimate` may be slightly high."
            )
            notices.append(Notice(code="approximation", message=message))
        return notices


def _make_energy_curve(training: ScreenedRows, basis_name: str, sums: list[WaveletSum]) -> Curve:
    """The variance of each block's scores on a sample of rows, summed by level."""
    rows = training.rows[: min(training.rows_per_fit, _DIAGNOSTIC_ROWS)]
    points = training.ranks(training.data.X[rows])
    energies = np.zeros(max(wavelets.basis.levels.max(initial=0) for wavelets in sums) + 2)
    for wavelets in sums:
        basis = wavelets.basis
        matrix = basis.build_matrix(points)[:, wavelets.functions]
        ends = np.cumsum(np.bincount(basis.find_blocks(wavelets.functions)))
        for block, level, start, end in zip(
            basis.blocks, basis.levels, [0, *ends], ends, strict=False
        ):
            if (block[:, SHAPE] != ONE).any():
                scores = matrix[:, start:end] @ wavelets.coefficients[start:end]
                energies[level - COARSE] += scores.var(axis=0).sum()
    first = 0 if basis_name == "daubechies" else 1
    fractions = energies[first:] / (energies.sum() or 1.0)
    levels = np.arange(first, len(energies)) + COARSE
    return Curve(
        name="energy_by_level",
        title="Energy by wavelet level",
        x_label="level (0 is the coarsest wavelet)",
        y_label="fraction of the energy",
        series=[Series(name=basis_name, x=levels.tolist(), y=fractions.tolist())],
        style="bars",
    )


def _select_majority_class(data: TrainingData) -> Selection:
    """The fallback for a time budget that expires before any candidate is validated."""
    scores = [
        np.tile(data.compute_mean_target(split.train), (1, len(split.validation), 1))
        for split in data.splits
    ]
    _, out_of_fold = select_best_candidate(data, [s.validation for s in data.splits], scores)
    message = (
        "The time budget expired before any wavelet model was validated, so the model predicts "
        "the majority class. Increase `time_budget_s`."
    )
    constant = LinearPredictor.from_constant(data.compute_mean_target(), data.X.shape[1])
    return Selection(
        predictors=[constant],
        holdout_scores=None if data.holdout is None else constant.predict(data.holdout)[None],
        candidates=[{"basis": "constant"}],
        weights=np.ones(1),
        out_of_fold=out_of_fold,
        notices=[Notice(code="time_budget", message=message)],
    )
