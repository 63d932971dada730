"""Compares what a package holds now with the record of the last review."""

from collections.abc import Collection, Iterator

from scripts.check_upstream.search import Found
from scripts.releases.cache import digest_of

# For each literal: the digest of its functions, "" if none is followed, None if it is absent.
Record = dict[str, str | None]

# A literal in more functions than this is a common phrase, and one of them changes in each release.
_MAX_FUNCTIONS = 4


def record_of(literals: Collection[str], found: Found) -> Record:
    return {text: _digest(found[text]) if text in found else None for text in sorted(literals)}


def differences(reviewed: Record, now: Record, found: Found) -> Iterator[tuple[str, str]]:
    """Each literal that needs a review, and why."""
    for literal, digest in now.items():
        if literal not in reviewed:
            if digest is None:
                yield literal, "not found"
        elif digest is None and reviewed[literal] is not None:
            yield literal, "lost"
        elif digest and digest != reviewed[literal]:
            yield literal, f"changed in {', '.join(found[literal])}"


def _digest(functions: dict[str, str]) -> str:
    if not 0 < len(functions) <= _MAX_FUNCTIONS:
        return ""
    # Without the names, so that a function that only moved needs no review.
    return digest_of(*sorted(digest.encode() for digest in functions.values()))[:10]
