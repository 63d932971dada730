"""The prefix of a short paste, which has too few lines to learn it from.

A prefix is a row of fields, and some fields are such that no message starts with them.
"""

import re
from collections.abc import Iterator
from itertools import islice

from vtrace.model.regexes import lazy_regex
from vtrace.read.envelopes import peel
from vtrace.read.forms.anchors import DUMP, MESSAGE, OWN_HEADER
from vtrace.read.forms.plain import PASTE_LINES
from vtrace.read.forms.sample import (
    ASIDE,
    MAX_TITLE_LINES,
    Sample,
    Step,
    each_text,
    looks_logged,
    starts_bare,
)
from vtrace.read.forms.wraps import learn_wrap
from vtrace.read.lines import without_colours

_DATE = r"\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?|\d\d-\d\d"
_DATE += r"|(?:\w{3},? )?[^\W_]{1,9}\.? +\d\d?(?:,? \d{4})?"
_TIME = (
    rf"(?:(?:{_DATE})(?:T|,? +|, | @ )\d?\d:\d\d(?::\d\d)?|\d?\d:\d\d:\d\d)(?:[.,]\d+)?"
    r"(?: ?[AP]M)?(?:Z| ?[+-]\d\d:?\d\d| UTC)?"
)
_END = r"(?=\s|$)"
_POD = r"[a-z][\w-]*-[\w.-]*\d[\w.-]*"
_SURE = (
    rf"(?:\[{_TIME}\](?:[ \w]?:)?|{_TIME}:?|1\d{{9}}\.?\d*|\+?\d+(?:\.\d+)?m?s){_END}",
    # A long id, a syslog priority, an arrow, and pytest's margin.
    rf"(?:@?[\da-f][\da-f-]{{23,}}|<\d+>\d?|[=-]{{2,}}>(?: [\w.-]+:)?){_END}|E(?=   )",
    # A line's number from grep.
    r"\S+\.(?:log|out|err|txt)(?::\d+:|-\d+-|:(?=[^\d\s]))|\S*/[\w-]+:\d+:(?![\d/]| \S)",
    r"\d+[:-](?!\w{3}-)(?=[^\d\s:a-z-]|  +[F^a-z]|[a-z]\w*[.:])",
    # A program and its pid, or a launcher's tag.
    rf"(?:[\w.@/-]+(?:\[[\w.]+\]| \([\w-]+\)):|\([\w-]+, pid=\d+\)){_END}",
    r"(?:\d{4})?\[\d+,\d+\]<\w+>:|\[(?!rank)[a-z]+\d+\]:",
    # A step of a build, and a comment's mark.
    rf"(?:\[[\w,]+ ?/ ?[\w,]+\]|#\d+ \d+\.\d+|//){_END}",
    # A column.
    r"(?:[\w.:/@-]{1,60}+ *+){1,3}?[|│](?=\s|$|\w[\w-]* +\|)",
    r"\w[\w .-]{0,40}(?:\([\w ,.-]{1,60}\))?(?=\t)",
)
# These end a prefix that has had a sure field.
_CLOSING = (
    rf"(?:(?:std)?(?:out|err)|OUT|ERR|INFO(?! +\d)|\d\d[OE]\+?|--?|[|│]){_END}"
    rf"|\[(?:info|warn|error|stdout|stderr)\]|\[\w[\w .-]*[/#][\w /.-]*\]:?{_END}"
    # A log stream, which ends with the id of a machine or a task.
    rf"|\w[\w.-]*/[\w./-]*[\da-f]{{12}}{_END}"
    rf"|{_POD}:(?= [A-Z])|[a-z][a-z-]*\d[\w.-]* [a-z][\w.-]*:{_END}"
)
# These belong to a prefix only if one of the others follows.
_NAME = rf"(?:[\[{{][\w .:/-]{{1,30}}[\]}}]:?|[\w@\"#][\w.:/@\"#-]{{0,80}}(?:\[\w+\])?){_END}"
_FIELD = lazy_regex(
    rf"\s*+(?:(?P<sure>{'|'.join(_SURE)})|(?P<closing>{_CLOSING})|(?P<name>{_NAME}))"
)
_OWN_START = lazy_regex(rf"\s*(?:{MESSAGE}|{OWN_HEADER})")
_MAX_FIELDS = 12
_MAX_NAMES = 4


