"""Puts the data folders, and the index of the signatures, into the wheel."""

import json
import runpy
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

DATA_FOLDERS = ("signatures", "remedies", "features")


class SignaturesHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        root = Path(self.root)
        folder = root / "signatures"
        # Run by path: the package's dependencies are not installed while it is being built.
        index = runpy.run_path(str(root / "src/vtrace/library/index.py"))
        self.scratch = tempfile.TemporaryDirectory()
        target = Path(self.scratch.name) / "index.json"
        target.write_text(json.dumps(index["build_index"](folder)), encoding="utf-8")
        included = build_data["force_include"]
        included[str(target)] = f"vtrace/signatures/{index['SHIPPED_INDEX']}"
        for path in (path for name in DATA_FOLDERS for path in (root / name).rglob("*.toml")):
            included[str(path)] = f"vtrace/{path.relative_to(root).as_posix()}"
