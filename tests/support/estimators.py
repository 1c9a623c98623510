"""Estimators with a small search, for tests whose subject is not the fit's accuracy."""

from typing import Any

from riskhull.methods import METHODS
from riskhull.pipeline.estimator import Estimator

FAST_OPTIONS: dict[str, dict[str, Any]] = {
    "auto": {"preset": "fast"},
    "besov": {"spins": 2, "basis": "hat"},
}


def make_fast_estimator(method: str, **options: Any) -> Estimator:
    return METHODS[method](**FAST_OPTIONS.get(method, {}) | options)
