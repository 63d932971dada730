"""Exports of a log service, notebooks and API responses. The message field is found by content."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, pairwise
from typing import NamedTuple

from msgspec import Struct

from vtrace.read.forms import order
from vtrace.read.forms.fields import field_reader
from vtrace.read.forms.plain import PASTE_LINES
from vtrace.read.forms.sample import (
    LINE_START,
    FieldPath,
    FieldReader,
    FieldValue,
    Sample,
    SavedLine,
    SavedLines,
    Step,
    looks_logged,
    split_record,
)
from vtrace.read.forms.times import read_time
from vtrace.read.json_lines import peel_json

# A path with None for each index that may have any value.
Column = tuple[str | int | None, ...]

_REPLICA_KEY = r"(?i)(?:^|[._@ ])(?:pod|container|host|log_?stream|instance)(?:[._ ]?(?:name|id))?$"
_MESSAGE_KEY = r"(?i)(?:message|msg|text|line|log|content|payload|raw|body(?:html)?|stringvalue)$"
# These describe a pod or a container. They may quote its last lines, but have their own parser.
_DESCRIPTION = r'(?m)^[ -]*"?apiVersion"? ?:|"(?:containerStatuses|OOMKilled)" ?:'
# The body of an error that a client got is a log line itself.
_ANSWER_KEYS = {"error", "detail", "code", "object"}
_LOG_KEYS = ("body", "logs", "stdout", "stderr")
_SENTENCE = 6
_MIN_SHARE_OF_DATA = 0.8
_ONE_TIME = (
    "its few records all have one time, so they may be newest first; "
    "export more of the log if you can"
)


class _ExportRecord(NamedTuple):
    time: tuple[int, bool] | None
    message: SavedLine


class _Export(Struct):
    read: FieldReader
    messages: list[Column]
    # How much of a path names its record.
    depth: int
    time: Column | None = None
    # The messages are vLLM's own JSON logging, whose level and process are in other fields.
    is_json_logging: bool = False

    def __call__(self, lines: SavedLines, notes: list[str]) -> SavedLines:
        for record in _in_order(self.records(self.read(lines, notes)), notes):
            yield from split_record(record.message)

    def records(self, values: Iterable[FieldValue]) -> Iterator[_ExportRecord]:
        names: dict[str, str] = {}
        for _, group in groupby(values, lambda value: value.path[: self.depth]):
            fields = list(group)
            time = None
            for field in fields:
                key = next((part for part in field.path[:-3:-1] if part != 0), None)
                if isinstance(key, str) and re.search(_REPLICA_KEY, key):
                    names[key] = field.value
                elif self.time and _is_in(field.path, self.time):
                    time = read_time(field.value)
            replica = "/".join(dict.fromkeys(filter(None, names.values()))) or None
            for field in fields:
                if not field.path or any(_is_in(field.path, each) for each in self.messages):
                    text = _as_json(field, fields) if self.is_json_logging else field.value
                    yield _ExportRecord(time, SavedLine(text, field.first, field.last, replica))


def learn_export(sample: Sample) -> Step | None:
    read = field_reader(sample)
    if read is None or _is_envelope(sample) or re.search(_DESCRIPTION, sample.text):
        return None
    values = [value for value in read(iter(sample.lines), []) if value.path]
    by_column: dict[Column, list[FieldValue]] = defaultdict(list)
    for value in values:
        by_column[_column_of(value.path)].append(value)
    is_answer = any(_ANSWER_KEYS.intersection(column[:3]) for column in by_column)
    is_answer |= any(v.path[-1] == "type" and v.value.endswith("Error") for v in values)
    if is_answer and not any(LINE_START.search(value.value) for value in values):
        return None
    logging = [(*c[:-1], "message") for c in by_column if c[-1] == "levelname"]
    logging = [c for c in logging if c in by_column and not _are_whole_lines(by_column[c])]
    messages = logging or list(_message_columns(by_column)) or _most_like_a_message(by_column)
    if not messages:
        return None
    depth = _depth_of(messages[0], values)
    return _Export(read, messages, depth, _time_column(values, messages[0], depth), bool(logging))


def _is_envelope(sample: Sample) -> bool:
    """The scan opens JSON lines of the kinds that it knows, and much faster."""
    texts = [text for text in sample.plain[:50] if text.startswith("{")]
    layers = [(layer, text) for text in texts if (layer := peel_json(text))]
    # A shipper's record may look like Python's, but its message has a header already.
    shipped = sum(
        layer.key in ("message", "msg")
        and bool(LINE_START.search(json.loads(text, strict=False)[layer.key], 0, 200))
        for layer, text in layers
    )
    return len(layers) * 2 > len(texts) and shipped * 5 <= len(layers)


def _are_whole_lines(values: list[FieldValue]) -> bool:
    return sum(bool(LINE_START.search(value.value, 0, 200)) for value in values) * 5 > len(values)


def _column_of(path: FieldPath) -> Column:
    return tuple(None if isinstance(part, int) else part for part in path)


def _depth_of(column: Column, values: list[FieldValue]) -> int:
    """Elasticsearch puts each value in an array of its own, which is no list of records."""
    is_boxed = column[-1] is None and None in column[1:-1]
    is_boxed = is_boxed and not any(v.path[-1] for v in values if _is_in(v.path, column))
    return max(place for place in range(len(column) - is_boxed) if column[place] is None) + 1


def _is_in(path: FieldPath, column: Column) -> bool:
    if len(path) != len(column) or (column[-1] is not None and path[-1] != column[-1]):
        return False
    return all(part is None or part == own for part, own in zip(column, path, strict=True))


def _message_columns(by_column: dict[Column, list[FieldValue]]) -> Iterator[Column]:
    """The field with the most log lines, and any other that is not a copy of it."""
    logged = {
        column: [line for v in values for line in v.value.split("\n") if _is_logged(line)]
        for column, values in by_column.items()
    }
    # Of two copies, a raw one has more around the message, and a shortened one differs less.
    ranked = sorted(
        logged, key=lambda c: (-len(logged[c]), -len(set(logged[c])), len("".join(logged[c])))
    )
    taken: set[FieldPath] = set()
    seen = ""
    for column in ranked:
        values, lines = by_column[column], logged[column]
        if not lines:
            return
        depth = _depth_of(column, values)
        shares_records = any(value.path[:depth] in taken for value in values)
        if not shares_records and sum(line[:80] in seen for line in lines[:50]) < len(lines[:50]):
            taken |= {value.path[:depth] for value in values}
            seen += "\n".join(lines)
            yield _narrowed(column, values)


def _is_logged(line: str) -> bool:
    """A level or a status may be the word alone."""
    return looks_logged(line[:600]) and line != "Error"


def _most_like_a_message(by_column: dict[Column, list[FieldValue]]) -> list[Column]:
    """For a few lines, of which none shows that it is from a log."""
    has_times = any(read_time(value.value) for values in by_column.values() for value in values[:3])
    # A notebook has an array of lines under the name.
    named = [c for c in by_column if re.search(_MESSAGE_KEY, str(c[-1] or c[-2:][0]))]
    if fenced := [c for c in named if any("```" in value.value for value in by_column[c])]:
        return fenced[:1]
    words = {
        c: max(len(value.value.split()) for value in values) for c, values in by_column.items()
    }
    if has_times and named:
        return [max(named, key=words.__getitem__)]
    worded = [
        c
        for c in words
        if words[c] >= _SENTENCE
        and (has_times or (c in named and len(c) > 2) or c[-1] in _LOG_KEYS)
    ]
    return [_narrowed(c, by_column[c]) for c in sorted(worded, key=words.__getitem__)[-1:]]


def _narrowed(column: Column, values: list[FieldValue]) -> Column:
    """In a row that is an array, as Loki's [time, line] is, only one place holds the message."""
    narrowed = list(column)
    logged = [value.path for value in values if looks_logged(value.value[:600])]
    logged = logged or [value.path for value in values if len(value.value.split()) >= _SENTENCE]
    for place in range(1, len(column)):
        if column[place] is None and len(indexes := {path[place] for path in logged}) == 1:
            others = [value.value for value in values if value.path[place] not in indexes]
            data = sum(bool(text) and (" " not in text or bool(read_time(text))) for text in others)
            if any(map(read_time, others)) and data >= len(others) * _MIN_SHARE_OF_DATA:
                narrowed[place] = indexes.pop()
    return tuple(narrowed)


