"""Collects the secrets in a log, so that they can be masked in the lines that a diagnosis quotes.

The line that names a key is usually not one of those lines.
"""

from collections.abc import Callable

from vtrace.model.records import Entry, RunLog
from vtrace.redact import add_secrets
from vtrace.redact.secret_names import SECRET_LITERALS

_LAUNCH_LITERALS = ("non-default args:", "Namespace(", "vllm serve ", "vllm.entrypoints.")

READERS: dict[str, Callable[[RunLog, Entry], None]] = dict.fromkeys(
    (*_LAUNCH_LITERALS, *SECRET_LITERALS),
    lambda log, entry: add_secrets(log.run.secrets, entry.text),
)
