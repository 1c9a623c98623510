"""Hinge loss with a wavelet Besov norm: chapter 3 of Loustau's thesis."""

from riskhull.methods.besov.estimator import BesovClassifier

__all__ = ["BesovClassifier"]
