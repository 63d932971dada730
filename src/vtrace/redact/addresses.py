"""Numbers that identify a machine: IP and MAC addresses, and a GPU's UUID and serial."""

import ipaddress
import re
from collections.abc import Iterator

from vtrace.redact.rule import Range, Rule, compiled

_OCTET = r"(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_IPV4 = rf"(?P<value>[1-9](?<![\d.][1-9])\d{{0,2}}(?:\.{_OCTET}){{3}})(?!\d|\.\d)"
_ADDRESS_AFTER = r":\d|<\d|['\"], \d{2,5}\)"
_ADDRESS_BEFORE = r"(?i)(?://|@|(?:\bip|_ip|addr|address|host|node|inet|peer|client)\W{0,4})\Z"
_VERSION_BEFORE = (
    r"(?i)(?:[=<>~!]=|\bv|\.so\.|(?:version|release|firmware|vbios)\w*\W{0,60}(?:is )?"
    r"|(?:nvidia|cuda|cudnn|cublas|curand|nccl|opencv|torch|tensorrt|rocm|vllm|\blib)[\w.-]*"
    r"[ \t:=(/'\"-]{1,60})\Z"
)
_VERSION_AFTER = r"\+\w|\.(?:dist-info|post|dev|tar|whl)|-(?:py|cp|\d+\b)|(?:a|b|rc)\d"
_ABOUT_VERSIONS = r"(?i)version|cudnn|cublas|requires|installed|\bpypi\b|^[\w.-]+ +[\d.]+\s*$"
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def _ipv4(match: re.Match[str]) -> Iterator[Range]:
    first_octet = int(match["value"].partition(".")[0])
    # Loopback and netmasks are the same everywhere.
    if first_octet != 127 and first_octet < 255 and not _is_version(match, first_octet):
        yield match.span("value")


def _is_version(match: re.Match[str], first_octet: int) -> bool:
    text, (start, end) = match.string, match.span("value")
    if compiled(_ADDRESS_AFTER).match(text, end):
        return False
    before = text[max(start - 120, 0) : start].rpartition("\n")[2]
    if compiled(_ADDRESS_BEFORE).search(before) or first_octet in (172, 192):
        return False
    if compiled(_VERSION_BEFORE).search(before) or compiled(_VERSION_AFTER).match(text, end):
        return True
    line = before + text[start : end + 80].partition("\n")[0]
    return first_octet < 30 and first_octet != 10 and bool(compiled(_ABOUT_VERSIONS).search(line))


def _ipv6(match: re.Match[str]) -> Iterator[Range]:
    # Without brackets, a port looks like one more group.
    for address in (match["value"], match["value"].rpartition(":")[0]):
        try:
            ipaddress.IPv6Address(address)
        except ValueError:
            continue
        yield match.start("value"), match.start("value") + len(address)
        return


RULES = [
    Rule("ip", (), _IPV4, _ipv4),
    # Only the ranges in use, or every C++ name such as c10::d would be an address.
    Rule(
        "ip",
        (":",),
        r"(?P<value>[23fF](?<!\w.)(?<![0-9a-f]{4}:.)(?:(?<=[23])[0-9a-fA-F]|[cdeCDE])[0-9a-fA-F]{2}"
        r"(?::[0-9a-fA-F]{0,5}){1,7}:[0-9a-fA-F]{1,5})(?!\w)",
        _ipv6,
        then="(?<=[0-9a-f]{4}:)[0-9a-f]{0,4}:",
    ),
    Rule(
        "mac",
        (":",),
        r"(?<![\w:])(?P<value>[0-9a-fA-F]{2}(?::[0-9a-fA-F]{2}){5,19})(?![\w:])",
        then="(?:[0-9a-f]{2}:){4}",
    ),
    Rule("gpu", ("gpu-", "mig-"), rf"(?:GPU|MIG)-(?P<value>{_UUID})", spreads=True),
    Rule(
        "gpu",
        ("serial", "pdi", "guid", "uuid", "unique id"),
        r"(?i:serial(?:[ _]n(?:umber|o))?|\bpdi|guid|cluster_?uuid|unique id)['\"]?(?: *[:=] *|>)"
        r"['\"]?(?P<value>(?=[\w-]*[1-9])\w[\w-]{7,})",
        spreads=True,
    ),
    # A row of `nvidia-smi --query-gpu=name,serial`.
    Rule("gpu", ("nvidia ", "tesla "), r"(?:^|, )(?P<value>[01]\d{12})(?=,|\r?$)", spreads=True),
]
