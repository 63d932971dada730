"""Any text that a tool put in front of every line, such as a time, a name or an indent."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from vtrace.read.envelopes import peel
from vtrace.read.forms.sample import (
    EXCEPTION,
    LINE_START,
    OWN_CLOCK,
    Sample,
    SavedLines,
    Step,
    shared_end,
)
from vtrace.read.lines import without_colours

_MIN_LINES = 2
_SHARE_OF_STARTS = 0.6
_SHARE_OF_LINES = 0.9
_ENDING = 8
_MAX_SHAPES = 12
_MAX_REPLICAS = 32
_KEPT_NAMES = 1000
_TIME = r"\d+(?:[-/.]\d+){2}T?|\d+(?::\d\d)+(?:[.,]\d+)?|\d+\.\d+"
_DATE_AND_TIME = r"(\d{4})[-/](\d\d)[-/](\d\d)(?:T|,? )(\d\d:\d\d:\d\d)(?![.\d]* ?[AP]M)"
_GREP = r"\d+[:-]|\S+([:-])\d+\1"
# These vary from line to line within one server.
NOT_A_REPLICA = (
    r"(?i:(?:std)?(?:out|err)|output|debug|info|notice|warn(?:ing)?|error|critical|fatal|default"
    r"|[diwefpo])"
)


class _Shape(Struct):
    """Prefixes with the same punctuation, and the words that stand between it."""

    punctuation: tuple[str, ...]
    starts: list[re.Match[str]]

    @property
    def words(self) -> list[tuple[str, ...]]:
        """The values seen in each place."""
        return list(zip(*(re.findall(r"\w+", _prefix(s)) for s in self.starts), strict=True))

    @property
    def gap(self) -> str:
        """The white space between the prefix and the line."""
        gaps = [_gap(start) for start in self.starts if not start[0].startswith("File")]
        # Python indents a frame by two spaces.
        return min(gaps or [_gap(start).removesuffix("  ") for start in self.starts], key=len)

    def pattern(self, *, is_exact: bool) -> str:
        # grep puts a colon after the number of a hit, and a dash after those of its context.
        is_grep = not self.gap and re.fullmatch(_GREP, _prefix(self.starts[0]))
        parts = [r"[ \t]*"] if self.punctuation != ("",) else []
        for mark, values in zip(self.punctuation, [*self.words, None], strict=True):
            either = "[:-]" if is_grep and mark in (":", "-") else ""
            parts.append(either or r"[ \t]+".join(map(re.escape, mark.split(" "))))
            if values and all(map(str.isdigit, values)):
                parts.append(r"(\d+)")
            elif values and all(re.fullmatch(NOT_A_REPLICA, value) for value in values):
                parts.append(f"({NOT_A_REPLICA})\\b" if is_exact else r"(\w+)")
            elif values and is_exact and not any(c.isdigit() for c in values[0]):
                parts.append(f"({'|'.join(sorted(set(values)))})")
            elif values:
                parts.append(r"(\w+)")
        gap = self.gap
        if self.punctuation == ("",):
            return rf"[ \t]{{1,{len(gap)}}}"
        return "".join(parts) + (rf"(?:[ \t]{{1,{len(gap)}}}|$)" if gap else "")


def learn_whole_prefix(sample: Sample) -> Step | None:
    """A prefix on every line was added after any wrapping, so it comes off first."""
    return _learn(sample, _SHARE_OF_LINES)


def learn_prefix(sample: Sample) -> Step | None:
    return _learn(sample, 0)


def has_envelope(sample: Sample) -> bool:
    """Whether most lines are in an envelope that the scan opens by itself."""
    texts = [start.string for start in sample.starts[:100]] or sample.plain[:100]
    layers = list(filter(None, map(peel, texts)))
    # Numbered lines look like those of `srun --label`, but no number comes twice.
    labels = [layer.label for layer in map(peel, sample.plain[:100]) if layer and layer.label]
    is_numbered = len(labels) > _MIN_LINES and len(set(labels)) == len(labels)
    return len(layers) * 2 > len(texts) and not is_numbered


def _learn(sample: Sample, share_of_lines: float) -> Step | None:
    prefixed = [start for start in sample.starts if _is_prefixed(start)]
    # A tool that keeps a traceback as one record puts no prefix on its frames.
    expected = [s for s in sample.starts if not s[0].startswith("File") or _is_prefixed(s)]
    # One line is enough to learn from, if all the others then match.
    needed = max(1 if share_of_lines else _MIN_LINES, len(expected) * _SHARE_OF_STARTS)
    if len(prefixed) < needed or has_envelope(sample):
        return None
    shapes = list(_shapes(prefixed))
    patterns = [re.compile(shape.pattern(is_exact=False)) for shape in shapes]
    lines = sample.plain
    bare = [n for n, text in enumerate(lines) if not any(p.match(text) for p in patterns)]
    if len(prefixed) < max(len(sample.starts), _MIN_LINES) or len(bare) * 10 > len(lines):
        # The first words of a line that has no prefix must not pass for one.
        patterns = [re.compile(shape.pattern(is_exact=True)) for shape in shapes]
        bare = [n for n, text in enumerate(lines) if not any(p.match(text) for p in patterns)]
    if sum(any(p.match(start.string) for p in patterns) for start in prefixed) < needed:
        return None
    if len(lines) - len(bare) < _MIN_LINES and (bare or _prefix(prefixed[0]).strip()):
        return None
    longest = max(map(len, lines))
    may_be_wrapped = any(n and len(lines[n - 1]) > longest * 0.8 for n in bare)
    if share_of_lines and (may_be_wrapped or len(bare) > max(1, len(lines) * (1 - share_of_lines))):
        return None
    has_clock = any(OWN_CLOCK.search(start.string, start.start()) for start in sample.starts)
    return _Remover(patterns + _by_ending(prefixed), _replica_places(shapes), not has_clock)


def _by_ending(starts: list[re.Match[str]]) -> list[re.Pattern[str]]:
    """For a prefix of a shape that the sample lacks, if all prefixes end with the same text."""
    ending = shared_end(_prefix(start).rstrip() for start in starts)[-_ENDING:]
    if len(ending.strip()) < _ENDING // 2 or ending.isalpha():
        return []
    reach = max(start.start() for start in starts)
    return [re.compile(rf".{{0,{reach}}}?{re.escape(ending)} ?")]


class _Remover(Struct):
    patterns: list[re.Pattern[str]]
    # For each pattern, the groups that name a replica. Empty if there is only one replica.
    places: list[list[int]]
    keeps_time: bool

    def __call__(self, lines: SavedLines, notes: list[str]) -> SavedLines:
        own_start = re.compile(f"{LINE_START.pattern}|{EXCEPTION}")
        replica, names = None, dict[object, str | None]()
        first, *others = self.patterns
        for line in lines:
            text = without_colours(line.text)
            # The first pattern fits nearly every line, and a generator is slow to make.
            found = first.match(text) or next(filter(None, (p.match(text) for p in others)), None)
            if found and not own_start.match(text):
                line.text = text[found.end() :]
                if self.keeps_time and (time := re.search(_DATE_AND_TIME, found[0])):
                    line.time = "{}-{}-{}T{}".format(*time.groups())
                if self.places and found.re.groups:
                    places = self.places[index := self.patterns.index(found.re)]
                    key = (index, found.group(*places) if places else "")
                    if key not in names:
                        names = {} if len(names) > _KEPT_NAMES else names
                        names[key] = _name(found, places)
                    replica = names[key]
            if replica:
                line.replica = f"{line.replica}/{replica}" if line.replica else replica
            yield line


def _name(found: re.Match[str], places: list[int]) -> str | None:
    """The whole words of the prefix that hold these groups."""
    words = re.finditer(r"[\w.,/-]+", found[0])
    name = " ".join(
        w[0] for w in words if any(w.start() <= found.start(p) < w.end() for p in places)
    )
    # As `srun --label` numbers the tasks of one job.
    return f"task {name}" if name.isdigit() and found[0].endswith(f"{name}: ") else name


def _prefix(start: re.Match[str]) -> str:
    return start.string[: start.start()]


def _gap(start: re.Match[str]) -> str:
    prefix = _prefix(start)
    return prefix[len(prefix.rstrip()) :]


def _is_prefixed(start: re.Match[str]) -> bool:
    prefix = _prefix(start)
    if start[0].startswith("File"):
        prefix = prefix.removesuffix("  ")
    # Neither a progress bar nor the margin of an exception group is a prefix.
    return bool(prefix) and not re.search(r"\w$|%\||\r|^ {2,}[|+] ", prefix)


def _shapes(starts: list[re.Match[str]]) -> Iterator[_Shape]:
    groups: dict[tuple[str, ...], list[re.Match[str]]] = defaultdict(list)
    for start in starts:
        groups[tuple(re.split(r"\w+", " ".join(_prefix(start).split())))].append(start)
    common = sorted(groups.items(), key=lambda group: -len(group[1]))[:_MAX_SHAPES]
    shapes = [_Shape(*group) for group in common]
    main = shapes[0]
    kept: list[re.Pattern[str]] = []
    for shape in sorted(shapes, key=lambda shape: len(_prefix(shape.starts[0]).rstrip())):
        is_like_main = main.punctuation[-1] and shape.punctuation[-1] == main.punctuation[-1]
        is_common = (
            len(shape.starts) >= max(_MIN_LINES, len(starts) / 10) or is_like_main or shape is main
        )
        # The rest of a longer prefix is the line's own text, or is left for the next round.
        is_longer = any(pattern.match(shape.starts[0].string) for pattern in kept)
        if is_common and not is_longer and (shape.gap or shape.punctuation != ("",)):
            kept.append(re.compile(shape.pattern(is_exact=False)))
            yield shape


def _replica_places(shapes: list[_Shape]) -> list[list[int]]:
    """Names in the prefix tell replicas apart if one kind of process has several of them."""
    places = [list(_naming_places(shape, is_alone=len(shapes) == 1)) for shape in shapes]
    names: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for shape, chosen in zip(shapes, places, strict=True):
        for start in shape.starts:
            words = re.findall(r"\w+", _prefix(start))
            process = start[0].partition("pid=")[0] if start[0].startswith("(") else ""
            if chosen:
                names[process].add(tuple(words[place - 1] for place in chosen))
    if len(names) > 1:
        names.pop("", None)
    return places if any(len(seen) > 1 for seen in names.values()) else []


def _naming_places(shape: _Shape, *, is_alone: bool) -> Iterator[int]:
    prefix = _prefix(shape.starts[0])
    times = [range(*found.span()) for found in re.finditer(_TIME, prefix)]
    words = zip(re.finditer(r"\w+", prefix), shape.words, strict=True)
    for place, (word, values) in enumerate(words, 1):
        counts = Counter(values)
        is_time = any(word.start() in span or word.end() - 1 in span for span in times)
        if is_time or any(re.fullmatch(NOT_A_REPLICA, value) for value in counts):
            continue
        # Levels and streams are in capitals, and unlike replicas they print no message twice.
        if all(value.isupper() for value in counts) and not _share_a_message(shape, values):
            continue
        takes_turns = sum(1 for _ in groupby(values)) > len(counts)
        # A number that never comes back is a counter, unless each number's lines start alike.
        is_task = re.fullmatch(r" \d{1,3}: ", prefix[word.start() - 1 :]) and "0" in counts
        if word[0].isdigit() and not (takes_turns or is_task or _start_alike(shape, values)):
            continue
        is_few = len(counts) <= min(_MAX_REPLICAS, len(values) / 3)
        # A word just before a time may be a month, which changes but never comes back.
        is_month = word[0].isalpha() and re.match(r"\W{1,3}\d{1,4}[ ,]", prefix[word.end() :])
        is_name = not is_month and (not word[0].isdigit() or not times or is_task)
        if is_few and (takes_turns or (is_name and (len(counts) > 1 or not is_alone))):
            yield place


def _messages(shape: _Shape) -> list[str]:
    return [re.sub(r"\d+", "", start.string[start.start() :]) for start in shape.starts]


def _share_a_message(shape: _Shape, names: tuple[str, ...]) -> bool:
    named = set(zip(names, _messages(shape), strict=True))
    return len({text for _, text in named}) < len(named) * _SHARE_OF_LINES


def _start_alike(shape: _Shape, names: tuple[str, ...]) -> bool:
    first = dict(zip(names[::-1], _messages(shape)[::-1], strict=True))
    return len(set(first.values())) * 2 <= len(first) + 1
