"""How a run ended."""

from vtrace.cause.root_cause import Verdict
from vtrace.model.clock import seconds_between
from vtrace.model.phase import ACTIVITIES
from vtrace.model.records import Finding, RunLog
from vtrace.model.run import Outcome

# More lines than this after a step are those of the script that called `LLM()`.
_OWN_LINES = 50


def outcome_of(log: RunLog, verdicts: list[Verdict]) -> Outcome:
    ending = next((verdict for verdict in verdicts if verdict.severity == "fatal"), None)
    if ending is None:
        if log.shutdown or log.has_exited:
            return "stopped"
        return "running" if log.run.phase == "serving" and log.is_vllm else "unknown"
    if ending.root.signature and ending.root.signature.freezes:
        return "hung"
    if log.ready_line is not None or ending.root.phase == "serving":
        return "crashed"
    return "failed-to-start" if ending.root.phase or log.has_start else "unknown"


def unfinished_start(log: RunLog) -> Finding | None:
    """A start that neither failed nor got as far as serving."""
    run = log.run
    if log.last_milestone is None or run.phase is None or run.phase == "serving":
        return None
    # `LLM()` prints nothing more once its engine is up.
    went_on = run.phase == "starting-api" or run.end_line > log.last_milestone.number + _OWN_LINES
    if not log.is_vllm or (went_on and run.launch.style != "serve"):
        return None
    values = {"activity": ACTIVITIES[run.phase]}
    last_time = (log.shutdown and log.shutdown.time) or run.ended
    if (seconds := seconds_between(run.started, last_time)) is not None:
        values["seconds"] = str(seconds)
    reached = log.cite(log.last_milestone)
    if log.shutdown:
        return Finding("stopped-before-ready", log.cite(log.shutdown), values, [reached])
    return None if log.has_exited else Finding("log-ends-before-ready", reached, values)
