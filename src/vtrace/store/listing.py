"""Lists incidents and runs, the latest first, at a cost that does not grow with the store."""

import re
from dataclasses import dataclass

from sqlite_utils import Database

from vtrace.incidents.differences import compare
from vtrace.model.history import RunEntry
from vtrace.model.incident import Incident
from vtrace.store.database import Row, column, first
from vtrace.store.ids import is_incident_id
from vtrace.store.recalling import brief_history, endings_of
from vtrace.store.status import side_of, stored_incident

# SQLite's way to say "no limit".
_ALL = -1


@dataclass(frozen=True)
class Filters:
    """Every part that is given must hold. `since` and `until` are whole times, both included."""

    words: str = ""
    signature: str | None = None
    category: str | None = None
    model: str | None = None
    status: str | None = None
    since: str | None = None
    until: str | None = None
    limit: int | None = None
    offset: int = 0


def list_incidents(db: Database, query: Filters) -> list[Incident]:
    conditions = {
        "signature = ?": query.signature,
        "category = ?": query.category,
        "instr(lower(models), lower(?))": query.model,
        # What has come back is open too.
        "? IN (status, replace(status, 'reopened', 'open'))": query.status,
        "last_seen >= ?": query.since,
    }
    clauses = [(sql, [value]) for sql, value in conditions.items() if value]
    if query.until:
        sql = """EXISTS (SELECT 1 FROM occurrences
            WHERE incident_id = incidents.id AND seen_at BETWEEN ? AND ?)"""
        clauses.append((sql, [query.since or "", query.until]))
    if words := query.words.strip():
        clauses.append(_search(words))
    rows = _select(db, "incidents", clauses, "last_seen DESC, id DESC", query)
    return [_listed(db, row) for row in rows]


def list_runs(db: Database, query: Filters) -> list[RunEntry]:
    conditions = {
        "instr(lower(model), lower(?))": query.model,
        "ended_at >= ?": query.since,
        "started_at <= ?": query.until,
    }
    clauses = [(sql, [value]) for sql, value in conditions.items() if value]
    rows = _select(db, "runs", clauses, "started_at DESC, id DESC", query)
    return [run_entry(db, row) for row in rows]


def run_entry(db: Database, row: Row) -> RunEntry:
    side = side_of(db, row["id"])
    previous = first(
        db,
        """SELECT id FROM runs WHERE series = ? AND (started_at, id) < (?, ?)
        ORDER BY started_at DESC, id DESC LIMIT 1""",
        *(row[name] for name in ("series", "started_at", "id")),
    )
    hit = column(db, "SELECT incident_id FROM occurrences WHERE run_id = ?", row["id"])
    return RunEntry(
        run=side.run,
        time=row["started_at"],
        incidents=[f"i{incident_id}" for incident_id in hit],
        since_previous=compare(side_of(db, previous["id"]), side) if previous else None,
    )


def _select(
    db: Database, table: str, clauses: list[tuple[str, list[str]]], order: str, query: Filters
) -> list[Row]:
    where = " AND ".join(sql for sql, _ in clauses) or "1"
    values = [value for _, values in clauses for value in values]
    sql = f"SELECT * FROM {table} WHERE {where} ORDER BY {order} LIMIT ? OFFSET ?"
    return list(db.query(sql, [*values, query.limit or _ALL, query.offset]))


def _search(words: str) -> tuple[str, list[str]]:
    """Each word must start a word of the incident. None of them is read as FTS syntax."""
    phrases = (" ".join(re.findall(r"[^\W_]+", word)) for word in words.split())
    match = " ".join(f'"{phrase}"*' for phrase in phrases if phrase)
    if not match:
        return "instr(search_text, ?)", [words]
    by_id = f" UNION SELECT {int(words[1:])}" if is_incident_id(words) else ""
    # The `+` makes SQLite walk the incidents by date and stop at the limit, not sort every match.
    return f"+id IN (SELECT rowid FROM incidents_fts WHERE incidents_fts MATCH ?{by_id})", [match]


def _listed(db: Database, row: Row) -> Incident:
    incident = stored_incident(db, row)
    incident.id, incident.count, incident.runs = f"i{row['id']}", row["count"], []
    incident.recovered = row["status"] == "recovered"
    incident.history = brief_history(row)
    if row["status"] != "open":
        incident.history.endings = endings_of(db, row["id"])
    return incident
