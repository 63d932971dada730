"""What one path may expand to."""

from vtrace.read.streams import Chunks, UnreadableError

MAX_FILES = 10_000
MAX_NESTING = 8
FREE_EXPANSION_BYTES = 1 << 30
MAX_EXPANSION_RATIO = 200


class LimitError(Exception):
    """The rest of a path is skipped. The message names the limit."""


class Allowance:
    """Counts across every layer, so that nesting cannot multiply a limit."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes_left = FREE_EXPANSION_BYTES

    def count_file(self) -> None:
        self._files += 1
        if self._files > MAX_FILES:
            raise LimitError(f"over {MAX_FILES:,} files; the rest were skipped")

    def credit(self, size: int) -> None:
        self._bytes_left += size * MAX_EXPANSION_RATIO

    def stored(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self.credit(len(chunk))
            yield chunk

    def expanded(self, chunks: Chunks) -> Chunks:
        for chunk in chunks:
            self._bytes_left -= len(chunk)
            if self._bytes_left < 0:
                raise UnreadableError(
                    f"expands to over {FREE_EXPANSION_BYTES >> 20:,} MiB "
                    f"plus {MAX_EXPANSION_RATIO} times its size"
                )
            yield chunk
