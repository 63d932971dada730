"""Tells a run's root cause from its consequences, and from what the run survived."""

from dataclasses import dataclass, field

from vtrace.cause.candidates import Reading
from vtrace.model.incident import Severity
from vtrace.model.phase import is_later
from vtrace.model.records import RunLog
from vtrace.model.stable import stable_words

# A stats line or the answer to a streamed request can follow a crash closely.
_AFTERMATH_LINES = 3
# How far an access line may be from the error that explains it.
_ACCESS_LINE_REACH = 400
# Probing for an optional module, or retrying a download, logs the same errors as a real failure.
_PROBED = ("install", "model")


@dataclass(eq=False)
class Verdict:
    """One fault of one run, with the readings that repeat it, follow from it or back it up."""

    root: Reading
    severity: Severity
    repeats: list[Reading] = field(default_factory=list)
    consequences: list[Reading] = field(default_factory=list)
    support: list[Reading] = field(default_factory=list)


def judge_run(log: RunLog, readings: list[Reading]) -> list[Verdict]:
    hazards = [reading for reading in readings if reading.role == "hazard"]
    faults = [r for r in readings if r.role != "hazard" and not _was_survived(log, r)]
    verdicts = []
    if ending := _judge_ending(log, faults):
        verdicts.append(ending)
        ending.consequences += _latent_causes(ending, readings)
        taken = {ending.root, *ending.repeats, *ending.consequences}
        faults = [reading for reading in faults if reading not in taken]
    verdicts += _judge_lesser(log, faults, has_ending=ending is not None)
    verdicts += [_group(same, "warning") for same in _by_identity(hazards)]
    return verdicts


def _latent_causes(ending: Verdict, readings: list[Reading]) -> list[Reading]:
    """Errors that the run seemed to survive, and whose signatures explain this very ending."""
    ended_by = ending.root.signature
    return [
        reading
        for reading in readings
        if ended_by
        and reading.role == "cause"
        and reading.signature
        and ended_by.id in reading.signature.explains
        and reading not in (ending.root, *ending.repeats, *ending.consequences)
    ]


def _was_survived(log: RunLog, reading: Reading) -> bool:
    signature = reading.signature
    if signature and signature.transient and log.progress_line > reading.last_line:
        return True
    if signature and (signature.severity != "fatal" or reading.event is None):
        return False
    if reading.handling == "handled" and not _is_stated_by_line(reading):
        return True
    became_ready = log.ready_line is not None and log.ready_line > reading.last_line
    return became_ready and reading.phase != "serving" and log.progress_line > reading.last_line


def _is_stated_by_line(reading: Reading) -> bool:
    """A signature may name a fatal fault that is logged only as a warning."""
    return bool(reading.match and reading.event and reading.event.kind == "line")


def _can_be_fatal(reading: Reading) -> bool:
    if reading.signature and reading.signature.severity != "fatal":
        # A bad request can still take the engine down.
        return reading.role == "cause" and _escaped_the_engine(reading)
    return True


def _escaped_the_engine(reading: Reading) -> bool:
    if reading.handling != "uncaught" or reading.event is None:
        return False
    # A script that calls `LLM()` has no server around it to catch a bad request.
    log = reading.log
    return bool(reading.event.heading) or (log.has_start and not _is_server(log))


def _is_server(log: RunLog) -> bool:
    return log.run.launch.style == "serve" or bool(log.run.traffic.statuses)


def _is_from_a_client(reading: Reading) -> bool:
    """A job often sends its server's and its client's output to one file."""
    event = reading.event
    if event is None or event.kind != "traceback" or event.first.pid or event.heading:
        return False
    frames = event.frame_texts()
    return _is_server(reading.log) and not any("vllm" in frame for frame in frames)


def _is_outlived(log: RunLog, reading: Reading) -> bool:
    if reading.event is None:
        return False
    if log.ready_line is not None:
        return log.progress_line > reading.last_line + _AFTERMATH_LINES
    return any(
        span.line > reading.last_line and is_later(span.phase, reading.event.phase)
        for span in log.run.phases
    )


def _ends_the_run(log: RunLog, reading: Reading) -> bool:
    if reading.role in ("wrapper", "symptom"):
        return reading.handling == "uncaught" or not _is_outlived(log, reading)
    if reading.is_bare_line or reading.handling == "request":
        return False
    if reading.handling == "uncaught":
        return log.ready_line is None or not (
            _is_outlived(log, reading) or _is_from_a_client(reading)
        )
    if reading.match is None and log.is_vllm and reading.event and reading.event.first.level:
        return False
    # In a paste, a warning may be all that was kept of a failure. In a whole log it is a warning.
    if reading.handling == "handled" and log.has_start:
        return False
    return not _is_outlived(log, reading)


