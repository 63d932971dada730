from itertools import groupby

from vtrace.cause.candidates import Candidate
from vtrace.cause.suspicion import suspicion_of
from vtrace.library.conditions import Scene
from vtrace.library.matching import Match
from vtrace.library.schema import Signature
from vtrace.model.records import Entry, Event, RunLog
from vtrace.model.run import Run

DEATH = 1000
LOG = RunLog(Run(source="-"))


def candidate(handling, role="cause", *, line=990, kind="traceback", quoted=None, **named):
    event = Event(kind or "line", Entry(line, "text", level="ERROR"), [], line)
    cause = event.cite(line, line, "text")
    match = None
    if named:
        signature = Signature.model_construct(**named)
        match = Match(signature, cause, Scene(LOG, None, line, "text"))
    return Candidate(LOG, cause, role, handling, None, kind and event, None, match, quoted)


# The likeliest first. Those in one row are equally likely.
RANKS = [
    {
        "uncaught": candidate("uncaught"),
        "uncaught after the death": candidate("uncaught", line=1010),
        "named and logged": candidate("logged", category="gpu-memory"),
        "uncaught import error": candidate("uncaught", category="install"),
    },
    {
        "logged": candidate("logged"),
        "logged import error": candidate("logged", category="install"),
        "named warning": candidate("handled", line=800, category="gpu-memory"),
    },
    {
        "quoted": candidate("uncaught", quoted="words"),
        "old named warning": candidate("handled", line=799, category="gpu-memory"),
        "general warning": candidate("handled", category="config", general=True),
    },
    {"request": candidate("request"), "named request": candidate("request", category="request")},
    {"symptom": candidate("logged", "symptom")},
    {
        "detected symptom": candidate("logged", "symptom", kind=None),
        "logged after the death": candidate("logged", line=1010),
    },
    {"wrapper": candidate("uncaught", "wrapper")},
    {"bare line": candidate("logged", kind="line")},
    {"exit status": candidate("logged", "wrapper", kind=None)},
]


def test_candidates_fall_into_these_ranks():
    scored = sorted((suspicion_of(c, DEATH), name) for row in RANKS for name, c in row.items())
    found = [{name for _, name in same} for _, same in groupby(scored, lambda item: item[0])]
    assert found == [set(row) for row in RANKS]
