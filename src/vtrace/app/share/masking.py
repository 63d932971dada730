"""Masks a log of any size, block by block. Every line keeps its number."""

from collections.abc import Iterable, Iterator

from vtrace.read.blocks import blocks_of
from vtrace.read.rewrap import Opened, open_blocks
from vtrace.redact.redactor import Redactor
from vtrace.redact.rule import compiled

# Over a million tokens of prompt, with their ids.
MAX_LINE_BYTES = 16 << 20
_LONGEST_KEY = 16_000
_OPEN_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?!(?s:.*)-----END)|- name: \S+\s\Z"


def learn_log(chunks: Iterable[bytes], redactor: Redactor, notes: list[str]) -> None:
    for lines in _opened(chunks, notes):
        redactor.learn("\n".join(_parts_of(lines)))


def mask_log(chunks: Iterable[bytes], redactor: Redactor) -> Iterator[bytes]:
    """Gives UTF-8. Colours and NULs are dropped, because they can be inside a secret."""
    for lines in _opened(chunks, []):
        masked, count = redactor.mask_all(_parts_of(lines)), len(lines)
        for index, line in enumerate(lines):
            line.text, line.head, line.tail = masked[index::count]
        yield "".join(line.closed() for line in lines).encode(errors="replace")


def _parts_of(lines: list[Opened]) -> list[str]:
    """The texts come together, since a secret may cover several lines."""
    return [getattr(line, part) for part in ("text", "head", "tail") for line in lines]


def _opened(chunks: Iterable[bytes], notes: list[str]) -> Iterator[list[Opened]]:
    blocks = blocks_of(chunks, notes, MAX_LINE_BYTES)
    return open_blocks(_with_keys_whole(block.decode(errors="replace") for block in blocks))


def _with_keys_whole(blocks: Iterable[str]) -> Iterator[str]:
    """Holds back a key of several lines until its end has come."""
    held = ""
    for block in blocks:
        held += block
        key = compiled(_OPEN_KEY).search(held, max(len(held) - _LONGEST_KEY, 0))
        if cut := held.rfind("\n", 0, key.start()) + 1 if key else len(held):
            yield held[:cut]
            held = held[cut:]
    if held:
        yield held
