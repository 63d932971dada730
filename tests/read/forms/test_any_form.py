"""However a log of the corpus is saved, it gives the same result, or a note says why not."""

import random
from functools import cache

import pytest

from saving import FORMS, diagnose_saved, encoded, lines_in, result, saved, stack
from support import CORPUS
from vtrace.read.restore import restore

FILES = sorted(path for path in CORPUS.rglob("*") if path.suffix in (".log", ".txt", ".json"))
LOGS = [p for p in FILES if p.suffix == ".log" and "envelopes" not in p.parts]


@cache
def clean(path):
    return result(diagnose_saved(lines_in(path)))


def outcome(path, names, dice):
    try:
        lines = saved(lines_in(path), names, dice)
        diagnosis = diagnose_saved(lines)
    except UnicodeEncodeError:
        # Half a character from a wrap by bytes cannot be saved in the next form.
        return None
    if result(diagnosis) == clean(path):
        return "same"
    is_noted = any("its lines" in note for note in diagnosis.inputs[0].notes)
    return "noted" if is_noted else f"silent: {path.name} {names}"


def check(outcomes):
    outcomes = list(filter(None, outcomes))
    silent = [each for each in outcomes if each.startswith("silent")]
    assert outcomes.count("same") >= len(outcomes) * 0.96
    assert len(silent) <= len(outcomes) * 0.01, silent


@pytest.mark.parametrize("seed", range(2))
def test_each_form_alone_over_the_whole_corpus(seed):
    dice = random.Random(seed)
    names = dice.sample(sorted(FORMS), len(FORMS))
    cases = range(2 * max(len(LOGS), len(names)))

    check(outcome(LOGS[n % len(LOGS)], [names[n % len(names)]], dice) for n in cases)


def test_stacked_forms_over_the_whole_corpus():
    dice = random.Random(0)

    check(outcome(path, stack(dice), dice) for path in LOGS * 3)


def test_no_clean_file_is_changed():
    changed = [path.name for path in FILES if restore(iter([path.read_bytes()]), []).forms]

    assert changed == ["loki-newest-first.log"]


@pytest.mark.parametrize("name", FORMS)
def test_a_file_cut_anywhere_is_still_read(name):
    dice = random.Random(name)
    data = encoded(saved(lines_in(CORPUS / "captured" / "model-path-missing.log"), [name], dice))

    for size in (1, 2, *dice.sample(range(len(data)), 3)):
        restored = restore(iter([data[:size]]), [])
        text = b"".join(restored.chunks)
        assert (
            text.count(b"\n") == len(restored.first_lines)
            if restored.forms
            else text == data[:size]
        )
