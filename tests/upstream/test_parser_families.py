import pytest

from vtrace.upstream.parser_families import families, family_of, parser_table
from vtrace.upstream.table import latest_release, lifetime


def test_every_registered_parser_has_a_family_or_is_listed_as_having_none():
    release = latest_release()
    registered = {*release.names("tool_parsers"), *release.names("reasoning_parsers")}
    paired = {name for family in families() for name in (*family.tool, *family.reasoning)}
    assert registered - paired == set(parser_table()["without_family"])


@pytest.mark.parametrize("kind", ["tool", "reasoning"])
def test_every_parser_in_the_table_exists_in_some_release(kind):
    rows = (*parser_table()["family"], *parser_table()["needs"])
    assert [
        name for row in rows for name in row.get(kind, ()) if not lifetime(name, f"{kind}_parsers")
    ] == []


@pytest.mark.parametrize(
    ("model", "parser", "template"),
    [
        ("ibm-granite/granite-4.2-8b", "granite_toolcall_parser", None),
        ("ibm-granite/granite-4.0-h-small", "granite4", None),
        ("ibm-granite/granite-3.0-8b-instruct", "granite", "tool_chat_template_granite.jinja"),
        ("deepseek-ai/DeepSeek-V3-0324", "deepseek_v3", "tool_chat_template_deepseekv3.jinja"),
        ("Salesforce/Llama-xLAM-2-8B-fc-r", "xlam", "tool_chat_template_xlam_llama.jinja"),
        ("meituan-longcat/LongCat-Flash-Chat", "longcat", None),
    ],
)
def test_documented_pairs(model, parser, template):
    family = family_of(model)
    assert (family.tool[0], family.template) == (parser, template)
