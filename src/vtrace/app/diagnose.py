"""Diagnoses inputs as one case."""

import os
from collections.abc import Iterable

from vtrace.analyze.case import analyze_case
from vtrace.app.reading import SourceReader, read_path
from vtrace.library.library import Library, builtin_library
from vtrace.library.team import load_library
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.errors import InputError
from vtrace.model.parsed import ParsedSource


def diagnose(
    *paths: str | os.PathLike[str], signatures: Iterable[str | os.PathLike[str]] = ()
) -> Diagnosis:
    """Diagnose files, folders or archives as one case; `-` is standard input. Stores nothing.

    Raises InputError when none of them can be read.
    """
    if not paths:
        raise InputError("no input was given")
    library = load_library(signatures)
    sources = [source for path in paths for source in read_path(os.fspath(path), library)]
    if all(source.input.status == "unreadable" for source in sources):
        reasons = (f"{s.input.source}: {'; '.join(s.input.notes)}" for s in sources)
        raise InputError("; ".join(reasons))
    return diagnose_parsed(sources, library)


def diagnose_text(text: str, library: Library | None = None, *, name: str = "-") -> Diagnosis:
    library = library or builtin_library()
    reader = SourceReader(name, library)
    reader.feed(text.encode(errors="replace"))
    return diagnose_parsed([reader.finish()], library)


def diagnose_parsed(sources: list[ParsedSource], library: Library) -> Diagnosis:
    diagnosis = analyze_case(sources, library)
    for pattern in sorted(library.patterns.timed_out):
        diagnosis.inputs[0].notes.append(f"a signature's pattern timed out: {pattern}")
        diagnosis.inputs[0].status = "partial"
    library.patterns.timed_out.clear()
    return diagnosis
