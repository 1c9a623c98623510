"""One dyadic fit: the axes chosen on some rows, and their optimal partition for each penalty."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskhull.inspection.rules.quantities import Quantity
from riskhull.methods.dyadic.axes import (
    CutKind,
    build_category_axis,
    build_numeric_axis,
    compute_unrounded_codes,
)
from riskhull.methods.dyadic.screening import Residuals, choose_depths
from riskhull.methods.dyadic.solver import CellLoss, Optimum, find_optimal_partitions
from riskhull.numerics.codes import encode_dense
from riskhull.predictors.dyadic import Axis, CategoryAxis, DyadicPredictor, SplitTree, encode_axes
from riskhull.training.data import TrainingData

# Cuts and screening use a sample of a large table. The partition is optimized on all rows.
_SAMPLE_VALUES, _SAMPLE_ROW_RANGE = 2_000_000, (2000, 30_000)
_SCREENING_WORK_PER_BOX = 70
# Less than one row, so that the prior only breaks ties and a cell predicts its majority class.
_PRIOR_WEIGHT = 0.9


def get_sample_size(n_rows: int, n_features: int) -> int:
    return min(n_rows, int(np.clip(_SAMPLE_VALUES // max(n_features, 1), *_SAMPLE_ROW_RANGE)))


def build_cell_loss(data: TrainingData) -> CellLoss:
    """Return the metric's misclassification cost, or the log loss if it has none."""
    metric, ones = data.metric, np.ones(data.n_classes)
    if metric.metric in ("error_rate", "balanced_accuracy"):
        totals = np.bincount(data.y, data.weights, data.n_classes)
        weights = metric.compute_training_weights(data.y, data.weights)
        return CellLoss(np.bincount(data.y, weights, len(totals)) / np.maximum(totals, 1e-300))
    if metric.metric != "cost":
        return CellLoss(ones, entropy=True)
    costs = np.array(metric.costs, dtype=float)
    costs -= costs.min(axis=1, keepdims=True)
    # Penalties are in units of rows, so a row's maximum cost is scaled to average 1.
    scale = np.average(costs.max(axis=1)[data.y], weights=data.weights)
    return CellLoss(ones, costs / (scale or 1.0))


class BisectionConfig(NamedTuple):
    cuts: CutKind
    depth: int


@dataclass(frozen=True)
class PartitionSearch:
    """The settings that all fits on one data set share."""

    data: TrainingData
    quantities: list[Quantity]
    loss: CellLoss
    penalties: np.ndarray
    """In descending order."""
    fallback_penalties: np.ndarray
    """Larger penalties, descending, used if the first optimum has more than `max_cells`."""
    max_cells: int
    max_boxes: int

    def fit(self, rows: np.ndarray, config: BisectionConfig) -> PartitionPath:
        """Fit the axes and the partitions on `rows` only."""
        axes, depths, is_complete = self._select_axes(rows, config)
        optima = find_optimal_partitions(
            encode_axes(axes, self.data.X, rows),
            depths,
            self.data.y[rows],
            self.data.weights[rows],
            loss=self.loss,
            penalties=np.r_[self.fallback_penalties, self.penalties],
            max_cells=self.max_cells,
        )
        return PartitionPath(axes, depths, is_complete, optima[len(self.fallback_penalties) :])

    def _select_axes(
        self, rows: np.ndarray, config: BisectionConfig
    ) -> tuple[list[Axis], np.ndarray, bool]:
        data = self.data
        n_sampled = get_sample_size(len(rows), data.X.shape[1])
        rows = data.splitter.create_rng("dyadic sample").choice(rows, n_sampled, replace=False)
        X, residuals = data.X[rows], Residuals(data.y[rows], data.weights[rows], data.n_classes)
        numeric = [quantity for quantity in self.quantities if not quantity.n_indicators]
        category_axes: list[Axis] = [
            build_category_axis(
                q.first_feature, X[:, q.span] > 0.5, residuals, len(self.quantities)
            )
            for q in self.quantities
            if q.n_indicators
        ]
        values = np.ascontiguousarray(X[:, [quantity.first_feature for quantity in numeric]].T)
        sorted_values = np.sort(values, axis=1)
        numeric_codes = compute_unrounded_codes(values, sorted_values, config.cuts == "ranks")
        depths, is_complete = choose_depths(
            np.vstack([numeric_codes, encode_axes(category_axes, X, slice(None))]),
            residuals,
            max_depth=config.depth,
            max_boxes=self.max_boxes,
            work=_SCREENING_WORK_PER_BOX * self.max_boxes,
        )
        axes: list[Axis] = [
            build_numeric_axis(data.features[quantity.first_feature], quantity, column, config.cuts)
            for quantity, column, depth in zip(numeric, sorted_values, depths, strict=False)
            if depth
        ]
        axes += [category_axes[index] for index in np.flatnonzero(depths[len(numeric) :])]
        return axes, depths[depths > 0], is_complete


