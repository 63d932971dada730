"""Tells which lines differ only in numbers that do not matter.

A line's shape is the line with a zero for each digit, so all lines of one shape have their numbers
in the same places. Each shape is studied once. After that, a line costs one lookup.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import count
from operator import itemgetter

from vtrace.read.layer import Envelope
from vtrace.read.literals import ZEROS, LiteralSet
from vtrace.read.prompts import is_in_prompt

# Lines with the same words, and the same digits where digits matter, have the same number.
Kind = int
# For one shape: the kind for each set of those digits, how to get them from a line, and its length.
Rule = tuple[dict[object, Kind], Callable[[bytes], object], int]

_MAX_LINE_BYTES = 4000
_MAX_REMEMBERED_BYTES = 4 << 20
_BYTES_PER_ENTRY = 300
# The process, the logger, the HTTP status, and whether a progress bar is full.
_MATTERS = (
    rb"\([^()]{0,80}pid=0[^()]{0,60}\)|\[rank0+\]|\.[a-z]+:0+\]|HTTP/[0.]+\\*\" 000|000%"
    rb'|"(?:\w*process\w*|pid|lineno)": ?"?[\w-]*'
)
# A progress bar's drawing, an id in hexadecimal, and a number with its padding.
_VARIES = rb"%\|[^|a-z]*\||\b(?=[a-f-]*0)[0a-f][0a-f-]{7,}\b|(?<=[,:]) +0+|0+"
# Numbers are never used twice, so a kind that was forgotten is not taken for another.
_NUMBERS = count()
_MAX_KINDS = 20_000


class Kinds:
    """Takes lines with their line ends."""

    def __init__(self, literals: LiteralSet, envelopes: Iterable[Envelope]) -> None:
        self.prompts_seen = 0
        self._literals = literals
        self._labels = [envelope.labels for envelope in envelopes if envelope.labels]
        self._rules: dict[bytes, Rule] = {}
        # For the shapes that were searched: the rule, or None if they hold no literal.
        self._searched: dict[bytes, Rule | None] = {}
        self._by_words: dict[bytes, dict[object, Kind]] = {}
        self._remembered_bytes = self._kind_count = 0

    def of_line(self, line: bytes) -> Kind:
        shape = line.translate(ZEROS)
        kinds, digits_of, _ = self._rules.get(shape) or self._study(shape)
        return kinds[digits_of(line)]

    def can_tell(self, line: bytes, *, needs_label: bool) -> bool:
        """Among several replicas, a line without a label may belong to any of them."""
        if len(line) > _MAX_LINE_BYTES:
            return False
        return not needs_label or any(re.search(label, b"\n" + line) for label in self._labels)

    def rules_of(self, shapes: list[bytes]) -> list[Rule | None]:
        """Each shape's rule, or None if no line of that shape can hold a literal."""
        searched = self._searched
        try:
            return list(map(searched.__getitem__, shapes))
        except KeyError:
            self._search(list(set(shapes).difference(searched)))
        return list(map(searched.__getitem__, shapes))

    def limit_memory(self) -> None:
        if self._remembered_bytes > _MAX_REMEMBERED_BYTES or self._kind_count > _MAX_KINDS:
            self._rules.clear()
            self._searched.clear()
            self._by_words.clear()
            self._remembered_bytes = self._kind_count = 0

    def _search(self, shapes: list[bytes]) -> None:
        searched = self._searched
        searched.update(dict.fromkeys(shapes))
        text = b"\n" + b"\n".join(shapes)
        self._remembered_bytes += len(text) + _BYTES_PER_ENTRY * len(shapes)
        hits = sorted(self._literals.ends_in(text) + self._literals.with_digits.ends_in(text))
        remaining, shape, start, end = iter(shapes), b"", 0, 0
        for hit in hits:
            while hit > end:
                shape, start = next(remaining), end + 1
                end = start + len(shape)
            if searched[shape]:
                continue
            if is_in_prompt(text, start, hit, end - 1):
                self.prompts_seen += 1
            else:
                searched[shape] = self._rule_of(shape)

    def _study(self, shape: bytes) -> Rule:
        self._remembered_bytes += len(shape) + _BYTES_PER_ENTRY
        rule = self._rules[shape] = self._rule_of(shape)
        return rule

    def _rule_of(self, shape: bytes) -> Rule:
        if len(shape) > _MAX_LINE_BYTES:
            return defaultdict(self._new_kind), len, len(shape)
        # With a line feed in front, as the labels and some literals expect.
        text = b"\n" + shape
        spans = [found.span() for found in self._matters.finditer(text)]
        for label in self._labels:
            spans += (found.span(2) for found in re.finditer(label, text))
        spans += sorted(self._literals.with_digits.spans_in(text))
        parts = [slice(max(start - 1, 0), end - 1) for start, end in spans]
        kinds = self._by_words.setdefault(
            self._varies.sub(b"0", shape), defaultdict(self._new_kind)
        )
        return kinds, itemgetter(*parts or [slice(0)]), len(shape)

    def _new_kind(self) -> Kind:
        self._kind_count += 1
        return next(_NUMBERS)

    @cached_property
    def _matters(self) -> re.Pattern[bytes]:
        return re.compile(_MATTERS)

    @cached_property
    def _varies(self) -> re.Pattern[bytes]:
        return re.compile(_VARIES)
