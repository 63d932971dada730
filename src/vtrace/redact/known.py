"""Values that one line gave away, to be masked wherever else they appear."""

import re
from collections.abc import Iterator
from urllib.parse import quote, unquote

from vtrace.redact.rule import Kind, compiled

# Keys are often as weak as this, and masking such a word everywhere would ruin the log.
_COMMON_WORDS = (
    " admin auto cache config cuda data default dummy engine error example inference llama local"
    " localhost main model models none nvidia openai password python qwen root secret serve server"
    " test token torch user vllm worker "
)
_SHORTEST = 4
# A secret of this length is no accident, even inside a longer word.
_UNMISTAKABLE = 10
# Each of these costs a search of the text. Later values are looked up by their longest word.
_SEARCHED = 64
_WORD = r"[A-Za-z0-9]+"


def is_common_word(value: str) -> bool:
    return f" {value.lower()} " in _COMMON_WORDS


class KnownValues:
    def __init__(self) -> None:
        self._kinds: dict[str, Kind] = {}
        self._searched: list[str] = []
        self._by_word: dict[str, list[str]] = {}

    def add(self, kind: Kind, value: str) -> None:
        if value in self._kinds or len(value) < _SHORTEST or is_common_word(value):
            return
        if value.isdigit() and len(value) < 6:
            return
        spellings = [value]
        if kind == "secret":
            spellings += [quote(value, safe="", errors="replace"), unquote(value)]
        for spelling in dict.fromkeys(spellings):
            self._kinds[spelling] = kind
            if len(self._searched) < _SEARCHED:
                self._searched.append(spelling)
            elif words := compiled(_WORD).findall(spelling):
                self._by_word.setdefault(max(words, key=len), []).append(spelling)

    def find(self, text: str) -> Iterator[tuple[int, int, Kind]]:
        for value in self._searched:
            start = text.find(value)
            while start >= 0:
                yield from self._at(text, start, value)
                start = text.find(value, start + len(value))
        if self._by_word:
            for word in compiled(_WORD).finditer(text):
                yield from self._around(word)

    def _around(self, word: re.Match[str]) -> Iterator[tuple[int, int, Kind]]:
        for value in self._by_word.get(word[0], ()):
            start = word.start() - value.index(word[0])
            if start >= 0 and word.string.startswith(value, start):
                yield from self._at(word.string, start, value)

    def _at(self, text: str, start: int, value: str) -> Iterator[tuple[int, int, Kind]]:
        kind, end = self._kinds[value], start + len(value)
        is_glued = text[start - 1 : start].isalnum() or text[end : end + 1].isalnum()
        if not is_glued or (kind == "secret" and len(value) >= _UNMISTAKABLE):
            yield start, end, kind
