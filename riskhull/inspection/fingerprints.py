"""Recognizing a model's training rows in another table, without storing them."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy

from riskhull.core.serialization import Array, Serializable
from riskhull.inspection.column_kinds import ColumnKind
from riskhull.parsing.normalization import normalize_text

# The filter has 24 bits per row, falling to 10 for large tables, where 1% of new rows are false
# matches. Those reduce the size of a test but do not bias it.
_BITS_PER_ROW, _TARGET_BITS = (10, 24), 1 << 19
_FALSE_MATCH_ALPHA = 0.01
_MAX_HASHES = 8
_SAMPLE_ROWS = 64
_MIN_STEPS, _MAX_CONTINUOUS_COLUMNS = 32, 32
# Keeps round numbers away from the boundaries of the quantization steps.
_STEP_OFFSET = 0.381966
_RELABELLED_FRACTION, _MIN_MATCHED_SAMPLES = 0.2, 8


class TrainingMatches(NamedTuple):
    """Which rows of a table a model was trained on."""

    is_training: np.ndarray
    is_ambiguous: np.ndarray
    """Rows that match, but whose values are so frequent that new rows would match too."""
    is_relabelled: bool = False
    """Whether matching rows have other targets than in training. They then count as new."""


class Fingerprints(Serializable):
    """A Bloom filter of the rows' parsed values, which is invariant to their formatting."""

    columns: Array
    """The indices of the hashed columns."""
    steps: Array
    """Each one's quantization step, which tolerates a file with fewer digits."""
    bits: Array
    n_hashes: int
    n_rows: int
    sample_hashes: Array
    sample_targets: Array
    """The hashes and targets of a few rows, for `detect_relabelling`."""

    @classmethod
    def fit(
        cls,
        values: list[np.ndarray],
        y: np.ndarray,
        sample: np.ndarray,
        kinds: list[ColumnKind],
        is_id: list[bool],
    ) -> Self:
        """`sample` holds random row indices. Id columns are skipped: they may be reassigned."""
        columns = np.array([j for j in range(len(is_id)) if not is_id[j] or all(is_id)], dtype=int)
        is_number = np.array([kinds[j] == "number" for j in columns], dtype=bool)
        steps = np.ones(len(columns))
        if is_number.any():
            X = np.array([values[j][sample[:1000]] for j in columns[is_number]], dtype=float)
            steps[is_number] = _choose_steps(X, len(y))
            # A few continuous columns identify a row; each further one may be rounded differently.
            n_distinct = np.count_nonzero(np.diff(np.sort(X, axis=1), axis=1) > 0, axis=1)
            continuous = np.flatnonzero(is_number)[n_distinct >= X.shape[1] / 2]
            redundant = np.setdiff1d(
                continuous, continuous[:: len(continuous) // _MAX_CONTINUOUS_COLUMNS + 1]
            )
            columns, steps = np.delete(columns, redundant), np.delete(steps, redundant)
        hashes = _hash_rows(_quantize(values, columns, steps), len(y))
        per_row = np.clip(_TARGET_BITS / len(y), *_BITS_PER_ROW)
        bits = np.zeros(8 * int(np.ceil(per_row * len(y) / 8)), dtype=bool)
        n_hashes = min(round(per_row * np.log(2)), _MAX_HASHES)
        for indices in _iter_bit_indices(hashes, n_hashes, len(bits)):
            bits[indices] = True
        return cls(
            columns=columns,
            steps=steps,
            bits=np.packbits(bits),
            n_hashes=n_hashes,
            n_rows=len(y),
            sample_hashes=hashes[sample[:_SAMPLE_ROWS]],
            sample_targets=y[sample[:_SAMPLE_ROWS]].astype(np.float64),
        )

    @property
    def false_match_rate(self) -> float:
        """The probability that `match_rows` matches a new row."""
        return float(np.unpackbits(self.bits).mean()) ** self.n_hashes

    def find_training_rows(self, values: list[np.ndarray], y: np.ndarray) -> TrainingMatches:
        """Selecting rows by their own targets would bias a test, so only the table's are used."""
        matched, no_rows = self.match_rows(values, len(y)), np.zeros(len(y), dtype=bool)
        if (
            scipy.special.bdtrc(int(matched.sum()) - 1, len(y), self.false_match_rate)
            > _FALSE_MATCH_ALPHA
        ):
            return TrainingMatches(no_rows, no_rows)
        is_common = self.find_common_rows(values, len(y))
        if (matched & ~is_common).any() and self.detect_relabelling(values, y):
            return TrainingMatches(no_rows, no_rows, is_relabelled=True)
        if matched.all() and is_common.mean() < 0.5:
            return TrainingMatches(matched, no_rows)
        return TrainingMatches(matched & ~is_common, matched & is_common)

    def match_rows(self, values: list[np.ndarray], n_rows: int) -> np.ndarray:
        """Mask the rows whose values equal those of a training row."""
        hashes = _hash_rows(_quantize(values, self.columns, self.steps), n_rows)
        bits = np.unpackbits(self.bits).view(bool)
        return np.all(
            [bits[i] for i in _iter_bit_indices(hashes, self.n_hashes, len(bits))], axis=0
        )

    def find_common_rows(self, values: list[np.ndarray], n_rows: int) -> np.ndarray:
        """Mask the rows whose values are frequent enough to match a training row by chance."""
        expected = np.full(n_rows, float(self.n_rows))
        for column in _quantize(values, self.columns, self.steps):
            _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
            expected *= (counts[codes] - 1) / max(n_rows - 1, 1)
            if expected.max() < 1:
                break
        return expected >= 1

    def detect_relabelling(self, values: list[np.ndarray], y: np.ndarray) -> bool:
        """Whether many of the training rows that recur in `values` have different targets `y`."""
        hashes = _hash_rows(_quantize(values, self.columns, self.steps), len(y))
        recurring = np.flatnonzero(np.isin(hashes, self.sample_hashes))
        same_row = self.sample_hashes[:, None] == hashes[recurring]
        tolerance = 0.01 * self.sample_targets.std() + 1e-6 * np.abs(y[recurring])
        same_target = np.abs(self.sample_targets[:, None] - y[recurring]) <= tolerance
        n_matched, n_unchanged = (
            same_row.any(axis=1).sum(),
            (same_row & same_target).any(axis=1).sum(),
        )
        return bool(
            n_matched >= _MIN_MATCHED_SAMPLES
            and n_unchanged < (1 - _RELABELLED_FRACTION) * n_matched
        )


def _choose_steps(values: np.ndarray, n_rows: int) -> np.ndarray:
    """The coarsest quantization steps of `values` (d, n) that distinguish `n_rows` rows."""
    ordered = np.sort(values, axis=1)
    is_new = np.diff(ordered, axis=1) > 0
    ranks = np.cumsum(np.insert(is_new, 0, False, axis=1), axis=1)
    # Quartiles of the distinct values, which neither ties nor outliers move.
    low, high = (
        np.take_along_axis(ordered, (ranks >= q * ranks[:, -1:]).argmax(1)[:, None], 1)[:, 0]
        for q in (0.25, 0.75)
    )
    continuous = ranks[:, -1] >= values.shape[1] / 2
    count = max((1000 * n_rows) ** (1 / max(int(continuous.sum()), 1)), _MIN_STEPS)
    count = np.where(continuous, count, 20 * (ranks[:, -1] + 1))
    spread = np.where(high > low, high - low, np.abs(high - ordered[:, 0]))
    return np.where(spread > 0, spread / count, 1)


def _quantize(
    values: list[np.ndarray], columns: np.ndarray, steps: np.ndarray
) -> Iterator[np.ndarray]:
    for column, step in zip(columns, steps, strict=True):
        column_values = values[column]
        if column_values.dtype == object:
            codes = {
                text: zlib.crc32(normalize_text(text).encode("utf-8", "replace"))
                for text in {*column_values}
            }
            yield np.array([codes[text] for text in column_values], dtype=np.uint64)
        else:
            with np.errstate(over="ignore"):
                levels = np.floor(np.divide(column_values, step, dtype=np.float64) + _STEP_OFFSET)
            yield np.where(np.isnan(levels), 0.5, levels).view(np.uint64)


def _hash_rows(columns: Iterator[np.ndarray], n_rows: int) -> np.ndarray:
    hashes = np.zeros(n_rows, dtype=np.uint64)
    for values in columns:
        hashes += values
        _mix_bits(hashes)
    return hashes


def _iter_bit_indices(hashes: np.ndarray, count: int, size: int) -> Iterator[np.ndarray]:
    hashes = hashes.copy()
    for _ in range(count):
        _mix_bits(hashes)
        yield hashes % np.uint64(size)


def _mix_bits(hashes: np.ndarray) -> None:
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(31)
        hashes *= np.uint64(multiplier)
    hashes ^= hashes >> np.uint64(31)
