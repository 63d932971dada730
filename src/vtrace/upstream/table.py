"""Looks up flags, variables and parsers for a version, which may lie between two samples."""

import json
import re
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal

Section = Literal["flags", "fields", "variables", "tool_parsers", "reasoning_parsers"]
Number = tuple[int, ...]

_VERSION = re.compile(r"v?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4}))?")
# From here on, a patch release only mends its minor release.
_PATCHES_ADD_NOTHING = (0, 12)


@dataclass(frozen=True)
class Release:
    """The sampled releases that a version may equal: one, its two neighbours, or all."""

    samples: tuple[str, ...]
    # Older or newer than every sample, so it may have names that the table lacks.
    is_outside: bool = False

    def has(self, name: str, section: Section | None = None) -> bool | None:
        """None when the table cannot tell, as for a plugin's flag or torch's variables."""
        section = section or _section_of(name)
        if section == "fields" and not self._has_fields(flag := name.partition(".")[0]):
            return self.has(flag)
        if name not in _table()[section]:
            return None
        present = {_entry(section, name, sample) is not None for sample in self.samples}
        return present.pop() if len(present) == 1 else None

    def names(self, section: Section) -> list[str]:
        """Those of the latest release that this may be."""
        return list(_names(section, self.samples[-1]))

    def spec(self, name: str) -> dict[str, Any]:
        """A flag's `kind`, `default`, `choices` and so on, or a dotted field's `default`."""
        section = _section_of(name)
        entries = (_entry(section, name, sample) for sample in reversed(self.samples))
        return next((entry for entry in entries if entry is not None), {})

    def default(self, name: str) -> Any:
        """None unless every release that this may be agrees."""
        entries = (_entry(_section_of(name), name, sample) for sample in self.samples)
        defaults = [entry.get("default") for entry in entries if isinstance(entry, dict)]
        agreed = defaults and not self.is_outside and all(d == defaults[0] for d in defaults)
        return defaults[0] if agreed else None

    def is_before(self, version: str) -> bool:
        return number_of(self.samples[-1]) < number_of(version)

    def is_since(self, version: str) -> bool:
        return number_of(self.samples[0]) >= number_of(version)

    def _has_fields(self, flag: str) -> bool:
        """Whether the table lists this JSON flag's fields. Some flags take any object."""
        return any(field.startswith(f"{flag}.") for field in self.names("fields"))


def number_of(version: str | None) -> Number:
    """Empty for a source build without tags, which calls itself 0.0 or 0.1."""
    found = _VERSION.match(version or "")
    number = tuple(int(part or 0) for part in found.groups()) if found else ()
    return number if number >= (0, 2) else ()


@lru_cache(maxsize=64)
def release_for(version: str | None) -> Release:
    samples: list[str] = _table()["releases"]
    number = number_of(version)
    if not number:
        return Release(tuple(samples))
    is_nightly = "dev" in (version or "")
    width = 2 if number >= _PATCHES_ADD_NOTHING else 3
    same = [s for s in samples if number_of(s)[:width] == number[:width]]
    earlier = [s for s in samples if number_of(s)[:width] < number[:width]][-1:]
    later = [s for s in samples if number_of(s)[:width] > number[:width]][:1]
    if not same:
        return Release((*earlier, *later), is_outside=not (earlier and later))
    if not is_nightly:
        return Release(tuple(same))
    # A nightly is named for the next patch, but holds the work of the next minor release.
    return Release((*same, *later) if number[2] and width == 2 else (*earlier, *same))


def latest_release() -> Release:
    return Release((_table()["releases"][-1],))


def is_earliest(sample: str) -> bool:
    """What the earliest sample has may be older still."""
    return _order()[sample] == 0


def lifetime(name: str, section: Section | None = None) -> tuple[str, str | None] | None:
    """The first sample that has a name, and the one from which it is gone."""
    changes = _table()[section or _section_of(name)].get(name)
    if not changes:
        return None
    last = next(reversed(changes))
    return next(iter(changes)), last if changes[last] is None else None


def minor_of(sample: str) -> str:
    """How to speak of a sample: 0.17.1 stands for all of 0.17, but 0.10.2 only for itself."""
    return sample.rpartition(".")[0] if number_of(sample) >= _PATCHES_ADD_NOTHING else sample


@cache
def flag_aliases() -> dict[str, str]:
    """Such as `-tp`, with the flag that each stands for."""
    return {
        alias: flag
        for flag, changes in _table()["flags"].items()
        for spec in changes.values()
        for alias in (spec or {}).get("aliases", ())
        if alias not in _table()["flags"]
    }


def _section_of(name: str) -> Section:
    if not name.startswith("-"):
        return "variables"
    return "fields" if "." in name else "flags"


def _entry(section: Section, name: str, sample: str) -> Any:
    order = _order()
    for version, entry in reversed(_table()[section].get(name, {}).items()):
        if order[version] <= order[sample]:
            return entry
    return None


@cache
def _names(section: Section, sample: str) -> tuple[str, ...]:
    return tuple(name for name in _table()[section] if _entry(section, name, sample) is not None)


@cache
def _order() -> dict[str, int]:
    return {version: index for index, version in enumerate(_table()["releases"])}


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(Path(__file__).with_name("releases.json").read_bytes())
    return table
