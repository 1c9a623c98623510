"""Histogram-based gradient boosting with Newton steps.

Trees are cheap and randomized. Each one chooses its splits on a row sample weighted by gradient
(minimal variance sampling), a feature sample weighted by past gain, and bins merged at a random
offset. Its leaf values are then computed from all rows. With more than three classes, a leaf holds
every class's value, and splits are chosen on three random projections of the gradients.
"""

from riskhull.numerics.boosting.booster import Booster, TreeParams
from riskhull.numerics.boosting.prediction import add_tree_predictions, bin_features

__all__ = ["Booster", "TreeParams", "add_tree_predictions", "bin_features"]
