"""The words of a message that stay the same from one occurrence to the next."""

import re

STABLE_LENGTH = 240
_VARYING = re.compile(
    r"""
      0x[0-9a-fA-F]+
    | \b(?=[a-f-]*\d)[0-9a-f][0-9a-f-]{7,}\b
    | /tmp/[^\s'":]+
    | (?<![\w])-?\d[\d.,]*\ ?(?:[KMGT]i?B|bytes)\b
    | \d+(?:[.,:]\d+)*
    """,
    re.VERBOSE,
)


def stable_words(text: str) -> str:
    """Drop pids, times, addresses, ids and sizes."""
    return " ".join(_VARYING.sub("#", text[: 2 * STABLE_LENGTH]).split())[:STABLE_LENGTH]
