import pytest

from vtrace.parse.machine.tables import compute_capability, table, xid

# The codes for which NVIDIA's catalog says to reset the GPU or to restart the machine.
NEEDS_RESET = (62, 95, 109, 110, 119, 120, 136, 140, 143, 151, 155, 156, 158)


@pytest.mark.parametrize("code", NEEDS_RESET)
def test_an_xid_that_needs_a_reset_is_known_and_is_no_fault_of_the_program(code):
    assert xid(code)[0] not in ("unknown", "application", "notice")


def test_no_xid_is_in_two_families():
    codes = [code for family in table("xids").values() for code in family]
    assert len(codes) == len(set(codes))


def test_every_named_nvidia_card_has_a_capability():
    assert [
        n for n in table("cards")["memory_gib"] if not (compute_capability(n) or n.startswith("MI"))
    ] == []
    assert compute_capability("NVIDIA RTX 2000E Ada Generation") == "8.9"
    assert compute_capability("Tesla PG500-216") == "7.0"
