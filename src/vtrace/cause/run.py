"""One run's events, to its verdicts and outcome."""

from vtrace.cause.candidates import read_run
from vtrace.cause.links import join_within_run
from vtrace.cause.outcome import outcome_of, unfinished_start
from vtrace.cause.root_cause import Verdict, judge_run
from vtrace.detect.run import findings_of
from vtrace.library.library import Library
from vtrace.model.records import RunLog


def analyze_run(log: RunLog, library: Library) -> list[Verdict]:
    findings = findings_of(log)
    verdicts = judge_run(log, read_run(library, log, findings))
    if all(v.severity == "warning" for v in verdicts) and (finding := unfinished_start(log)):
        verdicts = judge_run(log, read_run(library, log, [*findings, finding]))
    verdicts = join_within_run(_without_overridden(verdicts))
    log.run.outcome = outcome_of(log, verdicts)
    return verdicts


def _without_overridden(verdicts: list[Verdict]) -> list[Verdict]:
    """A warning gives way to a more exact one about the same run."""
    signatures = [verdict.root.signature for verdict in verdicts]
    overridden = {b.id for a in signatures for b in signatures if a and b and a.beats(b)}
    return [
        verdict
        for verdict, signature in zip(verdicts, signatures, strict=True)
        if not (signature and verdict.severity == "warning" and signature.id in overridden)
    ]
