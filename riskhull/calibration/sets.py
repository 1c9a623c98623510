"""Prediction sets: the classes whose probability reaches a conformal threshold."""

import math
from typing import Self

import numpy as np

from riskhull.calibration.conformal import (
    ConformalScores,
    compute_conformal_quantile,
    compute_quantile_edges,
)
from riskhull.core.result import Label
from riskhull.core.serialization import Array, Serializable
from riskhull.metrics.evaluation_set import EvaluationSet

_MAX_BANDS, _MIN_BAND_ROWS, _MAX_BANDED_ROWS = 5, 50, 10_000
# The miscoverage allowed, as a multiple of 1 - coverage: in a confidence band, and in a class
# with probability 95% over training sets.
_BAND_MISCOVERAGE, _CLASS_MISCOVERAGE = 1.25, 1.5


class HoldoutProbabilities(Serializable):
    """The served model's results on the holdout rows."""

    labels: Array
    true_probabilities: Array
    max_probabilities: Array


class PredictionSets(Serializable):
    """The sets of Sadinle, Lei and Wasserman (2019), with a threshold for each class."""

    conformal: ConformalScores
    """The negated probability of the true class, labelled by that class."""
    by_band: ConformalScores
    """The same scores, labelled by the band of the row's highest probability."""
    band_edges: Array
    is_class_conditional: bool = True
    """Whether class thresholds apply by default, and include a margin for sampling error."""
    has_ordered_bands: bool = False
    """Whether band thresholds rise with confidence, so that no set grows as the model gets surer.
    False in formats 1 and 2."""
    holdout: HoldoutProbabilities | None = None

    @classmethod
    def fit(cls, probabilities: np.ndarray, rows: EvaluationSet) -> Self:
        """Fit on out-of-fold `probabilities`."""
        scores = -probabilities[np.arange(len(rows)), rows.y]
        sample = rows.sample_indices(_MAX_BANDED_ROWS)
        confidences = probabilities[sample].max(axis=1)
        n_bands = min(max(len(rows) // _MIN_BAND_ROWS, 1), _MAX_BANDS)
        edges = compute_quantile_edges(confidences, n_bands)
        bands = np.searchsorted(edges, confidences)
        return cls(
            conformal=ConformalScores.fit(scores, rows.weights, rows.y),
            by_band=ConformalScores.fit(scores[sample], rows.weights[sample], bands),
            band_edges=edges,
            has_ordered_bands=True,
        )

    def with_holdout(self, probabilities: np.ndarray, y: np.ndarray) -> Self:
        """Sets that also reach the requested coverage on these holdout rows."""
        holdout = HoldoutProbabilities(
            labels=y,
            true_probabilities=np.where(y >= 0, probabilities[np.arange(len(y)), y], 0),
            max_probabilities=probabilities.max(axis=1),
        )
        return self.model_copy(update={"holdout": holdout})

    def compute_set_mask(
        self,
        probabilities: np.ndarray,
        coverage: float,
        classes: list[Label],
        by_class: bool | None,
    ) -> np.ndarray:
        """The (n, classes) mask of each row's set, which includes the most probable class."""
        class_thresholds = self._compute_class_thresholds(coverage, classes, by_class)
        band_thresholds = np.full(len(self.band_edges) + 1, np.inf)
        # Band thresholds keep the misses from concentrating on rows of medium confidence.
        if by_class is not False and (level := 1 - _BAND_MISCOVERAGE * (1 - coverage)) > 0:
            for band in range(len(band_thresholds)):
                if (quantile := self.by_band.get_quantile(level, band)) is not None:
                    band_thresholds[band] = -quantile
        if self.has_ordered_bands:
            band_thresholds = np.minimum.accumulate(band_thresholds[::-1])[::-1]

        def get_thresholds(labels: np.ndarray | slice, confidences: np.ndarray) -> np.ndarray:
            bands = np.searchsorted(self.band_edges, confidences)
            return np.minimum(class_thresholds[labels], band_thresholds[bands])

        confidences = probabilities.max(axis=1, keepdims=True)
        thresholds = get_thresholds(slice(None), confidences)
        if (holdout := self.holdout) is not None:
            required = np.maximum(get_thresholds(holdout.labels, holdout.max_probabilities), 1e-300)
            ratio = compute_conformal_quantile(-holdout.true_probabilities / required, coverage)
            if ratio is not None:
                thresholds = thresholds * min(-ratio * (1 - 1e-12), 1)
        return probabilities >= np.minimum(thresholds, confidences)

    def _compute_class_thresholds(
        self, coverage: float, classes: list[Label], by_class: bool | None
    ) -> np.ndarray:
        conformal = self.conformal
        if by_class:
            for index, label in enumerate(classes):
                conformal.require_quantile(coverage, index, f" of {label!r}")
        fallback = conformal.require_quantile(coverage)
        if not (self.is_class_conditional if by_class is None else by_class):
            return np.full(len(classes), -fallback)
        quantiles = [conformal.get_quantile(coverage, index) for index in range(len(classes))]
        for index, quantile in enumerate(quantiles):
            if quantile is not None and self.is_class_conditional:
                level = _compute_conservative_level(coverage, conformal.count_scores(index))
                quantiles[index] = max(quantile, conformal.require_quantile(level, index))
        # Classes with too few rows for their own quantile are pooled.
        if rare_classes := [index for index, quantile in enumerate(quantiles) if quantile is None]:
            scores = conformal.scores[np.isin(conformal.labels, rare_classes)]
            if (pooled := compute_conformal_quantile(scores, coverage)) is not None:
                fallback = pooled
        return -np.array([fallback if quantile is None else quantile for quantile in quantiles])


def _compute_conservative_level(coverage: float, count: int) -> float:
    """The quantile level at which `count` scores keep within `_CLASS_MISCOVERAGE`."""
    min_coverage = max(1 - _CLASS_MISCOVERAGE * (1 - coverage), 0)
    level = min_coverage + 1.645 * math.sqrt(min_coverage * (1 - min_coverage) / count)
    return max(min(level * count / (count + 1), (count - 0.5) / (count + 1)), 0)
