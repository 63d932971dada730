"""The variables that Triton reads, in the release of it that comes with a vLLM release."""

from collections.abc import Sequence

from vtrace.model.tables import table_beside
from vtrace.upstream.requirements import requirement
from vtrace.upstream.table import Release, number_of


def ptxas_variables(release: Release, capabilities: Sequence[int]) -> list[str]:
    """Those that may name ptxas for these GPUs. An unknown release or GPU gives more of them."""
    rows = table_beside(__file__, "triton")["release"]
    if torch := number_of((requirement(release, "torch") or "").partition("==")[2]):
        reached = [row for row in rows if "torch" in row and number_of(row["torch"]) <= torch]
        rows = reached[-1:] or rows[:1]
    variables: list[str] = []
    for row in rows:
        floors: dict[str, int] = row["ptxas"]
        read = [[name for name in floors if floors[name] <= gpu][-1] for gpu in capabilities]
        variables += read or floors
    return list(dict.fromkeys(variables))
