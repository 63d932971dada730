"""Walks through a block to the next line that holds a literal and is no repeat."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, compress, takewhile

from vtrace.read.blocks import split_lines
from vtrace.read.kinds import Kind, Kinds
from vtrace.read.literals import ZEROS, LiteralSet
from vtrace.read.prompts import is_in_prompt
from vtrace.read.repeats import Repeats


def pieces_of(lines: bytes, *, at_returns: bool) -> list[bytes]:
    """Each with its line end. A progress bar draws itself many times on one line."""
    return lines.splitlines(keepends=True) if at_returns and b"\r" in lines else split_lines(lines)


class FewMarks:
    """Searches the whole block for literals, and then looks at each line that has one."""

    def __init__(self, block: bytes, literals: LiteralSet, kinds: Kinds, at_returns: bool) -> None:
        self._block, self._kinds = block, kinds
        self._hits = literals.ends_in(block)
        self._at_returns = at_returns and b"\r" in block

    def pass_repeats(self, position: int, stop: int, repeats: Repeats) -> int:
        """Count the repeats on the way. Returns the offset of the next line to decode."""
        block, hits, known = self._block, self._hits, repeats.known
        kinds: list[Kind] = []
        ends: list[int] = []
        index, last = bisect_right(hits, position), bisect_right(hits, stop)
        while index < last:
            hit = hits[index]
            start, end = block.rfind(b"\n", 0, hit - 1) + 1, block.index(b"\n", hit - 1) + 1
            first, after = self._piece_at(start, hit, end) if self._at_returns else (start, end)
            if known and (kind := self._kinds.of_line(block[first:after])) in known:
                kinds.append(kind)
                ends.append(end := after)
            elif is_in_prompt(block, start, hit, end - 1):
                self._kinds.prompts_seen += 1
            else:
                stop = start
                break
            index = bisect_right(hits, end, index)
        if passed := bisect_right(ends, stop):
            repeats.add(kinds[:passed], ends[:passed])
        return stop

    def _piece_at(self, start: int, hit: int, end: int) -> tuple[int, int]:
        before, after = self._block.rfind(b"\r", start, hit), self._block.find(b"\r", hit, end - 2)
        return max(start, before + 1), after + 1 or end


class ManyMarks:
    """Looks every line up by its shape, which is faster where repeats are a large share."""

    def __init__(self, block: bytes, kinds: Kinds, at_returns: bool) -> None:
        self._block = block
        shapes = pieces_of(block.translate(ZEROS), at_returns=at_returns)
        rules = kinds.rules_of(shapes)
        self._ends = list(compress(accumulate(map(len, shapes)), rules))
        marked = zip(filter(None, rules), self._ends, strict=True)
        self._kinds = [
            kinds[digits_of(block[end - length : end])]
            for (kinds, digits_of, length), end in marked
        ]

    def pass_repeats(self, position: int, stop: int, repeats: Repeats) -> int:
        """Count the repeats on the way. Returns the offset of the next line to decode."""
        ends = self._ends
        first, last = bisect_right(ends, position), bisect_left(ends, stop + 1)
        ahead = map(self._kinds.__getitem__, range(first, last))
        kinds = list(takewhile(repeats.known.__contains__, ahead))
        reached = first + len(kinds)
        if reached < last:
            stop = self._block.rfind(b"\n", 0, ends[reached] - 1) + 1
            reached = bisect_right(ends, stop, first, reached)
        repeats.add(kinds[: reached - first], ends[first:reached])
        return stop
