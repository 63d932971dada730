"""The error messages of each release, by digest, with the settings that their `if` tests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scripts.releases.files import File
from scripts.releases.scan import HOLE

from vtrace.upstream.digests import MAX_WORDS, MIN_WORDS, phrase_digest, words_of

# A word that touches a value is not fixed.
_VALUE = re.compile(rf"\w*{HOLE}\w*")
_ARGUMENTS = ("args", "cli_args", "engine_args", "EngineArgs", "AsyncEngineArgs")
# These configs exist only when a flag with another name is given.
_TURNED_ON_BY = {"lora_config": "--enable-lora"}
# Every launch has these, so a test of one points at nothing.
_TOO_COMMON = (
    "--model",
    "--device",
    "--compilation-config",
    "--attention-config",
    "--kernel-config",
)
_NOT_SERVING = ("benchmarks/", "collect_env.py")
_SHARED_WORDS = 0.5
# In the same function, one shared word of this length is a sign of rewording.
_TELLING_LENGTH = 5
_FILLERS = frozenset(("support", "supported", "supports", "model", "models", "please", "requires"))


@dataclass(frozen=True)
class Site:
    digest: str
    path: str
    function: str
    test: int | None
    words: frozenset[str]
    settings: tuple[str, ...]


class Settings:
    """Finds the flag or variable behind a name in the code, such as `cache_config.cache_dtype`."""

    def __init__(self, by_field: dict[str, str], names: set[str]) -> None:
        self._by_field = {key.lower(): flag for key, flag in by_field.items()}
        self.names = names

    def of(self, tested: str, class_name: str) -> str | None:
        owner, _, name = tested.partition(".")
        owner = class_name if owner == "self" else owner
        flag = "--" + name.replace("_", "-")
        if owner == "envs":
            found = name
        elif name.endswith("_config"):
            found = _TURNED_ON_BY.get(name, flag)
        elif owner in _ARGUMENTS:
            found = flag
        else:
            owner = owner.replace("_", "").lower()
            is_core = owner in ("modelconfig", "cacheconfig", "parallelconfig", "schedulerconfig")
            found = self._by_field.get(f"{owner}.{name}", flag if is_core else "")
        return found if found in self.names and found not in _TOO_COMMON else None


def sites_of(files: dict[str, File], settings: Settings) -> Iterator[Site]:
    for path, file in files.items():
        for error in () if path.startswith(_NOT_SERVING) else file.facts["errors"]:
            stretches = [words_of(part) for part in _VALUE.split(error["text"])]
            longest = max(stretches, key=len)
            if len(longest) >= MIN_WORDS:
                found = (settings.of(name, error["class"]) for name in error["tested"])
                named = list(dict.fromkeys(filter(None, found)))
                # A field says more than the flag that holds it.
                named = [n for n in named if not any(o.startswith(f"{n}.") for o in named)]
                yield Site(
                    phrase_digest(longest[:MAX_WORDS]),
                    path,
                    error["function"],
                    error["test"],
                    frozenset(word for stretch in stretches for word in stretch),
                    tuple(named),
                )


class Refusals:
    """Takes the releases in order, to tell a check that was dropped from one that was reworded."""

    def __init__(self) -> None:
        self._earlier: list[Site] = []
        self._dropped: set[str] = set()
        self._features: set[str] = set()

    def entries(
        self, files: dict[str, File], settings: Settings, methods: set[str]
    ) -> dict[str, Any]:
        """For each digest, the settings by file; or `dropped`. `methods` are the quantizations."""
        features = settings.names | methods
        removed, self._features = self._features - features, features
        removed |= {name.lstrip("-").replace("-", "_").lower() for name in removed}
        sites = list(sites_of(files, settings))
        found: dict[str, Any] = {}
        for site in sites:
            shared = found.setdefault(site.digest, {}).get(site.path, site.settings)
            found[site.digest][site.path] = [name for name in shared if name in site.settings]
        known = {site.digest for site in self._earlier}
        new = [site for site in sites if site.digest not in known]
        gone = [site for site in self._earlier if site.digest not in found]
        tests = {(site.path, site.test) for site in sites if site.test}
        kept = {
            site.digest
            for site in gone
            if (site.path, site.test) in tests
            or _may_live_on(site, new, files)
            # The check went because its feature did.
            or not removed.isdisjoint({*site.settings, *site.words})
        }
        self._dropped = (self._dropped - set(found)) | ({site.digest for site in gone} - kept)
        self._earlier = sites
        return found | dict.fromkeys(self._dropped, "dropped")


def _may_live_on(site: Site, new: list[Site], files: dict[str, File]) -> bool:
    scopes = files[site.path].facts["scopes"] if site.path in files else []
    # When the whole function goes, so may the feature that it checked.
    if site.test is None or all(name != site.function for name, _, _ in scopes):
        return True
    return any(
        other.test == site.test
        or (site.settings and set(other.settings) == set(site.settings))
        or len(site.words & other.words) >= _SHARED_WORDS * len(site.words | other.words)
        or (
            (other.path, other.function) == (site.path, site.function)
            and any(len(word) >= _TELLING_LENGTH for word in site.words & other.words - _FILLERS)
        )
        for other in new
    )
