"""Wraps text for a terminal without padding it, so that a pipe gets clean lines."""

import textwrap
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from vtrace.render.text import printable

MAX_WIDTH = 110


def width_of(console: Console) -> int:
    return min(console.width, MAX_WIDTH)


def print_lines(console: Console, lines: Iterable[Text]) -> None:
    # The terminal wraps a long command itself, so that it can be pasted whole.
    console.print(Text("\n").join(lines), soft_wrap=True)


def wrapped(
    text: str, width: int, lead: str = "", *, style: str = "", lead_style: str = ""
) -> Text:
    """`lead` starts the first line, and as many spaces start the others."""
    room = max(20, width - len(lead))
    lines = [
        line
        for paragraph in printable(text).split("\n")
        for line in textwrap.wrap(paragraph, room, break_long_words=False, break_on_hyphens=False)
    ]
    return Text.assemble((lead, lead_style), (f"\n{' ' * len(lead)}".join(lines), style))


def spread(left: Text, right: Text, width: int) -> Text:
    """Both on one line, at its two ends, if they fit."""
    gap = width - left.cell_len - right.cell_len
    return Text.assemble(left, " " * gap if gap >= 2 else "\n  ", right)
