"""Hashed word and character n-grams, for texts in any script."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array, vstack

from riskhull.core.jit import njit
from riskhull.tables.free_text import UNSPACED_SCRIPTS

# Stored models hold bucket indices, so the tokenization and the hash must never change.
_BUCKET_BITS = 19
WORD_BUCKETS = 1 << _BUCKET_BITS
"""Word unigrams and bigrams use the first buckets, and character n-grams as many more."""
N_BUCKETS = 2 * WORD_BUCKETS

# A text index and a bucket are packed into 32 bits, which NumPy sorts fastest.
_BLOCK_TEXTS = 1 << (31 - _BUCKET_BITS)
_BLOCK_CHARACTERS = 1_000_000
_SPACE, _WORD_PART, _STANDALONE = range(3)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@lru_cache(maxsize=1 << 14)
def _classify_character(code_point: int) -> int:
    """Punctuation, an emoji or a character of an unspaced script is a word by itself."""
    character = chr(code_point)
    category = unicodedata.category(character)
    if character == "_" or category[0] == "Z" or category == "Cc":
        return _SPACE
    if code_point > 127 and re.match(f"[{UNSPACED_SCRIPTS}]", character):
        return _STANDALONE
    return _WORD_PART if category[0] in "LMN" else _STANDALONE


_ASCII_CLASSES = np.array([*map(_classify_character, range(128))], dtype=np.uint8)


def count_ngrams(texts: Sequence[str], min_length: int, max_length: int) -> csr_array:
    """Return (n_texts, N_BUCKETS) counts of word unigrams, word bigrams and character n-grams.

    Character n-grams have `min_length` to `max_length` characters and do not cross word boundaries.
    Letter case and Unicode form are normalized.
    """
    padded = [f" {unicodedata.normalize('NFKC', text).casefold()} " for text in texts]
    offsets = np.cumsum([0, *map(len, padded)])
    blocks: list[csr_array] = []
    start = 0
    while start < len(padded) or not blocks:
        block_end = int(np.searchsorted(offsets, offsets[start] + _BLOCK_CHARACTERS))
        stop = min(block_end, start + _BLOCK_TEXTS, len(padded))
        joined = "".join(padded[start:stop]).encode("utf-32-le", "surrogatepass")
        code_points = np.frombuffer(joined, np.uint32)
        classes = _classify_characters(code_points)
        block_offsets = offsets[start : stop + 1] - offsets[start]
        keys = _hash_ngrams(code_points, classes, block_offsets, min_length, max_length)
        keys.sort()
        blocks.append(csr_array(_count_keys(keys, stop - start), shape=(stop - start, N_BUCKETS)))
        start = stop
    return vstack(blocks, format="csr") if blocks[1:] else blocks[0]


def _classify_characters(code_points: np.ndarray) -> np.ndarray:
    classes = _ASCII_CLASSES.take(code_points, mode="clip")
    if len(non_ascii := np.flatnonzero(code_points > 127)):
        distinct, inverse = np.unique(code_points[non_ascii], return_inverse=True)
        classes[non_ascii] = np.array([*map(_classify_character, distinct.tolist())])[inverse]
    return classes


@njit(nogil=True, cache=True)
def _update_hash(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * _HASH_MULTIPLIER
    return state ^ (state >> np.uint64(29))


@njit(nogil=True, cache=True)
def _get_bucket(state: np.uint64) -> np.int64:
    return np.int64((state * _HASH_MULTIPLIER) >> np.uint64(64 - _BUCKET_BITS))


@njit(nogil=True, cache=True)
def _hash_ngrams(
    code_points: np.ndarray,
    classes: np.ndarray,
    offsets: np.ndarray,
    min_length: int,
    max_length: int,
) -> np.ndarray:
    """Return `text_index * N_BUCKETS + bucket` for each n-gram."""
    keys, size = np.empty(len(code_points) * (3 + max(max_length - min_length, 0)), np.uint32), 0
    for text in range(len(offsets) - 1):
        base, previous_hash, word_hash = text * N_BUCKETS, _HASH_MULTIPLIER, _HASH_MULTIPLIER
        for index in range(offsets[text], offsets[text + 1] - 1):
            if classes[index] != _SPACE:
                word_hash = _update_hash(word_hash, np.uint64(code_points[index]))
                if classes[index] == _STANDALONE or classes[index + 1] != classes[index]:
                    keys[size] = base + _get_bucket(word_hash)
                    bigram_hash = _update_hash(previous_hash * _HASH_MULTIPLIER, word_hash)
                    keys[size + 1] = base + _get_bucket(bigram_hash)
                    size, previous_hash, word_hash = size + 2, word_hash, _HASH_MULTIPLIER
            elif classes[index + 1] == _SPACE:
                continue
            char_hash = _HASH_MULTIPLIER
            for length in range(1, max_length + 1):
                is_boundary = classes[index + length - 1] == _SPACE
                code_point = 32 if is_boundary else code_points[index + length - 1]
                char_hash = _update_hash(char_hash, np.uint64(code_point))
                if length >= min_length:
                    keys[size] = base + WORD_BUCKETS + _get_bucket(char_hash)
                    size += 1
                if is_boundary and length > 1:
                    break
    return keys[:size]


@njit(nogil=True, cache=True)
def _count_keys(keys: np.ndarray, n_texts: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Count the sorted keys into the data, indices and indptr of a CSR matrix."""
    counts, buckets = np.zeros(len(keys), np.float32), np.empty(len(keys), np.int32)
    indptr, size = np.zeros(n_texts + 1, np.int32), 0
    for index in range(len(keys)):
        if index == 0 or keys[index] != keys[index - 1]:
            buckets[size] = keys[index] % N_BUCKETS
            indptr[keys[index] // N_BUCKETS + 1] += 1
            size += 1
        counts[size - 1] += 1
    return counts[:size], buckets[:size], np.cumsum(indptr).astype(np.int32)
