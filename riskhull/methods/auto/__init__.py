"""The `auto` method: a blend of several model families, weighted by out-of-fold risk."""

from riskhull.methods.auto.estimator import Auto

__all__ = ["Auto"]
