"""Drives the TUI with Pilot at 80x24, and reads what is on the screen."""

import asyncio
import functools
import html
import re

import pytest

import logs
import vtrace
from history_support import (
    FAULT,
    OTHER_FAULT,
    failed,
    healthy,
    listed,
    said,
    store,
    store_story,
    totals,
)
from vtrace.app.diagnose.case import diagnose_text
from vtrace.app.history.remembering import remember
from vtrace.tui.app import HistoryApp
from vtrace.tui.incident_list import PAGE


def driven(test):
    @functools.wraps(test)
    def run(*arguments, **fixtures):
        asyncio.run(test(*arguments, **fixtures))

    return run


class User:
    def __init__(self, size=(80, 24), opened=None):
        self.app = HistoryApp(None, opened)
        self._session = self.app.run_test(size=size, notifications=True)

    async def __aenter__(self):
        self.pilot = await self._session.__aenter__()
        await self.press()
        return self

    async def __aexit__(self, *error):
        return await self._session.__aexit__(*error)

    async def press(self, *keys):
        await self.pilot.press(*keys)
        await self.pilot.pause()
        while any(not worker.is_finished for worker in self.app.workers):
            await self.pilot.pause(0.01)
        await self.pilot.pause()

    async def click(self, *target, **options):
        await self.pilot.click(*target, **options)
        await self.press()

    @property
    def screen(self):
        cells = re.findall(r"<text [^>]*>([^<]*)</text>", self.app.export_screenshot())
        return " ".join(html.unescape(" ".join(cells)).split())

    @property
    def log_line(self):
        return self.app.browser.details.log_pane.view.line

    @property
    def ids(self):
        return [incident.id for incident in self.app.browser.list.incidents]


@pytest.fixture
def log(tmp_path):
    """A crash far down a log, as i2, after i1."""
    store(tmp_path / "old.log", failed(7, OTHER_FAULT, seed=3))
    path = tmp_path / "server.log"
    store(path, healthy(9) + logs.access(count=9000) + logs.crash(FAULT))
    return path


@driven
async def test_an_empty_store_says_what_to_do_and_no_key_fails():
    async with User() as user:
        await user.press(*"cgrxzv1234", "enter", "down", "escape")
        assert "vtrace tui server.log" in user.screen
        await user.press("d")
        assert "nothing to compare" in user.screen


@driven
async def test_the_first_screen_has_the_incidents_and_every_key(log):
    async with User() as user:
        assert "i2 fatal ×1" in user.screen
        assert "Crashed while serving" in user.screen
        assert "c Copy fix g Copy report r Resolve d Compare x Forget ? Keys q Quit" in user.screen
        await user.press("down")
        assert "Failed to start" in user.screen
        await user.press("question_mark")
        assert "Light or dark" in user.screen
        await user.press("escape", "t")
        assert not user.app.current_theme.dark
        await user.press("q")
    assert user.app.return_code == 0


@driven
async def test_the_list_is_filtered_as_you_type(log):
    async with User() as user:
        await user.press("slash", *"gearb")
        assert user.ids == ["i1"]
        assert "Failed to start" in user.screen
        await user.press("q")
        assert "No incident matches" in user.screen
        await user.press("escape")
        assert user.ids == ["i2", "i1"]


@driven
async def test_the_log_opens_at_the_cause_steps_and_narrows(log):
    async with User() as user:
        await user.press("2")
        cause = user.log_line
        assert cause[1].endswith(FAULT)
        assert f"● {FAULT[:30]}" in user.screen
        assert f"{len(log.read_text().splitlines()):,} lines" in user.screen
        await user.press("n")
        assert "↳ consequence" in user.screen
        await user.press("N")
        assert user.log_line == cause
        await user.press("home")
        assert "vLLM API server version" in user.screen
        await user.press("p", "p")
        assert "only EngineCore" in user.screen
        assert "POST" not in user.screen
        await user.press("f", *"kv cache", "enter")
        assert "1 line ·" in user.screen
        await user.press("n")
        assert "only" not in user.screen


@pytest.mark.parametrize(
    ("spoil", "notice"),
    [
        (lambda log: log.unlink(), "The file no longer exists"),
        (lambda log: log.write_text("shorter\n"), "The file has changed"),
        (
            lambda log: log.write_text(log.read_text().replace("12:30:00", "18:30:00")),
            "The file has changed",
        ),
        (lambda log: log.write_bytes(bytes(range(7)) * 999), "The file cannot be read"),
    ],
)
@driven
async def test_the_stored_excerpt_stands_in_for_the_file(log, spoil, notice):
    spoil(log)
    async with User() as user:
        await user.press("2")
        assert notice in user.screen
        assert "12:30:00" in user.log_line[1]
        await user.press("p")
        assert user.log_line[1].startswith("(APIServer")


@driven
async def test_a_file_that_has_only_grown_is_shown(log):
    log.write_text(log.read_text() + "the very end\n")
    async with User() as user:
        await user.press("2", "end")
        await user.press("end")
        assert "the very end" in user.screen


