"""From a candidate's reported hyperparameters back to the task that fits it."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, TypeAdapter, ValidationError

from riskhull.core.result import Hyperparameters
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.base import CandidateTask
from riskhull.learners.boosted_trees import BoostingTask
from riskhull.learners.embedding_ridge import EmbeddingTask
from riskhull.learners.extra_trees import ExtraTreesTask
from riskhull.learners.kernel_ridge import Kernel, KernelTask
from riskhull.learners.mlp import MLPTask
from riskhull.learners.sparse_linear import SparseTask
from riskhull.learners.trend import TrendTask
from riskhull.numerics.boosting import TreeParams
from riskhull.numerics.mlp import MLPParams
from riskhull.tables.column import format_list

FamilyName = Literal[
    "boosted trees",
    "extra trees",
    "neural network",
    "kernel ridge",
    "linear",
    "additive",
    "sparse linear",
    "text embedding",
    "trend",
    "external",
]

DEFAULT_TASKS: dict[str, CandidateTask] = {
    "boosted trees": BoostingTask(
        params=TreeParams(max_depth=6, learning_rate=0.1, max_features=16),
        n_estimators=100,
        early_stopping=False,
    ),
    "extra trees": ExtraTreesTask(),
    "neural network": MLPTask(params=MLPParams(), n_steps=1000, n_segments=96),
    "kernel ridge": KernelTask(kernels=(Kernel("laplace", 1.0, 0.1),)),
    "linear": AdditiveTask(),
    "additive": AdditiveTask(n_segments=160),
    "sparse linear": SparseTask(ridges=(1.0,)),
    "text embedding": EmbeddingTask(alpha=1.5),
    "trend": TrendTask(),
}
"""By family, the values of the hyperparameters that a user's candidate omits."""

# The keys that report what a fit found. They are accepted and ignored.
_FITTED_KEYS = frozenset({"round", "fitted_alpha"})
_RANGES: dict[str, tuple[float, float]] = {
    "alpha": (1e-8, 1e8),
    "batch_size": (1, 4096),
    "dropout": (0, 0.9),
    "gain_noise": (0, 1),
    "init_n_segments": (0, 1000),
    "init_pooling": (0, 1e6),
    "l2_regularization": (0, 1e8),
    "learning_rate": (1e-5, 1),
    "max_bins": (2, 256),
    "max_depth": (1, 8),
    "max_features": (1, 65_535),
    "metric_rows": (2, 3000),
    "min_alpha": (1e-8, 1e8),
    "min_child_weight": (0, 1e8),
    "min_samples_leaf": (1, 1_000_000),
    "n_estimators": (1, 50_000),
    "n_iter": (0, 20),
    "n_segments": (0, 1000),
    "n_steps": (1, 10_000_000),
    "partition_size": (50, 2400),
    "pooling": (0, 1e6),
    "random_state": (0, 2**32),
    "ridge": (1e-8, 1e8),
    "scale": (1e-4, 1e4),
    "subsample": (0.01, 1),
    "weight_decay": (0, 1),
    "width": (1, 512),
}


def create_task(candidate: Hyperparameters) -> CandidateTask:
    """The task of one candidate. Raises `ValueError` with the invalid key and its value."""
    family = candidate.get("family")
    if family not in DEFAULT_TASKS:
        families = format_list([*DEFAULT_TASKS, "external"], max_items=len(DEFAULT_TASKS) + 1)
        raise ValueError(f"`family` must be one of {families}; got {family!r}")
    default_task = DEFAULT_TASKS[family]
    (defaults,) = default_task.get_hyperparameters()
    values = {key: value for key, value in candidate.items() if key not in _FITTED_KEYS}
    for key, value in values.items():
        if key not in defaults:
            names = ", ".join(f"`{name}`" for name in defaults)
            raise ValueError(f"{family!r} has no `{key}` (got {value!r}). It has {names}")
        values[key] = _validate_value(key, value, defaults[key])
    if "ridge" in defaults:
        values = _merge_penalty_names(values)
    try:
        task = default_task.from_hyperparameters(defaults | values)
    except ValidationError as error:
        details = error.errors()[0]
        key = next((key for key, value in values.items() if value == details["input"]), "family")
        raise ValueError(f"`{key}`: {details['msg']}; got {details['input']!r}") from None
    if task.get_hyperparameters()[0]["family"] != family:
        raise ValueError("`n_segments` of 'additive' must be positive; got 0")
    return task


def merge_tasks(tasks: Iterable[CandidateTask]) -> list[CandidateTask]:
    """Join the tasks that differ only in their `grid_field`, since they share most work."""
    merged: dict[object, CandidateTask] = {}
    for index, task in enumerate(tasks):
        if (name := task.grid_field) is None:
            merged[index] = task
            continue
        key = repr(task.with_params(**{name: ()}))
        grid = getattr(task, name) + getattr(merged.get(key), name, ())
        merged[key] = task.with_params(**{name: tuple(sorted(grid))})
    return list(merged.values())


def _validate_value(key: str, value: Any, default: Any) -> Any:
    """Convert `value` to the type of `default`. A default of None marks an optional float."""
    if value is None and default is None:
        return None
    low, high = _RANGES.get(key, (None, None))
    value_type: Any = float if default is None else type(default)
    try:
        return TypeAdapter(Annotated[value_type, Field(ge=low, le=high)]).validate_python(value)
    except ValidationError as error:
        raise ValueError(f"`{key}`: {error.errors()[0]['msg']}; got {value!r}") from None


def _merge_penalty_names(values: Hyperparameters) -> Hyperparameters:
    """`ridge` and scikit-learn's `alpha` name the same penalty."""
    penalties = [values[key] for key in ("alpha", "ridge") if key in values]
    if len(set(penalties)) > 1:
        raise ValueError(
            f"`alpha` and `ridge` name the same penalty; got {penalties[0]} and {penalties[1]}"
        )
    return values | {"alpha": penalties[0]} if penalties else values
