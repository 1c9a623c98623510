"""The `robust_ridge` estimator: selects features and a penalty by a truncated validation loss."""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import MAX_GRID, Task
from riskhull.core.result import Hyperparameters
from riskhull.ensemble.best_candidate import select_best_candidate
from riskhull.methods.landmarks import DEFAULT_SCALES, Landmarks, Sigmas
from riskhull.methods.robust_ridge.bounds import make_excess_risk_bounds
from riskhull.methods.robust_ridge.fitting import EstimatorName, fit_all_rows, fit_split
from riskhull.methods.robust_ridge.huber import compute_truncated_losses
from riskhull.model_selection.preparation import PreparedTable
from riskhull.numerics.kernels import KernelName
from riskhull.numerics.ridge import RidgeDesign
from riskhull.pipeline.estimator import Estimator
from riskhull.predictors import LinearPredictor, Predictor
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection

_N_CENTERS = 400
_MAX_KERNEL_ROWS = 150_000
# Multiples of the features' total variance. Descending, so that the strongest penalty wins a tie.
_RELATIVE_LAMBDAS = np.logspace(1, -5, 13)

_Lambda = Annotated[float, Field(ge=0, le=1e12)]


@dataclass(kw_only=True, repr=False, eq=False)
class RobustRidge(Estimator):
    """Ridge regression whose truncated loss withstands heavy-tailed noise."""

    name: ClassVar[str] = "robust_ridge"
    tasks: ClassVar[tuple[Task, ...]] = ("regression",)
    metrics: ClassVar[tuple[str, ...] | None] = ("rmse", "rmsle")
    warm_up_options: ClassVar[tuple[dict[str, Any], ...]] = ({}, {"estimator": "gibbs"})

    estimator: Annotated[
        EstimatorName,
        Field(description="The truncated min-max estimator, the Gibbs estimator, or plain ridge."),
    ] = "minmax"
    lambdas: Annotated[
        Annotated[list[_Lambda], Field(min_length=1, max_length=MAX_GRID)] | None,
        Field(
            description="Ridge penalties to choose from, added to the mean squared error; "
            "0 is least squares. When absent, a grid set by the features' variance."
        ),
    ] = None
    features: Annotated[
        Literal["linear", KernelName],
        Field(description="The encoded columns themselves, or Nystrom features of a kernel."),
    ] = "linear"
    sigmas: Sigmas = None

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, width, _ = shape
        n_designs, n_lambdas = 1, len(self.lambdas or _RELATIVE_LAMBDAS) + 1
        if self.features != "linear":
            width, n_designs = _N_CENTERS, len(self.sigmas or DEFAULT_SCALES)
        rank = min(n, width)
        # Gram matrices, Huber iterations and eigendecompositions.
        seconds = n * rank * (width / 4e9 + n_lambdas / 1e8) + n * n_lambdas / 5e6 + rank**3 / 2e8
        return ResourceCost(
            shared_bytes=8 * n * (3 * width + 7 * n_designs * n_lambdas) + 40 * width * rank,
            thread_bytes=8 * n * (width + 4 * n_lambdas) + 40 * width * rank,
            min_seconds=n_designs * seconds + n * 4e-6,
        )

    def get_max_rows(self) -> int:
        return super().get_max_rows() if self.features == "linear" else _MAX_KERNEL_ROWS

    def check_fit(self, prepared: PreparedTable) -> None:
        if self.sigmas is not None and self.features == "linear":
            raise InputError(
                "`sigmas` requires a kernel, but `features` is `linear`. Set `features` to a "
                "kernel such as `laplace`, or omit `sigmas`.",
                field="sigmas",
            )

    def select_candidates(self, data: TrainingData) -> Selection:
        landmarks, kernel_maps = None, []
        if self.features != "linear":
            landmarks = Landmarks.from_training_data(data, self.features, self.sigmas)
            kernel_maps = [landmarks.make_nystrom_features(s, _N_CENTERS) for s in landmarks.sigmas]
        n_designs = len(kernel_maps) or 1

        def transform(index: int, X: np.ndarray) -> np.ndarray:
            return kernel_maps[index](landmarks.space(X)) if landmarks else X

        @lru_cache(maxsize=1)
        def make_design(index: int) -> RidgeDesign:
            return RidgeDesign.from_features(transform(index, data.X), data.y, data.weights)

        grid: list[tuple[int, float]] = []
        candidates: list[Hyperparameters] = []
        scores, holdout_scores = [], []
        for index in range(n_designs):
            if index and data.runtime.budget.is_expired:
                break
            data.runtime.progress(0.05 + 0.7 * index / n_designs, "validating")
            design = make_design(index)
            lambdas = self._get_lambdas(design)
            validate = partial(fit_split, design, lambdas=lambdas, estimator=self.estimator)
            thetas, fold_scores = zip(*data.runtime.map(validate, data.splits), strict=True)
            scores.append(fold_scores)
            if data.holdout is not None:
                holdout = transform(index, data.holdout.dense)
                for slopes, intercept in map(design.to_feature_coefficients, thetas[-1]):
                    holdout_scores.append(holdout @ slopes + intercept)
            params: Hyperparameters = {"estimator": self.estimator, "features": self.features}
            if landmarks:
                params["sigma"] = landmarks.sigmas[index]
            grid += [(index, penalty) for penalty in lambdas.tolist()]
            candidates += [{**params, "lambda": penalty} for penalty in lambdas.tolist()]

        scores_per_fold = [np.vstack(fold)[..., None] for fold in zip(*scores, strict=True)]
        rows_per_fold = [split.validation for split in data.splits]
        rows = np.concatenate(rows_per_fold)
        residuals = (np.hstack(scores_per_fold)[..., 0] - data.y[rows]) * np.sqrt(
            data.weights[rows]
        )
        best, out_of_fold = select_best_candidate(
            data, rows_per_fold, scores_per_fold, losses=compute_truncated_losses(residuals)
        )

        data.runtime.progress(0.75, "fitting all rows")
        index, penalty = grid[best]
        fit = fit_all_rows(data, make_design(index), penalty, self.estimator)
        slopes, intercept = fit.pilot.to_feature_coefficients(fit.point)
        coefficients, constant = slopes[:, None], np.array([intercept])
        predictors: list[Predictor]
        if landmarks:
            kernel_map = kernel_maps[index].combine_features(coefficients)
            predictors = landmarks.make_predictors(kernel_map, constant)
            if len(data.y) > _N_CENTERS:
                fit.details["approximation"] = f"Nystrom on {_N_CENTERS} centres"
        else:
            predictors = [LinearPredictor(coefficients=coefficients, intercept=constant)]
        is_fixed = not landmarks and len(grid) == 1
        return Selection(
            predictors=predictors,
            candidates=candidates,
            weights=(np.arange(len(grid)) == best).astype(np.float64),
            out_of_fold=out_of_fold,
            holdout_scores=np.array(holdout_scores)[..., None] if holdout_scores else None,
            linear_coefficients=None if landmarks else (slopes, intercept),
            bounds=make_excess_risk_bounds(data, fit, self.estimator, is_fixed=is_fixed),
            curves=fit.curves,
            details=fit.details,
            notices=fit.notices,
        )

    def _get_lambdas(self, design: RidgeDesign) -> np.ndarray:
        if self.lambdas is not None:
            return np.unique(self.lambdas)[::-1]
        variance = np.trace(design.gram[1:, 1:]) / len(design.y)
        return np.unique(np.append(_RELATIVE_LAMBDAS * variance, 0))[::-1]
