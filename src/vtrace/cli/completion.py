"""Shell completion of stored ids and of paths."""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

import click

from vtrace.model.errors import StoreError

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

Completer = Callable[[click.Context, click.Parameter, str], list["CompletionItem"]]


def completer(*, ids: str = "", paths: bool = False) -> Completer:
    """`ids` holds the letters of the ids to offer: `i` for incidents, and `r` for runs."""

    def complete(context: click.Context, _: click.Parameter, typed: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        starts = [letter for letter in ids if not typed and not paths]
        if re.fullmatch(r"[ir][0-9]*", typed) and typed[0] in ids:
            starts = [typed]
        items = [CompletionItem(name, help=text) for name, text in _stored(context, starts)]
        return items or ([CompletionItem(typed, type="file")] if paths else [])

    return complete


def _stored(context: click.Context, starts: list[str]) -> list[tuple[str, str]]:
    if not starts:
        return []
    from vtrace.app.history.browsing import find_ids

    try:
        return find_ids(starts, context.params.get("db"))
    except StoreError:
        return []
