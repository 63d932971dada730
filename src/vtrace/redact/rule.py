"""What every kind of masking has in common: a rule finds spans of text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

Kind = Literal["secret", "prompt", "ids", "user", "host", "ip", "mac", "email", "gpu", "custom"]
Range = tuple[int, int]
Span = tuple[int, int, Kind]

# One word, so that it is at home in a path, a URL, JSON and a shell command alike.
PLACEHOLDER_PREFIX = "REDACTED"
WORD_START = r"(?<![\w.-])"


class Rule(NamedTuple):
    """`pattern` is tried only on the lines that hold one of the lower-case `triggers`.

    It masks its group `value`, or else what `pick` makes of the match. A rule without triggers
    sees the whole text. A value that `spreads` is masked wherever else it appears, too.
    """

    kind: Kind
    triggers: tuple[str, ...]
    pattern: str | re.Pattern[str]
    pick: Callable[[re.Match[str]], Iterable[Range]] | None = None
    spreads: bool = False
    multiline: bool = False

    def find(self, text: str, lowered: str) -> Iterator[Range]:
        for start, end in self._regions(lowered):
            for match in compiled(self.pattern).finditer(text, start, end):
                yield from self.pick(match) if self.pick else [match.span("value")]

    def _regions(self, lowered: str) -> list[Range]:
        present = [trigger for trigger in self.triggers if trigger in lowered]
        if not self.triggers or (present and self.multiline):
            return [(0, len(lowered))]
        return sorted({line for trigger in present for line in _lines_with(trigger, lowered)})


@cache
def compiled(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """Most diagnoses trigger few rules, and compiling them all takes longer than masking."""
    return re.compile(pattern, re.ASCII | re.MULTILINE) if isinstance(pattern, str) else pattern


def lower(text: str) -> str:
    """Lower case, with every character in its place: `str.lower` lengthens some."""
    return text.encode("ascii", "replace").lower().decode()


def _lines_with(trigger: str, text: str) -> Iterator[Range]:
    end = 0
    while (hit := text.find(trigger, end)) >= 0:
        end = text.find("\n", hit + len(trigger))
        end = len(text) if end < 0 else end
        yield text.rfind("\n", 0, hit) + 1, end
