import json
import zipfile

import pytest
from scripts.check_upstream import __main__ as command

from vtrace.upstream.sections import DATA

VERSIONS = list(json.loads((DATA / "releases.json").read_bytes()).values())
LITERALS = {"vllm": {"ValueError: too many blocks": {"blocks"}}, "torch": {"no device": {"device"}}}
SOURCE = '''
class Cache:
    def check(self, count):
        """Checks the count."""
        if count > 8:
            raise ValueError("too many "
                             f"blocks: {count}")
'''


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the command with this source as the newest release, and gives its status and text."""
    monkeypatch.setattr(command, "literals_by_package", lambda _: LITERALS)
    monkeypatch.setattr(command, "REVIEWED", tmp_path / "reviewed.json")
    command.REVIEWED.write_text("{}")
    for version in VERSIONS:
        (tmp_path / version / "vllm").mkdir(parents=True)

    def run(source, *words):
        (tmp_path / VERSIONS[-1] / "vllm/cache.py").write_text(source)
        return command.main([str(tmp_path), *map(str, words)]), capsys.readouterr().out

    return run


def wheel(folder, version, content):
    path = folder / f"torch-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("torch/lib/libtorch.so", content)
    return path


@pytest.mark.parametrize(
    ("old", "new", "finding"),
    [
        ("count > 8", "count > 9", "changed in vllm/cache.py:Cache.check"),
        ("too many", "too few", "lost"),
    ],
)
def test_a_change_fails_until_it_is_accepted(check, old, new, finding):
    check(SOURCE, "--accept")
    status, text = check(SOURCE.replace(old, new))

    assert status == 1
    assert f"blocks: 'ValueError: too many blocks': {finding}" in text
    check(SOURCE.replace(old, new), "--accept")
    assert check(SOURCE.replace(old, new))[0] == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [("Checks the", "Tests the"), ("if count", "# Why.\n        if  count"), ("Cache", "Pool")],
)
def test_comments_layout_and_names_need_no_review(check, old, new):
    check(SOURCE, "--accept")

    assert check(SOURCE.replace(old, new))[0] == 0


def test_a_new_literal_must_be_in_some_release(check, tmp_path):
    assert check("")[0] == 1
    (tmp_path / VERSIONS[0] / "vllm/old.py").write_text(SOURCE)
    assert check("")[0] == 0


@pytest.mark.parametrize(("content", "status"), [(b"\0\xffno device\0", 0), (b"\0other\0", 1)])
def test_a_wheel_is_searched_with_its_compiled_libraries(
    check, tmp_path, monkeypatch, content, status
):
    monkeypatch.setattr(command, "allows", lambda *_: True)

    assert check(SOURCE, wheel(tmp_path, "2.0.0", content))[0] == status


def test_a_wheel_outside_the_pin_is_refused(check, tmp_path, capsys):
    with pytest.raises(SystemExit):
        check(SOURCE, wheel(tmp_path, "1.0.0", b""))

    assert "vLLM asks for torch==" in capsys.readouterr().err
