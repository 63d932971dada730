"""A time on the command line: a date, a date and time, or an age."""

import re
from datetime import datetime, timedelta

import click

from vtrace.store.origins import as_text

_AGE = re.compile(r"([0-9]+)([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


def when(value: str) -> str:
    """The time in the store's form."""
    try:
        if age := _AGE.fullmatch(value):
            return as_text(datetime.now() - timedelta(**{_UNITS[age[2]]: int(age[1])}))
        return as_text(datetime.fromisoformat(value).replace(tzinfo=None))
    except (ValueError, OverflowError):
        message = f"{value!r} is not a date such as 2026-03-05, or an age: 12h, 30d, 8w"
        raise click.BadParameter(message) from None


def until(value: str) -> str:
    """As `when`, but a bare date includes its whole day."""
    time = when(value)
    is_date = not _AGE.fullmatch(value) and len(value) <= len("2026-03-05")
    return time.replace("00:00:00", "23:59:59") if is_date else time