@driven
async def test_a_piped_log_says_so():
    remember(diagnose_text(failed(9)), None)
    async with User() as user:
        await user.press("2")
        assert "came from a pipe" in user.screen


@driven
async def test_the_filter_takes_terms(tmp_path):
    store(tmp_path / "chat.log", failed(9))
    code = store(tmp_path / "code.log", failed(10, OTHER_FAULT))
    remember(code, None, {"service": "code"})
    said("resolve", "i1")
    async with User() as user:
        for line, ids in (
            ("label:service=code", ["i2"]),
            ("log:chat severity:fatal", ["i1"]),
            ("status:res frobnicator", ["i1"]),
            ("since:2025-03-02T10:00 until:2025-03-02", ["i2"]),
            ("severity:warning", []),
            ("since:soon", []),
        ):
            user.app.browser.filter.value = line
            await user.press()
            assert user.ids == ids, line
        assert "is not a date" in user.screen


@driven
async def test_resolve_and_forget(log):
    async with User() as user:
        await user.press("r", *"no", "escape")
        assert listed()[0]["history"]["status"] == "open"
        await user.press("r", *"new fan", "enter")
        await user.press("4")
        assert "new fan" in user.screen
        assert listed()[0]["history"]["status"] == "resolved"
        await user.press("x", "enter")
        assert user.ids == ["i2", "i1"]
        await user.press("x", "y")
        assert user.ids == ["i1"]
        await user.press("x", "y")
        assert "No incident is stored" in user.screen
    assert totals()[1] == 0


@driven
async def test_the_story_can_be_read_copied_and_compared(tmp_path):
    store_story(tmp_path)
    opened = remember(vtrace.diagnose(tmp_path / "07-quantization-mismatch.log"), None)
    async with User((120, 40), opened) as user:
        assert user.screen.count("✓") == len(listed("--status", "recovered")) > 3
        assert "What probably fixed it" in user.screen
        await user.press("c")
        assert user.app.clipboard == opened.incidents[0].fixes[0].command
        await user.press("g")
        assert "does not match the quantization method" in user.app.clipboard
        await user.press("v")
        assert "Traceback" in user.screen
        await user.press("d")
        assert "may be the cause: removed --quantization awq_marlin" in user.screen
        await user.press("space", "down", "down")
        assert "Compare r8 with" in user.screen
        assert "A r6" in user.screen
        await user.press("escape", "end", "3")
        assert "weights 18.1 GiB" in user.screen
        assert "capturing CUDA graphs" in user.screen


@driven
async def test_with_no_fix_the_clipboard_is_left_alone():
    diagnosis = diagnose_text(failed(9))
    diagnosis.incidents[0].fixes = []
    remember(diagnosis, None)
    async with User() as user:
        await user.press("c")
        assert (user.app.clipboard, "No fix is known" in user.screen) == ("", True)


@driven
async def test_the_mouse(log):
    async with User() as user:
        await user.click("IncidentList", offset=(4, 2))
        assert "Failed to start" in user.screen
        await user.click(offset=(45, 1))
        number = user.log_line[0]
        await user.click("LogView", offset=(10, 0))
        assert user.log_line[0] < number
        await user.click(offset=(59, 23))
        await user.click("#yes")
        assert user.ids == ["i2"]


@driven
async def test_enter_gives_a_narrow_terminal_to_the_details(log):
    async with User() as user:
        await user.press("enter")
        assert "Incidents" not in user.screen
        await user.press("escape")
        assert "Incidents" in user.screen


@driven
async def test_more_incidents_come_as_the_list_is_scrolled(tmp_path):
    names = [a + b for a in "ghijklm" for b in "ghijklmno"]
    store(
        tmp_path / "a.log",
        "".join(
            failed(9, f"KeyError: {name}").replace("pid=10", f"pid={100 + n}")
            for n, name in enumerate(names)
        ),
    )
    async with User() as user:
        assert len(user.ids) == PAGE
        await user.press("end")
        assert len(set(user.ids)) == len(names)


@driven
async def test_a_change_made_elsewhere_is_told_and_reloaded(log):
    async with User() as user:
        said("forget", "i1")
        await user.press("down")
        assert "no incident i1 is stored" in user.screen
        await user.press("ctrl+r")
        assert user.ids == ["i2"]


@driven
async def test_log_text_is_never_markup_or_an_escape(tmp_path):
    text = "[/x][b]y[/b] [@click=app.quit]z :cat: \x9b2J\x07"
    model = {"model": text, "model_tag": text}
    store(tmp_path / "[b]a.log", healthy(8, **model) + failed(9, f"KeyError: {text}", **model))
    said("resolve", "i1", "--note", text)
    async with User((160, 40)) as user:
        for keys in ("1", "2", "3", "4", "d", ("escape", "x")):
            await user.press(*keys)
            assert "[/x][b]y[/b] [@click=app.quit]z :cat:" in user.screen
            assert not set(user.screen) & set("\x1b\x9b\x07")
