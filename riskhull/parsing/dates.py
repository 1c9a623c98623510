"""Parser for dates. A timestamp is a float of seconds since 1970-01-01."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from typing import Literal, NamedTuple

from riskhull.parsing.time_zones import ZONE_PATTERN, get_utc_offset

DateOrder = Literal["day_first", "month_first"]

_EPOCH = datetime(1970, 1, 1)
# In English, German, French, Spanish, Portuguese, Italian and Dutch.
_MONTH_NAMES = (
    "jan january januar jän janv janvier ene enero janeiro gen gennaio januari",
    "feb february februar févr fév février febrero fev fevereiro febbraio februari",
    "mar march mär märz mrz mars marzo março mrt maart",
    "apr april avr avril abr abril aprile",
    "may mai mayo maio mag maggio mei",
    "jun june juni juin junio junho giu giugno",
    "jul july juli juil juillet julio julho lug luglio",
    "aug august août ago agosto augustus",
    "sep sept september septembre septiembre set setembro settembre",
    "oct october okt oktober octobre octubre out outubro ott ottobre",
    "nov november novembre noviembre novembro",
    "dec december dez dezember déc décembre dic diciembre dezembro dicembre",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
_FULL_YEAR = r"(?P<year>(?:1[6-9]|2[01])\d\d)"
_PERIOD_YEAR = r"(?:[CF]Y ?)?'?(?P<year>(?:19|20)?\d\d)"
_PERIOD = r"(?P<unit>Q|Qtr\.? ?|Quarter |H|W|Wk ?|[CK]W ?|Week )(?P<number>\d\d?)"
_MONTHS_PER_PERIOD = {"q": 3, "t": 3, "h": 6, "s": 6, "m": 1}
_ERA_OFFSETS = {"令和": 2018, "平成": 1988, "昭和": 1925, "民國": 1911}
_CJK_DATE = re.compile(
    rf"(?P<era>{'|'.join(_ERA_OFFSETS)})?(?P<year>\d{{1,4}}|元) ?[年년] ?"
    r"(?:第?(?P<quarter>[1-4一二三四]) ?(?:季度?|四半期|분기)|第?(?P<week>\d\d?) ?[周週주]"
    r"|(?P<month>\d\d?) ?[月월]份?(?: ?(?P<day>\d\d?) ?[日号일])?"
    r" ?(?:\(.\)|星期.|.曜日|.요일)? ?(?P<half>上午|下午|午前|午後|오전|오후)? ?(?P<time>.*))"
)
_CJK_TIME_UNITS = re.compile(r"(\d+) ?[時时点시分분秒초]")
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:[T_:]|,? +(?:at |- )?)(?P<hour>\d\d?)"
    r"(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?=\s?[ap]\.?m))"
    rf"(?:\s?(?P<meridiem>[ap])\.?m\.?)?{ZONE_PATTERN})?"
)
_DATE_PATTERNS = [
    re.compile(rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{pattern}", re.I)
    for pattern in (
        r"(?P<year>\d{4})[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)\.?" + _TIME,
        r"(?P<first>\d\d?)([-/.]) ?(?P<other>\d\d?)\2 ?" + _YEAR + _TIME,
        rf"{_DAY}\.?(?:[- /]| de )?{_MONTH},?(?:[- /]| de )?{_YEAR}{_TIME}",
        rf"{_MONTH}[- /]{_DAY},?[- /]{_YEAR}{_TIME}",
        rf"{_MONTH},?[- /]?(?P<year>\d{{4}}){_TIME}",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)" + _TIME,
        r"(?P<year>(?:19|20)\d\d)(?P<month>\d\d)(?P<day>\d\d)[T_ ]"
        rf"(?P<hour>\d\d):?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?{ZONE_PATTERN}",
        rf"{_MONTH} +{_DAY}{_TIME} (?P<year>\d{{4}})",
        rf"{_FULL_YEAR}[- /]?{_MONTH}(?:[- /]{_DAY})?{_TIME}",
    )
]
_SHORT_MONTH = re.compile(rf"{_MONTH}(?:[-/]| ?['\u2019]| )?(?P<year>\d\d)", re.I)
# A period stands for its first day.
_DATE_PATTERNS += [_SHORT_MONTH] + [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?P<month>\d\d?)[-/]{_FULL_YEAR}",
        rf"{_FULL_YEAR}[-/](?P<month>\d)",
        rf"(?:[CF]Y ?)?{_FULL_YEAR}[-/ .:_]?{_PERIOD}(?:-?(?P<weekday>[1-7]))??",
        rf"{_FULL_YEAR}[- ]?(?P<unit>[MST])(?P<number>\d\d?)",
        r"(?:FY ?)?(?P<year>\d\d)[- ]?(?P<unit>Q)(?P<number>[1-4])",
        rf"{_PERIOD},?[-/ _]{_FULL_YEAR}",
        rf"(?P<unit>Q)(?P<number>[1-4])[-/ _]?{_PERIOD_YEAR}",
        rf"(?P<number>[1-4])(?P<unit>Q|(?:st|nd|rd|th) (?:Quarter|Qtr)|\. Quartal)"
        rf"[-/ ]?{_PERIOD_YEAR}",
        rf"{_FULL_YEAR}-(?P<month>\d\d)-(?P<day>\d\d)/\d{{4}}-\d\d-\d\d",
    )
]

DEFAULT_CENTURY_START = 1969
"""By default, a two-digit year is in the 100 years that start with this one."""
_MAX_PLAUSIBLE_YEAR = 2050
_MAX_LENGTH = 120


class LocalTime(NamedTuple):
    timestamp: float
    """The time on the local clock."""
    utc_offset: float | None = None
    zone_name: str | None = None


def to_timestamp(value: date) -> float:
    """Convert a date or datetime. A naive one is UTC, whatever the system's time zone."""
    if not isinstance(value, datetime):
        value = datetime(value.year, value.month, value.day)
    return (value - (_EPOCH.replace(tzinfo=UTC) if value.tzinfo else _EPOCH)).total_seconds()


