"""Takes what a program printed out of a container runtime's envelope, and puts it back masked.

Runtimes escape a line, and split a long one every 16 KiB, in the middle of a prompt or a key.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

from vtrace.redact.rule import compiled

_COLOUR = r"\x1b\[[0-9;?]*[A-Za-z]"
_CRI = r"\S{20,40} (?P<stream>stdout|stderr) (?P<tag>[PF]) "
_TEXT_KEY = r'"(log|message|MESSAGE|msg|line|textPayload)" ?: ?'
# journald spells a message that has colours in it as an array of bytes.
_JSON_TEXT = _TEXT_KEY + r'("(?:[^"\\]++|\\.)*+"|\[[\d, ]++\])'
_JSON_LINE = r'(?:\([^(){}]{1,100}\) |\[pod/\S+\] |[\w.-]+ +\| )*+\{ ?"'


class Parts(NamedTuple):
    texts: list[str]
    put_together: Callable[[list[str]], str]


class _Line(NamedTuple):
    head: str
    text: str
    tail: str
    is_json: bool = False
    stream: str | None = None
    is_partial: bool = False


def take_apart(block: str) -> Parts:
    if not (_has_cri_parts(block) or compiled(_TEXT_KEY).search(block)):
        return Parts([_plain(block)], "".join)
    lines = [_open(line) for line in block.split("\n")]
    texts = _with_parts_joined(lines)
    around = [part for line in lines for part in (line.head, line.tail)]

    def put_together(masked: list[str]) -> str:
        heads, tails = masked[len(lines) :: 2], masked[len(lines) + 1 :: 2]
        return "\n".join(
            head + (json.dumps(text, ensure_ascii=False) if line.is_json else text) + tail
            for line, text, head, tail in zip(lines, masked, heads, tails, strict=False)
        )

    return Parts([*map(_plain, texts), *around], put_together)


def end_of_whole_lines(block: str) -> int:
    """Where the first line starts whose last part is yet to come, or else the block's end."""
    if not (_has_cri_parts(block) or '"stream"' in block):
        return len(block)
    unfinished: dict[str | None, int] = {}
    start = cut = 0
    for raw in block.split("\n"):
        cut = cut if unfinished else start
        line = _open(raw)
        if line.is_partial:
            unfinished.setdefault(line.stream, start)
        else:
            unfinished.pop(line.stream, None)
        start += len(raw) + 1
    return cut if unfinished else len(block)


def _has_cri_parts(block: str) -> bool:
    return " stdout P " in block or " stderr P " in block


def _plain(text: str) -> str:
    return compiled(_COLOUR).sub("", text)


def _open(line: str) -> _Line:
    if cri := compiled(_CRI).match(line):
        return _Line(cri[0], line[cri.end() :], "", False, cri["stream"], cri["tag"] == "P")
    field = compiled(_JSON_LINE).match(line) and compiled(_JSON_TEXT).search(line)
    text = _decoded(field[2]) if field else None
    if field is None or text is None:
        return _Line("", line, "")
    head, tail = line[: field.start(2)], line[field.end(2) :]
    stream = compiled(r'"stream": ?"(\w+)"').search(head + tail) if field[1] == "log" else None
    return _Line(head, text, tail, True, stream and stream[1], bool(stream) and text[-1:] != "\n")


def _decoded(field: str) -> str | None:
    try:
        value = json.loads(field, strict=False)
        return value if isinstance(value, str) else bytes(value).decode(errors="replace")
    except ValueError:
        return None


def _with_parts_joined(lines: list[_Line]) -> list[str]:
    """A split line goes whole into its first part, and leaves the others empty."""
    texts = [[line.text] for line in lines]
    first_parts: dict[str | None, int] = {}
    for position, line in enumerate(lines):
        if line.stream in first_parts:
            text = line.text.removesuffix("\n")
            texts[first_parts[line.stream]].append(text)
            texts[position] = [line.text[len(text) :]]
        if line.is_partial:
            first_parts.setdefault(line.stream, position)
        else:
            first_parts.pop(line.stream, None)
    return ["".join(parts) for parts in texts]
