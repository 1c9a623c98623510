"""Shapley values of one row against background rows, exact or by permutation sampling.

A permutation turns a background row into the explained row one column at a time, and attributes
each change of the output to that column, so the attributions sum exactly. Each background row has
its own permutations, so that errors cancel across the background. Each permutation is also used
in reverse (antithetic sampling), which is exact for interactions of up to two columns. A round is
one such pair for every background row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy

from riskhull.inspection.mixing import MaskFunction

_MAX_EXACT_COLUMNS, _SINGLE_ROUND_COLUMNS = 8, 20
_TARGET_RELATIVE_ERROR = 0.011
_CONTROL_VARIATE_ROUNDS, _MIN_PROBABILITY = 12, 1e-6


@dataclass(frozen=True)
class ShapleyGame:
    """One row to explain, with b background rows and d columns."""

    evaluate: Callable[[np.ndarray, MaskFunction], np.ndarray]
    """The (m,) outputs of m background rows, by index, with the explained row as their donor."""
    background_outputs: np.ndarray
    output: float
    """The explained row's output."""
    differs: np.ndarray
    """(b, d) where a background value differs. Replacing an equal value needs no evaluation."""
    is_probability: bool


def compute_shapley_values(game: ShapleyGame) -> np.ndarray:
    """(d,) values that sum to `output` minus the mean of `background_outputs`."""
    n_background, d = game.differs.shape
    sizes, max_rounds = game.differs.sum(axis=1), _get_max_rounds(d)
    round_cost = 2 * np.maximum(sizes - 1, 0).sum()
    exact_cost = np.maximum(2**sizes - 2, 0).sum() if d <= _MAX_EXACT_COLUMNS else math.inf
    if exact_cost <= 3 * round_cost:
        return _compute_exact_values(game)
    rounds = [_sample_round(game, index) for index in range(min(2, max_rounds))]
    if len(rounds) == 2:
        variance = np.square(rounds[0] - rounds[1]).sum() / 2 / n_background**2
        target = _TARGET_RELATIVE_ERROR**2 * np.square(np.mean(rounds, axis=(0, 1))).sum()
        n_rounds = min(math.ceil(variance / max(target, 1e-9 * variance, 1e-300)), max_rounds)
        if (n_rounds - 2) * round_cost >= 0.75 * exact_cost:
            return _compute_exact_values(game)
        rounds += [_sample_round(game, index) for index in range(2, n_rounds)]
    return np.mean(rounds, axis=(0, 1))


def count_max_evaluations(n_columns: int, n_background: int) -> int:
    """An upper bound on the number of mixed rows that `compute_shapley_values` evaluates."""
    if n_columns <= _MAX_EXACT_COLUMNS:
        return n_background * (2**n_columns + 4 * n_columns)
    return n_background * 2 * n_columns * _get_max_rounds(n_columns)


def _get_max_rounds(d: int) -> int:
    """For small d the limit is so high that the exact sum becomes cheaper first."""
    return max(round((_SINGLE_ROUND_COLUMNS / d) ** 3), 1) if d > _MAX_EXACT_COLUMNS else 2**d


@lru_cache(maxsize=32)
def _draw_permutations(shape: tuple[int, ...], round_index: int) -> tuple[np.ndarray, np.ndarray]:
    """(2, *shape) the column at each step, and the step of each column, in both directions.

    The seed is fixed, so that an explanation is deterministic and independent of its batch.
    """
    orders = np.argsort(np.random.default_rng([round_index, len(shape)]).random(shape), axis=-1)
    orders = np.stack([orders, orders[..., ::-1]])
    return orders, np.argsort(orders, axis=-1)


def _sample_round(game: ShapleyGame, round_index: int) -> np.ndarray:
    """(b, d) the mean attributions of each background row's pair of permutations."""
    orders, ranks = _draw_permutations(game.differs.shape, round_index)
    is_change = np.take_along_axis(game.differs[None], orders, axis=-1)
    n_changed = np.cumsum(is_change, axis=-1)
    # The output after each number of changes. The last change gives the explained row itself.
    outputs = np.full((*orders.shape[:2], orders.shape[2] + 1), game.output)
    outputs[..., 0] = game.background_outputs
    direction, row, step = np.nonzero(is_change & (n_changed < n_changed[..., -1:]))
    if len(step):
        outputs[direction, row, n_changed[direction, row, step]] = game.evaluate(
            row, lambda block: ranks[direction[block], row[block]] <= step[block, None]
        )
    outputs[..., 1:] = np.take_along_axis(outputs, n_changed, axis=-1)
    attributions = _attribute_changes(outputs, ranks)
    if not game.is_probability:
        return attributions

    # Much of the sampling error comes from the logistic link. A surrogate that is additive in the
    # log odds has similar errors and is cheap to sample, so it serves as a control variate.
    logits = scipy.special.logit(outputs.clip(_MIN_PROBABILITY, 1 - _MIN_PROBABILITY))
    effects, initial = _attribute_changes(logits, ranks), logits[0, :, :1]

    def sample_surrogate(orders: np.ndarray, ranks: np.ndarray) -> np.ndarray:
        steps = np.take_along_axis(np.broadcast_to(effects, orders.shape), orders, axis=-1)
        paths = initial + np.cumsum(np.insert(steps, 0, 0, -1), axis=-1)
        return _attribute_changes(scipy.special.expit(paths), ranks)

    permutations = _draw_permutations((_CONTROL_VARIATE_ROUNDS, *effects.shape), round_index)
    expected = sample_surrogate(*permutations).mean(axis=0)
    return attributions - sample_surrogate(orders, ranks) + expected


def _attribute_changes(outputs: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    return np.take_along_axis(np.diff(outputs, axis=-1), ranks, axis=-1).mean(axis=0)


def _compute_exact_values(game: ShapleyGame) -> np.ndarray:
    """Sum over all subsets of columns, each represented as a bit mask."""
    d = game.differs.shape[1]
    subsets, bits = np.arange(2**d), 1 << np.arange(d)
    masks, differing = (subsets[:, None] & bits) > 0, (game.differs @ bits)[:, None]
    outputs = np.full((len(differing), len(subsets)), game.output)
    outputs[:, 0] = game.background_outputs
    is_proper = (subsets & differing == subsets) & (subsets > 0) & (subsets != differing)
    row, subset = np.nonzero(is_proper)
    if len(row):
        outputs[row, subset] = game.evaluate(row, lambda block: masks[subset[block]])
    payoffs = np.take_along_axis(outputs, subsets & differing, axis=1).mean(axis=0)
    weights = np.array([1 / (d * math.comb(d - 1, size)) for size in range(d)] + [0])
    return weights[masks.sum(axis=1)] @ (payoffs[subsets[:, None] | bits] - payoffs[:, None])
