"""dmesg and the kernel's journal: Xid reports and the OOM killer."""

import re
from collections.abc import Callable

from vtrace.model.clock import seconds_between
from vtrace.model.machine import size_text
from vtrace.model.parsed import Dump, Sighting
from vtrace.model.records import Finding, Line
from vtrace.parse.machine.values import bus_id, times_in
from vtrace.parse.machine.xids import XIDS

KIND = "kernel-log"
LITERALS = (
    "NVRM: ",
    "amdgpu: ",
    "[amdgpu]]",
    "Killed process ",
    "oom-kill:",
    "memory: usage ",
    ": SXid ",
    "segfault at ",
)
MAX_SIGHTINGS = 500
PREFIX = (
    r"(?:kern +:\w+ *: |<\d>)?(?:\[ *\d+\.\d{6}\]"
    r"|\[(?=[^\]]*\d{4})\w{1,3}[.,]? [\w .,]{4,20}\d\d:\d\d:\d\d(?: \d{4})?\]"
    r"|\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d,\d{6}[+-]\d\d:?\d\d) "
    r"|(?:\w{3} [ \d]\d [\d:.]{8,15}|\d{4}-\S{14,30}) (?P<host>\S+) kernel: |kernel: "
)
_XID = r"NVRM: Xid \((?P<bus>[^)]*)\): (?P<code>\d{1,4})(?:, pid=(?P<pid>\d{1,9}))?"
_KILL = r"Killed process (?P<pid>\d{1,9}) \((?P<name>[^)]{0,40})\)"
_AMD_HANG = r"ring \S+ timeout|GPU reset begin|MES failed to respond"
_SEGFAULT = (
    r"(?P<name>[\w:.-]{1,20})\[(?P<pid>\d{1,9})\]: segfault at .*?(?: in (?P<file>[^\[]+)\[|$)"
)
# One fault prints an Xid for each of hundreds of multiprocessors.
_BURST_SECONDS = 60
_REPORT_LINES = 2000


