"""The lines that pass from step to step, and the sample from which each step is learnt."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import dropwhile
from typing import NamedTuple

from msgspec import Struct

from vtrace.model.regexes import lazy_regex
from vtrace.read.forms.plain import PASTE_LINES
from vtrace.read.lines import without_colours

SAMPLE_BYTES = 1 << 18
ID = r"[\da-f-]{8,}"
# Lines that a tool prints above the log.
MAX_TITLE_LINES = 5
_STUDIED_LINES = 600
_REACH = 300
_ENOUGH_STARTS = 2

# What vLLM, PyTorch, uvicorn and Python print at the start of a line.
PROCESS = r"\([\w\- =.:]{0,80}pid=\d+|\[rank\d+\]:"
LOGGER = (
    r"(?:DEBUG|INFO|WARNING|ERROR|CRITICAL)(?: +(?:\d{4}-)?\d\d-\d\d +\d\d:|:  | *: \S+ - \")"
    r"|\[?[VIWEF]\d{3,4} +\d\d:\d\d:"
)
TRACEBACK = r"Traceback +\(most|File +[\"“][^\"”]*(?:[\"”], +line|$)"
EXCEPTION = r"[\w.]*(?:Error|Exception)(?::|$)"
# An exception with any name, known by its module.
DOTTED_CLASS = r"(?:[a-z_]+\.){2,}[A-Z]\w+"
WEAK_START = (
    rf"(?<![\w.])(?:[\w.]*[A-Za-z](?:Error|Exception)|{DOTTED_CLASS}): "
    r"|usage: |vllm serve: |\{\"error\":"
)
_IN_A_LOG = (
    r'Error\b|(?:Exception|error): \S|vllm serve |"error":|Value error, |Traceback \(|\.py:\d+\]'
    r"|NVRM: |Assertion\b"
)
LINE_START = lazy_regex(f"{PROCESS}|{LOGGER}|{TRACEBACK}")
# A prompt, tmux's status bar, and what journalctl, stern and pm2 say about the log.
ASIDE = (
    r"(?:\([\w.-]+\) )?(?:\[?[\w.-]+@[\w.-]+[: ]\S*|[\w.-]*)[$#] *|PS \S+> *"
    r'|\[[^]]+\] ?\d+:.*" \d\d:\d\d \d\d-\w+-\d\d *|-- [A-Z].* --|[+-] \S+ (?:\S+ )?\u203a \S+'
    r"|\[TAILING\] .*|\S+\.log last \d+ lines:|[~:]|(?:lines \d+-\S+ )?\(END\)"
)
OWN_CLOCK = lazy_regex(r"[OGR] (\d\d-\d\d \d\d:\d\d:\d\d)")


class SavedLine(Struct):
    """A line of text, and the first and last line of the file that it came from."""

    text: str
    first: int
    last: int
    replica: str | None = None
    # Whether it is of the same record as the line above, and so stays below it.
    continues: bool = False
    # From a prefix, in ISO 8601, if the log has no clock of its own.
    time: str | None = None


SavedLines = Iterator[SavedLine]
# It adds a note to the list if it cannot restore everything.
Step = Callable[[SavedLines, list[str]], SavedLines]

FieldPath = tuple[str | int, ...]


class FieldValue(NamedTuple):
    """One value of an export."""

    # It starts with the number of the row or document. It is empty for a line outside any.
    path: FieldPath
    value: str
    first: int
    last: int


FieldReader = Callable[[SavedLines, list[str]], Iterator[FieldValue]]


class Sample:
    def __init__(self, lines: list[SavedLine]) -> None:
        self.lines = lines
        self.text = "\n".join(line.text for line in lines)

    @cached_property
    def plain(self) -> list[str]:
        """The first lines that hold the log's text, without their colours."""
        texts = (line.text for line in self.lines[:_STUDIED_LINES])
        filled = [text for text in without_colours("\n".join(texts)).split("\n") if text.strip()]
        is_aside = re.compile(ASIDE).fullmatch
        return list(dropwhile(is_aside, [*dropwhile(is_aside, filled[::-1])][::-1]))

    @cached_property
    def starts(self) -> list[re.Match[str]]:
        """Where the program's own line starts, in each line of `plain` that shows it."""
        starts = list(filter(None, (LINE_START.search(text, 0, _REACH) for text in self.plain)))
        # A tool that keeps a traceback as one record puts no prefix on its frames.
        if (
            sum(start.start() > 2 or start[0][0] != "F" for start in starts) >= _ENOUGH_STARTS
            or "NVRM" in self.text
        ):
            return starts
        found = (
            LINE_START.search(text, 0, _REACH) or re.compile(WEAK_START).search(text, 0, _REACH)
            for text in self.plain
        )
        return list(filter(None, found))


def take_sample(lines: SavedLines) -> Sample:
    taken, size = [], 0
    for line in lines:
        taken.append(line)
        size += len(line.text) + 1
        if size >= SAMPLE_BYTES:
            break
    return Sample(taken)


def looks_logged(text: str) -> bool:
    return bool(LINE_START.search(text) or re.search(_IN_A_LOG, text))


def is_message(texts: list[str]) -> bool:
    """A message may be pasted without its header or its exception's name."""
    text = "\n".join(texts[: PASTE_LINES + 1])
    is_prose = len(texts) <= PASTE_LINES and re.search(
        r"[A-Za-z](?::? [A-Za-z][a-z]+){3}|[a-z]: --\w", text
    )
    return bool(is_prose) and not re.search(r"\dMiB|NVIDIA-SMI|GPU +GI", text)


def starts_bare(text: str) -> bool:
    """Whether a line begins as a program's does, but for an indent."""
    text = text.lstrip()
    return bool(
        LINE_START.match(text) or re.match(r"[\w.]*(?:Error|Exception): |vllm serve ", text)
    )


def is_left_open(text: str) -> bool:
    # A range may open with one kind of bracket and close with another.
    if sum(map(text.count, "([{")) > sum(map(text.count, ")]}")):
        return True
    return (text.count('"') - text.count(' " ') - text.count("'\"'")) % 2 == 1


def each_text(change: Callable[[str], str], note: str | None = None) -> Step:
    """A step that changes every line by itself."""

    def step(lines: SavedLines, notes: list[str]) -> SavedLines:
        if note:
            notes.append(note)
        for line in lines:
            line.text = change(line.text)
            yield line

    return step


def split_record(line: SavedLine) -> SavedLines:
    """The lines of a text that has line feeds in it."""
    texts = line.text.replace("\xa0", " ").removesuffix("\n").split("\n")
    # YAML folds long lines, and then the text's lines are not the file's.
    is_spread = line.last - line.first - len(texts) in (-1, 0)
    for index, text in enumerate(texts):
        first = line.first + index if is_spread else line.first
        last = first if is_spread and index < len(texts) - 1 else line.last
        yield SavedLine(text.rstrip("\r"), first, last, line.replica, line.continues or index > 0)


def kinds_of(texts: Iterable[str]) -> int:
    """How many of the texts differ in more than their numbers and ids."""
    return len({re.sub(rf"{ID}|\d", "", text) for text in texts})


def shared_end(texts: Iterable[str]) -> str:
    return os.path.commonprefix([text[::-1] for text in texts])[::-1]  # noqa: RUF071 (no paths)
