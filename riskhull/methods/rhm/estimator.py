"""The `rhm` estimator: its options, and selection of a kernel projection machine."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from riskhull.core.errors import InputError
from riskhull.core.options import Task
from riskhull.core.result import Hyperparameters, Notice, Scalar
from riskhull.ensemble.exponential_weights import uses_zero_one_loss
from riskhull.methods.landmarks import DEFAULT_SCALES, Landmarks, Sigmas
from riskhull.methods.rhm import inverse as inverse_problem
from riskhull.methods.rhm.diagnostics import RiskHull, make_hull_bounds, make_hull_curves
from riskhull.methods.rhm.eigenbasis import (
    MAX_IN_MEMORY_ROWS,
    KernelDecomposer,
    SequenceModel,
    TargetSummary,
    count_copies,
)
from riskhull.methods.rhm.filters import RIDGES, ProjectionFilters, RidgeFilters
from riskhull.methods.rhm.selection import Criterion, FilterPath, FilterSelector, find_best_path
from riskhull.model_selection.preparation import PreparedTable
from riskhull.model_selection.splitters import Split, Splitter
from riskhull.numerics.kernels import KernelName
from riskhull.pipeline.estimator import Estimator
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import OutOfFoldScores, Selection

_MIN_RANK, _DEFAULT_RANK = 16, 1500
# Limits rows * rank^2, which determines the fit time of a large table.
_MAX_DEFAULT_WORK = 1e12
# Limits one split's validation rows times score columns.
_MAX_VALIDATION_SCORES = 50_000
# With this few rows per class the learning curve is steep, so five folds overestimate the error.
# Such tables get more folds, up to a limit on folds * rows.
_FEW_ROWS_PER_CLASS, _MAX_FOLDS_TIMES_ROWS = 100, 10_000
_KERNEL_OPTIONS = ("filter", "kernel", "sigmas", "margin", "heteroscedastic", "p", "rank")


@dataclass(kw_only=True, repr=False, eq=False)
class RiskHullMachine(Estimator):
    """A kernel projection machine whose size and bandwidth minimise a risk hull.

    With `inverse`, the same principle solves an ill-posed linear system, such as a deconvolution.
    """

    name: ClassVar[str] = "rhm"
    tasks: ClassVar[tuple[Task, ...]] = ("classification", "regression")

    criterion: Annotated[
        Criterion,
        Field(
            description="What the model minimises: the risk hull, the unbiased risk estimate, "
            "a simulated hull, or a penalty set by the slope heuristic."
        ),
    ] = "rhm"
    filter: Annotated[
        Literal["projection", "ridge"],
        Field(description="Keep the first N eigenfunctions, or shrink them all."),
    ] = "projection"
    kernel: Annotated[KernelName, Field(description="The kernel.")] = "laplace"
    sigmas: Sigmas = None
    margin: Annotated[
        Annotated[float, Field(ge=0, lt=1)] | None,
        Field(description="For two classes, a known h: P(a label is correct) = (1 + h) / 2."),
    ] = None
    noise_variance: Annotated[
        Annotated[float, Field(ge=1e-100, le=1e100)] | None,
        Field(
            description="A known noise variance, in the target's squared units; labels count as "
            "-1 and +1. Estimated when absent."
        ),
    ] = None
    heteroscedastic: Annotated[
        bool, Field(description="Let the noise variance change from row to row.")
    ] = False
    alpha: Annotated[
        Annotated[float, Field(gt=0, le=100)] | None,
        Field(
            description="The weight of the hull's penalty: 1 when absent, or 1.1 with `inverse`."
        ),
    ] = None
    p: Annotated[
        float, Field(gt=1, le=2, description="The power of the noise's deviation in that penalty.")
    ] = 1.1
    rank: Annotated[
        Annotated[int, Field(ge=1, le=4000)] | None,
        Field(
            description="A table with more rows than this gets a Nystrom approximation on this "
            f"many centres. At most {_DEFAULT_RANK:,} when absent."
        ),
    ] = None
    inverse: Annotated[
        bool,
        Field(
            description="Take the table as a linear operator A and the target as A theta plus "
            "noise. The result's `coefficients` estimate theta, by cutting off A's singular values."
        ),
    ] = False

    def resolve_options(self) -> Self:
        resolved = super().resolve_options()
        if not resolved.inverse:
            return resolved
        resolved._check_inverse_options()
        # An operator needs all its rows, and they are neither a sample nor duplicates.
        return replace(
            resolved,
            task="regression",
            holdout=resolved.holdout or 0.0,
            validation="random",
            repeated_rows=resolved.repeated_rows or "independent",
        )

    def _check_inverse_options(self) -> None:
        """Reject options that `inverse` would ignore, or that would change the operator."""
        kernel = [n for n in _KERNEL_OPTIONS if getattr(self, n) != getattr(RiskHullMachine, n)]
        encoding = [n for n in ("standardize", "categorical", "text") if getattr(self, n)]
        if kernel:
            name, reason = kernel[0], "it applies only to the kernel machine"
        elif encoding:
            name, reason = encoding[0], "the operator's columns are not transformed"
        elif self.criterion == "slope":
            name, reason = "criterion", "the slope heuristic requires terms of equal variance"
        elif self.task == "classification":
            name, reason = "task", "the target of an inverse problem is numeric"
        else:
            return
        raise InputError(f"Omit `{name}` with `inverse`: {reason}.", field=name)

    def _check_noise_options(self, n_classes: int) -> None:
        name = "noise_variance" if self.margin is None else "margin"
        if self.margin is not None and self.noise_variance is not None:
            message = "`margin` and `noise_variance` both set the noise. Set only one."
        elif self.margin is not None and n_classes != 2:
            message = "`margin` requires exactly two classes. Set `noise_variance` instead."
        elif self.margin is not None and self.heteroscedastic:
            message = "`margin` implies constant noise. Omit `margin` or `heteroscedastic`."
        elif n_classes and (self.noise_variance or 0) > 1:
            message = f"`noise_variance` is at most 1 for labels, got {self.noise_variance:g}."
        elif self.criterion == "slope" and getattr(self, name) is not None:
            message = f"`criterion=slope` estimates the noise level itself. Omit `{name}`."
        else:
            return
        raise InputError(message, field=name)

    def check_fit(self, prepared: PreparedTable) -> None:
        self._check_noise_options(len(prepared.target.classes))
        if not self.inverse:
            return
        if prepared.metric.metric != "rmse":
            raise InputError(
                f"`inverse` supports only `rmse`, got `{prepared.metric.metric}`: predictions must "
                "equal the operator times `coefficients`. Omit `metric` or `inverse`.",
                field="metric",
            )
        inverse_problem.make_operator_encoder(prepared.table)
        if self.noise_variance is None:
            inverse_problem.require_overdetermined(len(prepared.y), len(prepared.table.columns))

    @property
    def _alpha(self) -> float:
        return self.alpha or (1.1 if self.inverse else 1.0)

    def infer_defaults(self, prepared: PreparedTable) -> dict[str, Any]:
        return {"alpha": self._alpha}

    def is_standardized(self) -> bool:
        return not self.inverse and super().is_standardized()

    def is_comparable(self) -> bool:
        return not self.inverse

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        if self.inverse:
            return inverse_problem.estimate_inverse_cost(shape)
        n, d, k = shape
        rank, n_in_memory = self._get_max_rank(n), min(n, MAX_IN_MEMORY_ROWS)
        basis_bytes = len(self.sigmas or DEFAULT_SCALES) * 4 * rank * (n_in_memory + 14 * rank)
        score_bytes = 200 * min(n * k, 5 * _MAX_VALIDATION_SCORES)
        return ResourceCost(
            shared_bytes=basis_bytes + n * (24 * d + 150 + 16 * k) + score_bytes,
            thread_bytes=rank * (8 * n_in_memory + 32 * rank),
            min_seconds=n * (4e-6 + 1e-6 * k),
        )

    def _get_max_rank(self, n: int) -> int:
        return min(n, self.rank or min(_DEFAULT_RANK, int((_MAX_DEFAULT_WORK / n) ** 0.5)))

    def make_splits(self, splitter: Splitter) -> list[Split]:
        n, labels = splitter.n_rows, splitter.labels
        n_classes = 0 if labels is None else len(np.unique(labels))
        if n_classes < 3 or n > _FEW_ROWS_PER_CLASS * n_classes:
            return splitter.make_folds()
        n_folds = int(np.clip(_MAX_FOLDS_TIMES_ROWS // n, 5, 20))
        return splitter.make_folds(n_folds, n_forward_folds=5)

    def fit_encoder(self, prepared: PreparedTable, splits: list[Split]) -> TableEncoder:
        if self.inverse:
            return inverse_problem.make_operator_encoder(prepared.table)
        return super().fit_encoder(prepared, splits)

    def select_candidates(self, data: TrainingData) -> Selection:
        if self.inverse:
            return inverse_problem.select_inverse(
                data,
                criterion=self.criterion,
                alpha=self._alpha,
                noise_variance=self.noise_variance,
            )
        n = len(data.y)
        max_rank = self._get_max_rank(n)
        # A split estimates its noise from half as many terms as it has training rows.
        n_train = min((len(split.train) for split in data.splits), default=1)
        split_rank = max(n_train // 2, 1) if self.filter == "projection" else n_train
        landmarks = Landmarks.from_training_data(data, self.kernel, self.sigmas)
        decomposer, copies = KernelDecomposer(data, landmarks, split_rank), count_copies(data)
        summaries = [
            TargetSummary.from_rows(data, rows, decomposer.sample, copies)
            for rows in (np.arange(n), *(split.train for split in data.splits))
        ]
        return data.runtime.budget.run_at_max_size(
            partial(self._select_at_rank, decomposer, summaries),
            min_size=_MIN_RANK,
            max_size=max_rank,
            exponent=3 if n < 10 * max_rank else 2,
        )

    def _select_at_rank(
        self, decomposer: KernelDecomposer, summaries: list[TargetSummary], rank: int
    ) -> Selection:
        data, landmarks, (all_rows, *train_rows) = decomposer.data, decomposer.landmarks, summaries
        bases, selector = decomposer.compute_bases(rank), self._make_selector(data)
        noise, paths = selector.select([SequenceModel.from_basis(b, all_rows) for b in bases])
        path = find_best_path(paths)
        hull = RiskHull.from_path(data, selector, path, noise)
        validation_rows = [_sample_validation_rows(data, fold) for fold in range(len(data.splits))]

        def validate_fold(fold: int) -> tuple[np.ndarray, np.ndarray]:
            data.runtime.progress(0.8 + 0.15 * fold / len(data.splits), "validating")
            points = landmarks.points[validation_rows[fold]]
            return selector.validate_split(bases, path, fold, train_rows[fold], points)

        results = data.runtime.map(validate_fold, range(len(data.splits)))
        scores, cross_fitted = zip(*results, strict=True)
        out_of_fold = OutOfFoldScores.from_folds(
            validation_rows, np.concatenate(scores, axis=1), np.concatenate(cross_fitted)
        )
        holdout_scores = None
        if data.holdout is not None:
            points = landmarks.space(data.holdout.dense)
            holdout_scores = path.compute_scores(points, path.candidates)

        details: dict[str, Scalar] = {
            "criterion": self.criterion,
            "filter": self.filter,
            "approximation": "none" if rank == len(data.y) else f"Nystrom on {rank:,} centres",
            "rank": len(path.sequence.eigenvalues),
            "effective_dimension": float(path.dimensions[path.best]),
            "noise_variance": noise.variance * data.y_scale**2,
            "noise_known": selector.variance is not None,
            "excess_kurtosis": noise.kurtosis,
        }
        if data.n_classes == 2:
            details["margin"] = (1 - noise.variance) ** 0.5
        notices = []
        if rank < (max_rank := self._get_max_rank(len(data.y))):
            message = f"`time_budget_s` allowed only {rank:,} of {max_rank:,} Nystrom centers."
            notices.append(Notice(code="time_budget", message=message))
        serves_signs = self.margin is not None and uses_zero_one_loss(data)
        features = path.make_features(np.array([path.best]))
        return Selection(
            predictors=landmarks.make_predictors(features, all_rows.intercept),
            candidates=[self._get_hyperparameters(path, index) for index in path.candidates],
            weights=(path.candidates == path.best).astype(np.float64),
            out_of_fold=out_of_fold,
            holdout_scores=holdout_scores,
            n_pruned=sum(len(other.criterion) for other in paths) - len(path.candidates),
            keep_threshold=serves_signs,
            bounds=make_hull_bounds(
                data,
                selector,
                path,
                noise,
                hull,
                out_of_fold=out_of_fold,
                is_kernel_fixed=len(paths) == 1,
                serves_signs=serves_signs,
            ),
            curves=make_hull_curves(data, paths, path, noise, hull),
            details=details,
            notices=notices,
        )

    def _make_selector(self, data: TrainingData) -> FilterSelector:
        variance = None
        if self.margin is not None:
            variance = 1 - self.margin**2
        elif self.noise_variance is not None:
            variance = self.noise_variance / data.y_scale / data.y_scale
        return FilterSelector(
            criterion=self.criterion,
            family=ProjectionFilters if self.filter == "projection" else RidgeFilters,
            alpha=self._alpha,
            p=self.p,
            is_classification=not data.is_regression,
            variance=variance,
            heteroscedastic=self.heteroscedastic,
            create_rng=partial(data.splitter.create_rng, "noise"),
        )

    def _get_hyperparameters(self, path: FilterPath, index: int) -> Hyperparameters:
        if self.filter == "projection":
            return {"kernel": self.kernel, "sigma": path.sigma, "N": int(index) + 1}
        return {"kernel": self.kernel, "sigma": path.sigma, "ridge": float(RIDGES[index])}


def _sample_validation_rows(data: TrainingData, fold: int) -> np.ndarray:
    rows = data.splits[fold].validation
    max_rows = max(_MAX_VALIDATION_SCORES // data.targets.shape[1], 2000)
    if len(rows) <= max_rows:
        return rows
    rng = data.splitter.create_rng("validated rows", fold)
    return np.sort(rng.choice(rows, max_rows, replace=False))
