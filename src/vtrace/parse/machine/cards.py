"""The compute capability of NVIDIA's cards, by name."""

import re

# The first that fits: "RTX A4000" before "RTX 4000", and "RTX 4000 Ada" before both.
_CAPABILITIES = (
    ("12.1", r"GB10|DGX Spark"),
    ("11.0", r"Thor"),
    ("10.3", r"G?B300"),
    ("10.0", r"G?B[12]00"),
    ("12.0", r"RTX PRO \d+\w?|RTX 6000D|RTX 50[5-9]0\w?"),
    ("9.0", r"G?H(?:100|200|800|20)\w?"),
    ("8.9", r"RTX \d+ (?:SFF )?Ada|RTX 40[5-9]0\w?|L(?:2|4|20|40)[SG]?"),
    ("8.7", r"Orin"),
    ("8.0", r"A(?:100|800|30)X?|PG50[69]|CMP 170HX"),
    ("8.6", r"RTX A\d{3,4}|RTX 30[5-9]0\w?|RTX 2050|A(?:2|10|16|40)[GM]?"),
    ("7.5", r"T4G?|T(?:400|600|1000|1200|2000)|RTX 20[678]0\w?|GTX 16[356]0|Quadro RTX|TITAN RTX"),
    ("7.2", r"Xavier"),
    ("7.0", r"G?V100S?|TITAN V"),
    ("6.0", r"G?P100"),
    ("6.1", r"P(?:4|6|40|10[24]|[12456]000|2200)|GTX 10[3-8]0|TITAN Xp"),
    ("5.2", r"Tesla M[46]0|GTX 9[5-8]0"),
    ("3.7", r"K80"),
)


def compute_capability(name: str) -> str | None:
    """None for a card that is not known, or a name that was cut too short to tell."""
    words = name.rpartition(" ")[0] if re.search(r" \w+\.\.\.$", name) else name
    for capability, models in _CAPABILITIES:
        if re.search(rf"(?<![A-Z0-9])(?:{models})(?![A-Z0-9])", words, re.IGNORECASE):
            return capability
    return None
