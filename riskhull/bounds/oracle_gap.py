"""A PAC-Bayes bound on the excess error of the candidates' weights. docs/bounds.md derives it."""

import math

import numpy as np
from scipy.special import xlogy

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.core.result import Bound

# Must not depend on the data. A union bound covers the choice among them.
_LAMBDAS = np.array([0.06, 0.2, 0.4, 0.7])


def compute_oracle_gap(
    losses: list[np.ndarray],
    row_weights: list[np.ndarray],
    weights: np.ndarray,
    *,
    n_pruned: int,
    confidence: float,
    rows_independent: bool,
    candidates_independent: bool,
) -> Bound:
    """Bound the gap by paired differences of each split's 0-1 `losses` (M, m)."""
    n_candidates = len(weights) + n_pruned
    kl_divergence = float(xlogy(weights, weights * n_candidates).sum())
    # After pruning, the reference candidate depends on the data, so the union covers them all.
    n_events = len(_LAMBDAS) * (n_candidates if n_pruned else 1)
    complexity = kl_divergence + math.log(n_events / (1 - confidence))
    empirical_terms, n_rows = np.zeros(len(_LAMBDAS)), 0.0
    for split_losses, split_weights in zip(losses, row_weights, strict=True):
        kish_weights = split_weights * split_weights.sum() / (split_weights @ split_weights)
        mean_losses = weights @ split_losses
        wins = (1 - split_losses) @ (kish_weights * mean_losses)
        defeats = split_losses @ (kish_weights * (1 - mean_losses))
        by_reference = -np.outer(wins, np.log1p(-_LAMBDAS)) - np.outer(defeats, np.log1p(_LAMBDAS))
        empirical_terms += by_reference.max(axis=0) / len(losses)
        n_rows += kish_weights.sum() / len(losses)
    bounds = (empirical_terms + complexity) / (_LAMBDAS * n_rows)
    is_unweighted = all(np.ptp(split_weights) == 0 for split_weights in row_weights)
    is_proven = rows_independent and candidates_independent and is_unweighted
    return make_bound(
        "oracle_gap",
        "The weighted mean of the candidates' true error rates minus the best candidate's, "
        "averaged over splits.",
        value=float(np.clip(bounds.min(), 0, 1)),
        confidence=confidence,
        guarantee="finite_sample" if is_proven else "plug_in",
        applies_to="validation_models",
        assumptions={
            **make_iid_assumption(rows_independent),
            "No candidate depends on a validation row, even through the encoder or a median "
            "distance.": candidates_independent,
            "Rows have equal weights.": is_unweighted,
        },
        terms={
            "candidates": n_candidates,
            "splits": len(losses),
            "validation_rows": n_rows,
            "kl_divergence": kl_divergence,
            "lambda": float(_LAMBDAS[bounds.argmin()]),
        },
        trivial=1.0,
    )
