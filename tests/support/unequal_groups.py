"""A simulation in which large groups are easy, so a sample of rows misrepresents the groups."""

from typing import Any

import numpy as np

from riskhull import Auto, Runtime
from tests.support.known_risk import BoundCheck

_N_GROUPS, _LARGE_FRACTION, _LARGE_SIZE = 4000, 0.1, 150
_SMALL_GROUP_NOISE = 0.4


def check_unequal_groups(seed: int, **options: Any) -> BoundCheck:
    """Return the `holdout` bound, and the true error rate with each group counting once."""
    rng = np.random.default_rng(seed)
    is_large = rng.random(_N_GROUPS) < _LARGE_FRACTION
    groups = np.repeat(np.arange(_N_GROUPS), np.where(is_large, _LARGE_SIZE, 1))
    x = rng.normal(size=len(groups))
    y = (x > 0) ^ (~is_large[groups] & (rng.random(len(x)) < _SMALL_GROUP_NOISE))
    fitted = Auto(group_column="group", seed=seed, **options)
    fitted.fit({"x": x, "group": groups}, y, runtime=Runtime(threads=1))
    bound = fitted.result_.diagnostics.bounds[0]
    assert (bound.name, bound.guarantee) == ("holdout", "finite_sample") and bound.value
    x_test = rng.normal(size=5000)
    disagreement = np.mean(fitted.predict({"x": x_test}) != (x_test > 0))
    noise = (1 - _LARGE_FRACTION) * _SMALL_GROUP_NOISE
    return BoundCheck(bound.value, noise + (1 - 2 * noise) * disagreement)