def _judge_ending(log: RunLog, faults: list[Reading]) -> Verdict | None:
    candidates = [reading for reading in faults if _can_be_fatal(reading)]
    endings = [reading for reading in candidates if _ends_the_run(log, reading)]
    if not endings:
        return None
    death = min(reading.last_line for reading in endings)
    # Once the run is known to have died, whatever it did not outlive may be why.
    suspects = [
        reading
        for reading in candidates
        if reading in endings or not _is_outlived(log, reading) or _escaped_the_engine(reading)
    ]
    root = min(suspects, key=lambda reading: (_suspicion(reading, death), reading.cause.line))
    verdict = Verdict(root, "fatal")
    if root.match is None and not log.is_vllm and (reply := _reply_before(root, faults)):
        verdict, root = Verdict(reply, "error"), reply
    for reading in faults:
        if reading is root:
            continue
        if identity(reading) == identity(root):
            verdict.repeats.append(reading)
        elif reading.last_line > root.cause.line or reading in suspects:
            verdict.consequences.append(reading)
    return verdict


def _reply_before(failure: Reading, faults: list[Reading]) -> Reading | None:
    """In a client's output, the server's error comes before the client's own stumble over it."""
    earlier = (r for r in faults if r.role == "cause" and r.cause.line < failure.cause.line)
    return next((r for r in earlier if r.signature and r.signature.severity == "error"), None)


def _suspicion(reading: Reading, death: int) -> int:
    """Lower is likelier to be the root. Within a rank the earliest wins."""
    if reading.role == "wrapper":
        # An exit status says less than the error line just before it.
        return 6 if reading.event else 8
    if reading.role == "symptom":
        return 4 if reading.event else 5
    if reading.is_bare_line:
        return 7
    if reading.quoted or (reading.handling == "handled" and reading.cause.line < death - 200):
        return 2
    if reading.signature and reading.handling == "handled":
        return 2 if reading.signature.general else 1
    if reading.signature and reading.handling != "request":
        return int(reading.signature.category in _PROBED and _was_caught(reading))
    if reading.cause.line > death and reading.handling != "uncaught":
        return 5
    return {"uncaught": 0, "logged": 1}.get(reading.handling, 3)


def _was_caught(reading: Reading) -> bool:
    if reading.handling == "uncaught" or reading.event is None:
        return False
    return reading.event.kind != "line" or reading.event.first.level is not None


def _judge_lesser(log: RunLog, faults: list[Reading], *, has_ending: bool) -> list[Verdict]:
    """Errors that failed requests, or that nothing shows to have ended the run."""
    kept = [reading for reading in faults if _is_worth_reporting(log, reading, has_ending)]
    if any(not reading.is_bare_line for reading in kept) or has_ending:
        kept = [reading for reading in kept if not reading.is_bare_line]
    elif kept:
        is_last_word = kept[-1].last_line + _AFTERMATH_LINES >= log.run.end_line
        doubtful = log.has_start and (log.ready_line is not None or not is_last_word)
        return [Verdict(kept[0], "warning" if doubtful else "error", consequences=kept[1:])]
    verdicts = [
        _group(same, _lesser_severity(log, same))
        for same in _by_identity([reading for reading in kept if reading.role == "cause"])
    ]
    for same in _by_identity([reading for reading in kept if reading.role != "cause"]):
        if owner := next((v for v in verdicts if _accounts_for(v, same[0])), None):
            owner.consequences += same
        else:
            verdicts.append(_group(same, _lesser_severity(log, same)))
    return verdicts


def _is_worth_reporting(log: RunLog, reading: Reading, has_ending: bool) -> bool:
    if reading.signature and reading.signature.severity != "fatal":
        return reading.role != "wrapper"
    if reading.is_bare_line:
        return log.progress_line < reading.cause.line and log.shutdown is None
    if reading.role != "cause" or reading.handling == "handled":
        return False
    return reading.phase == "serving" or not (has_ending or _is_outlived(log, reading))


def _accounts_for(verdict: Verdict, symptom: Reading) -> bool:
    return (
        verdict.root.role == "cause"
        and verdict.root.event is not None
        and abs(symptom.cause.line - verdict.root.cause.line) <= _ACCESS_LINE_REACH
    )


def _lesser_severity(log: RunLog, same: list[Reading]) -> Severity:
    signature = same[0].signature
    if signature and signature.severity == "warning":
        return "warning"
    if signature and signature.category == "request":
        answered = log.run.traffic.statuses.get("200", 0)
        rejected = times_seen(same)
        if answered and (rejected < 3 or rejected * 20 < answered):
            return "warning"
    return "error"


def times_seen(readings: list[Reading]) -> int:
    """The most that one process printed it, since ranks and loggers repeat one another."""
    counts = (max(r.event.count_by_process.values()) if r.event else 1 for r in readings)
    return max(counts)


def identity(reading: Reading) -> str:
    if reading.signature and (reading.role != "cause" or not reading.signature.general):
        return reading.signature.id
    return stable_words(reading.cause.text)


def _by_identity(readings: list[Reading]) -> list[list[Reading]]:
    groups: dict[str, list[Reading]] = {}
    for reading in readings:
        groups.setdefault(identity(reading), []).append(reading)
    return list(groups.values())


def _group(same: list[Reading], severity: Severity) -> Verdict:
    return Verdict(same[0], severity, repeats=same[1:])
