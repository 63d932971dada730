"""Whether something that a dump reports happened to this run: the same time, process and host."""

import re
from dataclasses import dataclass
from enum import IntEnum

from vtrace.cause.start import Start, offset_text
from vtrace.model.clock import seconds_between
from vtrace.model.parsed import Sighting

# The kernel keeps 15 characters of a name.
_VLLM = re.compile(r"vllm|EngineCore|ray::RayWorker", re.IGNORECASE)
_PLAUSIBLE = re.compile(
    r"vllm|EngineCore|Worker|python|pt_main|ray::|uvicorn|cicc|nvcc|ptxas|cc1plus", re.IGNORECASE
)
# A container numbers its processes from 1, and the kernel's log uses the host's numbers.
_CONTAINER_PIDS = 4096
_NOTICED_WITHIN = 90
_TIME_OUT_WITHIN = 660
_CLOCK_SLACK = 15
_SILENT_WITHIN = 1800
_ZONES_WITHIN = 14 * 3600
_STATE_LASTS = 3600
_HOSTS = re.compile(r"srun: error: ([\w.-]+): task|\*\*\* (?:JOB|STEP) \S+ ON ([\w.-]+)")
_NCCL_HOST = re.compile(r"([\w.-]+):\d+:\d+ \[\d+\] .*NCCL")


class Strength(IntEnum):
    CONFIRMED = 0
    LIKELY = 1
    APART = 2


@dataclass(frozen=True)
class Tie:
    strength: Strength
    # Completes "It is joined, as ..." or "It is not joined, as ...".
    reason: str = ""
    seconds: int = 0


def may_be_vllm(sighting: Sighting) -> bool:
    return sighting.process is None or _PLAUSIBLE.search(sighting.process) is not None


def tie_of(sighting: Sighting, start: Start) -> Tie:
    if sighting.is_state:
        return Tie(Strength.CONFIRMED, age_of(next(iter(sighting.times), None), start))
    if sighting.witnessed:
        return Tie(Strength.CONFIRMED, "it happened while this run was being watched")
    is_own = sighting.pid in start.pids
    if not may_be_vllm(sighting) and not (is_own and (sighting.pid or 0) > _CONTAINER_PIDS):
        return Tie(Strength.APART, f"it concerns {sighting.process}")
    if hosts := _other_hosts(sighting, start, _HOSTS):
        return Tie(Strength.APART, f"it is from {sighting.host}, and the log from {hosts}")
    replica = start.log.run.replica or ""
    if sighting.pod and replica.startswith("pod/") and replica.split("/")[1] != sighting.pod:
        return Tie(Strength.APART, f"it concerns the pod {sighting.pod}")
    tie = _by_lifetime(sighting, start) if sighting.since else _by_moment(sighting, start)
    hosts = _other_hosts(sighting, start, _NCCL_HOST)
    if hosts and tie.strength == Strength.CONFIRMED:
        doubt = f"though it is from {sighting.host} and the log names {hosts}, perhaps a container"
        return Tie(Strength.LIKELY, f"{tie.reason}, {doubt}", tie.seconds)
    return tie


def age_of(time: str | None, start: Start) -> str:
    """How far from the failure a dump was taken, if far enough to matter."""
    seconds = seconds_between(start.last_time, time)
    if seconds is None or abs(seconds) <= _STATE_LASTS:
        return ""
    return f"was taken {offset_text(seconds)} the failure"


def _by_lifetime(sighting: Sighting, start: Start) -> Tie:
    began = start.log.run.started or start.last_time
    if began is None:
        return Tie(Strength.LIKELY, "nothing contradicts it, though the log gives no time")
    ends = sighting.times or (None,) * len(sighting.since)
    for since, until in zip(sighting.since, ends, strict=False):
        after, left = seconds_between(since, began) or 0, seconds_between(start.last_time, until)
        if after < -_CLOCK_SLACK or (seconds_between(began, until) or 0) < 0:
            continue
        if left is None:
            return Tie(Strength.LIKELY, "the run is that container's, though the kill has no time")
        if left >= -_CLOCK_SLACK:
            return Tie(Strength.CONFIRMED, "the run falls within that container's life", left)
    if (seconds_between(sighting.since[-1], began) or 0) > 0:
        advice = "; get its log with kubectl logs --previous" * bool(sighting.pod)
        return Tie(Strength.APART, f"that container ended before this run did{advice}")
    return Tie(Strength.APART, "that container started after this run")


