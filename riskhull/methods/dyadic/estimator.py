"""The `dyadic` method: selects the cuts and the penalty by cross-validation."""

import itertools
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from riskhull.core.options import Grid, Task
from riskhull.core.result import Notice
from riskhull.ensemble.best_candidate import select_best_candidate
from riskhull.ensemble.candidate_losses import compute_candidate_losses
from riskhull.inspection.rules.quantities import find_quantities
from riskhull.methods.dyadic.axes import CutKind
from riskhull.methods.dyadic.fitting import (
    BisectionConfig,
    PartitionPath,
    PartitionSearch,
    build_cell_loss,
    get_sample_size,
)
from riskhull.methods.dyadic.solver import count_boxes
from riskhull.pipeline.estimator import Estimator
from riskhull.predictors.dyadic import MAX_DEPTH
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost
from riskhull.training.selection import Selection

_N_PENALTIES, _MIN_PENALTY = 16, 0.7
# The search's box count is proportional to the row count, within these size and memory limits.
_BOXES_PER_ROW, _MIN_BOXES, _MAX_BOXES, _MAX_FLOATS = 60, 1000, 400_000, 8_000_000
_MAX_VALIDATION_ROWS, _MAX_VALIDATION_SCORES = 200_000, 20_000_000
# In validation a cell costs this many standard deviations of one row's loss, so that a larger
# partition does not win by chance.
_CELL_COST = 0.5
_MANY_CLASSES, _MANY_COLUMNS = 4, 6
_SEARCH_BUDGET_FRACTION = 0.7
_REDUCED_SEARCH_MESSAGE = (
    "The time budget limited the search to fewer columns or coarser cuts. Raise "
    "`time_budget_s` for the full search."
)


@dataclass(kw_only=True, repr=False, eq=False)
class DyadicClassifier(Estimator):
    """A short list of rules that a person can read: the optimal dyadic partition."""

    name: ClassVar[str] = "dyadic"
    tasks: ClassVar[tuple[Task, ...]] = ("classification",)

    cuts: Annotated[
        Literal["auto", "range", "ranks"],
        Field(
            description="Whether a number is split at the middle of its range or at its median. "
            "`auto` chooses by validation."
        ),
    ] = "auto"
    depth: Annotated[
        Annotated[int, Field(ge=1, le=MAX_DEPTH)] | None,
        Field(
            description=f"The maximum bisections of one column. When absent, {MAX_DEPTH}; "
            f"from {_MANY_CLASSES} classes up, validation tries 1 and 2 as well."
        ),
    ] = None
    max_rules: Annotated[
        int, Field(ge=2, le=4096, description="The model has at most this many rules.")
    ] = 500
    penalties: Annotated[
        Grid | None,
        Field(
            description="The penalty per cell, in misclassified training rows. When absent, "
            f"{_N_PENALTIES} values from {_MIN_PENALTY} to a quarter of the rows."
        ),
    ] = None

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        n, d, k = shape
        floats_per_box = max(k, 2) + _N_PENALTIES + len(self.penalties or ()) + 1
        n_scores = len(self._list_configs(k, d)) * len(self.penalties or range(_N_PENALTIES)) * k
        n_validated = min(n, _get_max_validation_rows(n_scores))
        n_sampled = get_sample_size(n, d) * d
        search_bytes = 8 * floats_per_box * _get_max_boxes(n, floats_per_box)
        return ResourceCost(
            shared_bytes=40 * n_scores * n_validated + 40 * n,
            thread_bytes=search_bytes + 30 * n_sampled + (100 + d) * n,
            min_seconds=1.5e-6 * n + 3e-7 * n_sampled + 3e-8 * n_scores * n_validated,
        )

    def select_candidates(self, data: TrainingData) -> Selection:
        n_rows, quantities = len(data.y), find_quantities(data.features)
        configs = self._list_configs(data.n_classes, len(quantities))
        defaults = _get_default_penalties(n_rows)
        penalties = np.unique(self.penalties)[::-1] if self.penalties else defaults
        fallbacks = defaults[defaults > penalties[0]]
        search = PartitionSearch(
            data=data,
            quantities=quantities,
            loss=build_cell_loss(data),
            penalties=penalties,
            fallback_penalties=fallbacks,
            max_cells=self.max_rules,
            max_boxes=_get_max_boxes(n_rows, data.n_classes + len(fallbacks) + len(penalties) + 1),
        )
        n_boxes, (*fold_paths, full_paths) = _fit_paths(search, configs)
        rows = _sample_validation_rows(data, len(configs) * len(penalties) * data.targets.shape[1])
        scores = [
            np.concatenate([path.predict_scores(data.X, fold_rows) for path in paths])
            for paths, fold_rows in zip(fold_paths, rows, strict=True)
        ]
        losses = _compute_penalized_losses(data, fold_paths, rows, scores)
        best, out_of_fold = select_best_candidate(data, rows, scores, losses=losses)
        config_index, penalty_index = divmod(best, len(penalties))
        path = full_paths[config_index]
        optimum = path.optima[penalty_index]
        predictor, holdout_scores = path.build_predictor(penalty_index, search.loss), None
        if (holdout := data.holdout) is not None:
            holdout_scores = np.concatenate([p.predict_scores(holdout.dense) for p in full_paths])
            holdout_scores[best] = predictor.predict(holdout)
        notices = []
        if optimum.penalty != (penalty := penalties[penalty_index]):
            message = (
                f"The optimal partition for penalty {penalty:g} has more than {self.max_rules:,} "
                f"cells, so penalty {optimum.penalty:g} was used. Raise `max_rules` to allow more."
            )
            notices.append(Notice(code="max_rules", message=message))
        if n_boxes < search.max_boxes and not path.is_complete:
            notices.append(Notice(code="time_budget", message=_REDUCED_SEARCH_MESSAGE))
        return Selection(
            predictors=[predictor],
            candidates=[{**c._asdict(), "penalty": p} for c in configs for p in penalties.tolist()],
            weights=(np.arange(len(losses)) == best).astype(float),
            out_of_fold=out_of_fold,
            holdout_scores=holdout_scores,
            keep_threshold=data.metric.is_raw_score_loss and data.metric.class_weights is None,
            details={
                "rules": len(predictor.cell_scores),
                "cells": len(optimum.counts),
                "cell_loss": "log_loss" if search.loss.entropy else "mistakes",
                "objective": optimum.objective,
                "columns_searched": len({data.features[axis.feature].column for axis in path.axes}),
                "boxes_searched": count_boxes(path.depths),
                "approximation": "none" if path.is_complete else "screening",
            },
            notices=notices,
        )

    def _list_configs(self, n_classes: int, n_quantities: int) -> list[BisectionConfig]:
        kinds: list[CutKind] = ["range", "ranks"] if self.cuts == "auto" else [self.cuts]
        configs = [BisectionConfig(kind, self.depth or MAX_DEPTH) for kind in kinds]
        # Separating many classes takes many columns, and more of them fit at a small depth.
        if self.depth is None and n_classes >= _MANY_CLASSES and n_quantities >= _MANY_COLUMNS:
            configs += [BisectionConfig(kinds[-1], depth) for depth in (2, 1)]
        return configs


