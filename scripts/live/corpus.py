"""Saves a proven scenario under corpus/live, without this machine's paths."""

import json
import re
from pathlib import Path

from scripts.live.scenarios import Scenario

from vtrace import Diagnosis

FOLDER = Path(__file__).parents[2] / "corpus" / "live"
_INSTALLED = re.compile(r"(?:/[\w.+-]+)+(?=/lib/python[\d.]+/site-packages|/bin/(?:vllm|python))")


def save(scenario: Scenario, log: str, diagnosis: Diagnosis, places: dict[str, str]) -> None:
    log = _INSTALLED.sub("/opt/venv", log)
    for place, stand_in in places.items():
        log = log.replace(place, stand_in)
    incident = diagnosis.incidents[0]
    changes = (f"{_toml(c.name)} = {_toml(c.new or c.action)}" for c in incident.fixes[0].changes)
    expected = {
        "origin": "captured",
        "about": f"{scenario.about}; the server answered after: {incident.fixes[0].command}",
        "outcomes": [run.outcome for run in diagnosis.runs],
        "cause": incident.cause.text.splitlines()[0][:60],
        "signature": incident.signature,
        "severity": incident.severity,
        "confidence": incident.confidence,
    }
    lines = [f"{key} = {_toml(value)}" for key, value in expected.items()]
    lines.append(f"fix = {{ {', '.join(changes)} }}")
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{scenario.signature}.log").write_text(log, encoding="utf-8", newline="")
    (FOLDER / f"{scenario.signature}.toml").write_text("\n".join(lines) + "\n", encoding="utf-8")


def _toml(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
