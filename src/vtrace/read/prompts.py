"""Lines that carry a prompt or an answer, which may quote any error and must not be kept."""

import re

_OPENING = (
    r"(?:Received request [^\s:]+: |Request [^\s:]+ (?:details|JSON body): "
    r"|Generated response [^\s:]+[: ]|response_body=\{(?=streaming|\{\\*\"id))"
)
_REACH = 400
_IN_TEXT = re.compile(r"(?:^|[\]:] +)" + _OPENING)
_IN_BYTES = re.compile(rb'(?:\](?:\x1b\[0m|\\u001b\[0m)? |"message\\*": ?\\*")' + _OPENING.encode())


def without_prompt(text: str) -> str:
    found = ("equest " in text or "response" in text) and _IN_TEXT.search(text, 0, _REACH)
    return text[: found.end()] if found else text


def is_in_prompt(block: bytes, start: int, offset: int, end: int) -> bool:
    """Whether a prompt takes up the line from `start` to `end`, at least from `offset` on."""
    return (
        _IN_BYTES.search(block, start, min(offset, start + _REACH)) is not None
        and block.find(b"\r", start, end - 1) < 0
    )
