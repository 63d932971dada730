"""Every wording that a built-in signature looks for is shown by one of its examples."""

import pytest

from vtrace.app.diagnose.reading import SourceReader
from vtrace.library.library import builtin_library
from vtrace.library.matching import match_signature

LIBRARY = builtin_library()
SIGNATURES = list(LIBRARY)
BUILTIN_CLASSES = ("KeyError", "IndexError", "AssertionError", "AttributeError", "TypeError", "ValueError", "RuntimeError")  # fmt: skip


def name_of(signature):
    return f"{LIBRARY.path_of(signature.id).parent.name}/{signature.id}"


def events_of(example):
    reader = SourceReader("-", LIBRARY)
    reader.feed((example.log or "").encode())
    return [(log, event) for log in reader.finish().logs for event in log.events]


@pytest.mark.parametrize("signature", SIGNATURES, ids=name_of)
def test_every_matcher_is_hit_by_an_example(signature):
    events = [found for example in signature.example for found in events_of(example)]

    def is_hit(matcher):
        alone = signature.model_copy(update={"match": [matcher]})
        return any(match_signature(LIBRARY, alone, *found) for found in events)

    assert [m.literal for m in signature.match if m.literal and not is_hit(m)] == []


@pytest.mark.parametrize("signature", SIGNATURES, ids=name_of)
def test_a_common_exception_class_alone_never_has_one_known_meaning(signature):
    vague = [
        matcher.literal
        for matcher in signature.match
        if (matcher.literal or "").rstrip(": ") in BUILTIN_CLASSES and not matcher.pattern
    ]

    assert signature.meaning == "broad" or signature.role != "cause" or vague == []
