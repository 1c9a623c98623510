"""Bounds on the served model's risk, and on its excess risk over the best candidate.

They are proven on holdout rows (docs/bounds.md). Without a holdout, the excess risk is computed
from the out-of-fold scores and reported as a plug-in estimate.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from riskhull.bounds.base import make_bound, make_iid_assumption
from riskhull.bounds.betting import compute_max_upper_bound, compute_upper_bound
from riskhull.core.result import Bound, Scalar
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import Splitter
from riskhull.numerics.codes import encode_dense

CAP_QUANTILE = 0.95
"""Regression errors are capped at this quantile of the out-of-fold absolute errors."""
_ERROR_QUANTILE = 0.9


@dataclass(frozen=True)
class BoundedLoss:
    """A loss in [0, 1] that does not depend on the holdout rows."""

    costs: np.ndarray | None
    """Indexed by true and then by predicted class. None for regression."""
    scale: float
    """The largest cost, or the absolute error at which the loss is capped."""

    @classmethod
    def from_metric(
        cls, metric: Metric, n_classes: int, error_cap: float | None
    ) -> BoundedLoss | None:
        """Return None for regression without an `error_cap`."""
        if not n_classes:
            return None if error_cap is None else cls(None, error_cap)
        costs = 1 - np.eye(n_classes) if metric.costs is None else np.array(metric.costs)
        return cls(costs, float(costs.max()))

    @property
    def is_zero_one(self) -> bool:
        return self.costs is not None and np.array_equal(self.costs, 1 - np.eye(len(self.costs)))

    def __call__(self, decisions: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Compute the losses (..., n) of `decisions` (..., n)."""
        if self.costs is None:
            return np.minimum(np.abs(decisions - y) / self.scale, 1) ** 2
        return self.costs[y, decisions] / self.scale


@dataclass(frozen=True)
class CertifiedRows:
    """Targets, with the predictions of the served model and of each candidate."""

    y: np.ndarray
    decisions: np.ndarray
    candidate_decisions: np.ndarray | None
    """(M, n)"""
    splitter: Splitter
    is_unseen: bool | None
    """Whether the fit did not use these rows. None if only the user can know."""
    is_dependent: bool = False
    """Whether the rows may be dependent in a way that `splitter` does not describe."""

    def average_by_group(self, values: np.ndarray) -> np.ndarray:
        """Reduce `values` (M, n) to independent observations."""
        if self.splitter.groups is None:
            return values
        groups = encode_dense(self.splitter.groups)
        return np.array([np.bincount(groups, row) for row in values]) / np.bincount(groups)


class _Limit(NamedTuple):
    """The parts of a `Bound` that differ between the bounds of one certificate."""

    name: str
    quantity: str
    value: float
    terms: dict[str, Scalar]
    trivial: float


def compute_certificate(
    rows: CertifiedRows, loss: BoundedLoss | None, confidence: float
) -> list[Bound]:
    """Return the risk bounds, unless the fit used `rows`, followed by the oracle inequality."""
    limits = []
    if rows.is_unseen is not False:
        bound_holdout = _bound_error_quantile if rows.y.dtype.kind == "f" else _bound_error_rate
        limits.append(bound_holdout(rows, confidence))
        if loss is not None and not loss.is_zero_one:
            limits.append(_bound_mean_loss(rows, loss, confidence))
    if loss is not None and rows.candidate_decisions is not None:
        differences = loss(rows.decisions, rows.y) - loss(rows.candidate_decisions, rows.y)
        limits.append(_bound_excess_risk(rows.average_by_group(differences), loss, confidence))
    return [_add_assumptions(limit, rows, confidence) for limit in limits]


