"""Walks through a block to the next line that holds a literal and is no repeat."""

from abc import ABC, abstractmethod
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from io import BytesIO
from itertools import accumulate, compress, repeat
from typing import NamedTuple

from vtrace.model.regexes import lazy_regex
from vtrace.read.kinds import Kinds, LineKind
from vtrace.read.literals import LiteralSet
from vtrace.read.prompts import is_in_prompt
from vtrace.read.repeats import WHOLE, Repeat, Repeats
from vtrace.read.stops import Stops

_CLOCK = lazy_regex(rb"ERROR [\d-]+ [\d:]+")
# The parser joins the lines of a record across at least this many lines of other replicas.
_LOGGED_GAP, _GAP = 30, 2
_LINE_FEED = ord("\n")


class Block(NamedTuple):
    data: bytes
    # The same with a line feed for each carriage return inside a line, if there is any.
    divided: bytes
    stops: Stops
    # Whether there are several replicas, and pieces of lines that do not show whose they are.
    hides_labels: bool


class Marks(ABC):
    def __init__(self, block: Block, kinds: Kinds, repeats: Repeats) -> None:
        # Whether the latest walk stopped at lines that the next block may complete to a repeat.
        self.is_cut = False
        self.block = block
        self._kinds, self._repeats = kinds, repeats

    def pass_repeats(self, position: int, stop: int) -> int:
        """Count the repeats on the way. Returns the offset of the next line to decode."""
        is_whole = stop - position == len(self.block.data) and not self.block.hides_labels
        if is_whole and self._repeats.known and self._repeats.add_if_known(*self._all()):
            return stop
        return self._walk(position, stop)

    def _walk(self, position: int, stop: int) -> int:
        known, groups, stops = self._repeats.known, self._repeats.groups, self.block.stops
        passed: list[Repeat] = []
        starts: list[int] = []
        group_ends: dict[int, int] = {}
        # Groups of different replicas may overlap. No group reaches across `between`.
        end_by_label: dict[object, int] = {}
        between = reach = position
        self.is_cut, is_mixed = False, stops.is_mixed
        marks = self._between(position, stop)
        for kind, start in self._labelled(marks) if self.block.hides_labels else marks:
            if start >= reach:
                between = start
            elif not is_mixed or start < end_by_label.get(stops.label_at(start), 0):
                continue
            if kind in known:
                passed.append(kind)
            elif kind in groups and (group := self._group_at(start, stop)):
                passed.append(group[0])
                end = group_ends[start] = group[1]
                if is_mixed:
                    end_by_label[stops.label_at(start)] = end
                if end > reach:
                    reach = end
            else:
                stop = self.block.data.rfind(b"\n", 0, between) + 1
                del passed[bisect_left(starts, stop) :], starts[len(passed) :]
                break
            starts.append(start)
        self._repeats.add(passed, starts, group_ends)
        return stop

    def _labelled(self, marks: Iterable[tuple[LineKind, int]]) -> Iterator[tuple[LineKind, int]]:
        data, label_at, of_piece = self.block.data, self.block.stops.label_at, self._kinds.of_piece
        for kind, start in marks:
            is_head = not start or data.startswith(b"\n", start - 1)
            yield kind if is_head else of_piece(kind, label_at(start)), start

    def _group_at(self, start: int, stop: int) -> tuple[Repeat, int] | None:
        """The longest known group of one replica's lines that starts here, and its end."""
        data, node = self.block.data, self._repeats.groups
        if start and data[start - 1] != _LINE_FEED:
            return None
        longest, clock = None, _CLOCK.search(data, start, data.index(b"\n", start))
        for line, known in self._lines_from(start, _LOGGED_GAP if clock else _GAP):
            if line >= stop:
                self.is_cut = stop == len(data)
                return None
            kind = known or self._kinds.of_line(data[line : data.index(b"\n", line) + 1])
            if not (below := node.get(kind)):
                break
            node = below
            if WHOLE in node:
                end = data.index(b"\n", line) + 1
                # A logger gives all the lines of one record the same time.
                if clock and data.find(clock[0], line, end) < 0 and _CLOCK.search(data, line, end):
                    break
                longest = node[WHOLE], end
                if len(node) == 1:
                    break
        return longest

    @abstractmethod
    def _all(self) -> tuple[list[LineKind], list[int]]:
        """The kinds and the offsets of all the pieces that hold a literal."""

    @abstractmethod
    def _between(self, position: int, stop: int) -> Iterable[tuple[LineKind, int]]:
        """The kind and the offset of each piece that holds a literal."""

    def _lines_from(self, start: int, max_gap: int) -> Iterable[tuple[int, LineKind]]:
        """As `Stops.lines_of_replica`, each with its kind, or with 0 if that is not at hand."""
        return zip(self.block.stops.lines_of_replica(start, max_gap), repeat(0))


