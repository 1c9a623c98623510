"""Matching of texts that are different spellings of one category or label."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from riskhull.core.serialization import Serializable
from riskhull.parsing.dates import format_date, parse_date
from riskhull.parsing.numbers import BOOLEAN_WORDS, format_number, parse_number

_WORD_SEPARATORS = re.compile(r"[\s_]+")
_DIGITS = re.compile(r"[0-9]+")
_FULL_STOPS = ".\u3002"
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
BOOLEAN_TOKENS = BOOLEAN_WORDS | {"0": 0.0, "1": 1.0}
# A mix of short forms, such as Y, N and T, is more likely a set of codes than a boolean.
_BOOLEAN_VOCABULARIES = [
    {"yes", "no", "true", "false", *short} for short in (("y", "n"), ("t", "f"), ("1", "0"))
]
_CHECK_MARKS = ("x", "\u2713", "\u2714", "checked")
_SEXES = {"m", "f"}
_SHORT_WORDS = ("no", "ok", "ja", "si", "sí", "on", "up")


def normalize_text(text: str) -> str:
    """Normalize letter case, spacing and Unicode form."""
    if text.isascii() and text.isalnum():
        return text.lower()
    return _WORD_SEPARATORS.sub(" ", _normalize_unicode(text).casefold()).strip()


def _normalize_unicode(text: str) -> str:
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", text).translate(_INVISIBLE_CHARACTERS)


class CategoryIndex(Serializable):
    """Finds the index of a category from any of its spellings."""

    texts: list[str]
    match_booleans: bool = True
    """Whether `true`, `y` and `1` match `yes`, if `texts` has both boolean values."""
    false_is_missing: bool = False
    """Whether `no` matches the missing value, as in a column that holds `yes` or nothing."""

    @cached_property
    def _index_by_text(self) -> dict[str, int]:
        return {text: index for index, text in enumerate(self.texts)}

    @cached_property
    def _index_by_key(self) -> dict[str, int]:
        # Reversed, so that the first text with a key takes precedence.
        items = list(reversed(self._index_by_text.items()))
        by_key = {make_match_key(text): index for text, index in items}
        by_boolean = {_parse_boolean(text): index for text, index in items}
        if self.false_is_missing:
            by_boolean = {0: self._index_by_text[""], 1: 1 - self._index_by_text[""]}
        if self.match_booleans and 0 in by_boolean and 1 in by_boolean:
            return {token: by_boolean[value] for token, value in BOOLEAN_TOKENS.items()} | by_key
        return by_key

    def find(self, text: str) -> int:
        """Return the index of `text`, or else of its first equivalent, or else -1."""
        index = self._index_by_text.get(text)
        if index is None and text in ("", "NA"):
            # `NA` and a missing value match each other, unless both are categories.
            return self._index_by_text.get("" if text else "NA", -1)
        return self._index_by_key.get(make_match_key(text), -1) if index is None else index


def make_match_key(text: str) -> str:
    """Return a key that is equal for `007` and `7`, `1,5` and `1.50`, `Red` and `red`."""
    number = parse_number(text, ".")
    number = parse_number(text, ",") if number is None else number
    if number is not None and abs(number) < 2**53:
        return format_number(number)
    if text[:4].isdigit() and (timestamp := parse_date(text, "day_first")) is not None:
        return format_date(timestamp)
    return normalize_text(text).rstrip(_FULL_STOPS) or text


def split_words(name: str) -> str:
    """Return a name as lowercase words: `patient id` for `PatientID` or `patient_id`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200])
    return " ".join(re.split(r"[\W_]+", spaced.lower())).strip()


def make_sort_key(text: str) -> str:
    """Return a natural sort key, which puts `b9` before `B10`."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(20), text.casefold())


def is_flag(texts: list[str]) -> bool:
    """Whether the categories are the missing value and one mark such as `yes` or `x`."""
    marks = [text for text in texts if text]
    is_pair = len(texts) == 2 and len(marks) == 1
    return is_pair and (_parse_boolean(marks[0]) == 1 or marks[0].lower() in _CHECK_MARKS)


def _parse_boolean(text: str) -> float | None:
    return BOOLEAN_TOKENS.get(text.lower().rstrip(_FULL_STOPS))


def find_canonical_spellings(counts: Mapping[str, int]) -> dict[str, str]:
    """Map each text to the most frequent spelling of its category.

    `Red`, `RED` and `red.` are merged, as are `yes`, `Y` and `true` in a boolean column.
    Codes such as `Aa` and `AA`, or `hid` and `hId`, stay distinct.
    """
    texts = sorted(counts, key=lambda text: (text[-1:] in _FULL_STOPS, -counts[text], text))
    keys: Iterable[object]
    words = {text.lower().rstrip(_FULL_STOPS) for text in texts}
    is_boolean = any(words <= vocabulary for vocabulary in _BOOLEAN_VOCABULARIES)
    if is_boolean and len(set(map(_parse_boolean, texts))) == 2:
        keys = map(_parse_boolean, texts)
    elif words == _SEXES:
        keys = (text[0].lower() for text in texts)
    else:
        stripped = [_normalize_unicode(text).rstrip(_FULL_STOPS) or text for text in texts]
        n_spellings = Counter(normalize_text(text) for text in set(stripped) if _is_word(text, 3))
        # Two-letter texts are case-sensitive codes, unless longer words also vary in case.
        min_length = 2 if max(n_spellings.values(), default=0) > 1 else 3
        keys = [
            ("word", normalize_text(text)) if _is_word(text, min_length) else text
            for text in stripped
        ]
    canonical: dict[object, str] = {}
    return {text: canonical.setdefault(key, text) for text, key in zip(texts, keys, strict=True)}


def _is_word(text: str, min_length: int) -> bool:
    """Whether `text` is natural language, in which letter case is not significant."""
    if not text[:1].isalpha() or (len(text) < min_length and text.lower() not in _SHORT_WORDS):
        return False
    return all(
        word in (word.lower(), word.upper(), word.title(), word.capitalize())
        for word in text.split()
    )


def find_similar_spellings(texts: Iterable[str]) -> list[tuple[str, str]]:
    """Return pairs of texts that differ only in letter case, spacing or Unicode form."""
    first_by_key: dict[str, str] = {}
    pairs = [(first_by_key.setdefault(normalize_text(text), text), text) for text in texts]
    return [(first, second) for first, second in pairs if first != second]
