"""Reads a live server's metrics as an input."""

import os
import time

from vtrace.app.diagnose.reading import read_source
from vtrace.host.server import Server, UnreachableError, why_no_metrics
from vtrace.library.library import Library
from vtrace.model.errors import InputError
from vtrace.model.metrics import MetricsPage
from vtrace.model.parsed import ParsedSource
from vtrace.parse.metrics import TIME_COMMENT, read_pages
from vtrace.read.sources import Source
from vtrace.read.streams import failing

SECONDS_APART = 5.0
# A queue or a pause that lasts this long is more than a burst.
LONGEST_SECONDS = 20.0
ANSWER_SECONDS = 10.0


def read_server(url: str, library: Library) -> ParsedSource:
    """Takes two or more pages, so that rates are current."""
    name = "the URL"
    try:
        server = Server.at(url, os.environ.get("VLLM_API_KEY"))
        name = f"{server.url}/metrics"
        text, version = _samples(server), server.version(ANSWER_SECONDS)
    except (InputError, UnreachableError) as error:
        reason = str(error).replace(name, "it").replace(name.removesuffix("/metrics"), "it")
        return read_source(Source(name, failing(reason)), library)
    parsed = read_source(Source(name, iter([text.encode()])), library)
    for page in (page for dump in parsed.dumps for page in dump.pages):
        page.vllm_version = version
    return parsed


def _samples(server: Server) -> str:
    started = time.monotonic()
    text, page = _sample(server)
    while True:
        time.sleep(SECONDS_APART)
        earlier, (more, page) = page, _sample(server)
        text += more
        if time.monotonic() - started >= LONGEST_SECONDS or not _is_unclear(page.since(earlier)):
            return text


def _sample(server: Server) -> tuple[str, MetricsPage]:
    reply = server.metrics(ANSWER_SECONDS)
    pages = read_pages(reply.text.splitlines(), with_histograms=False)
    if not pages:
        reason = why_no_metrics(server, reply, ANSWER_SECONDS)
        raise InputError(reason or "it has no metrics, since it runs with --disable-log-stats")
    return f"{TIME_COMMENT}{time.time():.3f}\n{reply.text}\n", pages[0]


def _is_unclear(change: MetricsPage) -> bool:
    """Requests wait and none has ended or runs, or requests run and no token was counted."""
    return any(
        (engine.queued and not (engine.finished and engine["running"]))
        or (engine["running"] and not engine["generation_tokens"] + engine["prompt_tokens"])
        for engine in change.engines.values()
    )
