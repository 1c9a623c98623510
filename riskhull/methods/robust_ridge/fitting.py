"""Fits on one design matrix: every lambda on each split, and the selected lambda on all rows."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from riskhull.core.result import Curve, Notice, Scalar, Series
from riskhull.methods.robust_ridge.gibbs import estimate_gibbs_mean
from riskhull.methods.robust_ridge.huber import MIN_SCALE, compute_truncated_losses, fit_huber
from riskhull.methods.robust_ridge.minmax import MinMaxSolver
from riskhull.model_selection.splitters import Split
from riskhull.numerics.ridge import PrincipalAxes, RidgeDesign, WhitenedDesign
from riskhull.training.data import TrainingData

EstimatorName = Literal["minmax", "gibbs", "ridge"]

# The Huber path that the min-max criterion selects from, as multiples of the pilot's threshold.
_PATH_MULTIPLES = np.array([0.35, 0.5, 0.7, 1.0, 1.5, 2.5, 5.0])
# The min-max descent is validated on as many splits as it takes to reach this many rows.
_DESCENT_VALIDATION_ROWS = 4000
_MIN_EFFECTIVE_SAMPLE_SIZE = 20


class Pilot:
    """The adaptive Huber fit that both robust estimators refine. Points are whitened."""

    def __init__(self, design: RidgeDesign, rows: np.ndarray | slice, penalty: float) -> None:
        self.design, self.axes, self.penalty = design, _compute_axes(design, rows), penalty
        self.whitened = WhitenedDesign.from_design(design, self.axes, penalty)
        self._lambdas = np.array([penalty])
        self.dimension = float(self.axes.compute_effective_dimensions(self._lambdas)[0])
        self.huber = fit_huber(design, self.axes, self._lambdas)
        self.point = self.huber.coefficients[:, 0] * self.whitened.roots
        self.scale = float(self.huber.scales[0])
        """The root mean square of the clipped residuals, which is also the radius of Theta."""

    def solve_ridge(self) -> np.ndarray:
        return self.axes.solve_ridge(self.design, self._lambdas)[:, 0] * self.whitened.roots

    def compute_path(self, multiples: np.ndarray) -> np.ndarray:
        """Huber fits at these multiples of the pilot's threshold, followed by plain ridge."""
        fits = fit_huber(
            self.design,
            self.axes,
            np.full(len(multiples), self.penalty),
            thresholds=self.huber.thresholds * multiples,
            start=self.huber.coefficients.repeat(len(multiples), axis=1),
        )
        return np.vstack([fits.coefficients.T * self.whitened.roots, self.solve_ridge()])

    def to_feature_coefficients(self, point: np.ndarray) -> tuple[np.ndarray, float]:
        return self.design.to_feature_coefficients(self.axes.basis @ (point / self.whitened.roots))


@dataclass
class RobustFit:
    """The served point, with its diagnostics."""

    pilot: Pilot
    point: np.ndarray
    details: dict[str, Scalar]
    curves: list[Curve] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


def fit_split(
    design: RidgeDesign, split: Split, lambdas: np.ndarray, estimator: EstimatorName
) -> tuple[np.ndarray, np.ndarray]:
    """Each lambda's coefficients (M, 1 + p) on the design, and its validation scores (M, m).

    The Huber pilot is validated in place of the two estimators that refine it.
    """
    axes = _compute_axes(design, split.train)
    if estimator == "ridge":
        theta = axes.solve_ridge(design, lambdas)
    else:
        theta = fit_huber(design, axes, lambdas).coefficients
    coefficients, validation = (axes.basis @ theta).T, design.A[split.validation]
    return coefficients, coefficients @ validation.T / validation[:, 0]


def _compute_axes(design: RidgeDesign, rows: np.ndarray | slice) -> PrincipalAxes:
    row_mask = np.zeros(len(design.y), dtype=bool)
    row_mask[rows] = True
    return design.compute_axes(row_mask)


