"""The input of a method."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, Protocol

import numpy as np
from pydantic import Field, PlainValidator

from riskhull.core.runtime import Runtime
from riskhull.core.serialization import Array
from riskhull.metrics import Metric
from riskhull.model_selection.splitters import AnySplitter, Split
from riskhull.preprocessing.base import Feature
from riskhull.preprocessing.features import Features


class _Task(Protocol):
    def run(self, data: TrainingData) -> Any: ...


@dataclass(frozen=True, kw_only=True)
class TrainingData:
    """The training rows of one scenario. Everything but `runtime` is serializable."""

    encoded: Features
    features: list[Feature]
    """Describes each column of `X`."""
    category_columns: list[str] = field(default_factory=list)
    """The source column of each column of `encoded.category_codes`."""
    holdout: Features | None = None
    """Every candidate scores these rows, and nothing may be fitted on them."""
    y: Array
    """Class indices, or (metric.transform_target(target) - y_offset) / y_scale for regression."""
    n_classes: int
    """0 for regression."""
    y_offset: float = 0.0
    y_scale: float = 1.0
    metric: Metric
    weights: Array
    """Positive row weights with mean 1."""
    exposures: Array | None = None
    """With these, `y` is a rate per unit of exposure, and `weights` include the exposure."""
    splitter: AnySplitter
    splits: list[Split]
    n_scenarios: int = 1
    """The number of scenarios in the whole fit."""
    confidence: float = 0.95
    monotone_constraints: Array | None = None
    """(d,) int8: 1 or -1 where the score may only rise or only fall with a feature, else 0."""
    runtime: Annotated[Runtime, PlainValidator(lambda runtime: runtime), Field(exclude=True)] = (
        field(default_factory=Runtime)
    )

    @property
    def X(self) -> np.ndarray:
        """The dense features, (n, d) float64, all finite."""
        return self.encoded.dense

    def run_tasks(
        self, tasks: Sequence[_Task], *, stage: str, span: tuple[float, float] = (0.05, 0.95)
    ) -> list[Any]:
        """Run `tasks` in threads or on other workers. Progress moves through the range `span`."""

        def report_progress(n_finished: int) -> None:
            fraction = n_finished / max(len(tasks), 1)
            self.runtime.progress(span[0] + (span[1] - span[0]) * fraction, stage)

        report_progress(0)
        return self.runtime.execute_tasks(self, tasks, report_progress)

    @property
    def is_regression(self) -> bool:
        return self.n_classes == 0

    @cached_property
    def is_weighted(self) -> bool:
        return bool(np.ptp(self.weights) > 0)

    @cached_property
    def targets(self) -> np.ndarray:
        """The targets of the scores, (n, k): `y`, or one-vs-rest labels of -1 and +1.

        Two classes share one column, which is +1 for class 1.
        """
        if self.is_regression:
            return self.y[:, None]
        positive_classes = np.arange(self.n_classes) if self.n_classes > 2 else np.array([1])
        return np.where(self.y[:, None] == positive_classes, 1.0, -1.0)

    def compute_mean_target(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Compute the (k,) scores of a constant model fitted on `rows`."""
        return np.average(self.targets[rows], axis=0, weights=self.weights[rows])

    def take(self, rows: np.ndarray, *, splits: list[Split], runtime: Runtime) -> TrainingData:
        """Select `rows`. The indices in `splits` refer to that subset."""
        return replace(
            self,
            encoded=self.encoded.take(rows),
            y=self.y[rows],
            weights=self.weights[rows],
            exposures=None if self.exposures is None else self.exposures[rows],
            splitter=self.splitter.take(rows),
            splits=splits,
            runtime=runtime,
        )

    def compute_losses(self, scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Compute the squared or 0-1 losses (..., m) of the `scores` (..., m, k) of `rows`."""
        if self.is_regression:
            return (scores[..., 0] - self.y[rows]) ** 2
        return (predict_class(scores) != self.y[rows]).astype(np.float32)


def predict_class(scores: np.ndarray) -> np.ndarray:
    """Return the class with the highest of `scores` (..., k). A single score >= 0 means class 1."""
    if scores.shape[-1] == 1:
        return (scores[..., 0] >= 0).astype(np.int64)
    return scores.argmax(axis=-1)
