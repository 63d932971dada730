"""A state of the machine is linked to a failure only if it agrees with the log's own figures."""

from vtrace.cause.candidates import Candidate
from vtrace.detect.gpu_states import HELD, MIXED
from vtrace.model.findings import Finding
from vtrace.sizing.budget import plain_number
from vtrace.sizing.host_memory import ranks

# Allows for vLLM's own memory, and for what the driver reserves.
_MEMORY_SLACK_MIB = 2048
_FULL_SHARE = 0.9


def contradiction(finding: Finding, failure: Candidate) -> str | None:
    shown = finding.values
    said = failure.match.values if failure.match else {}
    path = said.get("path", "")
    if "mount" in shown and path.startswith("/") and not path.startswith(shown["mount"]):
        return f"{path} is not under {shown['mount']}"
    if finding.name == HELD and not _holds_what_is_missing(shown, said, failure):
        return "its figures are not those in the log"
    if finding.name == MIXED and not _has_capable_cards(shown, said, failure):
        return "too few of its GPUs are known to be new enough"
    return None


def _holds_what_is_missing(shown: dict[str, str], said: dict[str, str], failure: Candidate) -> bool:
    used, total = int(shown["used_mib"]), int(shown.get("total_mib", 0))
    free_gib, total_gib = plain_number(said.get("free")), plain_number(said.get("total"))
    if free_gib is not None and total_gib:
        gaps = (used - (total_gib - free_gib) * 1024, total and total - total_gib * 1024)
        return max(map(abs, gaps)) <= _MEMORY_SLACK_MIB
    is_named = f"Process {shown.get('pid')} " in failure.cause.text
    return is_named or (used >= _FULL_SHARE * total > 0 and failure.phase != "serving")


def _has_capable_cards(shown: dict[str, str], said: dict[str, str], failure: Candidate) -> bool:
    required = plain_number(said.get("required"))
    is_new_enough = required is not None and int(shown["newest_capability"]) >= required
    return is_new_enough and len(shown["indexes"].split(",")) >= ranks(failure.log.run)
