"""Fuzzes vtrace's own readers and parsers with atheris, starting from the corpus.

    python scripts/fuzz.py [log|archive] [libFuzzer's options, or an input to replay]

It runs for five minutes unless -max_total_time says otherwise. What it learns, and any input that
raised or was slow, is kept under build/fuzz.
"""

import bz2
import contextlib
import gzip
import io
import lzma
import random
import re
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path
from unittest import mock

import atheris
import zstandard

with atheris.instrument_imports(include=["vtrace"]):
    from vtrace.app.diagnose.case import diagnose_parsed
    from vtrace.app.diagnose.reading import read_source
    from vtrace.library.library import builtin_library
    from vtrace.read import archives  # noqa: F401 (it is imported lazily, too late to instrument)
    from vtrace.read.sources import Source, UnreadableError, open_sources

ROOT = Path(__file__).parent.parent
MAX_BYTES = 4096
AWKWARD_NUMBERS = (
    "0",
    "-1",
    "",
    ".",
    ",",
    "1.2.3",
    "0.0",
    "99",
    "1e999",
    "nan",
    "²",
    "٣",
    "9" * 400,
)


def diagnose_log(data: bytes) -> None:
    library = builtin_library()
    diagnosis = diagnose_parsed([read_source(Source("-", iter([data])), library)], library)
    diagnosis.model_dump_json()
    for incident in diagnosis.incidents:
        assert 1 <= incident.cause.line <= len(data) + 1


def mutate_log(data: bytes, max_size: int, seed: int) -> bytes:
    """Half the time, change a number and keep the words, so that its parser still runs."""
    dice = random.Random(seed)
    numbers = list(re.finditer(rb"\d[\d.,]*", data))
    if not numbers or dice.random() < 0.5:
        return atheris.Mutate(data, max_size)
    start, end = dice.choice(numbers).span()
    return (data[:start] + dice.choice(AWKWARD_NUMBERS).encode() + data[end:])[:max_size]


def open_archive(data: bytes) -> None:
    with mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(data))):
        for source in open_sources("-"):
            with contextlib.suppress(UnreadableError):
                for _ in source.chunks:
                    pass


def log_seeds() -> list[bytes]:
    files = (path for path in (ROOT / "corpus").rglob("*") if path.is_file())
    texts = [path.read_bytes() for path in files if path.suffix not in (".toml", ".md", ".gz")]
    parts = [part for text in texts for part in (text[:MAX_BYTES], text[-MAX_BYTES:])]
    return parts + [each.log.encode() for found in builtin_library() for each in found.example]


def archive_seeds() -> list[bytes]:
    text = b"ValueError: one line\n" * 3
    seeds = [
        pack(text) for pack in (gzip.compress, bz2.compress, lzma.compress, zstandard.compress)
    ]
    for method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        with zipfile.ZipFile(file := io.BytesIO(), "w", method) as zipped:
            zipped.writestr("a.log", text)
            zipped.writestr("a.log.1.gz", seeds[0])
        seeds.append(file.getvalue())
    for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w", format=form) as tar:
            header = tarfile.TarInfo("long/" * 30 + "a.zip")
            header.size = len(seeds[4])
            tar.addfile(header, io.BytesIO(seeds[4]))
        seeds.append(file.getvalue()[:MAX_BYTES])
    return seeds


TARGETS = {"log": (diagnose_log, log_seeds), "archive": (open_archive, archive_seeds)}


def main(arguments: list[str]) -> None:
    if not arguments or arguments[0] not in TARGETS:
        # libFuzzer ends the process, so each target needs its own.
        runs = [subprocess.run([sys.executable, __file__, name, *arguments]) for name in TARGETS]
        sys.exit(any(run.returncode for run in runs))
    name, *options = arguments
    target, seeds = TARGETS[name]
    folder = ROOT / "build" / "fuzz" / name
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds()):
        (folder / f"seed-{number}").write_bytes(seed)
    if all(option.startswith("-") for option in options):
        options.append(str(folder))
    limits = ["-max_total_time=300", f"-max_len={MAX_BYTES}", "-timeout=20"]
    mutator = {"custom_mutator": mutate_log} if target is diagnose_log else {}
    atheris.Setup(
        [sys.argv[0], *limits, f"-artifact_prefix={folder}-", *options], target, **mutator
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(sys.argv[1:])
