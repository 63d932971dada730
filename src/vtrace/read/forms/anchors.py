"""Finds where a program's own line starts, so that one line is enough to tell a prefix.

Tools put anything in front of a line, but programs begin their lines in few ways.
"""

import os
import re

from vtrace.model.regexes import lazy_regex
from vtrace.read.forms.prefixes import NOT_A_REPLICA, has_envelope
from vtrace.read.forms.sample import (
    DOTTED_CLASS,
    LINE_START,
    MAX_TITLE_LINES,
    WEAK_START,
    Sample,
    Step,
    each_text,
    kinds_of,
    looks_logged,
    starts_bare,
)
from vtrace.read.lines import without_colours

MESSAGE = (
    rf"{LINE_START.pattern}|{WEAK_START}|Value error, |Assertion (?:failed|`)|NVRM: "
    r"|Exception in |CUDA [Ee]rror|[\w.+-]+: (?:fatal )?error: |\{\"|ERROR: "
    r"|[\w.]+(?:Error|Exception)\b"
)
# A program's own logger, whose level makes the line an event, and the kernel's clock.
OWN_HEADER = (
    r"\[?\d{4}-\d\d-\d\d[ T][\d:.,]+Z?\]?[\s|:\[\]-]+(?:[\w.]+[\s|:\[\]-]+){0,2}?"
    r"(?:WARN|ERROR|CRITICAL|INFO(?! *[|\t]|.*(?:Error|pid=|\.py:\d+\])))(?!\w* +\d\d-\d\d )"
    r"|\[ *\d+\.\d{6}\] (?![\w-]+\[\d+\]: (?!segfault))|\[\w{3} \w{3} +\d+ [\d:]{8} \d{4}\]"
)
_OTHER_HEADERS = (
    # Ray's, NCCL's and Neuron's, a process with no pid, and the clock of `dmesg --time-format iso`.
    r"\[\d{4}-[\d :.,-]+(?: [IWE] |\]\[)|(?:\[[\d :-]+\] )?[\w.-]+:\d+:\d+ \[\d+\] "
    r"|\d{4}-[A-Z][a-z]{2}-\d\d [\d :.]+[A-Z]{4}|\([A-Z]\w+\) [A-Z]{4}|[\d-]{10}T[\d:]{8},\d{6}[+-]"
)
_OTHER_STARTS = (
    # A place in a source file, a level with no time, and the tags of Ray and Ascend.
    r"[\w./+-]+\.(?:py|cu|cuh|cc?|cpp|h|hpp)[:(]\d|(?:ERROR|WARNING)(?::\w| +[\[A-Z])"
    r"|\((?:raylet|autoscaler)|E[A-Z]\d{4}[:\[]|\[PID: \d"
    # A command.
    r"|(?:[$+] )?(?:[A-Z_]{3,}=\S* )*(?:vllm serve |python[\d.]* -[mu] |docker run )|[A-Z_]{8,}="
)
_SENTENCE = (
    r"[A-Z][a-z]+:? [A-Za-z]\w+:? [a-z`'\d]"
    r"|[a-z][\w-]*(?: fatal *)?: (?!Value error|Exception in|Assertion f)[A-Z][a-z]+ [a-z]"
)
# These stand nowhere but at the start of a line.
_SURE = rf"{LINE_START.pattern}|[\w.]*[A-Za-z](?:Error|Exception): |Value error, |Exception in t"
_SURE += rf"|{DOTTED_CLASS}: "
_SURE += r"|Assertion (?:failed, |`)|CUDA [Ee]rror: |\{\"(?:error|object)\":|[\w.]+\.py: error: "
_ANCHOR = lazy_regex(
    rf"(?<![\w./])(?:(?P<sure>{_SURE}|{OWN_HEADER}|{_OTHER_HEADERS})"
    rf"|(?<!\w-)(?:{MESSAGE}|{_OTHER_STARTS}|{_SENTENCE}))"
)
# What stands before an anchor is the line's own if it is prose or code, or names a file.
_OWN_TEXT = lazy_regex(
    r"(?i)(?:^| )(?:an?|the|to|of|in|is|was|with|from|for|by|not|on|and|as|got|raised?|caught"
    r"|return|except|class|at(?! \d))[ :]|(?:fail\w*|error|warn\w*|fatal|exception) *[:,]"
    r"|\.(?:py|cu\w?|cc?|cpp|h|so)\b(?!:\d+}|::)|%\||\w\(|[=,] *$"
    r"|^ {2,}[|+] |(?:^| )/|^ *['`]|^\W*\.\.\."
)
# The other anchors may follow a message's first words, so a prefix must show that it is a tool's.
_OF_A_TOOL = lazy_regex(
    # A time, a field, a host, a pod or a line's number.
    r"\d:\d\d\b|\d{8}T|^\w+=\w+ \w+=|\w@\w|^\W*L?\d[\d:]*[^\w ]+$|\d\]:$| ago$"
    r"|^(?:[a-z]+ )?:?[a-z]\w*(?=\S*\d|\S* \d+:)[-./:]\w(?!.*: [a-z])"
    # A tag of several parts or with a number, a stream, or a mark.
    r"|^[\[(<][^])>]*[\d:/][^])>]*[\])>]|^[a-z]+:+[a-z]+:+$"
    r"|(?i:\b(?:std)?(?:err|out)\W{1,2}$)|(?:[>|#;\u2190-\u25ff]|##\[\w+\])$"
)
# The kernel's lines need their own time and host, and nvidia-smi's rows need all their columns.
DUMP = lazy_regex(
    r"kernel: |systemd\[|\t(?:memory|utilization|temperature)\.\w|\t\d+ MiB\b|\| NVIDIA-SMI "
    r"|\[[^\W\d][^]\n]{8,40}\d\] (?:Out of memory|Memory cgroup|oom[-_]|NVRM: )"
)
# The end of a block of code, or a shell's prompt.
_FOOT = r"[\[{<`]\W{0,2}\w{0,8}\W*|\S+(?: \S+)?[$#] ?"
_NAMES = (
    r"(?:[a-z][a-z-]* )?(?:[a-z][a-z-]*\d[a-z\d-]*|[a-z]+(?:-[a-z]+){2,}(?= )|\d+(?:\.\d+){3})"
    r"(?:: | (?:[a-z][a-z-]* )?)"
)
_REACH = 200
_STUDIED_LINES = 100


