"""Launches made at random from hand-written fragments, and from every flag that vLLM has had."""

import json
import random
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TypedDict

from vtrace.upstream.table import Release, release_for

MODEL = "model"
# With port 0 and a fixed cache, the result does not depend on what else runs here.
_LOCAL = ("--host", "127.0.0.1", "--port", "0", "--kv-cache-memory-bytes", "2G")
_OLDER = ("0.6.6", "0.9.2", "0.11.0", "0.15.1")
_VALUES = ("0", "1", "2", "-1", "16", "4096", "0.5", "1.5", "4k", "true", "auto", "None", "other")
_JSON_VALUES = (0, 1, -1, 16, 0.5, True, False, None, "auto", "other", "4", [1], ["other"], {})
# These name an address, or code to import. No launch may reach beyond this machine.
_LEFT_OUT = re.compile(
    r"host|addr|endpoint|_ip|server$|plugin|[-_]cls|^--(?:config|model|port|help)$"
)


class Launch(TypedDict):
    env: dict[str, str]
    arguments: list[str]


def command_of(launch: Launch) -> str:
    variables = (f"{name}={shlex.quote(value)}" for name, value in launch["env"].items())
    return " ".join([*variables, "vllm serve", shlex.join(launch["arguments"])])


def launch_of(words: list[str]) -> Launch:
    variables = [word for word in words if re.match(r"[A-Z_\d]+=", word)]
    env = {name: value for name, _, value in (word.partition("=") for word in variables)}
    return Launch(env=env, arguments=[word for word in words if word not in variables])


def launches(version: str, seed: int) -> Iterator[Launch]:
    chance, release = random.Random(seed), release_for(version)
    lines = Path(__file__).with_name("fragments.txt").read_text("utf-8").splitlines()
    fragments = [line for line in lines if not line.startswith("#")]

    def fragment() -> list[str]:
        text = chance.choice(fragments)
        return shlex.split(re.sub(r"<(.*?)>", lambda f: chance.choice(f[1].split("|")), text))

    makers = {
        fragment: 11,
        lambda: _any_flag(chance, release): 5,
        lambda: _any_field(chance, release): 2,
        lambda: _any_flag(chance, release_for(chance.choice(_OLDER))): 1,
        lambda: _misspelt(chance, _any_flag(chance, release)): 1,
    }
    while True:
        parts = chance.choices(list(makers), list(makers.values()), k=chance.choice((1, 1, 2, 3)))
        yield launch_of([MODEL, *_LOCAL, *(word for make in parts for word in make())])


def _any_flag(chance: random.Random, release: Release) -> list[str]:
    flag = chance.choice([name for name in release.names("flags") if not _LEFT_OUT.search(name)])
    spec = release.spec(flag)
    if spec.get("kind") in ("switch", "toggle"):
        return [flag if chance.random() < 0.8 else f"--no-{flag[2:]}"]
    if spec.get("choices") and chance.random() < 0.8:
        return [flag, str(chance.choice(spec["choices"]))]
    return [flag, chance.choice(_VALUES)] if chance.random() < 0.97 else [flag]


def _any_field(chance: random.Random, release: Release) -> list[str]:
    field = chance.choice([name for name in release.names("fields") if not _LEFT_OUT.search(name)])
    flag, *path = field.split(".")
    value: object = chance.choice(_JSON_VALUES)
    for key in reversed(path):
        value = {key: value}
    return [flag, json.dumps(value)]


def _misspelt(chance: random.Random, words: list[str]) -> list[str]:
    flag, at = words[0], chance.randrange(2, len(words[0]))
    typos = (flag[:at] + flag[at + 1 :], flag[:at] + flag[at] + flag[at:], flag[1:], flag + "s")
    return [chance.choice(typos), *words[1:]]
