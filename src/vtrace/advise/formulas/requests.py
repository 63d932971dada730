"""What a rejected request would have needed."""

import json
import math

from vtrace.advise.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.launch.arguments import json_object
from vtrace.launch.settings import knows_every_flag, release_of_run

_LENGTH_STEP = 1024


def output_room(facts: Facts) -> Computed | None:
    """The output tokens that fit after a captured `prompt`, within a captured `limit`."""
    limit, prompt = facts.number("limit"), facts.number("prompt")
    if limit is None or prompt is None:
        return None
    if prompt >= limit:
        raise CannotHelpError
    room = int(limit - prompt)
    return Computed(str(room), f"{limit:,.0f} less a prompt of {prompt:,.0f} leaves {room:,}")


def longer_context(facts: Facts) -> Computed | None:
    """A context length for a captured `prompt` and `output`, if the model may have more."""
    given = facts.run.launch.flags.get("--max-model-len")
    if given in ("auto", "-1") or (given is None and knows_every_flag(facts.run)):
        # It is already all that the model, or the memory, allows.
        raise CannotHelpError
    # Releases that stop counting a long prompt, and print a `floor`, all have `auto`.
    if "floor" in facts.values or release_of_run(facts.run).is_since("0.14"):
        return Computed("auto", "the longest context that the model and the cache allow")
    prompt = facts.number("prompt")
    if prompt is None:
        return None
    needed = int(prompt + (facts.number("output") or 1))
    value = math.ceil(needed / _LENGTH_STEP) * _LENGTH_STEP
    return Computed(str(value), f"the request needs {needed:,} tokens; rounded up, {value:,}")


def higher_media_limit(facts: Facts) -> Computed | None:
    """The limits in effect, with room for the `passed` items of one `modality`."""
    modality, limit = facts.values.get("modality"), facts.number("limit")
    if modality is None or limit is None:
        return None
    count = int(facts.number("passed") or max(4, 2 * limit))
    if release_of_run(facts.run).is_before("0.8.5"):
        return Computed(f"{modality}={count}")
    return Computed(json.dumps((json_object(facts.old) or {}) | {modality: count}))


def served_names(facts: Facts) -> Computed | None:
    """The names in use and the `requested` one, so that no other client breaks."""
    requested = facts.values.get("requested")
    if requested is None:
        return None
    in_use = facts.old or facts.run.model or facts.values.get("served", "")
    listed = _parsed(in_use)
    names = listed if isinstance(listed, list) else list(filter(None, in_use.split(", ")))
    if requested in names:
        raise CannotHelpError
    return Computed(json.dumps([*names, requested]) if names else requested)


def _parsed(setting: str | None) -> object:
    try:
        return json.loads(setting or "")
    except (ValueError, RecursionError):
        return None


FORMULAS = (output_room, longer_context, higher_media_limit, served_names)
