"""A multilayer perceptron with two hidden SiLU layers, trained with AdamW.

Each input has a learned scale for soft feature selection, as in RealMLP (Holzmüller, Grinsztajn
and Steinwart, 2024). The model is an exponential moving average (EMA) of the weights, so training
can stop at any step. Activations are (units + 1, rows), with a last row of ones for the bias.
"""

from typing import NamedTuple

import numpy as np
from numpy import float32, uint32

from riskhull.core.jit import njit
from riskhull.numerics.hashing import hash_to_uniform
from riskhull.numerics.kernels import exp_negative
from riskhull.numerics.losses import Loss, compute_gradients
from riskhull.numerics.matmul import apply_affine, matmul_transposed

_BETA_1, _BETA_2 = 0.9, 0.97
_WARMUP_STEPS = 10
_INPUT_SCALE_RATE_FACTOR = 3.0
_ONE, _MAX_EXPONENT = float32(1), float32(30)


class MLPParams(NamedTuple):
    """Network and optimizer hyperparameters."""

    width: int = 64
    batch_size: int = 128
    learning_rate: float = 0.01
    weight_decay: float = 0.05
    dropout: float = 0.0


class MLPTrainer:
    """A network in training, with p inputs and k outputs that are initialized to `biases`."""

    def __init__(
        self, p: int, biases: np.ndarray, loss: Loss, params: MLPParams, rng: np.random.Generator
    ) -> None:
        self._loss, self._params, self._rng, self._step_count = loss, params, rng, 0
        width, k = params.width, len(biases)
        self._sizes = p + 1, width, k
        first = rng.standard_normal((width, p + 1), float32) / p**0.5
        first[:, -1] = 0.5 * rng.standard_normal(width)
        second = rng.standard_normal((width, width + 1), float32) * (1.5 / width) ** 0.5
        last = np.column_stack([np.zeros((k, width)), biases])
        initial = np.concatenate([first.ravel(), second.ravel(), last.ravel(), np.ones(p + 1)])
        # Rows: parameters, negative gradients, Adam's two moments, and the EMA.
        self._state = np.zeros((5, len(initial)), float32)
        self._state[0] = self._state[4] = initial

    def train_batches(
        self,
        X: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        rate_factor: float,
        ema_decay: float,
    ) -> None:
        """Take one step per batch of `X` (steps, p + 1, rows), at `rate_factor` times the rate."""
        rate, salt = rate_factor * self._params.learning_rate, self._rng.integers(2**32)
        settings = self._loss, self._params, self._sizes, rate, ema_decay, self._step_count, salt
        _train_batches(self._state, X, y, weights, *settings)
        self._step_count += len(X)

    def get_layers(self) -> list[np.ndarray]:
        """The EMA weights, each (inputs + 1, units)."""
        first, second, last, input_scales = _unflatten_layers(self._state[4].copy(), self._sizes)
        return [(first * input_scales).T, second.T, last.T]


def predict_batch_margins(layers: list[np.ndarray], inputs: np.ndarray) -> np.ndarray:
    """(k, n) margins for `inputs` (p + 1, n). Uses BLAS, so rounding depends on the batch."""
    hidden = _apply_silu(layers[0].T @ inputs)
    hidden = _apply_silu(layers[1][:-1].T @ hidden + layers[1][-1:].T)
    return layers[2][:-1].T @ hidden + layers[2][-1:].T


@njit(nogil=True, cache=True)
def predict_margins(
    inputs: np.ndarray, first: np.ndarray, second: np.ndarray, last: np.ndarray, bias: np.ndarray
) -> np.ndarray:
    """(n, k) margins for `inputs` (n, p), independent of the batch. `last` is (k, width)."""
    hidden = _apply_silu(apply_affine(_apply_silu(apply_affine(inputs, first)), second))
    margins = matmul_transposed(hidden, last)
    for i in range(len(margins)):
        for c in range(len(bias)):
            margins[i, c] += bias[c]
    return margins


@njit(inline="always")
def _apply_sigmoid(z: float32) -> float32:
    return _ONE / (_ONE + exp_negative(min(max(z, -_MAX_EXPONENT), _MAX_EXPONENT)))


@njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
def _apply_silu(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(values.size)
    for i in range(len(flat)):
        flat[i] *= _apply_sigmoid(flat[i])
    return values


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _apply_silu_dropout(flat: np.ndarray, slopes: np.ndarray, dropout: float, salt: int) -> None:
    """Activate `flat` in place, and write the derivatives to `slopes`."""
    rate, scale, key = float32(dropout), float32(1 / (1 - dropout)), uint32(salt)
    for i in range(len(slopes)):
        z = flat[i]
        s = _apply_sigmoid(z)
        mask = scale if hash_to_uniform(uint32(i), key) >= rate else float32(0)
        flat[i], slopes[i] = mask * z * s, mask * s * (_ONE + z * (_ONE - s))


@njit(nogil=True, cache=True)
def _unflatten_layers(flat: np.ndarray, sizes: tuple[int, int, int]) -> tuple:
    p, width, k = sizes
    a, b = width * p, width * (p + width + 1)
    c = b + k * (width + 1)
    first, second = flat[:a].reshape(width, p), flat[a:b].reshape(width, width + 1)
    return first, second, flat[b:c].reshape(k, width + 1), flat[c:]


@njit(nogil=True, cache=True, fastmath=True)
def _multiply_in_place(values: np.ndarray, factors: np.ndarray) -> None:
    for i in range(len(factors)):
        values[i] *= factors[i]


@njit(nogil=True, cache=True, fastmath=True)
def _train_batches(
    state: np.ndarray,
    batches: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    loss: Loss,
    params: MLPParams,
    sizes: tuple[int, int, int],
    rate: float,
    ema_decay: float,
    step_count: int,
    salt: int,
) -> None:
    (p, width, k), n = sizes, batches.shape[2]
    first, second, last, input_scales = _unflatten_layers(state[0], sizes)
    d_first, d_second, d_last, d_input_scales = _unflatten_layers(state[1], sizes)
    hidden, d_hidden = np.ones((2, width + 1, n), float32), np.empty((2, width + 1, n), float32)
    slopes, outputs = np.empty((2, width * n), float32), np.empty((3, k, n), float32)
    scaled_first, size = np.empty((width, p), float32), (width + 1) * n
    for step in range(len(batches)):
        for unit in range(width):
            for j in range(p):
                scaled_first[unit, j] = first[unit, j] * input_scales[j]
        key = (salt + 2 * (step_count + step)) * 2654435761
        np.dot(scaled_first, batches[step], hidden[0, :width])
        _apply_silu_dropout(hidden[0].reshape(size), slopes[0], params.dropout, key)
        np.dot(second, hidden[0], hidden[1, :width])
        _apply_silu_dropout(hidden[1].reshape(size), slopes[1], params.dropout, key + 2654435761)
        np.dot(last, hidden[1], outputs[0])
        compute_gradients(loss, outputs[0], y[step], weights[step], outputs[1], outputs[2])
        np.dot(outputs[1], hidden[1].T, d_last)
        np.dot(last.T, outputs[1], d_hidden[1])
        _multiply_in_place(d_hidden[1].reshape(size), slopes[1])
        np.dot(d_hidden[1, :width], hidden[0].T, d_second)
        np.dot(second.T, d_hidden[1, :width], d_hidden[0])
        _multiply_in_place(d_hidden[0].reshape(size), slopes[0])
        np.dot(d_hidden[0, :width], batches[step].T, d_first)
        d_input_scales.fill(0)
        for unit in range(width):
            for j in range(p):
                d_input_scales[j] += d_first[unit, j] * first[unit, j]
                d_first[unit, j] *= input_scales[j]
        t, n_weights = step_count + step + 1, state.shape[1] - p
        step_size = rate * min(t / _WARMUP_STEPS, 1) * np.sqrt(1 - _BETA_2**t) / (1 - _BETA_1**t)
        decay, ema = rate * params.weight_decay, min(ema_decay, (t - 1) / (t + 4))
        _step_adam(state, 0, n_weights, step_size, decay, ema)
        _step_adam(
            state, n_weights, n_weights + p, step_size * _INPUT_SCALE_RATE_FACTOR, decay, ema
        )


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _step_adam(
    state: np.ndarray, start: int, end: int, rate: float, weight_decay: float, ema_decay: float
) -> None:
    values, gradients, ema = state[0, start:end], state[1, start:end], state[4, start:end]
    m, v = state[2, start:end], state[3, start:end]
    step, shrinkage, ema_rate = float32(rate), float32(1 - weight_decay), float32(1 - ema_decay)
    for i in range(len(values)):
        # The offset keeps the moments of unused weights from becoming subnormal, which is slow.
        gradient = gradients[i] + float32(1e-15)
        m[i] += float32(1 - _BETA_1) * (gradient - m[i])
        v[i] += float32(1 - _BETA_2) * (gradient * gradient - v[i])
        values[i] = shrinkage * values[i] + step * m[i] / (np.sqrt(v[i]) + float32(1e-6))
        ema[i] += ema_rate * (values[i] - ema[i])
