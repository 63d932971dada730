"""The lines of one server to its runs."""

from collections.abc import Callable, Hashable
from functools import cache

from msgspec.structs import replace

from vtrace.launch.command import read_echoed_command
from vtrace.model.records import Entry, Event, Line, RunLog, Statement
from vtrace.model.regexes import lazy_regex
from vtrace.model.run import Run
from vtrace.parse import memory, records, secrets, settings, tracebacks, traffic
from vtrace.parse.continued import ContinuedCommand
from vtrace.parse.events import MAX_EVENTS
from vtrace.parse.finished_runs import FinishedRuns
from vtrace.parse.milestones import MILESTONES
from vtrace.parse.prefixes import entries_of
from vtrace.parse.records import Records
from vtrace.parse.routine import Routine
from vtrace.parse.run_builder import RunBuilder
from vtrace.parse.watch import Watch
from vtrace.read.bulk import ENDS_REPEATS, NO_REPEAT, RepeatedLine, TracebackLine
from vtrace.read.literals import LiteralSet
from vtrace.read.loops import Loop

_READERS = (settings.READERS, memory.READERS, secrets.READERS)
_FACT_LITERALS = (*MILESTONES, *settings.READERS, *memory.READERS, *secrets.READERS)
_COMPLAINT_LITERALS: tuple[str, ...] = (
    "ERROR",
    "CRITICAL",
    "error:",
    "error,",
    "failed,",
    "FATAL",
    "fatal:",
)
# PyTorch's loggers spell the level as one letter, and then the month.
_COMPLAINT_LITERALS += (
    ".cpp:",
    *(f"{lead}E{month:02}" for lead in "\n :" for month in range(1, 13)),
)
LITERALS = (
    *_FACT_LITERALS,
    *_COMPLAINT_LITERALS,
    *tracebacks.LITERALS,
    *records.LITERALS,
    *traffic.LITERALS,
)

_COMPLAINT = lazy_regex(
    r"(?:^|[:\]] +)(?:(?:\w+ )?(?:error|Error|ERROR)|fatal|FATAL): +\S"
    r"|^\s*(?:Value error|Assertion failed), |\b[A-Z]\w+(?:Error|Exception): \S"
)
_SIGNS_OF_COMPLAINT = ("rror", "ERROR", "fatal", "FATAL", "failed", "Exception")
# Of these only the last counts. A trainer prints them again each time it reloads the weights.
_REDRAWN = frozenset(
    literal
    for literal, step in MILESTONES.items()
    if step.bar or not (step.start or step.shutdown or any(literal in each for each in _READERS))
)
_MAX_LOOP_LINES = 5000
_LOOP_SLACK = 3
_LINES_OF_START = 500
_BAR = lazy_regex(r": +\d+%(?:\|| Completed \|)")


@cache
def _fact_literals() -> LiteralSet:
    return LiteralSet(_FACT_LITERALS)


