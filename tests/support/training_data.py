"""`TrainingData` for tests that call learners directly."""

import numpy as np

from riskhull.core.runtime import Runtime
from riskhull.metrics import Metric
from riskhull.preprocessing.encoder import TableEncoder
from riskhull.tables.sources import as_table
from riskhull.training.data import TrainingData


def make_training_data(X, y, splitter, n_classes=0):
    """Three folds, with the first nine rows doubling as the holdout."""
    encoder = TableEncoder.fit(table := as_table(X), standardize=True)
    features = encoder.transform(table)[0]
    offset, scale = (0.0, 1.0) if n_classes else (y.mean(), y.std())
    return TrainingData(
        encoded=features,
        holdout=features.take(np.arange(9)),
        features=encoder.features,
        category_columns=encoder.category_columns,
        y=y if n_classes else (y - offset) / scale,
        y_offset=offset,
        y_scale=scale,
        n_classes=n_classes,
        metric=Metric(metric="error_rate" if n_classes else "rmse"),
        weights=np.ones(len(y)),
        splitter=splitter,
        splits=splitter.make_folds(3),
        runtime=Runtime(threads=1),
    )
