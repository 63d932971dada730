"""Looks up GPUs, drivers and kernel messages in the TOML files of this folder."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def compute_capability(name: str) -> str | None:
    """None if the GPU is unknown, or if nvidia-smi cut too much of its name."""
    words = name.rpartition(" ")[0] if re.search(r" \w+\.\.\.$", name) else name
    for capability, models in table("cards")["compute_capability"].items():
        if re.search(rf"(?<![A-Z0-9])(?:{models})(?![A-Z0-9])", words, re.IGNORECASE):
            return str(capability)
    return None


def newest_cuda(driver_version: str) -> int:
    """The newest major CUDA release that this driver supports."""
    firsts = table("cards")["first_driver"].items()
    return max(
        (int(cuda) for cuda, first in firsts if int(driver_version[:3]) >= first), default=10
    )


def xid(code: int) -> tuple[str, str | None]:
    """The family and the meaning of an Xid code."""
    for family, meanings in table("xids").items():
        if meaning := meanings.get(str(code)):
            return family, meaning
    return "unknown", None
