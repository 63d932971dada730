from collections.abc import Iterable

import hyperscan


class LiteralSet:
    """Finds many fixed strings in one pass."""

    def __init__(self, literals: Iterable[str]) -> None:
        self.literals = sorted(set(literals))
        self._database = hyperscan.Database()
        if self.literals:
            self._database.compile(
                expressions=[literal.encode() for literal in self.literals],
                ids=list(range(len(self.literals))),
                literal=True,
            )

    def found_in(self, text: str) -> list[str]:
        """The literals that the text holds, each once, in the order in which they end."""
        found: dict[int, None] = {}
        if self.literals:
            self._database.scan(
                text.encode(errors="replace"), lambda index, *_: found.setdefault(index)
            )
        return [self.literals[index] for index in found]

    def ends_in(self, data: bytes) -> list[int]:
        """The offset just past each hit, ascending."""
        ends: list[int] = []
        if self.literals:
            self._database.scan(data, lambda _id, _start, end, *_: ends.append(end))
        ends.sort()
        return ends
