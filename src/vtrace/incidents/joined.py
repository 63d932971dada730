"""Writes the incidents of a case, with what the other inputs add to each."""

import re
from dataclasses import dataclass, replace

from vtrace.cause.attach import read_sighting
from vtrace.cause.correlate import age_of, may_be_vllm
from vtrace.cause.root_cause import Verdict
from vtrace.cause.start import Start
from vtrace.detect.gpu_states import HELD, looks_left_over
from vtrace.detect.machine import Machine
from vtrace.incidents.build import write_incident
from vtrace.library.library import Library
from vtrace.library.templates import placeholders
from vtrace.model.clock import seconds_between
from vtrace.model.diagnosis import Diagnosis
from vtrace.model.evidence import Citation
from vtrace.model.incident import Incident
from vtrace.model.parsed import Sighting
from vtrace.model.records import RunLog
from vtrace.model.run import FAILED_OUTCOMES, Run

_MAX_JOINED_LINES = 6
_MAX_REPEATS_CITED = 3
# A step that collects one of these is dropped once that kind of dump is cited.
_COLLECTED_BY = {
    "kernel-log": "dmesg",
    "nvidia-smi": "nvidia-smi >",
    "nvidia-smi-topology": "nvidia-smi topo",
    "df": "df -h >",
}


