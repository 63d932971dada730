"""Runs a signature's own examples and near misses against the whole library."""

from collections.abc import Iterator

from vtrace.advise.validation import formula_problems
from vtrace.app.authoring.drafting import UNEDITED
from vtrace.app.diagnose.case import diagnose_text
from vtrace.app.diagnose.reading import SourceReader
from vtrace.cause.links import ANY_SYMPTOM, UNNAMED
from vtrace.library.library import Library
from vtrace.library.matching import match_event, precedence
from vtrace.library.schema import Example, Signature
from vtrace.model.incident import Incident


def check_library(library: Library) -> list[str]:
    return [
        f"{library.path_of(signature.id)}: {problem}"
        for signature in library
        for problem in problems_with(signature, library)
    ]


def problems_with(signature: Signature, library: Library) -> Iterator[str]:
    yield from formula_problems(signature)
    for field in ("explain", "sources"):
        if any(text.startswith(UNEDITED) for text in getattr(signature, field)):
            yield f"`{field}` still has the draft's text; replace the parts marked EDIT"
    for name in (*signature.overrides, *signature.explains, *signature.supports):
        if name not in library and name not in (UNNAMED, ANY_SYMPTOM):
            yield f"there is no signature {name}"
    for number, example in enumerate(signature.example, 1):
        for problem in _check_example(signature, example, library):
            yield f"example {number}: {problem}"
    for number, example in enumerate(signature.near_miss, 1):
        incidents = diagnose_text(example.log, library).incidents
        claimed = signature.role == "harmless" and _claims(signature, example, library)
        if claimed or any(incident.signature == signature.id for incident in incidents):
            yield f"near_miss {number}: it matches"


def _check_example(signature: Signature, example: Example, library: Library) -> Iterator[str]:
    claims = _claims(signature, example, library)
    for rivals in claims:
        if rivals:
            yield f"it also matches {', '.join(rivals)}; say which wins, with `rank` or `overrides`"
    incidents = diagnose_text(example.log, library).incidents
    if signature.role == "harmless" or (signature.role, signature.severity) == ("wrapper", "error"):
        if not claims:
            yield "it does not match"
        elif signature.role == "harmless" and any(i.severity != "warning" for i in incidents):
            yield f"it still gives an incident: {incidents[0].title}"
        return
    # A hazard never comes before a failure in the same example.
    looked_at = incidents if signature.role == "hazard" else incidents[:1]
    incident = next((i for i in looked_at if i.signature == signature.id), None)
    if incident is None:
        yield f"it gives {[i.signature or i.title for i in incidents] or 'no incident'}"
        return
    seen = _values_of(incident)
    for name, expected in example.expect.items():
        if seen.get(name) != expected:
            yield f"{name} is {seen.get(name)!r}, not {expected!r}"


def _claims(signature: Signature, example: Example, library: Library) -> list[list[str]]:
    """For each statement that the signature matches, the others that match it equally well."""
    reader = SourceReader("-", library)
    reader.feed(example.log.encode())
    claims = []
    for log in reader.finish().logs:
        for event in log.events:
            matches = match_event(library, log, event)
            for own in (match for match in matches if match.signature.id == signature.id):
                rivals = [
                    match.signature.id
                    for match in matches
                    if match is not own
                    and match.statement is own.statement
                    and precedence(match.signature) == precedence(signature)
                ]
                claims.append(rivals)
    return claims


def _values_of(incident: Incident) -> dict[str, str]:
    """A change without a new value reads as its action, such as "remove" or "lower"."""
    changes = [change for fix in incident.fixes for change in fix.changes]
    return incident.values | {c.name: c.new or c.action for c in reversed(changes)}
