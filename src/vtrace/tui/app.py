"""The application."""

import os
from pathlib import Path

from rich.color import parse_rgb_hex
from rich.terminal_theme import TerminalTheme
from textual.app import App

from vtrace.model.diagnosis import Diagnosis
from vtrace.render.text import printable
from vtrace.tui.browser import Browser


def _palette(background: str, foreground: str, colours: str) -> TerminalTheme:
    """`colours` are black, red, green, yellow, blue, magenta, cyan and white."""
    back, fore, *normal = map(parse_rgb_hex, (background, foreground, *colours.split()))
    return TerminalTheme(back, fore, [*normal])


# Textual's own draw red and magenta alike, and a yellow too pale for a light background.
_DARK = _palette("121212", "e0e0e0", "484f58 ff7b72 7ee787 e3b341 79b8ff d2a8ff 56d4dd e0e0e0")
_LIGHT = _palette("e0e0e0", "1f1f1f", "1f1f1f b3202b 1a6b32 7d5200 0550ae 7139c7 0f6674 6e7781")


class HistoryApp(App[None]):
    """Starts on the first incident of the diagnosis `opened`, or else on the latest."""

    TITLE = "vtrace"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False

    def __init__(self, db: Path | None, opened: Diagnosis | None = None) -> None:
        super().__init__()
        self.HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
        self.ansi_theme_dark, self.ansi_theme_light = _DARK, _LIGHT
        self._opened = opened
        self.browser = Browser(db, opened.incidents[0].id if opened and opened.incidents else None)
        # Terminals that set this end it with their background's colour.
        if os.environ.get("COLORFGBG", "").endswith((";7", ";15")):
            self.theme = "textual-light"

    def on_mount(self) -> None:
        if self._opened is None:
            return
        for source in self._opened.inputs:
            for note in source.notes[:1]:
                self.notify(printable(f"{source.source}: {note}"), severity="warning", markup=False)
        if self._opened.runs and not self._opened.incidents:
            self.notify("No failure was found in what you opened.")

    def get_default_screen(self) -> Browser:
        return self.browser
