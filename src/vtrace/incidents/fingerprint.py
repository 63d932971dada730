"""Identifies a fault across runs."""

import hashlib

from vtrace.cause.candidates import Reading
from vtrace.incidents import unnamed
from vtrace.model.stable import stable_words


def fingerprint_of(reading: Reading) -> str:
    """From the message's stable words, never the signature, which a later library may change."""
    words = stable_words(reading.cause.text)
    if reading.match and (reading.event is None or reading.role == "hazard"):
        # Several findings and hazards may cite one line, such as that of the arguments.
        words = reading.match.subject
    statement = reading.statement
    if statement and ": " not in statement.text and (frame := unnamed.deepest_frame(statement)):
        # A bare `AssertionError` says nothing without its place.
        words += stable_words(f"{frame.text.rpartition('/')[2]} {frame.code}")
    if reading.event and reading.role == "cause":
        # The same words mean different faults while loading and while serving.
        words += f" {reading.phase}"
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
