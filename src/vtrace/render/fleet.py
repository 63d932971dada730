"""Many cases as one table, grouped by incident."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from vtrace.incidents.fleet import Fleet, Group
from vtrace.render.incident import SEVERITY_STYLES
from vtrace.render.layout import print_lines, width_of, wrapped
from vtrace.render.text import plural, printable

_HOSTS_SHOWN = 4


def print_fleet(console: Console, fleet: Fleet, *, verbose: bool = False) -> None:
    if fleet.groups:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, leading=1)
        table.add_column("Incident, and where", overflow="fold")
        table.add_column("Times", justify="right", no_wrap=True)
        table.add_column("First, last", no_wrap=True)
        for group in fleet.groups:
            times = dict.fromkeys(filter(None, (group.first_seen, group.last_seen)))
            incident = Text("\n").join([_name(group), _hosts(group, verbose)])
            table.add_row(incident, f"{group.count:,}", "\n".join(times))
        console.print(table)
        console.print()
    summary = f"{plural(fleet.cases, 'log')}: {plural(len(fleet.groups), 'distinct incident')}"
    lines = [Text(f"{summary}; {fleet.clean:,} with no incident", style="bold")]
    for source in fleet.doubtful:
        note = f"{source.source}: {'; '.join(source.notes)}"
        lines.append(wrapped(note, width_of(console), "Note ", lead_style="yellow"))
    print_lines(console, lines)


def _name(group: Group) -> Text:
    incident = group.example
    return Text.assemble(
        (printable(incident.title), SEVERITY_STYLES[incident.severity]),
        (f"\n{incident.severity} · {incident.signature or 'unnamed'}", "dim"),
    )


def _hosts(group: Group, verbose: bool) -> Text:
    hosts = list(group.hosts)
    if not verbose and len(hosts) > _HOSTS_SHOWN:
        hosts[_HOSTS_SHOWN - 1 :] = [f"and {len(hosts) - _HOSTS_SHOWN + 1:,} more"]
    return Text(printable("\n".join(hosts)), style="cyan")
