"""Transformers for categories.

A category is encoded by its identity, its count in the other rows, and its alphabetical rank.
Training rows and new rows must get all three by the same rule, or else validation is optimistic.

A rare category among many may be personal data, such as an e-mail address. It is stored only as a
salted hash.
"""

import hashlib
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from typing import ClassVar, Literal, Self

import mmh3
import numpy as np
from pydantic import Field

from riskhull.core.serialization import Array, SparseArray
from riskhull.parsing.normalization import (
    CategoryIndex,
    find_canonical_spellings,
    is_flag,
    make_match_key,
    make_sort_key,
)
from riskhull.parsing.numbers import find_ambiguous_mark
from riskhull.preprocessing.base import ColumnTransformer, Feature, OutputBuffer, TransformerOptions
from riskhull.preprocessing.notices import NoticeDetails
from riskhull.schema.schema import ColumnType
from riskhull.tables.column import Column, quote
from riskhull.tables.column_format import ColumnFormat
from riskhull.tables.inference import estimate_numeric_fraction

RANK_LABEL = "alphabetical place"
"""The name suffix of the rank feature. Stored models and their rules contain it."""

_SUMMARY_LABELS = (RANK_LABEL, "frequency")
_DIGITS = re.compile(r"[0-9]+")
# At most this many rows may pass a count threshold only because they count themselves.
_MAX_BORDERLINE_FRACTION, _MAX_BORDERLINE_ROWS = 0.02, 5
_MIN_LEARNABLE_COUNT = 5
_DEFAULT_RANGES, _MIN_ROWS_PER_RANGE = 8, 50
_MIN_MIXED_FRACTION = 0.3
_MAX_PUBLIC_CATEGORIES, _MIN_PUBLIC_COUNT = 100, 10
_MAX_RANK_PREFIXES = 1000
# A stored prefix has at most four characters that are not digits, so it holds no word or name.
_RANK_PREFIX = re.compile(r"[0-9]*(?:[^0-9][0-9]*){0,4}")


