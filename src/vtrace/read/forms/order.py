"""Log viewers and `journalctl --reverse` put the newest line first."""

import re
from collections.abc import Iterable
from itertools import chain, dropwhile, pairwise, starmap

from vtrace.model.regexes import lazy_regex
from vtrace.read.forms.plain import PASTE_LINES
from vtrace.read.forms.sample import (
    DOTTED_CLASS,
    LINE_START,
    MAX_TITLE_LINES,
    OWN_CLOCK,
    Sample,
    SavedLine,
    SavedLines,
    Step,
)
from vtrace.read.forms.seams import is_in_word
from vtrace.read.lines import without_colours

MAX_REVERSED_BYTES = 32 << 20
_CLOCK = lazy_regex(r"(\d?\d):(\d\d:\d\d)([.,]\d+)?")
# Seconds since 1970 or since boot at the start of a line, or the time field of an envelope.
_COUNTED = (
    r"\[? *(\d{10,19}|\d+(?=\.\d{6}\]))(\.\d+)?"
    r'|\{.*"(?:timestamp|ts|time|__REALTIME_TIMESTAMP)" ?: ?"?([\dT:-]{10,19})(\.\d+)?'
)
# F is a frame.
_SIGNS = {
    "T": "Traceback (",
    "^": "^^",
    "R": "    raise ",
    "E": "Error: ",
    "V": "█  version",
    "M": "█  model",
    "W": "Waiting for application s",
    "C": "  Application s",
}
_ENOUGH_VOTES = 3
_SHORT_LOG = 400
_STAMPED = r"(?:\S{0,6} |\w{0,5}?|\w+\t|\[)(?P<stamp>[\d :.,/T-]{8})"
_STAMPED_LINES = 200
_RAISED = rf"\wError(?:: |$)|{DOTTED_CLASS}: "
_COMMAND = r"(?:^|[+$:] )(?:\w+=\S* )*(?:vllm serve [\w./-]|python3? -m vllm)"
_MIN_SHARE_WITH_TIME = 0.5
_MAX_WHOLE_FIELDS = 3


def learn_order(sample: Sample) -> Step | None:
    if is_newest_first(sample):
        return oldest_first
    texts = sample.plain
    if len(texts) >= PASTE_LINES:
        return None
    forwards, backwards = _clock_votes(map(_time_of, texts))
    # The clock of one process does not run back.
    is_one_process = len({*re.findall(r"pid=\d+", sample.text)}) <= 1
    is_backwards = is_one_process and backwards and runs_backwards(texts)
    is_in_order = forwards or traceback_votes(texts)[0] or _ends_with_error(texts)
    is_likely = (is_backwards and not is_in_order) or (raises_first(texts) and not forwards)
    return _likely_oldest_first if is_likely else None


def _likely_oldest_first(lines: SavedLines, notes: list[str]) -> SavedLines:
    notes.append("its lines seem to be newest first, so they were read from the last to the first")
    return oldest_first(lines, notes)


def learn_stamped_order(sample: Sample) -> Step | None:
    """The order may show only in a tool's clock, which goes with the prefix."""
    texts = list(dropwhile(lambda text: not _stamp_of(text), sample.plain[:_STAMPED_LINES]))
    times = list(map(_stamp_of, texts))
    # The later lines of a record have no time, and stay below its first.
    later = [text for text, time in zip(texts, times, strict=True) if not time]
    if len(sample.plain[:_STAMPED_LINES]) - len(texts) > MAX_TITLE_LINES:
        return None
    if later and not all(text.startswith((" ", "\t")) for text in later):
        return None
    forwards, backwards = _clock_votes(times)
    in_order, turned = traceback_votes(texts)
    if forwards or (turned > in_order if later else in_order):
        return None
    is_turned = backwards or (not later and raises_first(texts) and len(texts) <= PASTE_LINES)
    return _stamped_oldest_first if is_turned else None


