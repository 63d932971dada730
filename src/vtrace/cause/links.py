"""Lets one verdict explain or support another, as their signatures state."""

from vtrace.cause.root_cause import Verdict

# In `explains` and `supports`: any failure that no signature names, or any that is only a symptom.
UNNAMED = "unnamed"
ANY_SYMPTOM = "any-symptom"


def join_within_run(verdicts: list[Verdict]) -> list[Verdict]:
    ending = next((verdict for verdict in verdicts if verdict.severity == "fatal"), None)
    if ending is None:
        return verdicts
    for reading in list(ending.consequences):
        if reading.signature and names(reading.signature.explains, ending):
            ending.consequences.remove(reading)
            absorb(ending, Verdict(reading, "fatal"))
    return [v for v in verdicts if v is ending or not absorb(ending, v)]


def absorb(verdict: Verdict, other: Verdict) -> bool:
    """Make `other` the cause of `verdict`, or evidence for it, if its signature says so."""
    signature = other.root.signature
    if signature and names(signature.explains, verdict):
        verdict.consequences[:0] = [verdict.root, *other.consequences]
        verdict.root, verdict.repeats = other.root, other.repeats
        return True
    if signature and names(signature.supports, verdict):
        verdict.support.append(other.root)
        return True
    return False


def names(targets: list[str], verdict: Verdict) -> bool:
    root = verdict.root
    if root.signature is None:
        return UNNAMED in targets
    is_symptom = root.role in ("symptom", "wrapper")
    return root.signature.id in targets or (is_symptom and ANY_SYMPTOM in targets)