def _get_default_penalties(n_rows: int) -> np.ndarray:
    """Return a descending grid, so that a tie goes to the simpler model."""
    penalties = np.geomspace(_MIN_PENALTY, max(n_rows / 4, 1), _N_PENALTIES)
    return np.unique([float(f"{penalty:.2g}") for penalty in penalties])[::-1]


def _get_max_validation_rows(scores_per_row: int) -> int:
    return min(_MAX_VALIDATION_ROWS, _MAX_VALIDATION_SCORES // scores_per_row)


def _get_max_boxes(n_rows: int, floats_per_box: int) -> int:
    return max(min(_BOXES_PER_ROW * n_rows, _MAX_BOXES, _MAX_FLOATS // floats_per_box), _MIN_BOXES)


def _fit_paths(
    search: PartitionSearch, configs: list[BisectionConfig]
) -> tuple[int, list[list[PartitionPath]]]:
    """Return the box limit that the budget allowed, and the paths per split, then on all rows."""
    data, runtime = search.data, search.data.runtime
    training_rows = [*(split.train for split in data.splits), np.arange(len(data.y))]
    tasks, counter = [*itertools.product(training_rows, configs)], itertools.count(1)

    def fit_all(n_boxes: int) -> tuple[int, list[list[PartitionPath]]]:
        def fit_path(task: tuple[np.ndarray, BisectionConfig]) -> PartitionPath:
            path = replace(search, max_boxes=n_boxes).fit(*task)
            runtime.progress(0.05 + 0.85 * min(next(counter) / len(tasks), 1), "finding rules")
            return path

        paths = runtime.map(fit_path, tasks)
        return n_boxes, list(map(list, itertools.batched(paths, len(configs), strict=True)))

    budget = runtime.budget.allocate_fraction(_SEARCH_BUDGET_FRACTION)
    min_boxes = max(_MIN_BOXES, search.max_boxes // 60)
    return budget.run_at_max_size(
        fit_all, min_size=min_boxes, max_size=search.max_boxes, exponent=1
    )


def _sample_validation_rows(data: TrainingData, scores_per_row: int) -> list[np.ndarray]:
    """Return each split's validation rows, subsampled if the table is large."""
    row_sets = [split.validation for split in data.splits]
    fraction = _get_max_validation_rows(scores_per_row) / sum(map(len, row_sets))
    rng = data.splitter.create_rng("dyadic validation")
    return [np.sort(rng.permutation(rows)[: int(fraction * len(rows)) + 1]) for rows in row_sets]


def _compute_penalized_losses(
    data: TrainingData,
    fold_paths: list[list[PartitionPath]],
    rows: list[np.ndarray],
    scores: list[np.ndarray],
) -> np.ndarray:
    """Return each candidate's weighted loss per validation row, plus a small cost per cell."""
    all_rows = np.concatenate(rows)
    losses = compute_candidate_losses(data, np.concatenate(scores, axis=1), all_rows)
    losses *= data.weights[all_rows]
    ends = np.cumsum([len(fold_rows) for fold_rows in rows])
    for paths, fold_losses in zip(fold_paths, np.split(losses, ends[:-1], axis=1), strict=True):
        n_cells = np.array([len(optimum.counts) for path in paths for optimum in path.optima])
        fold_losses += (_CELL_COST * fold_losses.std(axis=1) * n_cells / len(all_rows))[:, None]
    return losses
