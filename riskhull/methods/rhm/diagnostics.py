"""Bounds and curves: the risk hull of Lemma 4.2, Theorem 4.1 and Remark 4.5."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import betaincinv

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.core.result import Bound, Curve, Series
from riskhull.methods.rhm.filters import ProjectionFilters, make_log_indices
from riskhull.methods.rhm.selection import FilterPath, FilterSelector, Noise
from riskhull.training.data import TrainingData
from riskhull.training.selection import OutOfFoldScores

_HULL_DRAWS = 200
_MAX_CURVE_POINTS = 80
_MIN_MARGIN = 3**-0.5


@dataclass(frozen=True)
class RiskHull:
    """The terms of the hull for each of a path's filters, in the target's squared units."""

    bias: np.ndarray
    variance: np.ndarray
    penalty: np.ndarray
    remainder: float
    constant: float
    noise_level: float
    """eps^2"""

    @classmethod
    def from_path(
        cls, data: TrainingData, selector: FilterSelector, path: FilterPath, noise: Noise
    ) -> RiskHull:
        """Lemma 4.2 leaves its constant open, so it is estimated by simulation."""
        y_variance = data.y_scale**2
        eps_squared = y_variance * noise.variance / path.sequence.rows.total_weight
        penalty = selector.compute_hull_penalty(path.moments, noise)
        draws = selector.simulate_energy(path.sequence, noise, _HULL_DRAWS)
        overshoot = max(float(np.max(draws - penalty, axis=1).mean()), 0.0)
        variance = eps_squared * path.family.sum_terms(path.moments.variances, 2)
        return cls(
            bias=np.maximum(y_variance * path.risk - variance, 0),
            variance=variance,
            penalty=eps_squared * penalty,
            remainder=eps_squared * overshoot,
            constant=selector.alpha * overshoot,
            noise_level=eps_squared,
        )

    @property
    def total(self) -> np.ndarray:
        return self.bias + self.variance + self.penalty + self.remainder


def make_hull_bounds(
    data: TrainingData,
    selector: FilterSelector,
    path: FilterPath,
    noise: Noise,
    hull: RiskHull,
    *,
    out_of_fold: OutOfFoldScores,
    is_kernel_fixed: bool,
    serves_signs: bool,
) -> list[Bound]:
    """The lemma, the theorem and, for two classes, the remark."""
    best = path.best
    assumptions = {
        **make_iid_assumption(data.splitter.is_iid),
        "The noise has the same variance on every row, (4.10).": None,
        "There are no row weights or duplicate rows, and `heteroscedastic` is off.": (
            noise.profile is None
        ),
        "The noise variance is given, not estimated.": selector.variance is not None,
        **_check_noise_kurtosis(data, selector, noise, out_of_fold),
        "The noise energy has an exponential moment, (4.15).": None,
        "The filter is a projection.": isinstance(path.family, ProjectionFilters),
        "The kernel is fixed in advance, not chosen by the criterion.": is_kernel_fixed,
    }
    risk = float(hull.total[best])
    lemma = make_bound(
        "risk_hull",
        "The expected mean squared distance from the scores to the regression function, "
        "at the training rows, for the chosen kernel.",
        value=risk,
        guarantee="plug_in",
        applies_to="served_model",
        assumptions=assumptions,
        terms={
            "dimension": float(path.dimensions[best]),
            "bias": float(hull.bias[best]),
            "variance": float(hull.variance[best]),
            "penalty": float(hull.penalty[best]),
            "remainder": hull.remainder,
            "constant": hull.constant,
            "deviation": float(path.moments.compute_deviation(noise.kurtosis)[best]),
            "alpha": selector.alpha,
            "p": selector.p,
        },
        # The intercept alone is never further from the regression function than from the targets.
        trivial=path.sequence.rows.mean_square * data.y_scale**2,
    )
    penalized = hull.total - hull.remainder
    theorem = make_bound(
        "rhm_oracle",
        "The same distance: at most (1 + B gamma) * oracle_risk + noise_level * (B C / alpha "
        "+ B D / (2 gamma)), for unknown constants B, C and D and any small gamma.",
        value=None,
        guarantee="up_to_constants",
        applies_to="served_model",
        assumptions={**assumptions, "N minimises the hull, (4.16).": selector.criterion == "rhm"},
        terms={
            "oracle_risk": float(penalized.min()),
            "oracle_dimension": float(path.dimensions[penalized.argmin()]),
            "noise_level": hull.noise_level,
            "C": hull.constant,
            "alpha": selector.alpha,
            "p": selector.p,
        },
    )
    if data.n_classes != 2:
        return [lemma, theorem]

    # A wrong sign costs |f_eta| in error rate and at least f_eta^2 in squared distance.
    margin = math.sqrt(1 - noise.variance)
    any_margin_bound, constant_margin_bound = math.sqrt(risk), risk / margin if margin else math.inf
    tightest = min(any_margin_bound, constant_margin_bound)
    remark = make_bound(
        "excess_error_rate",
        "The expected error rate of the scores' signs above the Bayes rule's, at the training "
        "rows' features.",
        value=any_margin_bound if selector.variance is None else tightest,
        guarantee="plug_in",
        applies_to="served_model" if serves_signs else "idealised_estimator",
        assumptions=assumptions,
        terms={
            "squared_risk": risk,
            "margin": margin,
            "for_any_margin": any_margin_bound,
            "for_constant_margin": constant_margin_bound,
        },
        # The error rate of random guessing.
        trivial=0.5,
    )
    return [lemma, theorem, remark]


def _check_noise_kurtosis(
    data: TrainingData, selector: FilterSelector, noise: Noise, out_of_fold: OutOfFoldScores
) -> dict[str, bool | None]:
    """The lemma needs noise whose kurtosis is at least a Gaussian's."""
    if data.is_regression:
        # A sample kurtosis within two standard errors of a Gaussian's is inconclusive.
        is_inconclusive = abs(noise.kurtosis) < 2 * math.sqrt(24 / len(noise.support))
        statement = "The noise's kurtosis, judged by the residuals, is at least a Gaussian's."
        return {statement: None if is_inconclusive else noise.kurtosis > 0}
    statement = "There are two classes, and the margin h, given or estimated, is 1/sqrt(3) or more."
    if data.n_classes > 2 or 1 - noise.variance < _MIN_MARGIN**2:
        return {statement: False}
    # The Bayes error is (1 - h) / 2, so only a low validation error can confirm a margin.
    losses = data.compute_losses(out_of_fold.cross_fitted, out_of_fold.rows)
    n_groups = len(np.unique(data.splitter.get_group_indices()[out_of_fold.rows]))
    n_errors = n_groups * float(losses.mean())
    max_error_rate = betaincinv(n_errors + 1, n_groups - n_errors, data.confidence)
    return {statement: True if max_error_rate <= (1 - _MIN_MARGIN) / 2 else None}


