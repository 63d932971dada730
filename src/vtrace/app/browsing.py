"""What the history's commands and the TUI ask of the store."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vtrace.model.diagnosis import Diagnosis
from vtrace.model.history import Excerpt, Occurrence, RunEntry
from vtrace.model.incident import Incident
from vtrace.redact import mask_secrets
from vtrace.render.text import printable
from vtrace.store import editing, listing
from vtrace.store.database import open_store
from vtrace.store.editing import Pruned
from vtrace.store.ids import incident_row, is_run_id, run_row
from vtrace.store.listing import Query
from vtrace.store.origins import as_text
from vtrace.store.recalling import excerpt_of, occurrences_of, recall_incident


@dataclass(frozen=True)
class Dossier:
    """All that is stored of one incident. Its latest occurrences come first."""

    diagnosis: Diagnosis
    excerpt: Excerpt
    occurrences: list[Occurrence]

    @property
    def incident(self) -> Incident:
        return self.diagnosis.incidents[0]


def find_incidents(query: Query, db: Path | None) -> list[Incident]:
    with open_store(db) as store:
        return listing.list_incidents(store, query)


def find_runs(query: Query, db: Path | None) -> list[RunEntry]:
    with open_store(db) as store:
        return listing.list_runs(store, query)


def find_run(run_id: str, db: Path | None) -> RunEntry:
    with open_store(db) as store:
        return listing.run_entry(store, run_row(store, run_id))


def dossier(incident_id: str, db: Path | None, *, occurrences: int) -> Dossier:
    with open_store(db) as store:
        row = incident_row(store, incident_id)
        return Dossier(
            recall_incident(store, row),
            excerpt_of(store, row),
            occurrences_of(store, row, occurrences),
        )


def resolve(incident_id: str, note: str | None, db: Path | None) -> None:
    masked = mask_secrets(printable(note or "")).strip() or None
    with open_store(db, write=True) as store:
        row = incident_row(store, incident_id)
        editing.resolve_incident(store, row, masked, as_text(datetime.now()))


def forget(ids: list[str], db: Path | None) -> None:
    """Forgets all of these incidents and runs or, if one is unknown, none."""
    with open_store(db, write=True) as store:
        runs = [run_row(store, name) for name in ids if is_run_id(name)]
        incidents = [incident_row(store, name) for name in ids if not is_run_id(name)]
        for row in runs:
            editing.forget_run(store, row)
        for row in incidents:
            editing.forget_incident(store, row)


def prune(before: str, db: Path | None, *, dry_run: bool = False) -> Pruned:
    with open_store(db, write=True) as store:
        pruned = editing.prune_before(store, before)
        if dry_run:
            store.start_over()
        return pruned
