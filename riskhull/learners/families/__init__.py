"""Model families: the policies that turn the portfolio's configurations into tasks."""

from riskhull.learners import portfolio
from riskhull.learners.families.base import Family
from riskhull.learners.families.kernels import KernelFamily
from riskhull.learners.families.linear import (
    TREND_FAMILY,
    AdditiveFamily,
    EmbeddingFamily,
    SparseFamily,
)
from riskhull.learners.families.networks import MLPFamily
from riskhull.learners.families.trees import BoostingFamily, ForestFamily

DEFAULT_FAMILIES: tuple[Family, ...] = (
    BoostingFamily(portfolio.TREE_CONFIGS, 0.35),
    SparseFamily(portfolio.SPARSE_CONFIGS, 0.3),
    EmbeddingFamily(portfolio.EMBEDDING_CONFIGS, 0.2),
    TREND_FAMILY,
    AdditiveFamily(portfolio.ADDITIVE_CONFIGS, 0.15),
    MLPFamily(portfolio.MLP_CONFIGS, 0.25),
    KernelFamily(portfolio.KERNEL_CONFIGS, 0.25),
    ForestFamily(portfolio.FOREST_CONFIGS, 0.25),
)
"""In order of priority. The first must support any data and any time budget."""
