"""logcli and `journalctl --reverse` print the newest line first."""

import re
from itertools import pairwise

from vtrace.read.streams import Chunks

MAX_REVERSED_BYTES = 32 << 20
_SAMPLE_BYTES = 1 << 16
_STAMP = re.compile(
    rb'^(?:\{(?=[^\n]*"(?:line|MESSAGE)" ?:)[^\n]*"(?:timestamp|ts|__REALTIME_TIMESTAMP)" ?: ?"'
    rb"|(?=\S+ +\{(?:\w+=|\})))([\dT:-]{10,20})(\.\d+)?",
    re.MULTILINE,
)


def is_newest_first(head: bytes) -> bool:
    if not (head.startswith(b"{") or head[:4].isdigit()):
        return False
    sample = head[:_SAMPLE_BYTES]
    lines = (line for line in sample.split(b"\n")[:200] if len(line) < 4096)
    stamps = [found.groups(b"") for line in lines if (found := _STAMP.match(line))]
    backwards = sum(earlier > later for earlier, later in pairwise(stamps))
    forwards = sum(earlier < later for earlier, later in pairwise(stamps))
    return backwards > 4 * forwards


def oldest_first(chunks: Chunks, notes: list[str]) -> Chunks:
    held = bytearray()
    for chunk in chunks:
        held += chunk
        if len(held) > MAX_REVERSED_BYTES:
            del held[held.rfind(b"\n", 0, MAX_REVERSED_BYTES) + 1 :]
            notes.append(
                f"the newest line is first, and only the newest {MAX_REVERSED_BYTES >> 20} MiB "
                "were read; export it oldest first (logcli --forward)"
            )
            break
    end = len(held) - held.endswith(b"\n")
    while end >= 0:
        start = held.rfind(b"\n", 0, max(0, end - _SAMPLE_BYTES)) + 1
        yield b"\n".join(reversed(held[start:end].split(b"\n"))) + b"\n"
        end = start - 1
