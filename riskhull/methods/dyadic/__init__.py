"""Readable rules on the best dyadic partition: section 3.4 of Loustau's thesis, after Lecué."""

from riskhull.methods.dyadic.estimator import DyadicClassifier

__all__ = ["DyadicClassifier"]
