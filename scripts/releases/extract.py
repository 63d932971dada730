"""What one release accepts: flags, the fields of its JSON flags, variables and parsers."""

import ast
from collections.abc import Iterator
from typing import Any

from scripts.releases.source import UNKNOWN, Source, keyword, name_of

Spec = dict[str, Any]
_SERVER_FILES = ("entrypoints/**/cli_args.py", "entrypoints/cli/serve.py")
_KIND_BY_ACTION = {
    "store_true": "switch",
    "store_false": "switch",
    "BooleanOptionalAction": "toggle",
    "StoreBoolean": "boolean",
    "append": "repeated",
}
_JSON_LISTS = ("--allowed-origins", "--allowed-methods", "--allowed-headers")
_MAX_NESTING = 3


def extract(source: Source) -> dict[str, dict[str, Any]]:
    flags = dict(_added_flags(source, "engine/arg_utils.py"))
    server = dict(_added_flags(source, *_SERVER_FILES)) | dict(_frontend_flags(source))
    flags |= {name: spec | {"server": True} for name, spec in server.items() if name not in flags}
    fields = {}
    for flag, spec in flags.items():
        fields |= _config_defaults(source, spec.pop("class", ""), flag)
    return {
        "flags": flags,
        "fields": fields,
        "variables": dict.fromkeys(_variables(source), True),
        "tool_parsers": dict.fromkeys(_parsers(source, "**/tool_parsers/*.py"), True),
        "reasoning_parsers": dict.fromkeys(
            _parsers(source, "reasoning/*.py", "**/reasoning_parsers/*.py"), True
        ),
    }


def _calls(module: ast.Module, function: str) -> Iterator[ast.Call]:
    for node in ast.walk(module):
        if isinstance(node, ast.Call) and name_of(node.func) == function:
            yield node


def _added_flags(source: Source, *patterns: str) -> Iterator[tuple[str, Spec]]:
    for module in source.modules(*patterns):
        owners = {
            name_of(node.targets[0]): name_of(node.value.args[0])
            for node in ast.walk(module)
            if isinstance(node, ast.Assign)
            and isinstance(node.value, ast.Call)
            and name_of(node.value.func) == "get_kwargs"
        }
        for call in _calls(module, "add_argument"):
            names = [a.value for a in call.args if isinstance(a, ast.Constant)]
            flag = next((name for name in names if name.startswith("--")), None)
            if flag is None:
                continue
            spec = _spread_spec(source, call, owners) | _written_spec(source, call)
            if aliases := [name for name in names if name != flag]:
                spec["aliases"] = aliases
            yield flag.replace("_", "-"), spec


def _spread_spec(source: Source, call: ast.Call, owners: dict[str, str]) -> Spec:
    """From `**model_kwargs["dtype"]`, which stands for a field of a config class."""
    for spread in (k.value for k in call.keywords if k.arg is None):
        for node in ast.walk(spread):
            if isinstance(node, ast.Subscript) and name_of(node.value) in owners:
                field = source.fields(owners[name_of(node.value)]).get(source.value(node.slice))
                spec = _field_spec(source, field) if field else {}
                if isinstance(spread, ast.Dict):
                    spec |= _default(source.value(_entry(spread, "default")))
                return spec
    return {}


def _entry(table: ast.Dict, key: str) -> ast.expr | None:
    pairs = zip(table.keys, table.values, strict=True)
    return next((v for k, v in pairs if isinstance(k, ast.Constant) and k.value == key), None)


def _default(value: Any) -> Spec:
    return {} if value is UNKNOWN else {"default": value}


def _field_spec(source: Source, field: ast.AnnAssign) -> Spec:
    types, literals = source.types(field.annotation)
    spec = _default(source.value(field.value))
    config = next((name for name in sorted(types) if source.fields(name)), None)
    if config:
        return spec | {"kind": "json", "class": config}
    if "bool" in types:
        return spec if "str" in types else spec | {"kind": "toggle"}
    if literals:
        # With another type beside them, the literals are only suggestions.
        return spec if types else spec | {"choices": sorted({str(v) for v in literals})}
    if types & {"list", "tuple", "set"}:
        return spec | {"kind": "many"}
    return spec | {"kind": "json"} if "dict" in types else spec


def _written_spec(source: Source, call: ast.Call) -> Spec:
    spec = _default(source.value(keyword(call, "default")))
    action = keyword(call, "action")
    action_name = getattr(action, "value", None) if isinstance(action, ast.Constant) else None
    if kind := _KIND_BY_ACTION.get(action_name or name_of(action)):
        spec["kind"] = kind
    elif source.value(keyword(call, "nargs")) in ("+", "*"):
        spec["kind"] = "many"
    elif (reader := keyword(call, "type")) is not None:
        text = ast.unparse(reader)
        if "nullable_kvs" in text:
            spec["kind"] = "pairs"
        elif "json" in text or "from_cli" in text:
            spec["kind"] = "json"
    if action_name == "store_true":
        spec.setdefault("default", False)
    if isinstance(choices := source.value(keyword(call, "choices")), list):
        spec["choices"] = sorted(str(choice) for choice in choices if choice is not None)
    return spec


def _frontend_flags(source: Source) -> Iterator[tuple[str, Spec]]:
    for name, field in source.fields("FrontendArgs").items():
        flag, spec = "--" + name.replace("_", "-"), _field_spec(source, field)
        if flag in _JSON_LISTS:
            spec["kind"] = "json"
        elif flag == "--middleware":
            spec["kind"] = "repeated"
        yield flag, spec


def _config_defaults(source: Source, class_name: str, path: str) -> dict[str, Spec]:
    defaults: dict[str, Spec] = {}
    if path.count(".") >= _MAX_NESTING:
        return defaults
    for name, field in source.fields(class_name).items():
        spec = _field_spec(source, field)
        is_call = isinstance(field.value, ast.Call)
        if is_call and source.value(keyword(field.value, "init")) is False:
            defaults[f"{path}.{name}"] = {"internal": True}
            continue
        defaults[f"{path}.{name}"] = _default(spec.get("default", UNKNOWN))
        defaults |= _config_defaults(source, spec.get("class", ""), f"{path}.{name}")
    return defaults


def _table_keys(module: ast.Module, suffix: str) -> Iterator[str]:
    for node in module.body:
        target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
        if name_of(target).endswith(suffix) and isinstance(node.value, ast.Dict):
            yield from (key.value for key in node.value.keys if isinstance(key, ast.Constant))


def _variables(source: Source) -> Iterator[str]:
    for module in source.modules("envs.py"):
        yield from _table_keys(module, "environment_variables")


def _parsers(source: Source, *patterns: str) -> Iterator[str]:
    for module in source.modules(*patterns):
        yield from _table_keys(module, "_PARSERS_TO_REGISTER")
        for call in _calls(module, "register_module"):
            names = source.value(next(iter(call.args), None) or keyword(call, "name"))
            if names is not UNKNOWN:
                yield from [names] if isinstance(names, str) else names
