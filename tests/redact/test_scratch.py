import os
from pathlib import Path

from support import invoke
from vtrace.app.history.browsing import dossier
from vtrace.redact.scratch import with_names, without_names
from vtrace.redact.sharing import sharing_redactor


def test_the_store_keeps_no_scratch_name_but_still_finds_the_folder(tmp_path):
    folder = tmp_path / "scratch" / "zebra"
    folder.mkdir(parents=True)
    log = folder / "a.log"
    log.write_text(f"+ vllm serve {folder}/m-7b\nOSError: [Errno 98] Address already in use\n")

    invoke("diagnose", log)
    invoke("diagnose", log)

    assert b"zebra" not in Path(os.environ["VTRACE_DB"]).read_bytes()
    found = dossier("i1", None, occurrences=5)
    assert found.excerpt.path == str(log)
    assert len(found.occurrences) == 1
    assert f"{folder}/m-7b" in found.incident.fixes[0].command
    assert "zebra" not in invoke("report", "i1").output


def test_names_stay_apart_and_a_missing_folder_stays_masked():
    first, second = (without_names(f"/none/scratch/{name}/a.log") for name in ("zebra", "otter"))

    assert first != second
    assert with_names(first) == without_names(first) == first


def test_a_key_whose_pieces_each_got_a_timestamp():
    line = "INFO 03-02 10:00:01 [utils.py:7] non-default args: {'api_key': ['zebra0otter1'], 'port': 80}"
    cut = line.index("0otter")
    text = f"Mar 09 23:58:41 {line[:cut]}\nMar 09 23:58:42 {line[cut:]}\n"

    masked = sharing_redactor().mask(text)

    assert "zebra" not in masked
    assert "otter" not in masked


def test_the_user_in_a_cache_folder_that_is_named_without_its_path():
    assert "zebra" not in sharing_redactor().mask("the message has `torchinductor_zebra`")
