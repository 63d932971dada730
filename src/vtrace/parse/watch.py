from typing import Protocol


class Watch(Protocol):
    """What the signature library wants kept from a log."""

    def claims(self, text: str) -> bool:
        """Whether a signature's pattern fits this line."""

    def clues_in(self, text: str) -> list[str]:
        """The literals in this line that signatures look for near a fault."""
