"""Which function and which code each line of a file has, as one digest byte for each."""

import base64
import lzma
import re
from typing import Any

from scripts.releases.files import File

from vtrace.upstream.digests import byte_digest, code_digest

# The files that most tracebacks pass through.
_TRACED = re.compile(
    r"config(?:/\w+)?\.py|(?:scripts|utils|tracing)\.py|(?:utils|tracing)/\w+\.py"
    r"|(?:v1/)?(?:engine|executor|worker|core|spec_decode|sample|structured_output)/.*"
    r"|entrypoints/(?!.*(?:tool_parsers|protocol|benchmark)).*|(?:platforms|renderers)/\w+\.py"
    r"|compilation/\w+\.py|(?:transformers_utils|tokenizers|multimodal|inputs)/\w+\.py"
    r"|distributed/parallel_state\.py|model_executor/model_loader/\w+\.py"
    r"|model_executor/models/(?:registry|utils)\.py|v1/attention/backends/.*"
    r"|model_executor/layers/(?:linear|(?:attention|quantization)/\w+|fused_moe/layer)\.py"
)


def is_traced(path: str) -> bool:
    return _TRACED.fullmatch(path) is not None


def line_digests(file: File) -> bytes:
    lines = file.path.read_text("utf-8").split("\n")
    functions = [byte_digest("<module>")] * len(lines)
    # An inner scope comes after the one that holds it.
    for name, first, last in file.facts["scopes"]:
        functions[first - 1 : last] = [byte_digest(name)] * (last - first + 1)
    return bytes(functions) + bytes(map(code_digest, lines))


def packed(changes: dict[str, bytes | None]) -> dict[str, Any]:
    """All forms of one file in one stream, where each repeats most of the one before."""
    data = b"".join(filter(None, changes.values()))
    stream = lzma.compress(data, lzma.FORMAT_ALONE, preset=2)
    sizes = {version: len(digests or b"") for version, digests in changes.items()}
    return {"sizes": sizes, "digests": base64.b64encode(stream).decode()}


def log_lines(files: dict[str, File]) -> dict[str, list[int]]:
    """The lines that call a logger, by the file's last name, which is all that a log shows."""
    found: dict[str, set[int]] = {}
    for file in files.values():
        found.setdefault(file.path.name, set()).update(file.facts["log_lines"])
    return {name: sorted(lines) for name, lines in found.items() if lines}
