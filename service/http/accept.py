"""Content negotiation with the `Accept` header (RFC 9110, section 12.5.1)."""

import re
from collections.abc import Sequence

_QUALITY = re.compile(r";\s*q\s*=\s*([01](?:\.\d*)?)", re.ASCII)
_MAX_HEADER_LENGTH = 2_000


def select_media_type(accept: str, offered: Sequence[str]) -> str:
    """Return the offered type with the highest quality. The first is the default.

    Ties go to the more specific range, and then to the range that is listed first.
    """
    ranges: dict[str, tuple[float, int]] = {}
    for index, item in enumerate(accept[:_MAX_HEADER_LENGTH].lower().split(",")):
        match = _QUALITY.search(item)
        ranges.setdefault(item.partition(";")[0].strip(), (float(match[1]) if match else 1, index))

    def rank_type(media_type: str) -> tuple[float, int, int]:
        patterns = media_type, f"{media_type.partition('/')[0]}/*", "*/*"
        for generality, pattern in enumerate(patterns):
            if pattern in ranges:
                quality, index = ranges[pattern]
                return (quality, -generality, -index) if quality else (-1, 0, 0)
        return 0, 0, 0

    return max(offered, key=rank_type)
