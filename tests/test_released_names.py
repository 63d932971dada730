"""Programs depend on the released names. Add to released_names.json at a release; never remove."""

import inspect
import json
from pathlib import Path

import click
import pytest

import vtrace
from vtrace.app.share.collect import Bundle
from vtrace.app.share.report import Report
from vtrace.cli.main import cli
from vtrace.library.library import builtin_library
from vtrace.model.history import Comparison, RunEntry

RELEASED = json.loads(Path(__file__).with_name("released_names.json").read_text(encoding="utf-8"))


def commands(command=cli, path="vtrace"):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option):
            for flag in parameter.opts + parameter.secondary_opts:
                yield f"{path} {flag}"
                yield from (f"{path} {flag}={c}" for c in getattr(parameter.type, "choices", ()))
            if parameter.envvar:
                yield f"{path} ${parameter.envvar}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{path} {name}")


def python():
    for name in vtrace.__all__:
        yield name
        if inspect.isfunction(value := getattr(vtrace, name)):
            for parameter in inspect.signature(value).parameters.values():
                yield f"{name}({parameter.name}: {parameter.kind.description})"
    yield from (f"Diagnosis.{n}()" for n in dir(vtrace.Diagnosis) if n == "fails_on")
    yield from (f"Incident.{n}()" for n in dir(vtrace.Incident) if n == "is_at_least")


def json_fields():
    """Each field by its place in a document, so that its type may be renamed, and its values."""
    documents = {"diagnose": vtrace.Diagnosis, "diff": Comparison, "list --runs": RunEntry}
    for name, model in (documents | {"report": Report, "collect": Bundle}).items():
        schema = model.model_json_schema(mode="serialization")
        yield from set(fields_of(schema, schema.get("$defs", {}), f"{name}: ", set()))


def fields_of(node, definitions, path, above):
    if (name := node.get("$ref", "").rpartition("/")[2]) and name not in above:
        yield from fields_of(definitions[name], definitions, path, above | {name})
    yield from (f"{path}={value}" for value in node.get("enum", ()))
    for inner in (*node.get("anyOf", ()), node.get("items"), node.get("additionalProperties")):
        if isinstance(inner, dict):
            yield from fields_of(inner, definitions, path, above)
    for field, inner in node.get("properties", {}).items():
        yield f"{path}.{field}"
        yield from fields_of(inner, definitions, f"{path}.{field}", above)


def signatures():
    for signature in builtin_library():
        yield from (signature.id, *signature.aliases)


@pytest.mark.parametrize("names", [commands, python, json_fields, signatures])
def test_no_released_name_is_missing(names):
    assert sorted(set(RELEASED[names.__name__]) - set(names())) == []
