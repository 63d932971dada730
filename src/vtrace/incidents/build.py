"""A verdict, written out as an incident."""

from vtrace.cause.candidates import Reading
from vtrace.cause.root_cause import Verdict, identity, times_seen
from vtrace.incidents import unnamed
from vtrace.incidents.explain import explain
from vtrace.incidents.fingerprint import fingerprint_of
from vtrace.library.library import Library
from vtrace.model.deployment import Deployment
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.evidence import Citation
from vtrace.model.incident import Confidence, Incident
from vtrace.model.records import Event, RunLog

MAX_CONSEQUENCES = 20


def write_incident(verdict: Verdict, log: RunLog, case: Diagnosis, library: Library) -> Incident:
    """`log` is the run that the fault hit; `case` gives the machine."""
    root = verdict.root
    same = [root, *verdict.repeats]
    incident = Incident(
        fingerprint=fingerprint_of(root),
        count=1 if verdict.severity == "fatal" or root.role == "hazard" else times_seen(same),
        severity=verdict.severity,
        confidence=_confidence_of(root),
        hazard=root.role == "hazard" and verdict.severity == "warning",
        title=unnamed.title_of(root.quoted or root.cause.text),
        phase=root.phase or log.run.phase,
        cause=root.cause,
        last_time=(root.event and root.event.last_time) or root.cause.time,
        exception=root.statement.exception if root.statement else None,
        processes=sorted({p for r in same if r.event for p in r.event.count_by_process if p}),
        evidence=[reading.cause for reading in verdict.support],
        consequences=_distinct(verdict.consequences),
        traceback=_traceback_of([*same, *verdict.consequences[:1]]),
    )
    if root.match:
        explain(incident, root.match, Deployment(log.run, case.gpus, case.host), log, library)
    else:
        _describe_unnamed(incident, root)
    return incident


def _confidence_of(root: Reading) -> Confidence:
    if root.role in ("symptom", "wrapper"):
        return "unknown"
    if root.signature:
        return root.signature.confidence
    return "likely" if root.is_bare_line else "confirmed"


def _describe_unnamed(incident: Incident, root: Reading) -> None:
    incident.search_url = unnamed.search_url(root.quoted or root.cause.text, root.log.run.secrets)
    incident.explanation = "No signature names this failure."
    if root.quoted:
        incident.explanation += " The log holds it only as quoted by another process."
    frame = root.statement and unnamed.deepest_frame(root.statement)
    if frame and root.event:
        text = f"{unnamed.without_install_path(frame.text)}\n{frame.code}".rstrip()
        end_line = frame.code_number or frame.number
        incident.evidence.insert(0, root.event.cite(frame.number, end_line, text))
        incident.project = unnamed.project_of(frame)
        if incident.project:
            incident.explanation += f" It was raised in {incident.project}."


def _distinct(readings: list[Reading]) -> list[Citation]:
    first_of_each: dict[str, Citation] = {}
    for reading in readings:
        first_of_each.setdefault(identity(reading), reading.cause)
    return list(first_of_each.values())[:MAX_CONSEQUENCES]


def _traceback_of(readings: list[Reading]) -> Citation | None:
    for reading in readings:
        event = reading.event
        if event and reading.role != "wrapper" and any(s.frames for s in event.chain):
            return event.cite(event.first.number, event.end_line, _reprint(event))
    return None


def _reprint(event: Event) -> str:
    parts = []
    for statement in event.chain:
        frames = [f"  {f.text}\n    {f.code}".rstrip() for f in statement.frames]
        if event.kind == "native":
            parts += [statement.text, *frames]
        else:
            parts += ["Traceback (most recent call last):"] * bool(frames)
            parts += [*frames, statement.text]
        if statement is not event.chain[-1]:
            link = "While handling that" if statement.handled else "That led to"
            parts.append(f"\n{link}:\n")
    return "\n".join(parts)
