"""The rest of a report, folded away."""

from vtrace.model.incident import Incident
from vtrace.model.phase import ACTIVITIES
from vtrace.render.markdown.cause import quoted_lines
from vtrace.render.markdown.subject import Subject, clip, place_of
from vtrace.render.markdown.text import bullets, code, fenced, folded, paragraphs, prose, table
from vtrace.render.text import plural, shorten
from vtrace.render.timeline import duration

_OTHER_INCIDENTS = 20
_OTHER_CAUSE_LENGTH = 600
_INPUT_NOTES = 10


def folded_sections(subject: Subject) -> str:
    return paragraphs(
        _consequences(subject),
        _other_incidents(subject),
        _settings(subject),
        _timeline(subject),
        _packages(subject),
        _input_notes(subject),
    )


def _consequences(subject: Subject) -> str:
    if not (subject.has_incident and subject.room.consequences):
        return ""
    incident = subject.incident
    lines = quoted_lines(incident.consequences, incident.cause, subject.room.consequences)
    return folded(f"Later errors that it caused ({len(incident.consequences)})", lines)


def _other_incidents(subject: Subject) -> str:
    others, length = subject.diagnosis.incidents[1:], subject.room.others
    if not length:
        return ""
    described = [_other(incident, length) for incident in others[:_OTHER_INCIDENTS]]
    if rest := others[_OTHER_INCIDENTS:]:
        described.append(f"And {plural(len(rest), 'other')}.")
    return folded(f"Other incidents in the log ({len(others):,})", *described)


def _other(incident: Incident, length: int) -> str:
    name = f" {prose(clip(incident.title, length))}," if incident.signature else ""
    times = f", {incident.count:,} times" if incident.count > 1 else ""
    recovered = ", then recovered" if incident.recovered else ""
    place = code(clip(place_of(incident.cause), length))
    return paragraphs(
        f"**{incident.severity.capitalize()}:**{name} at {place}{times}{recovered}",
        fenced(shorten(incident.cause.text, min(length, _OTHER_CAUSE_LENGTH))),
    )


def _settings(subject: Subject) -> str:
    run, length = subject.run, subject.room.settings
    if run is None or not length:
        return ""
    settings = [f"{name} {value}" for name, value in sorted(run.settings.items())]
    settings += [f"{name}={value}" for name, value in sorted(run.launch.env.items())]
    lines = "\n".join(clip(setting, length) for setting in settings)
    return folded("Settings in effect", lines and fenced(lines))


def _timeline(subject: Subject) -> str:
    phases = subject.run.phases if subject.run and subject.room.settings else []
    rows = [
        (ACTIVITIES[s.phase], code(s.time or ""), "" if s.seconds is None else duration(s.seconds))
        for s in phases
    ]
    return folded("Timeline", table(("Phase", "Began", "Took"), rows) if len(rows) > 1 else "")


def _packages(subject: Subject) -> str:
    packages, length = subject.diagnosis.packages, subject.room.settings
    if not (packages and length):
        return ""
    lines = (clip(f"{name} {version}", length) for name, version in sorted(packages.items()))
    return folded("Packages", fenced("\n".join(lines)))


def _input_notes(subject: Subject) -> str:
    length = subject.room.others
    notes = dict.fromkeys(note for read in subject.diagnosis.inputs for note in read.notes)
    items = (prose(clip(note, length)) for note in list(notes)[:_INPUT_NOTES] if length)
    return folded("Notes on the input", bullets(items))
