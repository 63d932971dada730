"""A run's version, model and settings."""

import ast
import re
from collections.abc import Callable

from vtrace.model.records import Entry, RunLog

_VERSION = re.compile(r"(?:server version|█  version|LLM engine \(v) ?(\d[\w.+-]*\w)")
_ENGINE_SETTING = re.compile(
    r"\b(model|dtype|max_seq_len|tensor_parallel_size|pipeline_parallel_size|quantization"
    r"|enforce_eager|kv_cache_dtype|device_config)='?([^,']+)"
)
_SECRET_FLAGS = ("--api-key", "--hf-token")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _read_version(log: RunLog, entry: Entry) -> None:
    if version := _VERSION.search(entry.text):
        log.run.vllm_version = version[1]


def _read_arguments(log: RunLog, entry: Entry) -> None:
    try:
        arguments = ast.literal_eval(entry.text.partition("non-default args:")[2].strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return
    if not isinstance(arguments, dict):
        return
    run = log.run
    for name, value in arguments.items():
        text = str(value).lower() if isinstance(value, bool) else str(value)
        flag = _flag(str(name))
        run.launch.flags[flag] = "***" if flag in _SECRET_FLAGS else text
    run.model = run.launch.flags.get("--model", run.model)
    run.settings.update(run.launch.flags)


def _read_engine_config(log: RunLog, entry: Entry) -> None:
    _read_version(log, entry)
    stated = dict(reversed(_ENGINE_SETTING.findall(entry.text)))
    log.run.model = log.run.model or stated.get("model")
    log.run.platform = stated.pop("device_config", log.run.platform)
    for name, value in stated.items():
        if name != "model" and value != "None":
            flag = "--max-model-len" if name == "max_seq_len" else _flag(name)
            log.run.settings[flag] = value.removeprefix("torch.").lower()


READERS: dict[str, Callable[[RunLog, Entry], None]] = {
    "server version": _read_version,
    "█  version ": _read_version,
    "non-default args:": _read_arguments,
    " LLM engine (v": _read_engine_config,
}
