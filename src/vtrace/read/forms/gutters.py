"""The line numbers of a pager or an editor. A row with no new number is the rest of a line."""

import re
from itertools import pairwise

from msgspec import Struct

from vtrace.read.blocks import MAX_LINE_BYTES
from vtrace.read.forms.order import oldest_first
from vtrace.read.forms.sample import (
    MAX_TITLE_LINES,
    Sample,
    SavedLine,
    SavedLines,
    Step,
    is_message,
    looks_logged,
)
from vtrace.read.forms.seams import gap_between
from vtrace.read.lines import without_colours

_FIRST = r" *\d+ *[│┃] ?| +\d+ +\| | *\d+ (?=\S| {2})"
_CELL = r" *(\d*) *[│┃|]? ?"
_RULE = r"[ ─━┬┼┴┳╋┻]*"
_NOTE = "its lines were wrapped and have been joined again; a space at a break may be wrong"
_STUDIED_ROWS = 300
_MOST_LINES = 10**8
_NARROWEST = 40
_LONGEST_WORD = 30


class Gutter(Struct):
    size: int
    # Of the text beside it. 0 if no line is wrapped.
    width: int
    at_words: bool
    # One full row does not show the width, since a space may have followed it.
    is_width_sure: bool

    def __call__(self, lines: SavedLines, notes: list[str]) -> SavedLines:
        if self.width and (self.at_words or not self.is_width_sure):
            notes.append(_NOTE)
        whole: SavedLine | None = None
        number = piece = ""
        for line in lines:
            text = without_colours(line.text)
            cell = re.fullmatch(_CELL, text[: self.size])
            if cell and whole and cell[1] in ("", number) and len(whole.text) < MAX_LINE_BYTES:
                below = text[self.size :]
                whole.text, whole.last = whole.text + self._glue(piece, below) + below, line.last
                piece = below
                continue
            if whole:
                yield whole
            whole = None
            if cell and cell[1]:
                whole, number, piece = line, cell[1], text[self.size :]
                whole.text = piece
            # A title names the file.
            elif not re.fullmatch(_RULE, text) and (number or not cell or looks_logged(text)):
                yield line
        if whole:
            yield whole

    def _glue(self, piece: str, below: str) -> str:
        """The spaces at the end of a row may have been dropped."""
        room = self.width - len(piece)
        if not below or piece.endswith(" "):
            return ""
        if not self.at_words and (room or self.is_width_sure):
            return " " * room if piece.isascii() else ""
        gap = gap_between(piece, below) if room <= 0 else None
        return " " * self.at_words if gap is None else gap


def learn_wrapped_gutter(sample: Sample) -> Gutter | None:
    gutter = learn_gutter(sample)
    return gutter if gutter and gutter.width else None


def learn_reversed_gutter(sample: Sample) -> Step | None:
    """If the numbers count down, the rows are put in order before they are joined."""
    counts_down = learn_wrapped_gutter(Sample(sample.lines[::-1])) and not learn_gutter(sample)
    return oldest_first if counts_down else None


def learn_gutter(sample: Sample) -> Gutter | None:
    texts = sample.plain[:_STUDIED_ROWS]
    starts = (re.match(_FIRST, text) for text in texts[: MAX_TITLE_LINES + 1])
    if (first := next(filter(None, starts), None)) is None:
        return None
    size = first.end()
    texts = [t for t in texts[texts.index(first.string) :] if not re.fullmatch(_RULE, t)]
    # An editor shows its status below the rows that it has no lines for.
    texts = texts[: texts.index("~")] if "~" in texts else texts
    cells = [re.fullmatch(_CELL, text[:size]) for text in texts]
    numbers = [cell[1] for cell in cells if cell]
    counted = list(map(int, dict.fromkeys(filter(None, numbers))))
    has_border = bool(first[0].strip(" 0123456789"))
    if len(numbers) < len(texts) or any(not 0 < b - a < 5 for a, b in pairwise(counted)):
        return None
    pieces = [text[size:] for text in texts]
    broken = [
        piece
        for piece, (above, below) in zip(pieces, pairwise(numbers), strict=False)
        if below in ("", above)
    ]
    width = max(map(len, pieces))
    at_words = sum(len(piece) < width - 1 for piece in broken) * 4 > len(broken)
    full = [piece for piece in broken if len(piece) >= max(_NARROWEST, width - _LONGEST_WORD)]
    # With no border, a number may be a task's or a second's, unless the rows above it are full.
    is_aligned = first[0].startswith(" ") and (len(counted) > 1 or counted == [1] or broken)
    is_numbering = has_border or (not at_words and (is_aligned or (broken and len(counted) > 1)))
    if len(full) * 2 < len(broken) or not is_numbering or counted[0] > _MOST_LINES:
        return None
    if not (any(map(looks_logged, pieces)) or is_message(pieces)):
        return None
    return Gutter(size, width if broken else 0, at_words, [*map(len, broken)].count(width) > 2)
