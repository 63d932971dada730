import tomllib

import pytest

from vtrace.library.features import Feature, features, is_at
from vtrace.library.folders import builtin_folder
from vtrace.library.library import builtin_library
from vtrace.upstream.table import lifetime

FILES = sorted(builtin_folder("features").glob("*.toml"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_feature_is_valid_and_names_real_settings(path):
    feature = Feature.model_validate({"id": path.stem} | tomllib.loads(path.read_text()))
    signs = [*feature.on, *feature.off]
    changed = [change.flag or change.env for fix in feature.fix for _, change in fix.changes]

    assert feature.paths or feature.shared_paths or feature.words
    assert [
        name for name in (*changed, *(s.setting for s in signs)) if name and not lifetime(name)
    ] == []
    assert {sign.line.literal for sign in signs if sign.line} <= set(builtin_library().literals)


def test_every_file_is_loaded():
    assert [feature.id for feature in features()] == [path.stem for path in FILES]


def test_a_place_is_a_start_of_a_path_and_a_function():
    assert is_at("vllm/lora/", "vllm/lora/ops/a.py", "shrink")
    assert is_at("vllm/*:*draft*", "vllm/v1/runner.py", "propose_draft_tokens")
    assert not is_at("vllm/*:*draft*", "vllm/v1/draft.py", "run")
    assert not is_at("aiter/", "vllm/aiter/a.py", "run")
