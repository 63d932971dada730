"""Draws docs/tui.svg: the TUI on the logs of corpus/story. `python scripts/tui_screenshot.py`."""

import asyncio
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir
from datetime import datetime
from pathlib import Path

from vtrace import diagnose
from vtrace.app.history.remembering import remember
from vtrace.tui.app import HistoryApp

ROOT = Path(__file__).resolve().parent.parent
SIZE = (124, 30)
SHOWN = "quantization-mismatch"
FONTS = '"Fira Code", Menlo, Consolas, "DejaVu Sans Mono", monospace'


def store_story(db: Path) -> None:
    """In the working folder, so that the picture shows no path of this machine."""
    written = datetime(datetime.now().year, 3, 7).timestamp()
    for log in sorted((ROOT / "corpus" / "story").glob("*.log")):
        shutil.copy(log, log.name)
        os.utime(log.name, (written, written))
        remember(diagnose(log.name), db)


async def photograph(db: Path) -> str:
    app = HistoryApp(db)
    async with app.run_test(size=SIZE) as pilot:
        signatures = [incident.signature for incident in app.browser.list.incidents]
        await pilot.press(*["down"] * signatures.index(SHOWN))
        await pilot.pause()
        return app.export_screenshot(title="vtrace tui")


def without_web_fonts(svg: str) -> str:
    svg = re.sub(r"\s*@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    return svg.replace("Fira Code, monospace", FONTS)


def main() -> None:
    target = Path(sys.argv[1] if len(sys.argv) > 1 else ROOT / "docs" / "tui.svg").resolve()
    os.environ.pop("NO_COLOR", None)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        db = Path(folder) / "story.db"
        store_story(db)
        svg = asyncio.run(photograph(db))
    target.write_text(without_web_fonts(svg), encoding="utf-8")


if __name__ == "__main__":
    main()
