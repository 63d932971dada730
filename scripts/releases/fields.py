"""What a field of a config class accepts, as pydantic checks it."""

import ast
import re
from typing import Any

from scripts.releases.source import UNKNOWN, Hint, Source, keyword, name_of

Spec = dict[str, Any]
BOUNDS = ("ge", "gt", "le", "lt")
_TYPES = {"int": "int", "float": "float", "str": "str", "bool": "bool", "dict": "dict"}
_TYPES |= dict.fromkeys(("list", "tuple", "set"), "list")
_DEPRECATED = re.compile(
    r"\s*(?:\[DEPRECATED\]|DEPRECATED\b|Deprecated(?:[:.]| and ))"
    r"|.*\bThis (?:parameter|option|argument|flag|field) is deprecated|.*\n\s*Deprecated: ",
    re.S,
)
_DEPRECATED_VALUE = re.compile(r'- "(\w+)"(?:(?!- ").)*?\(deprecated; use "(\w+)"\)', re.S)
_MAX_NESTING = 3


def default_of(value: Any) -> Spec:
    return {} if value is UNKNOWN else {"default": value}


def deprecation(text: str) -> Spec:
    spec: Spec = {"deprecated": True} if _DEPRECATED.match(text) else {}
    values = dict(_DEPRECATED_VALUE.findall(text))
    return spec | {"deprecated_values": values} if values else spec


def config_class(source: Source, hint: Hint) -> str:
    return next((name for name in sorted(hint.types) if source.fields(name)), "")


def is_closed(source: Source, class_name: str) -> bool:
    """Whether the class refuses a field that it does not know."""
    decorators = " ".join(ast.unparse(d) for d in source.classes[class_name].decorator_list)
    if "extra=" in decorators:
        return "extra='forbid'" in decorators
    forbids = any('extra="forbid"' in text for text in source.texts("config/utils.py"))
    return forbids and decorators.startswith("config")


def nested_fields(source: Source, class_name: str, path: str) -> dict[str, Spec]:
    """Each field under its dotted name, such as `--compilation-config.mode`."""
    found: dict[str, Spec] = {}
    if path.count(".") >= _MAX_NESTING:
        return found
    for name, field in source.fields(class_name).items():
        is_call = isinstance(field.value, ast.Call)
        if is_call and source.value(keyword(field.value, "init")) is False:
            found[f"{path}.{name}"] = {"internal": True}
            continue
        spec = found[f"{path}.{name}"] = field_spec(source, class_name, name)
        if _is_required(field.value):
            spec["required"] = True
        if inner := config_class(source, source.hint(field.annotation)):
            spec |= {"closed": True} if is_closed(source, inner) else {}
            found |= nested_fields(source, inner, f"{path}.{name}")
    return found


def _is_required(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Call) and name_of(value.func) in ("field", "Field"):
        return not (value.args or keyword(value, "default") or keyword(value, "default_factory"))
    return value is None


def field_spec(source: Source, class_name: str, name: str) -> Spec:
    field = source.fields(class_name)[name]
    hint = source.hint(field.annotation)
    spec = default_of(source.value(field.value)) | deprecation(_docstring(source, class_name, name))
    if not (hint.is_validated and _uses_pydantic(source, class_name)):
        return spec | ({"suggested": texts_of(hint.literals)} if hint.literals else {})
    early = _validators(source, class_name, name, "before")
    spec |= _choices(source, hint, early) | _bounds(source, field)
    kinds = {_TYPES.get(kind, "dict" if source.fields(kind) else None) for kind in hint.types}
    if len(kinds) == 1 and None not in kinds and not hint.literals and not early:
        spec["type"] = kinds.pop()
    if hint.nullable or _validators(source, class_name, name, "wrap"):
        spec["nullable"] = True
    return spec


def texts_of(values: list[Any]) -> list[str]:
    return sorted({str(value) for value in values if value is not None})


def _choices(source: Source, hint: Hint, early: str) -> Spec:
    """`early` is the code that may rewrite the value before its type is checked."""
    values = list(hint.literals)
    enums = {name: members for name in hint.types if (members := source.members(name))}
    for members in enums.values():
        if early:
            values += [*members, *(value for value in members.values() if type(value) is int)]
            values += re.findall(r"== '(\w+)'", early)
        else:
            values += [value for value in members.values() if type(value) in (int, str)]
    if not values:
        return {}
    ignores_case = ".lower()" in early or ".upper()" in early
    if hint.types - set(enums) or (early and not ignores_case):
        return {"suggested": texts_of(values)}
    return {"choices": texts_of(values)} | ({"ignores_case": True} if ignores_case else {})


def _bounds(source: Source, field: ast.AnnAssign) -> Spec:
    makers = (n for n in ast.walk(field) if isinstance(n, ast.Call) and name_of(n.func) == "Field")
    limits = {name: source.value(keyword(call, name)) for call in makers for name in BOUNDS}
    return {name: limit for name, limit in limits.items() if isinstance(limit, int | float)}


def _uses_pydantic(source: Source, class_name: str) -> bool:
    is_config = any("config" in ast.unparse(d) for d in source.classes[class_name].decorator_list)
    return is_config and source.has_pydantic_configs


def _validators(source: Source, class_name: str, name: str, mode: str) -> str:
    return "\n".join(
        ast.unparse(method)
        for method in source.classes[class_name].body
        for call in getattr(method, "decorator_list", ())
        if isinstance(call, ast.Call)
        and name_of(call.func) == "field_validator"
        and source.value(keyword(call, "mode")) == mode
        and {name, "*"} & {source.value(argument) for argument in call.args}
    )


def _docstring(source: Source, class_name: str, name: str) -> str:
    body, field = source.classes[class_name].body, source.fields(class_name)[name]
    match body[body.index(field) + 1 :] if field in body else []:
        case [ast.Expr(value=ast.Constant(value=str(text))), *_]:
            return text
    return ""
