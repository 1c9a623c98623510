"""The families that are linear in some basis: additive, trend, sparse and embedding."""

from riskhull.learners import additive, portfolio, trend
from riskhull.learners.additive import AdditiveTask
from riskhull.learners.embedding_ridge import EmbeddingTask
from riskhull.learners.families.base import Family, RoundBudget
from riskhull.learners.portfolio import Config
from riskhull.learners.sparse_linear import N_SEGMENTS, SparseTask
from riskhull.learners.target_encoding import has_high_cardinality
from riskhull.learners.targets import get_default_transform
from riskhull.learners.trend import TrendTask
from riskhull.training.data import TrainingData
from riskhull.training.resources import DataShape, ResourceCost


class AdditiveFamily(Family):
    """Linear and additive models, unless `TrendFamily` provides them."""

    MAX_GRAM_SIZE = 1500

    def supports(self, shape: DataShape) -> bool:
        return min(shape.n_rows, shape.n_features) <= self.MAX_GRAM_SIZE

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        p = shape.n_features + 200  # A design matrix and a few square ones.
        n, size = min(shape.n_rows, additive.MAX_ROWS), min(p, shape.n_rows)
        return ResourceCost(8 * p * size, 12 * n * p + 40 * size**2, 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[AdditiveTask]:
        if data.splitter.extrapolates and data.n_classes < 3:
            return []
        defaults: Config = {"transform": get_default_transform(data)}
        configs = self.resolve_configs(data, budget)
        tasks = {name: AdditiveTask(**defaults | config) for name, config in configs.items()}
        selected = budget.select_affordable(budget.select_untried(tasks.values()))
        # The additive model contains the linear one, so it represents the family in a pilot trial.
        general = tasks.pop("additive")
        if budget.allows_pilot and general not in selected:
            return budget.select_affordable([general.with_params(is_pilot=True)])
        if budget.history and budget.history[0].task.is_pilot:
            return budget.select_affordable([general, *tasks.values()])
        return selected


class TrendFamily(AdditiveFamily):
    """Additive forecasts with one output, for splitters that extrapolate."""

    def supports(self, shape: DataShape) -> bool:
        return shape.n_outputs == 1 and super().supports(shape)

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        copied_bytes = 16 * min(shape.n_rows, trend.MAX_ROWS) * (shape.n_features + 100)
        return ResourceCost(0, super().estimate_cost(shape).thread_bytes + copied_bytes, 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[AdditiveTask]:
        if not data.splitter.extrapolates:
            return []
        defaults: Config = {"transform": get_default_transform(data)}
        tasks = [TrendTask(**defaults | c) for c in self.resolve_configs(data, budget).values()]
        return budget.select_affordable(budget.select_untried(tasks))


class SparseFamily(Family):
    """For text, regardless of the budget, and for high-cardinality categories."""

    MANY_CLASSES = 200

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        # The shape does not show whether there is text, so the rows that are charged are capped.
        n, p = min(shape.n_rows, 100_000), shape.n_features + N_SEGMENTS
        return ResourceCost(8 * n * p, n * (1200 + 12 * shape.n_outputs), 0.0)

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[SparseTask]:
        configs = self.resolve_configs(data, budget).values()
        tasks = budget.select_untried(SparseTask(**config) for config in configs)
        if data.encoded.ngrams.shape[1]:
            # An iterative solve for each of very many classes would take most of the fit.
            is_costly = budget.history and data.n_classes > self.MANY_CLASSES
            return budget.select_affordable(tasks)[:1] if is_costly else tasks[:1]
        return budget.select_affordable(tasks) if has_high_cardinality(data) else []


class EmbeddingFamily(Family):
    """For text with pretrained embeddings. Its first task runs regardless of the budget."""

    def estimate_cost(self, shape: DataShape) -> ResourceCost:
        return ResourceCost(0, 0, 0.0)  # The shape shows no text. `TextCost` counts it.

    def propose_tasks(self, data: TrainingData, budget: RoundBudget) -> list[EmbeddingTask]:
        if not data.encoded.embeddings.shape[1]:
            return []
        configs = self.resolve_configs(data, budget).values()
        tasks = budget.select_untried(EmbeddingTask(**config) for config in configs)
        return budget.select_affordable(tasks) if budget.history else tasks[:1]


TREND_FAMILY = TrendFamily(portfolio.TREND_CONFIGS, 0.5)