def is_private(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the categories that must not be stored or shown, given their row counts."""
    return (counts < _MIN_PUBLIC_COUNT) & (len(counts) > _MAX_PUBLIC_CATEGORIES)


class CategoryTransformer(ColumnTransformer):
    """One-hot encodes the frequent categories.

    If there are rare ones, it adds indicators of alphabetical ranges of them, a rank feature and
    a frequency feature.
    """

    kind: Literal["category"] = "category"
    categories: CategoryIndex
    """Those that are not private, by descending frequency. The empty text is the missing value."""
    hashes: Array = Field(default_factory=lambda: np.empty((0, 2), np.uint32))
    """For each private category, the MurmurHash3 of its text and of its `make_match_key`. Their
    codes follow those of `categories`."""
    salt: int = 0
    rank_prefixes: list[str] = Field(default_factory=list)
    """Sort key prefixes that many rows share. They rank unseen categories among private ones."""
    gap_ranks: Array = Field(default_factory=lambda: np.empty(0))
    """The rank of a text that is inserted at each index of `sorted_keys`. It is empty if no
    category is private, and that rank is then the index minus 0.5."""
    counts: Array
    n_common: int
    """The number of categories with an indicator. A two-category column has one feature."""
    ranks: Array
    """Each category's alphabetical rank; empty if no category is rare."""
    range_starts: Array
    """The first rank of each range of rare categories."""
    count_thresholds: Array
    """The counts of other rows at which the frequency feature increases."""

    column_types: ClassVar[tuple[ColumnType, ...]] = ("category",)
    has_variable_width: ClassVar[bool] = True

    @classmethod
    def estimate_width(cls, column: Column, max_width: int) -> int:
        return min(len(column.categories) or max_width, max_width)

    @classmethod
    def fit(
        cls,
        column: Column,
        column_format: ColumnFormat,
        options: TransformerOptions,
        details: NoticeDetails,
    ) -> Self | None:
        name, (counter, spellings) = column.name, _count_categories(column)
        if len(counter) < 2:
            return None
        texts = sorted(counter, key=lambda text: (-counter[text], text.casefold(), text))
        counts = np.array([counter[text] for text in texts], dtype=np.int32)
        n_public = len(texts) - int(np.count_nonzero(is_private(counts)))
        public, private = texts[:n_public], texts[n_public:]
        n_common = _choose_indicator_count(counts, options.max_width, n_public)
        names = [f"{name}={text}" if text else f"{name} is missing" for text in texts[:n_common]]
        ranks = gap_ranks = range_starts = np.empty(0, dtype=np.int32)
        summaries, prefixes = [], []
        if n_common < len(texts):
            details["rare_categories"].append(f"{quote(name)} ({n_common} of {len(texts):,})")
            keys = list(map(make_sort_key, texts))
            order = sorted(range(len(keys)), key=keys.__getitem__)
            ranks = np.argsort(order).astype(np.float32)
            if private:
                prefixes = _choose_rank_prefixes(keys, [i for i in order if i >= n_public], counts)
                stored_keys = sorted(keys[:n_public] + prefixes)
                gap_ranks = _compute_gap_ranks(stored_keys, [keys[i] for i in order])
                # Without its own row, a category that occurs once would be unseen.
                for code in np.flatnonzero(counts == 1):
                    ranks[code] = gap_ranks[bisect_left(stored_keys, keys[code])]
            rare = n_common + np.argsort(ranks[n_common:], kind="stable")
            max_ranges = options.max_width - n_common - len(_SUMMARY_LABELS)
            first_codes = rare[_split_into_ranges(counts[rare], max_ranges)]
            range_starts, distinct = np.unique(ranks[first_codes], return_index=True)
            names += [
                f"{name} is rare, "
                + (f"from {quote(texts[code])}" if code < n_public else f"range {number}")
                for number, code in enumerate(first_codes[distinct], 1)
            ]
            summaries = [
                Feature(name=f"{name} ({label})", column=name, role="category_summary")
                for label in _SUMMARY_LABELS
            ]
        elif n_common == 2:
            del names[0]
        _report_values(column, spellings, set(public), details)
        # Deriving the salt from the data keeps fits reproducible.
        salt = int.from_bytes(hashlib.sha256(repr(private).encode()).digest()[:4]) >> 1
        hashes = [(_hash_text(t, salt), _hash_text(make_match_key(t), salt)) for t in private]
        indicators = [Feature(name=n, column=name, role="indicator", binary=True) for n in names]
        return cls(
            column=name,
            features=indicators + summaries,
            categories=CategoryIndex(texts=public, false_is_missing=is_flag(texts)),
            hashes=np.array(hashes, dtype=np.uint32).reshape(-1, 2),
            salt=salt,
            rank_prefixes=prefixes,
            gap_ranks=gap_ranks,
            counts=counts,
            n_common=n_common,
            ranks=ranks,
            range_starts=range_starts,
            count_thresholds=_choose_count_thresholds(counts, n_common),
        )

    @property
    def has_categories(self) -> bool:
        return True

    @cached_property
    def sorted_keys(self) -> list[str]:
        return sorted([*map(make_sort_key, self.categories.texts), *self.rank_prefixes])

    @cached_property
    def codes_by_hash(self) -> list[dict[int, int]]:
        # Reversed, so that the lowest code with a hash takes precedence.
        codes = range(len(self.categories.texts), len(self.counts))[::-1]
        return [dict(zip(each, codes, strict=True)) for each in self.hashes[::-1].T.tolist()]

    def get_code(self, text: str) -> int:
        """Return a known category's index, or -1 minus the insertion rank of an unseen one."""
        by_text, by_key = self.codes_by_hash
        if by_text and (code := by_text.get(_hash_text(text, self.salt))) is not None:
            return code
        code = self.categories.find(text)
        if code < 0 and by_key:
            code = by_key.get(_hash_text(make_match_key(text), self.salt), -1)
        if code < 0 and len(self.ranks):
            return -1 - bisect_left(self.sorted_keys, make_sort_key(text))
        return code

    def get_label(self, code: int) -> str | None:
        """Return the text of a known category, or None if it is private."""
        return self.categories.texts[code] if code < len(self.categories.texts) else None

    def get_category_at_rank(self, feature_value: float) -> str:
        """Return the category or the prefix whose rank feature is nearest to this value."""
        rank = round((feature_value + 1) * len(self.ranks) / 2 - 0.5)
        if (label := self.get_label(int(np.abs(self.ranks - rank).argmin()))) is not None:
            return label
        index = np.abs((self.gap_ranks[1:] + self.gap_ranks[:-1]) / 2 - rank).argmin()
        return _DIGITS.sub(lambda m: str(int(m[0].ljust(20, "0"))), self.sorted_keys[index])

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        return _parse_codes(column, self.get_code, details, is_quoted=not len(self.hashes))

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        output.category_codes.append(np.maximum(values, -1))
        if len(self.features) == 1:
            # An unseen category gets the mean of the indicator.
            output.dense[:, 0] = np.where(values < 0, self.counts[1] / self.counts.sum(), values)
            return
        indicators = output.dense[:, : self.n_common]
        np.equal(values[:, None], np.arange(self.n_common), out=indicators, casting="unsafe")
        if len(self.ranks):
            self._write_rare_features(values, output)

    def _write_rare_features(self, codes: np.ndarray, output: OutputBuffer) -> None:
        is_known, indices = codes >= 0, np.maximum(codes, 0)
        # An unseen category ranks halfway between its alphabetical neighbors.
        gaps = np.maximum(-1 - codes, 0)
        unseen_ranks = self.gap_ranks[gaps] if len(self.gap_ranks) else gaps - 0.5
        ranks = np.where(is_known, self.ranks[indices], unseen_ranks)
        if len(self.range_starts):
            rare_rows = np.flatnonzero(~is_known | (codes >= self.n_common))
            ranges = np.searchsorted(self.range_starts[1:], ranks[rare_rows], side="right")
            output.dense[rare_rows, self.n_common + ranges] = 1
        output.dense[:, -2] = 2 * (ranks + 0.5) / len(self.ranks) - 1
        other_counts = np.where(is_known, self.counts[indices] - output.is_training, 0)
        n_passed = np.searchsorted(self.count_thresholds, other_counts, side="right")
        output.dense[:, -1] = n_passed / len(self.count_thresholds)


class LookupTransformer(ColumnTransformer):
    """Encodes each category as a given row of features. It is constructed, not fitted."""

    kind: Literal["lookup"] = "lookup"
    categories: CategoryIndex
    encodings: SparseArray
    """(n_categories + 1, n_features). The last row is for unseen categories."""

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        return _parse_codes(column, self.categories.find, details)

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        output.dense[:] = self.encodings[values].toarray()


def _parse_codes(
    column: Column, get_code: Callable[[str], int], details: NoticeDetails, is_quoted: bool = True
) -> np.ndarray:
    text = column.to_text()
    category_codes = [*map(get_code, text.categories), get_code("")]
    if column.storage == "number" and column.inferred_decimal == ",":
        # The reader converted a code such as `2,500`, because other values have a decimal comma.
        for index, number in enumerate(text.categories):
            if find_ambiguous_mark(number) and (code := get_code(number.replace(".", ","))) >= 0:
                category_codes[index] = code
    codes = np.array(category_codes, dtype=np.int32)[text.values]
    if codes.min(initial=0) < 0:
        rows = np.flatnonzero(codes < 0)
        unquoted = f"{len(rows):,} in {quote(column.name)}, first in row {text.get_row(rows[0])}"
        details["unseen_category"].append(text.describe_cells(rows) if is_quoted else unquoted)
    return codes


def _count_categories(column: Column) -> tuple[Counter[str], dict[str, str]]:
    """Return each category's row count, and the category of each spelling."""
    text = column.to_text()
    spelling_counts = dict(zip(text.categories, text.counts.tolist(), strict=True))
    spellings = find_canonical_spellings(spelling_counts)
    counter: Counter[str] = Counter()
    for spelling, category in spellings.items():
        counter[category] += spelling_counts[spelling]
    if n_missing := len(text) - counter.total():
        counter[""] = n_missing
    return counter, spellings


def _report_values(
    column: Column, spellings: dict[str, str], public: set[str], details: NoticeDetails
) -> None:
    """Report merged spellings, and words among numbers. Only `public` categories are quoted."""
    name = quote(column.name)
    if merged := [pair for pair in spellings.items() if pair[0] != pair[1]]:
        examples = (f"{quote(old)} as {quote(new)}" for old, new in merged if new in public)
        details["spellings_merged"].append(f"{next(examples, 'rare ones')} in {name}")
    if column.categorical or not column.categories:
        return
    if _MIN_MIXED_FRACTION <= estimate_numeric_fraction(column) < 1:
        is_word = column.map_categories(
            [not t[-1].isdigit() and t in public for t in column.categories], missing=False
        )
        example = f" ({column.describe_cell(int(is_word.argmax()))})" if is_word.any() else ""
        details["mixed_column"].append(name + example)


def _hash_text(text: str, salt: int) -> int:
    """MurmurHash3_x86_32, which onnxruntime has as an operator."""
    return mmh3.mmh3_32_uintdigest(text.encode(errors="surrogatepass"), salt)


def _find_common_prefix(first: str, second: str) -> str:
    mismatches = (index for index, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return first[: next(mismatches, len(second))]


def _choose_rank_prefixes(keys: list[str], order: list[int], counts: np.ndarray) -> list[str]:
    """Return short prefixes that many rows share. `order` has the private codes, by sort key."""
    codes_by_row = np.repeat(order, counts[order])
    step = max(_MIN_PUBLIC_COUNT, len(codes_by_row) // _MAX_RANK_PREFIXES)
    pairs = zip(codes_by_row[::step], codes_by_row[_MIN_PUBLIC_COUNT - 1 :: step], strict=False)
    shared = (_find_common_prefix(keys[a], keys[b]) for a, b in pairs)
    return sorted({match[0] for text in shared if (match := _RANK_PREFIX.match(text))})


def _compute_gap_ranks(stored_keys: list[str], all_keys: list[str]) -> np.ndarray:
    """Return a rank among `all_keys` for the middle of each gap around the `stored_keys`."""
    bounds = np.array([0, *(bisect_left(all_keys, key) for key in stored_keys), len(all_keys)])
    return ((bounds[:-1] + bounds[1:]) // 2 - 0.5).astype(np.float32)


def _find_safe_thresholds(counts: np.ndarray) -> np.ndarray:
    """Return a mask, indexed by count, of the counts whose categories have few rows in total."""
    n_rows_by_count = np.bincount(counts, counts, minlength=counts[0] + 2)
    return n_rows_by_count <= max(_MAX_BORDERLINE_FRACTION * counts.sum(), _MAX_BORDERLINE_ROWS)


def _choose_count_thresholds(counts: np.ndarray, n_common: int) -> np.ndarray:
    """Return 1 and the powers of two that are safe thresholds.

    A new row sees a count one higher than the training rows of its category did. With finer
    steps, trees would identify a category by its count in validation, and fail on new rows.
    """
    max_rare_count = int(counts[n_common]) if n_common < len(counts) else 1
    powers = 2 ** np.arange(1, max_rare_count.bit_length())
    return np.append(1, powers[_find_safe_thresholds(counts)[powers]])


def _choose_indicator_count(counts: np.ndarray, max_width: int, n_public: int) -> int:
    """Return how many of the categories, by descending `counts`, get an indicator.

    A training row at the minimum count has an indicator only because it counts itself, and a new
    row would have none. The minimum is therefore a count that few rows have.
    """
    is_safe = _find_safe_thresholds(counts)
    if len(counts) <= min(max(max_width, 2), n_public) and is_safe[1]:
        return len(counts)
    max_indicators = min(max(max_width - len(_SUMMARY_LABELS), 0), n_public)
    min_count = counts[max_indicators] + 1 if max_indicators < len(counts) else 2
    return int(np.count_nonzero(counts >= min_count + is_safe[min_count:].argmax()))


def _split_into_ranges(counts: np.ndarray, max_ranges: int) -> np.ndarray:
    """Return the start indices of consecutive ranges with about equal total `counts`."""
    n_learnable = int(np.count_nonzero(counts >= _MIN_LEARNABLE_COUNT))
    n_default = min(_DEFAULT_RANGES, counts.sum() // _MIN_ROWS_PER_RANGE)
    n_ranges = min(max_ranges, max(n_learnable, n_default))
    if n_ranges < 2:
        return np.empty(0, dtype=np.intp)
    if len(counts) <= max_ranges and 2 * n_learnable >= len(counts):
        return np.arange(len(counts))
    midpoints = np.cumsum(counts) - counts / 2
    return np.unique(midpoints * n_ranges // counts.sum(), return_index=True)[1]
