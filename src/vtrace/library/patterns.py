"""Runs signatures' regular expressions under a time limit."""

from typing import NamedTuple

import regex

TIMEOUT_SECONDS = 0.5


class Located(NamedTuple):
    start: int
    end: int
    values: dict[str, str]


def names_digits(pattern: str | None) -> bool:
    """Whether the pattern may fit some numbers and not others. A limit such as {0,80} is none."""
    return (
        regex.search(r"\d|\\d\{", regex.sub(r"(?<!\\d)\{[\d,]+\}|0-9", "", pattern or ""))
        is not None
    )


class Patterns:
    def __init__(self) -> None:
        # A slow pattern is reported once and then skipped, so that it cannot stall the scan.
        self.timed_out: set[str] = set()
        self._compiled: dict[str, regex.Pattern[str]] = {}

    def search(self, pattern: str, text: str) -> regex.Match[str] | None:
        if pattern in self.timed_out:
            return None
        if pattern not in self._compiled:
            self._compiled[pattern] = regex.compile(pattern, regex.MULTILINE)
        try:
            return self._compiled[pattern].search(text, timeout=TIMEOUT_SECONDS)
        except TimeoutError:
            self.timed_out.add(pattern)
            return None

    def locate(self, literal: str, pattern: str | None, text: str) -> Located | None:
        """Find a literal and its pattern. If that fails, try with line breaks as spaces."""
        for candidate in (text, text.replace("\n", " ")) if "\n" in text else (text,):
            start = candidate.find(literal)
            if start < 0:
                continue
            if pattern is None:
                return Located(start, start + len(literal), {})
            if found := self.search(pattern, candidate):
                values = {name: value for name, value in found.groupdict().items() if value}
                # A pattern that spans many lines is cited from its literal.
                inside = candidate.find(literal, found.start(), found.end())
                return Located(inside if inside >= 0 else found.start(), found.end(), values)
        return None
