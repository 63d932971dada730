"""Access and stats lines: nearly all of a busy log, so they are read in blocks, undecoded."""

import re

from vtrace.model.records import Entry, RunLog

_ACCESS = re.compile(r'"([A-Z]+) \S+ HTTP/[\d.]+" (\d{3})')
_THROUGHPUT = re.compile(r"Avg prompt throughput: ([\d.]+).*?generation throughput: ([\d.]+)")


class TrafficReader:
    """Reads one run's traffic. A line counts the same whether it is fed or skipped."""

    def __init__(self, log: RunLog) -> None:
        self._log = log
        # The first line that proves that the server was up.
        self.first_line: int | None = None

    def feed(self, entry: Entry) -> None:
        self._read(entry.number, entry.text)

    def skip(self, block: bytes, first_number: int, line_count: int) -> None:
        for number, raw in enumerate(block.split(b"\n")[:line_count], first_number):
            if b"HTTP/" in raw or b"throughput" in raw:
                self._read(number, raw.decode(errors="replace"))

    def finish(self) -> None:
        statuses = self._log.run.traffic.statuses
        self._log.run.traffic.statuses = dict(sorted(statuses.items()))

    def _read(self, number: int, text: str) -> None:
        if "HTTP/" in text and (access := _ACCESS.search(text)):
            statuses = self._log.run.traffic.statuses
            statuses[access[2]] = statuses.get(access[2], 0) + 1
            worked = access.groups() == ("POST", "200")
        elif "throughput" in text and (stats := _THROUGHPUT.search(text)):
            worked = any(rate.strip("0.") for rate in stats.groups())
            self._log.is_vllm = True
        else:
            return
        self.first_line = self.first_line or number
        if worked:
            self._log.progress_line = max(self._log.progress_line, number)