def format_date(timestamp: float) -> str:
    """Format a timestamp as ISO 8601, without the time if it is midnight."""
    try:
        return (_EPOCH + timedelta(seconds=timestamp)).isoformat().removesuffix("T00:00:00")
    except OverflowError:
        return repr(timestamp)


def parse_date(
    text: str, order: DateOrder, century_start: int = DEFAULT_CENTURY_START
) -> float | None:
    """Parse a date to a UTC timestamp; None if invalid. A date without a zone is in UTC."""
    local = parse_local_time(text, order, century_start)
    return local.timestamp - (local.utc_offset or 0) if local else None


def parse_local_time(text: str, order: DateOrder, century_start: int) -> LocalTime | None:
    """Parse a date and its zone; None if invalid.

    `order` applies only to forms such as 03/04/2024, and `century_start` to two-digit years.
    """
    try:
        if text[4:5] == text[7:8] == "-" and text[10:11] != "/":
            value = datetime.fromisoformat(text)
            if (offset := value.utcoffset()) is None:
                return LocalTime((value - _EPOCH).total_seconds())
            timestamp = to_timestamp(value.replace(tzinfo=None))
            return LocalTime(timestamp, offset.total_seconds(), "UTC" if text[-1] == "Z" else None)
    except ValueError:
        pass
    match = _match_date(text)
    try:
        return _convert_fields(match.groupdict(), order, century_start) if match else None
    except ValueError:
        return None


def is_date(text: str) -> bool:
    """Whether the text is a date in either order."""
    if text.isalpha():
        return False
    return parse_date(text, "day_first") is not None or parse_date(text, "month_first") is not None


def are_days_without_year(texts: list[str]) -> bool:
    """Whether texts such as `Jan-15` are the days of a few months, and not months of years."""
    matches = [match for text in texts if (match := _SHORT_MONTH.fullmatch(text))]
    numbers, months = ({match[name] for match in matches} for name in ("year", "month"))
    if not matches or not all("01" <= number <= "31" for number in numbers):
        return False
    return max(numbers) >= "30" or len(numbers) > 2 * len(months) > 2


def _match_date(text: str) -> re.Match[str] | None:
    if len(text) > _MAX_LENGTH:
        return None
    if not text.isascii():
        text = _translate_cjk_date(unicodedata.normalize("NFKC", text))
    matches = filter(None, (pattern.fullmatch(text) for pattern in _DATE_PATTERNS))
    return next((match for match in matches if _has_known_month(match)), None)


def _has_known_month(match: re.Match[str]) -> bool:
    month = match["month"] if "month" in match.re.groupindex else "1"
    return month.isdigit() or month.lower() in _MONTHS


