"""Time zones: the suffixes of timestamps, and the offsets of instants."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

ZONE_PATTERN = (
    r"(?: ?(?P<abbreviation>Z|(?-i:[A-Z]{2,5})|utc|gmt)"
    r"| (?P<words>(?:[a-z]+ ){1,3}time))?"
    r"(?: ?(?P<offset>[-+]\d\d?(?::?\d\d)?))?"
    r"(?: \([\w ]+\)| (?-i:[A-Z]{3,5})|[ \[](?P<iana_name>[A-Z][a-z]+/[\w/-]+|UTC)\]?)?"
)
"""Matches `Z`, `EST`, `Eastern Time`, `+05:30`, `GMT+1 (CET)`, `Asia/Tokyo`, or nothing."""

# UTC offsets in hours. An ambiguous abbreviation has its most common meaning; a wrong choice shifts
# all values of a column by the same amount.
_ABBREVIATIONS_BY_OFFSET = {
    -10: "HST",
    -9: "AKST HDT",
    -8: "PST AKDT PT",
    -7: "MST PDT MT",
    -6: "CST MDT CT",
    -5: "EST CDT ET COT PET",
    -4: "AST EDT CLT",
    -3.5: "NST",
    -3: "ADT ART BRT CLST",
    -2.5: "NDT",
    -2: "BRST",
    0: "Z UT UTC GMT WET",
    1: "CET MEZ BST WEST WAT",
    2: "CEST MESZ EET SAST CAT",
    3: "EEST MSK EAT TRT IDT",
    3.5: "IRST",
    4: "GST",
    5: "PKT",
    5.5: "IST",
    5.75: "NPT",
    7: "ICT WIB",
    8: "SGT HKT AWST PHT MYT WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
_OFFSETS = {
    name: 3600 * hours
    for hours, names in _ABBREVIATIONS_BY_OFFSET.items()
    for name in names.split()
}


_FIXED_OFFSET = re.compile(r"(?:UTC)?([-+])([01]\d):?([0-5]\d)")
# One zone for each common pair of standard offset and daylight saving rule.
_DAYLIGHT_ZONES = (
    "Europe/London Europe/Paris Europe/Athens America/New_York America/Chicago America/Denver "
    "America/Los_Angeles America/Halifax America/St_Johns America/Anchorage America/Santiago "
    "Australia/Sydney Australia/Adelaide Pacific/Auckland Asia/Jerusalem"
)
_DAY, _MAX_TIMESTAMP = 86_400, 6e10


def find_zone(name: str) -> tzinfo | None:
    """Return the zone with an IANA name or a fixed offset such as `+01:00`; None if unknown."""
    if match := _FIXED_OFFSET.fullmatch(name):
        offset = timedelta(hours=int(match[2]), minutes=int(match[3]))
        return timezone(-offset if match[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except KeyError, OSError, ValueError:
        return None


def compute_utc_offsets(instants: np.ndarray, zone_name: str) -> np.ndarray:
    """Return the zone's offset in seconds at each UTC timestamp."""
    if zone_name == "UTC":
        return np.zeros(len(instants))
    zone = find_zone(zone_name)

    def compute_each(timestamps: np.ndarray) -> np.ndarray:
        offsets = (datetime.fromtimestamp(each, zone).utcoffset() for each in timestamps.tolist())
        return np.array([offset.total_seconds() if offset else 0.0 for offset in offsets])

    instants = np.nan_to_num(instants).clip(-_MAX_TIMESTAMP, _MAX_TIMESTAMP)
    # The offset changes on few days, and only their instants are converted one by one.
    days, codes = np.unique(instants // _DAY * _DAY, return_inverse=True)
    at_start, at_end = compute_each(days), compute_each(days + _DAY)
    offsets, is_changing = at_start[codes], (at_start != at_end)[codes]
    offsets[is_changing] = compute_each(instants[is_changing])
    return offsets


def infer_daylight_zone(instants: np.ndarray, offsets: np.ndarray) -> str | None:
    """Return a zone with daylight saving time that has these `offsets` at these `instants`."""
    for name in _DAYLIGHT_ZONES.split():
        parts = slice(1), slice(None)  # The first instant rules out most zones.
        if all((compute_utc_offsets(instants[p], name) == offsets[p]).all() for p in parts):
            return name
    return None


def get_utc_offset(fields: dict[str, str], local_time: datetime) -> float | None:
    """Return the offset in seconds of a `ZONE_PATTERN` match; None if it names no known zone."""
    if offset := fields["offset"]:
        digits = offset[1:].replace(":", "")
        hours, minutes = (digits, "0") if len(digits) <= 2 else (digits[:-2], digits[-2:])
        return (int(hours) * 3600 + int(minutes) * 60) * (-1 if offset[0] == "-" else 1)
    if fields["iana_name"]:
        try:
            zone_offset = ZoneInfo(fields["iana_name"]).utcoffset(local_time)
        except (KeyError, OSError) as error:
            raise ValueError(f"Unknown time zone {fields['iana_name']}") from error
        return zone_offset.total_seconds() if zone_offset else 0
    initials = "".join(word[0] for word in (fields["words"] or "").split())
    return _OFFSETS.get((fields["abbreviation"] or initials).upper())
