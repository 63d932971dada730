"""Finds the few lines that matter, and skips the rest in bulk."""

import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from typing import Protocol

from vtrace.model.records import Line
from vtrace.read.blocks import BlockCutter, count_lines, ended, long_line_note
from vtrace.read.bulk import TRACEBACK_ENDS, RepeatedLine, TracebackLine, lines_below
from vtrace.read.lines import Unwrapper
from vtrace.read.literals import LiteralSet
from vtrace.read.prompts import is_in_prompt, without_prompt, without_prompts
from vtrace.read.repeats import Repeats
from vtrace.read.stops import Stops

# Short pastes and tables may hold no literal at all, and the envelope must be learnt.
OPENING_LINES = 60
# A record that has had no line for this long has ended.
_RECORD_REACH = 400
_MANY_PROMPTS = 100
_DEEP_LINES = 100_000
_ESCAPED = re.compile(r'["\\<>&]|[^ -~]')
_GO_ESCAPES = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})
# CRI's mark of a split line, across which a literal may be cut.
_ENVELOPE_LITERALS = (" stdout P ", " stderr P ")


class Sink(Protocol):
    @property
    def wants_next_line(self) -> bool:
        """Whether a record is open, so that the next line matters whatever it holds."""

    def feed(self, line: Line) -> None: ...

    def skip(self, block: bytes, first_number: int, line_count: int) -> None:
        """Take whole lines, undecoded, of the replica of the last line fed."""


def scan_literals(literals: Iterable[str]) -> LiteralSet:
    """The literals as they are, and as escaped by one or two layers of JSON."""
    bare = set(literals)
    # "Error" finds every line that "KeyError" would.
    for word in bare & {"Error", "error:", "ERROR", "Exception", "Bad Request"}:
        bare = {literal for literal in bare if word not in literal} | {word}
    once = {form for literal in filter(_ESCAPED.search, bare) for form in _in_json(literal)} - bare
    twice = {form for literal in once for form in _in_json(literal)}
    return LiteralSet([*bare, *once, *twice, *_ENVELOPE_LITERALS])


def _in_json(literal: str) -> Iterator[str]:
    escaped = json.dumps(literal)[1:-1]
    if not literal.isascii():
        yield escaped
        escaped = json.dumps(literal, ensure_ascii=False)[1:-1]
    yield escaped
    if "<" in literal or ">" in literal or "&" in literal:
        yield escaped.translate(_GO_ESCAPES)