def learn_label(sample: Sample) -> Step | None:
    texts = sample.plain
    if not 0 < len(texts) <= PASTE_LINES or DUMP.search(sample.text):
        return None
    if any(starts_bare(text) or text.count("\t") > _MAX_NAMES for text in texts):
        return None
    for title in range(min(MAX_TITLE_LINES + 1, len(texts))):
        if (step := _learn_below(texts[:title], texts[title:])) or looks_logged(texts[title]):
            # A wrap is found only while the lines have their full width.
            is_wrapped = step and (wrap := learn_wrap(sample)) and wrap.lead
            return None if is_wrapped else step
    return None


def _learn_below(title: list[str], texts: list[str]) -> Step | None:
    fields = {text: list(islice(_fields(text), _MAX_FIELDS)) for text in texts}
    # The later lines of a record may have an indent instead.
    bare = [
        text
        for text in list(fields)[1:]
        if text[:2] == "  " and not _length_of_prefix(fields[text])
    ]
    texts = [text for text in texts if text not in bare]
    rows = [fields[text] for text in texts]
    shared = min(map(len, rows))
    lengths = [_length_of_prefix(row[:shared]) for row in rows]
    # Inside an envelope, a time on a few lines is their own logger's.
    count = min(lengths) if all(map(peel, texts)) else max(lengths)
    # Below a title, columns alone may be a table's.
    if not count or (
        title and not re.search(_TIME, texts[0]) and not any(map(looks_logged, texts))
    ):
        return None
    # The first words of a line that has no prefix must not pass for one.
    marks = [re.sub(r"[\w\s]", "", row[0][0]) for row in rows]
    known = {mark for mark, row in zip(marks, rows, strict=True) if _length_of_prefix(row)}
    if any(
        not _length_of_prefix(row) and not (mark in known and re.search(r"\d", row[0][0]))
        for mark, row in zip(marks, rows, strict=True)
    ):
        return None
    rests = [text[row[count - 1].end() :] for text, row in zip(texts, rows, strict=True)]
    # The scan opens envelopes by itself, and keeps their times and replicas.
    if all(r.strip().endswith(_opened(text).strip()) for text, r in zip(texts, rests, strict=True)):
        return None
    gap = min((len(rest) - len(rest.lstrip()) for rest in rests if rest.strip()), default=0)
    kept = {*title, *bare}
    return each_text(
        lambda text: (
            text if text in kept or re.fullmatch(ASIDE, text) else _without(count, gap, text)
        )
    )


def _fields(text: str) -> Iterator[re.Match[str]]:
    at = 0
    while not _OWN_START.match(text, at):
        if not (field := _FIELD.match(text, at)):
            return
        yield field
        at = field.end()


def _length_of_prefix(fields: list[re.Match[str]]) -> int:
    length, names = 0, list[str]()
    for count, field in enumerate(fields, 1):
        # A message may have a time in it.
        is_prose = not length and any(name.isalpha() or name[0].isdigit() for name in names)
        is_prose = is_prose and not any(re.match(_POD, name) for name in names)
        if (field["sure"] and not (is_prose and re.search(r":\d\d|\ds$", field[0]))) or (
            field["closing"] and length
        ):
            length, names = count, []
        else:
            names.append(field[0].strip())
        if len(names) > _MAX_NAMES:
            break
    return length


def _opened(text: str) -> str:
    while (layer := peel(text)) and len(layer.text) < len(text):
        text = layer.text
    return text


def _without(count: int, gap: int, text: str) -> str:
    text = without_colours(text)
    fields = list(islice(_fields(text), count))
    return re.sub(rf"^\s{{0,{gap}}}", "", text[fields[-1].end() :]) if fields else text
