"""Measures release inference: hides the lines that state each log's version, and compares.

python -m scripts.releases.measure FOLDER
"""

import re
import sys
from collections import Counter
from pathlib import Path

from vtrace.app.diagnose.case import diagnose_text
from vtrace.model.run import Run
from vtrace.upstream.sections import releases
from vtrace.upstream.table import number_of

_LOG_LINE = re.compile(r"\b(?:INFO|WARNING|DEBUG) ")


def verdict(stated: str, run: Run) -> str:
    if not run.vllm_version_inferred:
        return "no answer"
    first, last = run.vllm_version_range or (run.vllm_version, run.vllm_version)
    is_right = "dev" not in stated and number_of(first) <= number_of(stated) <= number_of(last)
    return f"{'right' if is_right else 'another'} {'release' if first == last else 'range'}"


def main(folder: str) -> None:
    counts: Counter[tuple[str, str, str]] = Counter()
    known = {number_of(release) for release in releases()}
    for path in sorted(Path(folder).glob("*.log")):
        text = path.read_text("utf-8", "replace")
        versions = {run.stated_version for run in diagnose_text(text).runs} - {None}
        if len(versions) != 1:
            continue
        stated = versions.pop()
        kind = "release" if "dev" not in stated and number_of(stated) in known else "other build"
        lines = [line for line in text.split("\n") if stated not in line]
        forms = {"whole log": lines}
        if any("/vllm/" in line and 'File "' in line for line in lines):
            forms["errors only"] = [line for line in lines if not _LOG_LINE.search(line)]
        for form, kept in forms.items():
            runs = diagnose_text("\n".join(kept)).runs
            run = next((r for r in runs if r.vllm_version_inferred), Run(source=""))
            counts[form, kind, verdict(stated, run)] += 1
            if "another" in verdict(stated, run):
                print(path.name, form, stated, run.vllm_version_range or run.vllm_version)
    for key, count in sorted(counts.items()):
        print(f"{count:4}  {', '.join(key)}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