class Scanner:
    """Feed it bytes cut anywhere, then finish. Without literals it decodes every line."""

    def __init__(self, sink: Sink, literals: LiteralSet | None) -> None:
        self.next_number = 1
        self._sink = sink
        self._literals = literals
        self._cutter = BlockCutter()
        self._unwrapper = Unwrapper()
        self._repeats = Repeats()
        self._prompts_passed = 0
        self._last_wanted = -_RECORD_REACH

    @property
    def notes(self) -> list[str]:
        return list(self._unwrapper.notes.values())

    @property
    def replicas(self) -> list[str]:
        """The labels seen, in order. The first one's lines were fed with no replica."""
        return list(self._unwrapper.replicas)

    def feed(self, data: bytes) -> None:
        self._scan_each(self._cutter.feed(data))

    def catch_up(self) -> None:
        """Pass on the repeated lines that were counted since the last line fed."""
        for tally in self._repeats.take():
            for line in self._unwrapper.take(tally.raw, tally.number):
                self._sink.feed(
                    RepeatedLine(line.number, line.text, line.replica, line.time, tally.count)
                )

    def end_file(self) -> None:
        """What is fed next is another file of the same log; the numbering goes on."""
        self._scan_each(map(ended, self._cutter.finish()))
        self.catch_up()

    def finish(self) -> None:
        self.end_file()
        for line in self._unwrapper.flush():
            line.text = without_prompt(line.text)
            self._sink.feed(line)

    def _scan_each(self, blocks: Iterable[bytes]) -> None:
        for block in blocks:
            if self._cutter.has_shortened:
                self._unwrapper.notes.setdefault("length", long_line_note(self.next_number))
            self._scan(self._thinned(block) if self._prompts_passed > _MANY_PROMPTS else block)

    def _thinned(self, block: bytes) -> bytes:
        in_json = any(envelope.is_json for envelope in self._unwrapper.envelopes)
        thinned = without_prompts(block, in_json=in_json)
        if len(thinned) > len(block) * 0.9:
            self._prompts_passed = 0
        return thinned

    def _scan(self, block: bytes) -> None:
        sink, unwrapper = self._sink, self._unwrapper
        hits: list[int] | None = None
        stops, envelopes_known = Stops(block, ()), 0
        position = 0
        while position < len(block):
            if sink.wants_next_line or unwrapper.split_lines:
                self._last_wanted = self.next_number
            elif self._literals and self.next_number > OPENING_LINES:
                if hits is None:
                    hits = self._literals.ends_in(block)
                if len(unwrapper.envelopes) > envelopes_known:
                    envelopes_known = len(unwrapper.envelopes)
                    stops = Stops(
                        block, unwrapper.envelopes, is_deep=self.next_number > _DEEP_LINES
                    )
                position = self._skip_ahead(block, position, hits, stops)
                if position == len(block):
                    return
            position = self._decode(block, position)

    def _skip_ahead(self, block: bytes, start: int, hits: list[int], stops: Stops) -> int:
        """Skip as far as possible, and return the offset of the next line to decode."""
        forced = stops.forced[bisect_left(stops.forced, start)]
        first_turn = bisect_left(stops.turns, start)
        turn = stops.turns[first_turn]
        end = self._next_to_decode(block, start, min(forced, turn), hits)
        if end > start:
            self._skip(block, start, end)
        if end < turn or end == forced:
            return end
        self._repeats.known.clear()
        # wants_next_line covers only the latest replica. Another may have a record open.
        if self.next_number - self._last_wanted <= _RECORD_REACH:
            return end
        end = self._next_to_decode(block, turn, forced, hits)
        turns = stops.turns[first_turn : bisect_left(stops.turns, end)]
        if not turns:
            return turn
        self._skip_each(stops.by_replica([*turns, end]))
        return end

    def _skip_each(self, replicas: Iterable[tuple[int, bytes]]) -> None:
        first_number = self.next_number
        for lines_before, lines in replicas:
            self.next_number = first_number + lines_before
            # Feeding a replica's first line switches the sink to it.
            rest = self._decode(lines, 0)
            self._repeats.known.clear()
            if rest < len(lines):
                self._skip(lines, rest, len(lines))

    def _next_to_decode(self, block: bytes, position: int, stop: int, hits: list[int]) -> int:
        index, last = bisect_right(hits, position), bisect_right(hits, stop)
        while index < last:
            hit = hits[index]
            start, end = block.rfind(b"\n", 0, hit - 1) + 1, block.index(b"\n", hit - 1)
            if not self._repeats.count(block, start, end):
                if not is_in_prompt(block, start, hit, end):
                    return start
                self._prompts_passed += 1
            index = bisect_right(hits, end + 1, index)
        return stop

    def _skip(self, block: bytes, start: int, end: int) -> None:
        lines = block[start:end]
        line_count = count_lines(lines)
        if not self._unwrapper.is_dropping:
            self._sink.skip(lines, self.next_number, line_count)
        self.next_number += line_count
        self._repeats.number(block, end, self.next_number)

    def _decode(self, block: bytes, start: int) -> int:
        """Feed one line, and return the offset of the next."""
        if self._repeats.tallies:
            self.catch_up()
        end = block.index(b"\n", start)
        raw = block[start:end]
        lines = self._unwrapper.take(raw, self.next_number)
        self.next_number += 1
        if b"HTTP/" in raw and not self._unwrapper.split_lines:
            self._repeats.learn(raw)
        elif self._repeats.known:
            self._repeats.known.clear()
        if raw.endswith(TRACEBACK_ENDS) and self._literals and len(lines) == 1:
            below = None if self._unwrapper.split_lines else lines_below(block, start)
            if below and (line := lines[0]).text == without_prompt(line.text):
                self._sink.feed(
                    TracebackLine(line.number, line.text, line.replica, line.time, below[0])
                )
                self.next_number += len(below[0])
                return below[1]
        for line in lines:
            line.text = without_prompt(line.text)
            self._sink.feed(line)
        return end + 1
