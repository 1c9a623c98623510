"""Cross-validation splitters. Each defines the folds, the holdout and the refit policy.

A splitter is bound to the rows of one table. To add one, subclass `Splitter`: learners use only
the members of that class, and every subclass is serializable with the training data.
"""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cache
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, TypeAdapter, ValidationInfo

from riskhull.core.random import create_rng
from riskhull.core.serialization import Array
from riskhull.metrics.evaluation_set import EvaluationSet
from riskhull.numerics.codes import encode_dense

HOLDOUT_STREAM = "sealed rows"
# On a smaller table, a holdout costs accuracy and gives loose bounds.
_MIN_ROWS_FOR_HOLDOUT = 5000
_HOLDOUT_FRACTION, _MAX_HOLDOUT_ROWS = 0.1, 5000

_get_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


@dataclass(frozen=True)
class Split:
    """Row indices of a training set and of its validation set."""

    train: Array
    validation: Array


@dataclass(frozen=True)
class Splitter:
    """Base class of the splitters. The defaults suit rows whose order is irrelevant."""

    registry: ClassVar[dict[str, type[Splitter]]] = {}
    is_iid: ClassVar[bool] = False
    """Whether the rows are treated as independent and identically distributed."""
    has_independent_groups: ClassVar[bool] = True
    """False if consecutive groups of `get_group_indices()` may be correlated."""
    requires_refit: ClassVar[bool] = False
    """Whether the served model must be refit on all rows, instead of averaging the fold models."""
    allows_leave_one_out: ClassVar[bool] = True
    """Whether a group may be validated by a model that was fitted on all other groups."""
    extrapolates: ClassVar[bool] = False
    """Whether validation rows lie beyond the training rows in `get_times()`."""
    min_folds: ClassVar[int] = 2
    """The minimum number of folds to validate on when the time budget is short."""

    n_rows: int
    seed: int
    _: KW_ONLY
    labels: Array | None = None
    """Class indices, for stratification."""
    groups: Array | None = field(default=None, init=False)
    """Integer codes, in subclasses that support groups. No split divides a group."""

    def __init_subclass__(cls) -> None:
        Splitter.registry[cls.__name__] = cls

    def make_folds(self, n_folds: int = 5, n_forward_folds: int | None = None) -> list[Split]:
        """Return up to `n_folds` splits with disjoint validation sets.

        `n_forward_folds`, if given, replaces `n_folds` where the folds are windows in time.
        """
        raise NotImplementedError

    def get_group_indices(self) -> np.ndarray:
        """Return dense codes for the smallest sets of rows that no split may divide."""
        return np.arange(self.n_rows) if self.groups is None else encode_dense(self.groups)

    def get_times(self) -> np.ndarray:
        """Return each row's time, which is constant unless the splitter `extrapolates`."""
        return np.zeros(self.n_rows)

    @property
    def n_groups(self) -> int:
        return self.n_rows if self.is_iid else int(self.get_group_indices().max()) + 1

    @property
    def can_split(self) -> bool:
        """Whether every fold has training rows."""
        return self.n_groups > 1

    def make_holdout_split(self, n_validation_rows: int, stream: str, repeat: int = 0) -> Split:
        """Hold out whole groups with about `n_validation_rows` rows, without stratification."""
        groups = self.get_group_indices()
        shuffled = self.create_rng(stream, repeat).permutation(groups.max() + 1)[groups]
        return _split_by_mask(shuffled >= _find_holdout_start(shuffled, n_validation_rows))

    def sample_groups(self, n_rows: int, stream: str) -> np.ndarray:
        """Return the sorted indices of about `n_rows` rows that form a random sample of groups.

        A sample of rows would favor large groups, and so bias a mean over groups.
        """
        if n_rows >= self.n_rows or self.n_groups < 2:
            return np.arange(self.n_rows)
        return Splitter.make_holdout_split(self, n_rows, stream).validation

    def make_holdout_splits(
        self, n_validation_rows: int, stream: str, n_repeats: int
    ) -> list[Split]:
        """Return up to `n_repeats` holdout splits, whose validation sets may overlap."""
        return [self.make_holdout_split(n_validation_rows, stream, i) for i in range(n_repeats)]

    def make_default_holdout(self, min_groups: float) -> Split | None:
        """Return the split to use without a `holdout` option, or None to train on all rows."""
        if self.n_rows < _MIN_ROWS_FOR_HOLDOUT or self.n_groups < min_groups:
            return None
        n_holdout_rows = min(round(_HOLDOUT_FRACTION * self.n_rows), _MAX_HOLDOUT_ROWS)
        split = self.make_holdout_split(n_holdout_rows, HOLDOUT_STREAM)
        # One large group can make the holdout much larger than requested.
        return split if len(split.validation) <= 2 * _HOLDOUT_FRACTION * self.n_rows else None

    def select_served_fits[Fit](self, fits: Sequence[Fit]) -> Sequence[Fit]:
        """From one fit for each fold, return those to average in the served model."""
        return fits

    def make_evaluation_set(
        self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> EvaluationSet:
        """Select `rows` from `y` and `weights`. Repeats of a row index share a cluster."""
        is_ordered = not self.has_independent_groups
        selected = EvaluationSet(y, weights, self.get_group_indices(), is_ordered).take(rows)
        return replace(selected, weights=selected.weights / selected.weights.mean())

    def take(self, rows: np.ndarray) -> Self:
        """Return the splitter for a subset of the rows."""
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, n_rows=len(rows), **arrays)

    def with_groups(self, groups: np.ndarray | None) -> Splitter:
        return create_splitter(self.n_rows, self.seed, labels=self.labels, groups=groups)

    def with_folds(self, folds: np.ndarray) -> Splitter:
        return PredefinedSplitter(
            self.n_rows, self.seed, labels=self.labels, groups=self.groups, folds=folds
        )

    def with_times(self, times: np.ndarray) -> Splitter:
        return ForwardSplitter(
            self.n_rows, self.seed, labels=self.labels, groups=self.groups, times=times
        )

    def create_rng(self, stream: str, *keys: int) -> np.random.Generator:
        return create_rng(self.seed, stream, *keys)


