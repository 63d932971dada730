"""The part of a report that says what happened, and how sure that is."""

from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.render.markdown.subject import Subject, clip, place_of
from vtrace.render.markdown.text import bullets, code, fenced, paragraphs, prose
from vtrace.render.sentences import describe_incident, describe_possible

_CERTAINTY = {
    "confirmed": "**Confirmed:** the log states this cause.",
    "likely": "**Inferred:** the log points to this cause, but does not prove it.",
    "unknown": "**Not confirmed:** this is only a symptom. The cause is not in the log.",
}
_SEVERAL_CAUSES = "**The error is confirmed,** but it has several possible causes."


def cause_section(subject: Subject) -> str:
    if not subject.has_incident:
        return "vtrace found no failure in the input."
    incident, room = subject.incident, subject.room
    where = [code(clip(place_of(incident.cause), room.facts))]
    if process := incident.cause.process:
        where.append(f"in {code(clip(process, room.facts))}")
    if len(incident.processes) > 1:
        where[-1] += f" and {len(incident.processes) - 1} more"
    return paragraphs(
        f"{describe_incident(incident, subject.run)} From {', '.join(where)}:",
        fenced(clip(incident.cause.text, room.cause)),
        bullets([_certainty(incident), _explanation(subject), _project(subject), *_links(subject)]),
        _possible_causes(subject),
        evidence_of(subject),
    )


def evidence_of(subject: Subject) -> str:
    if not subject.room.evidence:
        return ""
    lines = quoted_lines(subject.incident.evidence, subject.incident.cause, subject.room.evidence)
    return lines and paragraphs("Related lines:", lines)


def traceback_section(subject: Subject) -> str:
    traceback, room = subject.incident.traceback, subject.room.traceback
    if not (traceback and room):
        return ""
    origin = None
    if traceback.process and traceback.process != subject.incident.cause.process:
        process = code(clip(traceback.process, subject.room.facts))
        origin = f"From {process}, at line {traceback.line}:"
    return paragraphs(origin, fenced(clip(traceback.text, room), "pytb"))


def quoted_lines(citations: list[Citation], cause: Citation, length: int) -> str:
    """Each under its line number, and its file's name where that is not the cause's."""
    lines = []
    for cited in sorted(citations, key=lambda c: (c.source, c.member or "", c.line)):
        is_beside = (cited.source, cited.member) == (cause.source, cause.member)
        text = f"{f'line {cited.line}' if is_beside else place_of(cited)}: {cited.text}"
        lines.append(clip(text, length).replace("\n", "\n    "))
    return fenced("\n".join(lines)) if lines else ""


def _certainty(incident: Incident) -> str:
    is_open = incident.meaning == "broad" and incident.confidence == "confirmed"
    return _SEVERAL_CAUSES if is_open else _CERTAINTY[incident.confidence]


def _links(subject: Subject) -> list[str]:
    incident = subject.incident
    links = {"Known bug": incident.bug and incident.bug.thread, "Runbook": incident.runbook}
    length = subject.room.facts
    return [f"**{label}:** {code(clip(url, length))}" for label, url in links.items() if url]


def _possible_causes(subject: Subject) -> str:
    length = subject.room.advice
    causes = bullets(
        prose(clip(describe_possible(possible), length))
        + (f" {code(clip(possible.command, length))}" if possible.command else "")
        for possible in (subject.incident.possible if length else ())
    )
    return causes and paragraphs("The usual causes:", causes)


def _explanation(subject: Subject) -> str:
    incident, room = subject.incident, subject.room
    if incident.signature is None:
        return f"**vtrace's explanation:** {prose(clip(incident.explanation, 4 * room.facts))}"
    text = clip(f"{incident.title.rstrip('.')}. {incident.explanation}", 4 * room.facts)
    return f"**vtrace's explanation** ({code(clip(incident.signature, room.facts))}): {prose(text)}"


def _project(subject: Subject) -> str:
    incident = subject.incident
    if incident.confidence == "unknown" or incident.project is None:
        return "**Project:** the log does not say whose fault this is."
    basis = "by the signature" if incident.signature else "inferred from the deepest frame"
    return f"**Project:** {prose(clip(incident.project, subject.room.facts))} ({basis})."
