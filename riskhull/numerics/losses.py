"""Training losses. Margins are (k, n) float32: values, log values under a log link, or logits."""

from typing import NamedTuple, Self

import numpy as np
import scipy  # Its submodules load on first use, which keeps them out of a prediction.
from numpy import float32

from riskhull.core.jit import njit
from riskhull.numerics.kernels import exp_negative

SQUARED, LOGISTIC, SOFTMAX, POISSON, PINBALL = range(5)

_MAX_EXPONENT, _MIN_HESSIAN = float32(30), float32(1e-6)
_ZERO, _ONE = float32(0), float32(1)


class Loss(NamedTuple):
    """A loss function; `kind` is one of this module's constants."""

    kind: int
    quantile: float = 0.5
    smoothing: float = 0.0
    """The pinball loss is quadratic for absolute residuals below this value."""
    power: float = 1.0
    """The Tweedie variance power of the `POISSON` loss, which has a log link."""

    def with_smoothing(self, margins: np.ndarray, y: np.ndarray) -> Self:
        """Set `smoothing` to a fifth of the winsorized mean absolute residual."""
        if self.kind != PINBALL:
            return self
        errors = np.abs(y - margins[0])[:: 1 + len(y) // 2000]
        mean_error = np.minimum(errors, np.sort(errors)[len(errors) * 19 // 20] or np.inf).mean()
        return self._replace(smoothing=0.2 * float(mean_error) + 1e-9)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def compute_gradients(
    loss: Loss,
    margins: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    gradients: np.ndarray,
    hessians: np.ndarray,
) -> None:
    """Write the weighted loss's negative gradients and its hessians, for `len(y)` rows.

    For the pinball loss, the hessian is that of its quadratic majorizer.
    """
    n, f, g, h = len(y), margins[0], gradients[0], hessians[0]
    if loss.kind == SQUARED:
        for i in range(n):
            g[i], h[i] = weights[i] * (y[i] - f[i]), weights[i]
    elif loss.kind == LOGISTIC:
        for i in range(n):
            odds = exp_negative(min(abs(f[i]), _MAX_EXPONENT))
            p_min = odds / (_ONE + odds)
            g[i] = weights[i] * (y[i] - (_ONE - p_min if f[i] > 0 else p_min))
            h[i] = weights[i] * max(p_min * (_ONE - p_min), _MIN_HESSIAN)
    elif loss.kind == POISSON:
        for i in range(n):
            mean = exp_negative(min(max(-f[i], -_MAX_EXPONENT), _MAX_EXPONENT))
            # With the exact hessian, a Newton step overshoots when y is far above the mean.
            g[i], h[i] = weights[i] * (y[i] - mean), weights[i] * max(mean, (mean + y[i]) / 2)
        exponent = float32(loss.power - 1)
        for i in range(n if exponent else 0):
            factor = exp_negative(exponent * min(max(f[i], -_MAX_EXPONENT), _MAX_EXPONENT))
            g[i], h[i] = g[i] * factor, h[i] * factor
    elif loss.kind == PINBALL:
        smoothing, skew = float32(loss.smoothing), float32(2 * loss.quantile - 1)
        for i in range(n):
            error = max(abs(y[i] - f[i]), smoothing)
            g[i], h[i] = weights[i] * ((y[i] - f[i]) / error + skew), weights[i] * smoothing / error
            g[i] *= smoothing
    else:
        _compute_softmax(margins, gradients, n)
        for c in range(len(margins)):
            g, h, label = gradients[c], hessians[c], float32(c)
            for i in range(n):
                h[i] = weights[i] * max(g[i] * (_ONE - g[i]), _MIN_HESSIAN)
                g[i] = weights[i] * ((_ONE if y[i] == label else _ZERO) - g[i])


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _compute_softmax(margins: np.ndarray, out: np.ndarray, n: int) -> None:
    maximum, total = np.full(n, float32(-1e30)), np.zeros(n, float32)
    for c in range(len(margins)):
        f = margins[c]
        for i in range(n):
            maximum[i] = max(maximum[i], f[i])
    for c in range(len(margins)):
        f, p = margins[c], out[c]
        for i in range(n):
            p[i] = exp_negative(min(maximum[i] - f[i], _MAX_EXPONENT))
            total[i] += p[i]
    for c in range(len(margins)):
        p = out[c]
        for i in range(n):
            p[i] /= total[i]


def compute_total_loss(
    loss: Loss, margins: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> float:
    """The weighted sum of the row losses. It is 0 for perfect predictions."""
    f = margins[0]
    if loss.kind == SQUARED:
        losses = (y - f) ** 2
    elif loss.kind == LOGISTIC:
        losses = np.maximum(f * (1 - 2 * y), 0) + np.log1p(np.exp(-np.abs(f)))
    elif loss.kind == POISSON and loss.power != 1:
        means, power = np.exp(np.clip(f, -_MAX_EXPONENT, _MAX_EXPONENT), dtype=float), loss.power
        values, boxcox = np.maximum(y, 1e-30, dtype=float), scipy.special.boxcox
        losses = boxcox(means, 2 - power) - boxcox(values, 2 - power)
        losses -= y * (boxcox(means, 1 - power) - boxcox(values, 1 - power))
    elif loss.kind == POISSON:
        losses = np.exp(np.minimum(f, _MAX_EXPONENT)) - y * (1 + f - np.log(np.maximum(y, 1e-30)))
    elif loss.kind == PINBALL:
        losses = np.maximum(loss.quantile * (y - f), (loss.quantile - 1) * (y - f))
    else:
        logits = margins - margins.max(axis=0)
        losses = np.log(np.exp(logits).sum(axis=0)) - logits[y.astype(np.intp), np.arange(len(y))]
    return float(losses @ weights)


def fit_constant(loss: Loss, y: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    """The (k,) margins of the best constant model. Class counts are smoothed by half a row."""
    y, weights = y.astype(np.float64), weights.astype(np.float64)
    if loss.kind == PINBALL:
        return np.array([np.quantile(y, loss.quantile, weights=weights, method="inverted_cdf")])
    if loss.kind in (SQUARED, POISSON):
        mean = np.average(y, weights=weights)
        return np.array([mean if loss.kind == SQUARED else np.log(max(mean, 1e-6))])
    logs = np.log(np.bincount(y.astype(np.intp), weights, max(k, 2)) + 0.5 * weights.mean())
    return logs - logs.mean() if k > 1 else logs[1:] - logs[0]