def _by_moment(sighting: Sighting, start: Start) -> Tie:
    offsets = [seconds_between(start.last_time, time) for time in sighting.times]
    seconds = min((offset for offset in offsets if offset is not None), key=abs, default=None)
    if seconds is None:
        return _without_time(sighting, start)
    pid, when = sighting.pid, f"{offset_text(seconds)} the log's last sign"
    is_own = pid in start.pids
    earliest, latest = _window(start)
    is_zone = abs(seconds) <= _ZONES_WITHIN and abs((seconds + 900) % 1800 - 900) <= _CLOCK_SLACK
    if earliest <= seconds <= latest or (is_own and seconds > 0 and start.failed_at is None):
        if is_own:
            return Tie(Strength.CONFIRMED, f"pid {pid} is this run's, and the time fits", seconds)
        if _is_strangers(sighting, start):
            return Tie(
                Strength.LIKELY, f"the time fits, though pid {pid} is not in the log", seconds
            )
        if seconds > _NOTICED_WITHIN:
            return Tie(Strength.LIKELY, f"it came {when}", seconds)
        return Tie(Strength.CONFIRMED, "the time fits", seconds)
    zones = f"it came {when}, which two time zones would explain"
    if is_zone and is_own and (pid or 0) > _CONTAINER_PIDS:
        return Tie(Strength.CONFIRMED, f"pid {pid} is this run's; {zones}", seconds)
    is_vllms = _VLLM.search(sighting.process or "") and not _is_strangers(sighting, start)
    if is_zone and is_vllms and abs(seconds) > _TIME_OUT_WITHIN:
        return Tie(Strength.LIKELY, zones, seconds)
    if is_own and abs(seconds) <= _ZONES_WITHIN and (pid or 0) > _CONTAINER_PIDS:
        return Tie(Strength.LIKELY, f"pid {pid} is this run's, though it came {when}", seconds)
    return Tie(Strength.APART, f"it came {when}", seconds)


def _without_time(sighting: Sighting, start: Start) -> Tie:
    if sighting.pid in start.pids:
        strength = Strength.CONFIRMED if (sighting.pid or 0) > _CONTAINER_PIDS else Strength.LIKELY
        return Tie(strength, f"pid {sighting.pid} is this run's")
    if _is_strangers(sighting, start):
        return Tie(Strength.APART, f"pid {sighting.pid} is not in the log")
    if sighting.has_unread_time:
        return Tie(Strength.APART, "its date could not be read; use dmesg --time-format iso")
    return Tie(Strength.LIKELY, "nothing contradicts it; but without a time, it may be an old one")


def _window(start: Start) -> tuple[int, int]:
    """The seconds around the log's last sign of the run in which its cause may lie."""
    failure = start.failure
    if failure is None:
        return -_CLOCK_SLACK, _NOTICED_WITHIN
    signature = failure.root.signature
    waited = signature is not None and (signature.freezes or signature.category == "distributed")
    earliest = -(_TIME_OUT_WITHIN if waited else _NOTICED_WITHIN)
    # An event from before the run began belongs to the run before it.
    began = seconds_between(start.last_time, start.log.run.started if start.log.has_start else None)
    latest = _CLOCK_SLACK if start.failed_at else _SILENT_WITHIN
    return max(earliest, earliest if began is None else began), latest


def _is_strangers(sighting: Sighting, start: Start) -> bool:
    """Whether the log has the host's own pids, and this one is not among them."""
    is_compiler = re.match(r"cicc|nvcc|ptxas|cc1plus", sighting.process or "")
    if (
        sighting.process is None
        or sighting.pid is None
        or sighting.pid in start.pids
        or is_compiler
    ):
        return False
    return min(start.pids, default=0) > _CONTAINER_PIDS


def _other_hosts(sighting: Sighting, start: Start, pattern: re.Pattern[str]) -> str:
    """The hosts that the logs name, if the sighting's is not among them."""
    if sighting.host is None:
        return ""
    logs = (start.log, *start.others)
    texts = [event.first.text[:300] for log in logs for event in log.events]
    texts += [log.shutdown.text[:300] for log in logs if log.shutdown]
    matches = filter(None, map(pattern.search, texts))
    hosts = {name.partition(".")[0] for found in matches for name in found.groups() if name}
    return "" if sighting.host.partition(".")[0] in hosts else ", ".join(sorted(hosts))
