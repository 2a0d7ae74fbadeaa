"""Guessing the type of a parameter that has no annotation, from the function's own text."""

import ast
import re
from types import FunctionType
from typing import Any

from ..observe.hinted import annotations_of
from ..observe.source import definition

_TEXT_METHODS = frozenset(dir(str)) - frozenset(dir(list)) - frozenset(dir(int))
_ATTRIBUTES = {
    "bytes": "decode hex",
    "dict": "items keys values get setdefault update",
    "list": "append extend insert sort reverse",
    "set": "add discard union intersection difference issubset issuperset",
    "datetime.datetime": "hour minute second tzinfo timestamp astimezone",
    "datetime.date": "year month day weekday isoweekday isocalendar strftime toordinal isoformat",
    "datetime.timedelta": "days seconds total_seconds",
    "decimal.Decimal": "quantize is_nan is_finite",
    "int": "bit_length to_bytes",
    "float": "is_integer",
    "typing.TextIO": "read readline readlines write",
}
_BY_ATTRIBUTE = {name: kind for kind, names in _ATTRIBUTES.items() for name in names.split()}
_BY_CALLEE = {
    **dict.fromkeys(("range", "chr", "bin", "hex", "divmod", "gcd"), "int"),
    **dict.fromkeys(("round", "abs", "float", "floor", "ceil", "sqrt", "log", "isnan"), "number"),
    **dict.fromkeys(
        ("match", "search", "sub", "fullmatch", "findall", "split", "normalize"), "str"
    ),
    **dict.fromkeys(("ord", "startswith", "endswith", "replace", "strip", "loads"), "str"),
    **dict.fromkeys(
        ("sum", "sorted", "set", "list", "tuple", "enumerate", "zip", "reversed"), "list"
    ),
    **dict.fromkeys(("any", "all", "iter", "Counter", "map", "filter", "islice"), "list"),
    "join": "list[str]",
    "len": "sized",
}
_BY_NAME = (
    (
        r"(^|_)(text|string|str|s|name|word|line|path|url|key|prefix|suffix|sep|fmt|format|label)$",
        "str",
    ),
    (r"^(is|has|use|allow|with)_|^(flag|strict|reverse)$", "bool"),
    (
        r"(^|_)(n|i|k|count|size|width|length|index|num|limit|offset|age|qty|quantity|cents|days)$",
        "int",
    ),
    (r"(^|_)(x|y|value|amount|price|rate|total|number|balance|weight)$", "number"),
    (r"(^|_)(func|fn|callback|predicate|pred)$", "typing.Callable[..., typing.Any]"),
    (r"(^|_)(items|values|xs|seq|iterable|numbers|nums|data)$", "list[int]"),
)
_WORDS = {"string": "str", "integer": "int", "boolean": "bool", "number": "float", "unicode": "str"}
_DOCUMENTED = (
    r":type {0}: *(.+)",
    r":param ([^:\n]+) {0}:",
    r"^ *{0} \((.+?)(?:, optional)?\):",
    r"^ *{0} : (.+?)(?:, optional)?$",
)


def guess(function: Any, name: str, weak: bool) -> tuple[list[str], str]:
    """Return annotations, and what suggested them. Without `weak`, only what the code tests for."""
    found = definition(function) if isinstance(function, FunctionType) else None
    uses = _Uses(found.syntax, function.__globals__) if found else None
    tested = uses.tested(name) if uses else []
    if name == "other" and "." in getattr(function, "__qualname__", ""):
        return ["Self", *tested], "its name"
    if not weak:
        return tested, "its isinstance checks"
    named = next((kind for pattern, kind in _BY_NAME if re.search(pattern, name)), None)
    for pattern in _DOCUMENTED:
        if said := re.search(pattern.format(re.escape(name)), function.__doc__ or "", re.MULTILINE):
            text = re.sub(r"\w+", lambda word: _WORDS.get(word[0], word[0]), said[1].strip("` "))
            text = re.sub(r"(\w+) of (\w+?)s?\b", r"\1[\2]", text).replace(" or ", " | ")
            if re.fullmatch(r"[\w\[\], |.]+", text) and text not in ("list", "dict"):
                return [text, *tested], "the docstring"
    if kinds := [*(uses.kinds(name) if uses else []), *tested]:
        if kinds == _spelt("sized"):  # Trying both would set a list's behaviour against text's.
            kinds = ["str" if named == "str" else "list[int]"]
        return list(dict.fromkeys(kinds)), "its use in the body"
    return _spelt(named) if named else [], "its name"


def _spelt(kind: str) -> list[str]:
    return {"number": ["int", "float"], "sized": ["list[int]", "str"]}.get(kind, [kind])


