"""The packages that one release asks for on Linux x86-64."""

from email.parser import HeaderParser
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from scripts.releases.fields import Spec

_MACHINE = {
    "platform_machine": "x86_64",
    "platform_system": "Linux",
    "sys_platform": "linux",
    "python_version": "3.12",
    "python_full_version": "3.12.0",
}


def requirements(folder: Path) -> dict[str, Spec]:
    path = next(folder.glob("vllm-*.dist-info/METADATA"))
    metadata = HeaderParser().parsestr(path.read_text("utf-8"))
    listed = [Requirement(line) for line in metadata.get_all("Requires-Dist", [])]
    listed.append(Requirement(f"python{metadata.get('Requires-Python', '')}"))
    found: dict[str, Spec] = {}
    for extra in ("", *metadata.get_all("Provides-Extra", [])):
        for wanted in listed:
            if wanted.marker is None or wanted.marker.evaluate(_MACHINE | {"extra": extra}):
                found.setdefault(canonicalize_name(wanted.name), _spec(wanted, extra))
    return found


def _spec(wanted: Requirement, extra: str) -> Spec:
    # The lower limit reads best in front.
    limits = sorted(map(str, wanted.specifier), key=lambda limit: (limit[0] != ">", limit))
    spec = {"versions": ",".join(limits), "extras": sorted(wanted.extras), "vllm_extra": extra}
    return {key: value for key, value in spec.items() if value}
