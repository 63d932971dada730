"""The value that was meant, for one that vLLM's argument checks refused."""

import json
import re

from vtrace.advise.edits import Edit, Edits, edits
from vtrace.advise.formulas.inputs import CannotHelpError, Computed, Inputs, needs
from vtrace.launch.arguments import canonical, data_of, flag_for, plain_size, text_of
from vtrace.launch.reprs import value_of
from vtrace.launch.settings import UTILIZATION, release_of_run
from vtrace.model.fix import Action
from vtrace.upstream.spelling import nearest
from vtrace.upstream.table import latest_release

_USUAL_LORA_RANKS = ("8", "16", "32", "64", "128", "256", "320", "512")
_BARE_WORD = re.compile(r'"(?:[^"\\]|\\.)*+"|([^\s{}\[\]:,"]+(?:://[^\s{}\[\],"]+)?)')
_HIGHEST_PORT = 65535


def _setting(inputs: Inputs) -> str | None:
    """The rule's own flag, or the one that the message names as a flag, variable or field."""
    name = inputs.target or inputs.values.get("setting")
    if name is None or name.isupper():
        return name
    if name.startswith("-"):
        return canonical(name, release_of_run(inputs.run))
    flag = "--kv-cache-dtype" if name == "cache_dtype" else flag_for(name)
    return flag if latest_release().has(flag) else None


def _replacing(inputs: Inputs, new: str | None, working: str | None = None) -> Edits | None:
    name = _setting(inputs)
    return edits(Edit(name, "set", new, working, inputs.values.get("given"))) if name else None


@needs("given")
def nearest_choice(inputs: Inputs) -> Edits | None:
    """For a number, the next choice up; else the choice that `given` resembles, or `auto`."""
    name, given = _setting(inputs), inputs.values.get("given", "")
    choices = re.findall(r"[\w.-]+", inputs.values.get("choices", ""))
    if not choices and name and name.startswith("-"):
        choices = release_of_run(inputs.run).spec(name).get("choices", [])
    numbers = sorted(int(choice) for choice in choices if re.fullmatch(r"\d{1,18}", choice))
    if re.fullmatch(r"\d{1,18}", given) and numbers:
        above = next((number for number in numbers if number > int(given)), numbers[-1])
        return _replacing(inputs, str(above), f"the nearest choice to {given}")
    others = [choice for choice in choices if choice != given]
    if meant := nearest(given, others):
        return _replacing(inputs, meant)
    if "auto" in others:
        return _replacing(inputs, "auto", f"no choice resembles {given}, so vLLM chooses")
    return _replacing(inputs, None)


@needs("given")
def repaired_json(inputs: Inputs) -> Edits | None:
    """The JSON that a shell or launcher stripped of its quotes, or escaped once too often."""
    text = inputs.values.get("given", "").strip()
    unescaped = re.sub(r"\\+(.)", r"\1", text).replace('""', '"').strip("'\"")
    if unescaped.startswith("{{") and unescaped.endswith("}}"):
        unescaped = unescaped.replace("{{", "{").replace("}}", "}")
    if re.fullmatch(r"\w+=[\w.-]+(?:, ?\w+=[\w.-]+)*", unescaped):
        unescaped = "{" + unescaped.replace("=", ":") + "}"
    quoted = _BARE_WORD.sub(_quote_bare_word, unescaped.replace("'", '"'))
    readings = (data_of(unescaped), value_of(unescaped), data_of(quoted))
    data = next((reading for reading in readings if isinstance(reading, dict | list)), None)
    # Valid JSON was refused for what it says, not for how it is written.
    is_mended = data is not None and data != data_of(text)
    return _replacing(inputs, text_of(data) if is_mended else None)


def _quote_bare_word(found: re.Match[str]) -> str:
    word = found[1]
    if word is None:
        return found[0]
    word = {"True": "true", "False": "false", "None": "null"}.get(word, word)
    return json.dumps(word) if isinstance(data_of(word), str) else word


@needs("given")
def repaired_number(inputs: Inputs) -> Edits | None:
    """`32k`, `32,768`, `90%` or `0,9` as the plain number; a share given in percent as a share."""
    given = inputs.values.get("given", "").strip("\"' \r")
    is_share = _setting(inputs) == UTILIZATION
    text = given.replace(",", "." if is_share else "").removesuffix("%")
    text = plain_size(re.sub(r"(?<=[KMG])i?B$", "", text))
    if not re.fullmatch(r"\d{1,18}(?:\.\d{1,18})?", text):
        return _replacing(inputs, None)
    number = float(text)
    if is_share and number > 1:
        is_percent = 10 <= number <= 100
        return _replacing(
            inputs,
            f"{number / 100:g}" if is_percent else None,
            "vLLM takes a fraction, not a percentage",
        )
    if is_share or number.is_integer():
        new = f"{number:g}" if is_share else str(int(number))
        return _replacing(inputs, new if new != inputs.values.get("given") else None)
    return _replacing(inputs, None)


def stated(inputs: Inputs, *, limit: str, was: str) -> Edits | None:
    """A limit that the message states, for a setting whose value it states too."""
    new, old = inputs.number(limit), inputs.number(was)
    if new is None or old is None or inputs.target is None:
        return None
    way: Action = "lower" if new < old else "raise"
    return edits(Edit(inputs.target, way, f"{new:.0f}", old=f"{old:.0f}"))


def holding(inputs: Inputs, *, least: str, was: str) -> Edits | None:
    """The first multiple of 1,024 that is no less than a stated minimum."""
    floor, old = inputs.number(least), inputs.values.get(was)
    if floor is None or inputs.target is None:
        return None
    value = -(-int(floor) // 1024) * 1024
    working = f"{floor:,.0f} rounded up to a multiple of 1,024" if value != floor else None
    return edits(Edit(inputs.target, "raise", str(value), working, old))


def lora_rank(inputs: Inputs, *, rank: str, was: str) -> Edits | None:
    """The smallest rank that vLLM allows and that holds the adapter."""
    needed, flag = inputs.number(rank), "--max-lora-rank"
    if needed is None:
        return None
    allowed = release_of_run(inputs.run).spec(flag).get("choices") or _USUAL_LORA_RANKS
    fitting = [int(choice) for choice in allowed if int(choice) >= needed]
    if not fitting:
        raise CannotHelpError
    working = f"the smallest allowed rank that holds {needed:.0f}"
    return edits(Edit(flag, "raise", str(min(fitting)), working, inputs.values.get(was)))


def port_in_use(inputs: Inputs) -> Computed | None:
    port = inputs.values.get("port") or inputs.old or inputs.run.settings.get("--port")
    port = port or ("8000" if inputs.run.launch.complete else "")
    return Computed(port) if re.fullmatch(r"\d{1,5}", port) else None


def next_port(inputs: Inputs) -> Edits | None:
    taken = port_in_use(inputs)
    if taken is None or inputs.target is None:
        return None
    port = int(taken.value)
    new = port + 1 if port < _HIGHEST_PORT else port - 1
    return edits(Edit(inputs.target, "set", str(new), old=taken.value))


FORMULAS = (
    nearest_choice,
    repaired_json,
    repaired_number,
    stated,
    holding,
    lora_rank,
    port_in_use,
    next_port,
)