def _time_column(values: list[FieldValue], message: Column, depth: int) -> Column | None:
    """Of the fields that give every record a time, the most exact."""
    times: dict[Column, list[object]] = defaultdict(list)
    count = 0
    for value in values:
        count += _is_in(value.path, message)
        if len(value.path) > depth and _is_in(value.path[:depth], message[:depth]):
            times[(*message[:depth], *value.path[depth:])].append(read_time(value.value))
    columns = [c for c, seen in times.items() if all(seen) and len(seen) >= count - 1]
    # The time at which a service received a line says less about the order.
    late = r"(?i)ingest|receive|observed|index|updated|closed"
    return max(
        columns, key=lambda c: (not re.search(late, str(c)), len(set(times[c]))), default=None
    )


def _as_json(message: FieldValue, fields: list[FieldValue]) -> str:
    beside = {f.path[-1]: f.value for f in fields if f.path and f.path[:-1] == message.path[:-1]}
    return json.dumps(beside) if beside else message.value


def _in_order(records: Iterator[_ExportRecord], notes: list[str]) -> Iterable[_ExportRecord]:
    held, size = [], 0
    for record in records:
        held.append(record)
        size += len(record.message.text) + 1
        if size > order.MAX_REVERSED_BYTES:
            break
    times = [record.time for record in held if record.time]
    backwards = sum(above > below for above, below in pairwise(times))
    is_tie = len(set(times)) == 1 and len(held) <= PASTE_LINES
    texts = [record.message.text for record in held] if is_tie else []
    forwards = sum(above < below for above, below in pairwise(times))
    if backwards > forwards or order.raises_first(texts):
        if size > order.MAX_REVERSED_BYTES:
            notes.append(order.newest_part_note())
        return _with_ties_in_order(_by_time(held[::-1]))
    if len(texts) > 1 and not order.shows_order(texts):
        notes.append(_ONE_TIME)
    return chain(_by_time(held) if backwards else held, records)


def _by_time(records: list[_ExportRecord]) -> list[_ExportRecord]:
    """Also merges streams, such as stdout and stderr, that the export lists one after the other."""
    if all(record.time and record.time[1] for record in records):
        records.sort(key=lambda record: record.time or ())
    return records


def _with_ties_in_order(records: list[_ExportRecord]) -> list[_ExportRecord]:
    ties = [list(group) for _, group in groupby(records, lambda record: record.time)]
    # A tool that sorts newest first may leave lines of the same time oldest first.
    votes = [order.traceback_votes(r.message.text for r in tie) for tie in ties if len(tie) > 1]
    is_all_reversed = order.runs_backwards(record.message.text for record in records[:5000])
    if sum(backwards - forwards for forwards, backwards in votes) > 0 and not is_all_reversed:
        return [record for tie in ties for record in reversed(tie)]
    return records
