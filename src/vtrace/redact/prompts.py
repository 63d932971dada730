"""What clients sent and what the model answered: prompts, completions and token ids."""

import re
from collections.abc import Iterator

from vtrace.redact.literals import OPENING_QUOTE, bracketed, quoted, without_keys
from vtrace.redact.rule import Range, Rule, compiled

_IS = rf"(?:{OPENING_QUOTE})?(?:=|: ?)"
_WORD_START = r"(?<![\w-])"
_TEXT_FIELDS = (
    r"(?:(?:system|encoder|decoder|text|input|user)[_ ])?prompts?(?:_text)?|messages"
    r"|(?:reasoning_)?content|reasoning|(?:generated|output|delta|input)[_ ]text|text|completion"
    r"|query|documents|instructions"
)
# Fields of a request's sampling parameters that contain the client's text.
_PARAMETER_FIELDS = "stop|bad_words|json|regex|choice|grammar|structural_tag|extra_args"
# Logged unquoted, by tool parsers and by --enable-log-outputs.
_REST_OF_LINE = (
    r"Input prompt:|[Mm]odel[ _]output:|delta_text:|(?:cur|current|previous)_text(?: =|:)"
    r"|(?:tokens in arguments received|diffing old arguments|against new ones|got arguments diff):"
    r"|Anthropic Messages Response:|(?i:request body(?: json)?:)"
)
_STRUCTURE_KEYS = rf"(?:role|type){OPENING_QUOTE}?(?:=|: ?){OPENING_QUOTE}\Z"


def _text_value(match: re.Match[str]) -> Iterator[Range]:
    """A string, or the strings in a list or a dictionary, whose structure is kept."""
    text, start, limit = match.string, match.end(), match.endpos
    if string := quoted(text, start, limit):
        yield string[0]
    elif text.startswith(("[", "{"), start):
        for span in without_keys(text, bracketed(text, start, limit)[0]):
            if not compiled(_STRUCTURE_KEYS).search(text, max(span[0] - 16, 0), span[0]):
                yield span


def _token_ids(match: re.Match[str]) -> Iterator[Range]:
    strings, end = bracketed(match.string, match.end(), match.endpos)
    for ids in compiled(r"[\[(](-?\d[\d, -]*)").finditer(match.string, match.end(), end):
        yield ids.span(1)
    yield from (string for string in strings if string[1] == match.endpos)


RULES = [
    Rule(
        "prompt",
        (
            *("prompt", "messages", "content", "reasoning", "text", "completion"),
            *("query", "documents", "instructions"),
        ),
        rf"{_WORD_START}(?i:{_TEXT_FIELDS}){_IS}(?=[\[{{'\"\\])",
        _text_value,
        then=rf"(?:s|_text)?{_IS}",
    ),
    Rule("prompt", ("generated response",), r" output: ", _text_value),
    Rule(
        "prompt",
        ("input'", 'input"', "input\\", "arguments'", 'arguments"', "arguments\\"),
        rf"{OPENING_QUOTE}(?:input|arguments){OPENING_QUOTE}: ?",
        _text_value,
    ),
    Rule(
        "prompt",
        ("samplingparams(",),
        rf"{_WORD_START}(?:{_PARAMETER_FIELDS})=",
        _text_value,
    ),
    # pydantic cuts the middle out of what it quotes, so the quotes may not pair up. A setting's
    # value is one short word, and is what the error is about.
    Rule(
        "prompt",
        ("input_value=",),
        r"""input_value=(?!ArgsKwargs|['"]?[\w./+-]{0,32}['"]?, input_type=)"""
        r"(?P<value>.+?)(?:, input_type=|\r?$)",
    ),
    Rule("prompt", ("response_body={",), r"response_body=\{(?P<value>.*[^}\s])"),
    Rule(
        "prompt",
        ("prompt:", "output:", "_text", "arguments", "new ones:", "response:", "request body"),
        rf"(?:^|\] )(?:\w+ ){{0,2}}(?:{_REST_OF_LINE}) (?P<value>.*\S)",
    ),
    Rule(
        "ids",
        ("token_ids", "input_ids", "token ids", "prompt"),
        rf"(?<!stop_)(?<!eos_)(?:token[_ ]ids|input_ids|prompt){_IS}(?:tensor|array)?(?=[\[({{])",
        _token_ids,
        then=_IS,
    ),
]
