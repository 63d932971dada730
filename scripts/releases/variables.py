"""The environment variables that one release declares, and those that it sets itself."""

import ast
import re

from scripts.releases.fields import Spec, texts_of
from scripts.releases.files import File
from scripts.releases.source import Source, entries, keyword, name_of

_CONVERTERS = {
    "int": "int",
    "float": "float",
    "maybe_convert_int": "int",
    "maybe_convert_bool": "int",
}
_READS = re.compile(r"os\.(?:getenv|environ)")
# These are read by the build, a platform's plugin, or vLLM's C++ or Rust code.
_READ_ELSEWHERE = re.compile(
    r"_(?:TPU|XLA|PRECOMPILED|BUILD|TARGET_DEVICE|MAIN_CUDA|VERSION_SUFFIX|SLEEP_MEM|TEMPLATE_FUEL)"
)


def declared_variables(source: Source, files: dict[str, File]) -> dict[str, Spec]:
    readers = entries(source.constant("environment_variables", "envs.py"))
    read = {name for path, f in files.items() if path != "envs.py" for name in f.facts["read"]}
    # The reader of one variable may fall back on another.
    for name, reader in readers.items():
        read |= set(re.findall(r"VLLM_\w+", ast.unparse(reader))) - {name}
    variables = {}
    for name, reader in readers.items():
        variables[name] = _choices(source, reader) or _type(name, reader)
        # Other names belong to CUDA or to build tools, which read them on their own.
        if name.startswith("VLLM_") and name not in read and not _READ_ELSEWHERE.search(name):
            variables[name]["unread"] = True
    return variables


def refused_variables(source: Source) -> list[str]:
    """Former variables that stop the start when they are set."""
    return list(entries(source.constant("removed_environment_variables", "envs.py")))


def assigned_variables(files: dict[str, File]) -> dict[str, Spec]:
    """With the files that assign each one, without looking at the value that it had."""
    paths: dict[str, set[str]] = {}
    for path, file in files.items():
        for name, _ in file.facts["assigned"]:
            paths.setdefault(name, set()).add(path)
    return {name: {"files": sorted(found)} for name, found in paths.items()}


def _choices(source: Source, reader: ast.expr) -> Spec:
    if not (isinstance(reader, ast.Call) and name_of(reader.func).endswith("_with_choices")):
        return {}
    choices = source.value(keyword(reader, "choices") or reader.args[2])
    if not isinstance(choices, list):
        return {}
    spec: Spec = {"choices": texts_of(choices)}
    if name_of(reader.func) != "env_with_choices":
        spec["type"] = "list"
    if source.value(keyword(reader, "case_sensitive")) is False:
        spec["ignores_case"] = True
    return spec


def _type(name: str, reader: ast.expr) -> Spec:
    for call in ast.walk(reader):
        if isinstance(call, ast.Call) and call.args and name_of(call.func) in _CONVERTERS:
            text = ast.unparse(call.args[0])
            if _READS.match(text) and name in text and not isinstance(call.args[0], ast.Compare):
                return {"type": _CONVERTERS[name_of(call.func)]}
    return {}
