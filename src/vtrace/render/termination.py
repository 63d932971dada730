"""A diagnosis short enough for a Kubernetes termination message."""

from vtrace.model.diagnosis import Diagnosis
from vtrace.render.fixes import describe_change
from vtrace.render.text import printable, shorten

MAX_BYTES = 4096
_CAUSE_LENGTH = 600


def termination_message(diagnosis: Diagnosis) -> str:
    incident = diagnosis.incidents[0]
    lines = [
        f"{incident.title} ({incident.signature or 'unnamed'}, {incident.confidence})",
        shorten(incident.cause.text, _CAUSE_LENGTH),
    ]
    for fix in incident.fixes[:1]:
        lines += [f"Fix: {fix.summary}", *map(describe_change, fix.changes)]
    lines += [f"Next: {step.what}" for step in incident.collect[:1]]
    lines.append(incident.explanation)
    return printable("\n".join(lines)).encode()[:MAX_BYTES].decode(errors="ignore")
