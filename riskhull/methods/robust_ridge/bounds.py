"""The four theorems of Catoni and Audibert's slides, with sample moments plugged in."""

import math
from functools import partial

import numpy as np

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.core.result import Bound
from riskhull.methods.robust_ridge.fitting import EstimatorName, RobustFit
from riskhull.training.data import TrainingData

_EXCESS = "Mean squared error above that of the best fit on the same features"
_PENALIZED = ", the ridge term counting in both."
_N_ASCENT_STEPS = 10


def make_excess_risk_bounds(
    data: TrainingData, fit: RobustFit, estimator: EstimatorName, *, is_fixed: bool
) -> list[Bound]:
    """In the target's squared units. `is_fixed`: neither lambda nor a kernel was selected."""
    pilot, whitened = fit.pilot, fit.pilot.whitened
    Z, leverages, shrinkage = whitened.Z, whitened.leverages, 1 - whitened.penalty
    residuals, penalty = whitened.compute_residuals(fit.point), pilot.penalty
    n, d = Z.shape
    epsilon, squares = 1 - data.confidence, (data.y_scale * residuals) ** 2
    risk, radius = float(squares.mean()), data.y_scale * pilot.scale
    make_plug_in_bound = partial(
        make_bound, guarantee="plug_in", confidence=data.confidence, trivial=data.y_scale**2
    )
    common = {
        **make_iid_assumption(data.splitter.is_iid),
        "Rows have equal weights.": not data.is_weighted,
        "Lambda and the features are fixed in advance, not chosen from the rows.": is_fixed,
    }
    penalty_assumption = {"Lambda is 0, or the intercept is penalised like the rest.": penalty == 0}
    sizes = {"rows": n, "dimension": d, "effective_dimension": pilot.dimension}

    leverage_risk = float(leverages @ squares / leverages.sum())
    weighted = Z * np.sqrt(squares)[:, None]
    moments = weighted.T @ weighted / np.sqrt(np.outer(shrinkage, shrinkage).clip(1e-300)) / n
    worst_risk = float(np.linalg.eigvalsh(moments)[-1])
    log_term = math.log(3 / epsilon)
    ridge = make_plug_in_bound(
        "ridge_excess_risk",
        f"{_EXCESS}, for plain ridge{_PENALIZED}",
        value=(30 * pilot.dimension * leverage_risk + 1000 * log_term * worst_risk) / n,
        applies_to="served_model" if estimator == "ridge" else "idealised_estimator",
        assumptions={
            **common,
            **penalty_assumption,
            "The features have a fourth moment, and their product with the noise a second.": None,
            "The rows exceed a number that the theorem does not give.": None,
        },
        terms={
            **sizes,
            "lambda": penalty,
            "leverage_weighted_risk": leverage_risk,
            "worst_direction_risk": worst_risk,
        },
    )

    B = float(np.einsum("ij,ij,j->i", Z, Z, 1 / shrinkage.clip(1e-300)).max())
    fourth_root = float(np.sqrt(np.mean(residuals**4))) * data.y_scale**2
    rate = (3 * B * d + math.log(2 / epsilon)) / n + (4 * B * d / n) ** 2
    rows_needed = 1280 * B**2 * n * rate
    is_least_squares = estimator == "ridge" and not penalty
    least_squares = make_plug_in_bound(
        "least_squares_excess_risk",
        f"{_EXCESS}, for least squares.",
        value=640 * B * (2 * risk + fourth_root) * rate,
        applies_to="served_model" if is_least_squares else "idealised_estimator",
        assumptions={
            **common,
            "Lambda is 0.": penalty == 0,
            "No row's whitened features have a squared length above B.": None,
            "The noise has a fourth moment.": None,
            "One minus the confidence is at least 2 / n.": epsilon >= 2 / n,
            "The rows exceed `rows_needed`.": n > rows_needed,
        },
        terms={
            **sizes,
            "B": B,
            "risk": risk,
            "root_fourth_moment": fourth_root,
            "rows_needed": rows_needed,
        },
    )

    idealized_assumptions = {
        **common,
        "The noise variance is nowhere above its mean, given the features.": None,
        "The served model is that estimator, with the theorem's alpha and a Theta that is fixed "
        "in advance.": False,
    }
    # Without a penalty the theorem may be applied to the whitened features, whose Q is I.
    q_min, q_max = (pilot.axes.values.min(), pilot.axes.values.max()) if penalty else (1.0, 1.0)
    low, high = q_min + penalty, q_max + penalty
    kurtosis, diameter = estimate_max_fourth_moment(Z), 2 * radius / math.sqrt(low)
    deviation = 576 * kurtosis * (high * d / (low * n)) ** 2 + 48 * math.log(2 / epsilon) / n
    leading_term = 32 * risk * q_max * d / (low * n)
    minmax = make_plug_in_bound(
        "minmax_excess_risk",
        f"{_EXCESS} in Theta, for the exact min-max estimator{_PENALIZED}",
        value=leading_term + (4 * risk + kurtosis * high * diameter**2) * deviation,
        applies_to="idealised_estimator",
        assumptions={
            **idealized_assumptions,
            **penalty_assumption,
            "In no direction is the features' kurtosis above H2^2.": None,
        },
        terms={
            **sizes,
            "lambda": penalty,
            "H1": risk,
            "H2": math.sqrt(kurtosis),
            "q_min": float(q_min),
            "q_max": float(q_max),
            "theta_diameter": diameter,
        },
    )
    H = 2 * radius * float(np.sqrt(leverages.max()))
    rate = (16.6 * d + 12.5 * math.log(2 / epsilon)) / n
    gibbs = make_plug_in_bound(
        "gibbs_excess_risk",
        f"{_EXCESS} in Theta, for the exact Gibbs estimator.",
        value=(2 * math.sqrt(risk) + H) ** 2 * rate,
        applies_to="idealised_estimator",
        assumptions={
            **idealized_assumptions,
            "Lambda is 0.": penalty == 0,
            "Two functions of Theta never differ by more than H.": None,
        },
        terms={**sizes, "sigma": math.sqrt(risk), "H": H, "rate": rate},
    )
    return [ridge, least_squares, minmax, gibbs]


def estimate_max_fourth_moment(Z: np.ndarray) -> float:
    """The maximum over unit vectors v of the mean of <v, z>^4, by two local ascents.

    They start at the longest row and at the axis of highest kurtosis. The mean is convex in v, so
    no step lowers it.
    """
    longest_row = Z[np.einsum("ij,ij->i", Z, Z).argmax()]
    axis = np.arange(Z.shape[1]) == np.einsum("ij,ij,ij,ij->j", Z, Z, Z, Z).argmax()
    directions = np.array([longest_row, axis])
    for _ in range(_N_ASCENT_STEPS):
        projections = directions / np.linalg.norm(directions, axis=1, keepdims=True) @ Z.T
        cubes = projections * projections * projections
        directions = cubes @ Z
    return float(np.mean(cubes * projections, axis=1).max())
