"""Resolves, forgets and prunes."""

from dataclasses import dataclass

from vtrace.store.database import Row, Store
from vtrace.store.status import refresh_incidents, settle_around

_UNUSED = """NOT EXISTS (SELECT 1 FROM occurrences WHERE run_id = runs.id)
    AND NOT EXISTS (SELECT 1 FROM occurrences WHERE passed_by = runs.id)"""


@dataclass(frozen=True)
class Pruned:
    incidents: int
    occurrences: int
    runs: int


def resolve_incident(store: Store, row: Row, note: str | None, time: str) -> None:
    resolution = store.insert("resolutions", incident_id=row["id"], resolved_at=time, note=note)
    store.execute(
        "UPDATE occurrences SET resolution_id = ? WHERE incident_id = ? AND resolution_id IS NULL",
        resolution,
        row["id"],
    )
    refresh_incidents(store, [row["id"]])


def forget_incident(store: Store, row: Row) -> None:
    """The runs that it hit go too, unless they bear on another incident."""
    hit = store.column("SELECT run_id FROM occurrences WHERE incident_id = ?", row["id"])
    store.execute("DELETE FROM incidents WHERE id = ?", row["id"])
    for run_id in filter(None, hit):
        store.execute(f"DELETE FROM runs WHERE id = ? AND {_UNUSED}", run_id)
    _purge_search_index(store)


def forget_run(store: Store, row: Row) -> None:
    affected = store.rows(
        "SELECT incident_id, seen_at FROM occurrences WHERE run_id = ?1 OR passed_by = ?1",
        row["id"],
    ).fetchall()
    store.execute("DELETE FROM occurrences WHERE run_id = ?", row["id"])
    store.execute(
        "UPDATE occurrences SET passed_by = NULL, changes = NULL WHERE passed_by = ?", row["id"]
    )
    store.execute("DELETE FROM runs WHERE id = ?", row["id"])
    touched = {incident_id for incident_id, _ in affected}
    if row["model"]:
        start = min([row["started_at"], *(time for _, time in affected)])
        touched |= settle_around(store, row["model"], start, row["ended_at"])
    refresh_incidents(store, touched)
    _purge_search_index(store)


def prune_before(store: Store, time: str) -> Pruned:
    touched = store.column("SELECT DISTINCT incident_id FROM occurrences WHERE seen_at < ?", time)
    (emptied,) = store.column("SELECT count(*) FROM incidents WHERE last_seen < ?", time)
    occurrences = store.execute("DELETE FROM occurrences WHERE seen_at < ?", time)
    runs = store.execute(f"DELETE FROM runs WHERE ended_at < ? AND {_UNUSED}", time)
    refresh_incidents(store, touched)
    _purge_search_index(store)
    return Pruned(emptied, occurrences, runs)


def _purge_search_index(store: Store) -> None:
    """A deleted row's words stay in the index until it is merged."""
    store.execute("INSERT INTO incidents_fts (incidents_fts) VALUES ('optimize')")
