"""One run's events, to its verdicts and outcome."""

from vtrace.analyze.findings import findings_of
from vtrace.analyze.joins import join_within_run
from vtrace.analyze.outcome import outcome_of, unfinished_start
from vtrace.analyze.readings import read_run
from vtrace.analyze.root_cause import Verdict, judge_run
from vtrace.library.library import Library
from vtrace.model.records import RunLog


def analyze_run(log: RunLog, library: Library) -> list[Verdict]:
    findings = findings_of(log)
    verdicts = judge_run(log, read_run(library, log, findings))
    if all(v.severity == "warning" for v in verdicts) and (finding := unfinished_start(log)):
        verdicts = judge_run(log, read_run(library, log, [*findings, finding]))
    verdicts = join_within_run(verdicts)
    log.run.outcome = outcome_of(log, verdicts)
    return verdicts
