"""`rhm` with `inverse`: estimates theta from the table A and the target A theta + noise."""

from dataclasses import dataclass

import numpy as np

from riskhull.bounds.base import make_bound
from riskhull.core.errors import InputError
from riskhull.core.result import Bound, Curve, Notice
from riskhull.methods.rhm.diagnostics import make_series, make_size_curve, make_spectrum_series
from riskhull.methods.rhm.filters import make_log_indices
from riskhull.methods.rhm.selection import N_CANDIDATES
from riskhull.methods.rhm.spectral_cutoff import SingularSystem
from riskhull.predictors import LinearPredictor
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.column import quote
from riskhull.tables.inference import parse_numbers
from riskhull.tables.table import Table
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import OutOfFoldScores, Selection

_MIN_NOISE_DOF = 10


def make_operator_encoder(table: Table) -> TableEncoder:
    """Pass every column through: constant and index-like columns also belong to the operator."""
    for column in table.columns:
        column.require_single_values()
        is_invalid = np.isnan(parse_numbers(column).values) | (column.storage == "date")
        if is_invalid.any():
            raise InputError(
                f"`inverse` requires numeric values, but {quote(column.name)} holds "
                f"{column.describe_cell(int(is_invalid.argmax()))}. Correct the value, or `ignore` "
                "the column.",
                field="X",
            )
    return TableEncoder.from_numeric_columns(table)


def require_overdetermined(n_rows: int, n_columns: int) -> None:
    """The noise cannot be estimated if the operator can fit the target exactly."""
    if n_rows <= n_columns:
        raise InputError(
            f"The noise can be estimated only from more rows than columns, and the fit has "
            f"{n_rows:,} rows for {n_columns:,} columns. Set `noise_variance`.",
            field="noise_variance",
        )


def estimate_inverse_cost(shape: DataShape) -> ResourceCost:
    """Six singular value decompositions: of all rows, and of each split's training rows."""
    n, d, _ = shape
    rank = min(n, d)
    return ResourceCost(
        shared_bytes=8 * (n * d + 2 * rank * d + 3 * N_CANDIDATES * n),
        thread_bytes=8 * (4 * n * d + 7 * rank * d),
        min_seconds=6 * (n * d * (rank / 5e9 + 1e-8) + rank**3 / 1e9 + rank**2 / 1e7),
    )


@dataclass(frozen=True)
class _Cutoff:
    """The choice of N on some rows, in units of the target's scale."""

    system: SingularSystem
    variance: float
    dof: int | None
    """The degrees of freedom of `variance`; None if it was not estimated."""
    penalty: np.ndarray

    @property
    def criterion(self) -> np.ndarray:
        return self.system.compute_unbiased_risk(self.variance) + self.penalty

    @property
    def size(self) -> int:
        return int(self.criterion.argmin()) + 1


