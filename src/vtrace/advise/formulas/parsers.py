"""The tool or reasoning parser that reads a model's output. The table is parser_families.toml."""

import difflib
import re
import tomllib
from functools import cache
from pathlib import Path

from pydantic import Field

from vtrace.advise.formulas.inputs import CannotHelpError, Computed, Inputs, needs
from vtrace.launch.settings import release_of_run
from vtrace.model.base import Model

_REASONING_FLAG = "--reasoning-parser"
_TYPO_LIKENESS = 0.85


class Family(Model):
    title: str
    name: str
    architecture: str | None = None
    tool: list[str]
    reasoning: list[str] = Field(default_factory=list)


@cache
def families() -> list[Family]:
    table = tomllib.loads(Path(__file__).with_name("parser_families.toml").read_text("utf-8"))
    return [Family(**row) for row in table["family"]]


def family_parser(inputs: Inputs) -> Computed | None:
    """The family's parser for the flag being changed, among those that the release has."""
    family = _family_of(inputs)
    if family is None:
        return None
    suited = family.reasoning if inputs.target == _REASONING_FLAG else family.tool
    offered = _offered(inputs)
    usable = [name for name in suited if name in offered]
    if not usable:
        raise CannotHelpError
    parser = inputs.old if inputs.old in usable else usable[0]
    return Computed(parser, f"the model's family is {family.title}")


@needs("parser")
def intended_parser(inputs: Inputs) -> Computed | None:
    """For a name that vLLM refused: its right spelling, or else the family's parser."""
    given, offered = inputs.values.get("parser", ""), _offered(inputs)
    spelt = given.lower().replace("-", "_")
    for name in difflib.get_close_matches(spelt, offered, cutoff=_TYPO_LIKENESS):
        # glm47 is no misspelling of glm45: it is a parser of a later release.
        if re.findall(r"\d", name) == re.findall(r"\d", spelt):
            return Computed(name, "the nearest name that this release has")
    return family_parser(inputs)


def _family_of(inputs: Inputs) -> Family | None:
    run = inputs.run
    model = run.settings.get("--tokenizer") or inputs.values.get("model") or run.model or ""
    # The folders above a checkpoint say less than its own name.
    for part in reversed(model.split("/")):
        for family in families():
            if re.search(family.name, part, re.IGNORECASE):
                return family
    architecture = run.architecture or ""
    fitting = (f for f in families() if f.architecture and re.search(f.architecture, architecture))
    return next(fitting, None)


def _offered(inputs: Inputs) -> list[str]:
    """The parsers that the message lists, or else those of the run's release."""
    if choices := inputs.values.get("choices"):
        return re.findall(r"[\w-]+", choices)
    release, refused = release_of_run(inputs.run), inputs.values.get("parser")
    is_reasoning = inputs.target == _REASONING_FLAG
    names = release.names("reasoning_parsers" if is_reasoning else "tool_parsers")
    return [name for name in names if name != refused]


FORMULAS = (family_parser, intended_parser)
