"""The parts of a request that errors quote: tool arguments, schemas and links to media."""

import re
from collections.abc import Iterator

from vtrace.redact.literals import OPENING_QUOTE, bracketed, quoted
from vtrace.redact.rule import PLACEHOLDER_PREFIX, Range, Rule, compiled

# Even the keys and the numbers in these are the client's.
_OBJECT_FIELDS = (
    r"arguments|tool_(?:args|input)|(?:guided_)?json|(?:json_|input_)?schema_?|structural_tag"
)
_OBJECT_START = rf"(?:{OPENING_QUOTE})?\[?\{{"
_ABOUT_A_REQUEST = (
    r"(?i:(?:tool|function)(?:[ _]calls?)?|(?<!keyword )arguments|schema|grammar|content part"
    r"|parsed value|message(?= has|:))"
)
_IS = rf"(?:=|{OPENING_QUOTE}: ?)"
# A tool's definition, or a call as Llama writes it.
_TOOL = (
    rf"name{_IS}{OPENING_QUOTE}[\w.-]{{1,64}}{OPENING_QUOTE}, ?(?:{OPENING_QUOTE})?"
    rf"(?:description{_IS}(?:None|{OPENING_QUOTE}(?P<description>.{{0,2000}}?){OPENING_QUOTE})"
    rf", ?(?:{OPENING_QUOTE})?)?parameters{_IS}(?=\{{)"
)
# After a colon or a quote come the arguments themselves, unless a JSON parser says what is wrong.
_ARGUMENTS_AS_TEXT = (
    r"(?i:(?:tool|function)(?:[ _]call)?[ _]arg(?:ument)?s)\b(?:[\w ,]|'[\w.-]+'){0,60}?"
    rf"(?:: +(?!.*: line \d+ column \d)| (?={OPENING_QUOTE}))(?![\[{{]|{PLACEHOLDER_PREFIX})"
    r"(?!'[\w.-]+':)(?P<value>.*\S)"
)
_PYTHON_CALL = (
    r"(?i:(?:tool|function)[ _]calls?)[\w ]{0,30}: \W{0,2}[\w.]+(?<!Error)(?<!Exception)"
    r"\((?P<value>.*[^\s)\]'\"])"
)
_MEDIA_ENDINGS = "jpe?g|png|gif|webp|bmp|tiff?|heic|avif|mp[34]|mov|webm|mkv|avi|wav|flac|ogg|m4a"
_MEDIA = rf"\.(?i:{_MEDIA_ENDINGS})\b"
_IN_URL = r"""[^\s'"\\<>]"""
_URL_END = r"""[^\s'"\\<>.,;:)\]}]"""
_BEFORE_MEDIA_URL = (
    r"(?i:(?<![a-z0-9/.-])(?:image|video|audio|media|soundtrack)(?:s|url)?(?![a-z0-9/-])[^\n]{0,80}?"
    r"|HTTP fetch failed for "
    rf"|message={OPENING_QUOTE}[^\n]{{0,80}}?, url=(?:URL\()?{OPENING_QUOTE})"
)
# An error about an image model or a container image may link to these.
_DOCUMENTATION = r"(?:docs\.|github\.com|huggingface\.co|hf\.co|errors\.pydantic|pytorch\.org)"


def _whole_value(match: re.Match[str]) -> Iterator[Range]:
    """All that is inside the quotes or the brackets. Broken JSON ends with the line."""
    text, start, limit = match.string, match.end(), match.endpos
    string = quoted(text, start, limit)
    inside = string[0] if string else (start, start)
    if not text.startswith(("{", "["), inside[0]):
        yield inside
        return
    end = bracketed(text, inside[0], limit)[1]
    if string is None:
        yield start + 1, end - (text[end - 1] in "]}")
    elif compiled(r"[,)}\]]|\.? |\.?\r?$").match(text, string[1], limit) and end >= limit:
        yield inside
    else:
        # A scheduler dump does not escape the quotes inside a string.
        yield inside[0], max(inside[1], end)


def _tool_fields(match: re.Match[str]) -> Iterator[Range]:
    yield match.span("description")
    yield from _whole_value(match)


def _if_media(match: re.Match[str]) -> Iterator[Range]:
    if compiled(_MEDIA).search(match["value"]):
        yield match.span("value")


RULES = [
    Rule(
        "prompt",
        ("arguments", "tool_", "json", "schema", "structural_tag"),
        rf"(?<![\w-])(?<![a-z] )(?:{_OBJECT_FIELDS})(?:=|{OPENING_QUOTE}: ?)(?=[\[{{'\"\\])",
        _whole_value,
        then=r"""\w{0,5}[='"\\]""",
    ),
    Rule(
        "prompt",
        ("tool", "function", "arguments", "schema", "grammar", "content part", "parsed", "message"),
        rf"(?<![\w/.-]){_ABOUT_A_REQUEST}(?![\w/-])(?:(?!--)[^{{}};\n]){{0,100}}? "
        rf"(?={_OBJECT_START} ?(?:{OPENING_QUOTE}|\w+:))",
        _whole_value,
        then=r"[^{\n]{0,120}\{",
    ),
    Rule("prompt", ("tool", "function"), _ARGUMENTS_AS_TEXT, then=r"(?:.call)?.arg"),
    Rule("prompt", ("tool", "function"), _PYTHON_CALL, then=r".call.*\("),
    Rule("prompt", ("parameters",), _TOOL, _tool_fields, then=r"""[='"\\]"""),
    Rule("prompt", ("parsed value",), r"Parsed value '(?P<value>.*?)' (?:of parameter|is not)"),
    Rule(
        "prompt",
        ("<tool_call>", "<function=", "<|channel|>", "[tool_calls]"),
        r"(?:<tool_call>|<function=|<\|channel\|>|\[TOOL_CALLS\])(?P<value>"
        r"(?:(?:\\n| )?[{\[<]|\w).*\S)",
    ),
    Rule(
        "prompt",
        ("://",),
        rf"{_BEFORE_MEDIA_URL}(?:https?|file)://(?!{_DOCUMENTATION})(?P<value>{_IN_URL}*{_URL_END})",
    ),
    Rule(
        "prompt",
        ("://",),
        # A model may come from a bucket too, so the word must stand right before the link.
        rf"(?i:image|video|audio)(?:_url[:=]| from) ?(?:{OPENING_QUOTE})?(?:s3|gs|az|oss)://"
        rf"(?P<value>{_IN_URL}*{_URL_END})",
    ),
    Rule(
        "prompt",
        tuple(f".{ending[:2]}" for ending in _MEDIA_ENDINGS.split("|")),
        rf"""(?:://|(?<![^\s'"=(])/|(?<=['"])(?=[\w.][^\s:]*['"\\]))(?P<value>{_IN_URL}*{_URL_END})""",
        _if_media,
        then=r"[a-z34]{1,2}\b",
    ),
    Rule(
        "prompt",
        ("prompt=", "text=", "query=", "input=", "message=", "content=", "question=", "%3d"),
        r"(?:[?&]|%3F|%26)(?:prompt|text|query|input|message|content|question)(?:=|%3D)"
        r"(?P<value>[^\n&\"\\]+?(?= HTTP/\d)|[^\s&\"\\]*[^\s&\"\\'),])",
    ),
]
