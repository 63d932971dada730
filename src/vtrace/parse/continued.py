"""Joins a pasted launch command that runs over several lines."""

from msgspec.structs import replace

from vtrace.model.records import Entry
from vtrace.model.regexes import lazy_regex

_PROGRAMS = ("vllm serve ", "vllm.entrypoints.openai.api_server ")
_MAX_LINES = 100
# A terminal wraps with no backslash, and YAML needs none. Then the next line starts with a flag,
# or with the value of the flag above. A lone word may be the shell's, such as "Killed".
_GOES_ON = lazy_regex(
    r"\\\n|\n *--[a-z][\w.-]+(?:[ =]|$)"
    r"""|\s--[\w.-]+\n *(?:['"][{\[]|(?:\d[\d.]*|['"]\S*['"]) *\\?$|[\w./:'"-]+ +--[a-z])"""
)


class ContinuedCommand:
    def __init__(self) -> None:
        self._entries: list[Entry] = []

    @property
    def is_open(self) -> bool:
        return bool(self._entries)

    def take(self, entry: Entry) -> Entry | None:
        """The command so far as one entry, at each later line that may be its last."""
        text, entries = entry.text.rstrip(), self._entries
        has_header = entry.level or entry.pid
        may_start = text.endswith("\\") or not has_header
        if entries and (has_header or not self._goes_on_with(text)):
            entries.clear()
        if entries or (may_start and any(program in text for program in _PROGRAMS)):
            entries.append(entry)
        if len(entries) < 2 or text.endswith("\\"):
            return None
        # A shell shows `> ` before each line that continues a command.
        rest = (each.text.strip().removeprefix("> ") for each in entries[1:])
        parts = (part.removesuffix("\\").strip() for part in (entries[0].text.rstrip(), *rest))
        return replace(entries[0], text=" ".join(parts))

    def _goes_on_with(self, text: str) -> bool:
        seam = f"{self._entries[-1].text.rstrip()[-100:]}\n{text[:200]}"
        return bool(text) and len(self._entries) <= _MAX_LINES and bool(_GOES_ON.search(seam))
