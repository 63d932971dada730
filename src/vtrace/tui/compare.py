"""Two runs side by side: one is pinned, and the cursor picks the other."""

from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding
from textual.screen import Screen
from textual.widgets import Footer, OptionList

from vtrace.app.history.diff import diff
from vtrace.model.errors import VtraceError
from vtrace.model.history import RunEntry
from vtrace.render.comparison import comparison_lines
from vtrace.render.listing import run_line
from vtrace.render.text import printable
from vtrace.tui.page import Page


class Compare(Screen[None]):
    """`runs` has the latest first."""

    BINDINGS: ClassVar = [
        Binding("escape,q", "dismiss", "Back"),
        Binding("space", "pin", "Pin this run instead"),
        Binding("tab", "app.focus_next", "Runs or differences"),
    ]

    def __init__(self, runs: list[RunEntry], pinned: int, other: int, db: Path | None) -> None:
        super().__init__()
        self._runs, self._pinned, self._other, self._db = runs, pinned, other, db
        self._list = OptionList(*map(self._prompt, range(len(runs))), markup=False, id="runs")
        self._page = Page("differences")

    def compose(self) -> ComposeResult:
        self._page.border_title = "What differs"
        yield from (self._list, self._page, Footer(compact=True))

    def on_mount(self) -> None:
        self._list.highlighted = self._other
        self.call_after_refresh(self._list.scroll_to_highlight)
        self._show()

    def on_option_list_option_highlighted(self) -> None:
        self._other = self._list.highlighted or 0
        self._show()

    def action_pin(self) -> None:
        was, self._pinned = self._pinned, self._other
        for index in (was, self._pinned):
            self._list.replace_option_prompt_at_index(index, self._prompt(index))
        self._show()

    def _prompt(self, index: int) -> Text:
        digits = max(len(entry.run.id or "") for entry in self._runs)
        pin = Text("▶ " if index == self._pinned else "  ", "bold cyan")
        return Text.assemble(pin, run_line(self._runs[index], digits))

    def _show(self) -> None:
        self._list.border_title = f"Compare {self._runs[self._pinned].run.id} with"
        new, old = (self._runs[i].run.id or "" for i in sorted((self._pinned, self._other)))
        if old == new:
            self._page.show(lambda width: [Text("Move to another run to compare it with this.")])
            return
        try:
            found = diff(old, new, self._db)
        except VtraceError as error:
            message = Text(printable(str(error)), "red")
            self._page.show(lambda width: [message])
        else:
            self._page.show(partial(comparison_lines, found.old, found.new, found.comparison))
