"""Small questions, and the list of keys."""

from collections.abc import Iterator
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Label

from vtrace.render.layout import wrapped
from vtrace.render.text import printable
from vtrace.tui.page import Page

KEYS = {
    "Anywhere": (
        ("/", "Filter the incidents as you type"),
        ("Enter", "Go into the details; Esc comes back"),
        ("1 2 3 4", "Diagnosis, log, timeline, occurrences"),
        ("c", "Copy the fix"),
        ("g", "Copy a report for a GitHub issue"),
        ("r", "Resolve, with a note"),
        ("d", "Compare two runs"),
        ("x", "Forget the incident"),
        ("v", "Every detail of the diagnosis, or the short form"),
        ("z", "Hide or show the list"),
        ("t", "Light or dark theme"),
        ("Ctrl+R", "Read the store again"),
        ("q", "Quit"),
    ),
    "In the filter": (
        ("label:", "label:service=chat"),
        ("log:", "Part of the log's path; also host: and model:"),
        ("severity:", "fatal, error or warning"),
        ("status:", "open, reopened, recovered or resolved"),
        ("since:", "A date or an age, such as since:7d; also until:"),
    ),
    "In the log": (
        ("n N", "Next or previous mark: ● cause, ◆ evidence, ↳ consequence"),
        ("p", "Show one process, each in turn"),
        ("f", "Show the lines that contain some text"),
        ("← →", "Move along long lines"),
    ),
}


class Ask(ModalScreen[str | None]):
    """Gives a line of text, or None when cancelled."""

    BINDINGS: ClassVar = [Binding("escape", "dismiss(None)", "Cancel")]

    def __init__(self, question: str, hint: str) -> None:
        super().__init__()
        self._question, self._hint = question, hint

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_subtitle = "Enter accepts · Esc cancels"
            yield Label(Text(printable(self._question)))
            yield Input(placeholder=self._hint, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value)


class Confirm(ModalScreen[bool]):
    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar = [
        Binding("y", "dismiss(True)", "Yes"),
        Binding("n,escape", "dismiss(False)", "No"),
    ]

    def __init__(self, question: str, verb: str) -> None:
        super().__init__()
        self._question, self._verb = question, verb

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog"):
            yield Label(Text(printable(self._question)))
            with Horizontal():
                yield Button(f"{self._verb} (y)", "error", id="yes", compact=True)
                yield Button("Keep (n)", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.dismiss(event.button.id == "yes")


class Help(ModalScreen[None]):
    BINDINGS: ClassVar = [Binding("escape,q,question_mark", "dismiss", "Close")]

    def compose(self) -> ComposeResult:
        page = Page().add_class("dialog")
        page.border_title, page.border_subtitle = "Keys", "Esc closes"
        yield page

    def on_mount(self) -> None:
        self.query_one(Page).show(_key_lines)


def _key_lines(width: int) -> Iterator[Text]:
    for place, keys in KEYS.items():
        yield Text(place, "bold")
        for key, action in keys:
            yield wrapped(action, width, f"  {key:<10}", lead_style="bold cyan")
