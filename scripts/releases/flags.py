"""The flags of `vllm serve` in one release, as argparse reads them, and their JSON fields."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass

from scripts.releases.fields import (
    BOUNDS,
    Spec,
    config_class,
    default_of,
    deprecation,
    field_spec,
    is_closed,
    nested_fields,
    texts_of,
)
from scripts.releases.source import Hint, Source, calls, entries, keyword, name_of

_ENGINE_FILE = "engine/arg_utils.py"
_SERVER_FILES = ("entrypoints/**/cli_args.py", "entrypoints/cli/serve.py")
_KIND_BY_ACTION = {
    "store_true": "switch",
    "store_false": "switch",
    "BooleanOptionalAction": "toggle",
    "StoreBoolean": "boolean",
    "append": "repeated",
}
_TYPE_BY_READER = {
    "int": "int",
    "float": "float",
    "str": "str",
    "nullable_str": "str",
    "human_readable_int": "size",
    "human_readable_int_or_auto": "size_or_auto",
}
_FROM_THE_FIELD = ("default", "deprecated", "deprecated_values", *BOUNDS)
_DEPRECATED_VALUE = re.compile(r"(--[\w-]+) (\w+) is deprecated.*?use \1 (\w+)", re.S)


@dataclass
class Flags:
    specs: dict[str, Spec]
    fields: dict[str, Spec]
    # The flag that sets each `Class.field`.
    by_field: dict[str, str]


def read_flags(source: Source) -> Flags:
    specs = dict(_added_flags(source, _ENGINE_FILE))
    server = dict(_added_flags(source, *_SERVER_FILES)) | dict(_frontend_flags(source))
    specs |= {name: spec | {"server": True} for name, spec in server.items() if name not in specs}
    flags = Flags(specs, {}, {})
    for flag, spec in specs.items():
        if field := spec.pop("field", None):
            flags.by_field.setdefault(field, flag)
        if class_name := spec.pop("class", None):
            spec |= {"closed": True} if is_closed(source, class_name) else {}
            flags.fields |= nested_fields(source, class_name, flag)
            for name in source.fields(class_name):
                flags.by_field.setdefault(f"{class_name}.{name}", f"{flag}.{name}")
    for text in source.texts("model_executor/model_loader/weight_utils.py", _ENGINE_FILE):
        for flag, old, new in _DEPRECATED_VALUE.findall(text):
            specs[flag].setdefault("deprecated_values", {})[old] = new
    return flags


def _added_flags(source: Source, *patterns: str) -> Iterator[tuple[str, Spec]]:
    for module in source.modules(*patterns):
        reader = _ParserCode(source, module)
        for call in calls(module, "add_argument"):
            names = [a.value for a in call.args if isinstance(a, ast.Constant)]
            flag = next((name for name in names if name.startswith("--")), None)
            if flag is None:
                continue
            spec = reader.spread_spec(call)
            _apply_options(source, spec, {k.arg: k.value for k in call.keywords if k.arg})
            if aliases := [name for name in names if name != flag]:
                spec["aliases"] = aliases
            yield flag.replace("_", "-"), spec
        yield from _looped_flags(source, module)


def _looped_flags(source: Source, module: ast.Module) -> Iterator[tuple[str, Spec]]:
    """From `for flag, type in [("--a", str), ...]: group.add_argument(flag, ...)`."""
    for loop in ast.walk(module):
        if isinstance(loop, ast.For) and (call := next(calls(loop, "add_argument"), None)):
            is_deprecated = source.value(keyword(call, "deprecated")) is True
            for row in getattr(loop.iter, "elts", ()):
                flag = source.value(getattr(row, "elts", [row])[0])
                if isinstance(flag, str) and flag.startswith("--"):
                    yield flag, {"deprecated": True} if is_deprecated else {}


def _frontend_flags(source: Source) -> Iterator[tuple[str, Spec]]:
    readers = [_ParserCode(source, module) for module in source.modules(_SERVER_FILES[0])]
    for name in source.fields("FrontendArgs"):
        spec = _generated_spec(source, "FrontendArgs", name)
        for reader in readers:
            reader.apply_changes(spec, name)
        yield "--" + name.replace("_", "-"), spec


class _ParserCode:
    """A module that builds argparse's options from config classes, and then changes some."""

    def __init__(self, source: Source, module: ast.Module) -> None:
        self._source = source
        self._classes: dict[str, str] = {}
        self._aliases: dict[str, ast.Subscript] = {}
        self._changes: dict[str, dict[str, ast.expr | None]] = {}
        self._removed_choices: dict[str, list[str]] = {}
        for node in ast.walk(module):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)], value=ast.Subscript() as value):
                    self._aliases[name] = value
                case ast.Assign(targets=[target], value=ast.Call(args=[owner], func=function)) if (
                    name_of(function) == "get_kwargs"
                ):
                    self._classes[name_of(target)] = name_of(owner)
        for node in ast.walk(module):
            self._note_change(node)

    def spread_spec(self, call: ast.Call) -> Spec:
        """From `**model_kwargs["dtype"]`, which stands for a field of a config class."""
        for spread in (k.value for k in call.keywords if k.arg is None):
            for node in ast.walk(self._aliases.get(name_of(spread), spread)):
                holder = getattr(node, "value", None)
                owner = self._classes.get(name_of(holder)) or _class_given_to_get_kwargs(holder)
                name = self._field_of(node)
                if name in self._source.fields(owner):
                    spec = _generated_spec(self._source, owner, name)
                    self.apply_changes(spec, name)
                    _apply_options(self._source, spec, entries(spread))
                    return spec
        return {}

    def apply_changes(self, spec: Spec, field: str) -> None:
        _apply_options(self._source, spec, self._changes.get(field, {}))
        if removed := self._removed_choices.get(field):
            spec["choices"] = [choice for choice in spec["choices"] if choice not in removed]

    def _field_of(self, node: ast.AST) -> str:
        match self._aliases.get(node.id, node) if isinstance(node, ast.Name) else node:
            case ast.Subscript(value=owner, slice=ast.Constant(value=str(name))):
                is_options = name_of(getattr(owner, "func", owner)).endswith("_kwargs")
                return name if is_options else ""
        return ""

    def _note_change(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=[ast.Subscript(value=options, slice=key)], value=new):
                pass
            case (
                ast.Delete(targets=[ast.Subscript(value=options, slice=key)])
                | ast.Call(func=ast.Attribute(attr="pop", value=options), args=[key, *_])
            ):
                new = None
            case ast.Call(
                func=ast.Attribute(attr="remove", value=ast.Subscript(value=options)), args=[choice]
            ):
                removed = self._removed_choices.setdefault(self._field_of(options), [])
                removed.append(self._source.value(choice))
                return
            case _:
                return
        if isinstance(key, ast.Constant) and (field := self._field_of(options)):
            self._changes.setdefault(field, {})[key.value] = new


