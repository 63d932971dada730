"""Evaluates a `when` table. A fact that the log does not give never vetoes."""

import re
from dataclasses import dataclass

from vtrace.library.patterns import Patterns
from vtrace.library.schema import When
from vtrace.model.phase import Phase
from vtrace.model.records import RunLog


@dataclass(frozen=True, slots=True)
class Scene:
    """A statement and what surrounds it."""

    log: RunLog
    phase: Phase | None
    line: int
    text: str
    frames: str = ""


def release_of(version: str | None) -> tuple[int, ...] | None:
    """None for a source build without tags, which calls itself 0.0 or 0.1."""
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", version or "")
    if found is None:
        return None
    release = tuple(int(part or 0) for part in found.groups())
    return release if release >= (0, 2) else None


def allows(when: When, scene: Scene, patterns: Patterns) -> bool:
    run = scene.log.run

    def fits(pattern: str | None, text: str) -> bool:
        return pattern is not None and patterns.search(pattern, text) is not None

    def setting(name: str) -> str | None:
        return run.model if name == "--model" else run.settings.get(name, run.launch.env.get(name))

    vetoes = (
        scene.phase is not None and when.phase and scene.phase not in when.phase,
        scene.phase in when.not_phase,
        run.platform is not None and when.platform and run.platform not in when.platform,
        run.platform in when.not_platform,
        fits(when.not_frame, scene.frames),
        fits(when.not_text, scene.text),
        any(s in scene.log.clues or s in scene.text or s in scene.frames for s in when.not_nearby),
        any((v := setting(n)) is not None and not fits(p, v) for n, p in when.setting.items()),
        any((v := setting(n)) is not None and fits(p, v) for n, p in when.not_setting.items()),
    )
    return not any(vetoes) and _allows_release(when, release_of(run.vllm_version))


def _allows_release(when: When, release: tuple[int, ...] | None) -> bool:
    if release is None:
        return True
    since, before = release_of(when.since), release_of(when.before)
    return (since is None or release >= since) and (before is None or release < before)
