"""The insertion rank of a text among sorted keys, in ONNX, which cannot compare strings.

In the Gray code of the rank, passing a key flips exactly one bit. Each bit is therefore the parity
of a subset of the keys, which a regular expression over their trie can compute.
"""

import re
import sys
from functools import cache
from itertools import batched, groupby
from typing import NamedTuple

import numpy as np

from riskhull.numerics.onnx_graph import Tensor, concatenate

type _Key = tuple[int, ...]
"""Code points. A run of digits is `_NUMBER`, its length without leading zeros, and its digits."""

# A key that ends inside a zero-padded number sorts before all texts that continue it.
_PREFIX_END, _END, _NUMBER = -2, -1, ord("0")
_PADDED_LENGTH = 20
_END_OF_NUMBER = r"(\D|$)"
# These keep a pattern within RE2's limits on nesting depth and program size.
_MAX_KEY_LENGTH, _MAX_KEYS_PER_PATTERN = 200, 128


def count_smaller_keys(texts: Tensor, sorted_keys: list[str]) -> Tensor:
    """For `texts` (n, 1), the float64 number of keys before each in case-folded natural order."""
    if not sorted_keys:
        return texts.equal("").astype(np.float64) * 0
    keys, matches, bits = sorted(map(_tokenize_key, sorted_keys)), [], []
    bit_indices = np.arange(len(keys).bit_length())
    for bit in bit_indices.tolist():
        for subset in batched(
            keys[2**bit - 1 :: 2 ** (bit + 1)], _MAX_KEYS_PER_PATTERN, strict=False
        ):
            pattern = f"(?s){_build_pattern(list(subset), False, _State())}.*"
            matches.append(texts.graph.apply("RegexFullMatch", texts, dtype=bool, pattern=pattern))
            bits.append(bit)
    # A binary digit is the parity of the Gray bits from that one up.
    sums = concatenate(matches).astype(np.float64) @ (np.array(bits)[:, None] >= bit_indices)
    return (sums - (sums / 2).floor() * 2) @ 2.0 ** bit_indices[:, None]


def _tokenize_key(key: str) -> _Key:
    symbols, end = list[int](), _END
    for number, character in re.findall(r"(?s)([0-9]+)|(.)", key):
        digits = number.ljust(_PADDED_LENGTH, "0").lstrip("0")
        end = _PREFIX_END if 0 < len(number) < _PADDED_LENGTH else _END
        symbols += [_NUMBER, len(digits), *map(int, digits)] if number else [ord(character)]
    return (*symbols[:_MAX_KEY_LENGTH], end)


class _State(NamedTuple):
    """What the next symbol of a key is: a character, a number's length, or one of its digits."""

    expects_length: bool = False
    remaining_digits: int = 0
    is_first_digit: bool = False
    follows_number: bool = False

    def match_symbol(self, symbol: int) -> tuple[str, _State]:
        """The pattern that consumes `symbol`, and the next state."""
        if self.expects_length:
            state = _State(remaining_digits=symbol, is_first_digit=True, follows_number=True)
            return "0*" if symbol else "0+", state
        if self.remaining_digits:
            state = _State(remaining_digits=self.remaining_digits - 1, follows_number=True)
            return str(symbol), state
        if symbol == _NUMBER:
            return "", _State(expects_length=True)
        return _build_character_class(symbol, symbol, False), _State()

    def match_range(self, low: int, high: int) -> list[str]:
        """Patterns for the texts whose next symbol is from `low` to `high`."""
        if self.expects_length:
            patterns = [f"0+{_END_OF_NUMBER}"] if low <= 0 <= high else []
            if (low := max(low, 1)) <= high:
                limit = "" if high == sys.maxunicode else high - 1
                patterns.append(rf"0*[1-9]\d{{{low - 1},{limit}}}{_END_OF_NUMBER}")
            return patterns
        if self.remaining_digits:
            low, high = max(low, int(self.is_first_digit)), min(high, 9)
            rest = rf"\d{{{self.remaining_digits - 1}}}" * (self.remaining_digits > 1)
            return [f"[{low}-{high}]{rest}{_END_OF_NUMBER}"] if low <= high else []
        characters = _build_character_class(max(low, 0), high, self.follows_number)
        return [pattern for pattern in ("$" * (low <= _END <= high), characters) if pattern]


def _build_pattern(keys: list[_Key], is_odd: bool, state: _State) -> str:
    """Match a prefix of each text for which `is_odd` plus its number of smaller `keys` is odd."""
    patterns, low = [], _END
    for symbol, group in groupby(keys, key=lambda key: key[0]):
        suffixes = [key[1:] for key in group]
        if is_odd and symbol >= _END:
            patterns += state.match_range(low, max(symbol - 1, _END))
        if symbol > _END:
            prefix, next_state = state.match_symbol(symbol)
            patterns.append(prefix + _build_pattern(suffixes, is_odd, next_state))
        is_odd, low = is_odd ^ (len(suffixes) % 2 == 1), symbol + 1
    if is_odd:
        patterns += state.match_range(low, sys.maxunicode)
    return patterns[0] if len(patterns) == 1 else f"({'|'.join(patterns) or r'$.'})"


@cache
def _get_character_symbols() -> np.ndarray:
    """Each code point's symbol, up to the surrogates. Those above are their own symbols."""
    symbols = np.array([ord(chr(code).casefold()[0]) for code in range(0xD800)])
    symbols[_NUMBER : _NUMBER + 10] = _NUMBER
    return symbols


@cache
def _build_character_class(low: int, high: int, excludes_digits: bool) -> str:
    """The characters whose symbol is from `low` to `high`, or "" if there are none."""
    symbols = _get_character_symbols()
    is_member = (symbols >= low) & (symbols <= high) & ~((symbols == _NUMBER) & excludes_digits)
    # Rare case pairs such as the Kelvin sign would lengthen the class of every ASCII letter.
    if max(low, high % sys.maxunicode) < 128:
        is_member[128:] = high == sys.maxunicode
    bounds = np.flatnonzero(np.diff(is_member, prepend=False, append=False)).reshape(-1, 2)
    ranges = [[start, stop - 1] for start, stop in bounds.tolist()]
    if high >= len(symbols) and is_member[-1]:
        ranges[-1][1] = high
    elif high >= max(low, 0xE000):
        ranges.append([max(low, 0xE000), high])
    parts = ["-".join(map(_escape_character, dict.fromkeys(each))) for each in ranges]
    return f"[{''.join(parts)}]" if parts else ""


def _escape_character(code: int) -> str:
    if code < 32 or 0xD800 <= code < 0xE000:
        return rf"\x{{{code:x}}}"
    return "\\" * (chr(code) in r"\[]^-") + chr(code)