@dataclass(frozen=True)
class PartitionPath:
    """The optimum for each penalty, on one set of axes."""

    axes: list[Axis]
    depths: np.ndarray
    is_complete: bool
    """Whether screening excluded no axis and no depth."""
    optima: list[Optimum]

    def predict_scores(self, X: np.ndarray, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return scores of shape (n_penalties, n_rows, n_outputs)."""
        codes = encode_axes(self.axes, X, rows)
        scores = [
            _compute_cell_scores(optimum.counts).astype(np.float32)[optimum.tree.find_cells(codes)]
            for optimum in self.optima
        ]
        return np.array(scores)

    def build_predictor(self, penalty_index: int, loss: CellLoss) -> DyadicPredictor:
        """Build the predictor for one penalty, with only the axes that its tree splits."""
        tree, counts = self.optima[penalty_index].tree, self.optima[penalty_index].counts
        used_axes = np.unique(tree.axes[tree.axes >= 0])
        axes = [self.axes[index] for index in used_axes]
        renumbered = np.where(tree.axes < 0, -1, np.searchsorted(used_axes, tree.axes))
        tree = tree.model_copy(update={"axes": renumbered})
        if not loss.entropy:
            tree, counts = _merge_cells(tree, axes, counts, loss.predict_classes(counts))
        return DyadicPredictor(axes=axes, tree=tree, cell_scores=_compute_cell_scores(counts))


def _compute_cell_scores(counts: np.ndarray) -> np.ndarray:
    """Return each cell's class frequencies, shrunk toward the prior and scaled to [-1, 1]."""
    counts = counts + _PRIOR_WEIGHT * counts.sum(axis=0) / counts.sum()
    scores = 2 * counts / counts.sum(axis=1, keepdims=True) - 1
    return scores if counts.shape[1] > 2 else scores[:, 1:].copy()


def _merge_cells(
    tree: SplitTree, axes: list[Axis], counts: np.ndarray, classes: np.ndarray
) -> tuple[SplitTree, np.ndarray]:
    """Merge cells that predict the same class and form a box. Return the new tree and counts.

    A boundary at 3/8 takes three bisections and four cells, but needs only two rules.
    """
    regions = tree.get_regions(len(axes))
    merged_into = np.arange(len(regions))
    n_cells = len(regions) + 1
    while n_cells > (n_cells := len(np.unique(merged_into))):
        for index, axis in enumerate(axes):
            _merge_along_axis(index, isinstance(axis, CategoryAxis), regions, classes, merged_into)
    cells = encode_dense(merged_into)
    merged_counts, links = np.zeros((n_cells, counts.shape[1])), tree.links.copy()
    np.add.at(merged_counts, cells, counts)
    links[tree.axes < 0] = cells[links[tree.axes < 0]]
    return tree.model_copy(update={"links": links}), merged_counts


def _merge_along_axis(
    axis: int, is_unordered: bool, regions: np.ndarray, classes: np.ndarray, merged_into: np.ndarray
) -> None:
    """Merge, in place, adjacent cells of one class whose regions differ only along `axis`."""
    cells = np.unique(merged_into)
    starts = regions[:, axis].argmax(axis=1)
    last_cell_by_key: dict[tuple[int, bytes], int] = {}
    for cell in cells[np.argsort(starts[cells])].tolist():
        key = classes[cell], np.delete(regions[cell], axis, axis=0).tobytes()
        previous = last_cell_by_key.get(key)
        if previous is not None and (is_unordered or regions[previous, axis, starts[cell] - 1]):
            regions[previous] |= regions[cell]
            merged_into[merged_into == cell] = previous
        else:
            last_cell_by_key[key] = cell
