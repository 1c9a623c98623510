"""Extra trees, bagged over the folds."""

from typing import ClassVar

import numpy as np

from riskhull.learners.base import CandidateTask, TaskResult
from riskhull.learners.binning import bin_categories, bin_dense_features, count_tree_features
from riskhull.learners.interactions import estimate_search_seconds, find_interactions
from riskhull.learners.targets import get_training_target
from riskhull.learners.time_features import find_spurious_features
from riskhull.numerics.extra_trees import grow_tree
from riskhull.predictors.forest import Forest, ForestPredictor
from riskhull.predictors.link import Link
from riskhull.training.data import TrainingData

# Added to a probability before its logarithm, relative to the rarest class's frequency.
_RELATIVE_SMOOTHING = 0.04


class ExtraTreesTask(CandidateTask):
    family: ClassVar[str] = "extra trees"
    size_params: ClassVar[tuple[str, ...]] = ("n_estimators",)

    n_estimators: int = 25
    """The number of trees per fold."""
    max_features: int = 8
    """The number of random splits that each node chooses from."""
    min_samples_leaf: int = 2
    interactions: bool = False

    def estimate_seconds(self, data: TrainingData) -> float:
        n_rows, n_fits = self.count_training_rows(data), max(len(self.folds), 1)
        m, k = min(self.max_features, count_tree_features(data)), data.targets.shape[1]
        per_row = 36 + 2 * k + (10 + 14 / self.min_samples_leaf) * (m + 2)
        seconds = 1e-3 * n_fits + self.n_estimators * (1e-9 * n_rows * per_row + 2e-5 * n_fits)
        return seconds + self.interactions * n_fits * estimate_search_seconds(data, n_rows / n_fits)

    def fit(self, data: TrainingData) -> TaskResult:
        features, edges, dense_bins = bin_dense_features(data)
        link = Link() if data.is_regression else get_training_target(data, "none").link
        fits = []
        for index, split in enumerate(self.get_splits(data)):
            forest, valid = self._fit_forest(data, index), split.validation
            margins = forest.predict_margins(dense_bins[:, valid], data.encoded.take(valid))
            forest = Forest(**{name: getattr(forest, name) for name in Forest.model_fields})
            model = ForestPredictor(features=features, bin_edges=edges, members=[forest], link=link)
            fits.append((model, link(margins[None])))
        return self.build_result(data, fits)

    def _fit_forest(self, data: TrainingData, index: int) -> Forest:
        train, rng = self.get_splits(data)[index].train, self.create_rng(data, index)
        fold = self.folds[index] if self.folds else None
        features, _, dense_bins = bin_dense_features(data)
        tables, category_bins = bin_categories(data, fold)
        interactions, extra_bins = find_interactions(data, fold, self.interactions)
        bins = np.concatenate([dense_bins.take(train, axis=1), category_bins, extra_bins])
        is_ignored = find_spurious_features(data, self.get_statistics_fold(data, index))
        bins[np.flatnonzero(is_ignored[features])] = 0
        targets = np.array(data.targets[train].T, np.float32, order="C")
        arrays = np.ascontiguousarray(bins), targets, data.weights[train].astype(np.float32)
        split_features = np.empty(2 * len(train), np.uint16)
        split_bins = np.empty(2 * len(train), np.uint8)
        leaves = np.empty((len(train), len(targets)), np.float32)
        shuffled, trees = rng.permutation(len(train)).astype(np.uint32), []
        limits = self.max_features, self.min_samples_leaf
        for seed, shift in rng.integers([2**62, len(train)], size=(self.n_estimators, 2)).tolist():
            rows = np.roll(shuffled, shift)
            size = grow_tree(*arrays, rows, *limits, seed, split_features, split_bins, leaves)
            means = leaves[: size // 2 + 1]
            if data.is_regression:
                means = means.astype(np.float16)
            else:
                means = np.rint(127.5 * (means + 1)).astype(np.uint8)
            trees.append((split_features[:size].copy(), split_bins[:size].copy(), means))
        smoothing = None
        if not data.is_regression:
            min_frequency = (1 - np.abs(data.compute_mean_target(train)).max()) / 2
            smoothing = _RELATIVE_SMOOTHING * max(float(min_frequency), 1 / len(train))
        all_features, all_bins, all_leaves = map(np.concatenate, zip(*trees, strict=True))
        return Forest(
            tables=tables,
            interactions=interactions,
            roots=np.cumsum([0, *(len(tree[0]) for tree in trees[:-1])]),
            split_features=all_features,
            split_bins=all_bins,
            leaves=all_leaves,
            smoothing=smoothing,
        )
