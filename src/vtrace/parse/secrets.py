"""Notes the keys and tokens that a log gives away, so that they can be masked wherever they recur.

The line that names a key is seldom one that a diagnosis quotes.
"""

from collections.abc import Callable

from vtrace.model.records import Entry, RunLog

MAX_SECRETS = 256
_LITERALS = (
    *("non-default args:", "Namespace(", "vllm serve ", "vllm.entrypoints."),
    *("api_key", "api-key", "hf_token", "hf-token", "_KEY", "_TOKEN", "SECRET", "PASSWORD"),
    *("secret_", "_secret", "password", "Bearer "),
)


def _note_secrets(log: RunLog, entry: Entry) -> None:
    from vtrace.redact import secret_values

    known = log.run.secrets
    if len(known) < MAX_SECRETS:
        known += [value for value in secret_values(entry.text) if value not in known]


READERS: dict[str, Callable[[RunLog, Entry], None]] = dict.fromkeys(_LITERALS, _note_secrets)
