"""Merges the logs of one start, and blames the one that failed first."""

from vtrace.cause.candidates import Reading
from vtrace.cause.outcome import outcome_of
from vtrace.cause.ranks import are_halves
from vtrace.cause.root_cause import Verdict, identity
from vtrace.cause.start import Start, duration_text, is_unfinished
from vtrace.model.clock import seconds_between
from vtrace.model.phase import is_later


def merge_group(group: list[Start]) -> Start:
    head, *others = group
    if not others:
        return head
    merged = Start(head.log, [], {pid for start in group for pid in start.pids})
    merged.others = [start.log for start in others]
    for start in others:
        if are_halves(head, start):
            _add_other_half(head, start)
    failed = [(s, s.failure) for s in group if s.failure and s.failure.severity == "fatal"]
    if head.log.shutdown:
        # One stream has the request to stop, and the other the noise of stopping.
        failed = [
            (s, failure) for s, failure in failed if s is head or failure.root.role == "cause"
        ]
    if failed:
        merged.verdicts.append(_blame(merged, group, failed))
    elif head.failure and head.log.run.phase != "serving":
        merged.verdicts.append(head.failure)
    known = {identity(verdict.root) for verdict in merged.verdicts}
    for verdict in (verdict for start in group for verdict in start.verdicts):
        is_lesser = verdict.severity != "fatal" and not is_unfinished(verdict)
        if is_lesser and identity(verdict.root) not in known:
            known.add(identity(verdict.root))
            merged.verdicts.append(verdict)
    head.log.run.outcome = outcome_of(head.log, merged.verdicts)
    return merged


def _add_other_half(head: Start, half: Start) -> None:
    """uvicorn says on stderr that it is up, and a request to stop may be on either stream."""
    log = head.log
    if is_later(half.log.run.phase, log.run.phase):
        log.run.phase = half.log.run.phase
    if half.log.ready_line is not None and log.ready_line is None:
        log.ready_line = log.run.end_line
    if not (head.failure and head.failure.severity == "fatal"):
        log.shutdown = log.shutdown or half.log.shutdown


def _blame(merged: Start, group: list[Start], failed: list[tuple[Start, Verdict]]) -> Verdict:
    origin = next(filter(None, (start.last_time for start, _ in failed)), None)
    only_halves = all(are_halves(group[0], start) for start in group[1:])

    def moment(item: tuple[Start, Verdict]) -> int:
        elapsed = 0 if only_halves else seconds_between(origin, item[0].last_time) or 0
        return elapsed + _handicap(item[1].root)

    (first, blamed), *rest = sorted(failed, key=moment)
    verdict = Verdict(blamed.root, "fatal", [*blamed.repeats], [], [*blamed.support])
    for _, other in rest:
        if identity(other.root) == identity(blamed.root):
            verdict.repeats.append(other.root)
        else:
            verdict.consequences.append(other.root)
    verdict.consequences += [r for _, other in (*rest, (first, blamed)) for r in other.consequences]
    if only_halves:
        names = " and ".join(start.name for start in group)
        merged.remarks.append(f"{names} were read as the two streams of one run.")
        return verdict
    merged.remarks.append(f"{len(group)} logs were read as the ranks of one run.")
    for second, other in rest:
        if other.root not in verdict.repeats:
            merged.cited.append(other.root.cause)
            merged.remarks.append(_order_text(first, second))
            break
    silent = [start for start in group if all(start is not other for other, _ in failed)]
    if silent and blamed.root.role != "cause" and (quiet := silent[0]).last_time:
        merged.remarks.append(
            f"{quiet.name} stops at {quiet.last_time} without an error: look at that rank first."
        )
    return verdict


def _order_text(first: Start, second: Start) -> str:
    later = seconds_between(first.failed_at, second.failed_at)
    if later is not None and later > 0:
        return f"{first.name} failed first, and {second.name} {duration_text(later)} later."
    return f"{first.name} says more than {second.name}, though the clocks do not put it first."


def _handicap(root: Reading) -> int:
    """Clocks differ: how many seconds before a named cause it must come to take the blame."""
    category = root.signature.category if root.signature else None
    if root.role == "wrapper":
        return 3600
    if root.role == "symptom":
        return {"distributed": 1200, "host-resources": 2}.get(category or "", 30)
    if root.signature is None:
        return 5
    return 10 if category == "distributed" else 0
