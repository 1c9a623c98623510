"""Compilation of the numba code before the first fit."""

from functools import cache

import numpy as np

from riskhull.methods import METHODS
from riskhull.methods.auto import warmup as auto
from riskhull.model import Model
from riskhull.model_selection import near_duplicates
from riskhull.predictors import interactions
from riskhull.preprocessing import text
from riskhull.timeseries import features


@cache
def warm_up() -> None:
    """Compile or load all numba code with tiny fits. The process stays safe to fork."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 3))
    values = X[:, 0] + rng.normal(size=len(X))
    targets = {"classification": np.digitize(values, [-0.5, 0.5]), "regression": values}
    for method in METHODS.values():
        for options in method.warm_up_options:
            for task in method.tasks:
                model = method(task=task, **options).fit(X, targets[task]).model_
                Model.from_bytes(model.to_bytes()).predict(X)
    text.warm_up()
    interactions.warm_up()
    near_duplicates.warm_up()
    auto.warm_up()
    features.warm_up()
