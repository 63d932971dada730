import re

import click
import pytest
from scripts.catalogue import CATALOGUE, catalogue

from support import ROOT
from vtrace.cli.main import cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page != CATALOGUE)
COMMANDS = cli.list_commands(click.Context(cli))


def test_the_catalogue_is_current():
    assert CATALOGUE.read_text(encoding="utf-8") == catalogue(), "run: python -m scripts.catalogue"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_and_option_is_documented(name):
    command = cli.get_command(click.Context(cli), name)
    options = [max(p.opts, key=len) for p in command.params if isinstance(p, click.Option)]

    assert [word for word in (f"vtrace {name}", *options) if word not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text(encoding="utf-8"))

    assert [target for target in targets if not (page.parent / target).exists()] == []
