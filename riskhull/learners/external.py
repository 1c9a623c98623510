"""The family `external`: candidates whose out-of-fold predictions the user supplies."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from riskhull.core.result import Hyperparameters
from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.predictors.external import ExternalPredictor
from riskhull.training.data import TrainingData


class ExternalTask(CandidateTask):
    """Fits nothing: it converts the rows' given predictions to scores."""

    family: ClassVar[str] = "external"

    column: str
    """The entry of `candidate_columns`."""
    predictor: ExternalPredictor

    def get_hyperparameters(self) -> list[Hyperparameters]:
        return [{"family": self.family, "column": self.column}]

    def estimate_seconds(self, data: TrainingData) -> float:
        return 1e-7 * data.targets.size

    def extrapolates_linearly(self, data: TrainingData) -> bool:
        return True

    def split_by_folds(self, data: TrainingData, folds: Sequence[int]) -> list[ExternalTask]:
        return [self.with_params(folds=tuple(folds))]

    def make_refit_task(self, data: TrainingData, results: Sequence[TaskResult]) -> None:
        return None

    def build_predictor(
        self, predictors: Sequence[ExternalPredictor], weights: np.ndarray
    ) -> ExternalPredictor:
        link = self.predictor.link.apply_weight(float(weights[0]))
        return self.predictor.model_copy(update={"link": link})

    def fit(self, data: TrainingData) -> TaskResult:
        scores = self.predictor.predict(data.encoded)
        fits = [(self.predictor, scores[split.validation]) for split in self.get_splits(data)]
        return self.build_result(data, fits)
