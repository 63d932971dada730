"""Diagnoses many logs, each as its own case, on all cores."""

import os
import signal
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from vtrace.app.diagnose.case import diagnose_parsed
from vtrace.app.diagnose.hints import Hints
from vtrace.app.diagnose.reading import read_paths
from vtrace.app.library import load_library
from vtrace.library.library import Library
from vtrace.model.diagnosis import Diagnosis, Input
from vtrace.read.files import is_folder, walk
from vtrace.read.rotation import in_rotations


def cases_under(paths: Iterable[str]) -> list[list[str]]:
    """A case for each file, or for the several files that one log was rotated into."""
    names = [
        name
        for path in paths
        for name in (is_folder(path) and [name for name, _ in walk(path)]) or [path]
    ]
    names = list(dict.fromkeys(names))
    return [[names[position] for position in rotation] for rotation in in_rotations(names)]


def diagnose_each(
    cases: list[list[str]], signatures: Iterable[Path], hints: Hints
) -> Iterator[Diagnosis]:
    """One diagnosis for each case's paths, in order. A case that fails is marked unreadable."""
    folders = tuple(signatures)
    _library(folders)
    with _pool(min(_cores(), len(cases))) as pool:
        futures = [pool.submit(_diagnose_case, paths, folders, hints) for paths in cases]
        try:
            for paths, future in zip(cases, futures, strict=True):
                try:
                    yield future.result()
                except BrokenProcessPool:
                    yield _diagnose_alone(paths, folders, hints)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def _diagnose_alone(paths: list[str], folders: tuple[Path, ...], hints: Hints) -> Diagnosis:
    """A dead worker fails every waiting case, so each gets another try in its own process."""
    with _pool(1) as pool:
        try:
            return pool.submit(_diagnose_case, paths, folders, hints).result()
        except BrokenProcessPool:
            return _unreadable(paths, "the process that was reading it died")


def _diagnose_case(paths: list[str], folders: tuple[Path, ...], hints: Hints) -> Diagnosis:
    library = _library(folders)
    try:
        return diagnose_parsed(list(read_paths(paths, library)), library, hints)
    except Exception as error:
        return _unreadable(paths, f"a fault in vtrace: {error!r}")


def _unreadable(paths: list[str], reason: str) -> Diagnosis:
    return Diagnosis(inputs=[Input(source=paths[-1], status="unreadable", notes=[reason])])


@cache
def _library(folders: tuple[Path, ...]) -> Library:
    return load_library(folders)


def _pool(workers: int) -> ProcessPoolExecutor:
    # Forking is unsafe once the progress bar has its thread.
    return ProcessPoolExecutor(workers, get_context("spawn"), initializer=_end_on_interrupt)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _end_on_interrupt() -> None:
    # Ctrl-C reaches every worker; each should end at once, and print nothing.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
