"""Masks a log of any size, block by block. Every line keeps its number."""

import codecs
from collections.abc import Iterable, Iterator

from vtrace.redact import envelopes
from vtrace.redact.redactor import Redactor
from vtrace.redact.rule import compiled

# Over a million tokens of prompt, with their ids.
MAX_LINE_CHARACTERS = 16 << 20
_LONGEST_KEY = 16_000
_OPEN_KEY = r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?!(?s:.*)-----END)|- name: \S+\s\Z"


def learn_log(chunks: Iterable[bytes], redactor: Redactor, notes: list[str]) -> None:
    for block in _blocks(chunks, notes):
        redactor.learn("\n".join(envelopes.take_apart(block).texts))


def mask_log(chunks: Iterable[bytes], redactor: Redactor) -> Iterator[bytes]:
    """Takes and gives UTF-8. Colours and NULs are dropped, as they can sit inside a secret."""
    for block in _blocks(chunks, []):
        parts = envelopes.take_apart(block)
        yield parts.put_together(redactor.mask_all(parts.texts)).encode(errors="replace")


def _blocks(chunks: Iterable[bytes], notes: list[str]) -> Iterator[str]:
    """Blocks of whole lines. No value to be masked spans two blocks."""
    held = ""
    for lines in _whole_lines(chunks, notes):
        held += lines
        cut = len(held) if len(held) > 2 * MAX_LINE_CHARACTERS else _safe_cut(held)
        if cut:
            yield held[:cut]
            held = held[cut:]
    if held:
        yield held


def _safe_cut(text: str) -> int:
    cut = envelopes.end_of_whole_lines(text)
    if key := compiled(_OPEN_KEY).search(text, max(cut - _LONGEST_KEY, 0), cut):
        return text.rfind("\n", 0, key.start()) + 1
    return cut


def _whole_lines(chunks: Iterable[bytes], notes: list[str]) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    unfinished = ""
    for chunk in chunks:
        text = decoder.decode(chunk).replace("\0", "")
        if len(unfinished) > MAX_LINE_CHARACTERS:
            note = f"a line is over {MAX_LINE_CHARACTERS >> 20} MiB; its end was left out"
            if note not in notes:
                notes.append(note)
            text = text[text.find("\n") :] if "\n" in text else ""
        end = text.rfind("\n") + 1
        if end:
            yield unfinished + text[:end]
            unfinished = ""
        unfinished += text[end:]
    yield unfinished + decoder.decode(b"", final=True)
