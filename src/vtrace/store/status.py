"""Works out which run got past each occurrence, and from that each incident's status."""

import json
from collections.abc import Iterable

from vtrace.incidents.differences import Side, compare
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.history import Status
from vtrace.model.incident import Incident
from vtrace.model.phase import PHASES, Phase
from vtrace.model.run import Run
from vtrace.store.database import Row, Store

LATEST_FIRST = "ORDER BY seen_at DESC, id DESC"
IS_GOOD_RUN = "phase = 'serving' AND outcome IN ('running', 'stopped')"

# A run's place in time: its start, then its id.
Moment = tuple[str, int]


def side_of(store: Store, run_id: int) -> Side:
    (row,) = store.rows("SELECT run, machine FROM runs WHERE id = ?", run_id)
    run = Run.model_validate_json(row["run"])
    run.id = f"r{run_id}"
    return Side(run.id, run, Diagnosis.model_validate_json(row["machine"]))


def stored_incident(store: Store, row: Row) -> Incident:
    """As the diagnosis of this occurrence, or of this incident's latest, gave it."""
    (text,) = store.column("SELECT incident FROM diagnoses WHERE id = ?", row["diagnosis_id"])
    return Incident.model_validate_json(text)


def settle_around(store: Store, model: str, start: str, end: str) -> set[int]:
    """Revisit what this model's runs between two times bear on. Returns the incidents changed."""
    # Before them, only each incident's last occurrence, and only if no earlier run got past it.
    before = store.rows(
        """SELECT id, phase, passed_by FROM occurrences WHERE id IN (
            SELECT (SELECT id FROM occurrences
                WHERE model = ?1 AND incident_id = known.incident_id AND seen_at < ?2
                ORDER BY seen_at DESC, id DESC LIMIT 1)
            FROM (SELECT DISTINCT incident_id FROM occurrences WHERE model = ?1) AS known)
        AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.id = passed_by AND started_at < ?2)""",
        model,
        start,
    ).fetchall()
    phases = {row["phase"] for row in before}
    passed = {phase for phase in phases if _first_past(store, model, phase, (start, 0))}
    ids = [row["id"] for row in before if row["passed_by"] or row["phase"] in passed]
    ids += store.column(
        "SELECT id FROM occurrences WHERE model = ? AND seen_at BETWEEN ? AND ?", model, start, end
    )
    touched = set()
    for occurrence_id in ids:
        (occurrence,) = store.rows("SELECT * FROM occurrences WHERE id = ?", occurrence_id)
        if _settle(store, occurrence):
            touched.add(occurrence["incident_id"])
    return touched


def _settle(store: Store, occurrence: Row) -> bool:
    passed_by = _passed_by(store, occurrence)
    changes = None
    if passed_by:
        sides = side_of(store, occurrence["run_id"]), side_of(store, passed_by)
        comparison = compare(*sides, stored_incident(store, occurrence))
        changes = comparison.model_dump_json(exclude={"differences"})
    if (passed_by, changes) == (occurrence["passed_by"], occurrence["changes"]):
        return False
    store.update("occurrences", occurrence["id"], passed_by=passed_by, changes=changes)
    return True


def _passed_by(store: Store, occurrence: Row) -> int | None:
    """The first later run of the model that got past it, unless it had come back by then."""
    model, after = occurrence["model"], (occurrence["seen_at"], occurrence["run_id"])
    past = _first_past(store, model, occurrence["phase"], after)
    if past is None:
        return None
    again = store.row(
        """SELECT started_at, runs.id FROM occurrences AS o CROSS JOIN runs ON runs.id = o.run_id
        WHERE o.model = ?1 AND incident_id = ?2 AND seen_at >= ?3
        AND (started_at, runs.id) > (?3, ?4) ORDER BY seen_at, o.id LIMIT 1""",
        model,
        occurrence["incident_id"],
        *after,
    )
    return None if again and tuple(again) <= past else past[1]