@dataclass(frozen=True)
class KFold(Splitter):
    """Shuffled k-fold cross-validation that stratifies only rare classes.

    With full stratification, each validation set would share its majority class with its training
    set. On 200 random labels, that biases the accuracy upward by 3 points.
    """

    is_iid = True

    def make_folds(self, n_folds: int = 5, n_forward_folds: int | None = None) -> list[Split]:
        groups = self.get_group_indices()
        sizes = np.bincount(groups)
        strata = np.zeros(len(sizes), dtype=np.int64)
        if self.labels is not None:
            is_rare = np.bincount(self.labels)[self.labels] < 2 * n_folds
            strata[groups] = np.where(is_rare, self.labels, -1)
        # Round-robin assignment, sorted by stratum and then by size, balances both.
        order = np.lexsort((self.create_rng("folds").random(len(sizes)), -sizes, strata))
        n_folds = min(n_folds, len(sizes))
        group_folds = np.empty(len(sizes), dtype=np.int64)
        group_folds[order] = np.arange(len(sizes)) % n_folds
        return [_split_by_mask(group_folds[groups] == fold) for fold in range(n_folds)]


@dataclass(frozen=True, kw_only=True)
class GroupKFold(KFold):
    """K-fold cross-validation that keeps each group in one fold."""

    is_iid = False

    groups: Array = field()


@dataclass(frozen=True, kw_only=True)
class PredefinedSplitter(Splitter):
    """The user's own folds. They may encode unknown dependence, so no split divides one."""

    folds: Array
    groups: Array | None = None

    def make_folds(self, n_folds: int = 5, n_forward_folds: int | None = None) -> list[Split]:
        return [_split_by_mask(self.folds == fold) for fold in np.unique(self.folds)]

    def get_group_indices(self) -> np.ndarray:
        return encode_dense(self.folds)

    def make_holdout_splits(
        self, n_validation_rows: int, stream: str, n_repeats: int
    ) -> list[Split]:
        return self.make_folds()

    def make_evaluation_set(
        self, rows: np.ndarray, y: np.ndarray, weights: np.ndarray
    ) -> EvaluationSet:
        """Rows or `groups` are the units of an interval. A few folds would make it useless."""
        return self.with_groups(self.groups).make_evaluation_set(rows, y, weights)


