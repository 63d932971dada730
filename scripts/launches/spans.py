"""Writes into rules.toml the releases in which vLLM prints each rule's `message`.

    python -m scripts.launches.spans FOLDER

FOLDER holds vLLM's source for each release, in a folder named for its version. A `since` that is
later than the message's first release is kept: the check was narrower before it.
"""

import re
import sys
import tomllib
from pathlib import Path

from vtrace.detect.launch import rules
from vtrace.upstream.table import number_of

_FILES = (
    "config.py",
    "config/*.py",
    "engine/arg_utils.py",
    "entrypoints/cli/serve.py",
    "entrypoints/*/cli_args.py",
    "entrypoints/*/dp_supervisor.py",
    "transformers_utils/config.py",
    "utils/argparse_utils.py",
)


def _text_of(release: Path) -> str:
    paths = (path for pattern in _FILES for path in (release / "vllm").glob(pattern))
    # Python joins strings that follow each other.
    return re.sub(r'"\s*\n\s*f?"', "", "".join(path.read_text("utf-8") for path in paths))


def _with_span(block: str, texts: dict[str, str]) -> str:
    rule = tomllib.loads(block)["rule"][0]
    if "message" not in rule:
        return block
    versions = list(texts)
    printed = [version for version in versions if rule["message"] in texts[version]]
    if not printed:
        sys.exit(f"no release prints: {rule['message']}")
    first = last = versions.index(printed[-1])
    while first and versions[first - 1] in printed:
        first -= 1
    span = f'since = "{max(versions[first], rule.get("since", ""), key=number_of)}"\n'
    if last + 1 < len(versions):
        span += f'before = "{versions[last + 1]}"\n'
    block = re.sub(r"(?m)^(?:since|before) = .*\n", "", block)
    return re.sub(r"(?m)^message = .*\n", lambda line: line[0] + span, block)


def main(folder: Path) -> None:
    found = (path for path in folder.iterdir() if number_of(path.name))
    texts = {p.name: _text_of(p) for p in sorted(found, key=lambda path: number_of(path.name))}
    path = Path(rules.__file__).with_suffix(".toml")
    head, *blocks = re.split(r"(?m)^(?=\[\[rule\]\])", path.read_text("utf-8"))
    path.write_text(head + "".join(_with_span(block, texts) for block in blocks), "utf-8")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
