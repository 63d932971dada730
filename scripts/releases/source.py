"""The classes, type aliases and constants of one vLLM release, read with `ast`."""

import ast
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

UNKNOWN: Any = object()
_DEFINING_FILES = (
    "config.py",
    "config/*.py",
    "engine/arg_utils.py",
    "entrypoints/**/cli_args.py",
    "model_executor/layers/quantization/__init__.py",
)
_FIELD_MAKERS = ("field", "Field")
_EMPTY = {"list": [], "set": [], "tuple": [], "dict": {}}


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((k.value for k in call.keywords if k.arg == name), None)


def name_of(node: ast.AST | None) -> str:
    """The last part of a name, such as `loads` in `json.loads`."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


class Source:
    def __init__(self, package: Path) -> None:
        self._package = package

    def modules(self, *patterns: str) -> Iterator[ast.Module]:
        for pattern in patterns:
            for path in sorted(self._package.glob(pattern)):
                yield ast.parse(path.read_bytes())

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        return [node for module in self.modules(*_DEFINING_FILES) for node in module.body]

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return {node.name: node for node in self._statements if isinstance(node, ast.ClassDef)}

    @cached_property
    def _constants(self) -> dict[str, ast.expr]:
        constants = {}
        for node in self._statements:
            if isinstance(node, ast.Assign):
                constants[name_of(node.targets[0])] = node.value
            elif isinstance(node, ast.AnnAssign) and node.value:
                constants[name_of(node.target)] = node.value
        return constants

    def fields(self, class_name: str) -> dict[str, ast.AnnAssign]:
        if class_name not in self.classes:
            return {}
        definition, fields = self.classes[class_name], {}
        for base in definition.bases:
            fields |= self.fields(name_of(base))
        for node in definition.body:
            if isinstance(node, ast.AnnAssign) and "ClassVar" not in ast.unparse(node.annotation):
                fields[name_of(node.target)] = node
        return fields

    def value(self, node: ast.expr | None) -> Any:
        """A default's value, or UNKNOWN where it takes running the code."""
        match node:
            case None:
                return UNKNOWN
            case ast.Name(id=name) if name in self._constants:
                return self.value(self._constants[name])
            case ast.Attribute(value=ast.Name(id=owner), attr=name):
                field = self.fields(owner).get(name)
                return self.value(field.value) if field else UNKNOWN
            case ast.Call(func=maker) if name_of(maker) in _FIELD_MAKERS:
                return self._field_default(node)
        try:
            value = ast.literal_eval(node)
        except ValueError:
            return UNKNOWN
        return list(value) if isinstance(value, tuple | set) else value

    def _field_default(self, call: ast.Call) -> Any:
        factory = keyword(call, "default_factory")
        if isinstance(factory, ast.Lambda):
            return self.value(factory.body)
        if factory:
            return _EMPTY.get(name_of(factory), UNKNOWN)
        return self.value(keyword(call, "default") or next(iter(call.args), None))

    def types(self, node: ast.expr) -> tuple[set[str], list[Any]]:
        """The names of the types in a union, and the values of its literals."""
        match node:
            case ast.Constant(value=None):
                return set(), []
            case ast.Constant(value=str(text)):
                return self.types(ast.parse(text.strip(), mode="eval").body)
            case ast.Name(id=name) if name in self._constants:
                return self.types(self._constants[name])
            case ast.BinOp(left=left, right=right):
                return self._union([left, right])
            case ast.Subscript(value=outer, slice=inner):
                return self._generic(name_of(outer), getattr(inner, "elts", [inner]))
        return {name_of(node)}, []

    def _generic(self, outer: str, items: list[ast.expr]) -> tuple[set[str], list[Any]]:
        if outer == "Literal":
            names, values = self._union([i for i in items if not isinstance(i, ast.Constant)])
            return names, [i.value for i in items if isinstance(i, ast.Constant)] + values
        if outer in ("Optional", "Union", "SkipValidation"):
            return self._union(items)
        if outer == "Annotated":
            return self.types(items[0])
        return {outer.lower()}, []

    def _union(self, members: list[ast.expr]) -> tuple[set[str], list[Any]]:
        parts = [self.types(member) for member in members]
        return {n for names, _ in parts for n in names}, [v for _, values in parts for v in values]
