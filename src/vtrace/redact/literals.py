"""Finds where a value ends in a line of Python reprs or JSON. A cut value ends with its line."""

from collections.abc import Iterator

from vtrace.redact.rule import Range, compiled

# A quote gains backslashes when a repr is quoted inside another.
OPENING_QUOTE = r"""\\{0,7}["']"""
# Anything nested deeper counts as one string, to the end of the line.
_DEEPEST = 32


def quoted(text: str, start: int, limit: int) -> tuple[Range, int] | None:
    """The inside of the string that opens at `start`, and the position after it."""
    opening = compiled(rf"[bru]?({OPENING_QUOTE})").match(text, start, limit)
    if opening is None:
        return None
    quote = opening[1]
    position = opening.end()
    while (hit := text.find(quote[-1], position, limit)) >= 0:
        backslashes = 0
        while text[hit - 1 - backslashes] == "\\":
            backslashes += 1
        if backslashes % (2 * len(quote)) == len(quote) - 1:
            return (opening.end(), hit + 1 - len(quote)), hit + 1
        position = hit + 1
    return (opening.end(), limit), limit


def bracketed(text: str, start: int, limit: int) -> tuple[list[Range], int]:
    """The insides of the strings within the brackets that open at `start`, and their end."""
    strings: list[Range] = []
    depth = 0
    position = start
    while mark := compiled(rf"[\[\](){{}}]|{OPENING_QUOTE}").search(text, position, limit):
        if string := quoted(text, mark.start(), limit):
            strings.append(string[0])
            position = string[1]
            continue
        position = mark.end()
        depth += 1 if mark[0] in "[({" else -1
        if depth <= 0:
            return strings, position
        if depth > _DEEPEST:
            return [*strings, (position, limit)], limit
    return strings, limit


def without_keys(text: str, strings: list[Range]) -> Iterator[Range]:
    """Leave out the strings that are a dictionary's keys."""
    return (span for span in strings if not compiled(rf"{OPENING_QUOTE}:").match(text, span[1]))
