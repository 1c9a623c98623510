"""The default configurations of `auto`, as data.

Each table maps a name to task parameters, in the order in which they are tried. A value is a
constant or a function of the `Context`, usually a `StepFunction`. Two keys are conditions:
`min_round` is the first round index that may try the configuration, and `requires` is a set of
`Context.tags` that the data must have. `riskhull.learners.families` turns the tables into tasks.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

type Config = dict[str, Any]
type ConfigTable = Mapping[str, Config]
type Tag = Literal["regression", "skewed", "squared_loss", "interpolation"]


class Context(NamedTuple):
    """What a default may depend on."""

    n_rows: int
    n_tree_features: int
    n_outputs: int
    round_index: int
    tags: frozenset[Tag]


@dataclass(frozen=True)
class StepFunction:
    """The value at the largest key of `steps` that the context's `variable` reaches."""

    variable: str
    steps: Mapping[int, Any]

    def __call__(self, context: Context) -> Any:
        key = max(key for key in self.steps if key <= getattr(context, self.variable))
        return _resolve_value(self.steps[key], context)


def resolve_configs(table: ConfigTable, context: Context) -> dict[str, Config]:
    """The configurations whose conditions hold, with constant values."""
    return {
        name: {
            key: _resolve_value(value, context)
            for key, value in config.items()
            if key not in ("min_round", "requires")
        }
        for name, config in table.items()
        if context.round_index >= config.get("min_round", 0)
        and context.tags.issuperset(config.get("requires", ()))
    }


def _resolve_value(value: Any, context: Context) -> Any:
    return value(context) if callable(value) else value


def _vary_by_rows(steps: Mapping[int, Any]) -> StepFunction:
    return StepFunction("n_rows", steps)


def _vary_by_outputs(steps: Mapping[int, Any]) -> StepFunction:
    return StepFunction("n_outputs", steps)


# Boosted trees. The learning rate and the number of trees follow from the round's budget.
# A leaf holds a value for every class, so many classes get shallower trees.
_SYMMETRIC: Config = {
    "symmetric": True,
    "max_depth": _vary_by_outputs(
        {
            0: _vary_by_rows({0: 4, 400: 6, 10_000: 7, 100_000: 8}),
            9: _vary_by_rows({0: 4, 400: 5, 5000: 6}),
        }
    ),
    "max_bins": _vary_by_rows({0: 12, 3000: 32, 10_000: 64}),
    "max_features": StepFunction("n_tree_features", {0: 12, 61: 16}),
    "subsample": lambda context: min(max((2000 / context.n_rows) ** 0.25, 0.2), 0.6),
    "l2_regularization": 2.0,
    "gain_noise": 0.3,
}
_REGULARIZED = _SYMMETRIC | {"max_bins": _vary_by_rows({0: 12, 3000: 16}), "l2_regularization": 5.0}
_DEPTHWISE = _SYMMETRIC | {
    "symmetric": False,
    "l2_regularization": 5.0,
    "min_child_weight": _vary_by_outputs({0: 5.0, 3: 1.0}),
    "gain_noise": 0.5,
}
_ADDITIVE_INIT: Config = {"init_model": {"n_segments": 100, "pooling": 3}}
_FORECAST_INIT: Config = {"init_model": {"n_segments": 64, "pooling": 1}, "init_is_forecast": True}
_LOG_LINK: Config = {"log_link_min_skewness": 0.5}

TREE_CONFIGS: ConfigTable = {
    "symmetric": _SYMMETRIC,
    "symmetric_fine": _SYMMETRIC
    | {"max_bins": _vary_by_rows({0: 16, 3000: 32, 10_000: 64}), "log_link_min_skewness": 1.2},
    "symmetric_deep": _REGULARIZED
    | {"max_depth": _vary_by_rows({0: 6, 400: _vary_by_outputs({0: 8, 9: 7}), 5000: 8})},
    "depthwise_fine": _DEPTHWISE | {"max_bins": _vary_by_rows({0: 32, 10_000: 64})},
    "depthwise_coarse": _DEPTHWISE | {"max_depth": 5, "max_bins": 6},
    "depth_2": _DEPTHWISE
    | {"max_depth": 2, "max_bins": 6, "max_features": 4}
    | {"l2_regularization": 10.0, "min_child_weight": 0.5},
    "shallow_additive": _REGULARIZED | {"max_depth": 4} | _ADDITIVE_INIT | _LOG_LINK,
    "symmetric_forecast": _SYMMETRIC | _FORECAST_INIT,
    "depthwise_forecast": _DEPTHWISE | _FORECAST_INIT | _LOG_LINK,
    "shallow_forecast": _REGULARIZED | {"max_depth": 4} | _FORECAST_INIT | _LOG_LINK,
}

# The first round tries "symmetric", and "symmetric_forecast" if it applies. Each later round takes
# the next two names of one schedule, which depends on how soon the first trial stopped.
TREE_SCHEDULES = {
    name: schedule.split()
    for name, schedule in {
        "default": "symmetric_fine depthwise_fine symmetric_deep shallow_additive depthwise_coarse",
        "noisy": "depthwise_coarse shallow_additive symmetric_fine depthwise_fine symmetric_deep",
        "small_noisy": "depth_2 shallow_additive symmetric_fine depthwise_fine symmetric_deep "
        "depthwise_coarse",
        "forecast": "depthwise_forecast depthwise_fine symmetric_fine shallow_forecast",
    }.items()
}

