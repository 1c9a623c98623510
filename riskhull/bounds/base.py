"""Construction of `Bound` results."""

import math
from typing import Literal

from riskhull.core.result import Assumption, Bound, Scalar

_STATUSES = {True: "holds", False: "fails", None: "unverifiable"}


def make_bound(
    name: str,
    quantity: str,
    *,
    value: float | None,
    guarantee: Literal["finite_sample", "plug_in", "up_to_constants"],
    applies_to: Literal["served_model", "validation_models", "idealised_estimator"],
    assumptions: dict[str, bool | None],
    terms: dict[str, Scalar],
    confidence: float | None = None,
    trivial: float = math.inf,
) -> Bound:
    """`assumptions` maps each statement to True (holds), False (fails) or None (unverifiable).

    The bound is vacuous if `value` is at least `trivial`, or is not finite.
    """
    return Bound(
        name=name,
        quantity=quantity,
        value=_drop_non_finite(value),
        confidence=confidence,
        guarantee=guarantee,
        applies_to=applies_to,
        assumptions=[Assumption(statement=s, status=_STATUSES[v]) for s, v in assumptions.items()],
        terms={key: _drop_non_finite(term) for key, term in terms.items()},
        vacuous=value is not None and not value < trivial,
    )


def make_iid_assumption(plausible: bool, units: str = "rows") -> dict[str, bool | None]:
    """No sample can confirm independence, but groups or timestamps refute it."""
    statement = f"{units.title()} are independent draws from the distribution of new {units}."
    return {statement: None if plausible else False}


def _drop_non_finite(value: Scalar) -> Scalar:
    return None if isinstance(value, float) and not math.isfinite(value) else value
