"""Detection of free text: sentences and structured codes share tokens, and random ids do not."""

import re
from collections import Counter

from riskhull.tables.column import Column

# Thai, Lao, Tibetan, Myanmar, Khmer, kana and Han put no spaces between words.
UNSPACED_SCRIPTS = "\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff\U00020000-\U0003ffff"

_TOKEN = re.compile(rf"[{UNSPACED_SCRIPTS}]|[^\s!-/:-@\[-`{{-~{UNSPACED_SCRIPTS}]+")
_AFFIXED_NUMBER = re.compile(r"([^\W\d_]+)\d+[^\W\d_]?|\d{4,}([^\W\d_]+)")
_HEXADECIMAL = re.compile(r"[\da-f:-]{16,}")
_DNA_OR_PROTEIN = re.compile(r"[acgtun]{12,}|[ac-ik-np-tvwy]{20,}")
_SAMPLE_SIZE, _SAMPLE_CHARACTERS = 300, 200
_MIN_CARDINALITY, _HIGH_CARDINALITY = 6, 20
# A category is sufficient unless this fraction of the rows have a text with so few occurrences.
_MIN_RARE_FRACTION, _MAX_RARE_COUNT = 0.1, 5
_MIN_SHARING_FRACTION, _MAX_DOCUMENT_FREQUENCY = 0.3, 0.95
_MIN_SENTENCE_WORDS = 4
_MIN_TRIGRAM_LIFT = 2.0


def is_free_text(column: Column) -> bool:
    """Whether the tokens of the column's texts are more informative than the whole texts."""
    if column.free_text or column.categorical or len(column.categories) < _MIN_CARDINALITY:
        return column.free_text
    counts, step = column.counts, -(-len(column.categories) // _SAMPLE_SIZE)
    texts = [text[:_SAMPLE_CHARACTERS].casefold() for text in column.categories[::step]]
    has_rare = counts[counts <= _MAX_RARE_COUNT].sum() >= _MIN_RARE_FRACTION * counts.sum()
    has_many = len(counts) >= _HIGH_CARDINALITY
    if not (has_rare or has_many) or all(map(_HEXADECIMAL.fullmatch, texts)):
        return False
    documents = [_tokenize(text) for text in texts]
    mean_words = sum(not token[-1].isdigit() for each in documents for token in each) / len(texts)
    if mean_words >= _MIN_SENTENCE_WORDS and _has_shared_tokens(documents, 2):
        return True
    if not (has_rare and has_many):
        return False
    are_phrases = mean_words >= 1.9 and not any(map(str.isdigit, "".join(texts[:10])))
    min_count = 2 if are_phrases else max(3, len(texts) // 75)
    # Texts that repeat are not ids, so less evidence is required.
    min_fraction = _MIN_SHARING_FRACTION / (3 if len(counts) < 0.9 * counts.sum() else 1)
    return (
        all(map(_DNA_OR_PROTEIN.fullmatch, texts))
        or _has_shared_tokens(documents, min_count, min_fraction)
        or _has_shared_trigrams(texts)
    )


def _tokenize(text: str) -> list[str]:
    """Return the words, the segments of a code, and the `ab` of `ab123`.

    Numbers recur by chance, so a number is a token only if it is the short prefix of a code.
    """
    tokens, segments = [], _TOKEN.findall(text)
    for index, segment in enumerate(segments):
        if not segment.isdigit() or (index == 0 and len(segment) < min(len(text), 4)):
            match = (len(segments) == 1 or len(segment) > 4) and _AFFIXED_NUMBER.fullmatch(segment)
            tokens.append(match[1] or match[2] if match else segment)
    return tokens


def _has_shared_tokens(
    documents: list[list[str]], min_count: int, min_fraction: float = _MIN_SHARING_FRACTION
) -> bool:
    """Whether `min_fraction` of the documents have a token that is neither rare nor constant."""
    counts = Counter(token for tokens in documents for token in set(tokens))
    max_count = _MAX_DOCUMENT_FREQUENCY * len(documents)
    n_sharing = sum(
        any(min_count <= counts[token] <= max_count for token in tokens) for tokens in documents
    )
    return n_sharing >= min_fraction * len(documents)


def _count_common_prefix(texts: list[str]) -> int:
    pairs = enumerate(zip(min(texts), max(texts), strict=False))
    return next((index for index, (a, b) in pairs if a != b), len(min(texts)))


def _has_shared_trigrams(texts: list[str]) -> bool:
    """Whether letter trigrams recur more often than they would if the letters were shuffled."""
    start, n_suffix = _count_common_prefix(texts), _count_common_prefix([t[::-1] for t in texts])
    stems = [text[start : len(text) - n_suffix] for text in texts]
    counts = Counter(
        trigram
        for stem in stems
        for trigram in {stem[index : index + 3] for index in range(len(stem) - 2)}
        if trigram.isalpha()
    )
    max_count = _MAX_DOCUMENT_FREQUENCY * len(texts)
    counts = Counter({trigram: count for trigram, count in counts.items() if count <= max_count})
    if counts.total() < 2 * len(texts):
        return False
    letters = Counter("".join(counts.elements()))
    match_probability = sum((count / letters.total()) ** 2 for count in letters.values()) ** 3
    n_matches = sum(count * (count - 1) for count in counts.values())
    return n_matches >= _MIN_TRIGRAM_LIFT * match_probability * counts.total() ** 2 + len(texts)
