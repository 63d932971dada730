import pytest

from vtrace.app.authoring.examples import problems_with
from vtrace.library.folders import builtin_folder
from vtrace.library.library import builtin_library
from vtrace.library.loading import load_signature

FILES = sorted(builtin_folder().rglob("*.toml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_signature_holds_against_the_whole_library(path):
    signature = load_signature(path)

    assert path.stem == signature.id
    assert path.parent.name in (signature.category, signature.role)
    assert signature.sources
    assert list(problems_with(signature, builtin_library())) == []


def test_no_two_files_share_an_id():
    assert len({path.stem for path in FILES}) == len(FILES)
