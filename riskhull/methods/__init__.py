"""The methods, each of which combines the shared components with its paper's algorithm."""

from typing import Any

from riskhull.methods.comparison import MethodComparison, create_method
from riskhull.methods.registry import DEFAULT_METHOD, METHODS
from riskhull.pipeline.estimator import Estimator

__all__ = ["DEFAULT_METHOD", "METHODS", "make_estimator"]


def make_estimator(specs: list[dict[str, Any]], options: dict[str, Any]) -> Estimator:
    """Create the estimator for job `options` and `specs`: each a method's `name` and options."""
    if len(specs) > 1:
        return MethodComparison(methods=list(specs), **options)
    return create_method(specs[0], options)
