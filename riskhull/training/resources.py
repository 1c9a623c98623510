"""The inputs and outputs of a method's memory and time estimate."""

from dataclasses import dataclass
from typing import NamedTuple


class DataShape(NamedTuple):
    n_rows: int
    n_features: int
    n_outputs: int
    """1 for regression and binary classification, and otherwise the number of classes."""


@dataclass(frozen=True)
class ResourceCost:
    """What a method needs in addition to the encoded table. `benchmarks/large.py` checks it."""

    shared_bytes: float
    thread_bytes: float
    min_seconds: float
    """The time for the simplest complete model on one typical core."""
