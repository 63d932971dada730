"""One physical line to the lines that a program printed."""

import re

from vtrace.model.records import Line

# Pasted logs spell the escape as `^[` or `␛`, or lose it.
_COLOUR = re.compile(
    r"(?:\x1b|\^\[|␛|\\x1b|\\033|\\u001b|#033)\[[0-9;?]*[A-Za-z]|\[\d{1,2}(?:;\d{1,3})*m"
)
_TIMESTAMP = re.compile(r"\[?\d{4}-(\d\d-\d\d)T(\d\d:\d\d:\d\d)[\d.]*(?:Z|[+-]\d\d:?\d\d)\]? ")


def decode(raw: bytes, number: int) -> list[Line]:
    text = raw.decode(errors="replace").replace("\0", "").rstrip("\r")
    if "[" in text:
        text = _COLOUR.sub("", text)
    time = None
    if stamp := _TIMESTAMP.match(text):
        time, text = f"{stamp[1]} {stamp[2]}", text[stamp.end() :]
    return [Line(number, part, None, time) for part in text.split("\r")]
