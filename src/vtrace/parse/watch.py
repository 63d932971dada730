from typing import Protocol


class Watch(Protocol):
    """What the signature library wants kept from a log."""

    def claims(self, text: str) -> bool:
        """Whether a signature's pattern fits this line."""

    def weighs_numbers(self, text: str) -> bool:
        """Whether `claims` may give another answer for the same line with other numbers."""

    def clues_in(self, text: str) -> list[str]:
        """The literals in this line that signatures look for near a fault."""
