"""The tables. A released migration never changes: add the next, and raise `FORMAT_VERSION`."""

from sqlite_utils import Database, Migrations

from vtrace.model.stable import stable_words

migrations = Migrations("vtrace")

# An id that a user has seen is never reused. That needs AUTOINCREMENT, so these are plain SQL.
_FIRST_TABLES = (
    """CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path TEXT,
    line INTEGER NOT NULL,
    model TEXT,
    vllm_version TEXT,
    outcome TEXT NOT NULL,
    phase TEXT,
    answered INTEGER NOT NULL,
    started_at TEXT NOT NULL,
    ended_at TEXT NOT NULL,
    opening TEXT NOT NULL,
    closing TEXT,
    run TEXT NOT NULL,
    machine TEXT NOT NULL
)""",
    """CREATE TABLE incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    fingerprint TEXT NOT NULL UNIQUE,
    status TEXT,
    count INTEGER,
    first_seen TEXT,
    last_seen TEXT,
    diagnosed_at TEXT,
    signature TEXT,
    category TEXT,
    severity TEXT,
    title TEXT,
    cause TEXT,
    models TEXT,
    search_text TEXT,
    diagnosis_id INTEGER
)""",
    """CREATE TABLE diagnoses (
    id INTEGER PRIMARY KEY,
    incident_id INTEGER NOT NULL REFERENCES incidents(id) ON DELETE CASCADE,
    path TEXT,
    confidence TEXT NOT NULL,
    incident TEXT NOT NULL,
    machine TEXT NOT NULL,
    excerpt TEXT NOT NULL
)""",
    """CREATE TABLE resolutions (
    id INTEGER PRIMARY KEY,
    incident_id INTEGER NOT NULL REFERENCES incidents(id) ON DELETE CASCADE,
    resolved_at TEXT NOT NULL,
    note TEXT
)""",
    """CREATE TABLE occurrences (
    id INTEGER PRIMARY KEY,
    incident_id INTEGER NOT NULL REFERENCES incidents(id) ON DELETE CASCADE,
    diagnosis_id INTEGER NOT NULL REFERENCES diagnoses(id),
    run_id INTEGER REFERENCES runs(id),
    key TEXT NOT NULL,
    model TEXT,
    phase TEXT,
    count INTEGER NOT NULL,
    seen_at TEXT NOT NULL,
    passed_by INTEGER REFERENCES runs(id),
    changes TEXT,
    resolution_id INTEGER REFERENCES resolutions(id),
    UNIQUE (incident_id, key)
)""",
)
_FIRST_INDEXES = {
    "runs": (
        "opening",
        "closing",
        "path line",
        "started_at",
        "model started_at",
        "model phase started_at",
    ),
    "incidents": ("last_seen", "diagnosed_at"),
    "diagnoses": ("incident_id",),
    "resolutions": ("incident_id",),
    "occurrences": (
        "incident_id seen_at",
        "model incident_id seen_at",
        "run_id",
        "passed_by",
        "diagnosis_id",
        "resolution_id",
    ),
}
# The few rows that a diagnosis looks for among many: passes, and good runs.
_FIRST_PARTIAL_INDEXES = (
    "CREATE INDEX idx_passes ON occurrences (incident_id, seen_at) WHERE passed_by IS NOT NULL",
    """CREATE INDEX idx_good_runs ON runs (model, started_at)
    WHERE phase = 'serving' AND outcome IN ('running', 'stopped')""",
)


@migrations(name="001_create_tables")
def create_tables(db: Database) -> None:
    for statement in (*_FIRST_TABLES, *_FIRST_PARTIAL_INDEXES):
        db.execute(statement)
    for table, indexes in _FIRST_INDEXES.items():
        for columns in indexes:
            db.table(table).create_index(columns.split())
    db.table("incidents").enable_fts(["search_text"], create_triggers=True)


@migrations(name="002_series_and_labels")
def add_series_and_labels(db: Database) -> None:
    for table in ("runs", "occurrences"):
        for name in ("series", "labels", "host"):
            db.table(table).add_column(name, str)
        db.execute(f"UPDATE {table} SET series = model")
    db.table("runs").add_column("log", str).add_column("stored_by", str)
    db.execute("UPDATE runs SET log = path")
    for name in ("wrong_name", "reported_live"):
        db.table("occurrences").add_column(name, int, not_null_default=0)
    db.table("incidents").add_column("cause_words", str)
    db.register_function(stable_words, name="stable_words")
    db.execute("UPDATE incidents SET cause_words = stable_words(ifnull(cause, ''))")
    for index in (
        "idx_runs_model_started_at",
        "idx_runs_model_phase_started_at",
        "idx_occurrences_model_incident_id_seen_at",
        "idx_good_runs",
    ):
        db.execute(f"DROP INDEX {index}")
    db.table("runs").create_index(["series", "started_at"])
    db.table("runs").create_index(["series", "phase", "started_at"])
    db.table("occurrences").create_index(["series", "incident_id", "seen_at"])
    db.table("diagnoses").create_index(["path"])
    for index in (
        "idx_good_runs ON runs (series, started_at) "
        "WHERE phase = 'serving' AND outcome IN ('running', 'stopped')",
        "idx_wrong_names ON occurrences (seen_at) WHERE wrong_name",
        "idx_cause_words ON incidents (cause_words) WHERE cause_words IS NOT NULL",
    ):
        db.execute(f"CREATE INDEX {index}")
