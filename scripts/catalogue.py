"""Writes docs/catalogue.md from the signature files: python -m scripts.catalogue"""

import re
from pathlib import Path

from vtrace.library.library import builtin_library
from vtrace.library.schema import Signature
from vtrace.render.signatures import describe_rule, group_of

CATALOGUE = Path(__file__).resolve().parent.parent / "docs/catalogue.md"
INTRODUCTION = """\
# Signature catalogue

Generated from `signatures/` by `python -m scripts.catalogue`; do not edit it.
`vtrace signatures show ID` gives a signature's messages, every fix, and its sources.
A `{value}` is filled in from the log.
"""


def catalogue() -> str:
    signatures = list(builtin_library())
    parts = [INTRODUCTION]
    for group in sorted({group_of(signature) for signature in signatures}):
        rows = [row(signature) for signature in signatures if group_of(signature) == group]
        parts.append(f"## {group}\n\n| Signature | Fault | First step |\n|---|---|---|")
        parts.append("\n".join(rows) + "\n")
    return "\n".join(parts)


def row(signature: Signature) -> str:
    steps = [*map(describe_rule, signature.fix), *(step.what for step in signature.collect), ""]
    link = f"[{signature.id}](../signatures/{builtin_library().path_of(signature.id).parent.name}"
    role = "" if signature.role in ("cause", group_of(signature)) else f" ({signature.role})"
    return f"| {link}/{signature.id}.toml) | {cell(signature.title)}{role} | {cell(steps[0])} |"


def cell(text: str) -> str:
    return re.sub(r"([|<*])", r"\\\1", " ".join(text.split()))


if __name__ == "__main__":
    CATALOGUE.write_text(catalogue(), encoding="utf-8")
