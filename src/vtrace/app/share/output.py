"""Writes an output file atomically, and never over one of the inputs."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from vtrace.model.errors import VtraceError
from vtrace.read.streams import reason_of


@contextmanager
def output_file(path: Path, inputs: Iterable[str] = ()) -> Iterator[BinaryIO]:
    try:
        if path.is_file() and any(_is_same(path, name) for name in inputs):
            raise VtraceError(f"{path} is an input; choose another name for --output")
        if path.exists() and not path.is_file():
            with path.open("wb") as device:
                yield device
        else:
            yield from _write_and_rename(path.resolve())
    except BrokenPipeError:
        raise
    except OSError as error:
        raise VtraceError(f"cannot write {path}: {reason_of(error)}") from None


def _write_and_rename(path: Path) -> Iterator[BinaryIO]:
    draft = path.with_name(f".vtrace-{os.getpid()}.part")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()


def _is_same(path: Path, name: str) -> bool:
    try:
        return path.samefile(name)
    except OSError:
        return False
