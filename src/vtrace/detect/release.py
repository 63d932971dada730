"""Gives a run its release when the log has no line that states it."""

from vtrace.model.records import RunLog
from vtrace.upstream.inference import infer_release
from vtrace.upstream.table import is_newer_than_table, number_of

# The first errors of a run are enough, and a long log may hold thousands.
_MAX_EVENTS = 50


def settle_release(log: RunLog, listed: str | None) -> None:
    """`listed` is vLLM's version in a package list that came with the log."""
    run = log.run
    if run.stated_version is None:
        # A log that is still growing may rule out what was inferred before.
        run.vllm_version, run.vllm_version_range, run.vllm_version_inferred = None, None, False
        found = _inferred(log)
        # The list may come from another environment, such as the container's host.
        if listed and log.is_vllm and (not found or _may_be(listed, *found)):
            run.vllm_version = listed
        elif found and found[0] == found[1]:
            run.vllm_version, run.vllm_version_inferred = found[0], True
        elif found:
            run.vllm_version_range, run.vllm_version_inferred = found, True
    run.vllm_version_is_newer = is_newer_than_table(run.vllm_version)


def _inferred(log: RunLog) -> tuple[str, str] | None:
    statements = [statement for event in log.events[:_MAX_EVENTS] for statement in event.chain]
    frames = [(frame.text, frame.code) for statement in statements for frame in statement.frames]
    return infer_release(frames, log.tags)


def _may_be(version: str, first: str, last: str) -> bool:
    return "dev" in version or number_of(first) <= number_of(version) <= number_of(last)
