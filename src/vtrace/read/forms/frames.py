"""What stands to the right of every line: a pane's border, another pane, or padding."""

import re
from collections import Counter

from vtrace.read.forms.sample import Sample, Step, each_text, kinds_of
from vtrace.read.lines import without_colours

_BORDER = r"[│┃║▕▐|]"
# Borders, scroll bars, and the marks that `cat -A` and editors show for a line end.
_LINE_END = r"(?:[│┃║▕▐|¶↵⏎$]|\^M)[│┃║▕▐█░▒▲▼$]* *$"
_SHARE = 0.8
_MIN_LINES = 3


def learn_frame(sample: Sample) -> Step | None:
    starts = sample.starts[:100]
    if (
        starts
        and len(sample.plain) > 1
        and all(re.search(_LINE_END, text[-8:]) for text in sample.plain[:20])
        and len(starts) < _MIN_LINES
    ):
        return each_text(_without_end)
    needed = max(_MIN_LINES, len(starts) * _SHARE)
    columns = Counter(
        start.end() + border.start()
        for start in starts
        for border in re.finditer(_BORDER, start.string[start.end() : start.end() + 1000])
    )
    texts = [start.string for start in starts]
    shared = [column for column, count in columns.items() if count >= needed]
    # Progress bars also line up.
    if shared and sum("%|" in text for text in texts) < needed:
        return each_text(lambda text: _left_of(without_colours(text), min(shared)))
    if sum(bool(re.search(_LINE_END, text[-8:])) for text in texts) >= needed:
        return each_text(lambda text: _without_end(without_colours(text)))
    if sum(text.endswith("  ") for text in texts) * 4 > len(texts) and kinds_of(texts) > 1:
        padded = Counter(map(len, texts)).most_common(1)[0][1] >= needed
        return each_text(str.rstrip) if padded else None
    return None


def _left_of(text: str, column: int) -> str:
    # A wide character takes two columns.
    for place in range(column, max(column - 1 - (0 if text.isascii() else 40), -1), -1):
        if re.match(_BORDER, text[place : place + 1]):
            return text[:place].rstrip()
    return _without_end(text)


def _without_end(text: str) -> str:
    found = re.compile(_LINE_END).search(text, max(0, len(text) - 8))
    return text[: found.start()].rstrip() if found else text
