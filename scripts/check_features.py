"""Checks features/ against vLLM's source: python -m scripts.check_features FOLDER

FOLDER holds a subfolder for each release, with the unpacked wheel: FOLDER/0.35.0/vllm/...
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from vtrace.library.features import Feature, features, is_at
from vtrace.library.schema import FixRule, When
from vtrace.upstream.renames import equivalents
from vtrace.upstream.table import number_of, release_for

_FUNCTION = re.compile(r"def (\w+)\(")
# vLLM prints these from a template or from a config's repr, so the source has only a part.
_SOURCE_WORDS = re.compile(r"'| ?(?:enabled|disabled|True)$|: ")


class Source:
    def __init__(self, folder: Path) -> None:
        self.version = folder.name
        self.files = {
            path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8", errors="replace")
            for path in folder.glob("vllm/**/*.py")
        }

    def has_place(self, place: str) -> bool:
        start, _, name = place.partition(":")
        paths = [path for path in self.files if is_at(start, path, "")]
        if not name:
            return bool(paths)
        paths = [path for path in paths if max(name.split("*"), key=len) in self.files[path]]
        return any(is_at(place, p, f) for p in paths for f in _FUNCTION.findall(self.files[p]))

    def prints(self, literal: str) -> bool:
        words = max(_SOURCE_WORDS.split(literal), key=len)
        return any(words in text for text in self.files.values())


def covers(when: When, version: str) -> bool:
    number = number_of(version)
    return number >= number_of(when.since) and not (
        when.before and number >= number_of(when.before)
    )


def works_in(rule: FixRule, version: str) -> bool:
    release = release_for(version)
    settings = [(change.flag or change.env or "", change.value) for _, change in rule.changes]
    names = (name for setting in settings for name, _ in (setting, *equivalents(*setting)))
    return covers(rule.when, version) and (not settings or any(map(release.has, names)))


def claims_of(feature: Feature) -> Iterator[tuple[str, str]]:
    for place in (*feature.paths, *feature.shared_paths):
        if place.startswith("vllm/"):
            yield "path", place
    for sign in (*feature.on, *feature.off):
        if sign.line:
            yield "line", sign.line.literal


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """List the paths and lines that no release has, and the releases in which no fix applies."""
    unseen = {(feature.id, *claim) for feature in features() for claim in claims_of(feature)}
    gaps: dict[str, list[str]] = {}
    for path in sorted(folder.glob("*/vllm"), key=lambda path: number_of(path.parent.name)):
        source = Source(path.parent)
        unseen = {
            (name, kind, text)
            for name, kind, text in unseen
            if not (source.has_place(text) if kind == "path" else source.prints(text))
        }
        for feature in features():
            has_fix = any(works_in(rule, source.version) for rule in feature.fix)
            is_checked = covers(feature.when, source.version) and not has_fix
            if is_checked and any(map(source.has_place, feature.paths)):
                gaps.setdefault(feature.id, []).append(source.version)
    for name, versions in sorted(gaps.items()):
        click.echo(f"{name}: no switch in {', '.join(versions)}")
    for name, kind, text in sorted(unseen):
        click.echo(f"{name}: no release has the {kind} {text}")
    sys.exit(1 if unseen else 0)


if __name__ == "__main__":
    main()
