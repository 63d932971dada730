from typing import Literal

from pydantic import Field

from vtrace.model.base import Model
from vtrace.model.clock import seconds_between
from vtrace.model.incident import Incident, Severity
from vtrace.model.machine import Gpu, Host
from vtrace.model.run import Run


class Input(Model):
    source: str
    member: str | None = None
    kind: str | None = None
    # Each kind that the input holds, when several were pasted together.
    contains: list[str] = []
    status: Literal["read", "partial", "no-evidence", "unreadable"] = "read"
    notes: list[str] = []
    # The start of a wrapped file, kept only for the masking: its pieces may be joined wrongly.
    wrapped_texts: list[str] = Field(default=[], exclude=True, repr=False)


class Diagnosis(Model):
    schema_version: int = 1
    inputs: list[Input] = []
    runs: list[Run] = []
    driver_version: str | None = None
    # The newest CUDA that the driver supports.
    driver_cuda_version: str | None = None
    gpus: list[Gpu] = []
    host: Host = Field(default_factory=Host)
    packages: dict[str, str] = {}
    incidents: list[Incident] = []
    # Keys and tokens that any input gave away, kept only so that they can be masked elsewhere.
    secrets: list[str] = Field(default=[], exclude=True, repr=False)

    def last_run(self) -> Run | None:
        """The run that started last: by position within a log, and by time between logs."""
        last = None
        for run in self.runs:
            is_same_log = last and (last.source, last.member) == (run.source, run.member)
            if not last or is_same_log or (seconds_between(last.started, run.started) or 0) >= 0:
                last = run
        return last

    def became_ready(self) -> bool:
        """Whether the last run finished starting, whatever happened to it later."""
        run = self.last_run()
        return run is not None and run.phase == "serving"

    def fails_on(self, severity: Severity) -> bool:
        """Whether an incident of at least this severity still stands."""
        return any(i.is_at_least(severity) and not i.recovered for i in self.incidents)
