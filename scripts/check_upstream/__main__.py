"""Checks each literal of the built-in signatures against the package that prints it.

It exits with 1 if a literal is not found, is lost, or is in a function that has changed.
"""

import argparse
import json
import sys
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from scripts.check_upstream.review import Record, differences, record_of
from scripts.check_upstream.search import files_of, find
from scripts.releases.download import DownloadError, unpacked

from vtrace.library.library import builtin_library
from vtrace.library.schema import Signature
from vtrace.upstream.requirements import allows, requirement
from vtrace.upstream.sections import DATA
from vtrace.upstream.table import latest_release

REVIEWED = Path(__file__).with_name("reviewed.json")
# The package behind a `printed_by`, where its name is another.
_PACKAGES = {
    "flashinfer": "flashinfer-python",
    "gloo": "torch",
    "hugging face hub": "huggingface-hub",
    "nccl": "nvidia-nccl",
    "nvshmem": "nvidia-nvshmem",
    "pytorch": "torch",
    "tvm ffi": "apache-tvm-ffi",
    "tvm-ffi": "apache-tvm-ffi",
}


class WheelError(Exception):
    pass


def literals_by_package(signatures: Iterable[Signature]) -> dict[str, dict[str, set[str]]]:
    """With the signatures that look for each literal."""
    packages: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for signature in signatures:
        for matcher in signature.match:
            name = canonicalize_name(matcher.printed_by or signature.project)
            if matcher.literal:
                packages[_PACKAGES.get(name, name)][matcher.literal].add(signature.id)
    return dict(packages)


def package_of(wheel: Path, known: Iterable[str]) -> tuple[str, str]:
    """Its name and version. Raises WheelError unless the newest vLLM may run with it."""
    if not zipfile.is_zipfile(wheel):
        raise WheelError(f"{wheel} is missing, or is not a wheel")
    name, version, *_ = parse_wheel_filename(wheel.name)
    if allows(latest_release(), name, str(version)) is False:
        raise WheelError(f"{wheel.name}: vLLM asks for {requirement(latest_release(), name)}")
    package = name.removesuffix("-cu12").removesuffix("-cu13")
    if package == "vllm" or package not in known:
        raise WheelError(f"{wheel.name}: no signature has a literal of {package} to look for")
    return package, str(version)


def in_older_releases(literals: set[str], folders: Iterator[Path]) -> set[str]:
    missing, seen = set(literals), set()
    while missing and (folder := next(folders, None)):
        files = [file for file in files_of(folder) if hash(file[1]) not in seen]
        seen |= {hash(content) for _, content in files}
        missing -= find(missing, files).keys()
    return literals - missing


def main(words: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m scripts.check_upstream", description=__doc__)
    parser.add_argument("sources", type=Path, help="the folder that keeps the unpacked releases")
    parser.add_argument("wheels", type=Path, nargs="*", help="of packages that vLLM uses")
    parser.add_argument("--accept", action="store_true", help="record the findings as reviewed")
    arguments = parser.parse_args(words)
    try:
        return _check(arguments.sources, arguments.wheels, accept=arguments.accept)
    except (DownloadError, InvalidWheelFilename, WheelError) as error:
        parser.error(str(error))


def _check(sources: Path, wheels: list[Path], *, accept: bool) -> int:
    literals, reviewed = literals_by_package(builtin_library()), json.loads(REVIEWED.read_bytes())
    packages = {package_of(wheel, literals): wheel for wheel in wheels}
    newest, *older = reversed(json.loads((DATA / "releases.json").read_bytes()).values())
    failures = 0
    for (name, version), path in {("vllm", newest): unpacked(newest, sources), **packages}.items():
        found = find(literals[name], files_of(path))
        now = record_of(literals[name], found)
        before: Record = reviewed.get(name, {}).get("literals", {})
        problems = dict(differences(before, now, found))
        if name == "vllm":
            unknown = {literal for literal, why in problems.items() if why == "not found"}
            old = in_older_releases(unknown, (unpacked(v, sources) for v in older))
            problems = {literal: why for literal, why in problems.items() if literal not in old}
        for literal, why in problems.items():
            print(f"{', '.join(sorted(literals[name][literal]))}: {literal!r}: {why}")
        print(
            f"{name} {version}: {len(found)} of {len(now)} literals found,"
            f" {len(problems)} to review, {len(now.keys() - before.keys())} not in the record"
        )
        failures += len(problems)
        reviewed[name] = {"version": version, "literals": now}
    if accept:
        REVIEWED.write_text(json.dumps(reviewed, indent=0, sort_keys=True) + "\n", "utf-8")
    return 1 if failures and not accept else 0


if __name__ == "__main__":
    sys.exit(main())
