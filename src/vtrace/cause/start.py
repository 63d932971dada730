"""One start of vLLM while a case is being joined: its logs, its verdicts, and what backs them."""

import re
from dataclasses import dataclass, field

from vtrace.cause.root_cause import Verdict
from vtrace.model.evidence import Citation
from vtrace.model.records import RunLog


@dataclass(eq=False)
class Start:
    # The log that gives the run and its settings; `others` are other ranks' or the other stream's.
    log: RunLog
    verdicts: list[Verdict]
    pids: set[int]
    others: list[RunLog] = field(default_factory=list)
    # What joins add to the failure: sentences, lines, and findings with their own advice.
    remarks: list[str] = field(default_factory=list)
    cited: list[Citation] = field(default_factory=list)
    backing: list[Verdict] = field(default_factory=list)
    is_doubted: bool = False
    # The sign that it never finished starting, once a dump has explained it.
    unfinished: Verdict | None = None

    @property
    def failure(self) -> Verdict | None:
        """What ended the run, or else the sign that it never finished starting."""
        fatal = (verdict for verdict in self.verdicts if verdict.severity == "fatal")
        unfinished = filter(is_unfinished, self.verdicts)
        return next(fatal, None) or self.unfinished or next(unfinished, None)

    @property
    def failed_at(self) -> str | None:
        """When the log reports the failure; None if it only stops."""
        failure = self.failure
        if failure is None or failure.root.event is None:
            return None
        return failure.root.cause.time

    @property
    def last_time(self) -> str | None:
        failure = self.failure
        return (
            self.failed_at or self.log.run.ended or (failure.root.cause.time if failure else None)
        )

    @property
    def name(self) -> str:
        return name_of(self.log)


def is_unfinished(verdict: Verdict) -> bool:
    root = verdict.root
    is_mute = root.event is None and root.role == "symptom" and root.phase != "serving"
    return is_mute and verdict.severity == "warning"


def pids_in_events(log: RunLog) -> set[int]:
    """Those that a line does not start with: in Ray's prefix, and in NCCL's `host:pid:thread`."""
    found = (
        re.search(r"(?:^|/)(\d{1,9})$", event.first.pid or "")
        or re.search(r":(\d{1,9}):\d+ \[\d+\] .*NCCL", event.first.text[:300])
        for event in log.events
    )
    return {int(pid[1]) for pid in found if pid}


def name_of(log: RunLog) -> str:
    run = log.run
    name = run.member or run.source
    return f"{run.replica} of {name}" if run.replica else name


def duration_text(seconds: int) -> str:
    seconds = abs(seconds)
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"about {seconds / length:.0f} {unit}"
    return f"{seconds} s"


def offset_text(seconds: int) -> str:
    return f"{duration_text(seconds)} {'before' if seconds < 0 else 'after'}"