@dataclass
class Writer:
    case: Diagnosis
    machine: Machine
    library: Library

    def incidents_of(self, start: Start) -> list[Incident]:
        incidents = []
        for verdict in start.verdicts:
            incident = self._write(verdict, start)
            if verdict is start.failure:
                self._add_joins(incident, start)
            if incident.category == "hardware-support" and not incident.hazard:
                self._add_cards(incident, start)
            self._drop_collected(incident)
            incidents.append(incident)
        return incidents

    def incidents_apart(
        self, apart: list[tuple[Sighting, str]], starts: list[Start]
    ) -> list[Incident]:
        """One incident for each signature. Beside a log, most are only warnings."""
        alone = Start(RunLog(Run(source="")), [], set())
        groups: dict[str, list[tuple[Sighting, str, Verdict]]] = {}
        for sighting, reason in sorted(apart, key=lambda item: not may_be_vllm(item[0])):
            reading = read_sighting(sighting, alone.log, self.library)
            if reading and reading.signature and _is_worth_telling(sighting, reason, starts):
                is_warning = reading.role == "hazard" or not _ended_a_run(sighting, starts)
                verdict = Verdict(reading, "warning" if is_warning else reading.signature.severity)
                groups.setdefault(reading.signature.id, []).append((sighting, reason, verdict))
        incidents = []
        for (sighting, reason, verdict), *repeats in groups.values():
            incident = self._write(verdict, alone)
            incident.hazard = incident.severity == "warning"
            incident.evidence += [other.finding.cause for other, *_ in repeats[:_MAX_REPEATS_CITED]]
            if repeats:
                _say(incident, f"The input has {len(repeats)} more like it.")
                incident.last_time = repeats[-1][0].finding.cause.time or incident.last_time
            if starts and (reason or not sighting.is_state):
                reason = reason or "nothing there shows that it hit this server"
                _say(incident, f"It is not joined to the log, as {reason}.")
            incidents.append(incident)
        return incidents

    def _write(self, verdict: Verdict, start: Start) -> Incident:
        """A signature that quotes a fact of the machine gets it, and cites its line."""
        match, facts = verdict.root.match, self.machine.facts
        if match is None:
            return write_incident(verdict, start.log, self.case, self.library)
        wanted = {name for text in match.signature.explain for name in placeholders(text)}
        quoted = {name: facts[name] for name in sorted(wanted & facts.keys() - match.values.keys())}
        values = {name: fact.value for name, fact in quoted.items()} | match.values
        root = replace(verdict.root, match=replace(match, values=values))
        incident = write_incident(replace(verdict, root=root), start.log, self.case, self.library)
        for fact in quoted.values():
            self._cite_dump(incident, fact.citation, start)
        return incident

    def _add_joins(self, incident: Incident, start: Start) -> None:
        cited = start.cited[:_MAX_JOINED_LINES]
        for verdict in start.backing:
            backing = self._write(verdict, start)
            cited = [backing.cause, *cited, *backing.evidence]
            _say(incident, backing.explanation)
            changed = [{change.name for change in fix.changes} for fix in incident.fixes]
            added = [
                f
                for f in backing.fixes
                if not f.changes or {c.name for c in f.changes} not in changed
            ]
            # A corrected command stays first.
            position = int(bool(changed and changed[0]))
            incident.fixes[position:position] = added
            incident.avoid += [advice for advice in backing.avoid if advice not in incident.avoid]
        lines = {(c.place): c for c in (*cited, *incident.evidence) if c != incident.cause}
        incident.evidence = list(lines.values())
        _say(incident, " ".join(dict.fromkeys(start.remarks)))
        if start.is_doubted and incident.confidence == "confirmed":
            incident.confidence = "likely"
        incident.hazard = False

    def _add_cards(self, incident: Incident, start: Start) -> None:
        """Name the card that was refused, and any other that the host has."""
        cards = [card for card in self.machine.cards if card.gpu.compute_capability]
        stated = re.sub(r"\D", "", incident.values.get("capability", ""))
        refused = [c for c in cards if stated in ("", _digits(c.gpu.compute_capability))]
        source = next(filter(None, (card.source_of("name") for card in refused or cards)), None)
        if source is None:
            return
        if not refused:
            reason = "no GPU there has the compute capability that the log states"
            _say(incident, f"{source[1].place} is not joined to the log, as {reason}.")
            return
        kinds = {(card.gpu.name, card.gpu.compute_capability): card.gpu for card in reversed(cards)}
        listed = ", and ".join(
            f"GPU {gpu.index} is {gpu.name or 'a card'}"
            f" (compute capability {gpu.compute_capability})"
            for gpu in sorted(kinds.values(), key=lambda gpu: gpu.index or 0)
        )
        _say(incident, f"In the dump, {listed}.")
        self._cite_dump(incident, source[1], start)
        incident.collect = [s for s in incident.collect if "compute_cap" not in (s.command or "")]

    def _cite_dump(self, incident: Incident, citation: Citation, start: Start) -> None:
        if citation not in incident.evidence and citation != incident.cause:
            incident.evidence.append(citation)
            if age := age_of(citation.time, start):
                _say(incident, f"{citation.place} {age}.")

    def _drop_collected(self, incident: Incident) -> None:
        cited = {(c.source, c.member) for c in (incident.cause, *incident.evidence)}
        commands = [
            _COLLECTED_BY[dump.kind]
            for dump in self.machine.dumps
            if dump.kind in _COLLECTED_BY and (dump.source, dump.member) in cited
        ]
        steps = [s for s in incident.collect if not any(c in (s.command or "") for c in commands)]
        incident.collect = steps or incident.collect * (incident.confidence == "unknown")


def _say(incident: Incident, sentence: str) -> None:
    incident.explanation = f"{incident.explanation} {sentence}".strip()


def _digits(capability: str | None) -> str:
    return (capability or "").replace(".", "")


def _ended_a_run(sighting: Sighting, starts: list[Start]) -> bool:
    """Beside a log, only a container's own ending counts, unless the server is up again."""
    if not starts:
        return may_be_vllm(sighting)
    is_up = any(start.log.run.outcome == "running" for start in starts)
    return bool(sighting.since) and may_be_vllm(sighting) and not is_up


def _is_worth_telling(sighting: Sighting, reason: str, starts: list[Start]) -> bool:
    """Memory in use is normal, unless the server that should hold it is gone."""
    if sighting.finding.name != HELD or reason:
        return True
    taken_at = next(iter(sighting.times), None)
    return looks_left_over(sighting) and all(
        start.log.run.outcome in (*FAILED_OUTCOMES, "stopped")
        and (seconds_between(start.log.run.ended, taken_at) or 0) > 0
        for start in starts
    )
