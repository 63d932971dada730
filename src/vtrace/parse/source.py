"""Sends each line of one input to the parser that it is for."""

from vtrace.model.diagnosis import Input
from vtrace.model.parsed import ParsedSource
from vtrace.model.records import Line, RunLog
from vtrace.model.run import Run
from vtrace.parse import log
from vtrace.parse.log import LogParser
from vtrace.parse.watch import Watch

LITERALS = log.LITERALS


class SourceParser:
    def __init__(self, name: str, member: str | None, watch: Watch) -> None:
        self._name = name
        self._member = member
        self._watch = watch
        self._parsers: dict[str | None, LogParser] = {}
        self._latest: LogParser | None = None

    @property
    def wants_next_line(self) -> bool:
        return any(parser.wants_next_line for parser in self._parsers.values())

    def feed(self, line: Line) -> None:
        self._latest = self._parser_of(line.replica)
        self._latest.feed(line)

    def skip(self, block: bytes, first_number: int, line_count: int) -> None:
        if self._latest:
            self._latest.skip(block, first_number, line_count)

    def finish(self) -> ParsedSource:
        return self._result([run for p in self._parsers.values() for run in p.finish()])

    def snapshot(self) -> ParsedSource:
        """What has been read so far; feeding may go on."""
        return self._result([run for p in self._parsers.values() for run in p.snapshot()])

    def _result(self, logs: list[RunLog]) -> ParsedSource:
        notes = [note for parser in self._parsers.values() for note in parser.notes]
        kind = "vllm-log" if any(run.is_vllm for run in logs) else None
        described = Input(source=self._name, member=self._member, kind=kind, notes=notes)
        return ParsedSource(described, sorted(logs, key=lambda run: run.run.line))

    def _parser_of(self, replica: str | None) -> LogParser:
        def new_run(line: int) -> Run:
            return Run(source=self._name, member=self._member, replica=replica, line=line)

        if replica not in self._parsers:
            self._parsers[replica] = LogParser(new_run, self._watch)
        return self._parsers[replica]
