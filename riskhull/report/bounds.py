"""Describes each bound for the report: what it bounds, and the strength of its guarantee."""

from dataclasses import dataclass

from riskhull.core.options import Task
from riskhull.core.result import Bound, FitResult
from riskhull.report.formatting import format_number, format_percent, format_upper_bound

_SUBJECTS = {
    "served_model": "the served model",
    "validation_models": "the models that were fitted during validation",
    "idealised_estimator": "an idealised estimator, and not this model",
}
_CERTIFICATE_BOUNDS = ("holdout", "capped_rmse", "mean_cost", "oracle_inequality")


@dataclass(frozen=True)
class BoundSummary:
    bound: Bound
    statement: str
    guarantee: str
    """A short tag for the kind of guarantee."""
    scope: str

    @property
    def is_certificate(self) -> bool:
        """Whether it is a non-vacuous bound on the served model's error."""
        bound = self.bound
        is_usable = bound.value is not None and not bound.vacuous
        return (
            is_usable and bound.applies_to == "served_model" and bound.name in _CERTIFICATE_BOUNDS
        )


def summarize_bounds(bounds: list[Bound], task: Task) -> list[BoundSummary]:
    return [
        BoundSummary(
            bound,
            _format_statement(bound, task),
            _classify_guarantee(bound),
            _format_scope(bound),
        )
        for bound in bounds
    ]


def relate_bound_to_estimate(result: FitResult) -> str | None:
    """Explain how the holdout's bound on the error rate relates to the validation estimate."""
    diagnostics = result.diagnostics
    estimates = [diagnostics.risk_estimate, *diagnostics.estimates]
    estimate = next((each for each in estimates if each.metric == "error_rate"), None)
    bound = next((each for each in diagnostics.bounds if each.name == "holdout"), None)
    if estimate is None or bound is None or bound.value is None or bound.vacuous:
        return None
    if not isinstance(observed := bound.terms.get("error_rate"), int | float):
        return None
    text = (
        f"The model got {format_percent(observed)} of the holdout rows wrong, and the bound adds a "
        "margin for chance to that."
    )
    if bound.value >= estimate.value:
        return text
    return (
        f"{text} It is below the estimate of {format_percent(estimate.value)}, because the two "
        "are measured on different rows, and the estimate scores models that were fitted on fewer "
        "rows than this one. Both can be off by chance, so plan with the higher figure."
    )


def _format_statement(bound: Bound, task: Task) -> str:
    cap = format_number(bound.terms.get("cap"))
    quantity = bound.quantity.replace("`cap`", cap).removesuffix(".")
    if bound.value is None:
        reason = "the theorem's constants are unknown"
        if bound.guarantee != "up_to_constants":
            reason = "these rows support no finite bound"
        return f"{quantity}. This has no number, because {reason}."
    value = format_upper_bound(bound.value, as_percent="error rate" in bound.quantity)
    match bound.name, task:
        case "holdout", "regression":
            return (
                f"Nine in ten of the model's errors are at most {value} in size. "
                "This bounds their 90% quantile, and not their average or the RMSE."
            )
        case "holdout", _:
            return f"The model's true error rate is at most {value}."
        case "capped_rmse", _:
            return f"If errors above {cap} count as {cap}, the true RMSE is at most {value}."
        case "mean_cost", _:
            return f"The model's true mean cost is at most {value} a row."
        case "oracle_inequality", "regression":
            return (
                f"If errors above {cap} count as {cap}, the mean squared error lies at most "
                f"{format_upper_bound(bound.value * float(bound.terms['cap'] or 0) ** 2)} "
                "above that of the best candidate."
            )
        case "oracle_inequality", _ if "error rate" in bound.quantity:
            return (
                f"The true error rate lies at most {value.removesuffix('%')} percentage points "
                "above that of the best candidate."
            )
        case "oracle_inequality", _:
            return f"The true mean cost lies at most {value} above that of the best candidate."
    return f"{quantity}. This is at most {value}."


def _classify_guarantee(bound: Bound) -> str:
    if bound.vacuous:
        return "too loose to use"
    if bound.value is None:
        return "theory only"
    is_violated = any(assumption.status == "fails" for assumption in bound.assumptions)
    return "proven" if bound.guarantee == "finite_sample" and not is_violated else "approximate"


def _format_scope(bound: Bound) -> str:
    scope = f"It is about {_SUBJECTS[bound.applies_to]}"
    if bound.confidence is None:
        return f"{scope}, on average over training tables."
    groups = " Each new group counts once." if "groups" in bound.terms else ""
    return f"{scope}, at {100 * bound.confidence:g}% confidence.{groups}"
