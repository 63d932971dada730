"""Copies through the terminal (OSC 52), which works over SSH, and through a local tool too."""

import os
import shutil
import subprocess
from contextlib import suppress
from typing import Any

from textual.app import App

from vtrace.render.text import printable

# For terminals without OSC 52, such as GNOME's and Apple's. Each with the variable that it needs.
_TOOLS = (
    ("HOME", ["pbcopy"]),
    ("WAYLAND_DISPLAY", ["wl-copy"]),
    ("DISPLAY", ["xclip", "-selection", "clipboard"]),
)


def copy(app: App[Any], text: str) -> None:
    text = printable(text)
    app.copy_to_clipboard(text)
    if app.is_headless or "SSH_CONNECTION" in os.environ:
        return
    for variable, tool in _TOOLS:
        if variable in os.environ and shutil.which(tool[0]):
            with suppress(OSError, subprocess.SubprocessError):
                quiet = subprocess.DEVNULL
                subprocess.run(tool, input=text.encode(), stdout=quiet, stderr=quiet, timeout=2)
            return
