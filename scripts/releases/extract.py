"""Puts together what one release declares, section by section."""

from pathlib import Path
from typing import Any

from scripts.releases import names
from scripts.releases.files import File
from scripts.releases.flags import read_flags
from scripts.releases.requirements import requirements
from scripts.releases.source import Source
from scripts.releases.variables import assigned_variables, declared_variables, refused_variables


def declarations(folder: Path, files: dict[str, File]) -> dict[str, dict[str, Any]]:
    source = Source(folder / "vllm")
    flags, variables = read_flags(source), declared_variables(source, files)
    attention = names.attention_backends(source)
    all2all = _values(flags.specs, "--all2all-backend") or _values(
        variables, "VLLM_ALL2ALL_BACKEND"
    )
    all2all = all2all or names.compared_all2all_backends(source)
    # These two are checked where they are used, not where they are declared.
    for name, choices in (("VLLM_ATTENTION_BACKEND", attention), ("VLLM_ALL2ALL_BACKEND", all2all)):
        if name in variables:
            variables[name].setdefault("choices", choices)
    lists = {
        "refused_variables": refused_variables(source),
        "model_types": names.model_types(source),
        "attention_backends": attention,
        "moe_backends": _values(flags.specs, "--moe-backend"),
        "all2all_backends": all2all,
        "kv_connectors": names.kv_connectors(source),
        "load_formats": names.load_formats(source),
        "tool_parsers": names.parsers(source, "**/tool_parsers/*.py"),
        "reasoning_parsers": names.parsers(source, "reasoning/*.py", "**/reasoning_parsers/*.py"),
        "modules": names.modules(folder / "vllm"),
    }
    return {
        "by_field": flags.by_field,
        "flags": flags.specs,
        "fields": flags.fields,
        "variables": variables,
        "assigned_variables": assigned_variables(files),
        "architectures": names.architectures(source),
        "plugin_architectures": names.plugin_architectures(source),
        "quantizations": names.quantizations(source),
        "requirements": requirements(folder),
        **{section: {name: {} for name in found} for section, found in lists.items()},
    }


def _values(specs: dict[str, Any], name: str) -> list[str]:
    spec = specs.get(name, {})
    return spec.get("choices") or spec.get("suggested", [])
