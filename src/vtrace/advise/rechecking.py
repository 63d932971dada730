"""Puts a diagnosis's corrected commands through the launch checks, so that they will start."""

from vtrace.advise.correcting import Correction, correct, key_of, net_changes, with_launch
from vtrace.advise.problems import problem_of
from vtrace.detect.launch.run import find_in_arguments
from vtrace.launch.writing import keyword_for
from vtrace.library.library import Library
from vtrace.model.check import Problem
from vtrace.model.deployment import Deployment
from vtrace.model.fix import Change, Fix
from vtrace.model.incident import Incident


def recheck(incident: Incident, deployment: Deployment, library: Library) -> None:
    run = deployment.run
    before = with_launch(deployment, run.launch)
    found = (problem_of(finding, before, library) for finding in find_in_arguments(before))
    problems = [problem for problem in found if problem]
    # If vLLM got past its own checks, what ours say about this launch is wrong.
    was_refused = run.phase in (None, "configuring") and incident.severity == "fatal"
    disproved = set() if was_refused else set(map(key_of, problems))

    def is_real(problem: Problem) -> bool:
        # The log's own error settles what an unknown release leaves open.
        is_named = keyword_for(problem.setting) in incident.cause.text.replace("-", "_")
        is_logged = problem.signature == incident.signature or (was_refused and is_named)
        is_sure = problem.severity == "fatal" or is_logged
        return is_sure and key_of(problem) not in disproved

    has_command = bool(incident.fixes and incident.fixes[0].command)
    if was_refused and not has_command and _is_about_settings(incident, problems, library):
        correction = correct(before, library, find_in_arguments, is_real)
        if correction.made:
            incident.fixes.insert(0, _extended(Fix(summary="Correct the command"), correction))
    checked: list[Fix] = []
    for fix in incident.fixes:
        kept: Fix | None = fix
        if fix.launch:
            start = with_launch(deployment, fix.launch)
            correction = correct(start, library, find_in_arguments, is_real)
            correction.left = list(filter(is_real, correction.left))
            kept = None if _is_undone(fix, correction) else _extended(fix, correction)
        if kept and not any(kept.launch and kept.command == other.command for other in checked):
            checked.append(kept)
    incident.fixes = checked


def _is_about_settings(incident: Incident, problems: list[Problem], library: Library) -> bool:
    if incident.signature is None or any(p.signature == incident.signature for p in problems):
        return True
    categories = {problem.category for problem in problems}
    return incident.category in categories and library.get(incident.signature).general


def _is_undone(fix: Fix, correction: Correction) -> bool:
    """Whether the launch can start only without what the fix sets."""
    wanted = {change.name for change in fix.changes if change.new is not None}
    removed = {c.name for _, made in correction.made for c in made.changes if c.new is None}
    return bool(wanted) and wanted <= removed and all(c.new is not None for c in fix.changes)


def _extended(fix: Fix, correction: Correction) -> Fix:
    more = [_with_reason(c, problem) for problem, made in correction.made for c in made.changes]
    warnings = [fix.warning, *(made.warning for _, made in correction.made)]
    warnings += [f"Correct this too: {p.given}. {p.reason}" for p in correction.left]
    launch = correction.deployment.run.launch
    return fix.model_copy(
        update={
            "changes": net_changes([*fix.changes, *more]),
            "launch": launch,
            "command": launch.command,
            "warning": " ".join(dict.fromkeys(filter(None, warnings))) or None,
        }
    )


def _with_reason(change: Change, problem: Problem) -> Change:
    if change.working or change.name != problem.setting.partition(".")[0]:
        return change
    reason = (
        problem.reason if change.name == problem.setting else f"{problem.given}: {problem.reason}"
    )
    return change.model_copy(update={"working": reason[:1].lower() + reason[1:].rstrip(".")})