def _first_past(store: Store, model: str, phase: Phase | None, after: Moment) -> Moment | None:
    """A start is got past by reaching a later phase; serving, by answering without failing."""
    if phase == "serving":
        conditions = [f"{IS_GOOD_RUN} AND answered"]
    else:
        later = PHASES[PHASES.index(phase or "starting-api") + 1 :]
        conditions = [f"phase = '{each}'" for each in later]
    firsts = (
        store.row(
            f"""SELECT started_at, id FROM runs WHERE model = ? AND {condition}
            AND (started_at, id) > (?, ?) ORDER BY started_at, id LIMIT 1""",
            model,
            *after,
        )
        for condition in conditions
    )
    return min(((row["started_at"], row["id"]) for row in firsts if row), default=None)


def refresh_incidents(store: Store, incident_ids: Iterable[int]) -> None:
    """Bring each incident's row up to date with its occurrences; drop one that has none."""
    for incident_id in incident_ids:
        latest = store.row(
            f"SELECT * FROM occurrences WHERE incident_id = ? {LATEST_FIRST} LIMIT 1", incident_id
        )
        if latest is None:
            store.execute("DELETE FROM incidents WHERE id = ?", incident_id)
            continue
        store.execute(
            """DELETE FROM diagnoses WHERE incident_id = ? AND NOT EXISTS
            (SELECT 1 FROM occurrences WHERE diagnosis_id = diagnoses.id)""",
            incident_id,
        )
        _refresh(store, incident_id, latest)


def _refresh(store: Store, incident_id: int, latest: Row) -> None:
    incident = stored_incident(store, latest)
    by_model = store.rows(
        """SELECT model, sum(count) AS count, min(seen_at) AS first_seen FROM occurrences
        WHERE incident_id = ? GROUP BY model ORDER BY max(seen_at) DESC""",
        incident_id,
    ).fetchall()
    models = [row["model"] for row in by_model]
    named = list(filter(None, models))
    notes = store.column("SELECT note FROM resolutions WHERE incident_id = ?", incident_id)
    store.update(
        "incidents",
        incident_id,
        status=_status(store, latest, models),
        count=sum(row["count"] for row in by_model),
        first_seen=min(row["first_seen"] for row in by_model),
        last_seen=latest["seen_at"],
        signature=incident.signature,
        category=incident.category,
        severity=incident.severity,
        title=incident.title,
        cause=incident.cause.text,
        models=json.dumps(named, ensure_ascii=False),
        search_text="\n".join(filter(None, [*_words_of(incident), *named, *notes])),
        diagnosis_id=latest["diagnosis_id"],
    )


def _status(store: Store, latest: Row, models: list[str | None]) -> Status:
    """An incident stands while its last occurrence with any one model does."""
    incident_id = latest["incident_id"]
    last_of_each = [
        store.row(
            f"""SELECT * FROM occurrences WHERE model IS ? AND incident_id = ?
            {LATEST_FIRST} LIMIT 1""",
            model,
            incident_id,
        )
        for model in models
    ]
    resolved_until = store.row(
        "SELECT max(seen_at) FROM occurrences WHERE incident_id = ? AND resolution_id", incident_id
    )
    horizon = (resolved_until and resolved_until[0]) or ""
    standing = [
        row["model"]
        for row in last_of_each
        if row and not (row["passed_by"] or row["resolution_id"] or row["seen_at"] < horizon)
    ]
    if not standing:
        return "resolved" if latest["resolution_id"] else "recovered"
    passed = store.column(
        "SELECT DISTINCT model FROM occurrences WHERE incident_id = ? AND passed_by IS NOT NULL",
        incident_id,
    )
    was_resolved = store.row("SELECT 1 FROM resolutions WHERE incident_id = ?", incident_id)
    return "reopened" if was_resolved or set(standing) & set(passed) else "open"


def _words_of(incident: Incident) -> list[str | None]:
    cited = [incident.cause, *incident.evidence, *incident.consequences]
    return [
        incident.title,
        incident.signature,
        incident.category,
        incident.severity,
        incident.explanation,
        incident.cause.source,
        *(citation.text for citation in cited),
        *(fix.summary for fix in incident.fixes),
        *(change.name for fix in incident.fixes for change in fix.changes),
    ]
