"""The classes, type aliases and constants of one vLLM release, read with `ast`."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

UNKNOWN: Any = object()
_DEFINING_FILES = (
    "config.py",
    "config/*.py",
    "engine/arg_utils.py",
    "entrypoints/**/cli_args.py",
    "model_executor/layers/quantization/__init__.py",
    "model_executor/model_loader/__init__.py",
    "attention/backends/registry.py",
    "v1/attention/backends/**/registry.py",
)
_FIELD_MAKERS = ("field", "Field")
_EMPTY = {"list": [], "set": [], "tuple": [], "dict": {}}


def keyword(call: ast.Call, name: str) -> ast.expr | None:
    return next((k.value for k in call.keywords if k.arg == name), None)


def name_of(node: ast.AST | None) -> str:
    """The last part of a name, such as `loads` in `json.loads`."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def calls(tree: ast.AST, function: str) -> Iterator[ast.Call]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Call) and name_of(node.func) == function:
            yield node


def assignments(body: list[ast.stmt]) -> dict[str, ast.expr]:
    found = {}
    for node in body:
        if isinstance(node, ast.Assign):
            found[name_of(node.targets[0])] = node.value
        elif isinstance(node, ast.AnnAssign) and node.value:
            found[name_of(node.target)] = node.value
    return found


def entries(table: ast.expr | None) -> dict[str, ast.expr]:
    """Of `{"a": 1}` or `dict(a=1)`."""
    if isinstance(table, ast.Call):
        return {k.arg: k.value for k in table.keywords if k.arg}
    pairs = zip(table.keys, table.values, strict=True) if isinstance(table, ast.Dict) else ()
    return {key.value: value for key, value in pairs if isinstance(key, ast.Constant)}


@lru_cache(maxsize=400)
def _parsed(text: str) -> ast.Module:
    return ast.parse(text)


@dataclass
class Hint:
    """What a type annotation allows."""

    types: set[str] = field(default_factory=set)
    literals: list[Any] = field(default_factory=list)
    # The annotation of a list's items.
    item: ast.expr | None = None
    nullable: bool = False
    is_validated: bool = True


class Source:
    def __init__(self, package: Path) -> None:
        self._package = package
        self._texts: dict[str, list[str]] = {}
        self._fields: dict[str, dict[str, ast.AnnAssign]] = {}

    def texts(self, *patterns: str) -> Iterator[str]:
        for pattern in patterns:
            if pattern not in self._texts:
                paths = sorted(self._package.glob(pattern))
                self._texts[pattern] = [path.read_text("utf-8") for path in paths]
            yield from self._texts[pattern]

    def modules(self, *patterns: str, holding: str = "") -> Iterator[ast.Module]:
        return (_parsed(text) for text in self.texts(*patterns) if holding in text)

    def constant(self, name: str, *patterns: str) -> ast.expr | None:
        found = (assignments(module.body).get(name) for module in self.modules(*patterns))
        return next(filter(None, found), None)

    @cached_property
    def _statements(self) -> list[ast.stmt]:
        return [node for module in self.modules(*_DEFINING_FILES) for node in module.body]

    @cached_property
    def classes(self) -> dict[str, ast.ClassDef]:
        return {node.name: node for node in self._statements if isinstance(node, ast.ClassDef)}

    @cached_property
    def has_pydantic_configs(self) -> bool:
        texts = self.texts("config.py", "config/*.py")
        return any("from pydantic.dataclasses import dataclass" in text for text in texts)

    @cached_property
    def _constants(self) -> dict[str, ast.expr]:
        return assignments(self._statements)

    def fields(self, class_name: str) -> dict[str, ast.AnnAssign]:
        if class_name not in self._fields and class_name in self.classes:
            self._fields[class_name] = self._read_fields(self.classes[class_name])
        return self._fields.get(class_name, {})

    def _read_fields(self, definition: ast.ClassDef) -> dict[str, ast.AnnAssign]:
        fields = {}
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
                member = self.fields(owner).get(name)
                return self.value(member.value) if member else UNKNOWN
            case ast.Call(func=maker) if name_of(maker) in _FIELD_MAKERS:
                return self._field_default(node)
            case ast.Call(func=ast.Name(id="get_args"), args=[alias]):
                return self.hint(alias).literals or UNKNOWN
        try:
            value = ast.literal_eval(node)
        except (ValueError, TypeError):
            return UNKNOWN
        return list(value) if isinstance(value, tuple | set) else value

    def _field_default(self, call: ast.Call) -> Any:
        factory = keyword(call, "default_factory")
        if isinstance(factory, ast.Lambda):
            return self.value(factory.body)
        if factory:
            return _EMPTY.get(name_of(factory), UNKNOWN)
        return self.value(keyword(call, "default") or next(iter(call.args), None))

    def hint(self, node: ast.expr | None, hint: Hint | None = None) -> Hint:
        hint = hint or Hint()
        match node:
            case ast.Constant(value=None):
                hint.nullable = True
            case ast.Constant(value=str(text)):
                self.hint(ast.parse(text.strip(), mode="eval").body, hint)
            case ast.Name(id=name) if name in self._constants:
                self.hint(self._constants[name], hint)
            case ast.Name(id=name) if literal := self._imported_literal(name):
                self.hint(literal, hint)
            case ast.Name(id=name) if self._is_dict_subclass(name):
                hint.types.add("dict")
            case ast.BinOp(left=left, right=right):
                self.hint(right, self.hint(left, hint))
            case ast.Subscript(value=outer, slice=inner):
                self._add_generic(name_of(outer), getattr(inner, "elts", [inner]), hint)
            case _:
                hint.types.add(name_of(node))
        return hint

    def _is_dict_subclass(self, name: str) -> bool:
        bases = self.classes[name].bases if name in self.classes else ()
        return any(name_of(getattr(base, "value", base)) == "dict" for base in bases)

    def _imported_literal(self, name: str) -> ast.expr | None:
        path = self._imports.get(name)
        files = (f"{path}.py", f"{path}/__init__.py") if path else ()
        found = (assignments(m.body).get(name) for m in self.modules(*files, holding=f"{name} = L"))
        return next(filter(None, found), None)

    @cached_property
    def _imports(self) -> dict[str, str]:
        """The module in vLLM that each imported name comes from, as a path."""
        return {
            alias.name: node.module.removeprefix("vllm.").replace(".", "/")
            for node in self._statements
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("vllm.")
            for alias in node.names
        }

    def _add_generic(self, outer: str, items: list[ast.expr], hint: Hint) -> None:
        if outer not in ("Literal", "Optional", "Union", "SkipValidation", "Annotated"):
            hint.types.add(outer.lower())
            hint.item = items[0]
            return
        hint.nullable |= outer == "Optional"
        hint.is_validated &= outer != "SkipValidation"
        for item in items[:1] if outer == "Annotated" else items:
            if outer == "Literal" and isinstance(item, ast.Constant):
                hint.literals.append(item.value)
            else:
                self.hint(item, hint)

    def members(self, class_name: str) -> dict[str, Any]:
        """An enum's names and values. Empty for any other class."""
        definition = self.classes.get(class_name)
        if not definition or not any(name_of(base).endswith("Enum") for base in definition.bases):
            return {}
        return {name: self.value(value) for name, value in assignments(definition.body).items()}
