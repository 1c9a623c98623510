"""Binary classification problems with uniform features, a known Bayes rule and label noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskhull import DyadicClassifier
from tests.support.measurement import time_call, time_call_cpu

_FLIP_PROBABILITY = 0.1

type Classifier = Callable[[np.ndarray], np.ndarray]


def label_jumps(X: np.ndarray) -> np.ndarray:
    return np.searchsorted([0.13, 0.41, 0.45, 0.47, 0.78, 0.81], X[:, 0]) % 2


def label_checkerboard(X: np.ndarray) -> np.ndarray:
    column_index = np.searchsorted([0.29, 0.62, 0.83], X[:, 0])
    return (column_index + np.searchsorted([0.21, 0.57], X[:, 1])) % 2


def label_cosine(X: np.ndarray) -> np.ndarray:
    return (2 * X[:, 1] - 1 > np.cos(10 * (2 * X[:, 0] - 1))).astype(int)


def label_rotated_checkerboard(X: np.ndarray) -> np.ndarray:
    cos, sin = np.cos(np.pi / 6), np.sin(np.pi / 6)
    return label_checkerboard((X - 0.5) @ np.array([[cos, -sin], [sin, cos]]) + 0.5)


def label_mixed(X: np.ndarray) -> np.ndarray:
    """Threshold the sum of a linear term (8 columns), a step (1) and a checkerboard (2)."""
    score = (X[:, 3:11] - 0.5).sum(axis=1) + np.sign(X[:, 2] - 0.3) / 2 + label_checkerboard(X)
    return (score > 0.7).astype(int)


@dataclass(frozen=True)
class BayesRule:
    """A problem on the unit cube whose optimal classifier is `bayes`."""

    bayes: Classifier
    n_rows: int
    n_columns: int
    target_disagreement: float | None = None

    def generate(self, seed: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(seed)
        X = rng.random((self.n_rows, self.n_columns))
        return X, self.bayes(X) ^ (rng.random(self.n_rows) < _FLIP_PROBABILITY)

    def compute_disagreement(self, predict: Classifier) -> float:
        """Return the percentage of test rows on which `predict` differs from the Bayes rule."""
        X = np.random.default_rng(2**32).random((10_000, self.n_columns))
        return 100 * float(np.mean(predict(X) != self.bayes(X)))


RULES = {
    "jumps": BayesRule(label_jumps, 500, 1, 2),
    "checkerboard": BayesRule(label_checkerboard, 500, 2, 8.5),
    "cosine": BayesRule(label_cosine, 500, 2, 9),
    "rotated checkerboard": BayesRule(label_rotated_checkerboard, 500, 2),
    "checkerboard, 6 noise columns": BayesRule(label_checkerboard, 1000, 8, 15),
}


@dataclass(frozen=True)
class Checkerboard:
    """`n_noise` noise columns, then `n_sides` columns that are each cut into `squares` bins."""

    squares: int
    low: float = 0.0
    high: float = 1.0
    n_noise: int = 6
    n_sides: int = 2

    def generate(self, n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return X, the noisy labels and the Bayes labels."""
        rng = np.random.default_rng(seed)
        uniform = rng.random((n_rows, self.n_noise + self.n_sides))
        bayes_labels = (uniform[:, self.n_noise :] * self.squares).astype(int).sum(axis=1) % 2
        y = bayes_labels ^ (rng.random(n_rows) < _FLIP_PROBABILITY)
        return self.low + uniform * (self.high - self.low), y, bayes_labels

    def compute_disagreement(self, predict: Classifier, seed: int) -> float:
        """Return the percentage of test rows on which `predict` differs from the Bayes rule."""
        X, _, bayes_labels = self.generate(20_000, seed)
        return 100 * float(np.mean(predict(X) != bayes_labels))

    def evaluate_dyadic(self, n_rows: int, seed: int) -> tuple[float, int, float, float]:
        """Fit `dyadic`. Return its disagreement, rule count, wall-clock and CPU seconds."""
        X, y, _ = self.generate(n_rows, seed)
        (estimator, cpu_s), wall_s = time_call(time_call_cpu, DyadicClassifier().fit, X, y)
        disagreement = self.compute_disagreement(estimator.predict, seed + 10_000)
        return disagreement, len(estimator.result_.rules or ()), wall_s, cpu_s
