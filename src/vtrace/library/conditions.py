"""Evaluates a `when` table. A condition passes when the log does not give its fact."""

from dataclasses import dataclass

from vtrace.library.patterns import Patterns
from vtrace.library.schema import When
from vtrace.model.phase import Phase
from vtrace.model.records import RunLog
from vtrace.model.run import Run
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
    rejections = (
        scene.phase is not None and when.phase and scene.phase not in when.phase,
        scene.phase in when.not_phase,
        when.not_frame is not None and patterns.search(when.not_frame, scene.frames),
        when.not_text is not None and patterns.search(when.not_text, scene.text),
        any(s in scene.log.clues or s in scene.text or s in scene.frames for s in when.not_nearby),
    )
    return not any(rejections) and allows_run(when, scene.log.run, patterns)


def allows_run(when: When, run: Run, patterns: Patterns) -> bool:
    """The conditions that need no log: the platform, the settings and the release."""

    def fits(name: str, pattern: str) -> bool | None:
        value = run.model if name == "--model" else run.settings.get(name, run.launch.env.get(name))
        return None if value is None else patterns.search(pattern, value) is not None

    rejections = (
        run.platform is not None and when.platform and run.platform not in when.platform,
        run.platform in when.not_platform,
        any(fits(*item) is False for item in when.setting.items()),
        any(fits(*item) for item in when.not_setting.items()),
    )
    return not any(rejections) and _allows_release(when, number_of(run.vllm_version))


def _allows_release(when: When, release: Number) -> bool:
    if not release:
        return True
    since, before = number_of(when.since), number_of(when.before)
    return release >= since and (not before or release < before)