def learn_anchored_prefix(sample: Sample) -> Step | None:
    """What stands before one anchor is a prefix if every line begins with the like of it."""
    texts = sample.plain[:_STUDIED_LINES]
    if not texts or any(map(starts_bare, texts)) or DUMP.search(sample.text):
        return None
    if has_envelope(sample):
        return None
    texts = texts[:-1] if len(texts) > 1 and re.fullmatch(_FOOT, texts[-1]) else texts
    prefixes = sorted(set(filter(None, map(foreign_start, texts))), key=lambda p: (len(p), p))
    # The last word before an anchor may be the line's own.
    prefixes += [each.rpartition(" ")[0].strip() for each in prefixes[:1]]
    for prefix in [*prefixes, _shared_names(texts)]:
        pattern = re.compile(_pattern_of(prefix))
        found = list(map(pattern.match, texts))
        top = max((row + 1 for row, each in enumerate(found) if not each), default=0)
        is_shared = top <= min(MAX_TITLE_LINES, len(texts) - 1)
        if prefix and is_shared and all(_is_title(text, prefix) for text in texts[:top]):
            return _remover(pattern, [each.string[each.end() :] for each in found[top:] if each])
    return None


def _shared_names(texts: list[str]) -> str:
    """With no anchor: the name of a pod or a host, if it starts lines that differ after it."""
    shared = os.path.commonprefix([f"{text} " for text in texts])  # noqa: RUF071 (no paths)
    found = re.match(_NAMES, shared)
    return (
        found[0].strip()
        if found and kinds_of(text[found.end() :][:8] for text in texts) > 1
        else ""
    )


def foreign_start(text: str) -> str:
    """What stands before the line's own start, if no program would print it there."""
    if starts_bare(text) or re.match(r"[A-Z][a-z]+ [a-z]+ [a-z]", text):
        return ""
    for anchor in _ANCHOR.finditer(text, 0, _REACH):
        before = text[: anchor.start()]
        if not anchor["sure"] and not _is_closed(before):
            continue
        is_foreign = _is_closed(before) and not _OWN_TEXT.search(before)
        is_foreign = is_foreign and bool(anchor["sure"] or _OF_A_TOOL.search(before.strip()))
        return before.strip() if is_foreign else ""
    return ""


def _is_title(text: str, prefix: str) -> bool:
    return not (looks_logged(text) or foreign_start(text) or text.startswith(("  ", prefix[:3])))


def _is_closed(text: str) -> bool:
    brackets = all(text.count(left) == text.count(right) for left, right in ("()", "[]", "{}"))
    return brackets and text.count('"') % 2 == 0 and text.count("<") <= text.count(">")


def _pattern_of(prefix: str) -> str:
    """Numbers, ids and levels change from line to line. Names and punctuation do not."""
    parts = [r"\s*"]
    for part in re.findall(r"\w+|\s+|.", prefix):
        if part.isspace():
            parts.append(r"\s+")
        elif part.isdigit():
            parts.append(r" *\d+")
        elif re.search(r"\d", part):
            parts.append(r"(?=\w*\d)\w+")
        else:
            is_level = re.fullmatch(NOT_A_REPLICA, part)
            parts.append(rf"{NOT_A_REPLICA}\b" if is_level else re.escape(part))
    return "".join(parts)


def _remover(prefix: re.Pattern[str], rests: list[str]) -> Step:
    # Python indents a frame by two spaces.
    rests = [rest.replace('  File "', "File", 1) for rest in rests if rest.strip()]
    gap = min(len(rest) - len(rest.lstrip()) for rest in rests)
    whole = re.compile(rf"^{prefix.pattern}\s{{0,{gap}}}")
    return each_text(lambda text: whole.sub("", without_colours(text)))
