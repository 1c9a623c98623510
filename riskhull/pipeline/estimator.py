"""The scikit-learn interface of every method."""

import inspect
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from riskhull.core.options import Task, format_parameters_section
from riskhull.core.runtime import Runtime, limit_blas_threads
from riskhull.core.time_budget import TimeBudget
from riskhull.model_selection.preparation import PreparedTable
from riskhull.pipeline.assembly import assemble_outputs
from riskhull.pipeline.experiment import run_experiment
from riskhull.pipeline.forecast import run_forecast
from riskhull.pipeline.method import Method
from riskhull.pipeline.planning import FitPlan, make_plan
from riskhull.pipeline.request import resolve_request
from riskhull.schema.schema import Schema
from riskhull.tables.column import Column
from riskhull.tables.table import Table

# The fraction of a time budget that is reserved for diagnostics and saving. `holdout` adds to it.
_RESERVED_TIME_FRACTION = 0.05
_FITTED_ATTRIBUTES = (
    "result_",
    "model_",
    "out_of_fold_",
    "classes_",
    "n_features_in_",
    "feature_names_in_",
)
_ATTRIBUTES = """Attributes
----------
result_ : FitResult
    The selected candidates and the diagnostics. The same object as a job's `result`.
model_ : Model
    The fitted model, which also gives intervals, sets and explanations, and can be saved.
out_of_fold_ : OutOfFoldPredictions
    Predictions for the validation rows, from models that were not trained on them.
classes_ : ndarray
    The sorted labels as they occur in y, for classification.
n_features_in_ : int
    The number of columns in X.
feature_names_in_ : ndarray
    Their names, if X was a data frame."""


@dataclass(kw_only=True, repr=False, eq=False)
class Estimator(Method, BaseEstimator):
    """After `fit`, `result_` holds the report and `model_` the model."""

    summary: ClassVar[str]
    """The class's own docstring, without the generated sections."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls.summary = inspect.cleandoc(cls.__doc__ or "")
        cls.__doc__ = f"{cls.summary}\n\n{format_parameters_section(cls)}\n\n{_ATTRIBUTES}"

    def plan(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        runtime: Runtime | None = None,
        schema: Schema | None = None,
    ) -> FitPlan:
        """Validate the inputs and options without fitting. The parameters are those of `fit`."""
        method, runtime = self.resolve_options(), runtime or Runtime()
        return make_plan(method, X, y, sample_weight, runtime, detect=False, schema=schema)

    def get_request(self, plan: FitPlan) -> dict[str, Any]:
        """Return every option with the value that `plan` uses, as `model_.request` does."""
        return resolve_request(self.resolve_options(), plan)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        runtime: Runtime | None = None,
        schema: Schema | None = None,
    ) -> Self:
        """Choose and fit a model, and estimate its error.

        Parameters
        ----------
        X : data frame, table, array, records or rows
            The training rows. Values may be numbers, categories, dates, text or missing.
        y : array-like
            The target of each row.
        sample_weight : array-like, optional
            A non-negative weight for each row.
        runtime : Runtime, optional
            Limits on threads and memory.
        schema : Schema, optional
            An earlier model's `encoder.input_schema`, whose columns keep their types and formats.

        Returns
        -------
        self

        Raises
        ------
        InputError
            If the table or an option cannot be used. The message names the cause.
        """
        runtime = runtime or Runtime()
        for name in _FITTED_ATTRIBUTES:
            self.__dict__.pop(name, None)
        if len(getattr(y, "shape", ())) == 2:
            y = column_or_1d(y, warn=True)
        method = self.resolve_options()
        if method.time_budget_s is not None:
            reserved = _RESERVED_TIME_FRACTION + (method.holdout or 0) / 3
            deadline = runtime.started + method.time_budget_s * (1 - reserved)
            runtime = replace(runtime, budget=TimeBudget(deadline))
        with limit_blas_threads():
            plan = make_plan(method, X, y, sample_weight, runtime, detect=True, schema=schema)
            runtime = replace(runtime, threads=plan.resources.threads)
            recipe = self.get_recipe()
            recipe["options"]["task"] = plan.prepared.target.task
            if plan.prepared.series:
                outputs = run_forecast(method, plan, recipe, runtime)
            else:
                outputs = assemble_outputs(run_experiment(method, plan, runtime), recipe)
        model, self.result_, self.out_of_fold_ = outputs
        self.model_ = model.model_copy(update={"request": resolve_request(method, plan)})
        if columns := plan.prepared.segment_columns:
            segments = self.out_of_fold_.compute_segments(columns, method.confidence)
            self.result_.diagnostics.segments = segments
        names = plan.prepared.input_names
        self.n_features_in_ = len(names)
        has_string_names = all(isinstance(name, str) for name in getattr(X, "columns", [0]))
        if isinstance(X, Table) or has_string_names:
            self.feature_names_in_ = np.array(names, dtype=object)
        if self.result_.classes is not None:
            labels = _find_original_labels(y, plan.prepared)
            self._class_order = np.argsort(labels if labels.dtype != object else labels.astype(str))
            self.classes_ = labels[self._class_order]
        return self

    def predict(self, X: Any) -> np.ndarray:
        """Predict the class or the value of each row of `X`. `model_.predict` has more options."""
        check_is_fitted(self)
        decisions = self.model_.predict_arrays(self.model_.parse_rows(X)).decisions
        if self.model_.task == "regression":
            return decisions
        return self.classes_[np.argsort(self._class_order)[decisions]]

    @available_if(lambda self: self._get_known_task() != "regression")
    def predict_proba(self, X: Any) -> np.ndarray:
        """Predict calibrated probabilities for each row of `X`, in the order of `classes_`."""
        check_is_fitted(self)
        return np.array(self.model_.predict(X).probabilities).reshape(-1, len(self.classes_))[
            :, self._class_order
        ]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, or R2 for regression, on `X` and `y` with `sample_weight`."""
        predictions = self.predict(X)
        compute_score = r2_score if self.result_.task == "regression" else accuracy_score
        return float(compute_score(y, predictions, sample_weight=sample_weight))

    def _get_known_task(self) -> Task | None:
        if hasattr(self, "result_"):
            return self.result_.task
        return self.tasks[0] if len(self.tasks) == 1 else self.task

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        task = self._get_known_task()
        if task == "regression":
            tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        elif task == "classification":
            tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags()
        tags.target_tags.required = True
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _find_original_labels(y: Any, prepared: PreparedTable) -> np.ndarray:
    """Return each class's most frequent value in `y`. The model stores normalized labels."""
    classes = prepared.target.classes
    if isinstance(y, Column) or np.asarray(y).dtype.kind in "biuf":
        return np.array(classes)
    originals = np.asarray(y, dtype=object)[prepared.row_indices]
    counts = Counter(zip(prepared.y.tolist(), originals.tolist(), strict=True))
    labels = dict(pair for pair, _ in reversed(counts.most_common()))
    return np.array([labels[index] for index in range(len(classes))])
