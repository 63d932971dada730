"""Evaluates a `when` table. A fact that the log does not give never vetoes."""

from dataclasses import dataclass

from vtrace.library.patterns import Patterns
from vtrace.library.schema import When
from vtrace.model.phase import Phase
from vtrace.model.records import RunLog
from vtrace.upstream.table import Number, number_of


@dataclass(frozen=True, slots=True)
class Scene:
    """A statement and what surrounds it."""

    log: RunLog
    phase: Phase | None
    line: int
    text: str
    frames: str = ""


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
    return not any(vetoes) and _allows_release(when, number_of(run.vllm_version))


def _allows_release(when: When, release: Number) -> bool:
    if not release:
        return True
    since, before = number_of(when.since), number_of(when.before)
    return release >= since and (not before or release < before)
