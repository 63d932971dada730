"""Reads CSV and its relatives as a stream of values."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

from vtrace.read.forms.sample import (
    FieldReader,
    FieldValue,
    Sample,
    SavedLine,
    SavedLines,
    looks_logged,
)
from vtrace.read.forms.times import read_time

_DELIMITERS = ",;\t|"
_COLUMN_NAME = r'(?:[^\W\d]|[@_#])(?:[\w@.:/() -]|\."[^"]+"){0,100}(?:\[[\w +:-]{1,30}\])?'
# A sentence with a comma in it is no header.
_OF_PROSE = r" \w+\.\s*$|(?:\w+ ){5}\w"
_RULE_OR_FOOT = r"[ :+-]*|\(\d+ rows?\)"
_STUDIED_ROWS = 200
_MAX_CELL = 16 << 20
# The csv module refuses a carriage return outside quotes.
_RETURN = "\ue00d"


class _TableRow(NamedTuple):
    cells: list[str]
    first: int
    last: int


def table_reader(sample: Sample) -> FieldReader | None:
    # A message may have more commas than its row has delimiters, but the header has none.
    header = re.sub(r'"[^"]*"', "", sample.plain[0])
    for delimiter in sorted(_DELIMITERS, key=lambda mark: mark not in header):
        if any(delimiter in text for text in sample.plain[:8]) and (
            read := _with(delimiter, sample)
        ):
            return read
    # With one column there is no delimiter, but lines that hold a comma or a quote are quoted.
    opening = sample.plain[:50]
    quoted = sum(bool(re.fullmatch(r'"(?:[^"]|"")*"', text)) for text in opening)
    has_header = opening[0].strip('"').lstrip("@").isidentifier()
    if quoted * 2 > len(opening) or (has_header and _quotes_lines(sample, ",")):
        return partial(_values, ",", [""], int(has_header))
    return None


def _with(delimiter: str, sample: Sample) -> FieldReader | None:
    rows = [row.cells for row in islice(_rows(iter(sample.lines), delimiter, []), _STUDIED_ROWS)]
    rows = [
        [] if re.fullmatch(_RULE_OR_FOOT, "".join(cells)) and len(cells) == 1 else cells
        for cells in rows
    ]
    # Excel names its delimiter above the header.
    rows[0] = [] if re.fullmatch("sep=.", sample.plain[0]) else rows[0]
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return None
    width, count = widths.most_common(1)[0]
    top = next(index for index, cells in enumerate(rows) if len(cells) == width)
    title, body = rows[:top], list(filter(None, rows[top:]))
    # The sample's last row may be cut, and an unquoted message may hold the delimiter.
    fitting = count if delimiter == "," else sum(len(cells) >= width for cells in body)
    if fitting < max(len(body) * 0.9 - 1, len(body) / 2) or any(
        looks_logged(" ".join(c)) for c in title
    ):
        return None
    names = [name.strip() for name in rows[top]]
    named = list(filter(None, names))
    if (
        # pandas gives its column of row numbers no name.
        (len(named) > 1 or (named and names[0] == "" and delimiter == ","))
        and count > 1
        and all(re.fullmatch(_COLUMN_NAME, name) for name in named)
        and not looks_logged(" ".join(named))
        and not re.search(_OF_PROSE, delimiter.join(rows[top]))
    ):
        return partial(_values, delimiter, names, top + 1)
    has_times = delimiter in ",;" and width > 2 and all(read_time(cells[0]) for cells in body)
    # Python's logging has a comma before the milliseconds.
    has_times = has_times and not all(re.match(r"\d{3}\W", cells[1]) for cells in body if cells[1:])
    if has_times or (count > 1 and _quotes_lines(sample, delimiter)):
        return partial(_values, delimiter, [""] * width, top)
    return None


def _quotes_lines(sample: Sample, delimiter: str) -> bool:
    cell = re.compile(rf'(?:^|{re.escape(delimiter)})"')
    return any(cell.search(start.string, 0, start.start()) for start in sample.starts)


def _rows(lines: SavedLines, delimiter: str, notes: list[str]) -> Iterator[_TableRow]:
    read: list[SavedLine] = []

    def texts() -> Iterator[str]:
        for line in lines:
            read.append(line)
            yield line.text.replace("\r", _RETURN) + "\n"

    csv.field_size_limit(max(_MAX_CELL, csv.field_size_limit()))
    try:
        for cells in csv.reader(texts(), delimiter=delimiter):
            yield _TableRow(cells, read[0].first, read[-1].last)
            read.clear()
    except csv.Error:
        notes.append(f"the CSV row at line {read[0].first} has no end; it was read up to there")


def _values(
    delimiter: str, names: list[str], skipped: int, lines: SavedLines, notes: list[str]
) -> Iterator[FieldValue]:
    rows = islice(_rows(lines, delimiter, notes), skipped, None)
    for row, (cells, first, last) in enumerate(rows):
        if delimiter == "|" and re.fullmatch(_RULE_OR_FOOT, "".join(cells)):
            continue
        if (surplus := len(cells) - len(names)) > 0:
            logged = (index for index in range(len(names)) if looks_logged(cells[index]))
            at = next(logged, max(range(len(names)), key=lambda index: len(cells[index])))
            cells[at : at + surplus + 1] = [delimiter.join(cells[at : at + surplus + 1])]
        for column, (name, cell) in enumerate(zip(names, cells, strict=False)):
            text = cell.removeprefix(" ").rstrip(" ") if delimiter == "|" else cell
            yield FieldValue((row, f"{column}", name), text.replace(_RETURN, "\r"), first, last)
