"""Learns the forms of a saved log one at a time, from the outside in, and undoes each."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import chain, islice, takewhile

from msgspec.structs import replace

from vtrace.read.blocks import MAX_LINE_BYTES, BlockCutter, blocks_of
from vtrace.read.envelopes import peel
from vtrace.read.forms import (
    anchors,
    breaks,
    characters,
    cuts,
    doubts,
    fences,
    frames,
    gutters,
    labels,
    literals,
    order,
    prefixes,
    spacing,
    typed,
    wraps,
)
from vtrace.read.forms.plain import is_surely_plain
from vtrace.read.forms.sample import (
    LINE_START,
    MAX_TITLE_LINES,
    Sample,
    SavedLine,
    SavedLines,
    Step,
    looks_logged,
    take_sample,
)
from vtrace.read.lines import Unwrapper
from vtrace.read.streams import CHUNK_BYTES, Chunks

# A JSON export may be all on one line.
MAX_EXPORT_LINE_BYTES = 128 << 20
_LIVE_SAMPLE_LINES = 100

FormLearner = Callable[[Sample], Step | None]


def _learn_export(sample: Sample) -> Step | None:
    if not sample.plain or LINE_START.match(sample.plain[0]):
        return None
    # A sentence with a comma is no heading of a table.
    if typed.is_sentence(sample.plain[0]) and typed.learn_typed_lines(sample):
        return None
    # One line of a table or of JSON has a quote or a delimiter with no space after it.
    if len(sample.plain) == 1 and not re.search(r'["\t|]|[,;]\S|^[-\[{]', sample.text):
        return None
    from vtrace.read.forms.exports import learn_export

    return learn_export(sample)


def _learn_yaml(sample: Sample) -> Step | None:
    return _learn_export(sample) if sample.text.startswith(("---", "- ")) else None


def _learn_python(sample: Sample) -> Step | None:
    return _learn_export(sample) if re.match(r"""[\[{]+'|\[".*", '""", sample.text) else None


# A form that was applied later hides those applied earlier, so the order is from the outside in.
_LEARNERS: dict[str, FormLearner] = {
    "mail": characters.learn_mail,
    "outer wrap": wraps.learn_outer_wrap,
    "yaml": _learn_yaml,
    "python": _learn_python,
    "export": _learn_export,
    "strings": literals.learn_literals,
    "string": literals.learn_escapes,
    "escapes": literals.learn_bare_escapes,
    "html": characters.learn_html,
    "percent signs": characters.learn_percent_signs,
    "backslashes": characters.learn_backslashes,
    "code page": characters.learn_code_page,
    "look-alikes": characters.learn_look_alikes,
    "fences": fences.learn_fences,
    "typed lines": typed.learn_typed_lines,
    "blank lines": spacing.learn_blank_lines,
    "doubled spaces": spacing.learn_doubled_spaces,
    "frame": frames.learn_frame,
    "suffix": frames.learn_suffix,
    "reversed gutter": gutters.learn_reversed_gutter,
    "numbered wrap": gutters.learn_wrapped_gutter,
    "gutter": gutters.learn_gutter,
    "error record": characters.learn_error_record,
    "lost breaks": breaks.learn_lost_breaks,
    "stamped order": order.learn_stamped_order,
    "prefix": prefixes.learn_whole_prefix,
    "anchored prefix": anchors.learn_anchored_prefix,
    "label": labels.learn_label,
    "reversed wrap": wraps.learn_reversed_wrap,
    "marked wrap": wraps.learn_marked_wrap,
    "wrap": wraps.learn_wrap,
    "program name": characters.learn_program_name,
    "quotes": characters.learn_curly_quotes,
    "order": order.learn_order,
    "field lines": spacing.learn_field_lines,
    "partial prefix": prefixes.learn_prefix,
    "cut": cuts.learn_cut,
    "indentation": spacing.learn_indentation,
}
# These only tell the log from the text around it.
_PARTS = {"fences": fences.parts_of, "typed lines": typed.parts_of}
_INNER_WRAPS = ("reversed wrap", "marked wrap", "wrap")
# These may be inside themselves, as an export of a shipper's records is.
_MAX_USES = {"export": 3, "html": 3, "prefix": 3, "frame": 2}


def undo_forms(
    head: bytes, chunks: Chunks, notes: list[str], wrapped: list[str]
) -> tuple[list[str], SavedLines]:
    """The names of the forms, and the restored lines. With no form, no chunk has been read.

    `wrapped` gets the log's start just before a wrap was undone, if another form had hidden it.
    """
    sample = take_sample(_lines_of(BlockCutter().read([head])))
    found = _next_steps(sample, [])
    limit = (
        MAX_EXPORT_LINE_BYTES
        if found.keys() & {"python", "export", "string", "strings", "html"}
        else MAX_LINE_BYTES
    )
    forms: list[str] = []
    lines = _lines_of(blocks_of(chunks, notes, limit))
    return forms, _undone(lines, sample, found, forms, notes, wrapped)


def _undone(
    lines: SavedLines,
    sample: Sample,
    found: dict[str, Step],
    forms: list[str],
    notes: list[str],
    wrapped: list[str],
) -> SavedLines:
    """Takes the steps that were found and all that follow, and adds their names to `forms`."""
    while found:
        if parted := next(filter(found.__contains__, _PARTS), None):
            return _undone_in_blocks(parted, lines, sample, forms, notes, wrapped)
        if forms and not found.keys().isdisjoint(_INNER_WRAPS):
            wrapped.append(sample.text)
        for name, step in found.items():
            lines = step(lines, notes)
            forms.append(name)
        sample = take_sample(lines)
        lines = chain(sample.lines, lines)
        if forms == ["export"] and all(line.continues for line in sample.lines[1:]):
            forms[:] = ["one field"]
        found = _next_steps(sample, forms)
    if not {"cut", "wrap", "outer wrap", "marked wrap"}.intersection(forms):
        notes += doubts.doubts_about(sample)
    return lines


def _undone_in_blocks(
    name: str,
    lines: SavedLines,
    sample: Sample,
    forms: list[str],
    notes: list[str],
    wrapped: list[str],
) -> SavedLines:
    """Each block of code in a report is a paste with forms of its own."""
    restored: list[SavedLine] = []
    outer, about_blocks = [*forms, name], list[str]()
    for part, is_log in _PARTS[name](sample.lines):
        block, done = Sample(part), list(outer)
        if is_log and not is_surely_plain(_encoded(block.text)):
            found = _next_steps(block, done)
            restored += _undone(iter(part), block, found, done, about_blocks, wrapped)
            forms += done[len(outer) :]
        else:
            restored += part
    notes += dict.fromkeys(about_blocks)
    return chain(restored, islice(lines, len(sample.lines), None))


class LiveRestorer:
    """For a stream, which cannot be held back: undoes the forms that change a line by itself."""

    def __init__(self) -> None:
        # Above the scan's limit, so that the scan notes a line that is too long.
        self._cutter = BlockCutter(2 * MAX_LINE_BYTES)
        self._seen: list[SavedLine] = []
        self._steps: list[Step] = []

    def feed(self, data: bytes) -> bytes:
        return b"".join(map(self._restored, self._cutter.feed(data)))

    def end_file(self) -> bytes:
        return b"".join(map(self._restored, self._cutter.finish()))

    def _restored(self, block: bytes) -> bytes:
        if len(self._seen) < _LIVE_SAMPLE_LINES:
            self._seen += islice(_lines_of([block]), _LIVE_SAMPLE_LINES)
            self._learn()
        if not self._steps:
            return block
        lines = _lines_of([block])
        for step in self._steps:
            lines = step(lines, [])
        return b"".join(chunks_of(lines, lambda _: None, lambda _: None))

    def _learn(self) -> None:
        self._steps, sample = [], Sample(list(map(replace, self._seen)))
        for learn in (frames.learn_frame, prefixes.learn_prefix, characters.learn_code_page):
            if step := learn(sample):
                self._steps.append(step)
                sample = Sample(list(step(iter(sample.lines), [])))


def _next_steps(sample: Sample, done: list[str]) -> dict[str, Step]:
    for name, learn in _LEARNERS.items():
        if name.endswith("wrap") and {"wrap", "marked wrap", "numbered wrap"}.intersection(done):
            continue
        if name == "program name" and "error record" not in done:
            continue
        # An envelope on every line was added after any wrapping.
        if name in _INNER_WRAPS and "envelope" not in done and _is_all_enveloped(sample):
            continue
        if done.count(name) < _MAX_USES.get(name, 1) and (step := learn(sample)):
            return {name: step}
        # The scan opens envelopes by itself, so here they come off only to reach another form.
        if name == "order" and "envelope" not in done and prefixes.has_envelope(sample):
            inside = Sample(list(_without_envelopes(map(replace, sample.lines), [])))
            found = _next_steps(inside, [*done, "envelope"])
            return {"envelope": _without_envelopes, **found} if found else {}
    return {}


def _is_all_enveloped(sample: Sample) -> bool:
    texts = sample.plain
    title = [
        *takewhile(lambda text: not (peel(text) or looks_logged(text)), texts[:MAX_TITLE_LINES])
    ]
    return all(map(peel, texts[len(title) :])) and prefixes.has_envelope(sample)


def _lines_of(blocks: Iterable[bytes]) -> SavedLines:
    number = 0
    for block in blocks:
        # A wrap by bytes may fall inside a character, whose bytes must survive until it is joined.
        for text in block.decode(errors="surrogateescape").removesuffix("\n").split("\n"):
            number += 1
            yield SavedLine(text.rstrip("\r"), number, number)


def _without_envelopes(lines: SavedLines, notes: list[str]) -> SavedLines:
    unwrapper = Unwrapper()
    for line in lines:
        taken = unwrapper.take(_encoded(line.text), line.first)
        for index, inner in enumerate(taken):
            label = inner.replica or next(iter(unwrapper.replicas), None)
            replica = "/".join(filter(None, (line.replica, label))) or None
            yield SavedLine(
                inner.text, inner.number, line.last, replica, line.continues or index > 0
            )
    for inner in unwrapper.flush():
        yield SavedLine(inner.text, inner.number, inner.number)
    notes += unwrapper.notes.values()


def chunks_of(
    lines: SavedLines, note_first: Callable[[int], None], note_last: Callable[[int], None]
) -> Chunks:
    texts: list[str] = []
    size = 0
    for line in lines:
        note_first(line.first)
        note_last(line.last)
        label = _label_of(line.replica) if line.replica else ""
        # The scan reads both as envelopes.
        stamp = f"{line.time}Z " if line.time else ""
        texts.append(f"{label}{stamp}{line.text.replace(chr(10), ' ')}\n")
        size += len(line.text) + 1
        if size >= CHUNK_BYTES:
            yield _encoded("".join(texts))
            texts, size = [], 0
    yield _encoded("".join(texts))


@lru_cache(maxsize=1024)
def _label_of(replica: str) -> str:
    return "[replica {}] ".format(re.sub(r"[\]\r\n]", "", replica))


def _encoded(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="replace")
