"""The signatures in use, with each team file's formulas checked as it loads."""

import os
from collections.abc import Iterable

from vtrace.advise.validation import formula_problems
from vtrace.library.library import Library
from vtrace.library.team import read_library


def load_library(folders: Iterable[str | os.PathLike[str]] = ()) -> Library:
    return read_library(folders, formula_problems)
