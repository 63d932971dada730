"""What the text on both sides of a line break says about it, whatever the width of the lines."""

import re
from functools import cache
from pathlib import Path

from vtrace.read.forms.sample import is_left_open

WORDS_FILE = Path(__file__).with_name("words.txt")
_REACH = 40
_LAST_WORD = r"(?:[A-Z]?[a-z]+|[A-Z]+)$"
# No line of a message ends with one of these, and none starts with one.
_LINKS = (
    "the|an?|of|to|in|is|are|was|be|been|with|that|from|for|and|or|but|not|by|on|at|as|than|when"
    "|which|must|does|has|have|can|will|may|only|if|your?|this|it"
)
_SHORT_WORDS = f"{_LINKS}|no|so|up|do|we|id|ms"
_FRAME_SO_FAR = r'(?:^|\s)File(?: "[^"]*(?:"(?:,(?: line(?: \d+,(?: in)?)?)?)?)?)? ?$'
_WHOLE_FRAME = r'File "[^"]*(?:$| ?" ?(?:$|,(?:$| line)))'
_COMMAND = r"vllm serve |python[\d.]* -m |docker run |export [A-Z_]+="
# An indent, an item of a list, an exception, what C++ prints before it aborts, and a command.
_SURE_START = rf"  |\(?\d\) |[\w.]*[a-z](?:Error|Exception)(?::|$)|terminate called|{_COMMAND}"
# A program's name, a command, an assignment or a path.
_LIKELY_START = (
    r"[\w./-]*\w(?: \w+ *)?:(?:\s|\d|$|//)|(?:vllm|python[\d.]*|docker) |[\w.]+ ?= |/|\.\.\.$"
)
_OF_A_PROGRAM = (
    r"(?i:vllm|python|docker|usage|error|warning|fatal|note|ninja|search|for debug|process)"
)

# The patterns below match the two sides, with a line feed between them.
_UNSPACED = r"(?:\w[_/=]|[(\[{]|\d\.?(?=\n\d))\n|\n(?:[_,:;)\]}]|\.(?!\.\.))"
_SPACED = (
    r"[\w)'\"][,;]\n(?!\d)|[a-z]{2}:\n[\w'`]|[a-z)]\.\n[A-Z][a-z]+[ ,]"
    r'|[ -][a-z]{3,}\n[A-Z]{2,} | File\n"'
)
_TWO_WORDS = (
    r"(?:^|[ (-]|[a-z](?=[A-Z]))([A-Z]?[a-z]+|[A-Z]+|[\d.]*\d|\S+\))\n"
    r"([A-Za-z]+|\d[\d.]*)(?:[ ,.:;!?)_-]|$)"
)
_UNFINISHED = "|".join(
    (
        # A wrap at words may keep the space, and moves a long path down whole.
        r"[a-z] \n|[a-z]\n[A-Z]{2,}[.,] ",
        r"\w[.,:)'\"\]]{0,3} \n(?!\w+[=:])|(?:Error|[a-z] in| error):\n'?/\S{30}",
        # In a number, a name or a path.
        r"\d\n\d+$|\w_\n|/[\w.-]+[/-]\n\w|/[\w.-]*\n[\w.-]+/\w|[a-z]-\n[a-z]",
        # In a sentence.
        rf"\. [A-Z][a-z]+\n|    (?:raise|return|import)\n|\w (?:{_LINKS})\n(?![A-Z][a-z])",
    )
)
_UNLESS_A_START = (
    rf"\n(?: ?(?:[a-z]+ )?(?:{_LINKS}) | [A-Za-z]+[.,]? |[,.;:] \w|\(\))"
    r"|(?:[A-Za-z'`)]:? [\w'`-]*[A-Za-z'`],?|[^ ]\),|[a-z] [a-z]+:) ?\n"
    r" ?(?:[a-z]+(?:[ ,:(]|\.?$|\. )|['`{<][^ ]|\(\d+\.|\d[\d.,]*(?: (?! *\|)|$)|\[\d|\"\w)"
)
_STOPS_SHORT = rf"\w,\n\S| (?:{_LINKS})\n\S| [A-Za-z]+\n[a-z`]"
_TABLE_ROW = r"\w  +\w|(?:[A-Z][a-z]\S* ){3}\S+$"
_LONG_WORD = 7


