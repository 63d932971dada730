"""Characters that a web page, a word processor or a string literal replaced."""

import re
from collections import Counter
from functools import partial
from itertools import chain

from vtrace.read.forms.sample import (
    Sample,
    SavedLine,
    SavedLines,
    Step,
    each_text,
    looks_logged,
    split_record,
)

_ENTITY = r"&(?:[a-z]{2,8}|#\d{1,6}|#x[0-9a-fA-F]{1,5});"
_TAG = r"</?(?:span|div|pre|code|p|b|i|a|font|br|td|th|tr|table|tbody|li|html|body)(?: [^<>]*)?/?>"
_XML_TAG = r'<!\[CDATA\[|\]\]>|<[/?]?[\w:.-]+(?: +[\w:.-]+="[^"]*")* ?[/?]?>'
_ELEMENT = r"<(?!(?:span|div|p|tr|li)\b)(\w+)[^<>]*>[^<>]*</\1>"
_STRAIGHT = str.maketrans("“”„«»\u2018\u2019\u201a", '"' * 5 + "'" * 3)
_DASHED_FLAG = r" [\u2013—][a-z]+-[a-z]"
_LOOK_ALIKE = (
    r"(?P<space>[\u2000-\u200a\u202f\u205f\u3000])|(?P<hyphen>[\u2010\u2011\u2212])"
    r"|[\xad\u200b-\u200f\u202a-\u202e\u2060-\u2069\ufeff]"
)
_ERROR_ID = r"FullyQualifiedErrorId :\s+NativeCommandError"
_RECORD_LINES = 30
_MAIL_WIDTH = 76
_BARE_EQUALS = r"=(?![\dA-F]{2}|\n|$)"
_MAX_PIECES = 15_000


def learn_html(sample: Sample) -> Step | None:
    """A log may quote a web page, but then it also has these characters as they are."""
    text = sample.text
    # JSON comes off first, since a decoded quote would end its string.
    if text.startswith('{"'):
        return None
    if text.startswith("<?xml") and "<nvidia_smi_log" not in text and looks_logged(text):
        return partial(_without_markup, _XML_TAG)
    if all(re.fullmatch(_ELEMENT, each) for each in sample.plain[:20]) and looks_logged(text):
        return partial(_without_markup, _XML_TAG)
    if "</" in text or "<br" in text:
        tagged = sum(bool(re.search(_TAG, start.string)) for start in sample.starts)
        is_page = re.match(r"\s*<(?:!DOCTYPE html|html|pre|div|table)", text, re.IGNORECASE)
        is_page = is_page or re.search(r"(?m)^<pre[ >]", text)
        if tagged * 2 > len(sample.starts) or is_page or sample.plain[0].endswith("<br>"):
            return partial(_without_markup, _TAG)
    if "&" not in text or ";" not in text:
        return None
    from html import unescape

    counts = Counter(map(unescape, re.findall(_ENTITY, text)))
    counts["&"] = len(re.findall(r"&amp;#?\w+;", text))
    # These also stand in a quote's margin, in an indent and in every entity.
    others = {">": text.count(">") - text.count("\n>"), "\xa0": text.count("  ")}
    others["&"] = text.count("& ")
    is_escaped = any(
        count > others.get(character, text.count(character))
        for character, count in counts.items()
        if len(character) == 1
    )
    return each_text(_unescaped) if is_escaped else None


def learn_curly_quotes(sample: Sample) -> Step | None:
    text = sample.text
    if text.isascii():
        return None
    is_curled = sum(map(text.count, "“”«")) > text.count('"')
    is_curled |= sum(map(text.count, "\u2018\u2019")) > text.count("'")
    is_curled |= len(re.findall(_DASHED_FLAG, text)) > text.count(" --")
    return each_text(_straightened) if is_curled else None


def learn_look_alikes(sample: Sample) -> Step | None:
    """Web pages and editors add characters with no width, and have other spaces and hyphens."""
    if sample.text.isascii():
        return None
    texts = sample.plain[:100]
    shown = next((m for m in "·␣" if sample.text.count(m) > sample.text.count(" ")), " ")
    # A prompt or an answer may have them too, but few lines are of those.
    if shown == " " and sum(bool(re.search(_LOOK_ALIKE, t)) for t in texts) * 10 < len(texts):
        return None
    return each_text(lambda text: re.sub(_LOOK_ALIKE, _plain_one, text).replace(shown, " "))


def _plain_one(found: re.Match[str]) -> str:
    return " " if found["space"] else "-" if found["hyphen"] else ""


