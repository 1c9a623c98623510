"""Transformer for free text and structured codes: n-grams, their components and embeddings."""

import re
from collections import defaultdict
from dataclasses import replace
from hashlib import blake2b
from typing import ClassVar, Literal, Self
from zlib import crc32

import numpy as np
from scipy.sparse import csr_array

from riskhull.core.serialization import Array, Serializable
from riskhull.parsing.normalization import normalize_text
from riskhull.preprocessing.base import ColumnTransformer, Feature, OutputBuffer, TransformerOptions
from riskhull.preprocessing.category import CategoryTransformer
from riskhull.preprocessing.embeddings import StaticEmbeddings, load_embeddings
from riskhull.preprocessing.ngrams import WORD_BUCKETS, count_ngrams
from riskhull.preprocessing.notices import NoticeDetails
from riskhull.preprocessing.sparse_product import multiply_sparse
from riskhull.preprocessing.tfidf import LatentSemanticAnalysis, Vocabulary
from riskhull.schema.identifiers import is_mostly_unique
from riskhull.schema.schema import ColumnType
from riskhull.tables.column import Column, quote
from riskhull.tables.column_format import ColumnFormat

_DIGITS = re.compile(r"\d+")
_LONG_TEXT_LENGTH = 60
# Ranges of character n-gram lengths, and the approximate number of weights per character.
_SHORT_TEXT_RANGE, _LONG_TEXT_RANGE, _EMPTY_RANGE = (2, 4), (4, 4), (1, 0)
_WEIGHTS_PER_CHARACTER = {_SHORT_TEXT_RANGE: 3.0, _LONG_TEXT_RANGE: 1.1, _EMPTY_RANGE: 0.4}
# The approximate limit on a column's nonzero weights, which take 8 bytes each.
_MAX_WEIGHTS = 40_000_000
_MIN_CHARACTERS, _MAX_CHARACTERS = 20, 20_000
_MAX_SHORT_TEXT_COMPONENTS, _ROWS_PER_COMPONENT = 16, 10
_MIN_REPEATED_FRACTION = 0.2
_MIN_PROSE_LENGTH = 30
_MAX_EMBEDDED_ROWS = 100_000
# In a kernel's distance, a prose column has the variance of this many numeric columns.
_PROSE_VARIANCE = 4


class Tokenizer(Serializable):
    """Counts the n-grams of texts."""

    char_ngram_range: tuple[int, int]
    max_characters: int
    masks_serial_number: bool
    """Whether the last number in a code is replaced with 0, because it leaks the row order."""

    @classmethod
    def fit(cls, text: Column) -> Self:
        """Drop character n-grams, and then truncate the texts, to stay within `_MAX_WEIGHTS`."""
        lengths = np.minimum([len(each) for each in text.categories], _MAX_CHARACTERS)

        def exceeds_limit(ngram_range: tuple[int, int], max_characters: int) -> bool:
            n_characters = np.minimum(lengths, max_characters) @ text.counts
            return n_characters * _WEIGHTS_PER_CHARACTER[ngram_range] > _MAX_WEIGHTS

        is_short = lengths @ text.counts < _LONG_TEXT_LENGTH * text.counts.sum()
        ranges = [_SHORT_TEXT_RANGE, _LONG_TEXT_RANGE] if is_short else [_LONG_TEXT_RANGE]
        max_characters = _MAX_CHARACTERS
        selected = next((r for r in ranges if not exceeds_limit(r, max_characters)), _EMPTY_RANGE)
        while exceeds_limit(selected, max_characters):
            max_characters = max_characters * 3 // 4
        return cls(
            char_ngram_range=selected,
            max_characters=max(max_characters, _MIN_CHARACTERS),
            masks_serial_number=_is_code(text) and not text.free_text and is_mostly_unique(text),
        )

    @staticmethod
    def count_characters(text: Column) -> float:
        """Count the characters of all rows that can be tokenized."""
        return float(np.minimum([*map(len, text.categories)], _MAX_CHARACTERS) @ text.counts)

    @staticmethod
    def estimate_weight_count(n_rows: int, mean_length: float) -> float:
        """Estimate the number of nonzero n-gram weights of a column, without tokenizing it."""
        ngram_range = _SHORT_TEXT_RANGE if mean_length < _LONG_TEXT_LENGTH else _LONG_TEXT_RANGE
        return min(n_rows * mean_length * _WEIGHTS_PER_CHARACTER[ngram_range], _MAX_WEIGHTS)

    def transform(self, texts: list[str]) -> tuple[csr_array, np.ndarray]:
        """Return (n_texts, N_BUCKETS) counts, and a digest of each normalized text."""
        texts = [text[: self.max_characters].casefold() for text in texts]
        if self.masks_serial_number:
            texts = [_DIGITS.sub("0", text[::-1], count=1)[::-1] for text in texts]
        digests = [crc32(text.encode(errors="surrogatepass")) for text in texts]
        return count_ngrams(texts, *self.char_ngram_range), np.array(digests, dtype=np.uint32)