def _stamped_oldest_first(lines: SavedLines, notes: list[str]) -> SavedLines:
    """A title stays on top, and a line with no time below the one above it."""
    for line in lines:
        if _stamp_of(without_colours(line.text)):
            yield from _turned(map(_marked, chain([line], lines)), notes, always_by_record=True)
        else:
            yield line


def _marked(line: SavedLine) -> SavedLine:
    line.continues = not _stamp_of(without_colours(line.text))
    return line


def _stamp_of(text: str) -> tuple[str, str | None] | None:
    start = LINE_START.search(text, 0, 200)
    before = text[: start.start() if start else 200]
    found = re.match(_STAMPED, before)
    return _time_of(before[found.start("stamp") :]) if found else None


def raises_first(texts: list[str]) -> bool:
    """Python prints an exception below its frames, and a frame's code below the frame."""
    frames = [row for row, text in enumerate(texts) if "File " in text and ", line " in text]
    raised = [row for row, text in enumerate(texts) if re.search(_RAISED, text)]
    if not (frames and raised) or raised[-1] > frames[0] or _has(_COMMAND, texts[: raised[0]]):
        return False
    # Only a line of code and its marks stand between them, and one process prints both.
    processes = {tuple(re.findall(r"pid=\d+", texts[row][:200])) for row in (raised[-1], frames[0])}
    if frames[0] - raised[-1] > 4 or len(processes - {()}) > 1:
        return False
    below = texts[frames[-1] + 1 : frames[-1] + 2]
    is_code_below = _has(r"(?:^|[\])] ) {4}(?!--)\S", below)
    return "Traceback" not in texts[frames[0] - 1] and not is_code_below


def is_newest_first(sample: Sample) -> bool:
    # The lines of one record are in order either way.
    by_record = _has_records(sample.lines)
    texts = [line.text for line in sample.lines if not (by_record and line.continues)]
    forwards, backwards = traceback_votes(texts)
    if forwards > backwards:
        return False
    # A refused launch has no times to go by, but a shell prints the command first.
    if (
        len(texts) > 1
        and _has(_COMMAND, texts[-3:])
        and _has(r": error: |Error\b|ERROR|Value error, |^ *--\w.* \\$", texts[:-1])
        and not _has(_COMMAND, texts[:-1][:2])
        and not runs_backwards(reversed(texts))
        and not any(starmap(is_in_word, pairwise(texts[:PASTE_LINES])))
    ):
        return True
    refusals = [row for row, text in enumerate(texts[:_SHORT_LOG]) if ": error: " in text]
    if len(refusals) == 1 and (row := refusals[0]) <= MAX_TITLE_LINES and len(texts) < _SHORT_LOG:
        is_usage_below = _has("usage: ", texts[row + 1 :]) and not _has("usage: ", texts[:row])
        if is_usage_below and not any(map(LINE_START.search, texts[:row])):
            return True
    if len(texts) < PASTE_LINES and _is_reversed_paste(texts, backwards):
        return True
    # The log's own clock counts before a tool's.
    own = _own_clock_votes(texts)
    if sum(own) < _ENOUGH_VOTES:
        times = list(filter(None, map(_time_of, texts)))
        if not sample.starts and len(times) < len(texts) * _MIN_SHARE_WITH_TIME:
            return False
        own = _clock_votes(times)
    forwards, backwards = forwards + own[0], 2 * backwards + own[1]
    return backwards >= 2 and backwards > 2 * forwards


def _is_reversed_paste(texts: list[str], reversed_frames: int) -> bool:
    """In a few lines one vote must do, if no clock speaks against it."""
    forwards, backwards = _clock_votes(map(_time_of, texts))
    # A tool's clock is on every line, and the clocks of several processes may disagree.
    is_stamped = all(re.match(f"{_STAMPED}|{_COUNTED}", text[:4096]) for text in texts[-2:])
    is_stamped = is_stamped or backwards > 1
    if forwards or _ends_with_error(texts):
        return False
    return bool(reversed_frames or (backwards and is_stamped))


