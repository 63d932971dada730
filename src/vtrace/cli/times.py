"""A time on the command line: a date, a date and time, or an age."""

import re
from datetime import datetime, timedelta

import click

from vtrace.store.origins import as_text

_AGE = re.compile(r"([0-9]+)([hdw])")
_UNITS = {"h": "hours", "d": "days", "w": "weeks"}


class Time(click.ParamType):
    """Gives the store's form of it. With `end_of_day`, a bare date means its last second."""

    name = "when"

    def __init__(self, *, end_of_day: bool = False) -> None:
        self._end_of_day = end_of_day

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            if age := _AGE.fullmatch(value):
                return as_text(datetime.now() - timedelta(**{_UNITS[age[2]]: int(age[1])}))
            time = datetime.fromisoformat(value).replace(tzinfo=None)
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is not a date such as 2026-03-05, or an age: 12h, 30d, 8w")
        if self._end_of_day and len(value) <= len("2026-03-05"):
            time = time.replace(hour=23, minute=59, second=59)
        return as_text(time)
