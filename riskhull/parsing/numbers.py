"""Parsers for numbers, booleans and missing-value tokens."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal

DecimalSeparator = Literal[".", ","]
DECIMAL_SEPARATORS: tuple[DecimalSeparator, ...] = (".", ",")

# The error values of Excel, in several languages, and of Google Sheets, LibreOffice and Windows.
_ERROR_TOKENS = (
    "#div/0! #value! #ref! #name? #num! #null! #spill! #calc! #error! #field! #getting_data "
    "#wert! #bezug! #zahl! #nv #valeur! #nombre! #nom? #n/d #¡div/0! #¡valor! #¡ref! #¡num! "
    "#valor! #valore! #rif! #deel/0! #waarde! #n/b err:502 err:503 err:504 err:508 err:522 "
    "1.#ind -1.#ind 1.#qnan -1.#qnan"
)
MISSING_TOKENS = {"", "n/a", "#n/a", "#na", "<na>", "?", "null", "(null)", "nan", "nat", r"\n"}
MISSING_TOKENS |= set(_ERROR_TOKENS.split())
"""Lowercase tokens that mean a missing value in any column."""
_AMBIGUOUS_TOKENS = {"na", "n.a.", "none", "nil", "missing", "-", "--", "\u2013", "\u2014", "."}
# A spreadsheet shows a number that is wider than its column as a run of number signs.
_AMBIGUOUS_TOKENS |= {"#" * length for length in range(3, 21)}
NUMERIC_MISSING_TOKENS = MISSING_TOKENS | _AMBIGUOUS_TOKENS
"""The same for numbers and dates. Elsewhere the extra tokens can be categories: `NA` is Namibia."""
BOOLEANS = {"false": 0.0, "true": 1.0}
_FALSE_WORDS = ("no", "n", "f", "off", "nein", "non", "não", "nee", "falsch", "faux", "falso")
_TRUE_WORDS = ("yes", "y", "t", "on", "ja", "oui", "sí", "si", "sim", "wahr", "vrai", "verdadero")
BOOLEAN_WORDS = BOOLEANS | dict.fromkeys(_FALSE_WORDS, 0.0) | dict.fromkeys(_TRUE_WORDS, 1.0)

_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BRL CAD CLP CNY COP CZK DKK EGP HKD HUF IDR ILS INR ISK JPY KES KRW MXN "
    "MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD UAH VND ZAR Ft KSh"
)
_CURRENCY_WORDS = (
    r"usd|eur|gbp|chf|(?:us )?dollars?|euros?|pounds?|rupees?|pesos?|francs?|franken|yen|yuan|won"
    r"|kronor|kroner|reais|rand|lei|rs\.?|rp\.?|s?fr\.|kč|грн\.?|руб\.?"  # noqa: RUF001
)
_CURRENCY_NAME = rf"(?:{'|'.join(_CURRENCY_CODES.split())}|(?i:{_CURRENCY_WORDS}))"
# Without a space before the number, a name may be the start of a code such as `CAD17`.
_CURRENCY = (
    r"(?=[^\d\s.,()%+-])"  # It spares most numbers the alternatives.
    r"(?:[$€£¥₹₩₽₺₪₫₱฿₴₦円元원]|(?:R|US|AU?|CA?|NZ|HK|S|MX|NT)\$|USD|EUR|GBP|CHF|kr\.?|zł|R[ps]\.?"
    rf"|(?<=[\d\s]){_CURRENCY_NAME}|(?:{_CURRENCY_NAME}|RM)(?=\s|\d+[.,]\d))"
)
_AMBIGUOUS_NUMBER = re.compile(r"(?<![\d.,])([1-9]\d{0,2})([.,])(\d{3})(?![\d.,]|[eE][-+]?\d)")
_CREDIT_MARK = re.compile(r"(cr|dr|db)\.? ?(.*\d.*)|(.*\d.*?) ?(cr|dr|db)\.?", re.I)
_GROUPING_SPACES = " '\u2019\u00a0\u202f\u2009"
_LEADING_ZERO = re.compile(r"0\d+")


def _compile_number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    group, separator = f"[{grouping}{_GROUPING_SPACES}]", re.escape(decimal)
    # The second form groups by lakhs: 12,34,567.
    whole = rf"[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|\d*"
    no_cents = "[-\u2013]{1,2}"  # As in `12,-`.
    return re.compile(
        rf"(?P<open>\()?(?P<sign>[-+\u2212]?)(?:{_CURRENCY}\s?)?(?P<inner_sign>[-\u2212(]?)"
        rf"(?P<whole>{whole})(?:{separator}(?:{no_cents}|(?P<fraction>\d*)))?"
        rf"(?P<power>[eE][-+]?\d+)?"
        rf"(?:\s?(?P<percent>%)|\s?{_CURRENCY})?(?P<close>[-)]?)"
    )


_NUMBER_PATTERNS = {".": _compile_number_pattern(".", ","), ",": _compile_number_pattern(",", ".")}
_REMOVE_GROUPING = str.maketrans("", "", ".," + _GROUPING_SPACES)
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(0x21, 0x7F)}
_WITH_UNIT = re.compile(r"[-+]?[\d.,]*\d(\s?[^\d\s.,%]\S{0,11})")
_MAX_LENGTH = 400
_DECISIVE_LEAD = 100
_MAGNITUDE_EXPONENTS = {
    "k|thousand|tsd": 3,
    "lakhs?": 5,
    "m|mm|mn|mil|mio|mln|millions?": 6,
    "cr|crores?": 7,
    "b|bn|bil|bln|mrd|billions?": 9,
    "t|tn|trillions?": 12,
}
_MAGNITUDE = "|".join(f"({words})" for words in _MAGNITUDE_EXPONENTS)
_ABBREVIATED = re.compile(rf"(.*\d)\s?(?:{_MAGNITUDE})\.?(\s?{_CURRENCY})?(\)?)", re.I)
_CURRENCY_PATTERN = re.compile(_CURRENCY)


def parse_number(text: str, decimal: DecimalSeparator) -> float | None:
    """Parse a number such as `-1.5`, `1,234.50`, `$3`, `12%` or `(40)`; None if invalid."""
    if not text.isascii():
        text = text.translate(_FULL_WIDTH_TO_ASCII)
    if decimal == "." and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    match = _NUMBER_PATTERNS[decimal].fullmatch(text.strip()) if len(text) < _MAX_LENGTH else None
    if match is None or not (match["whole"] or match["fraction"]):
        return math.inf if text.lower().lstrip("+-") in ("inf", "infinity", "∞") else None
    signs = "".join(match[name] or "" for name in ("open", "sign", "inner_sign", "close"))
    if signs not in ("", "+", "-", "\u2212", "()"):
        return None
    digits = f"{match['whole'].translate(_REMOVE_GROUPING)}.{match['fraction'] or ''}"
    value = float(digits + (match["power"] or ("e-2" if match["percent"] else "")))
    return value if signs in ("", "+") else -value


def find_ambiguous_mark(text: str) -> tuple[DecimalSeparator, int] | None:
    """For a number such as `2,500`, return its mark, and its value if that groups thousands."""
    match = _AMBIGUOUS_NUMBER.search(text)
    return match and ("." if match[2] == "." else ",", int(match[1] + match[3]))


def split_credit_mark(text: str) -> tuple[str, Literal["credit", "debit"] | None]:
    """Split `12.50 DR` into `12.50` and `debit`. Without such a mark, return (text, None)."""
    match = _CREDIT_MARK.fullmatch(text) if len(text) < 40 else None
    if match is None or (mark := match[1] or match[4]) == "dB":
        return text, None
    return match[2] or match[3], "credit" if mark.lower() == "cr" else "debit"


def split_magnitude(text: str) -> tuple[str, int]:
    """Split `$1.2M` into `$1.2` and the exponent 6. Without a magnitude, return (text, 0)."""
    match = _ABBREVIATED.fullmatch(text) if len(text) < 40 and not text[-1:].isdigit() else None
    if match is None:
        return text, 0
    number, *words, currency, bracket = match.groups()
    word, power = next(
        pair for pair in zip(words, _MAGNITUDE_EXPONENTS.values(), strict=True) if pair[0]
    )
    # Without a currency, these are metres, millimetres, tonnes or bytes.
    if word in ("m", "mm", "t", "b", "mil") and not has_currency(text):
        return text, 0
    return number + (currency or "") + bracket, power


def parse_abbreviated(text: str, decimal: DecimalSeparator, unit_power: int = 0) -> float | None:
    """Parse `$1.2M`, `850k` or `3 billion` in units of 10**unit_power; None if invalid."""
    number, power = split_magnitude(text)
    value = parse_number(number, decimal) if power else None
    return None if value is None else float(Decimal(repr(value)).scaleb(power - unit_power))


def has_currency(text: str) -> bool:
    return _CURRENCY_PATTERN.search(text) is not None


def find_common_unit(texts: list[str]) -> str:
    """Return the suffix that follows the number in every text, such as ` kg`, or ''."""
    match = _WITH_UNIT.fullmatch(texts[0])
    if (
        not match
        or parse_number(texts[0], ".") is not None
        or any(map(str.isdecimal, match[1][:2]))
    ):
        return ""
    return match[1] if all(text.endswith(match[1]) for text in texts) else ""


def is_digit_code(text: str) -> bool:
    """Whether conversion to a float would lose digits, as for `007` or a 20-digit serial."""
    return text.isdigit() and (len(text) > 15 or _LEADING_ZERO.fullmatch(text) is not None)


def count_decimal_separators(texts: Iterable[str]) -> Counter[DecimalSeparator]:
    """Count the texts that are valid under only one separator, until one clearly leads."""
    counts = Counter(dict.fromkeys(DECIMAL_SEPARATORS, 0))
    for text in texts:
        if "." in text or "," in text:
            point, comma = parse_number(text, "."), parse_number(text, ",")
            if point is None and comma is None:
                point, comma = parse_abbreviated(text, "."), parse_abbreviated(text, ",")
            if (point is None) != (comma is None):
                counts["," if point is None else "."] += 1
                if abs(counts["."] - counts[","]) >= _DECISIVE_LEAD:
                    break
    return counts


def format_number(value: float) -> str:
    """Format a number so that 7 and 7.0 give the same text."""
    return str(int(value)) if abs(value) < 2**63 and value == int(value) else repr(value)