def select_inverse(
    data: TrainingData, *, criterion: str, alpha: float, noise_variance: float | None
) -> Selection:
    """Cut off the operator's singular values at the minimum of the criterion."""
    shift, sqrt_weights = data.y_offset / data.y_scale, np.sqrt(data.weights)
    target = (data.y + shift) * sqrt_weights
    if noise_variance is None:
        require_overdetermined(*data.X.shape)

    def select_cutoff(rows: np.ndarray | slice, fallback: float = 0.0) -> _Cutoff:
        system = SingularSystem.from_operator(data.X[rows] * sqrt_weights[rows, None], target[rows])
        variance, dof = fallback, None
        if noise_variance is not None:
            variance = noise_variance / data.y_scale / data.y_scale
        elif system.residual_dof:
            variance, dof = system.estimate_noise()
        if criterion == "ure":
            return _Cutoff(system, variance, dof, np.zeros(len(system.values)))
        return _Cutoff(system, variance, dof, system.compute_hull_penalty(variance, alpha))

    def compute_scores(X: np.ndarray, cutoff: _Cutoff, sizes: np.ndarray) -> np.ndarray:
        return (cutoff.system.compute_estimates(sizes) @ X.T - shift)[..., None]

    served = select_cutoff(slice(None))
    max_size = min(2 * served.size + 8, len(served.penalty))
    sizes = make_log_indices(max_size, N_CANDIDATES, served.size - 1) + 1

    def validate_split(fold: int) -> np.ndarray:
        data.runtime.progress(0.2 + 0.75 * fold / len(data.splits), "validating")
        split = data.splits[fold]
        cutoff = select_cutoff(split.train, fallback=served.variance)
        return compute_scores(data.X[split.validation], cutoff, np.append(sizes, cutoff.size))

    scores = np.concatenate(data.runtime.map(validate_split, range(len(data.splits))), axis=1)
    (theta,) = served.system.compute_estimates(np.array([served.size]))
    holdout_scores = None
    if data.holdout is not None:
        holdout_scores = compute_scores(data.holdout.dense, served, sizes)
    rows_per_fold = [split.validation for split in data.splits]
    return Selection(
        predictors=[LinearPredictor(coefficients=theta[:, None], intercept=np.array([-shift]))],
        candidates=[{"N": size} for size in sizes.tolist()],
        weights=(sizes == served.size).astype(np.float64),
        out_of_fold=OutOfFoldScores.from_folds(rows_per_fold, scores[:-1], scores[-1]),
        holdout_scores=holdout_scores,
        n_pruned=len(served.penalty) - len(sizes),
        linear_coefficients=(theta, None),
        bounds=[_make_hull_bound(data, served, criterion, alpha)],
        curves=_make_curves(data, served, max_size),
        details={
            "criterion": criterion,
            "inverse": True,
            "approximation": "none",
            "rank": len(served.penalty),
            "condition_number": float(served.system.amplifications[served.size - 1] ** 0.5),
            "noise_variance": served.variance * data.y_scale**2,
            "noise_known": noise_variance is not None,
            "noise_degrees_of_freedom": served.dof,
        },
        notices=_make_notices(served),
    )


def _make_hull_bound(data: TrainingData, cutoff: _Cutoff, criterion: str, alpha: float) -> Bound:
    y_variance, size = data.y_scale**2, cutoff.size
    variances = y_variance * cutoff.variance / cutoff.system.values[:size] ** 2
    return make_bound(
        "inverse_risk_hull",
        "The expected squared distance from `coefficients` to the truth: at most a constant times "
        "the least, over N, of the terms left out plus variance plus penalty, and a small term.",
        value=None,
        guarantee="up_to_constants",
        applies_to="served_model",
        assumptions={
            "The target is the operator times the unknowns, plus independent Gaussian noise.": None,
            "The noise variance is given, not estimated.": cutoff.dof is None,
            "The operator has full column rank.": len(cutoff.penalty) == data.X.shape[1],
            "N minimises the hull, with alpha above 1.": criterion != "ure" and alpha > 1,
        },
        terms={
            "dimension": size,
            "variance": float(variances.sum()),
            "penalty": float(y_variance * cutoff.penalty[size - 1]),
            "first_term_variance": float(variances[0]),
            "alpha": alpha,
        },
    )


def _make_curves(data: TrainingData, cutoff: _Cutoff, max_size: int) -> list[Curve]:
    system, y_variance, size = cutoff.system, data.y_scale**2, cutoff.size
    # Beyond `max_size` the criterion grows so fast that a plot would hide its minimum.
    terms, values = np.arange(1.0, max_size + 1), y_variance * cutoff.criterion[:max_size]
    criterion = make_series("criterion", terms, values, size - 1)
    noise_levels = np.full(len(system.values), max(y_variance * cutoff.variance, 1e-300))
    squares = y_variance * system.projections**2
    spectrum = make_spectrum_series("singular value", system.values, squares, noise_levels)
    return [
        make_size_curve("criterion", "The criterion", "criterion", [criterion], size),
        make_size_curve("spectrum", "The operator's spectrum", "size", spectrum, size, log_y=True),
    ]


def _make_notices(cutoff: _Cutoff) -> list[Notice]:
    if cutoff.dof is None or cutoff.dof >= _MIN_NOISE_DOF:
        return []
    message = (
        f"The noise was estimated from only {cutoff.dof} degrees of freedom, so the cut-off "
        "may be far from the best. Set `noise_variance`, or add rows."
    )
    return [Notice(code="noise_uncertain", message=message)]
