"""The fixes that are suggested, those already tried, and the evidence that is missing."""

from collections.abc import Iterator

from vtrace.model.fix import Fix
from vtrace.model.history import Comparison
from vtrace.model.incident import Incident, NextStep
from vtrace.render.fixes import describe_change
from vtrace.render.history import describe_difference, describe_ending, describe_since
from vtrace.render.markdown.subject import Subject, clip
from vtrace.render.markdown.text import bullets, code, fenced, paragraphs, prose
from vtrace.render.sentences import WILL_NOT_HELP, describe_fix


def fixes_section(subject: Subject) -> str:
    incident, length = subject.incident, subject.room.advice
    if not length:
        return ""
    # One whole command shows how a change is made. More would bury the changes.
    first_command = next((fix for fix in incident.fixes if fix.command), None)
    items = [
        _fix_item(number, fix, length, fix is first_command)
        for number, fix in enumerate(incident.fixes, 1)
    ]
    avoid = bullets(prose(clip(advice, length)) for advice in incident.avoid)
    return paragraphs(*items, avoid and f"{WILL_NOT_HELP}\n\n{avoid}")


def tried_section(subject: Subject) -> str:
    history, length = subject.incident.history, subject.room.advice
    if history is None or not length:
        return ""
    lines = [*map(_describe_attempt, history.tried)]
    lines += [describe_ending(ending, history.models) for ending in history.endings]
    if history.since_last_good:
        lines.append(describe_since(history.since_last_good))
    if (release := history.last_working_release) is not None:
        lines.append(f"vLLM {release.version} served this model without this failure.")
    return bullets(prose(clip(line, length)) for line in lines)


def missing_section(subject: Subject) -> str:
    length = subject.room.advice
    asked = subject.incident.collect if subject.has_incident else []
    steps = [*asked, *_gaps(subject, asked)] if length else []
    return bullets(
        prose(clip(step.what.rstrip(".:"), length))
        + (f": {code(clip(step.command, length))}" if step.command else "")
        for step in steps
    )


def _fix_item(number: int, fix: Fix, length: int, with_command: bool) -> str:
    changes = ", ".join(code(clip(describe_change(change), length)) for change in fix.changes)
    body = paragraphs(
        prose(clip(describe_fix(fix), length)),
        changes,
        fenced(clip(fix.command, length), "sh") if fix.command and with_command else "",
        fix.warning and f"Warning: {prose(clip(fix.warning, length))}",
    )
    marker = f"{number}. "
    return marker + body.replace("\n", "\n" + " " * len(marker)).replace("\n   \n", "\n\n")


def _describe_attempt(attempt: Comparison) -> str:
    changes = "; ".join(map(describe_difference, attempt.suspects))
    return f"It failed in the same way after this change: {changes}."


def _broke_while_serving(incident: Incident) -> bool:
    return incident.phase == "serving" and incident.severity != "warning"


def _gaps(subject: Subject, steps: list[NextStep]) -> Iterator[NextStep]:
    """What a maintainer will ask for, unless a step of the signature already does."""
    diagnosis, run = subject.diagnosis, subject.run
    asked = " ".join(step.command or "" for step in steps)
    if not (run and run.vllm_version) and "vllm" not in diagnosis.packages:
        yield NextStep(what="The version of vLLM", command="vllm --version")
    if not (run and run.launch.command and run.launch.complete):
        yield NextStep(
            what="The exact command, and the log from its first line",
            command="vtrace run -- vllm serve ...",
        )
    has_no_gpu = run is not None and run.platform == "cpu"
    if not (diagnosis.driver_version or has_no_gpu or "nvidia-smi" in asked):
        yield NextStep(what="The GPUs and their driver", command="nvidia-smi")
    if "torch" not in diagnosis.packages and "collect-env" not in asked:
        yield NextStep(
            what="The versions of PyTorch and other packages", command="vllm collect-env"
        )
    if subject.has_incident and not steps and _broke_while_serving(subject.incident):
        yield NextStep(what="The request that triggers it, if there is one, from the client's log")
