"""Joins what the dumps report to the runs that it hit, and reports the rest apart."""

from dataclasses import dataclass, replace

from vtrace.cause.candidates import Reading
from vtrace.cause.contradictions import contradiction
from vtrace.cause.correlate import Strength, Tie, tie_of
from vtrace.cause.links import ANY_SYMPTOM, names
from vtrace.cause.outcome import outcome_of
from vtrace.cause.root_cause import Verdict
from vtrace.cause.start import Start
from vtrace.detect.gpu_states import HELD
from vtrace.library.library import Library
from vtrace.library.matching import match_finding
from vtrace.library.schema import Signature
from vtrace.model.parsed import Sighting
from vtrace.model.phase import is_later
from vtrace.model.records import RunLog
from vtrace.model.run import FAILED_OUTCOMES

_RUNS_COMPARED = 30


@dataclass
class _Candidate:
    sighting: Sighting
    start: Start
    reading: Reading
    signature: Signature
    tie: Tie


def join_sightings(
    sightings: list[Sighting], starts: list[Start], library: Library
) -> list[tuple[Sighting, str]]:
    """Returns those that stay apart, each with the reason, if it might have been joined."""
    candidates = [
        candidate
        for start in starts[-_RUNS_COMPARED:]
        for sighting in sightings
        if (candidate := _candidate(sighting, start, library))
    ]
    joined: set[int] = set()
    reasons: dict[int, str] = {}
    seen: set[tuple[Start, str]] = set()
    order = {start: -position for position, start in enumerate(starts)}
    for candidate in sorted(candidates, key=lambda c: (*_preference(c), order[c.start])):
        key, kind = id(candidate.sighting), (candidate.start, candidate.signature.id)
        if key in joined:
            continue
        if candidate.tie.strength == Strength.APART:
            reasons.setdefault(key, candidate.tie.reason)
        elif kind not in seen:
            _join(candidate, is_first=all(start is not candidate.start for start, _ in seen))
            seen.add(kind)
            joined.add(key)
        elif candidate.tie.strength == Strength.CONFIRMED:
            candidate.start.cited.append(candidate.reading.cause)
            joined.add(key)
    _mention_near_misses(candidates, joined)
    if any(id(s) in joined for s in sightings if s.finding.name == HELD):
        # The other GPUs' processes are then beside the point.
        sightings = [s for s in sightings if s.finding.name != HELD]
    return [(s, reasons.get(id(s), "")) for s in sightings if id(s) not in joined]


def read_sighting(sighting: Sighting, log: RunLog, library: Library) -> Reading | None:
    for match in match_finding(library, log, sighting.finding)[:1]:
        return Reading(log, match.cause, match.signature.role, "logged", log.run.phase, match=match)
    return None


def _candidate(sighting: Sighting, start: Start, library: Library) -> _Candidate | None:
    reading = read_sighting(sighting, start.log, library)
    if reading is None or reading.signature is None:
        return None
    signature, failure = reading.signature, start.failure
    reason = failure and contradiction(sighting.finding, failure.root)
    tie = Tie(Strength.APART, reason) if reason else tie_of(sighting, start)
    if failure is None:
        # A killed API server's log just stops.
        ends_runs = signature.severity == "fatal" and ANY_SYMPTOM in signature.explains
        is_sure = tie.strength == Strength.CONFIRMED and (sighting.pid or not sighting.host)
        was_stopped = start.log.shutdown and not sighting.since
        if not (ends_runs and is_sure and start.log.is_vllm) or was_stopped or sighting.is_state:
            return None
    elif not (_explains(signature, failure) or names(signature.supports, failure)):
        return None
    return _Candidate(sighting, start, reading, signature, tie)


def _is_deadly(signature: Signature) -> bool:
    return signature.role == "cause" and signature.severity != "warning"


def _explains(signature: Signature, failure: Verdict) -> bool:
    """A guess that the log led to stands in for the symptom that it was to explain."""
    own = failure.root.signature
    guessed_at = (
        failure.consequences[:1] if own and own.confidence == "likely" and own.explains else []
    )
    readings = (failure.root, *guessed_at)
    return any(names(signature.explains, Verdict(reading, "fatal")) for reading in readings)


def _preference(candidate: _Candidate) -> tuple[int, ...]:
    sighting, signature, failure = candidate.sighting, candidate.signature, candidate.start.failure
    own = failure.root.signature if failure else None
    return (
        candidate.tie.strength,
        failure is not None and not _explains(signature, failure),
        sighting.pid not in candidate.start.pids and signature.category == "host-resources",
        own is None or own.id not in signature.explains,
        abs(candidate.tie.seconds) // 30,
        # Of kills that have no time, the last is the likeliest to be this run's.
        -sighting.finding.cause.line if sighting.pid and not sighting.times else 0,
    )


def _join(candidate: _Candidate, *, is_first: bool) -> None:
    start, reading, tie = candidate.start, candidate.reading, candidate.tie
    signature, failure, place = candidate.signature, start.failure, reading.cause.place
    is_sure = tie.strength == Strength.CONFIRMED
    if not is_first and not is_sure:
        start.cited.append(reading.cause)
    elif failure is None:
        start.verdicts.insert(0, Verdict(reading, "fatal"))
    elif is_first and _explains(signature, failure) and (is_sure or failure.root.role != "cause"):
        _replace_root(start, failure, reading)
        start.is_doubted = not is_sure
        failure.severity = "fatal" if _is_deadly(signature) else failure.severity
    elif is_first or candidate.sighting.is_state:
        start.backing.append(Verdict(reading, "warning"))
    else:
        start.cited += [reading.cause, *candidate.sighting.finding.evidence]
    if tie.reason and (is_first or not is_sure or candidate.sighting.is_state):
        verb = "" if candidate.sighting.is_state else "is joined to the log, as "
        start.remarks.append(f"{place} {verb}{tie.reason}.")
    if start.log.run.outcome not in FAILED_OUTCOMES:
        start.log.run.outcome = outcome_of(start.log, start.verdicts)


def _replace_root(start: Start, failure: Verdict, reading: Reading) -> None:
    old = failure.root
    if old.role != "symptom" and old.signature and old.signature.confidence == "likely":
        start.backing.append(Verdict(old, "warning"))
    else:
        start.cited.insert(0, old.cause)
        failure.consequences[:0] = [old] if old.event else []
    phase = old.phase if is_later(old.phase, reading.phase) else reading.phase
    failure.root, failure.repeats = replace(reading, phase=phase), []
    start.unfinished = failure if failure.severity == "warning" else None


def _mention_near_misses(candidates: list[_Candidate], joined: set[int]) -> None:
    """A failure that is still unexplained says why the nearest report does not explain it."""
    apart = [c for c in candidates if c.tie.strength == Strength.APART]
    told: set[Start] = set()
    for candidate in sorted(apart, key=lambda c: abs(c.tie.seconds)):
        start, failure = candidate.start, candidate.start.failure
        is_open = failure is not None and failure.root.role in ("symptom", "wrapper")
        if is_open and start not in told and id(candidate.sighting) not in joined:
            told.add(start)
            place, reason = candidate.reading.cause.place, candidate.tie.reason
            start.remarks.append(f"{place} is not joined to the log, as {reason}.")
