"""Finds the tools' output among an input's lines, wherever it was pasted."""

import re
from collections import deque
from functools import cache

from vtrace.model.parsed import Dump
from vtrace.model.records import Line
from vtrace.parse.machine import kernel
from vtrace.parse.machine.docker import Inspect
from vtrace.parse.machine.host import Cgroup, Df, Free, Limits
from vtrace.parse.machine.metrics_page import MetricsSection
from vtrace.parse.machine.packages import CollectEnv, PipList
from vtrace.parse.machine.pod import Pod
from vtrace.parse.machine.section import DumpSection
from vtrace.parse.machine.smi_columns import Dmon, Pmon, Topology
from vtrace.parse.machine.smi_csv import Csv
from vtrace.parse.machine.smi_query import QueryText, QueryXml
from vtrace.parse.machine.smi_table import SmiList, SmiTable
from vtrace.parse.machine.stacks import Stacks

_SECTIONS: tuple[type[DumpSection], ...] = (
    *(SmiTable, SmiList, QueryText, QueryXml, Dmon, Pmon, Topology, Csv),
    *(CollectEnv, PipList, Df, Free, Limits, Cgroup, Pod, Inspect),
    *(MetricsSection, Stacks),
)
LITERALS = tuple({*kernel.LITERALS, *(word for kind in _SECTIONS for word in kind.LITERALS)})
# Nearly every log line starts with one of these, and no line of a dump does.
LOG_STARTS = ("(", "INFO", "ERROR ", "WARNING ", "DEBUG ", '  File "', "[rank", "Traceback ")
# A console or a wrapper script may give a server's lines a time prefix like the kernel's.
_PYTHON_OUTPUT = r'pid=\d+\) |\.py(?::\d+\]|", line )|Traceback \(|INFO:  |\w(?:Error|Exception): '
_BEFORE = 600
_LINES_BEFORE = 4
_OPENING_REACH = 20_000


@cache
def _openers() -> re.Pattern[str]:
    sections = "|".join(f"(?P<s{n}>{kind.OPENS})" for n, kind in enumerate(_SECTIONS))
    return re.compile(f"(?P<kernel>{kernel.PREFIX})|{sections}")


class MachineParser:
    def __init__(self, source: str, member: str | None) -> None:
        self.section: DumpSection | None = None
        self._source, self._member = source, member
        self._dumps: dict[str, Dump] = {}
        self._sections: dict[type[DumpSection], DumpSection] = {}
        self._kernel: kernel.KernelLog | None = None
        self._before: deque[str] = deque(maxlen=_LINES_BEFORE)

    @property
    def dumps(self) -> list[Dump]:
        return list(self._dumps.values())

    def feed(self, line: Line) -> bool:
        """True if the line belongs to a dump only, so the log parser can skip it."""
        words = line.text.lstrip()
        if not words:
            return self.section is not None
        is_taken = self._route(line, words)
        self._before.append(line.text[:_BEFORE])
        return is_taken

    def skip(self, block: bytes) -> None:
        """A table's date and a pod's name come just before the line that the scan finds."""
        self._before.clear()
        self._before.append(block[-_BEFORE:].decode(errors="replace"))

    def close(self) -> None:
        if self.section:
            self.section.close()
            self.section = None

    def _route(self, line: Line, words: str) -> bool:
        if self.section:
            if self.section.take(line):
                return not self.section.shares_line
            self.close()
        opened = _openers().match(words, 0, _OPENING_REACH)
        name = opened.lastgroup if opened else None
        if name == "kernel" and re.search(_PYTHON_OUTPUT, words[:_BEFORE]):
            return False
        if name == "kernel" or kernel.is_kernel_message(words):
            self._kernel = self._kernel or kernel.KernelLog(self._dump_of(kernel.KIND))
            self._kernel.take(Line(line.number, words, time=line.time))
            return True
        if name is None:
            return False
        kind = _SECTIONS[int(name[1:])]
        if kind not in self._sections:
            self._sections[kind] = kind(self._dump_of(kind.KIND))
        self.section = self._sections[kind]
        self.section.before = "\n".join(self._before)
        self.section.begin()
        return self.section.take(line) and not self.section.shares_line

    def _dump_of(self, kind: str) -> Dump:
        if kind not in self._dumps:
            self._dumps[kind] = Dump(kind, self._source, self._member)
        return self._dumps[kind]
