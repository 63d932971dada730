"""Checks the literals that vLLM prints against its source, release by release.

    python -m scripts.check_upstream 0.11.0 0.30.0 0.35.0

Each argument, oldest first, is a release to download or a folder that holds an unpacked one.
It exits with 1 if the newest release has lost every wording of a signature that the one before had.
"""

import argparse
import ast
import re
import subprocess
import sys
import tempfile
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path

from vtrace.library.library import builtin_library
from vtrace.library.schema import Signature

PLATFORMS = ("manylinux1_x86_64", "manylinux_2_28_x86_64", "manylinux_2_31_x86_64")
# Python prints an exception's class in front of the message that the source holds.
CLASS_NAME = re.compile(r"^[\w.]*(?:Error|Exception): ")


def sources_of(release: str) -> Iterator[bytes]:
    if Path(release).is_dir():
        yield from (path.read_bytes() for path in Path(release).rglob("*.py"))
        return
    with tempfile.TemporaryDirectory() as folder:
        download = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", folder]
        download += ["--only-binary", ":all:", "--python-version", "3.12", f"vllm=={release}"]
        subprocess.run([*download, *(f"--platform={tag}" for tag in PLATFORMS)], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            yield from (wheel.read(name) for name in wheel.namelist() if name.endswith(".py"))


def printable_text(source: bytes) -> Iterator[str]:
    """Strings with their adjacent parts joined, as they are printed, and class names."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except SyntaxError:
        yield source.decode(errors="replace")
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, ast.ClassDef):
            yield node.name


def vllm_literals(signature: Signature) -> list[str]:
    return [
        matcher.literal
        for matcher in signature.match
        if matcher.literal and (matcher.printed_by or signature.project) == "vLLM"
    ]


def present_in(release: str, literals: set[str]) -> set[str]:
    text = "\0".join(part for source in sources_of(release) for part in printable_text(source))
    return {literal for literal in literals if CLASS_NAME.sub("", literal) in text}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="+")
    releases = parser.parse_args().releases
    by_signature = {signature.id: vllm_literals(signature) for signature in builtin_library()}
    every = {literal for literals in by_signature.values() for literal in literals}
    present = [present_in(release, every) for release in releases]
    newest, previous = present[-1], present[-2] if len(present) > 1 else set()
    lost_signatures = 0
    for name, literals in by_signature.items():
        is_lost = newest.isdisjoint(literals) and not previous.isdisjoint(literals)
        lost_signatures += is_lost
        for literal in dict.fromkeys(literals):
            if not any(literal in found for found in present):
                print(f"in no release  {name}: {literal!r}")
            elif literal in previous - newest:
                print(f"{'lost' if is_lost else 'reworded':<13}  {name}: {literal!r}")
    print(f"{len(set().union(*present))} of {len(every)} literals found; {lost_signatures} lost")
    return 1 if lost_signatures else 0


if __name__ == "__main__":
    sys.exit(main())
