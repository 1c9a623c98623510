"""Parsers for times of day and durations."""

import re

from riskhull.parsing.time_zones import ZONE_PATTERN

_TIME = re.compile(
    r"T?(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-6]\d(?:[.,]\d+)?))?"
    r"|(?:\.(?P<dotted>[0-5]\d))?(?=\s?[ap]\.?m))"
    rf"\s?(?:(?P<meridiem>[ap])\.?m\.?|h|hrs?|Uhr)?{ZONE_PATTERN}",
    re.I,
)
_AMOUNT_PATTERN = r"\d+(?:[.,]\d+)?"
_COLON_DURATION = re.compile(
    r"(?:(?P<days>-?\d+)(?: ?(?:days?|d),? \+?| |[.:](?=\d\d:\d\d:)))?"
    r"(?P<sign>-?)(?P<first>\d+):(?P<middle>[0-5]\d)(?::(?P<last>[0-5]\d))?(?P<fraction>[.,]\d+)?"
)
# Single uppercase letters are excluded, because `3D` and `4H` are usually codes.
_SECONDS_PER_UNIT = {
    "w|(?i:wks?|weeks?)": 604_800,
    "d|(?i:days?)": 86_400,
    "h|(?i:hrs?|hours?)": 3600,
    "m|(?i:mins?|minutes?)": 60,
    "s|(?i:secs?|seconds?)": 1,
    "ms": 1e-3,
    "[uµ]s": 1e-6,
}
_UNIT_DURATION = re.compile(
    "".join(rf"(?:({_AMOUNT_PATTERN}) ?(?:{unit})\.?,? ?(?:and )?)?" for unit in _SECONDS_PER_UNIT)
)
_HOURS_MINUTES = re.compile(r"(\d+)h([0-5]\d)")
_ISO_DURATION = re.compile(
    "P{}{}(?:T{}{}{})?".format(*(f"(?:({_AMOUNT_PATTERN}){unit})?" for unit in "WDHMS"))
)
_MAX_DURATION_LENGTH = 60


def parse_time(text: str) -> float | None:
    """Parse `13:08`, `13:08:22` or `1:08 PM` to seconds since local midnight."""
    match = _TIME.fullmatch(text)
    if not match or int(match["hour"]) > 24:
        return None
    hour, minute = int(match["hour"]), int(match["minute"] or match["dotted"] or 0)
    # Some programs write 13:08 PM.
    if match["meridiem"] and hour <= 12:
        hour = hour % 12 + 12 * (match["meridiem"].lower() == "p")
    seconds = hour * 3600 + minute * 60 + _parse_amount(match["second"])
    return seconds if seconds <= 86_400 else None


def parse_duration(text: str) -> float | None:
    """Parse `0 days 02:38:42`, `36:15:00`, `1h 30m` or `PT90M` to seconds. `4:05` is 245."""
    if len(text) > _MAX_DURATION_LENGTH:
        return None
    if match := _COLON_DURATION.fullmatch(text):
        seconds = 60 * int(match["first"]) + int(match["middle"])
        if match["last"] or match["days"]:
            seconds = 60 * seconds + int(match["last"] or 0)
        elapsed = (seconds + _parse_amount(match["fraction"])) * (-1 if match["sign"] else 1)
        return elapsed + 86_400 * int(match["days"] or 0)
    if match := _HOURS_MINUTES.fullmatch(text):
        return 3600.0 * int(match[1]) + 60 * int(match[2])
    unsigned = text.removeprefix("-")
    match = _UNIT_DURATION.fullmatch(unsigned) or _ISO_DURATION.fullmatch(unsigned)
    if not match or not any(match.groups()):
        return 0.0 if text == "0" else None
    pairs = zip(match.groups(), _SECONDS_PER_UNIT.values(), strict=False)
    return sum(_parse_amount(amount) * unit for amount, unit in pairs) * (
        1 if unsigned == text else -1
    )


def _parse_amount(text: str | None) -> float:
    return float((text or "0").replace(",", "."))
