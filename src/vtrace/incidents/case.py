"""Everything that was read, to one diagnosis. What was read is left as it is."""

import hashlib
from dataclasses import replace

from vtrace.cause.attach import join_sightings, read_sighting
from vtrace.cause.blame import merge_group
from vtrace.cause.ranks import group_starts
from vtrace.cause.root_cause import Verdict
from vtrace.cause.run import analyze_run
from vtrace.cause.run_states import host_pools, pcie_path, with_start_time
from vtrace.cause.start import Start, pids_in_events
from vtrace.detect.gpu_states import gpu_states
from vtrace.detect.machine import Machine, describe_machine
from vtrace.incidents.inductor import cite_generated_lines, restore_generated_lines
from vtrace.incidents.joined import Writer
from vtrace.incidents.ordering import merge_and_order
from vtrace.library.library import Library
from vtrace.model.diagnosis import Diagnosis, Input
from vtrace.model.incident import Incident
from vtrace.model.parsed import ParsedSource, Sighting
from vtrace.model.records import RunLog


def analyze_case(sources: list[ParsedSource], library: Library) -> Diagnosis:
    sources = [replace(source, input=source.input.model_copy(deep=True)) for source in sources]
    restored = restore_generated_lines(sources)
    case = Diagnosis(inputs=[source.input for source in sources])
    machine = describe_machine([dump for source in sources for dump in source.dumps], case)
    case.secrets = [secret for s in sources for log in s.logs for secret in log.run.secrets]
    case.secrets += [secret for dump in machine.dumps for secret in dump.secrets]
    starts = _starts_of(sources, library)
    apart = _join_machine(starts, machine, case, library)
    writer = Writer(case, machine, library)
    incidents = []
    for start in starts:
        found = writer.incidents_of(start)
        if start.log.is_vllm or any(incident.phase for incident in found):
            for incident in found:
                incident.runs = [len(case.runs)]
            case.runs.append(start.log.run)
        incidents += found
    incidents += [_kept_apart(one, incidents) for one in writer.incidents_apart(apart, starts)]
    cite_generated_lines(incidents, restored)
    case.incidents = merge_and_order(incidents, case.runs)
    return case


def _starts_of(sources: list[ParsedSource], library: Library) -> list[Start]:
    starts = []
    for source in sources:
        pids = {id(log.run): found for log, found in source.pids}
        own = [_analyze(log, pids.get(id(log.run), set()), library) for log in source.logs]
        own = [start for start in own if start.log.is_vllm or start.verdicts or start.pids]
        _settle_status(source.input, any(s.log.is_vllm or s.verdicts for s in own))
        starts += own
    merged = map(merge_group, group_starts(starts))
    return [start for start in merged if start.log.is_vllm or start.verdicts]


def _analyze(log: RunLog, pids: set[int], library: Library) -> Start:
    log = replace(log, run=log.run.model_copy())
    return Start(log, analyze_run(log, library), pids | pids_in_events(log))


def _join_machine(
    starts: list[Start], machine: Machine, case: Diagnosis, library: Library
) -> list[tuple[Sighting, str]]:
    """Events come first, as they can name the cause; states then add why it came to that."""
    events = [with_start_time(s, starts) for s in machine.sightings if not s.is_state]
    states = [*(s for s in machine.sightings if s.is_state), *gpu_states(machine)]
    apart = join_sightings(events, starts, library) + join_sightings(states, starts, library)
    for start in starts:
        join_sightings(list(pcie_path(start, machine)), [start], library)
        for sighting, _ in join_sightings(list(host_pools(start, machine, case)), [start], library):
            if reading := read_sighting(sighting, start.log, library):
                start.verdicts.append(Verdict(reading, "warning"))
    return apart


def _kept_apart(incident: Incident, joined: list[Incident]) -> Incident:
    """An old kill has the same words as this run's, and must not be merged with it."""
    if any(other.fingerprint == incident.fingerprint for other in joined):
        digest = hashlib.sha256(f"apart {incident.fingerprint}".encode()).hexdigest()
        incident.fingerprint = digest[: len(incident.fingerprint)]
    return incident


def _settle_status(described: Input, has_evidence: bool) -> None:
    if described.status == "unreadable":
        return
    if described.kind is None and not has_evidence:
        described.status = "no-evidence"
        described.notes.append("not a vLLM log, and it holds no error")
    else:
        described.kind = described.kind or "log"
        described.status = "partial" if described.notes else "read"
