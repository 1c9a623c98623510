"""The folds, holdouts and serialization of the splitters."""

from dataclasses import dataclass

import numpy as np
import pytest

from riskhull.core.serialization import deserialize, serialize
from riskhull.model_selection.splitters import AnySplitter, ForwardSplitter, GroupKFold, KFold

N = 120
GROUPS = np.arange(N) // 4
TIMES = np.arange(N) + np.random.default_rng(0).integers(10, size=N)
SPLITTERS = {
    "k-fold": KFold(N, 0, labels=np.arange(N) % 3),
    "group": GroupKFold(N, 0, groups=GROUPS),
    "forward": ForwardSplitter(N, 0, times=TIMES),
    "forward with groups": ForwardSplitter(N, 0, groups=GROUPS, times=TIMES),
}


@dataclass
class Holder:
    splitter: AnySplitter


@pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)
def test_splits_respect_groups_and_time(splitter):
    folds, holdouts = splitter.make_folds(4, 3), splitter.make_holdout_splits(30, "test", 2)
    assert (len(folds), len(holdouts)) == ((3, 1) if splitter.extrapolates else (4, 2))
    assert np.bincount(np.concatenate([fold.validation for fold in folds])).max() == 1
    groups = np.arange(N) if splitter.groups is None else GROUPS
    for split in folds + holdouts:
        assert set(groups[split.train]).isdisjoint(groups[split.validation])
        assert (TIMES[split.train].max() < TIMES[split.validation].min()) == splitter.extrapolates


@pytest.mark.parametrize("splitter", SPLITTERS.values(), ids=SPLITTERS)
def test_serialization_preserves_class_and_folds(splitter):
    subset = splitter.take(np.arange(0, N, 2))
    restored = deserialize(Holder, serialize(Holder(subset))).splitter
    assert type(restored) is type(splitter)
    for actual, expected in zip(restored.make_folds(), subset.make_folds(), strict=True):
        assert np.array_equal(actual.train, expected.train)
        assert np.array_equal(actual.validation, expected.validation)