def learn_error_record(sample: Sample) -> Step | None:
    """Windows PowerShell shows a program's first line on stderr as an error of its own."""
    return _without_records if re.search(_ERROR_ID, sample.text) else None


def learn_program_name(sample: Sample) -> Step | None:
    """It stands before that line, and counts in the line's width."""
    return each_text(partial(re.sub, r"^[\w.]+ : ", ""))


def _without_records(lines: SavedLines, notes: list[str]) -> SavedLines:
    held: list[SavedLine] = []
    is_after_record = False
    for line in lines:
        # An empty line closes the record.
        if is_after_record and not line.text.strip():
            is_after_record = False
            continue
        is_after_record = False
        if held or re.match(r"At .*:\d+ char:\d+ *$", line.text):
            held.append(line)
        else:
            yield line
        if held and re.search(_ERROR_ID, "".join(each.text for each in held[-2:])):
            held, is_after_record = [], True
        elif len(held) > _RECORD_LINES:
            yield from held
            held = []
    yield from held


def learn_code_page(sample: Sample) -> Step | None:
    """Windows reads a program's UTF-8 in its own code page, which garbles the banner's blocks."""
    if sample.text.isascii():
        return None
    texts = [text for text in sample.plain if not text.isascii()]
    for page in ("cp1252", "cp437", "cp850", "latin-1"):
        # Text that was meant in a code page is seldom valid UTF-8 as well.
        is_mostly = sum(_from_code_page(page, text) != text for text in texts) * 2 > len(texts)
        if is_mostly or any(sign.encode().decode(page) in sample.text for sign in "█│"):
            return each_text(partial(_from_code_page, page))
    return None


def _from_code_page(page: str, text: str) -> str:
    try:
        return text.encode(page).decode()
    except UnicodeError:
        return text


def learn_backslashes(sample: Sample) -> Step | None:
    """A rich-text editor escapes what Markdown would take for emphasis or a link."""
    text = sample.text
    is_escaped = any(text.count(f"\\{mark}") * 2 > text.count(mark) for mark in "_[*")
    if not is_escaped or text.count("\\_") * 2 < text.count("_"):
        return None
    return each_text(partial(re.sub, r"\\([_*\[\]()<>#+.!|~`=-])", r"\1"))


def learn_percent_signs(sample: Sample) -> Step | None:
    """The text of a link or a form's field."""
    text = sample.text
    if text.count("%3A") + text.count("%22") <= text.count(":") + text.count('"'):
        return None
    from urllib.parse import unquote, unquote_plus

    decode = unquote if " " in text or "%20" in text else unquote_plus
    return lambda lines, notes: chain.from_iterable(
        map(split_record, each_text(decode)(lines, notes))
    )


def learn_mail(sample: Sample) -> Step | None:
    """Quoted-printable, in which a mail's source has its long lines."""
    lengths = [len(line.text) for line in sample.lines]
    is_broken = any(
        len(line.text) > _MAIL_WIDTH - 4 and line.text[-1] == "=" for line in sample.lines
    )
    is_mail = is_broken and max(lengths) <= _MAIL_WIDTH and not re.search(_BARE_EQUALS, sample.text)
    return _from_mail if is_mail else None


def _from_mail(lines: SavedLines, notes: list[str]) -> SavedLines:
    from binascii import a2b_qp

    pieces: list[SavedLine] = []
    for line in chain(lines, [None]):
        if line:
            pieces.append(line)
        if pieces and not (line and line.text.endswith("=") and len(pieces) < _MAX_PIECES):
            data = "\n".join(piece.text for piece in pieces).encode(errors="replace")
            whole = pieces[0]
            whole.text, whole.last = a2b_qp(data).decode(errors="replace"), pieces[-1].last
            yield whole
            pieces = []


def _unescaped(text: str) -> str:
    import html

    if "&" not in text:
        return text
    return re.sub(_ENTITY, lambda found: html.unescape(found[0]), text).replace("\xa0", " ")


def _without_markup(tag: str, lines: SavedLines, notes: list[str]) -> SavedLines:
    for line in lines:
        text = re.sub(r"(?:<br ?/?>|</(?:div|p|tr|li)>)+", "\n", line.text)
        text = re.sub(r"</td>(?=<td)", "\t", text)
        line.text = _unescaped(re.sub(tag, "", text))
        yield from split_record(line)


def _straightened(text: str) -> str:
    if text.isascii():
        return text
    # The same programs turn the two hyphens of a flag into a dash.
    return re.sub(r"(?<!\w)[\u2013—](?=[a-z])", "--", text.translate(_STRAIGHT)).replace("…", "...")
