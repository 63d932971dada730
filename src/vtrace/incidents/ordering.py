"""Merges an incident's repeats across runs, marks those overcome, and orders the rest."""

from vtrace.model.incident import SEVERITIES, Incident
from vtrace.model.phase import is_later
from vtrace.model.run import FAILED_OUTCOMES, Run


def merge_and_order(incidents: list[Incident], runs: list[Run]) -> list[Incident]:
    merged: dict[tuple[str, str | None], Incident] = {}
    for incident in incidents:
        key = (incident.fingerprint, incident.signature)
        merged[key] = _merge(merged[key], incident) if key in merged else incident
    for incident in merged.values():
        incident.recovered = _was_overcome(incident, runs)
    return sorted(merged.values(), key=_rank)


def _merge(first: Incident, latest: Incident) -> Incident:
    """Cite the first occurrence, but advise on the latest run, whose settings are current."""
    return latest.model_copy(
        update={
            "cause": first.cause,
            "evidence": first.evidence,
            "consequences": first.consequences,
            "traceback": first.traceback,
            "count": first.count + latest.count,
            "runs": sorted({*first.runs, *latest.runs}),
            "severity": min(first.severity, latest.severity, key=SEVERITIES.index),
        }
    )


def _was_overcome(incident: Incident, runs: list[Run]) -> bool:
    if not incident.runs or incident.hazard:
        return False
    last = runs[incident.runs[-1]]
    later = [
        run
        for run in runs[incident.runs[-1] + 1 :]
        if (run.source, run.member, run.replica) == (last.source, last.member, last.replica)
    ]
    if incident.phase == "serving":
        return any(
            run.traffic.statuses.get("200") and run.outcome not in FAILED_OUTCOMES for run in later
        )
    return any(is_later(run.phase, incident.phase or last.phase or "configuring") for run in later)


def _rank(incident: Incident) -> tuple[int, bool, int, bool]:
    return (
        SEVERITIES.index(incident.severity),
        incident.hazard,
        -max(incident.runs, default=-1),
        incident.confidence == "unknown",
    )
