"""Tells a log that is surely as it was printed, so that most logs skip the learning of forms."""

import re
from collections import Counter

_STUDIED_BYTES = 1 << 16
_HEADER = (
    rb"(?:\x1b?\[[\d;]+m)*(?:\([\w =.:-]*\w pid=\d|[A-Z]{4,7}(?: \d|:  )|\[rank|\[?[VIWE]\d\d\d)"
)
# Entities, tags, curly quotes, and the banner in another code page or with its spaces collapsed.
_REPLACED = (
    *(b"&quot;", b"&lt;", b"&gt;", b"&#", b"&amp;", b"&apos;", b"&nbsp;", b"</", b"<br"),
    *(text.encode() for text in ("”", "\u2019", "â", "Γ", "Ô", "█ version")),
)
_LINE_ENDS = tuple(end.encode() for end in (*"│┃║▕▐|¶↵⏎$\\", "^M", "  "))
_MIN_SHARE_WITH_HEADER = 0.55
# A wrap leaves its longest lines closer in length than this.
_MIN_SPREAD = 25


def is_surely_plain(head: bytes) -> bool:
    """False only means that the forms must be tried."""
    text = head[:_STUDIED_BYTES].replace(b"\r\n", b"\n")
    lines = [line for line in text.split(b"\n") if b"\r" not in line]
    headed = re.findall(rb"(?m)^%b.*" % _HEADER, text)
    frames = len(re.findall(rb'\n  File ".*\n    ', text))
    return (
        len(headed) + 2 * frames > len(lines) * _MIN_SHARE_WITH_HEADER > 5
        and not text.startswith((b"[{", b'"', b"{"))
        and not any(sign in head for sign in _REPLACED)
        and not any(
            line.endswith(_LINE_ENDS) or b"\t" in line or "│".encode() in line
            for line in headed[:2]
        )
        and head.count(b'  File "') * 2 >= head.count(b'File "')
        and _is_oldest_first(text)
        and (_is_unwrapped(lines) or _has_only_headed_lines(head))
    )


def _is_oldest_first(text: bytes) -> bool:
    times = re.findall(rb"[OGR] (\d\d-\d\d \d\d:\d\d:\d\d)", text)
    return bool(times) and times[0] < times[len(times) // 2] <= times[-1]


def _has_only_headed_lines(head: bytes) -> bool:
    """The rest of a wrapped line would have no header."""
    return not re.compile(rb"\n(?!%b)" % _HEADER).search(head, 0, head.rfind(b"\n"))


def _is_unwrapped(lines: list[bytes]) -> bool:
    # Other characters have several bytes, or several columns.
    lengths = [len(line) if line.isascii() else 0 for line in lines]
    counts = Counter(filter(None, lengths))
    ranked = sorted(counts, reverse=True)
    if len(ranked) < 5 or ranked[0] - ranked[4] < _MIN_SPREAD or counts[ranked[0]] > 2:
        return False
    # The longest line and the most common lengths are where a wrap would show.
    suspect = {ranked[0], *(length for length, _ in counts.most_common(2))}
    below = [line for length, line in zip(lengths, lines[1:], strict=False) if length in suspect]
    return all(map(re.compile(_HEADER + rb"|  |$").match, below[:200]))
