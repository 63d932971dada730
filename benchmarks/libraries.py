"""Copies of the package whose library has the shipped signatures several times over."""

import compileall
import json
import random
import re
import shutil
from pathlib import Path

import vtrace
from vtrace.library.folders import builtin_folder
from vtrace.library.index import SHIPPED_INDEX, build_index

_LITERAL = re.compile(r"""(literal = )(?:'{3}.*?'{3,}|"{3}.*?"{3,}|"(?:[^"\\]|\\.)*"|'[^']*')""")
_ID = re.compile(r'^id = "([^"]+)"', re.MULTILINE)
_ALIASES = re.compile(r"^aliases = .*\n", re.MULTILINE)


def install(folder: Path, times: int) -> Path:
    """Lay the package out as a wheel does, and return the folder to import it from."""
    package = folder / "vtrace"
    shutil.copytree(Path(vtrace.__file__).parent, package, ignore=lambda *_: ["signatures"])
    signatures = shutil.copytree(builtin_folder(), package / "signatures")
    for name in ("remedies", "features"):
        shutil.copytree(builtin_folder(name), package / name)
    real = sorted(build_index(signatures)["literals"])
    words = sorted({word for literal in real for word in literal.split()})
    dice = random.Random(4)

    def new_literal(found: re.Match[str]) -> str:
        """Words of real literals in a new order, so that the scan has as much to tell apart."""
        return found[1] + json.dumps(" ".join(dice.sample(words, 3)), ensure_ascii=False)

    for path in sorted(signatures.rglob("*.toml")):
        text = _ALIASES.sub("", path.read_text(encoding="utf-8"))
        for copy in range(1, times if "finding = " not in text else 0):
            renamed = _ID.sub(rf'id = "\1-{copy}"', _LITERAL.sub(new_literal, text))
            path.with_stem(f"{path.stem}-{copy}").write_text(renamed, encoding="utf-8")
    (signatures / SHIPPED_INDEX).write_text(json.dumps(build_index(signatures)), encoding="utf-8")
    compileall.compile_dir(package, quiet=1)
    return folder
