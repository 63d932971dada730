"""Reads JSON, CSV and logfmt as one thing: a stream of values, each with its path and its line."""

import csv
import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from vtrace.read.forms.sample import Sample, SavedLine, SavedLines, looks_logged

FieldPath = tuple[str | int, ...]

_JSON_START = r'\s*(?:\[\s*(?:\[\s*)*(?:[{"]|$)|\{\s*(?:"|$)|"(?=.*\\n))'
_JSON_TOKEN = r'("(?:[^"\\]++|\\.)*+)("?)(\s*:)?|[\[\]{},]|-?\d[\d.eE+-]*'
_PAIR = r'([\w.@-]+)=("(?:[^"\\]++|\\.)*+"|\S*)'
_MAX_TITLE_LINES = 5
_MAX_DEPTH = 100
_MAX_CELL = 16 << 20
# The csv module refuses a carriage return outside quotes.
_RETURN = "\ue00d"


class FieldValue(NamedTuple):
    # It starts with the number of the row or document. It is empty for a line outside any.
    path: FieldPath
    value: str
    first: int
    last: int


FieldReader = Callable[[SavedLines, list[str]], Iterator[FieldValue]]


def field_reader(sample: Sample) -> FieldReader | None:
    for text in sample.plain[:_MAX_TITLE_LINES]:
        if re.match(_JSON_START, text) and not re.match(r'".*",|".*"[;\t]', text):
            return _json_values
        if re.match(rf"(?:{_PAIR} ){{2}}", text + " ") and '="' in text:
            return _logfmt_values
        if looks_logged(text[:400]):
            break
    return _table_reader(sample)


def _json_values(lines: SavedLines, notes: list[str]) -> Iterator[FieldValue]:
    """Not json.loads, which gives no line numbers, holds everything, and refuses a cut file."""
    path: list[str | int] = [0]
    tokens, is_cut = re.compile(_JSON_TOKEN).finditer, False
    for line in lines:
        if len(path) > 1 and line.text.startswith('{"') and isinstance(path[-1], str):
            del path[1:]
        if len(path) == 1:
            path[0] = line.first
            if not re.match(_JSON_START, line.text):
                yield FieldValue((), line.text, line.first, line.last)
                continue
        for token in tokens(line.text):
            if token[3]:
                path[-1] = token[1][1:] if len(path) > 1 else path[-1]
            elif token[1] or token[0] not in "[]{},":
                is_cut |= bool(token[1]) and not token[2]
                value = _string(token[1], is_whole=bool(token[2])) if token[1] else token[0]
                yield FieldValue(tuple(path[:_MAX_DEPTH]), value, line.first, line.last)
            else:
                _follow(path, token[0])
    if is_cut or len(path) > 1:
        notes.append("the JSON is cut short; it was read up to there")


def _follow(path: list[str | int], mark: str) -> None:
    if mark in "[{":
        path.append(0 if mark == "[" else "")
        return
    if mark != "," and len(path) > 1:
        path.pop()
    if (mark == "," or len(path) == 1) and isinstance(path[-1], int):
        path[-1] += 1


def _string(opened: str, *, is_whole: bool = True) -> str:
    """The value of a JSON string that is given without its closing quote."""
    if not is_whole:
        # A number at the cut may have lost digits.
        opened = re.sub(r"(?:\\u\w{0,3}|[\d.,]{1,40})$", "", opened)
    if "\\" not in opened:
        return opened[1:]
    try:
        return str(json.loads(opened + '"', strict=False)).encode(errors="replace").decode()
    except ValueError:
        return opened[1:]


def _logfmt_values(lines: SavedLines, notes: list[str]) -> Iterator[FieldValue]:
    for row, line in enumerate(lines):
        if not re.match(_PAIR, line.text):
            yield FieldValue((), line.text, line.first, line.last)
            continue
        for key, value in re.findall(_PAIR, line.text):
            text = _string(value[:-1]) if value.startswith('"') else value
            yield FieldValue((row, key), text, line.first, line.last)


def _table_reader(sample: Sample) -> FieldReader | None:
    opening = sample.plain[:_MAX_TITLE_LINES]
    is_quoted = sum(text.startswith('"') for text in sample.plain[:50]) * 5 > len(sample.plain[:50])
    if not opening or (
        sample.starts
        and sample.starts[0].start() == 0
        and not is_quoted
        and looks_logged(opening[0])
        and ',"' not in opening[0]
    ):
        return None
    for delimiter in ",;\t|":
        if not any(delimiter in text for text in opening):
            continue
        rows = [cells for cells, _, _ in islice(_rows(iter(sample.lines), delimiter, []), 200)]
        width, count = (
            Counter(map(len, filter(None, rows))).most_common(1)[0] if any(rows) else (0, 0)
        )
        top = next((n for n, cells in enumerate(rows) if len(cells) == width), 0)
        has_header = width > 1 and all(
            re.fullmatch(r"\s*(?:[^\W\d]|[@_])[\w@.:/() -]{0,60}|\s*", c) for c in rows[top]
        )
        has_quotes = f'{delimiter}"' in sample.text and re.search(
            rf'(?m)"(?:{re.escape(delimiter)}|$)', sample.text
        )
        is_even = count >= (len(list(filter(None, rows[top:]))) - 1) * 0.9 and count > 1
        if (
            width > 1
            and is_even
            and (has_header or (has_quotes and _quotes_cells(sample, delimiter)))
        ):
            names = [name.strip() for name in rows[top]] if has_header else [""] * width
            return partial(_table_values, delimiter, names, top + has_header)
    if is_quoted or (len(opening) > 1 and opening[0].isidentifier() and _quotes_cells(sample, ",")):
        return partial(_table_values, ",", [""], int(opening[0].strip('"').isidentifier()))
    return None


def _quotes_cells(sample: Sample, delimiter: str) -> bool:
    cell = re.compile(rf'(?:^|{re.escape(delimiter)})"')
    return any(cell.search(start.string, 0, start.start()) for start in sample.starts)


def _rows(
    lines: SavedLines, delimiter: str, notes: list[str]
) -> Iterator[tuple[list[str], int, int]]:
    read: list[SavedLine] = []

    def texts() -> Iterator[str]:
        for line in lines:
            read.append(line)
            yield line.text.replace("\r", _RETURN) + "\n"

    csv.field_size_limit(max(_MAX_CELL, csv.field_size_limit()))
    try:
        for cells in csv.reader(texts(), delimiter=delimiter):
            yield cells, read[0].first, read[-1].last
            read.clear()
    except csv.Error:
        notes.append(f"the CSV row at line {read[0].first} has no end; it was read up to there")


def _table_values(
    delimiter: str, names: list[str], skipped: int, lines: SavedLines, notes: list[str]
) -> Iterator[FieldValue]:
    for row, (cells, first, last) in enumerate(
        islice(_rows(lines, delimiter, notes), skipped, None)
    ):
        if len(cells) > len(names):
            # An unquoted message holds the delimiter. It starts in the first cell with a sentence.
            surplus = len(cells) - len(names)
            at = next(
                (n for n, c in enumerate(cells[: len(names)]) if looks_logged(c)), len(names) - 1
            )
            cells[at : at + surplus + 1] = [delimiter.join(cells[at : at + surplus + 1])]
        for column, (name, cell) in enumerate(zip(names, cells, strict=False)):
            text = cell.removeprefix(" ").rstrip(" ") if delimiter == "|" else cell
            yield FieldValue((row, f"{column}", name), text.replace(_RETURN, "\r"), first, last)