def _translate_cjk_date(text: str) -> str:
    """Rewrite a Chinese, Japanese or Korean date with ASCII. Other texts are unchanged."""
    if not (match := _CJK_DATE.fullmatch(text)):
        return text
    year = int(match["year"].replace("元", "1")) + _ERA_OFFSETS.get(match["era"], 0)
    if quarter := match["quarter"]:
        return f"{year}Q{unicodedata.numeric(quarter):.0f}"
    if match["week"]:
        return f"{year}W{match['week']}"
    time = match["time"]
    if fields := _CJK_TIME_UNITS.findall(time):
        time = ":".join(field.zfill(2) for field in [*fields, "0"][:3])
    if match["half"]:
        time += " pm" if match["half"] in ("下午", "午後", "오후") else " am"
    return f"{year}-{match['month']}-{match['day'] or 1} {time}".strip()


def _convert_fields(fields: dict[str, str], order: DateOrder, century_start: int) -> LocalTime:
    year = int(fields["year"])
    if len(fields["year"]) == 2:
        year = _expand_year(year, century_start)
    if unit := fields.get("unit"):
        number, letter = int(fields["number"]), "q" if "q" in unit.lower() else unit.lower()
        if letter in _MONTHS_PER_PERIOD:
            start = date(year, (number - 1) * _MONTHS_PER_PERIOD[letter] + 1, 1)
        else:
            start = date.fromisocalendar(year, number, int(fields.get("weekday") or 1))
        return LocalTime(to_timestamp(start))
    day, month = fields.get("day") or "1", fields.get("month", "")
    if not month:
        day, month = (fields["first"], fields["other"])[:: 1 if order == "day_first" else -1]
    month_number = int(month) if month.isdigit() else _MONTHS[month.lower()]
    if not fields.get("hour"):
        return LocalTime(to_timestamp(date(year, month_number, int(day))))
    hour = int(fields["hour"])
    if fields.get("meridiem"):
        hour = hour % 12 + 12 * (fields["meridiem"].lower() == "p")
    local_time = datetime(year, month_number, int(day), hour, int(fields["minute"] or 0))
    second = float((fields["second"] or "0").replace(",", "."))
    offset = get_utc_offset(fields, local_time)
    is_utc = offset == 0 and (fields["abbreviation"] or "").upper() in ("Z", "UTC")
    zone_name = "UTC" if is_utc else fields["iana_name"]
    return LocalTime(to_timestamp(local_time) + second, offset, zone_name)


def center_century(first: int, last: int) -> int:
    """Return the first of the 100 years that are centered on `first` to `last`."""
    return max((first + last) // 2 - 49, last - 99)


def infer_century_start(texts: Iterable[str]) -> int:
    """Return the start of the 100 years in which the two-digit years are closest together."""
    years = {match["year"] for text in texts if text[4:5] != "-" and (match := _match_date(text))}
    short_years = sorted(int(year) for year in years if len(year) == 2)
    if not short_years:
        return DEFAULT_CENTURY_START
    if full_years := [int(year) for year in years if len(year) == 4]:
        return center_century(min(full_years), max(full_years))
    # Years are cyclic modulo 100, so the century starts after the widest gap between them.
    gap_before = {
        year: (year - short_years[index - 1]) % 100 or 100 for index, year in enumerate(short_years)
    }
    best_start = max(gap_before, key=gap_before.__getitem__)
    default_years = sorted(_expand_year(year, DEFAULT_CENTURY_START) for year in short_years)
    is_compact = 2 * gap_before[default_years[0] % 100] >= gap_before[best_start]
    if is_compact and default_years[-1] <= _MAX_PLAUSIBLE_YEAR:
        return DEFAULT_CENTURY_START
    return 1900 + best_start


def _expand_year(short_year: int, century_start: int) -> int:
    return century_start + (short_year - century_start) % 100


def detect_date_orders(texts: Iterable[str]) -> tuple[set[DateOrder], str | None]:
    """Return the orders that some text requires, and a text whose date depends on the order."""
    orders: set[DateOrder] = set()
    ambiguous = None
    for text in texts:
        if match := _DATE_PATTERNS[1].match(text):
            first, other = int(match["first"]), int(match["other"])
            if min(first, other) <= 12 < max(first, other) <= 31:
                orders.add("day_first" if first > 12 else "month_first")
            elif first != other and max(first, other) <= 12:
                ambiguous = ambiguous or text
    return orders, ambiguous