@cache
def _words() -> frozenset[str]:
    return frozenset((*WORDS_FILE.read_text().split(), "a"))


def _halves(above: str, below: str) -> tuple[str, str]:
    """The letters on each side that may be one word."""
    tail = re.search(_LAST_WORD, above[-_REACH:])
    head = re.match("[a-z]+|[A-Z]+(?![a-z])", below[:_REACH])
    if not tail or not head or re.match(_COMMAND, below):
        return "", ""
    if head[0].islower() and tail[0].isupper():
        return tail[0][-1], head[0]
    return (tail[0], head[0]) if head[0].islower() or tail[0].isupper() else ("", "")


def ends_whole(text: str) -> bool:
    last = re.search(r"(?<= )[A-Za-z]{3,}$", text[-_REACH:])
    return not is_left_open(text) and (last[0].lower() in _words() if last else text[-1] in "!)]}")


def is_in_word(above: str, below: str) -> bool:
    tail, head = (half.lower() for half in _halves(above, below))
    words = _words() if tail else frozenset()
    # Most words of two letters are the names of variables.
    is_two = all(h in words and (len(h) > 2 or re.fullmatch(_SHORT_WORDS, h)) for h in (tail, head))
    return tail + head in words and not is_two


def gap_between(above: str, below: str) -> str | None:
    """If the two are one line, what stood between them: a space, nothing, or None if either may."""
    if above.endswith(" ") or below.startswith(" ") or is_in_word(above, below):
        return ""
    seam = f"{above[-_REACH:]}\n{below[:_REACH]}"
    if re.search(r", line \d+, in\n|\d-\d\d\n\d\d:", seam):
        return " "
    if re.search(_UNSPACED, seam):
        return ""
    if re.search(_SPACED, seam):
        return " "
    if (
        re.search(rf" (?:{_LINKS})\n[(/]|[ -][a-z]{{2,}}\n['`]\w", seam)
        and above.count("'") % 2 == 0
    ):
        return " "
    found = re.search(_TWO_WORDS, seam)
    if not found or (found[1] + found[2]).lower() in _words():
        return None
    return " " if all(not w.isalpha() or w.lower() in _words() for w in found.groups()) else None


def is_in_frame(above: str, below: str) -> bool:
    found = below[:2] != "  " and re.search(_FRAME_SO_FAR, above[-400:])
    return bool(found and re.match(_WHOLE_FRAME, f"{found[0].strip()} {below.strip()}"))


def runs_on(above: str, below: str) -> bool:
    """Whether no program would end a line there, or start one."""
    if not above.strip() or not below.strip():
        return False
    if is_in_word(above, below) or is_in_frame(above, below):
        return True
    # Columns of a table are no sentence.
    if re.match(_SURE_START, below) or re.search(_TABLE_ROW, above[-_REACH:]):
        return False
    seam = f"{above[-_REACH:]}\n{below[:_REACH]}"
    word = "".join(_halves(above, below)).lower()
    if re.search(_UNFINISHED, seam) or (len(word) >= _LONG_WORD and word in _words()):
        return True
    if re.match(_LIKELY_START, below):
        return False
    return _closes(above, below) or bool(re.search(_UNLESS_A_START, seam))


def may_run_on(above: str, below: str) -> bool:
    """Also by signs too weak to join the lines: a sentence stops short, or a bracket is open."""
    if runs_on(above, below):
        return True
    if re.match(f"{_SURE_START}|{_OF_A_PROGRAM}", below):
        return False
    seam = f"{above[-_REACH:]}\n{below[:_REACH]}"
    found = re.search(r"[\w)] [A-Za-z]+\n([A-Z]?[a-z]+)(?::? |$)", seam)
    is_word = bool(found and found[1].lower() in _words())
    return is_word or bool(re.search(_STOPS_SHORT, seam)) or _closes(above, below)


def _closes(above: str, below: str) -> bool:
    return is_left_open(above) and not is_left_open(above + below) and above[-1] not in "([{"
