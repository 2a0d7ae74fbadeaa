"""Turns a test's checks into plain expressions: what they look at matters, not if they pass."""

import ast
import re
from typing import Any

_OPERATORS: dict[str, Any] = {
    "NotEqual": ast.NotEq,
    "Is": ast.Is,
    "IsNot": ast.IsNot,
    "In": ast.In,
    "NotIn": ast.NotIn,
    "Less": ast.Lt,
    "LessEqual": ast.LtE,
    "Greater": ast.Gt,
    "GreaterEqual": ast.GtE,
    **dict.fromkeys(("Equal", "Equals", "ListEqual", "TupleEqual", "DictEqual"), ast.Eq),
}
_OF_ONE = ("True", "False", "IsNone", "IsNotNone", "IsInstance", "NotIsInstance", "Regex")
_OF_TWO = ("AlmostEqual", "NotAlmostEqual", "CountEqual", "SequenceEqual", "SetEqual")
_EXPECTING = re.compile(
    r"self\.(assert(Raises|Warns)(Regexp?)?|subTest)|(pytest\.)?(raises|warns|deprecated_call)"
)


def plain(statements: list[ast.stmt]) -> list[ast.stmt]:
    return _Plain().visit(ast.Module(statements, [])).body  # type: ignore[no-any-return]


def _expects(call: ast.expr) -> bool:
    return isinstance(call, ast.Call) and bool(_EXPECTING.fullmatch(ast.unparse(call.func)))


class _Plain(ast.NodeTransformer):
    def __init__(self) -> None:
        self._nested = 0

    def visit_FunctionDef(self, node: Any) -> Any:
        self._nested += 1
        self.generic_visit(node)
        self._nested -= 1
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Assert(self, node: ast.Assert) -> Any:
        test = node.test
        if isinstance(test, ast.Constant):
            return node
        both = isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And)
        return [ast.Expr(part) for part in (test.values if both else [test])]  # type: ignore[attr-defined]

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        kept = [item for item in node.items if not _expects(item.context_expr)]
        if len(kept) == len(node.items):
            return node
        node.items = kept
        body: list[ast.stmt] = [node] if kept else node.body
        if not self._nested:
            return body
        # A helper must go on after the error, which is then a value like any other.
        guard: Any = ast.parse("try: pass\nexcept Exception as error: error").body[0]
        guard.body = body
        return guard

    def visit_Expr(self, node: ast.Expr) -> Any:
        call = node.value
        if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args[:2]):
            return node
        name = ast.unparse(call.func)
        if _expects(call) and not self._nested:
            skipped = 0 if "deprecated" in name else 2 if "Regex" in name else 1
            if given := call.args[skipped:]:
                return ast.Expr(ast.Call(given[0], given[1:], call.keywords))
        check = name.removeprefix("self.assert") if name.startswith("self.assert") else ""
        if check in _OPERATORS and len(call.args) > 1:
            return ast.Expr(ast.Compare(call.args[0], [_OPERATORS[check]()], [call.args[1]]))
        if check in (*_OF_ONE, *_OF_TWO) and call.args:
            values = call.args[: 1 if check in _OF_ONE else 2]
            if check in ("True", "False") and isinstance(values[0], ast.Name):
                values = [ast.Call(ast.Name("bool", ast.Load()), values, [])]
            if check == "CountEqual":  # The order is not promised.
                values = [_unordered(value) for value in values]
            return [ast.Expr(value) for value in values]
        return node


def _unordered(value: ast.expr) -> ast.expr:
    by_text = [ast.keyword("key", ast.Name("repr", ast.Load()))]
    return ast.Call(ast.Name("sorted", ast.Load()), [value], by_text)