class _Uses:
    def __init__(self, syntax: ast.AST, scope: dict[str, Any], depth: int = 0) -> None:
        self._scope, self._depth = scope, depth
        self._nodes = list(ast.walk(syntax))
        self._parents = {c: node for node in self._nodes for c in ast.iter_child_nodes(node)}
        self._busy: set[str] = set()

    def _named(self, name: str) -> list[ast.AST]:
        return [n for n in self._nodes if isinstance(n, ast.Name) and n.id == name]

    def tested(self, name: str) -> list[str]:
        """The types in `isinstance(name, ...)`."""
        calls = (self._parents[node] for node in self._named(name))
        checks = [
            call.args[1]
            for call in calls
            if isinstance(call, ast.Call) and ast.unparse(call.func) == "isinstance"
            if len(call.args) == 2 and ast.unparse(call.args[0]) == name
        ]
        return [ast.unparse(kind) for check in checks for kind in getattr(check, "elts", [check])]

    def kinds(self, name: str) -> list[str]:
        if name in self._busy:
            return []
        self._busy.add(name)
        try:
            return self._of(self._named(name))
        finally:
            self._busy.remove(name)

    def _of(self, nodes: list[Any]) -> list[str]:
        """Weigh what is done with some expressions, all of which have the same value."""
        votes: list[str] = []
        elements: list[str] = []
        fields: dict[str, list[Any]] = {}
        for node in nodes:
            parent = self._parents.get(node)
            if key := self._key(node, parent):
                fields.setdefault(key[0], []).append(key[1])
            elif isinstance(parent, ast.For | ast.comprehension) and parent.iter is node:
                votes.append("list")
                elements += self._target(parent.target)
            elif isinstance(parent, ast.Subscript) and parent.value is node:
                votes.append("sized")
                elements += [] if isinstance(parent.slice, ast.Slice) else self._of([parent])
            else:
                votes += self._votes(node, parent)
        if fields:
            kinds = {key: (self._of(uses) or ["int | str"])[0] for key, uses in fields.items()}
            listed = ", ".join(f"{key!r}: {kind}" for key, kind in kinds.items())
            return [f"TypedDict('Row', {{{listed}}}, total={'dict' not in votes})"]
        element = " | ".join(dict.fromkeys(elements)) or "int"
        strong = [v for v in votes if v not in ("sized", "list", "number", "truth")]
        if strong:
            best = max(strong, key=strong.count)
            return [{"dict": "dict[str, int]", "set": "set[int]"}.get(best, best)]
        if "list" in votes or ("sized" in votes and elements):
            return [f"list[{element}]", *(["str"] if element == "str" else [])]
        return next(
            (_spelt(kind) for kind in ("sized", "number") if kind in votes),
            ["bool"] if votes else [],
        )

    def _key(self, node: ast.AST, parent: Any) -> tuple[str, Any] | None:
        """The field in `node["field"]`, with that expression."""
        if isinstance(parent, ast.Subscript) and parent.value is node:
            key = getattr(parent.slice, "value", None)
            return (key, parent) if isinstance(key, str) else None
        return None

    def _target(self, target: ast.AST) -> list[str]:
        if isinstance(target, ast.Tuple):
            parts = ((self._target(part) or ["int"])[0] for part in target.elts)
            return [f"tuple[{', '.join(parts)}]"]
        return self.kinds(target.id) if isinstance(target, ast.Name) else []

    def _votes(self, node: Any, parent: Any) -> list[str]:
        if isinstance(parent, ast.Attribute):
            known = _BY_ATTRIBUTE.get(parent.attr) or (
                "str" if parent.attr in _TEXT_METHODS else ""
            )
            return [known] if known else []
        if isinstance(parent, ast.Call):
            return self._as_argument(node, parent)
        if isinstance(parent, ast.BinOp | ast.AugAssign | ast.Compare):
            others = [
                c for c in ast.iter_child_nodes(parent) if isinstance(c, ast.expr) and c is not node
            ]
            operator = parent.ops[0] if isinstance(parent, ast.Compare) else parent.op
            if isinstance(operator, ast.Is | ast.IsNot):
                return []
            literal = self._literal(others[0])
            if isinstance(operator, ast.In | ast.NotIn):
                inside = getattr(parent, "left", None) is node
                return (
                    [literal]
                    if literal and (inside or literal == "str")
                    else []
                    if inside
                    else ["list"]
                )
            if isinstance(
                operator, ast.FloorDiv | ast.BitAnd | ast.BitOr | ast.LShift | ast.RShift
            ):
                return ["int"]
            if literal == "str" and isinstance(operator, ast.Mult | ast.Mod):
                return ["int"] if isinstance(operator, ast.Mult) else []
            if literal == "float" or isinstance(operator, ast.Div):
                return ["number"]
            return (
                [literal]
                if literal
                else []
                if isinstance(operator, ast.Eq | ast.NotEq)
                else ["number"]
            )
        if isinstance(parent, ast.Slice) or getattr(parent, "slice", None) is node:
            held = self._literal(parent.value) if isinstance(parent, ast.Subscript) else ""
            return [held if held and isinstance(self._value(parent.value), dict) else "int"]
        if isinstance(parent, ast.UnaryOp) and not isinstance(parent.op, ast.Not):
            return ["number"]
        if isinstance(parent, ast.Assign) and parent.value is node:
            return self._target(parent.targets[0])
        return []

    def _as_argument(self, node: Any, call: ast.Call) -> list[str]:
        if call.func is node:
            return ["typing.Callable[..., typing.Any]"]
        name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
        callee = self._value(call.func)
        if isinstance(callee, FunctionType) and self._depth < 3 and node in call.args:
            found, code, index = definition(callee), callee.__code__, call.args.index(node)
            if found and index < code.co_argcount:
                inner = code.co_varnames[index]
                if isinstance(hint := annotations_of(callee).get(inner), str | type):
                    return [hint if isinstance(hint, str) else hint.__name__]
                return _Uses(found.syntax, callee.__globals__, self._depth + 1).kinds(inner)
        if name in ("min", "max"):
            return ["list" if len(call.args) == 1 else "number"]
        if name in ("round", "sub", "split") and call.args[1:2] == [node]:
            return ["int" if name == "round" else "str"]
        return [_BY_CALLEE[name]] if name in _BY_CALLEE else []

    def _value(self, node: Any) -> Any:
        if isinstance(node, ast.Name):
            return self._scope.get(node.id)
        try:
            return ast.literal_eval(node)
        except (ValueError, TypeError):
            return None

    def _literal(self, node: Any) -> str:
        """The type of a constant, or of the members of a constant collection."""
        value = self._value(node)
        if isinstance(value, list | tuple | set | frozenset | dict):
            value = min(value, key=repr, default=None)
        return type(value).__name__ if type(value) in (int, float, str, bytes) else ""
