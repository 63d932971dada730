"""Whether a run ended with an error, or went on after it."""

from vtrace.cause.candidates import Candidate
from vtrace.model.phase import is_later
from vtrace.model.records import RunLog

# A stats line, or the answer to a streamed request, can follow a crash closely.
LINES_AFTER_CRASH = 3


def was_harmless(candidate: Candidate) -> bool:
    """Whether the run got past it, so that it is not worth reporting."""
    log, signature = candidate.log, candidate.signature
    if signature and signature.transient and log.progress_line > candidate.last_line:
        return True
    if signature and (signature.severity != "fatal" or candidate.event is None):
        return False
    if candidate.handling == "handled" and not _is_stated_by_line(candidate):
        return True
    became_ready = log.ready_line is not None and log.ready_line > candidate.last_line
    return became_ready and candidate.phase != "serving" and log.progress_line > candidate.last_line


def can_be_fatal(candidate: Candidate) -> bool:
    if candidate.signature and candidate.signature.severity != "fatal":
        # A bad request can still take the engine down.
        return candidate.role == "cause" and escaped_the_engine(candidate)
    return True


def escaped_the_engine(candidate: Candidate) -> bool:
    if candidate.handling != "uncaught" or candidate.event is None:
        return False
    # A script that calls `LLM()` has no server around it to catch a bad request.
    log = candidate.log
    return bool(candidate.event.heading) or (log.has_start and not _is_server(log))


def is_outlived(candidate: Candidate) -> bool:
    """Whether the run made progress after it."""
    log = candidate.log
    if candidate.event is None:
        return False
    if log.ready_line is not None:
        return log.progress_line > candidate.last_line + LINES_AFTER_CRASH
    return any(
        span.line > candidate.last_line and is_later(span.phase, candidate.event.phase)
        for span in log.run.phases
    )


def ends_the_run(candidate: Candidate) -> bool:
    log, event = candidate.log, candidate.event
    if candidate.role in ("wrapper", "symptom"):
        return candidate.handling == "uncaught" or not is_outlived(candidate)
    if candidate.is_bare_line or candidate.handling == "request":
        return False
    if candidate.handling == "uncaught":
        return log.ready_line is None or not (is_outlived(candidate) or _is_from_client(candidate))
    if candidate.match is None and log.is_vllm and event and event.first.level:
        return False
    # In a paste, a warning may be all that was kept of a failure. In a whole log it is a warning.
    if candidate.handling == "handled" and log.has_start:
        return False
    return not is_outlived(candidate)


def _is_stated_by_line(candidate: Candidate) -> bool:
    """A signature may name a fatal fault that is logged only as a warning."""
    return bool(candidate.match and candidate.event and candidate.event.kind == "line")


def _is_server(log: RunLog) -> bool:
    return log.run.launch.style == "serve" or bool(log.run.traffic.statuses)


def _is_from_client(candidate: Candidate) -> bool:
    """A job often sends its server's and its client's output to one file."""
    event = candidate.event
    if event is None or event.kind != "traceback" or event.first.pid or event.heading:
        return False
    return _is_server(candidate.log) and not any("vllm" in frame for frame in event.frame_texts())
