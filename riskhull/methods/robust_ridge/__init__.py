"""Regression under heavy tails, after Catoni and Audibert."""

from riskhull.methods.robust_ridge.estimator import RobustRidge

__all__ = ["RobustRidge"]
