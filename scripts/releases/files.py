"""The files of one release, each scanned once."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from scripts.releases import scan
from scripts.releases.cache import Cache, digest_of

_SCANNER = digest_of(Path(scan.__file__).read_bytes())
_VENDORED = ("third_party/", "vllm_flash_attn/")


@dataclass(frozen=True)
class File:
    path: Path
    digest: str
    facts: dict[str, Any]


def scanned_files(package: Path, cache: Cache) -> dict[str, File]:
    """By path within the package. Other projects' code that vLLM ships is left out."""
    files = {}
    for path in sorted(package.rglob("*.py")):
        name = path.relative_to(package).as_posix()
        if not name.startswith(_VENDORED):
            content = path.read_bytes()
            digest = digest_of(content)
            facts = cache.get(f"{_SCANNER}/{digest}", partial(scan.scan, content))
            files[name] = File(path, digest, facts)
    cache.save()
    return files