def fit_all_rows(
    data: TrainingData, design: RidgeDesign, penalty: float, estimator: EstimatorName
) -> RobustFit:
    """Fit the served model. If the time budget has expired, that is the unrefined pilot."""
    pilot = Pilot(design, slice(None), penalty)
    details: dict[str, Scalar] = {
        "approximation": "none",
        "rank": len(pilot.axes.values),
        "effective_dimension": pilot.dimension,
        "residual_scale": pilot.scale * data.y_scale,
    }
    fit = RobustFit(pilot, pilot.solve_ridge() if estimator == "ridge" else pilot.point, details)
    if estimator == "ridge" or pilot.scale < MIN_SCALE:
        return fit
    if data.runtime.budget.is_expired:
        details["approximation"] = "the Huber pilot alone"
        message = (
            f"`time_budget_s` expired before the `{estimator}` fit; the model is its Huber pilot."
        )
        fit.notices.append(Notice(code="time_budget", message=message))
    elif estimator == "gibbs":
        _refine_by_gibbs(data, fit)
    else:
        _refine_by_minmax(data, fit)
    return fit


def _refine_by_gibbs(data: TrainingData, fit: RobustFit) -> None:
    pilot, rng = fit.pilot, data.splitter.create_rng("gibbs")
    fit.point, size = estimate_gibbs_mean(
        pilot.whitened, pilot.point, pilot.scale, rng, data.runtime
    )
    fit.details["effective_sample_size"] = size
    if size < _MIN_EFFECTIVE_SAMPLE_SIZE:
        message = (
            f"The Gibbs mean has an effective sample size of {size:.0f}, so it is noisy. "
            "Use `estimator=minmax` with this many features."
        )
        fit.notices.append(Notice(code="few_effective_points", message=message))


def _refine_by_minmax(data: TrainingData, fit: RobustFit) -> None:
    """Descend from the best point of the Huber path; keep the result only if it validates."""
    pilot = fit.pilot
    path = pilot.compute_path(_PATH_MULTIPLES)
    solver = MinMaxSolver(pilot.whitened, pilot.point, pilot.scale, starts=path[[0, -1]])
    worst_cases = data.runtime.map(solver.find_worst_case, path)
    values = np.array([case.value for case in worst_cases])
    best = int(values.argmin())
    start = worst_cases[best]
    minimum = start if data.runtime.budget.is_expired else solver.minimize(start)
    has_moved = not np.array_equal(minimum.point, start.point)
    served = minimum if has_moved and _validate_descent(data, pilot, best) else start
    fit.point = served.point
    fit.details["minmax_criterion"] = served.value
    fit.details["minmax_criterion_on_path"] = start.value
    fit.details["minmax_criterion_least"] = minimum.value

    # Plain ridge is the Huber fit whose threshold exceeds every residual.
    max_residual = np.abs(pilot.whitened.compute_residuals(path[-1])).max()
    ridge_multiple = max(max_residual / pilot.huber.thresholds[0], 2 * _PATH_MULTIPLES[-1])
    multiples = np.append(_PATH_MULTIPLES, ridge_multiple)
    curve = Curve(
        name="minmax_criterion",
        title="The min-max criterion along the Huber path, which ends at plain ridge",
        x_label="threshold, as a multiple of the pilot's",
        y_label="worst-case truncated loss difference",
        series=[Series(name="criterion", x=multiples.tolist(), y=values.tolist())],
        log_x=True,
        chosen_x=multiples[best],
    )
    fit.curves.append(curve)


def _validate_descent(data: TrainingData, full_pilot: Pilot, path_index: int) -> bool:
    """Whether descending from this point of the Huber path lowers the validation loss."""
    last = len(_PATH_MULTIPLES) - 1

    def compute_residuals(split: Split) -> np.ndarray:
        """(2, m): after the descent, and before it."""
        pilot = Pilot(full_pilot.design, split.train, full_pilot.penalty)
        if pilot.scale < MIN_SCALE or data.runtime.budget.is_expired:
            return np.zeros((2, 0))
        path = pilot.compute_path(_PATH_MULTIPLES[[0, min(path_index, last)]])
        train, validation = (
            replace(pilot.whitened, Z=pilot.whitened.Z[rows], y=pilot.whitened.y[rows])
            for rows in (split.train, split.validation)
        )
        solver = MinMaxSolver(train, pilot.point, pilot.scale, starts=path[[0, -1]])
        start = solver.find_worst_case(path[1 if path_index <= last else -1])
        return validation.compute_residuals(np.array([solver.minimize(start).point, start.point]))

    n_splits = -(-_DESCENT_VALIDATION_ROWS // len(data.splits[-1].validation))
    residuals = np.hstack(data.runtime.map(compute_residuals, data.splits[-n_splits:]))
    return residuals.shape[1] < 2 or compute_truncated_losses(residuals).sum(axis=1).argmin() == 0