@dataclass(frozen=True, kw_only=True)
class ForwardSplitter(Splitter):
    """Expanding-window validation: each validation set is later than all of its training rows."""

    has_independent_groups = False
    requires_refit = True
    allows_leave_one_out = False
    extrapolates = True
    min_folds = 1

    times: Array
    groups: Array | None = None

    def make_folds(self, n_folds: int = 5, n_forward_folds: int | None = None) -> list[Split]:
        """Divide the later half of the rows into consecutive validation windows."""
        groups = self.get_group_indices()
        fractions = np.linspace(0.5, 1, (n_forward_folds or n_folds) + 1)
        cuts = np.unique(np.maximum(_count_leading_groups(groups, fractions), 1))
        edges = [min(cuts[0], groups.max()), *cuts[1:-1], groups.max() + 1]
        return [self._split_window(groups, start, end) for start, end in pairwise(edges)]

    def get_group_indices(self) -> np.ndarray:
        """Return codes that increase with time. A group is dated by its first row."""
        time_ranks = encode_dense(self.times)
        if self.groups is None:
            return time_ranks
        groups = encode_dense(self.groups)
        first_ranks = np.full(groups.max() + 1, self.n_rows)
        np.minimum.at(first_ranks, groups, time_ranks)
        return encode_dense(first_ranks[groups])

    def get_times(self) -> np.ndarray:
        return self.times

    @property
    def can_split(self) -> bool:
        return self.n_groups > 1 and all(len(split.train) for split in self.make_folds())

    def make_holdout_split(self, n_validation_rows: int, stream: str, repeat: int = 0) -> Split:
        """Hold out the latest rows."""
        groups = self.get_group_indices()
        start = _find_holdout_start(groups, n_validation_rows)
        return self._split_window(groups, start, groups.max() + 1)

    def make_holdout_splits(
        self, n_validation_rows: int, stream: str, n_repeats: int
    ) -> list[Split]:
        return [self.make_holdout_split(n_validation_rows, stream)]

    def make_default_holdout(self, min_groups: float) -> None:
        """The latest rows are too valuable to exclude from training."""

    def select_served_fits[Fit](self, fits: Sequence[Fit]) -> Sequence[Fit]:
        """The last fold's training set contains those of the others."""
        return fits[-1:]

    def with_groups(self, groups: np.ndarray | None) -> Splitter:
        return replace(self, groups=groups)

    def _split_window(self, groups: np.ndarray, start: int, end: int) -> Split:
        is_validation = (groups >= start) & (groups < end)
        # A group that starts before the window may have rows in it. Those are not used.
        is_train = (groups < start) & (self.times < self.times[is_validation].min())
        return Split(np.flatnonzero(is_train), np.flatnonzero(is_validation))


def create_splitter(
    n_rows: int,
    seed: int,
    *,
    labels: np.ndarray | None = None,
    groups: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Splitter:
    """Create the splitter that respects `groups` and `times`."""
    if times is not None:
        return ForwardSplitter(n_rows, seed, labels=labels, groups=groups, times=times)
    if groups is not None:
        return GroupKFold(n_rows, seed, labels=labels, groups=groups)
    return KFold(n_rows, seed, labels=labels)


def _serialize_splitter(splitter: Splitter, info: SerializationInfo) -> dict[str, Any]:
    fields = _get_adapter(type(splitter)).dump_python(splitter, mode="json", context=info.context)
    return {"type": type(splitter).__name__, "fields": fields}


def _deserialize_splitter(document: dict[str, Any], info: ValidationInfo) -> Splitter:
    adapter = _get_adapter(Splitter.registry[document["type"]])
    return adapter.validate_python(document["fields"], context=info.context)


AnySplitter = Annotated[
    Splitter, PlainValidator(_deserialize_splitter), PlainSerializer(_serialize_splitter)
]
"""The annotation for a dataclass field that must keep its splitter's class when serialized."""


def _count_leading_groups(groups: np.ndarray, fractions: np.ndarray) -> np.ndarray:
    """Count the groups, in order of their codes, that fit into each fraction of the rows."""
    row_counts = np.round(fractions * len(groups))
    return np.searchsorted(np.cumsum(np.bincount(groups)), row_counts, side="right")


def _find_holdout_start(groups: np.ndarray, n_validation_rows: int) -> int:
    """Return the first held-out group code. Each side gets at least one group."""
    (start,) = _count_leading_groups(groups, np.array([1 - n_validation_rows / len(groups)]))
    return int(np.clip(start, 1, groups.max()))


def _split_by_mask(is_validation: np.ndarray) -> Split:
    return Split(np.flatnonzero(~is_validation), np.flatnonzero(is_validation))
