"""Evidence that is read from this machine's files and variables, without running a tool."""

import contextlib
import os
import platform
from pathlib import Path

CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

_CGROUP_FILES = (
    *("memory.max", "memory.current", "memory.peak", "memory.events", "memory.swap.max"),
    *("memory.limit_in_bytes", "memory.usage_in_bytes", "memory.max_usage_in_bytes"),
    *("memory.oom_control", "pids.max", "pids.current", "pids.events"),
)
_VARIABLE_PREFIXES = (
    *("VLLM_", "CUDA_", "NVIDIA_", "NCCL_", "GLOO_", "TORCH", "PYTORCH_", "TRITON_", "FLASHINFER_"),
    *("RAY_", "HF_HUB_", "TRANSFORMERS_", "OMP_", "HIP_", "ROCR_", "LD_LIBRARY_PATH", "LD_PRELOAD"),
)


def cgroup_memory() -> str:
    """The limits and OOM counts of this process's cgroup, as `grep -H .` would print them."""
    folder = _memory_cgroup()
    return "".join(
        f"{CGROUP_ROOT / name}:{line}\n"
        for name in _CGROUP_FILES
        for line in text_of(folder / name).splitlines()
    )


def memory_limit_bytes() -> int | None:
    folder = _memory_cgroup()
    limits = (text_of(folder / name).strip() for name in ("memory.max", "memory.limit_in_bytes"))
    # cgroup v1 writes "no limit" as a number near 2**63.
    return next((int(text) for text in limits if text.isdecimal() and int(text) < 2**60), None)


def system() -> str:
    """Uses the same labels as `vllm collect-env`."""
    facts = {"OS": platform.system()}
    with contextlib.suppress(OSError):
        facts["OS"] = platform.freedesktop_os_release()["PRETTY_NAME"]
    facts["OS"] += f" ({platform.machine()})"
    facts["Kernel"] = platform.release()
    facts["Libc version"] = "-".join(platform.libc_ver()).strip("-")
    facts["CPU(s)"] = str(os.cpu_count() or "")
    return "".join(f"{name}: {value}\n" for name, value in facts.items() if value)


def environment() -> str:
    """Only the variables that configure vLLM and its libraries. The others may be private."""
    return "".join(
        f"{name}={value}\n"
        for name, value in sorted(os.environ.items())
        if name.startswith(_VARIABLE_PREFIXES)
    )


def _memory_cgroup() -> Path:
    """A container sees its own cgroup at the root, whatever path /proc gives."""
    folders = []
    for line in text_of(OWN_CGROUPS).splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if "memory" in controllers.split(","):
            folders += [CGROUP_ROOT / "memory" / path.lstrip("/"), CGROUP_ROOT / "memory"]
        elif not controllers:
            folders.append(CGROUP_ROOT / path.lstrip("/"))
    limits = ("memory.max", "memory.limit_in_bytes")
    return next((f for f in folders if any(text_of(f / name) for name in limits)), CGROUP_ROOT)


def text_of(path: Path) -> str:
    try:
        return path.read_text(errors="replace")
    except OSError:
        return ""
