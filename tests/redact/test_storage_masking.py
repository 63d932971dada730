import pytest
from pydantic import Field

from vtrace.model.base import Model
from vtrace.model.fix import Change, Fix
from vtrace.redact import mask_for_storage, mask_secrets, secret_values


class Holder(Model):
    texts: list[str] = Field(default_factory=list)
    flags: dict[str, str] = Field(default_factory=dict)
    fixes: list[Fix] = Field(default_factory=list)
    secrets: list[str] = Field(default_factory=list, exclude=True)


def test_a_secret_that_the_parser_kept_is_masked_everywhere_and_dropped():
    held = Holder(texts=["refused plum-tree-77 twice"], secrets=["plum-tree-77"])
    masked = mask_for_storage(held)
    assert masked.texts == ["refused REDACTED_SECRET_1 twice"]
    assert masked.secrets == []
    assert held.texts == ["refused plum-tree-77 twice"]


def test_a_value_is_masked_by_the_name_that_it_is_held_under():
    change = Change(kind="env", name="HF_TOKEN", action="set", old="ab1", new="$HF_TOKEN")
    held = Holder(
        flags={"--api-key": "plum-tree-77", "--max-num-batched-tokens": "8192"},
        fixes=[Fix(summary="Not plum-tree-77", changes=[change])],
    )
    masked = mask_for_storage(held)
    assert masked.flags == {"--api-key": "REDACTED_SECRET_1", "--max-num-batched-tokens": "8192"}
    assert masked.fixes[0].summary == "Not REDACTED_SECRET_1"
    assert masked.fixes[0].changes[0].old == "REDACTED_SECRET_2"
    assert masked.fixes[0].changes[0].new == "$HF_TOKEN"


def test_a_prompt_that_is_cut_ends_with_its_own_string():
    masked = mask_for_storage(Holder(texts=["prompt: 'my diagnosis is", "ValueError: too long"]))
    assert masked.texts == ["prompt: 'REDACTED_PROMPT", "ValueError: too long"]


@pytest.mark.parametrize(
    "line",
    [
        "non-default args: {'api_key': ['plum-tree-77'], 'port': 8001}",
        "Namespace(host=None, api_key='plum-tree-77', lora_modules=None)",
        "vllm serve m --api-key plum-tree-77 --port 8001",
        "export HF_TOKEN=plum-tree-77",
        """'extra_config': '{"s3": {"secret_access_key": "plum-tree-77"}}'""",
        "redis://default:plum-tree-77@cache:6379/0",
    ],
)
def test_masking_is_exact_and_can_be_repeated(line):
    assert secret_values(line) == ["plum-tree-77"]
    masked = mask_secrets(line)
    assert masked == line.replace("plum-tree-77", "REDACTED_SECRET_1")
    assert mask_secrets(masked) == masked
