"""Diagnoses a log as it grows, and reports each incident once."""

import time
from collections.abc import Iterator
from dataclasses import replace

from vtrace.app.diagnose.case import diagnose_parsed
from vtrace.app.diagnose.hints import Hints
from vtrace.app.diagnose.reading import SourceReader
from vtrace.app.live.tailing import Tail
from vtrace.library.library import Library
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.errors import InputError
from vtrace.model.findings import Finding
from vtrace.model.incident import Incident
from vtrace.model.parsed import ParsedSource
from vtrace.read.streams import UnreadableError

STALL_SECONDS = 120.0
# A crash prints its cause and the follow-on errors within this time.
SETTLE_SECONDS = 2.0
_POLL_SECONDS = 0.2
_MAX_REMEMBERED = 10_000
# On a long log, spend at most a tenth of the time on analysis.
_ANALYSIS_SHARE = 10


class Follower:
    """Takes bytes and the current time; `poll` returns the incidents to report."""

    def __init__(
        self, name: str, library: Library, hints: Hints, stall_seconds: float = STALL_SECONDS
    ) -> None:
        self._reader = SourceReader(name, library)
        self._library = library
        self._hints = hints
        self._stall_seconds = stall_seconds
        self._last_data = 0.0
        self._last_stats = (0, 0.0)
        self._file_starts = [0]
        self._first_seen: dict[str, float] = {}
        self._reported: dict[str, bool] = {}

    def feed(self, data: bytes, now: float) -> None:
        self._reader.feed(data)
        self._last_data = now

    def begin_file(self) -> None:
        """The log was rotated or truncated: the run goes on, and line numbers start again."""
        self._reader.end_file()
        self._file_starts = [*self._file_starts[-_MAX_REMEMBERED:], self._reader.next_number - 1]

    def poll(self, now: float) -> Diagnosis | None:
        """The diagnosis so far, holding only the incidents that are new and complete."""
        if now - self._last_data >= SETTLE_SECONDS:
            self._reader.settle()
        diagnosis = self._diagnose(self._with_silence(self._reader.snapshot(), now))
        waiting = [incident for incident in diagnosis.incidents if self._is_new(incident)]
        self._first_seen = {
            i.fingerprint: self._first_seen.get(i.fingerprint, now) for i in waiting
        }
        return self._report(diagnosis, [i for i in waiting if self._is_complete(i, now)])

    def finish(self) -> Diagnosis | None:
        diagnosis = self._diagnose(self._reader.finish())
        return self._report(diagnosis, [i for i in diagnosis.incidents if self._is_new(i)])

    def _diagnose(self, parsed: ParsedSource) -> Diagnosis:
        return diagnose_parsed([parsed], self._library, self._hints)

    def _is_new(self, incident: Incident) -> bool:
        """True if the incident is new, or came back after it had recovered."""
        was_recovered = self._reported.get(incident.fingerprint)
        if was_recovered is None:
            return True
        self._reported[incident.fingerprint] |= incident.recovered
        return was_recovered and not incident.recovered

    def _is_complete(self, incident: Incident, now: float) -> bool:
        age = now - self._first_seen[incident.fingerprint]
        signature = self._library.get(incident.signature) if incident.signature else None
        if signature and signature.transient:
            # Report it only if it is still there after the stall time.
            return age >= self._stall_seconds
        is_quiet = now - self._last_data >= SETTLE_SECONDS
        return is_quiet or age >= SETTLE_SECONDS * (5 if incident.confidence == "unknown" else 1)

    def _report(self, diagnosis: Diagnosis, incidents: list[Incident]) -> Diagnosis | None:
        if not incidents:
            return None
        for incident in incidents:
            self._reported[incident.fingerprint] = incident.recovered
            self._renumber(incident)
        while len(self._reported) > _MAX_REMEMBERED:
            del self._reported[next(iter(self._reported))]
        return diagnosis.model_copy(update={"incidents": incidents})

    def _renumber(self, incident: Incident) -> None:
        cited = [incident.cause, incident.traceback, *incident.evidence, *incident.consequences]
        for citation in {id(c): c for c in cited if c}.values():
            start = max((n for n in self._file_starts if n < citation.line), default=0)
            citation.line -= start
            citation.end_line -= start

    def _with_silence(self, parsed: ParsedSource, now: float) -> ParsedSource:
        """Add a finding if the stats lines have stopped while requests were running."""
        if not parsed.logs or not parsed.logs[-1].stats:
            return parsed
        log = parsed.logs[-1]
        last = log.stats[-1]
        if self._last_stats[0] != log.progress_line + last.entry.number:
            self._last_stats = (log.progress_line + last.entry.number, now)
        silent_seconds = now - self._last_stats[1]
        if silent_seconds < self._stall_seconds or not last.running or log.shutdown:
            return parsed
        values = {
            "running": str(last.running),
            "waiting": str(last.waiting),
            "silent_seconds": f"{silent_seconds:.0f}",
        }
        finding = Finding("stats-stopped", log.cite(last.entry), values)
        silent = replace(log, findings=[*log.findings, finding])
        return replace(parsed, logs=[*parsed.logs[:-1], silent])


def follow(
    path: str,
    library: Library,
    hints: Hints,
    stall_seconds: float = STALL_SECONDS,
) -> Iterator[Diagnosis]:
    """Yield diagnoses of new incidents until a pipe closes; a file is followed for ever."""
    follower = Follower(path, library, hints, stall_seconds)
    next_poll = 0.0
    try:
        with Tail(path, on_new_file=follower.begin_file) as tail:
            while (data := tail.read(_POLL_SECONDS)) is not None:
                if data:
                    follower.feed(data, time.monotonic())
                if (now := time.monotonic()) >= next_poll and not tail.is_behind:
                    news = follower.poll(now)
                    next_poll = now + max(
                        SETTLE_SECONDS / 2, _ANALYSIS_SHARE * (time.monotonic() - now)
                    )
                    yield from [news] if news else []
        news = follower.finish()
    except UnreadableError as error:
        raise InputError(f"{path}: {error}") from error
    yield from [news] if news else []