def _ends_with_error(texts: list[str]) -> bool:
    """Whether an exception follows a frame at once, as it does in Python's order alone."""
    return any(
        "File " in above
        and ", line " in above
        and re.search(_RAISED, below)
        and "File " not in below
        for above, below in pairwise(texts)
    )


def shows_order(texts: list[str]) -> bool:
    """Whether a traceback or the log's own clock tells which line came first."""
    return any(_own_clock_votes(texts)) or any(traceback_votes(texts)) or _ends_with_error(texts)


def runs_backwards(texts: Iterable[str]) -> bool:
    """Whether the log's own clock does."""
    forwards, backwards = _own_clock_votes(texts)
    return backwards > 2 * forwards


def is_disordered(texts: list[str]) -> bool:
    """Processes print late, and so turn the clock back now and then, but not this often."""
    forwards, backwards = _own_clock_votes(texts)
    return backwards >= _ENOUGH_VOTES and backwards * 4 > forwards * 3


def _own_clock_votes(texts: Iterable[str]) -> tuple[int, int]:
    return _clock_votes(found and (found[1], None) for found in map(OWN_CLOCK.search, texts))


def _clock_votes(times: Iterable[tuple[str, str | None] | None]) -> tuple[int, int]:
    forwards = backwards = 0
    for (earlier, fraction), (later, next_fraction) in pairwise(filter(None, times)):
        if earlier == later and fraction and next_fraction:
            earlier, later = fraction[1:], next_fraction[1:]
        # A clock starts again at midnight, or at one o'clock.
        elif {earlier[:3], later[:3]} in ({"23:", "00:"}, {"12:", "01:"}):
            earlier, later = later, earlier
        forwards += earlier < later
        backwards += earlier > later
    return forwards, backwards


def traceback_votes(texts: Iterable[str]) -> tuple[int, int]:
    """How many pairs of lines are as Python, vLLM and uvicorn print them, and how many reversed."""
    kinds = "".join(map(_kind_of, texts))
    return (
        sum(map(kinds.count, ("TF", "^F", "^E", "RE", "VM", "WC"))),
        len(re.findall(r"(?=FT(?!F)|F\^|E\^|ER|MV|CW)", kinds)),
    )


def _kind_of(text: str) -> str:
    if ", line " in text and "File " in text:
        return "F"
    for kind, sign in _SIGNS.items():
        if sign in text:
            return kind
    return "."


def newest_part_note() -> str:
    return (
        f"the newest line is first, and only the newest {MAX_REVERSED_BYTES >> 20} MiB "
        "were read; export it oldest first (logcli --forward)"
    )


def _has(pattern: str, texts: list[str]) -> bool:
    return any(re.search(pattern, text) for text in texts)


def _has_records(lines: list[SavedLine]) -> bool:
    """False for a whole log in one or two fields, such as an issue's title and body."""
    return sum(not line.continues for line in lines) > _MAX_WHOLE_FIELDS


def _time_of(text: str) -> tuple[str, str | None] | None:
    if text[:1] in "{[0123456789" and (counted := re.match(_COUNTED, text[:4096])):
        return (counted[1] or counted[3]).zfill(20), counted[2] or counted[4]
    # A progress bar counts the time that is left.
    clock = _CLOCK.search(text[:200].partition("%|")[0])
    return clock and (f"{clock[1]:0>2}:{clock[2]}", clock[3])


def oldest_first(lines: SavedLines, notes: list[str]) -> SavedLines:
    return _turned(lines, notes, always_by_record=False)


def _turned(lines: SavedLines, notes: list[str], *, always_by_record: bool) -> SavedLines:
    held: list[SavedLine] = []
    size = 0
    for line in lines:
        size += len(line.text) + 1
        if size > MAX_REVERSED_BYTES:
            notes.append(newest_part_note())
            break
        held.append(line)
    by_record = always_by_record or _has_records(held)
    record: list[SavedLine] = []
    while held:
        record.append(held.pop())
        if not (by_record and record[-1].continues and held):
            yield from reversed(record)
            record = []
