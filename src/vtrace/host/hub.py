"""A model's metadata from the Hugging Face Hub. Nothing is written to the user's cache."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from huggingface_hub import HfApi, get_session, hf_hub_url
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.utils import (  # type: ignore[attr-defined]
    build_hf_headers,
    hf_raise_for_status,
)

from vtrace.host.checkpoints import (
    MAX_JSON_BYTES,
    FileStore,
    add_headers,
    read_checkpoint,
    shards_of,
)
from vtrace.model.checkpoint import Checkpoint, Lookup

TIME_LIMIT_SECONDS = 5.0
# Each header costs a request. For more shards than this, the config gives the size.
_MAX_SHARDS = 64
_PARALLEL_REQUESTS = 16


def read_repository(
    name: str, revision: str | None, config_name: str, endpoint: str | None
) -> tuple[Checkpoint, int | None]:
    """The checkpoint, and the bytes of weights that vLLM will download."""

    @cache
    def fetch(file: str, limit: int) -> bytes:
        headers = build_hf_headers(library_name="vtrace")
        if limit < MAX_JSON_BYTES:
            headers["Range"] = f"bytes=0-{limit - 1}"
        url = hf_hub_url(name, file, revision=revision, endpoint=endpoint)
        response = get_session().get(url, headers=headers, timeout=TIME_LIMIT_SECONDS)
        hf_raise_for_status(response)
        return bytes(response.content)

    def read(file: str, limit: int) -> bytes | None:
        try:
            return fetch(file, limit)
        except Exception:
            return None

    # The HTTP library, and so its errors, differ between releases of huggingface_hub.
    try:
        fetch(config_name, MAX_JSON_BYTES)
    except Exception as error:
        if _error_code(error) != "EntryNotFound":
            return Checkpoint(name, *_refusal(error)), None
    store = _listed(name, revision, endpoint, read)
    if store is None:
        guessed = (config_name, "tokenizer_config.json", "tokenizer.json")
        store = FileStore(dict.fromkeys(guessed), read, is_complete=False)
    checkpoint, shards = read_checkpoint(name, store, config_name), shards_of(store)
    if checkpoint.lookup == "bad-config":
        checkpoint.lookup, checkpoint.detail = "unknown", "the Hub's answer was not JSON"
    elif len(shards) <= _MAX_SHARDS:
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            # This fills the cache of `fetch`.
            list(pool.map(lambda s: add_headers(Checkpoint(name, "found"), store, [s]), shards))
        add_headers(checkpoint, store, shards)
        # A mirror or a proxy is more likely to be at fault than the published files.
        checkpoint.cut_shards, checkpoint.lfs_pointers = [], []
    return checkpoint, sum(store.sizes.get(shard) or 0 for shard in shards) or None


def _listed(name: str, revision: str | None, endpoint: str | None, read: Any) -> FileStore | None:
    try:
        info = HfApi(endpoint=endpoint).model_info(
            name, revision=revision, files_metadata=True, timeout=TIME_LIMIT_SECONDS
        )
    except Exception:
        return None
    files = [file for file in info.siblings or () if "/" not in file.rfilename]
    return FileStore({file.rfilename: file.size for file in files}, read) if files else None


def _error_code(error: Exception) -> str | None:
    """Only the Hub sends these headers, so a proxy's 401 or 404 has no code."""
    if not isinstance(error, HfHubHTTPError) or error.response is None:
        return None
    headers = error.response.headers
    if error.response.status_code == 401 and "X-Error-Message" in headers:
        return str(headers.get("X-Error-Code", "RepoNotFound"))
    code = headers.get("X-Error-Code")
    return str(code) if code else None


def _refusal(error: Exception) -> tuple[Lookup, str]:
    has_token, code = "authorization" in build_hf_headers(), _error_code(error)
    if isinstance(error, GatedRepoError):
        return ("denied" if has_token else "needs-token"), "it is gated"
    if code == "RevisionNotFound":
        return "no-repo", "the Hub has no such revision of it"
    if code == "RepoNotFound":
        return "no-repo", "the Hub has no such model, or it is private"
    if isinstance(error, HfHubHTTPError) and error.response is not None:
        return "unknown", f"the Hub answered with HTTP {error.response.status_code}"
    return "unknown", f"the Hub could not be reached ({type(error).__name__})"