class TextTransformer(ColumnTransformer):
    """Encodes a text's components and log length, and then its category if texts repeat."""

    kind: Literal["text"] = "text"
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    components: LatentSemanticAnalysis
    category: CategoryTransformer | None
    embeddings: StaticEmbeddings | None = None
    category_salt: str | None = None
    """`category` holds hashes of the texts with this salt. In format 2 it holds the texts."""
    digests: Array
    """The sorted digests of the training texts. Such a text is left out of its own weights, so that
    it resembles a new one. That also applies at prediction, so equal texts get equal features."""

    column_types: ClassVar[tuple[ColumnType, ...]] = ("text",)
    has_variable_width: ClassVar[bool] = True

    @classmethod
    def estimate_width(cls, column: Column, max_width: int) -> int:
        return max_width

    @classmethod
    def fit(
        cls,
        column: Column,
        column_format: ColumnFormat,
        options: TransformerOptions,
        details: NoticeDetails,
    ) -> Self | None:
        name, text = column.name, column.to_text()
        n_observed = int(text.counts.sum())
        if len(text.categories) + (n_observed < len(text)) < 2:
            return None
        # The last text serves the code -1 of a missing value.
        texts, tokenizer = [*text.categories, ""], Tokenizer.fit(text)
        counts, digests = tokenizer.transform(texts)
        vocabulary = Vocabulary.fit(counts, np.append(text.counts, 0))
        has_repeats = text.counts[text.counts > 1].sum() >= _MIN_REPEATED_FRACTION * n_observed
        is_prose = np.mean([len(each) for each in text.categories]) >= _MIN_PROSE_LENGTH
        max_components = min(
            options.max_width // (1 + has_repeats) - 1,
            n_observed // _ROWS_PER_COMPONENT + 2,
            options.max_width if is_prose else _MAX_SHORT_TEXT_COMPONENTS,
        )
        # In prose, words alone give equally good components at a fraction of the cost.
        document_counts = vocabulary.counts * ((vocabulary.buckets < WORD_BUCKETS) | (not is_prose))
        weights = vocabulary.transform(counts, np.arange(len(texts)) < len(text.categories))
        weights = weights[text.values]
        components = LatentSemanticAnalysis.fit(weights, document_counts, max_components)
        log_lengths = _compute_log_lengths(texts)[text.values]
        features = _make_features(name, components, log_lengths, _PROSE_VARIANCE if is_prose else 1)
        category, salt = None, blake2b(np.unique(digests).tobytes(), digest_size=8).hexdigest()
        if has_repeats:
            remaining = replace(options, max_width=options.max_width - len(features))
            hashes = [_hash_text(each, salt) for each in text.categories]
            codes = dict(zip(dict.fromkeys(hashes), range(len(hashes)), strict=False))
            values = text.map_categories([codes[each] for each in hashes], missing=-1)
            hashed = Column(name, "text", values, [*codes], categorical=True)
            category = CategoryTransformer.fit(hashed, column_format, remaining, defaultdict(list))
        embeddings = None
        if is_embeddable(text) and (embeddings := load_embeddings()) is None:
            details["no_text_embeddings"].append(quote(name))
        details["free_text"].append(quote(name))
        if tokenizer.max_characters < max(map(len, text.categories)):
            details["text_shortened"].append(f"{tokenizer.max_characters:,} in {quote(name)}")
        return cls(
            column=name,
            features=features + (category.features if category else []),
            tokenizer=tokenizer,
            vocabulary=vocabulary,
            components=components,
            category=category,
            embeddings=embeddings,
            category_salt=salt,
            digests=np.unique(digests[:-1]),
        )

    @property
    def has_categories(self) -> bool:
        return self.category is not None

    @property
    def n_ngrams(self) -> int:
        return len(self.vocabulary.buckets)

    @property
    def n_embedding_dimensions(self) -> int:
        return 0 if self.embeddings is None else self.embeddings.n_dimensions

    def parse(
        self, column: Column, column_format: ColumnFormat, details: NoticeDetails
    ) -> np.ndarray:
        text = column.to_text()
        return np.array([*text.categories, ""], dtype=object)[text.values]

    def transform(self, values: np.ndarray, output: OutputBuffer) -> None:
        indices: dict[str, int] = {}
        inverse = np.array([indices.setdefault(text, len(indices)) for text in values], np.intp)
        texts, n_components = list(indices), len(self.components.sums_of_squares)
        counts, digests = self.tokenizer.transform(texts)
        is_known = self.digests.take(np.searchsorted(self.digests, digests), mode="clip") == digests
        weights = self.vocabulary.transform(counts, is_known)
        output.dense[:, :n_components] = self.components.transform(weights, is_known)[inverse]
        output.dense[:, n_components] = _compute_log_lengths(texts)[inverse]
        output.ngrams.append(weights if len(texts) == len(inverse) else weights[inverse])
        if self.embeddings is not None:
            output.embeddings.append(self.embeddings.embed_texts(texts)[inverse])
        if self.category:
            if self.category_salt is not None:
                texts = [_hash_text(text, self.category_salt) for text in texts]
            codes = np.array([*map(self.category.get_code, texts)], dtype=np.int32)[inverse]
            remaining = replace(output, dense=output.dense[:, n_components + 1 :])
            self.category.transform(codes, remaining)


