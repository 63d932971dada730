"""One incident as a short message, and as the JSON that a webhook or a command receives."""

import html
from collections.abc import Mapping
from datetime import UTC, datetime

from vtrace.model.diagnosis import Diagnosis
from vtrace.model.incident import Incident
from vtrace.render.fixes import describe_change
from vtrace.render.text import printable, shorten

_LINE_LENGTH = 700
_FIELDS = {
    *("id", "fingerprint", "signature", "category", "severity", "confidence", "title"),
    *("explanation", "phase", "cause", "count", "values", "fixes", "collect"),
}


def alert_text(incident: Incident, where: str = "") -> str:
    names = ", ".join(filter(None, (incident.id, incident.signature)))
    lines = [
        f"{incident.severity.upper()}: {incident.title}" + (f" ({names})" if names else ""),
        where,
        incident.explanation,
        f"{incident.cause.place}: {incident.cause.text}",
    ]
    for fix in incident.fixes[:1]:
        lines += [f"Fix: {fix.summary}", *map(describe_change, fix.changes), fix.command or ""]
    if not incident.fixes:
        lines += [f"Next: {step.what}" for step in incident.collect[:1]]
    return printable("\n".join(shorten(line, _LINE_LENGTH) for line in lines if line))


def alert_payload(masked: Diagnosis, host: str, labels: Mapping[str, str]) -> dict[str, object]:
    """For the first incident of a diagnosis that is already masked."""
    incident = masked.incidents[0]
    run = masked.runs[incident.runs[-1]] if incident.runs else None
    model = run.model if run else None
    where = [model, f"on {host}", *(f"{name}={value}" for name, value in labels.items())]
    details = incident.model_dump(mode="json", include=_FIELDS)
    for fix in details["fixes"]:
        del fix["launch"]
    return {
        # Slack decodes these three entities. Unescaped, `<!channel>` in a log would call everyone.
        "text": html.escape(alert_text(incident, " ".join(filter(None, where))), quote=False),
        "mrkdwn": False,
        "model": model,
        "host": host,
        "labels": dict(labels),
        "severity": incident.severity,
        "title": incident.title,
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "vllm_version": run.vllm_version if run else None,
        "incident": details,
    }
