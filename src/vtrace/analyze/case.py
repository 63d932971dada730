"""Everything that was read, to one diagnosis."""

from vtrace.analyze.incidents import write_incident
from vtrace.analyze.machine import describe_machine
from vtrace.analyze.ordering import merge_and_order
from vtrace.analyze.run import analyze_run
from vtrace.library.library import Library
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.parsed import ParsedSource


def analyze_case(sources: list[ParsedSource], library: Library) -> Diagnosis:
    case = Diagnosis(inputs=[source.input for source in sources])
    describe_machine([dump for source in sources for dump in source.dumps], case)
    incidents = []
    for source in sources:
        has_evidence = False
        for log in source.logs:
            verdicts = analyze_run(log, library)
            found = [write_incident(verdict, log, case, library) for verdict in verdicts]
            if log.is_vllm or any(incident.phase for incident in found):
                for incident in found:
                    incident.runs = [len(case.runs)]
                case.runs.append(log.run)
            has_evidence |= log.is_vllm or bool(found)
            incidents += found
        _settle_status(source, has_evidence)
    case.incidents = merge_and_order(incidents, case.runs)
    return case


def _settle_status(source: ParsedSource, has_evidence: bool) -> None:
    described = source.input
    if described.status == "unreadable":
        return
    if described.kind is None and not has_evidence:
        described.status = "no-evidence"
        described.notes.append("not a vLLM log, and it holds no error")
    else:
        described.kind = described.kind or "log"
        described.status = "partial" if described.notes else "read"