def make_hull_curves(
    data: TrainingData, paths: list[FilterPath], selected: FilterPath, noise: Noise, hull: RiskHull
) -> list[Curve]:
    """The criterion for each bandwidth, and the hull and spectrum of the selected one."""
    sequence, sizes, best = selected.sequence, selected.dimensions, selected.best
    criteria = [
        make_series(f"sigma = {p.sigma:.3g}", p.dimensions, data.y_scale**2 * p.criterion, p.best)
        for p in paths
    ]
    hulls = [
        make_series("risk hull", sizes, hull.total, best),
        make_series("estimated risk", sizes, hull.bias + hull.variance, best),
    ]
    noise_levels = noise.variance / sequence.rows.total_weight * selected.moments.variances
    spectrum = make_spectrum_series(
        "eigenvalue", sequence.eigenvalues, sequence.squares, noise_levels
    )
    make_curve = partial(make_size_curve, size=sizes[best])
    return [
        make_curve("criterion", "The criterion, for each bandwidth", "criterion", criteria),
        make_curve("risk_hull", "The risk hull", "squared distance to the truth", hulls),
        make_curve("spectrum", "The kernel's spectrum", "size", spectrum, log_y=True),
    ]


def make_size_curve(
    name: str, title: str, y_label: str, series: list[Series], size: float, log_y: bool = False
) -> Curve:
    """A plot against the number of terms N, with the selected `size` marked."""
    return Curve(
        name=name,
        title=title,
        x_label="terms N",
        y_label=y_label,
        series=series,
        log_x=True,
        log_y=log_y,
        chosen_x=size,
    )


def make_spectrum_series(
    name: str, spectrum: np.ndarray, squares: np.ndarray, noise_levels: np.ndarray
) -> list[Series]:
    terms = np.arange(1.0, len(spectrum) + 1)
    return [
        make_series(name, terms, spectrum),
        make_series("squared coefficient", terms, np.maximum(squares, 1e-3 * noise_levels)),
        make_series("noise level", terms, noise_levels),
    ]


def make_series(name: str, x: np.ndarray, y: np.ndarray, required: int = 0) -> Series:
    """Long series are subsampled on a log scale, keeping the point at index `required`."""
    if len(x) > _MAX_CURVE_POINTS:
        indices = make_log_indices(len(x), _MAX_CURVE_POINTS, required)
        x, y = x[indices], y[indices]
    return Series(name=name, x=x.tolist(), y=y.tolist())
