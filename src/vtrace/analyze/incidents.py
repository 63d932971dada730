"""A verdict, written out as an incident."""

import hashlib

from vtrace.analyze import unnamed
from vtrace.analyze.fixes import derive_values, fixes_for
from vtrace.analyze.ledger import ledgers_for
from vtrace.analyze.readings import Reading
from vtrace.analyze.root_cause import Verdict, identity, times_seen
from vtrace.library.formulas.facts import Facts
from vtrace.library.library import Library
from vtrace.library.matching import Match
from vtrace.library.templates import fill, fill_each
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.evidence import Citation
from vtrace.model.incident import Confidence, Incident, NextStep
from vtrace.model.records import Event, RunLog
from vtrace.model.stable import stable_words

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
        facts = Facts(log, incident.phase, dict(root.match.values), case.gpus, case.host)
        _explain(incident, root.match, facts, library)
    else:
        _describe_unnamed(incident, root)
    return incident


def fingerprint_of(reading: Reading) -> str:
    """From the message's stable words, never the signature, which a later library may change."""
    words = stable_words(reading.cause.text)
    if reading.match and (reading.event is None or reading.role == "hazard"):
        # Several findings and hazards may cite one line, such as that of the arguments.
        words = reading.match.subject
    statement = reading.statement
    if statement and ": " not in statement.text and (frame := unnamed.deepest_frame(statement)):
        # A bare `AssertionError` says nothing without its place.
        words += stable_words(f"{frame.text.rpartition('/')[2]} {frame.code}")
    if reading.event and reading.role == "cause":
        # The same words mean different faults while loading and while serving.
        words += f" {reading.phase}"
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]


def _confidence_of(root: Reading) -> Confidence:
    if root.role in ("symptom", "wrapper"):
        return "unknown"
    if root.signature:
        return root.signature.confidence
    return "likely" if root.is_bare_line else "confirmed"


def _explain(incident: Incident, match: Match, facts: Facts, library: Library) -> None:
    signature, values = match.signature, facts.values
    if facts.run.model:
        values.setdefault("model", facts.run.model)
    if busy := [gpu.utilization.mean_percent for gpu in facts.gpus if gpu.utilization]:
        values["gpu_busy_percent"] = f"{sum(busy) / len(busy):.0f}"
    derive_values(signature, facts)
    incident.ledgers = ledgers_for(signature, facts)
    incident.signature, incident.category = signature.id, signature.category
    incident.title = signature.title
    incident.explanation = " ".join(fill_each(signature.explain, values))
    incident.project = signature.project
    by_place = {citation.place: citation for citation in (*match.evidence, *incident.evidence)}
    incident.evidence = list(by_place.values())
    incident.values = values
    incident.fixes = fixes_for(signature, facts, match.scene, library.patterns)
    incident.avoid = fill_each(signature.avoid, values)
    incident.collect = [
        NextStep(what=what, command=step.command)
        for step in signature.collect
        if (what := fill(step.what, values))
    ]
    incident.sources = signature.sources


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
