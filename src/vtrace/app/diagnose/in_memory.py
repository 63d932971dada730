"""Logs that a program passes as text, as bytes or as an open stream."""

import os
from collections.abc import Iterator
from typing import IO, Any

from vtrace.model.errors import InputError
from vtrace.read.sources import CHUNK_BYTES, Source, UnreadableError, open_stream
from vtrace.read.streams import reason_of

Content = str | bytes | IO[str] | IO[bytes]


def split_inputs(given: tuple[Any, ...], text: str | None) -> tuple[list[str], list[Content]]:
    """The paths, and the logs themselves. A string with a line break is a log, not a path."""
    paths: list[str] = []
    contents: list[Content] = []
    for item in given:
        is_text = isinstance(item, str) and "\n" in item and not os.path.lexists(item)
        if isinstance(item, str | os.PathLike) and not is_text:
            paths.append(os.fsdecode(item))
        elif isinstance(item, str | bytes) or hasattr(item, "read"):
            contents.append(item)
        else:
            raise InputError(f"a {type(item).__name__} is not a path, a log's text or a stream")
    return paths, contents if text is None else [*contents, text]


def open_contents(contents: list[Content]) -> Iterator[Source]:
    for number, content in enumerate(contents, 1):
        name = getattr(content, "name", None)
        if not (isinstance(name, str) and name):
            name = f"<input {number}>" if len(contents) > 1 else "<input>"
        yield from open_stream(name, _chunks(content))


def _chunks(content: Content) -> Iterator[bytes]:
    try:
        if isinstance(content, str | bytes):
            for start in range(0, len(content), CHUNK_BYTES):
                yield _encoded(content[start : start + CHUNK_BYTES])
        else:
            while piece := content.read(CHUNK_BYTES):
                yield _encoded(piece)
    except OSError as error:
        raise UnreadableError(reason_of(error)) from error
    except (ValueError, EOFError) as error:
        # The stream is closed, is cut short, or is not in the encoding that it was opened with.
        raise UnreadableError(str(error)) from error


def _encoded(piece: str | bytes) -> bytes:
    return piece.encode(errors="replace") if isinstance(piece, str) else piece
