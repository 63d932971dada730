"""Adds to the store whatever in a diagnosis is new."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from vtrace.model.diagnosis import Diagnosis
from vtrace.model.history import Excerpt
from vtrace.model.incident import Incident
from vtrace.model.phase import Phase
from vtrace.store.database import Row, Store
from vtrace.store.origins import Origin, as_text
from vtrace.store.runs import Sighting, digest, machine_of, save_run
from vtrace.store.status import refresh_incidents, settle_around

_INPUTS_KEPT = 20


@dataclass
class Case:
    """A masked diagnosis. `origins` is keyed by source; an excerpt is read only when needed."""

    diagnosis: Diagnosis
    origins: dict[str, Origin]
    excerpt_of: Callable[[int], Excerpt]


@dataclass
class Recorded:
    """Row ids, in the order of the diagnosis's runs and incidents, and each incident's time."""

    runs: list[int]
    incidents: list[int]
    first_times: list[str]


@dataclass
class _Hit:
    """An occurrence to be, and its row if it has one."""

    seen: Sighting | None
    key: str
    count: int
    time: str
    stored: Row | None = None


def record(store: Store, case: Case) -> Recorded:
    sightings = _sightings(case)
    machine = machine_of(case.diagnosis)
    taken: set[int] = set()
    for seen in sightings:
        save_run(store, seen, machine, taken)
        taken.add(seen.id)
    recorded = Recorded([seen.id for seen in sightings], [], [])
    touched = set()
    for position, incident in enumerate(case.diagnosis.incidents):
        hits = _hits(incident, sightings, case.origins[incident.cause.source])
        incident_id = _incident_id(store, incident.fingerprint)
        # Of two readings of one message in one run, the first is the graver.
        claimed = {
            i for o in case.diagnosis.incidents[:position] if _alike(o, incident) for i in o.runs
        }
        own = [h for h in hits if not any(h.seen is sightings[i] for i in claimed)]
        if _save_hits(store, incident_id, own, case, position):
            touched.add(incident_id)
        recorded.incidents.append(incident_id)
        first = hits[0]
        recorded.first_times.append(
            min(first.time, first.stored["seen_at"]) if first.stored else first.time
        )
    for seen in sightings:
        touched |= _drop_superseded(store, seen)
    changed = [seen for seen in sightings if seen.changed]
    for model in {seen.model for seen in changed if seen.model}:
        of_model = [seen for seen in changed if seen.model == model]
        start = min(seen.started_at for seen in of_model)
        touched |= settle_around(store, model, start, max(seen.ended_at for seen in of_model))
    refresh_incidents(
        store, touched | set(store.column("SELECT id FROM incidents WHERE last_seen IS NULL"))
    )
    _mark_diagnosed(store, recorded.incidents)
    return recorded


def _mark_diagnosed(store: Store, incident_ids: list[int]) -> None:
    """The incident that led the diagnosis is the one that `vtrace report` takes next."""
    if incident_ids and latest_incident(store) != incident_ids[0]:
        now = datetime.now(UTC).isoformat(" ", "microseconds")
        store.update("incidents", incident_ids[0], diagnosed_at=now)


def latest_incident(store: Store) -> int | None:
    row = store.row("SELECT id FROM incidents ORDER BY diagnosed_at DESC LIMIT 1")
    return row["id"] if row else None


def _alike(one: Incident, other: Incident) -> bool:
    return one.fingerprint == other.fingerprint


def _sightings(case: Case) -> list[Sighting]:
    sightings = [Sighting(run, case.origins[run.source].path, []) for run in case.diagnosis.runs]
    for incident in case.diagnosis.incidents:
        for index in incident.runs:
            sightings[index].incidents.append(incident)
    for (source, *_), group in groupby(
        sightings, lambda s: (s.run.source, s.run.member, s.run.replica)
    ):
        _place_in_time(list(group), case.origins[source])
    return sightings


def _place_in_time(log: list[Sighting], origin: Origin) -> None:
    """A run without a time follows the run before it, or else is as old as its file."""
    first_time = next(filter(None, (origin.date(seen.run.started) for seen in log)), None)
    time = first_time or as_text(origin.modified)
    for seen in log:
        seen.started_at = origin.date(seen.run.started) or time
        seen.ended_at = time = max(origin.date(seen.run.ended) or "", seen.started_at)
    model = None
    for seen in reversed(log):
        seen.model = model = seen.run.model or model


def _hits(incident: Incident, sightings: list[Sighting], origin: Origin) -> list[_Hit]:
    cause = incident.cause
    stated, last = origin.date(cause.time), origin.date(incident.last_time)
    if not incident.runs:
        key = digest(cause.text, cause.time, cause.process, cause.time or cause.line)
        return [_Hit(None, key, incident.count, last or stated or as_text(origin.modified))]
    # A diagnosis counts over all of its runs, so each gets an even share.
    share, rest = divmod(incident.count, len(incident.runs))
    hits = [
        _Hit(seen, f"r{seen.id}", max(1, share + (position < rest)), seen.ended_at)
        for position, seen in enumerate(sightings[index] for index in incident.runs)
    ]
    for hit, time in ((hits[0], stated), (hits[-1], last)):
        if time and hit.seen and hit.seen.started_at <= time <= hit.seen.ended_at:
            hit.time = time
    return hits


def _incident_id(store: Store, fingerprint: str) -> int:
    row = store.row("SELECT id FROM incidents WHERE fingerprint = ?", fingerprint)
    return int(row["id"]) if row else store.insert("incidents", fingerprint=fingerprint)


def _save_hits(store: Store, incident_id: int, hits: list[_Hit], case: Case, position: int) -> bool:
    """Returns whether anything was new."""
    for hit in hits:
        hit.stored = store.row(
            "SELECT * FROM occurrences WHERE incident_id = ? AND key = ?", incident_id, hit.key
        )
    hits = [hit for hit in hits if not (hit.seen and hit.seen.outdated)]
    if not hits:
        return False
    news = [hit for hit in hits if hit.stored is None or hit.count > hit.stored["count"]]
    known = next((hit.stored["diagnosis_id"] for hit in hits if hit.stored), None)
    diagnosis_id, revised = _save_diagnosis(store, incident_id, known, case, position, bool(news))
    for hit in news:
        if hit.seen:
            hit.seen.changed = True
        if hit.stored:
            store.update(
                "occurrences",
                hit.stored["id"],
                count=hit.count,
                seen_at=hit.time,
                resolution_id=None,
            )
            continue
        store.insert(
            "occurrences",
            incident_id=incident_id,
            diagnosis_id=diagnosis_id,
            run_id=hit.seen and hit.seen.id,
            key=hit.key,
            model=hit.seen and hit.seen.model,
            phase=_phase_to_pass(case.diagnosis.incidents[position]),
            count=hit.count,
            seen_at=hit.time,
        )
    return revised or bool(news)


def _phase_to_pass(incident: Incident) -> Phase | None:
    """A hazard is over only when a run gets through its whole start without it."""
    return None if incident.hazard and incident.phase != "serving" else incident.phase


def _save_diagnosis(
    store: Store, incident_id: int, known: int | None, case: Case, position: int, is_news: bool
) -> tuple[int, bool]:
    """One row serves all of a log's occurrences. Returns it, and whether it changed."""
    incident = case.diagnosis.incidents[position]
    inputs = [i for i in case.diagnosis.inputs if i.source == incident.cause.source]
    inputs += [i for i in case.diagnosis.inputs if i not in inputs and i.kind != "vllm-log"]
    machine = case.diagnosis.model_copy(update={"inputs": inputs[:_INPUTS_KEPT]})
    columns = {
        "path": case.origins[incident.cause.source].path,
        "confidence": incident.confidence,
        "incident": incident.model_dump_json(exclude={"id", "history"}),
        "machine": machine.model_dump_json(exclude={"runs", "incidents"}),
    }
    stored = store.row("SELECT * FROM diagnoses WHERE id = ?", known)
    if stored and not is_news:
        same = all(stored[name] == columns[name] for name in ("path", "incident"))
        if (same and len(inputs) <= 1) or (stored["path"] and not columns["path"]):
            return stored["id"], False
    columns["excerpt"] = case.excerpt_of(position).model_dump_json()
    if stored is None:
        return store.insert("diagnoses", incident_id=incident_id, **columns), True
    store.update("diagnoses", stored["id"], **columns)
    return stored["id"], True


def _drop_superseded(store: Store, seen: Sighting) -> set[int]:
    """Take back what the run's later lines, or other evidence, have explained otherwise."""
    if seen.outdated:
        return set()
    current = {incident.fingerprint for incident in seen.incidents}
    rows = store.rows(
        """SELECT o.id, o.incident_id, o.model, i.fingerprint, d.confidence, d.path
        FROM occurrences o JOIN incidents i ON i.id = o.incident_id
        JOIN diagnoses d ON d.id = o.diagnosis_id WHERE o.run_id = ?""",
        seen.id,
    )
    touched = set()
    for row in rows.fetchall():
        is_from_log = row["path"] in (seen.path, None)
        revised = row["confidence"] == "unknown" or (seen.grew and is_from_log)
        if revised and row["fingerprint"] not in current:
            store.execute("DELETE FROM occurrences WHERE id = ?", row["id"])
        elif seen.model and row["model"] != seen.model:
            store.update("occurrences", row["id"], model=seen.model)
        else:
            continue
        touched.add(row["incident_id"])
    return touched