def _class_given_to_get_kwargs(node: ast.AST | None) -> str:
    is_call = isinstance(node, ast.Call) and name_of(node.func) == "get_kwargs"
    return name_of(node.args[0]) if is_call else ""


def _generated_spec(source: Source, class_name: str, name: str) -> Spec:
    """What vLLM's `get_kwargs` makes of a field."""
    hint = source.hint(source.fields(class_name)[name].annotation)
    checked = field_spec(source, class_name, name)
    spec = {key: checked[key] for key in _FROM_THE_FIELD if key in checked}
    spec["field"] = f"{class_name}.{name}"
    if inner := config_class(source, hint):
        spec |= {"kind": "json", "type": "json", "class": inner}
    elif "bool" in hint.types:
        return spec | ({"nargs": "?"} if "str" in hint.types else {"kind": "toggle"})
    elif hint.literals:
        spec |= _literal_spec(hint)
    elif hint.types & {"list", "tuple", "set"}:
        item = source.hint(hint.item)
        spec |= {"kind": "many", "nargs": "+"}
        spec |= _literal_spec(item) if item.literals else _plain_type(item)
    elif "dict" in hint.types:
        spec |= {"kind": "json"} | ({"type": "json"} if len(hint.types) == 1 else {})
    else:
        spec |= _plain_type(hint) | _size_type(source, name)
        # argparse takes any text for an enum, which the config class then checks.
        spec |= {key: checked[key] for key in ("choices", "ignores_case") if key in checked}
    return spec | {"nullable": True} if hint.nullable else spec


def _literal_spec(hint: Hint) -> Spec:
    # With another type beside them, the literals are only suggestions. No text is a torch.dtype.
    key = "suggested" if hint.types - {"dtype"} else "choices"
    return {key: texts_of(hint.literals), "type": type(hint.literals[0]).__name__}


def _plain_type(hint: Hint) -> Spec:
    if "str" in hint.types and len(hint.types) > 1:
        return {}
    return next(({"type": name} for name in ("int", "float", "str") if name in hint.types), {})


def _size_type(source: Source, name: str) -> Spec:
    """The fields that take `32k` are named in the code that makes the options."""
    for module in source.modules(_ENGINE_FILE):
        for function in module.body:
            if getattr(function, "name", "") in ("_compute_kwargs", "get_kwargs"):
                nodes = list(ast.walk(function))
                if any(isinstance(n, ast.Constant) and n.value == name for n in nodes):
                    takes_auto = any(name_of(n) == "human_readable_int_or_auto" for n in nodes)
                    is_auto = takes_auto and name == "max_model_len"
                    return {"type": "size_or_auto" if is_auto else "size"}
    return {}


def _apply_options(source: Source, spec: Spec, options: dict[str, ast.expr | None]) -> None:
    """Options of `add_argument`. None stands for one that was deleted."""
    spec |= default_of(source.value(options.get("default")))
    if reader := options.get("type"):
        _apply_reader(spec, reader)
    if "nargs" in options:
        spec.pop("nargs", None)
        if isinstance(count := source.value(options["nargs"]), str | int):
            spec["nargs"] = count
        if count in ("+", "*"):
            spec["kind"] = "many"
        elif spec.get("kind") == "many":
            del spec["kind"]
    action = options.get("action")
    action_name = action.value if isinstance(action, ast.Constant) else name_of(action)
    if kind := _KIND_BY_ACTION.get(action_name):
        spec["kind"] = kind
    if action_name == "store_true":
        spec.setdefault("default", False)
    if "choices" in options:
        spec.pop("choices", None)
        if isinstance(choices := source.value(options["choices"]), list):
            spec["choices"] = texts_of(choices)
    if isinstance(text := source.value(options.get("help")), str):
        spec |= deprecation(text)
    if source.value(options.get("deprecated")) is True:
        spec["deprecated"] = True


def _apply_reader(spec: Spec, reader: ast.expr) -> None:
    text = ast.unparse(reader)
    inner = text.removeprefix("optional_type(").removesuffix(")")
    spec.pop("type", None)
    spec.pop("nullable", None)
    if text.startswith(("optional_", "nullable_")):
        spec["nullable"] = True
    if "nullable_kvs" in text:
        spec["kind"] = "pairs"
    elif "json" in text or "from_cli" in text:
        spec |= {"kind": "json"} | ({"type": "json"} if inner == "json.loads" else {})
    elif inner in _TYPE_BY_READER:
        spec["type"] = _TYPE_BY_READER[inner]
    elif ".lower()" in text or ".upper()" in text:
        spec |= {"type": "str", "ignores_case": True}
