"""Reads an export's time field well enough to put its records in order."""

import re

_DAY = 86_400 * 10**9
_COUNTED = r"(1\d{9})\.?(\d{0,9})"
_WRITTEN = (
    r"(?:(\d{4})[-/](\d\d)[-/](\d\d)|[^:]{0,30}?)[T ]?(?<!\d)(\d?\d):(\d\d):(\d\d)"
    r"(?:[.,](\d{1,9}))?\s?([AP]M)?[\w +:-]{0,12}"
)


def read_time(text: str) -> tuple[int, bool] | None:
    """Nanoseconds from some start, and whether they include the date.

    A date that does not begin with its year is left out, since 01/02 may be either month.
    """
    if len(text) > 50:
        return None
    if counted := re.fullmatch(_COUNTED, text):
        return int(counted[1] + counted[2].ljust(9, "0")), True
    if not (written := re.fullmatch(_WRITTEN, text.strip())):
        return None
    year, month, day, hour, minute, second = (int(part or 0) for part in written.groups()[:6])
    if written[8]:
        hour = hour % 12 + (12 if written[8] == "PM" else 0)
    clock = (hour * 3600 + minute * 60 + second) * 10**9 + int((written[7] or "").ljust(9, "0"))
    return ((year * 12 + month) * 31 + day) * _DAY + clock, bool(year)
