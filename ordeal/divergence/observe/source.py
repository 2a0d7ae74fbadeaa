"""Finding the source that a function was really made from.

A file may have been edited since it was imported, and one line may hold several lambdas. Running or
hashing the wrong text would give a wrong verdict, so text counts only if it compiles to the
function's own instructions.
"""

import __future__

import ast
import dis
import linecache
import sys
import warnings
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
# How `a.b()` compiles depends on whether `a` was imported in the same file or notebook cell.
_FILLER = ("CACHE", "NOP", "PUSH_NULL", "PRECALL", "EXTENDED_ARG")
_FLAGGED = ("LOAD_GLOBAL", "LOAD_ATTR") if sys.version_info >= (3, 12) else ("LOAD_GLOBAL",)


class Definition(NamedTuple):
    """A function's syntax and text, and the name of the class that it stands in, if any."""

    syntax: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    within: str
    text: str


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def definition(function: FunctionType) -> Definition | None:
    code = function.__code__
    linecache.lazycache(code.co_filename, function.__globals__)
    return _definition(code, code.co_filename)


@lru_cache(maxsize=8192)
def _definition(code: CodeType, file: str) -> Definition | None:
    linecache.checkcache(file)
    lines = linecache.getlines(file)
    # pytest rewrites `assert`, after which no text compiles to the function's instructions.
    rewritten = any("@pytest_ar" in part.co_names for part in nested_code(code))
    for syntax, within in _starting_at(parsed("".join(lines)), code.co_firstlineno):
        if getattr(syntax, "name", "<lambda>") != code.co_name:
            continue
        twin = None if rewritten else compile_like(code, copied(syntax), within)
        if rewritten or (twin and _essence(twin) == _essence(code)):
            text = "".join(lines[code.co_firstlineno - 1 : syntax.end_lineno])
            return Definition(
                syntax, within, ast.unparse(syntax) if isinstance(syntax, ast.Lambda) else text
            )
    return None


@lru_cache(maxsize=256)
def parsed(text: str) -> ast.AST:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Pass()


def _first_line(syntax: Any) -> int:
    decorators = getattr(syntax, "decorator_list", None)
    return int(decorators[0].lineno if decorators else syntax.lineno)


def _starting_at(syntax: Any, line: int, within: str = "") -> Iterator[tuple[Any, str]]:
    if isinstance(syntax, _DEFINITIONS) and _first_line(syntax) == line:
        yield syntax, within
    for child in ast.iter_child_nodes(syntax):
        if not isinstance(child, ast.stmt) or _first_line(child) <= line <= (
            child.end_lineno or line
        ):
            yield from _starting_at(
                child, line, syntax.name if isinstance(syntax, ast.ClassDef) else within
            )


def copied(syntax: Any) -> Any:
    """A deep copy of a syntax tree, several times faster than the general one."""
    if isinstance(syntax, list):
        return [copied(item) for item in syntax]
    if not isinstance(syntax, ast.AST) or not (syntax._fields or syntax._attributes):
        return syntax
    twin = ast.AST.__new__(type(syntax))
    twin.__dict__.update({name: copied(value) for name, value in vars(syntax).items()})
    return twin


def compile_like(code: CodeType, syntax: Any, within: str) -> CodeType | None:
    """Compile a definition, which this changes, so that it could be the function that has `code`.

    Only what decides how names compile is rebuilt around it: its class, for private names and
    `super()`, and a scope that holds its free variables.
    """
    arguments = syntax.args  # Defaults and decorators may hold other lambdas, and are not its code.
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    syntax.decorator_list, syntax.type_params = [], []
    own = (getattr(syntax, "name", ""), within)
    head = [f"global {name}" for name in own if name and name not in code.co_freevars]
    head += [f"{name} = None" for name in code.co_freevars]
    try:
        shell: Any = ast.parse(
            f"def _():\n {'; '.join([*head, 'pass'])}\n class {within or '_'}: pass"
        )
        holder = shell.body[0].body[-1].body if within else shell.body[0].body
        holder[-1] = ast.Expr(syntax) if isinstance(syntax, ast.Lambda) else syntax
        flags = code.co_flags & __future__.annotations.compiler_flag
        with warnings.catch_warnings(action="ignore"):
            module = compile(
                ast.fix_missing_locations(shell), code.co_filename, "exec", flags, True
            )
    except (SyntaxError, ValueError, RecursionError):
        return None
    made = list(nested_code(module))[3 if within else 2 :]
    twin = next((part for part in made if part.co_name == code.co_name), None)
    return twin if twin and twin.co_freevars == code.co_freevars else None


def _essence(code: CodeType) -> object:
    constants = [
        _essence(c)
        if isinstance(c, CodeType)
        else (type(c), c if type(c) in (int, frozenset) else repr(c))
        for c in code.co_consts
        if not (type(c) is str and "<locals>" in c)  # The qualified name of a class inside it.
    ]
    instructions, extended = [], 0
    for number, argument in zip(code.co_code[::2], code.co_code[1::2], strict=True):
        name, argument = dis.opname[number], argument | extended
        extended = argument << 8 if name == "EXTENDED_ARG" else 0
        if name not in _FILLER:
            argument = 0 if number in dis.hasjrel else argument >> (name in _FLAGGED)
            instructions.append((name.replace("LOAD_METHOD", "LOAD_ATTR"), argument))
    return code.co_names, code.co_varnames, constants, instructions


def listens(generator: Any) -> bool:
    """Whether a generator uses the value of a `yield`."""
    code = generator.gi_code
    tree = parsed("".join(linecache.getlines(code.co_filename)))
    for syntax, _ in _starting_at(tree, code.co_firstlineno):
        parts = list(ast.walk(syntax))
        dropped = {part.value for part in parts if isinstance(part, ast.Expr)}
        return any(isinstance(part, ast.Yield) and part not in dropped for part in parts)
    return False
