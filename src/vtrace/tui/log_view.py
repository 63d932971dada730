"""Draws only the lines of a log that are in view."""

from typing import ClassVar, Literal

from rich.style import Style
from rich.text import Text
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip

from vtrace.app.history.log_rows import NumberedText, Rows, row_at
from vtrace.model import records
from vtrace.parse.prefixes import entries_of
from vtrace.render.text import printable, without_install_paths

MarkKind = Literal["cause", "evidence", "consequence"]
MARKS: dict[MarkKind, tuple[str, str]] = {
    "cause": ("●", "bold red"),
    "evidence": ("◆", "cyan"),
    "consequence": ("↳", "yellow"),
}
_LEVEL_STYLES = {"ERROR": "red", "CRITICAL": "red", "WARNING": "yellow", "DEBUG": "dim"}
_PROCESS_COLOURS = ("blue", "magenta", "green", "cyan")
_ROOM_FOR_PROCESS, _ROOM_FOR_TIME = 64, 90
_PROCESS_WIDTH = 14
_SIDEWAYS = 16


class LogView(ScrollView, can_focus=True):
    COMPONENT_CLASSES: ClassVar = {"log-view--cursor"}
    BINDINGS: ClassVar = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown,space", "page(1)", show=False),
        Binding("home", "edge(False)", show=False),
        Binding("end", "edge(True)", show=False),
        Binding("left,h", "shift(-1)", show=False),
        Binding("right,l", "shift(1)", show=False),
    ]

    class Moved(Message):
        pass

    def __init__(self) -> None:
        super().__init__()
        self.rows: Rows = []
        self.marks: dict[int, MarkKind] = {}
        self._cursor = 0
        self._shift = 0

    @property
    def line(self) -> NumberedText | None:
        return self.rows[self._cursor] if self._cursor < len(self.rows) else None

    def show(self, rows: Rows, number: int) -> None:
        self.rows = rows
        self.note_growth()
        self.go_to(number)

    def note_growth(self) -> None:
        self.virtual_size = Size(0, len(self.rows))

    def go_to(self, number: int) -> None:
        self._shift = 0
        self._put_cursor(row_at(self.rows, number))
        self.call_after_refresh(self._centre)

    def on_resize(self) -> None:
        self._centre()

    def on_click(self, event: events.Click) -> None:
        self._put_cursor(self.scroll_offset.y + event.y)

    def action_move(self, rows: int) -> None:
        self._put_cursor(self._cursor + rows)
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False, immediate=True)

    def action_page(self, pages: int) -> None:
        self.action_move(pages * max(1, self.size.height - 1))

    def action_edge(self, end: bool) -> None:
        self.action_move(len(self.rows) if end else -len(self.rows))

    def action_shift(self, steps: int) -> None:
        self._shift = max(0, self._shift + steps * _SIDEWAYS)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        row, width = self.scroll_offset.y + y, self.size.width
        style = self.rich_style
        if row >= len(self.rows):
            return Strip.blank(width, style)
        if row == self._cursor:
            style += Style(bgcolor=self.get_component_rich_style("log-view--cursor").bgcolor)
        text = self._draw(self.rows[row], width)
        return Strip(text.render(self.app.console)).apply_style(style).crop_extend(0, width, style)

    def _put_cursor(self, row: int) -> None:
        self._cursor = max(0, min(row, len(self.rows) - 1))
        self.refresh()
        self.post_message(self.Moved())

    def _centre(self) -> None:
        # What led to an error is above it.
        self.scroll_to(y=self._cursor - self.size.height * 2 // 3, animate=False, immediate=True)

    def _draw(self, line: NumberedText, width: int) -> Text:
        """The prefixes shrink to columns, as far as there is room, so that the message shows."""
        number, raw = line
        entry, *glued = entries_of(records.Line(number, raw))
        role = self.marks.get(number)
        digits = max(3, len(str(self.rows[len(self.rows) - 1][0])))
        text = Text.assemble((f"{number:>{digits}} ", "dim"), MARKS[role] if role else " ", " ")
        if width >= _ROOM_FOR_TIME:
            text.append(f"{(entry.time or '')[-8:]:<9}", "dim")
        if width >= _ROOM_FOR_PROCESS:
            name = printable(entry.process or "")[-_PROCESS_WIDTH:]
            colour = _PROCESS_COLOURS[sum(name.encode()) % len(_PROCESS_COLOURS)]
            text.append(f"{name:<{_PROCESS_WIDTH}} ", colour)
        message = raw if glued or not (entry.text or entry.level) else entry.text
        message = printable(message).replace("\n", " ").expandtabs()
        style = _LEVEL_STYLES.get(entry.level or "", "")
        if message.lstrip().startswith('File "'):
            message, style = without_install_paths(message), "dim"
        elif message.startswith("    "):
            style = ""
        style = MARKS[role][1] if role else style
        return text.append(message[self._shift : self._shift + width], style)