def _bound_error_quantile(rows: CertifiedRows, confidence: float) -> _Limit:
    errors = np.abs(rows.decisions - rows.y)
    if (groups := rows.splitter.groups) is not None:
        # One random row from each group gives an independent sample.
        order = rows.splitter.create_rng("certified rows").permutation(len(errors))
        errors = errors[order[np.unique(groups[order], return_index=True)[1]]]
    n = len(errors)
    rank = int(np.searchsorted(scipy.special.bdtr(np.arange(n), n, _ERROR_QUANTILE), confidence))
    value = float(np.sort(errors)[rank]) if rank < n else math.inf
    terms: dict[str, Scalar] = {"rank": rank + 1, "rmse": float(np.sqrt(np.mean(errors**2)))}
    quantity = "The 90% quantile of the served model's absolute error"
    return _Limit("holdout", quantity, value, terms, math.inf)


def _bound_error_rate(rows: CertifiedRows, confidence: float) -> _Limit:
    is_error = rows.decisions != rows.y
    n, n_errors = len(is_error), int(is_error.sum())
    if rows.splitter.groups is not None:
        value = compute_max_upper_bound(rows.average_by_group(is_error[None]), confidence)
    else:  # Clopper-Pearson
        value = (
            float(scipy.special.betaincinv(n_errors + 1, n - n_errors, confidence))
            if n_errors < n
            else 1.0
        )
    terms: dict[str, Scalar] = {"errors": n_errors, "error_rate": n_errors / n}
    return _Limit("holdout", "The served model's true error rate", value, terms, 1)


def _bound_mean_loss(rows: CertifiedRows, loss: BoundedLoss, confidence: float) -> _Limit:
    (losses,) = rows.average_by_group(loss(rows.decisions, rows.y)[None])
    bound, mean = max(compute_upper_bound(losses, confidence), 0.0), float(losses.mean())
    if loss.costs is not None:
        quantity = "The served model's true mean cost"
        terms: dict[str, Scalar] = {"observed": loss.scale * mean}
        return _Limit("mean_cost", quantity, loss.scale * bound, terms, loss.scale)
    quantity = "The served model's true RMSE, with errors capped at `cap`"
    terms = {"observed": loss.scale * mean**0.5, "cap": loss.scale}
    return _Limit("capped_rmse", quantity, loss.scale * bound**0.5, terms, loss.scale)


def _bound_excess_risk(differences: np.ndarray, loss: BoundedLoss, confidence: float) -> _Limit:
    """`differences` (M, groups) is the served model's loss minus each candidate's."""
    scale, risk = loss.scale, "error rate" if loss.is_zero_one else "mean cost"
    cap: dict[str, Scalar] = {}
    if loss.costs is None:
        scale, cap = 1.0, {"cap": loss.scale}
        risk = "mean squared error (capped at `cap` squared, and as a fraction of that)"
    quantity = f"How far the served model's true {risk} can lie above the best scored candidate's"
    value = scale * max(compute_max_upper_bound(differences, confidence), 0.0)
    observed_gap = scale * float(differences.mean(axis=1).max())
    terms = {"candidates": len(differences), "observed_gap": observed_gap, **cap}
    return _Limit("oracle_inequality", quantity, value, terms, scale)


def _add_assumptions(limit: _Limit, rows: CertifiedRows, confidence: float) -> Bound:
    is_independent = rows.splitter.has_independent_groups and not rows.is_dependent
    is_seen = rows.is_unseen is False
    sizes: dict[str, Scalar] = {"rows": len(rows.y)}
    units, weighting = "rows", "on unweighted rows"
    if rows.splitter.groups is not None:
        sizes["groups"] = len(np.unique(rows.splitter.groups))
        units, weighting = "groups", "with each new group counting once"
    return make_bound(
        limit.name,
        f"{limit.quantity}, {weighting}.",
        value=limit.value,
        confidence=confidence,
        guarantee="finite_sample" if is_independent and not is_seen else "plug_in",
        applies_to="validation_models" if is_seen else "served_model",
        assumptions={
            **make_iid_assumption(is_independent, units),
            "These rows were not used to fit or to select the model.": rows.is_unseen,
        },
        terms=sizes | limit.terms,
        trivial=limit.trivial,
    )