# Extra trees. The number of trees follows from the round's budget. Longer tables get larger leaves,
# which limits the model's size.
_FOREST: Config = {
    "max_features": lambda context: min(max(context.n_tree_features // 3, 4), 12),
    "min_samples_leaf": lambda context: 2 + context.n_rows // 20_000,
}
FOREST_CONFIGS: ConfigTable = {
    "small_leaves": _FOREST,
    "large_leaves": _FOREST
    | {"min_samples_leaf": lambda context: 6 + context.n_rows // 5000, "min_round": 2},
}

# Neural networks. The number of steps follows from the round's budget.
_NARROW: Config = {
    "width": _vary_by_outputs({0: _vary_by_rows({0: 32, 25_000: 64}), 8: 64}),
    "batch_size": _vary_by_rows({0: 64, 400: 128, 100_000: 256}),
    "learning_rate": _vary_by_rows({0: 0.015, 100_000: 0.006}),
    "weight_decay": _vary_by_rows({0: 0.05, 100_000: 0.01}),
    "n_segments": 96,
}
_WIDE = _NARROW | {
    "width": StepFunction("round_index", {0: lambda c: 2 * _NARROW["width"](c), 4: 128}),
    "learning_rate": 0.006,
    "dropout": lambda context: 0.1 * (context.round_index % 3),
}
MLP_CONFIGS: ConfigTable = {
    "narrow": _NARROW,
    "narrow_long": _NARROW
    | {"learning_rate": 0.012, "weight_decay": _vary_by_rows({0: 0.1, 100_000: 0.01})},
    "narrow_smooth": _NARROW | {"learning_rate": 0.01, "n_segments": 0},
    "wide": _WIDE | {"n_segments": lambda context: 64 * context.round_index},
    "wide_smooth": _WIDE | {"n_segments": 0},
}

# Kernel ridge regression. A kernel is (name, inverse bandwidth, ridge).
_NORMAL: Config = {"inputs": "normal scores"}
_DIAGONAL: Config = {"metric": "diagonal"}
_FULL: Config = {"metric": "full"}
_RANKS = _DIAGONAL | {"inputs": "ranks"}
_RANKS_1 = _RANKS | {"n_iter": 1, "kernels": [("laplace", 2, 0.02)]}
KERNEL_CONFIGS: ConfigTable = {
    "normal": _NORMAL | {"kernels": [("laplace", 2, 0.01), ("gaussian", 0.3, 2)]},
    "ranks_1": _RANKS_1,
    "ranks_1_log": _RANKS_1 | {"transform": "log", "requires": {"skewed", "interpolation"}},
    "gaussian": {"kernels": [("gaussian", 2, 0.01), ("gaussian", 0.15, 0.01)]},
    "diagonal_3": _DIAGONAL
    | {"n_iter": 3, "kernels": [("matern32", 1.5, 0.3), ("gaussian", 2, 0.02)]},
    "gaussian_smooth": {"kernels": [("gaussian", 0.1, 1), ("gaussian", 0.02, 0.1)]},
    "full_2": _FULL | {"n_iter": 2, "kernels": [("matern32", 1, 0.02)]},
    "ranks_2": _RANKS | {"n_iter": 2, "kernels": [("laplace", 0.5, 0.1)]},
    "mixed": {"kernels": [("laplace", 1.5, 0.1), ("gaussian", 0.7, 0.3), ("gaussian", 5, 0.01)]},
    "normal_full_1": _NORMAL | _FULL | {"n_iter": 1, "kernels": [("laplace", 0.5, 0.03)]},
    "ranks_4": _RANKS | {"n_iter": 4, "kernels": [("laplace", 1, 0.3), ("laplace", 4, 0.01)]},
    "diagonal_5": _DIAGONAL
    | {"n_iter": 5, "kernels": [("laplace", 1, 0.01), ("gaussian", 0.5, 0.01)]},
    "normal_gaussian": _NORMAL | {"kernels": [("gaussian", 3, 0.01), ("gaussian", 0.02, 0.05)]},
    "full_4": _FULL | {"n_iter": 4, "kernels": [("laplace", 0.5, 0.1), ("gaussian", 0.7, 0.1)]},
}

ADDITIVE_CONFIGS: ConfigTable = {
    "linear": {},
    "additive": {"n_segments": 160, "pooling": 1},
    "additive_log": {"n_segments": 100, "pooling": 3, "transform": "log", "requires": {"skewed"}},
    "linear_by_column": {"pooling": 0.3, "min_round": 1},
    "additive_fine": {"n_segments": 400, "min_round": 1},
    "linear_log": {"transform": "log", "requires": {"skewed"}, "min_round": 1},
}

_CURVES: Config = {"n_segments": 64, "pooling": 1}
TREND_CONFIGS: ConfigTable = {
    "level": {"level_only": True, "requires": {"regression"}},
    "lines": {"pooling": 0.3},
    "curves": _CURVES,
    "curves_log": _CURVES | {"transform": "log link", "requires": {"skewed", "squared_loss"}},
}

# Many classes need a small penalty, and a noisy target a large one.
EMBEDDING_CONFIGS: ConfigTable = {
    "default": {"alpha": 1.5},
    "smooth": {"alpha": 8.0},
    "sharp": {"alpha": 0.3},
}

SPARSE_CONFIGS: ConfigTable = {
    "uniform": {"ridges": (0.3, 1.2, 5.0)},
    "adaptive": {"ridges": (0.5, 2.0, 8.0), "adaptive": True},
    "uniform_extremes": {"ridges": (0.04, 0.12, 20.0), "min_round": 2},
    "adaptive_extremes": {"ridges": (0.05, 0.15, 30.0), "adaptive": True, "min_round": 2},
}
