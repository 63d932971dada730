"""Collects the pids in a run's lines, to link the kernel's reports to that run."""

import re

from vtrace.model.records import Line
from vtrace.model.run import Run

_MAX_PREFIXES = 4096
_PREFIX_REACH = 120


class Pids:
    def __init__(self) -> None:
        # Each prefix's first and last line.
        self._spans: dict[str, list[int]] = {}

    def note(self, line: Line) -> None:
        prefix = line.text[:_PREFIX_REACH].partition(")")[0]
        if span := self._spans.get(prefix):
            span[1] = line.number
        elif "pid=" in prefix:
            if len(self._spans) >= _MAX_PREFIXES:
                del self._spans[next(iter(self._spans))]
            self._spans[prefix] = [line.number, line.number]

    def within(self, run: Run) -> set[int]:
        return {
            int(found[1])
            for prefix, (first, last) in self._spans.items()
            if first <= run.end_line and last >= run.line
            if (found := re.search(r"pid=(\d{1,9})", prefix))
        }
