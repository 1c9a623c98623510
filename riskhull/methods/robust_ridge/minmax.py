"""The truncated min-max estimator of Catoni and Audibert's third theorem."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskhull.core.jit import njit
from riskhull.numerics.ridge import WhitenedDesign

# alpha times the squared scale of the residuals.
_KAPPA = 0.3
_NODES, _NODE_WEIGHTS = np.polynomial.hermite_e.hermegauss(5)
_NODE_WEIGHTS = _NODE_WEIGHTS / _NODE_WEIGHTS.sum()
_MAX_STEPS = 12
# Ascent and descent stop when a step is below this fraction of a standard error.
_TOLERANCE = 0.1


@dataclass(frozen=True)
class MinMaxCriterion:
    """The criterion of a point theta1 against an adversary theta2, in whitened coordinates.

    Its curvature is close to 2 alpha in theta1 and to -2 alpha in theta2, in every direction.
    """

    design: WhitenedDesign
    alpha: float
    beta: float

    @cached_property
    def _variances(self) -> np.ndarray:
        return self.design.leverages / self.beta

    def evaluate(
        self, point: np.ndarray, adversaries: np.ndarray, *, wrt_adversaries: bool = True
    ) -> tuple[np.ndarray, np.ndarray]:
        """Values for each of `adversaries` (J, d), and gradients in them or else in `point`."""
        design, alpha = self.design, self.alpha
        residuals = design.compute_residuals(point)
        # The adversaries' residuals, until the next call overwrites them.
        derivatives = design.compute_residuals(adversaries)
        values = _compute_truncated_means(
            residuals, derivatives, self._variances, alpha, _NODES, _NODE_WEIGHTS, wrt_adversaries
        )
        values += alpha * (point**2 - adversaries**2) @ design.penalty
        ridge = 2 * alpha * design.penalty * (-adversaries if wrt_adversaries else point)
        return values, derivatives @ design.Z / len(residuals) + ridge


@dataclass(frozen=True)
class WorstCase:
    """A point of Theta, the criterion's supremum there, and the adversary that attains it."""

    point: np.ndarray
    value: float
    adversary: np.ndarray


class MinMaxSolver:
    """The criterion is unbounded, so Theta is the ball of radius `scale` around the pilot."""

    def __init__(
        self, design: WhitenedDesign, pilot: np.ndarray, scale: float, starts: np.ndarray
    ) -> None:
        """Ascents begin at `starts`: theta1 = theta2 is stationary at the least-squares fit."""
        alpha, n = _KAPPA / scale**2, len(design.y)
        self._criterion = MinMaxCriterion(design, alpha, beta=2 * n * alpha)
        self._pilot, self._scale, self._min_step = pilot, scale, _TOLERANCE * scale / n**0.5
        self._starts = self._project(starts)

    def find_worst_case(self, point: np.ndarray, *extra_starts: np.ndarray) -> WorstCase:
        """The supremum over theta2, by local ascents, at the projection of `point` on Theta."""
        point, adversaries = self._project(point), np.vstack([self._starts, *extra_starts])
        worst = WorstCase(point, -np.inf, point)
        for _ in range(_MAX_STEPS):
            values, gradients = self._criterion.evaluate(point, adversaries)
            if values.max() > worst.value:
                worst = WorstCase(point, float(values.max()), adversaries[values.argmax()])
            moved = self._project(adversaries + gradients / (2 * self._criterion.alpha))
            adversaries = moved[np.linalg.norm(moved - adversaries, axis=1) > self._min_step]
            if not len(adversaries):
                break
        return worst

    def minimize(self, start: WorstCase) -> WorstCase:
        """Bundle method: each step descends against all of the recent worst adversaries."""
        best, adversaries, step_size = start, [start.adversary], 1 / (2 * self._criterion.alpha)
        for _ in range(_MAX_STEPS):
            values, gradients = self._criterion.evaluate(
                best.point, np.array(adversaries), wrt_adversaries=False
            )
            if values.max() > best.value:
                best = WorstCase(best.point, float(values.max()), adversaries[values.argmax()])
            step = step_size * _solve_bundle_dual(values, gradients * step_size**0.5) @ gradients
            if np.linalg.norm(step) <= self._min_step:
                break
            trial = self.find_worst_case(best.point - step, best.adversary)
            adversaries = [*adversaries[-3:], trial.adversary]
            if trial.value < best.value:
                best = trial
            else:
                step_size /= 2
        return best

    def _project(self, points: np.ndarray) -> np.ndarray:
        offsets = points - self._pilot
        distances = np.linalg.norm(offsets, axis=-1, keepdims=True)
        return self._pilot + offsets * self._scale / np.maximum(distances, self._scale)


@njit(nogil=True, cache=True)
def _solve_bundle_dual(values: np.ndarray, gradients: np.ndarray) -> np.ndarray:
    """The weights w on the simplex that maximise w'values - ||w'gradients||^2 / 2.

    This is the dual of minimizing the maximum of several paraboloids of equal curvature.
    """
    weights, gram = np.zeros(len(values)), gradients @ gradients.T
    weights[values.argmax()] = 1
    for _ in range(50):
        derivatives = values - gram @ weights
        up, down = derivatives.argmax(), np.where(weights > 0, derivatives, np.inf).argmin()
        curvature = gram[up, up] + gram[down, down] - 2 * gram[up, down]
        moved = min((derivatives[up] - derivatives[down]) / max(curvature, 1e-100), weights[down])
        weights[up] += moved
        weights[down] -= moved
    return weights


@njit(nogil=True, cache=True, fastmath=True)
def _compute_truncated_means(
    residuals: np.ndarray,
    adversaries: np.ndarray,
    variances: np.ndarray,
    alpha: float,
    nodes: np.ndarray,
    node_weights: np.ndarray,
    wrt_adversaries: bool,
) -> np.ndarray:
    """Also overwrites the residuals in `adversaries` with each row's derivative."""
    means = np.zeros(len(adversaries))
    for j in range(len(adversaries)):
        for i in range(len(residuals)):
            m, v, slope = adversaries[j, i], variances[i], 0.0
            for node in range(len(nodes)):
                u = residuals[i] + np.sqrt(v) * nodes[node]
                w = u * u - m * m - v
                inner = 1 - alpha * w + alpha**2 * (w * w + 4 * m * m * v + 2 * v * v) / 2
                means[j] -= node_weights[node] * np.log(inner)
                change = -m * (1 - alpha * (w - 2 * v)) if wrt_adversaries else u * (1 - alpha * w)
                slope += node_weights[node] * 2 * alpha * change / inner
            adversaries[j, i] = slope
    return means / len(residuals)