def warm_up() -> None:
    """Compile or load the numba functions for text."""
    counts = count_ngrams(["a text"], *_SHORT_TEXT_RANGE)
    weights = Vocabulary.fit(counts, np.ones(1, dtype=int)).transform(counts, np.ones(1, bool))
    for dtype in (np.float32, np.int8):
        matrix = np.ones((weights.shape[1], 2), dtype)
        multiply_sparse(weights.data, weights.indices, weights.indptr, matrix)


def is_embeddable(text: Column) -> bool:
    """Pretrained vectors say nothing about codes, and add little to n-grams on very many rows."""
    return len(text) <= _MAX_EMBEDDED_ROWS and not _is_code(text)


def _is_code(text: Column) -> bool:
    return all(each.isascii() and " " not in each for each in text.categories[:100])


def _make_features(
    name: str, components: LatentSemanticAnalysis, log_lengths: np.ndarray, variance: float
) -> list[Feature]:
    # A common scale preserves the distances between texts.
    scale = float(np.sqrt(components.sums_of_squares.sum() / len(log_lengths) / variance))
    features = [
        Feature(name=f"{name} (text component {index + 1})", column=name, role="text", scale=scale)
        for index in range(len(components.sums_of_squares))
    ]
    offset = log_lengths.mean()
    return [
        *features,
        Feature(name=f"{name} (log length)", column=name, role="text", offset=offset),
    ]


def _hash_text(text: str, salt: str) -> str:
    """Spellings of one text share a hash. The empty text stays empty, as the missing value."""
    content = normalize_text(text).encode(errors="surrogatepass")
    return text and f"text {blake2b(content, digest_size=6, salt=salt.encode()).hexdigest()}"


def _compute_log_lengths(texts: list[str]) -> np.ndarray:
    return np.log1p([len(text) for text in texts])
