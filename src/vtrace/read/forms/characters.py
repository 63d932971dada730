"""Characters that a web page, a word processor or a string literal replaced."""

import re
from functools import partial

from vtrace.read.forms.sample import (
    LINE_START,
    Sample,
    SavedLines,
    Step,
    each_text,
    looks_logged,
    split_record,
)

_ENTITIES = {
    '"': r"&(?:quot|#0?34|#x22);",
    "'": r"&(?:apos|#0?39|#x27);",
    "<": r"&(?:lt|#0?60|#x3[cC]);",
    "  ": r"&(?:nbsp|#160|#x[aA]0);",
    "& ": r"&amp;(?:\w+|#\w+);",
}
_ENTITY = r"&(?:[a-z]{2,8}|#\d{1,6}|#x[0-9a-fA-F]{1,5});"
_TAG = r"</?(?:span|div|pre|code|p|b|i|a|font|br|td|tr|li|html|body)(?: [^<>]*)?/?>"
_STRAIGHT = str.maketrans("“”„\u2018\u2019\u201a", "\"\"\"'''")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_ESCAPE = r"\\(?:[nrt\\'\"]|x[0-9a-f]{2}|u[0-9a-f]{4})"


def learn_html(sample: Sample) -> Step | None:
    """A log may quote a web page, but then it also has these characters as they are."""
    text = sample.text
    # JSON comes off first, since a decoded quote would end its string.
    if text.startswith('{"'):
        return None
    if "</" in text or "<br" in text:
        tagged = sum(bool(re.search(_TAG, start.string)) for start in sample.starts)
        is_page = re.match(r"\s*<(?:!DOCTYPE html|html|pre|div)", text, re.IGNORECASE)
        if tagged * 2 > len(sample.starts) or is_page or sample.plain[0].endswith("<br>"):
            return _without_markup
    if "&" not in text or ";" not in text:
        return None
    is_escaped = any(
        len(re.findall(entity, text)) > text.count(character)
        for character, entity in _ENTITIES.items()
    )
    is_escaped |= "<" not in text and text.count("&gt;") > text.count(">") - text.count("\n>")
    return (
        each_text(_unescaped)
        if is_escaped and ("&gt;" in text or re.search(_ENTITY, text))
        else None
    )


def learn_curly_quotes(sample: Sample) -> Step | None:
    text = sample.text
    if text.isascii():
        return None
    is_curled = text.count("”") + text.count("“") > text.count('"') or text.count(
        "\u2019"
    ) > text.count("'")
    return each_text(_straightened) if is_curled else None


def learn_code_page(sample: Sample) -> Step | None:
    """Windows reads a program's UTF-8 in its own code page, which garbles the banner's blocks."""
    if sample.text.isascii():
        return None
    for page in ("cp1252", "cp437", "cp850", "latin-1"):
        if any(sign.encode().decode(page) in sample.text for sign in "█│"):
            return each_text(partial(_from_code_page, page))
    return None


def _from_code_page(page: str, text: str) -> str:
    try:
        return text.encode(page).decode()
    except UnicodeError:
        return text


def learn_escapes(sample: Sample) -> Step | None:
    """A whole log in one string literal, as Python or a debugger prints it."""
    if sample.text.count("\\n") < 2 * len(sample.lines) or sample.text.startswith('{"'):
        return None
    hidden = sum(bool(LINE_START.search(part, 0, 200)) for part in sample.text.split("\\n")[1:])
    is_logged = any(start.start() == 0 and "\\n" not in start.string for start in sample.starts)
    is_literal = (
        len(sample.plain) == 1 and re.match(r"b?['\"]", sample.text) and looks_logged(sample.text)
    )
    return _unquoted if is_literal or (hidden > 2 * len(sample.starts) and not is_logged) else None


def _unescaped(text: str) -> str:
    import html

    if "&" not in text:
        return text
    return re.sub(_ENTITY, lambda found: html.unescape(found[0]), text).replace("\xa0", " ")


def _without_markup(lines: SavedLines, notes: list[str]) -> SavedLines:
    for line in lines:
        text = re.sub(r"(?:<br ?/?>|</(?:div|p|tr|li)>)+", "\n", line.text)
        line.text = _unescaped(re.sub(_TAG, "", text))
        yield from split_record(line)


def _straightened(text: str) -> str:
    if text.isascii():
        return text
    # The same programs turn the two hyphens of a flag into a dash.
    return re.sub(r"(?<!\w)[\u2013—](?=[a-z])", "--", text.translate(_STRAIGHT)).replace("…", "...")


def _unquoted(lines: SavedLines, notes: list[str]) -> SavedLines:
    for line in lines:
        is_bytes = line.text.startswith(("b'", 'b"'))
        text = re.sub(r"""^b?(['"])(.*?)\1?$""", r"\2", line.text)
        text = re.sub(_ESCAPE, lambda found: _character(found[0][1:]), text)
        line.text = text.encode("latin-1", "replace").decode(errors="replace") if is_bytes else text
        yield from split_record(line)


def _character(escape: str) -> str:
    return chr(int(escape[1:], 16)) if len(escape) > 1 else _ESCAPES.get(escape, escape)
