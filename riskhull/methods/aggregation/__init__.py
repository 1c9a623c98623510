"""SVMs without offset, combined by exponential weights: chapter 2 of Loustau's thesis."""

from riskhull.methods.aggregation.estimator import SVMAggregation

__all__ = ["SVMAggregation"]