class FewMarks(Marks):
    """Searches the whole block for literals, and then looks at each line that has one."""

    def __init__(self, block: Block, kinds: Kinds, repeats: Repeats, literals: LiteralSet) -> None:
        super().__init__(block, kinds, repeats)
        self._hits = literals.ends_in(block.data)

    def _all(self) -> tuple[list[LineKind], list[int]]:
        divided, file = self.block.divided, BytesIO(self.block.divided)
        starts = list({divided.rfind(_LINE_FEED, 0, hit - 1) + 1: None for hit in self._hits})
        return self._kinds.of_lines([file.readline() for _ in map(file.seek, starts)]), starts

    def _between(self, position: int, stop: int) -> Iterator[tuple[LineKind, int]]:
        divided, hits, known = self.block.divided, self._hits, self._repeats.known
        of_line = self._kinds.of_line if known or self._repeats.groups else None
        end = position
        for index in range(bisect_right(hits, position), bisect_right(hits, stop)):
            if (hit := hits[index]) <= end:
                continue
            start, end = divided.rfind(b"\n", 0, hit - 1) + 1, divided.index(b"\n", hit - 1) + 1
            kind = of_line(divided[start:end]) if of_line else WHOLE
            if kind not in known and is_in_prompt(divided, start, hit, end - 1):
                self._kinds.prompts_seen += 1
            else:
                yield kind, start


class ManyMarks(Marks):
    """Looks every line up by its shape, which is faster where repeats are a large share."""

    def __init__(self, block: Block, kinds: Kinds, repeats: Repeats) -> None:
        super().__init__(block, kinds, repeats)
        data = block.data
        shapes = kinds.shapes_of(block.divided)
        rules = self._rules = kinds.rules_of(shapes)
        self._line_starts = list(accumulate(map(len, shapes), initial=0))
        self._starts = list(compress(self._line_starts, rules))
        marked = zip(filter(None, rules), self._starts, strict=True)
        self._marks = [kind or kinds[digits(data, at)] for (kind, kinds, digits), at in marked]

    def _all(self) -> tuple[list[LineKind], list[int]]:
        return self._marks, self._starts

    def _between(self, position: int, stop: int) -> Iterable[tuple[LineKind, int]]:
        span = range(bisect_left(self._starts, position), bisect_left(self._starts, stop))
        if len(span) == len(self._starts):
            return zip(self._marks, self._starts, strict=True)
        kinds, starts = map(self._marks.__getitem__, span), map(self._starts.__getitem__, span)
        return zip(kinds, starts, strict=True)

    def _lines_from(self, start: int, max_gap: int) -> Iterable[tuple[int, LineKind]]:
        if self.block.divided is not self.block.data:
            return super()._lines_from(start, max_gap)
        starts, kinds = self._line_starts, self._line_kinds
        first = bisect_left(starts, start)
        if self.block.stops.is_mixed:
            indexes = self.block.stops.indexes_of_replica(first, max_gap)
            return ((starts[index], kinds[index]) for index in indexes)
        last = first + self._repeats.longest_group
        return zip(starts[first:last], kinds[first:last])  # noqa: B905 (a keyword takes long)

    @cached_property
    def _line_kinds(self) -> list[LineKind]:
        marks = iter(self._marks)
        return [next(marks) if rule else 0 for rule in (*self._rules, None)]
