"""Tells which lines differ only in numbers that do not matter.

A line's shape is the line with a zero for each digit, so all lines of one shape have their numbers
in the same places. Each shape is studied once. After that, a line costs one lookup.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from itertools import count

import stringzilla

from vtrace.model.regexes import lazy_regex
from vtrace.read.blocks import split_lines
from vtrace.read.ids import MAX_SHAPE_BYTES, Cutter, Ids, cutter_of
from vtrace.read.layer import Envelope
from vtrace.read.literals import ZEROS, LiteralSet
from vtrace.read.prompts import count_prompts, is_in_prompt

# Lines with the same words, and the same digits where digits matter, have the same number.
LineKind = int


# For one shape: its kind if no digit matters, or 0. Then the kind for each set of the digits
# that matter, and how to get them from a line.
KindRule = tuple[LineKind, dict[object, LineKind], Cutter]

_MAX_REMEMBERED_BYTES = 4 << 20
_MAX_WORD_BYTES = 2 << 20
_BYTES_PER_ENTRY = 300
# The process, the logger, the HTTP status, and whether a progress bar is full.
_MATTERS = lazy_regex(
    rb"\([^()]{0,80}pid=0[^()]{0,60}\)|\[rank0+\]|\.[a-z]+:0+\]|HTTP/[0.]+\\*\" 000|000%"
    rb'|"(?:\w*process\w*|pid|lineno)": ?"?[\w-]*'
)
_DRAWING = lazy_regex(rb"%\|(?:[^|a-z]++|u00[0a-f]{2})*+\|")
# A progress bar's drawing, and a number with its padding.
_VARIES = lazy_regex(_DRAWING.pattern + rb"|(?<=[,:]) +0+|0+")
# ASCII, and the bytes of the blocks from U+2588 to U+258F.
_IN_BARS = bytes([*range(128), 0xE2, 0x96, *range(0x88, 0x90)])
_FULL_BLOCKS = ZEROS[:0x88] + b"\x88" * 8 + ZEROS[0x90:]
# Numbers are never used twice, so a kind that was forgotten is not taken for another.
_NUMBERS = count(1)
_MAX_KINDS = 20_000


class _Searched(dict[bytes, KindRule | None]):
    """For the shapes that were searched: the rule, or None if they hold no literal."""

    def __init__(self, ids: Ids) -> None:
        self.new: set[bytes] = set()
        self._ids = ids

    def __missing__(self, own: bytes) -> KindRule | None:
        shape = self._ids.zero_in_line(own)
        if (rule := self.get(shape)) is None and shape not in self:
            self.new.add(shape)
        elif self._ids.is_constant(own):
            self[own] = rule
        return rule


class Kinds:
    """Takes lines with their line ends."""

    def __init__(self, literals: LiteralSet, envelopes: Collection[Envelope]) -> None:
        self.in_json = any(envelope.is_json for envelope in envelopes)
        self.prompts_seen = 0
        self._literals = literals
        self._labels = [envelope.labels for envelope in envelopes if envelope.labels]
        self._rules: dict[bytes, KindRule] = {}
        self._by_emptied_bar: dict[bytes, KindRule] = {}
        self._ids = Ids(self._note_size)
        self._searched = _Searched(self._ids)
        self._by_words: dict[bytes, dict[object, LineKind]] = {}
        self._by_label: dict[object, LineKind] = defaultdict(self._new_kind)
        self._remembered_bytes = self._word_bytes = self._kind_count = 0

    def of_line(self, line: bytes) -> LineKind:
        shape = stringzilla.translate(line, ZEROS)
        kind, kinds, digits_of = self._rules.get(shape) or self._study(shape)
        return kind or kinds[digits_of(line)]

    def of_lines(self, lines: list[bytes]) -> list[LineKind]:
        """As `of_line` for each, with fewer calls."""
        shapes = split_lines(stringzilla.translate(b"".join(lines), ZEROS))
        rules = [self._rules.get(shape) or self._study(shape) for shape in shapes]
        pairs = zip(rules, lines, strict=True)
        return [kind or kinds[digits_of(line)] for (kind, kinds, digits_of), line in pairs]

    def shapes_of(self, block: bytes) -> list[bytes]:
        """A progress bar ends in any of eight blocks, each of which would make more shapes."""
        has_only_bars = b"\xe2" in block and stringzilla.find_first_not_of(block, _IN_BARS) < 0
        zeroed = stringzilla.translate(block, _FULL_BLOCKS if has_only_bars else ZEROS)
        return split_lines(self._ids.zero_common(zeroed))

    def of_piece(self, kind: LineKind, label: object) -> LineKind:
        """Only the first piece of a line shows its replica's label."""
        return self._by_label[kind, label]

    def can_tell(self, piece: bytes, head: bytes, *, needs_label: bool) -> bool:
        """Among several replicas, a line whose head has no label may belong to any of them."""
        if len(piece) > MAX_SHAPE_BYTES:
            return False
        return not needs_label or any(re.search(label, b"\n" + head) for label in self._labels)

    def rules_of(self, shapes: list[bytes]) -> list[KindRule | None]:
        """Each shape's rule, or None if no line of that shape can hold a literal."""
        searched = self._searched
        rules = list(map(searched.__getitem__, shapes))
        if not searched.new:
            return rules
        new, searched.new = list(searched.new), set()
        self._search(new)
        return list(map(searched.__getitem__, shapes)) if any(map(searched.get, new)) else rules

    def begin_block(self) -> None:
        """Forgets what takes too much memory. Kinds go last: each must then be parsed again."""
        self._ids.begin_block()
        has_too_many = self._word_bytes > _MAX_WORD_BYTES or self._kind_count > _MAX_KINDS
        if has_too_many:
            self._by_words.clear()
            self._by_label.clear()
            self._word_bytes = self._kind_count = 0
        if has_too_many or self._remembered_bytes > _MAX_REMEMBERED_BYTES:
            self._rules.clear()
            self._by_emptied_bar.clear()
            self._searched.clear()
            self._ids.forget()
            self._remembered_bytes = 0

    def _search(self, shapes: list[bytes]) -> None:
        searched = self._searched
        searched.update(dict.fromkeys(shapes))
        text = b"\n" + b"\n".join(shapes)
        self._remembered_bytes += len(text) + _BYTES_PER_ENTRY * len(shapes)
        self.prompts_seen += count_prompts(text)
        remaining, shape, start, end = iter(shapes), b"", 0, 0
        for hit in self._literals.zeroed.ends_in(text):
            while hit > end:
                shape, start = next(remaining), end + 1
                end = start + len(shape)
            if not (searched[shape] or is_in_prompt(text, start, hit, end - 1)):
                searched[shape] = self._study(shape)

    def _note_size(self, size: int) -> None:
        self._remembered_bytes += size + _BYTES_PER_ENTRY

    def _study(self, own: bytes) -> KindRule:
        shape = self._ids.zero_in_line(own)
        if not (rule := self._rules.get(shape)):
            self._note_size(len(shape))
            rule = self._rules[shape] = self._rule_of(shape)
        elif shape is not own and self._ids.is_constant(own):
            self._rules[own] = rule
        return rule

    def _rule_of(self, shape: bytes) -> KindRule:
        if len(shape) > MAX_SHAPE_BYTES:
            return self._new_kind(), {}, cutter_of([])
        # Each step of a bar is a new shape, but the digits before the bar stay in their places.
        bar = _DRAWING.search(shape)
        emptied = bar and shape[: bar.start()] + b"%||" + shape[bar.end() :]
        if emptied and (rule := self._by_emptied_bar.get(emptied)):
            return rule
        # With a line feed in front, as the labels and some literals expect.
        text = b"\n" + shape
        spans = [found.span() for found in _MATTERS.finditer(text)]
        for label in self._labels:
            spans += (found.span(2) for found in re.finditer(label, text))
        words = _VARIES.sub(b"0", text)
        spans += self._literals.digit_spans_in(text)
        if words not in self._by_words:
            self._by_words[words] = defaultdict(self._new_kind)
            self._word_bytes += len(words) + _BYTES_PER_ENTRY
        kinds = self._by_words[words]
        parts = _digits_in(shape, [(max(start - 1, 0), end - 1) for start, end in spans])
        rule = 0 if parts else kinds[()], kinds, cutter_of(parts)
        if bar and emptied and all(end <= bar.start() for _, end in parts):
            self._by_emptied_bar[emptied] = rule
            self._note_size(len(emptied))
        return rule

    def _new_kind(self) -> LineKind:
        self._kind_count += 1
        return next(_NUMBERS)


def _digits_in(shape: bytes, spans: list[tuple[int, int]]) -> list[list[int]]:
    """As few spans as can be, which hold the same digits as these."""
    parts: list[list[int]] = []
    for start, end in sorted(spans):
        start, end = shape.find(b"0", start, end), shape.rfind(b"0", start, end) + 1
        if start < 0:
            continue
        if parts and shape.find(b"0", parts[-1][1], start) < 0:
            parts[-1][1] = max(parts[-1][1], end)
        else:
            parts.append([start, end])
    return parts
