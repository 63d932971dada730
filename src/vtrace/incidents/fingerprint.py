"""Identifies a fault across runs."""

import hashlib

from vtrace.cause.candidates import Candidate
from vtrace.incidents import unnamed
from vtrace.model.stable import stable_words


def fingerprint_of(candidate: Candidate) -> str:
    """From the message's stable words, never the signature, which a later library may change."""
    words = stable_words(candidate.cause.text)
    if candidate.match and (candidate.event is None or candidate.role == "hazard"):
        # Several findings and hazards may cite one line, such as that of the arguments.
        words = candidate.match.subject
    statement = candidate.statement
    if statement and ": " not in statement.text and (frame := unnamed.deepest_frame(statement)):
        # A bare `AssertionError` says nothing without its place.
        words += stable_words(f"{frame.text.rpartition('/')[2]} {frame.code}")
    if candidate.event and candidate.role == "cause":
        # The same words mean different faults while loading and while serving.
        words += f" {candidate.phase}"
    return hashlib.sha256(words.encode(errors="replace")).hexdigest()[:16]
