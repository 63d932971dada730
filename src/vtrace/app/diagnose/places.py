"""Gives each citation its own file and line back, after files were joined or turned round."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel

from vtrace.model.diagnosis import Diagnosis, Input
from vtrace.model.evidence import Citation
from vtrace.model.parsed import ParsedSource
from vtrace.model.run import Run


@dataclass
class Part:
    """One file, and the numbers that its lines have in the joined log."""

    input: Input
    numbers: range
    is_reversed: bool = False

    def line_of(self, number: int) -> int:
        number = max(self.numbers.start, min(number, self.numbers.stop - 1))
        return self.numbers.stop - number if self.is_reversed else number - self.numbers.start + 1


@dataclass(slots=True)
class JoinedSource(ParsedSource):
    """Analysis sees one log, named after its first file."""

    parts: list[Part] = field(default_factory=list)

    def part_at(self, number: int) -> Part:
        filled = [part for part in self.parts if part.numbers] or self.parts
        return next((part for part in filled if number < part.numbers.stop), filled[-1])


def restore_places(diagnosis: Diagnosis, sources: list[ParsedSource]) -> None:
    joined = {(s.input.source, s.input.member): s for s in sources if isinstance(s, JoinedSource)}
    if not joined:
        return
    for cited in {id(found): found for found in _places_in(diagnosis)}.values():
        if source := joined.get((cited.source, cited.member)):
            _restore(cited, source)
    diagnosis.inputs = [
        each
        for whole in diagnosis.inputs
        for each in _inputs_of(whole, joined.get((whole.source, whole.member)))
    ]


def _places_in(value: object) -> Iterator[Citation | Run]:
    if isinstance(value, Citation | Run):
        yield value
    if isinstance(value, BaseModel):
        value = list(vars(value).values())
    if isinstance(value, list):
        for item in value:
            yield from _places_in(item)


def _restore(cited: Citation | Run, source: JoinedSource) -> None:
    part = source.part_at(cited.line)
    cited.source, cited.member = part.input.source, part.input.member
    cited.line, cited.end_line = sorted((part.line_of(cited.line), part.line_of(cited.end_line)))
    if isinstance(cited, Run):
        for span in cited.phases:
            span.line = source.part_at(span.line).line_of(span.line)


def _inputs_of(whole: Input, source: JoinedSource | None) -> list[Input]:
    if source is None:
        return [whole]
    inputs = [part.input for part in source.parts]
    readable = [each for each in inputs if each.status != "unreadable"]
    readable[-1].notes += whole.notes
    for each in readable:
        each.kind = whole.kind
        if whole.status == "no-evidence":
            each.status = whole.status
        elif each.notes:
            each.status = "partial"
    return inputs
