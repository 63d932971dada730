"""The memory figures that a start prints."""

import re
from collections.abc import Callable

from vtrace.model.records import Entry, RunLog

Reader = Callable[[RunLog, Entry], None]


def _figure(field: str, pattern: str, convert: Callable[[str], float] = float) -> Reader:
    def read(log: RunLog, entry: Entry) -> None:
        if found := re.search(pattern, entry.text):
            setattr(log.run.memory, field, convert(found[1].replace(",", "")))

    return read


_NUMBER = r"(-?\d{1,9}(?:\.\d+)?)"

READERS: dict[str, Reader] = {
    "Model loading took": _figure("weights_gib", rf"took {_NUMBER} Gi?B"),
    "Loading model weights took": _figure("weights_gib", rf"took {_NUMBER} Gi?B"),
    "Available KV cache memory": _figure("kv_cache_gib", rf"memory: {_NUMBER} GiB"),
    "KV cache size:": _figure("kv_cache_tokens", r"size: (\d[\d,]{0,18}) tokens", int),
    "Graph capturing finished": _figure("graphs_gib", rf"took {_NUMBER} GiB"),
}