class KernelLog:
    """Takes the kernel's lines wherever they stand, since they need no heading."""

    def __init__(self, dump: Dump) -> None:
        self._dump = dump
        self._limit: Line | None = None
        self._constraint: Line | None = None
        self._stamped = Line(0, "")
        self._bursts: dict[tuple[object, ...], str | None] = {}

    def take(self, line: Line) -> None:
        text = line.text = line.text[:2000]
        if re.match(PREFIX, text):
            self._stamped = line
        if "memory: usage " in text:
            self._limit = line
        elif "oom-kill:" in text:
            self._constraint = line
        readers: tuple[tuple[str, str, Callable[[re.Match[str], Line], None]], ...] = (
            ("NVRM: Xid", _XID, self._take_xid),
            ("Killed process", _KILL, self._take_kill),
            ("segfault at", _SEGFAULT, self._take_segfault),
            ("fallen off", r"fallen off the bus", self._take_named("xid-bus")),
            ("amdgpu", _AMD_HANG, self._take_named("amdgpu-hang")),
            ("amdgpu", r"\] (?:\S+ )?page fault", self._take_named("amdgpu-page-fault")),
            ("SXid", r"SXid \(.*\): \d+, Fatal", self._take_named("nvswitch-fault")),
            ("NVRM: API", r"NVRM: API mismatch", self._take_named("driver-mismatch")),
            ("RmInitAdapter", r"RmInitAdapter failed", self._take_named("gpu-init-failed")),
            ("NV_ERR_NO_MEMORY", r"NVRM: .*Out of memory", self._take_named("driver-no-memory")),
        )
        for literal, pattern, read in readers:
            if literal in text and (found := re.search(pattern, text)):
                read(found, line)
                return

    def _take_xid(self, found: re.Match[str], line: Line) -> None:
        xid = XIDS.get(int(found["code"]))
        values = {"xid": found["code"], "bus_id": bus_id(found["bus"]) or found["bus"]}
        if xid:
            values["meaning"] = xid.meaning
        name = re.search(r", name=([^,<]{1,40}),", line.text)
        family = xid.family if xid else "unknown"
        # A fault of the card or the driver hits every program, whichever one the line names.
        process = name[1] if name and family == "application" else None
        self._add(f"xid-{family}", line, values, found["pid"], process)

    def _take_kill(self, found: re.Match[str], line: Line) -> None:
        limit, constraint = (
            earlier if earlier and line.number - earlier.number < _REPORT_LINES else None
            for earlier in (self._limit, self._constraint)
        )
        self._limit = self._constraint = None
        in_cgroup = "cgroup out of" in line.text or bool(constraint and "MEMCG" in constraint.text)
        values = {}
        if sizes := re.findall(r"(?:anon|shmem)-rss:(\d{1,15})kB", line.text):
            values["resident"] = size_text(sum(map(int, sizes)) / 1024)
        ceiling = re.search(r"limit (\d{1,15})kB", limit.text) if limit and in_cgroup else None
        if ceiling:
            values["cgroup_limit"] = size_text(int(ceiling[1]) / 1024)
        name = "cgroup-oom-kill" if in_cgroup else "host-oom-kill"
        sighting = self._add(name, line, values, found["pid"], found["name"])
        if sighting and limit and ceiling:
            sighting.finding.evidence.append(self._dump.cite(_without_prefix(limit)))

    def _take_segfault(self, found: re.Match[str], line: Line) -> None:
        values = {"library": found["file"]} if found["file"] else {}
        self._add("kernel-saw-segfault", line, values, found["pid"], found["name"])

    def _take_named(self, name: str) -> Callable[[re.Match[str], Line], None]:
        def read(_found: re.Match[str], line: Line) -> None:
            lines = line.text + self._stamped.text * (line.number - self._stamped.number < 3)
            bus = re.search(r"(?:GPU|PCI:) ?([0-9a-f:]{10})", lines)
            module = re.search(r"kernel module has the version ([\d.]+\d)", line.text)
            values = {"bus_id": bus and bus[1], "module": module and module[1]}
            self._add(name, line, {key: value for key, value in values.items() if value})

        return read

    def _add(
        self,
        name: str,
        line: Line,
        values: dict[str, str],
        pid: str | None = None,
        process: str | None = None,
    ) -> Sighting | None:
        # A message's later lines may have no prefix.
        stamped = self._stamped if line.number - self._stamped.number < 3 else line
        prefix = re.match(PREFIX, stamped.text)
        times = times_in(prefix[0] if prefix else line.text[:40]) or tuple(
            filter(None, [line.time])
        )
        time = next(iter(times), None)
        # dmesg -T writes dates in the user's language.
        has_date = not times and prefix is not None and ":" in prefix[0].partition("[")[2]
        if self._repeats((name, pid, values.get("xid"), values.get("bus_id")), time):
            return None
        values |= {key: value for key, value in (("pid", pid), ("process", process)) if value}
        finding = Finding(name, self._dump.cite(_without_prefix(line), time), values)
        host = prefix["host"] if prefix else None
        self._dump.host.name = host or self._dump.host.name
        sighting = Sighting(
            finding, times, pid=int(pid) if pid else None, process=process, host=host
        )
        sighting.has_unread_time = has_date
        sightings = self._dump.sightings
        sightings.append(sighting)
        if len(sightings) > MAX_SIGHTINGS:
            del sightings[MAX_SIGHTINGS // 10]
            self._dump.note(f"over {MAX_SIGHTINGS} kernel reports; some early ones were skipped")
        return sighting

    def _repeats(self, key: tuple[object, ...], time: str | None) -> bool:
        if key in self._bursts:
            first = self._bursts[key]
            if first == time or abs(seconds_between(first, time) or 0) < _BURST_SECONDS:
                return True
        if len(self._bursts) > MAX_SIGHTINGS:
            self._bursts.clear()
        self._bursts[key] = time
        return False


def is_kernel_message(text: str) -> bool:
    """For a line without the kernel's prefix, as people quote them."""
    is_kill = "Killed process " in text and re.search(_KILL, text) is not None
    return is_kill or "NVRM: " in text or ": amdgpu: " in text


def _without_prefix(line: Line) -> Line:
    text = line.text
    # The journal's prefix may stand before dmesg's own.
    for _ in range(2):
        if prefix := re.match(PREFIX, text):
            text = text[prefix.end() :]
    return Line(line.number, text)
