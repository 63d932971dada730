"""One pass over one Python file: its functions, log calls, errors and use of variables."""

import ast
import re
import warnings
from typing import Any
from zlib import crc32

_LOG_CALL = re.compile(r"\b(?:\w*logger\.\w+|lgr\.\w+|log_fn|log_func|log)\(")
_VARIABLE = re.compile(r"""envs\.([A-Z][A-Z0-9_]+)|["']([A-Z][A-Z0-9]*_[A-Z0-9_]+)["']""")
_IMPORTED = re.compile(r"from vllm\.envs import (\([^)]*\)|.*)")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[-.\d]*[sdrf]")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Stands in a message for a value that is known only at run time.
HOLE = "\0"


def scan(content: bytes) -> dict[str, Any]:
    text = content.decode(errors="replace")
    walker = _Walker()
    try:
        with warnings.catch_warnings(action="ignore"):
            walker.walk(ast.parse(content).body, "<module>", [])
    except SyntaxError:
        walker.is_parsed = False
    read = {a or b for a, b in _VARIABLE.findall(text)}
    read |= {name for names in _IMPORTED.findall(text) for name in re.findall(r"\w+", names)}
    numbered = enumerate(text.split("\n"), 1)
    return {
        "is_parsed": walker.is_parsed,
        "scopes": walker.scopes,
        "errors": walker.errors,
        "assigned": walker.assigned,
        "read": sorted(read),
        "log_lines": [
            n for n, line in numbered if ("log" in line or "lgr" in line) and _LOG_CALL.search(line)
        ],
    }


class _Walker:
    """Visits statements only, which is several times faster than visiting every node."""

    def __init__(self) -> None:
        self.is_parsed = True
        self.scopes: list[tuple[str, int, int]] = []
        self.errors: list[dict[str, Any]] = []
        self.assigned: list[tuple[str, str]] = []
        self._locals: dict[str, ast.expr] = {}
        # Everything that the current function has assigned to a name.
        self._values: list[ast.expr] = []
        self._owner = ""

    def walk(self, body: list[Any], function: str, tests: list[ast.expr]) -> None:
        for node in body:
            if isinstance(node, _SCOPES):
                self._enter(node)
            elif isinstance(node, ast.If):
                self.walk(node.body, function, [*tests, node.test])
                self.walk(node.orelse, function, [*tests, node.test])
            elif isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
                given = [*node.exc.args, *(k.value for k in node.exc.keywords)]
                self._add_error(next(iter(given), None), function, tests)
            elif isinstance(node, ast.Assert):
                self._add_error(node.msg, function, [*tests, node.test])
            elif isinstance(node, ast.Assign):
                self._note_assignment(node, function, tests)
            else:
                for part in ("body", "handlers", "cases", "orelse", "finalbody"):
                    self.walk(getattr(node, part, []), function, tests)

    def _enter(self, node: Any) -> None:
        self.scopes.append((node.name, node.body[0].lineno, node.end_lineno))
        outer = self._locals, self._values, self._owner
        self._locals, self._values = {}, []
        if isinstance(node, ast.ClassDef):
            self._owner = node.name
        self.walk(node.body, node.name, [])
        self._locals, self._values, self._owner = outer

    def _note_assignment(self, node: ast.Assign, function: str, tests: list[ast.expr]) -> None:
        match node.targets[0]:
            case ast.Name(id=name):
                self._locals[name] = node.value
                self._values.append(node.value)
            case ast.Subscript(value=ast.Attribute(attr="environ"), slice=ast.Constant(value=name)):
                # A value that was read first, here or in a test, may be the user's own.
                earlier = [*tests, *self._values, node.value]
                if not any(str(name) in ast.unparse(part) for part in earlier):
                    self.assigned.append((name, function))

    def _add_error(self, message: ast.expr | None, function: str, tests: list[ast.expr]) -> None:
        text = self._text(message)
        if text.strip(HOLE):
            self.errors.append(
                {
                    "text": text,
                    "class": self._owner,
                    "function": function,
                    "tested": list(dict.fromkeys(n for t in tests[::-1] for n in self._names(t))),
                    "test": crc32(ast.dump(tests[-1]).encode()) if tests else None,
                }
            )

    def _names(self, test: ast.expr, *, follow: bool = True) -> list[str]:
        """Each `owner.name` in a test, and in the local variables that it uses."""
        names = []
        for node in ast.walk(test):
            if isinstance(node, ast.Attribute):
                owner = getattr(node.value, "id", None) or getattr(node.value, "attr", "")
                names.append(f"{owner}.{node.attr}")
            elif isinstance(node, ast.Name):
                names.append(f".{node.id}")
                value = self._locals.get(node.id)
                if follow and isinstance(value, ast.Attribute | ast.BoolOp | ast.Compare):
                    names += self._names(value, follow=False)
        return names

    def _text(self, node: ast.expr | None, *, follow: bool = True) -> str:
        match node:
            case ast.Constant(value=str(text)):
                return text
            case ast.JoinedStr(values=parts):
                return "".join(self._text(part, follow=follow) for part in parts)
            case ast.FormattedValue(value=ast.Name() as name):
                text = self._text(name, follow=follow)
                # A short text is more likely one of several values than a part of the message.
                return text if len(text) > 40 else HOLE
            case ast.BinOp(op=ast.Add(), left=left, right=right):
                return self._text(left, follow=follow) + self._text(right, follow=follow)
            case (
                ast.BinOp(op=ast.Mod(), left=form)
                | ast.Call(func=ast.Attribute(attr="format", value=form))
            ):
                return _PLACEHOLDER.sub(HOLE, self._text(form, follow=follow))
            case ast.Name(id=name) if follow:
                return self._text(self._locals.get(name), follow=False)
        return HOLE
