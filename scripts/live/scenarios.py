"""The ways in which a start is broken. Their numbers suit SmolLM2-135M-Instruct on a CPU."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

_CACHE = "--kv-cache-memory-bytes 512M"
_SMALL = f"--enforce-eager {_CACHE}"
_TOOL = {"name": "get_time", "parameters": {"type": "object", "properties": {}}}
_WITH_TOOLS = {"tools": [{"type": "function", "function": _TOOL}], "tool_choice": "auto"}
_CUSTOM_CONFIG = """from transformers import LlamaConfig


class CustomConfig(LlamaConfig):
    model_type = "custom_llama"
"""


@dataclass(frozen=True)
class Scenario:
    # The signature that must name the failure.
    signature: str
    about: str
    flags: str
    env: str = ""
    # Fields to add to the request. A start that succeeds must then fail this request.
    request: dict[str, Any] = field(default_factory=dict)
    # Changes to the model's config.json, and files to put beside it.
    config: dict[str, Any] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    takes_the_port: bool = False
    # Whether the log starts with the command, as under `set -x`. It is needed where vLLM fails
    # before it logs its arguments, or where a variable matters. Else they are recovered.
    traced: bool = False

    def lay_out(self, model: Path, folder: Path) -> None:
        """A copy of the model under `folder`, made of links, with this scenario's changes."""
        copy = folder / model.name
        copy.mkdir()
        config = json.loads((model / "config.json").read_text()) | self.config
        written = {"config.json": json.dumps(config)} | self.files
        for name, text in written.items():
            (copy / name).write_text(text)
        for path in model.iterdir():
            if path.name not in written:
                (copy / path.name).symlink_to(path)


SCENARIOS = (
    Scenario(
        "unrecognized-arguments",
        "two removed flags and a mistyped one",
        f"{_SMALL} --disable-log-requests --swap-space 4 --max-model-length 2048",
        traced=True,
    ),
    Scenario("argument-choice-invalid", "fp32 for float32", f"{_SMALL} --dtype fp32", traced=True),
    Scenario(
        "json-argument-invalid",
        "JSON that lost its quotes",
        f"{_SMALL} --override-generation-config '{{temperature:0.5,top_p:0.9}}'",
        traced=True,
    ),
    Scenario(
        "max-model-len-above-derived",
        "a context above the model's own",
        f"{_SMALL} --max-model-len 32K",
    ),
    Scenario("heads-not-divisible-by-tp", "nine heads on two ranks", f"{_SMALL} -tp 2"),
    Scenario(
        "batched-tokens-below-max-model-len",
        "a small step without chunked prefill",
        f"{_SMALL} --max-num-batched-tokens 2048 --no-enable-chunked-prefill",
    ),
    Scenario("port-in-use", "a port that another process holds", _SMALL, takes_the_port=True),
    Scenario(
        "kv-cache-too-small",
        "a cache that cannot hold one request",
        "--enforce-eager --kv-cache-memory-bytes 64M",
    ),
    Scenario(
        "cpu-memory-taken",
        "a utilization above the free memory",
        "--enforce-eager --gpu-memory-utilization 0.99",
    ),
    Scenario(
        "tool-parser-not-given",
        "automatic tool choice without a parser",
        f"{_SMALL} --enable-auto-tool-choice",
        request=_WITH_TOOLS,
        traced=True,
    ),
    Scenario(
        "tool-parser-unknown",
        "a mistyped tool parser",
        f"{_SMALL} --enable-auto-tool-choice --tool-call-parser Hermes",
        request=_WITH_TOOLS,
    ),
    Scenario(
        "tool-parser-tokens-missing",
        "the tool parser of another family",
        f"{_SMALL} --enable-auto-tool-choice --tool-call-parser deepseek_v3",
        request=_WITH_TOOLS,
    ),
    Scenario(
        "trust-remote-code-required",
        "a checkpoint with a configuration class of its own",
        _SMALL,
        config={"model_type": "custom_llama", "auto_map": {"AutoConfig": "custom.CustomConfig"}},
        files={"custom.py": _CUSTOM_CONFIG},
    ),
    Scenario(
        "model-name-not-served",
        "a client that asks for another name",
        _SMALL,
        request={"model": "team-chat"},
    ),
    Scenario(
        "cxx-compiler-missing", "no C++ compiler", _CACHE, env="CXX=/nonexistent", traced=True
    ),
)