class LogParser:
    def __init__(self, new_run: Callable[[int], Run], watch: Watch) -> None:
        self._new_run = new_run
        self._watch = watch
        self._finished = FinishedRuns()
        self._builder = RunBuilder(new_run(1))
        self._records = Records(self._add_record)
        self._routine = Routine(self._records, lambda event: self._builder.has_seen(event))
        # The records among the repeated lines that are being fed.
        self._repeated: list[tracebacks.Record] = []
        self._stage = self._builder.stage
        self._command = ContinuedCommand()
        self._notes: dict[str, None] = {}
        self._loop: Loop | None = None
        # For the line below some runs that were only counted: the last line above them.
        self._line_above: dict[int, int] = {}
        self._has_own_clock = False
        self._line_before = self._end_line = 1

    @property
    def wants_next_line(self) -> bool:
        is_routine = self._builder.has_served_with_exception
        return self._records.is_open(apart_from_errors=is_routine) or self._command.is_open

    @property
    def loop(self) -> Loop | None:
        """None again once the current run is much longer than the last."""
        loop, length = self._loop, self._end_line - self._builder.log.run.line
        return loop if loop and length < _LOOP_SLACK * len(loop.numbers) else None

    def feed(self, line: Line) -> int:
        """Lines may repeat if more like them would only raise a count, and move the latest time."""
        if self._has_own_clock:
            line.time = None
        entries = entries_of(line)
        if not self._has_own_clock and entries[0].time is not line.time:
            self._drop_envelope_times()
        if line.number > self._end_line:
            self._line_before, self._end_line = self._end_line, line.number
        if type(line) is RepeatedLine:
            self._repeat(entries, line)
            return NO_REPEAT
        answers = [self._take(entry) for entry in entries]
        if type(line) is TracebackLine:
            answers += self._take_frames(entries[-1], line.below)
        before, self._stage = self._stage, self._builder.stage
        if ENDS_REPEATS in answers or before != self._stage:
            self._routine.cut_before(line.number + 1)
            return ENDS_REPEATS
        return answers[0] if answers.count(answers[0]) == len(answers) else NO_REPEAT

    def skip(self, block: bytes, first_number: int, line_count: int) -> None:
        self._builder.traffic.skip(block, first_number, line_count)
        if self._builder.log.run.launch.style != "serve":
            self._builder.host_work.skip(block, first_number, line_count)
        self._end_line = first_number + line_count - 1
        self._records.close_idle(self._end_line)

    def count_run(self, kind: Hashable, numbers: range) -> bool:
        if is_counted := self._finished.count_another(kind):
            self._line_above[numbers.stop] = self._line_above.pop(numbers.start, self._end_line)
        return is_counted

    def settle(self) -> None:
        """The stream has gone quiet: close the records whose exception has been printed."""
        self._records.close_complete(logged_too=True)

    def finish(self) -> list[RunLog]:
        self._records.close_all()
        return self.snapshot()

    def snapshot(self) -> list[RunLog]:
        """The runs so far, without the records that are still being printed."""
        self._builder.log.run.end_line = self._end_line
        return [*self._finished.in_order(), self._builder.snapshot()]

    @property
    def notes(self) -> list[str]:
        self._note_limits()
        return [*self._notes, *self._finished.notes]

    def _drop_envelope_times(self) -> None:
        """An envelope's times may be in another zone, so they serve only until the log has any."""
        self._has_own_clock = True
        run = self._builder.log.run
        run.started = run.ended = None
        for span in run.phases:
            span.time = None

    def _add_record(self, event: Event) -> None:
        if self._builder.is_over_before(event):
            self._begin_run(event.first.number, event.first.number - 1)
        self._builder.add(event)

    def _repeat(self, entries: list[Entry], line: RepeatedLine) -> None:
        for entry in entries:
            self._take(entry, line.count)
            if (record := self._records.latest) and record.first is entry:
                self._repeated.append(record)
        while line.ends_group and self._repeated:
            # The last one counts when it is closed, for the next line may still add to it.
            if (event := self._repeated.pop().close()) and line.count > 1:
                self._builder.add(event, line.count - 1)

    def _take_frames(self, heading: Entry, lines: tuple[str, ...]) -> list[int]:
        taken = self._records.take_frames(heading, lines)
        rest = enumerate(lines[taken:], heading.number + taken + 1)
        answers = [self._take(replace(heading, number=n, text=text.rstrip())) for n, text in rest]
        self._end_line = heading.number + len(lines)
        return answers

    def _take(self, entry: Entry, repeats: int = 0) -> int:
        """With `repeats`, it is the last of that many lines, which were all skipped before."""
        text, was_open = entry.text, self.wants_next_line
        if (self._command.is_open or "vllm" in text) and (command := self._command.take(entry)):
            read_echoed_command(self._builder.log, command)
        is_bar = "%" in text and _BAR.search(text, 0, 200)
        in_record = not is_bar and self._records.take(entry)
        facts: list[str] = []
        clues: list[str] = []
        if text and not (in_record and (text[0] == " " or text == tracebacks.PLAIN_HEADER)):
            facts, clues = _fact_literals().found_in(text), self._watch.clues_in(text)
        for literal in facts:
            self._read_fact(literal, entry)
        builder = self._builder
        are_thinned = [builder.note_clue(each, entry, in_record=in_record) for each in clues]
        can_repeat = all(are_thinned) and _REDRAWN.issuperset(facts)
        if in_record and not builder.has_served_with_exception:
            return ENDS_REPEATS
        if in_record:
            answer = self._routine.for_record(entry, is_open=self.wants_next_line)
        else:
            can_repeat &= not text or self._take_line(entry, repeats)
            answer = self._routine.for_line(entry, was_open=was_open, is_open=self.wants_next_line)
        if repeats or (can_repeat and (in_record or not self._weighs_numbers(entry))):
            return answer
        self._routine.cut_before(entry.number + 1)
        return min(answer, NO_REPEAT)

    def _take_line(self, entry: Entry, repeats: int) -> bool:
        """Take a line outside the records. Whether the run is far enough for it to repeat."""
        builder, text = self._builder, entry.text
        if repeats:
            builder.traffic.repeat(entry, repeats)
        else:
            builder.traffic.feed(entry)
            if builder.log.run.launch.style != "serve":
                builder.host_work.feed(entry)
        is_complaint = _is_complaint(entry)
        if is_complaint or self._watch.claims(text):
            self._note_time(entry)
            builder.add(event := _line_event(entry), repeats or 1)
            if event.phase != "serving":
                return False
        return not self._is_starting(entry)

    def _weighs_numbers(self, entry: Entry) -> bool:
        text = entry.text
        is_settled = not text or _is_complaint(entry) or traffic.is_access(text)
        return not is_settled and self._watch.weighs_numbers(text)

    def _is_starting(self, entry: Entry) -> bool:
        """Few lines of a start repeat, so learning them would not pay."""
        run = self._builder.log.run
        return run.phase != "serving" and entry.number < run.line + _LINES_OF_START

    def _read_fact(self, literal: str, entry: Entry) -> None:
        milestone = MILESTONES.get(literal)
        if milestone and milestone.holds_for(entry.text):
            if milestone.bar:
                self._records.close_complete()
                if self._records.holds_logged_error:
                    self._builder.note_exception()
            if milestone.start:
                self._records.close_all()
                if self._builder.is_over_at(milestone.start, entry):
                    self._begin_run(entry.number, self._line_before)
            self._note_time(entry)
            self._builder.reach(milestone, entry)
        for readers in _READERS:
            if read := readers.get(literal):
                read(self._builder.log, entry)
        self._builder.note_tag(entry)

    def _note_time(self, entry: Entry) -> None:
        if entry.time:
            self._builder.note_time(entry)
        if entry.logger and entry.logger.partition(":")[0].endswith(".py") and entry.process:
            self._builder.log.is_vllm = True

    def _begin_run(self, number: int, previous_end: int) -> None:
        self._note_limits()
        builder, run, self._loop = self._builder, self._builder.log.run, None
        run.end_line = max(run.line, self._line_above.pop(number, previous_end))
        kind = self._finished.add(builder.snapshot(), builder.events.outline())
        numbers = range(run.line, run.end_line + 1)
        if kind is not None and len(numbers) <= _MAX_LOOP_LINES:
            launch = tuple(line - run.line for line in builder.launch_lines if line in numbers)
            self._loop = Loop(kind, numbers, launch, self._finished.runs_left)
        self._builder = RunBuilder(self._new_run(number))

    def _note_limits(self) -> None:
        if self._builder.events.overflowed:
            note = f"over {MAX_EVENTS} distinct errors in a run; those in the middle were skipped"
            self._notes[note] = None
        if self._records.truncated:
            limits = f"{tracebacks.MAX_FRAMES} frames or {tracebacks.MAX_CHAIN} chained exceptions"
            self._notes[f"a traceback has over {limits}; its middle was skipped"] = None


def _line_event(entry: Entry) -> Event:
    text = entry.text.strip()[: tracebacks.MAX_KEPT_CHARACTERS]
    return Event("line", entry, [Statement([(entry.number, text)])], entry.number)


def _is_complaint(entry: Entry) -> bool:
    if entry.level is None:
        text = entry.text[:400]
        return any(map(text.count, _SIGNS_OF_COMPLAINT)) and _COMPLAINT.search(text) is not None
    return entry.level in ("ERROR", "CRITICAL")
