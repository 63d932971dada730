import pytest

from vtrace.read import kinds as module
from vtrace.read.kinds import Kinds
from vtrace.read.literals import LiteralSet


@pytest.fixture
def kinds():
    return Kinds(LiteralSet(["Processed prompts"]), [])


def bar(done, before="", after=""):
    return f"{before}Processed prompts:  5%|{'█' * done:<40}| 7/99{after}\n".encode()


@pytest.mark.parametrize("place", ["before", "after"])
def test_a_bar_is_of_one_kind_for_each_process_however_full_it_is(kinds, place):
    first, second = (
        {kinds.of_line(bar(done, **{place: f"(Worker pid={pid})"})) for done in range(40)}
        for pid in (71, 72)
    )

    assert len(first) == len(second) == 1
    assert first != second


def test_many_lines_at_once_get_the_kinds_that_each_gets_alone(kinds):
    lines = [bar(n, f"(Worker pid={70 + n % 3}) ") for n in range(9)] + [b"\n", b"step 12\n"]

    assert kinds.of_lines(lines) == list(map(kinds.of_line, lines))
    assert len(set(kinds.of_lines(lines))) == 5
    assert kinds.of_lines([]) == []


@pytest.mark.parametrize(
    ("limit", "is_kept"), [("_MAX_REMEMBERED_BYTES", True), ("_MAX_WORD_BYTES", False)]
)
def test_a_kind_outlives_its_shapes_until_there_are_too_many_words(
    kinds, limit, is_kept, monkeypatch
):
    before = kinds.of_line(bar(3))
    monkeypatch.setattr(module, limit, 0)

    kinds.begin_block()

    assert (kinds.of_line(bar(3)) == before) is is_kept
