"""A signature's fix rules, worked out for one run."""

import shlex
from dataclasses import replace

from vtrace.library.conditions import Scene, allows
from vtrace.library.formulas import formulas
from vtrace.library.formulas.facts import CannotHelpError, Computed, Facts
from vtrace.library.patterns import Patterns
from vtrace.library.schema import ChangeRule, FixRule, Signature
from vtrace.library.templates import fill
from vtrace.model.fix import Action, Change, Fix


def derive_values(signature: Signature, facts: Facts) -> None:
    """Add the signature's derived values to `facts.values`."""
    for rule in signature.derive:
        try:
            computed = formulas()[rule.compute](facts, **rule.arguments)
        except CannotHelpError:
            continue
        if computed:
            facts.values[rule.name] = computed.value
            if computed.working:
                facts.values[f"{rule.name}_working"] = computed.working


def fixes_for(signature: Signature, facts: Facts, scene: Scene, patterns: Patterns) -> list[Fix]:
    rules = (rule for rule in signature.fix if _applies(rule, facts, scene, patterns))
    return [fix for rule in rules if (fix := _work_out(rule, facts))]


def _applies(rule: FixRule, facts: Facts, scene: Scene, patterns: Patterns) -> bool:
    def is_captured(name: str, pattern: str) -> bool:
        return name in facts.values and patterns.search(pattern, facts.values[name]) is not None

    return (
        allows(rule.when, scene, patterns)
        and all(is_captured(*item) for item in rule.when.captured.items())
        and not any(is_captured(*item) for item in rule.when.not_captured.items())
    )


def _work_out(rule: FixRule, facts: Facts) -> Fix | None:
    try:
        worked = [_change(action, change, facts) for action, change in rule.changes]
    except CannotHelpError:
        return None
    changes = [change for change in worked if change and _moves(change)]
    summary = fill(rule.summary, facts.values)
    if summary is None or (worked and not changes):
        return None
    return Fix(
        summary=summary,
        changes=changes,
        command=rule.command and fill(rule.command, facts.values, shlex.quote),
        cost=fill(rule.cost, facts.values),
        warning=rule.warning and fill(rule.warning, facts.values),
        proof=rule.proof,
    )


def _change(action: Action, rule: ChangeRule, facts: Facts) -> Change | None:
    name = rule.flag or rule.env
    computed = None
    if rule.compute:
        facts = replace(facts, target=name, old=_in_effect(name, facts))
        computed = formulas()[rule.compute](facts, **rule.arguments)
    if computed is None and rule.value and (value := fill(rule.value, facts.values)):
        computed = Computed(value)
    name = (computed and computed.target) or name
    if name is None:
        return None
    return Change(
        kind="flag" if name.startswith("-") else "env",
        name=name,
        action=action,
        old=_in_effect(name, facts),
        new=computed.value if computed and action != "remove" else None,
        working=computed.working if computed else None,
    )


def _in_effect(name: str | None, facts: Facts) -> str | None:
    return facts.run.settings.get(name or "", facts.run.launch.env.get(name or ""))


def _moves(change: Change) -> bool:
    """Whether the change does something, and in the direction that it claims."""
    if change.old is None or change.new is None:
        return True
    try:
        old, new = float(change.old), float(change.new)
    except ValueError:
        return change.old != change.new
    return {"lower": new < old, "raise": new > old}.get(change.action, new != old)
