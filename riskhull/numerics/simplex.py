"""Quadratic minimization on the probability simplex."""

import numpy as np
from scipy.optimize import nnls


def minimize_on_simplex(Q: np.ndarray) -> np.ndarray:
    """The non-negative weights with sum 1 that minimize w'Qw, for positive definite `Q`."""
    U = np.linalg.cholesky(Q / Q.diagonal().min()).T
    # The objective is homogeneous, so any penalty on (sum w - 1)^2 only rescales the solution.
    weights, _ = nnls(np.vstack([U, np.ones(len(Q))]), np.r_[np.zeros(len(Q)), 1.0])
    return weights / weights.sum()
