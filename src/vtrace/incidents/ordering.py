"""Merges an incident's repeats across runs, marks the recovered ones, and orders the rest."""

from vtrace.incidents.recovery import mark_recovered
from vtrace.model.categories import traits_of
from vtrace.model.incident import SEVERITIES, Incident
from vtrace.model.run import Run


def merge_and_order(incidents: list[Incident], runs: list[Run]) -> list[Incident]:
    merged: dict[tuple[str, str | None], Incident] = {}
    for incident in incidents:
        key = (incident.fingerprint, incident.signature)
        merged[key] = _merge(merged[key], incident) if key in merged else incident
    mark_recovered(list(merged.values()), runs)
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


def _rank(incident: Incident) -> tuple[int, bool, int, bool, bool]:
    return (
        SEVERITIES.index(incident.severity),
        incident.hazard,
        -max(incident.runs, default=-1),
        # A few bad requests matter less than a queue or a pause, which hit every request.
        incident.severity == "warning" and traits_of(incident.category).is_harmless_when_rare,
        incident.confidence == "unknown",
    )
