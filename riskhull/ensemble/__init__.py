"""Ensemble weights from the candidates' out-of-fold scores."""
