"""Gives back the log that a program printed, however it was saved.

The scan, the excerpts, the log view and masking all read a file through `restore`.
"""

from array import array

from msgspec import Struct, field

from vtrace.read.forms.plain import is_surely_plain
from vtrace.read.streams import CHUNK_BYTES, Chunks, peek

# Masking cannot see through these.
_HIDING = {
    *("yaml", "python", "string", "strings", "mail", "backslashes", "percent signs"),
    *("marked wrap", "numbered wrap", "doubled spaces", "look-alikes", "escapes"),
}


class RestoredLog(Struct):
    chunks: Chunks
    # The forms that were undone. With none, the chunks are the file's own bytes.
    forms: list[str] = []
    # The start of a log with a wrap inside other forms: without those, but still in pieces.
    wrapped_texts: list[str] = []
    # For each restored line, the first and the last line of the file that it came from.
    # They are filled while the chunks are read.
    first_lines: "array[int]" = field(default_factory=lambda: array("I"))
    last_lines: "array[int]" = field(default_factory=lambda: array("I"))

    @property
    def has_hidden_breaks(self) -> bool:
        """Whether the file breaks lines in a way that shows only when another form is undone."""
        # These leave the pieces of a wrapped line next to each other.
        forms = set(self.forms) - {
            "indentation",
            "cut",
            "frame",
            "html",
            "one field",
            "reversed wrap",
            "typed lines",
        }
        is_wrapped = "wrap" in forms or "outer wrap" in forms
        return bool(forms & _HIDING) or (is_wrapped and len(forms) > 1)


def restore(chunks: Chunks, notes: list[str]) -> RestoredLog:
    """`notes` gets whatever could not be restored. Raises UnreadableError."""
    head, chunks = peek(chunks, CHUNK_BYTES)
    head = head[: 2 * CHUNK_BYTES]
    log = RestoredLog(chunks)
    if not is_surely_plain(head):
        from vtrace.read.forms import steps

        log.forms, lines = steps.undo_forms(head, chunks, notes, log.wrapped_texts)
        if log.forms:
            log.chunks = steps.chunks_of(lines, log.first_lines.append, log.last_lines.append)
    return log
