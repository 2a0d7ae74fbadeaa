"""Terms as Python text: inputs as code to paste, observations as a person would read them."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from .names import short
from .terms import DATETIME, OMITTED, TIME, TIMEDELTA, Term, packed, tag_of, walk

_BRACKETS = {"list": "[]", "tuple": "()", "set": "{}", "dict": "{}"}
_RUN = 8  # Equal neighbours from which `[0] * 33` is easier to read than the elements.


def spell(term: Term, limit: int | None = None) -> str:
    """Return a term as Python, cut with an ellipsis after `limit` characters."""
    pieces, size = [], 0
    for piece in _pieces(term):
        pieces.append(piece)
        size += len(piece)
        if limit is not None and size > limit:
            return "".join(pieces)[:limit] + "…"
    return "".join(pieces)


def script(target: Term, arguments: Sequence[Term], called: bool = True) -> str:
    """Return the statements that make one call, the call itself coming last.

    `target` is a name node, or a step node without arguments whose item is the receiver.
    """
    lines: list[str] = []
    done: set[str] = set()

    def hoist(term: Term, variable: str = "") -> Term:
        if type(term) is not tuple:
            return term
        tag, head, items = term
        if tag == "shared":
            if head not in done:
                done.add(head)
                lines.append(f"{head} = {spell(hoist(items[0]))}")
            return ("note", head, ())
        if tag == "then":
            variable = variable or f"arg{len(done) + 1}"
            done.add(variable)
            lines.append(f"{variable} = {spell(hoist(items[0]))}")
            for _, method, given in items[1][2]:
                lines.append(spell(("call", f":{variable}.{method}", tuple(map(hoist, given)))))
            return ("note", variable, ())
        return (tag, head, tuple(map(hoist, items)))

    if tag_of(target) == "step":
        callee = f"{spell(hoist(target[2][0], 'obj'))}.{target[1]}"
    else:
        callee = short(target[1])
    given = "".join(_joined([hoist(argument) for argument in arguments]))
    return "\n".join([*lines, f"{callee}({given})" if called else callee])


def names_in(term: Term) -> list[str]:
    """Return every name that building a term looks up."""
    return [part[1] for part in walk(term) if tag_of(part) in ("name", "call", "live")]


def _atom(value: object) -> str:
    if type(value) is float and repr(value) in ("nan", "inf", "-inf"):
        return f"float({str(value)!r})"
    if type(value) is int and value.bit_length() > 14_000:  # `repr` refuses very long integers.
        return hex(value)
    if isinstance(value, str | bytes) and len(value) > 2 * _RUN and len(set(value)) == 1:
        return f"{value[:1]!r} * {len(value)}"
    # Anything but ASCII is escaped: a witness often hangs on a character that looks like another.
    return ascii(value)


def _joined(items: Sequence[Term]) -> Iterator[str]:
    for index, item in enumerate(items):
        if index:
            yield ", "
        yield from _pieces(item)


def _runs(items: Sequence[Term]) -> Iterator[str] | None:
    if not _RUN <= len(items) <= 100_000 or any(type(item) is tuple for item in items):
        return None
    runs = [list(run) for _, run in groupby(items, packed)]
    if len(runs) > 4 or max(map(len, runs)) < _RUN:
        return None
    parts = (
        f"[{_atom(run[0])}] * {len(run)}" if len(run) > 2 else f"[{', '.join(map(_atom, run))}]"
        for run in runs
    )
    return iter([" + ".join(parts)])


def _pieces(term: Term) -> Iterator[str]:
    if type(term) is not tuple:
        yield _atom(term)
        return
    tag, head, items = term
    if tag == "list" and (runs := _runs(items)):
        yield from runs
    elif tag in ("set", "frozenset") and not items:
        yield f"{tag}()"
    elif tag == "frozenset":
        yield from _called(tag, [("set", "", items)])
    elif tag in _BRACKETS:
        yield _BRACKETS[tag][0]
        yield from _joined([("pair", "", item[2]) for item in items] if tag == "dict" else items)
        yield ",)" if tag == "tuple" and len(items) == 1 else _BRACKETS[tag][1]
    elif tag == "pair":
        yield from _pieces(items[0])
        yield ": "
        yield from _pieces(items[1])
    elif tag == "step":
        yield from _called(head, items)
    elif tag in ("call", "object", "error", "standin"):
        yield from _called(short(head), _trimmed(head, items))
    elif tag in ("kw", "star", "stars"):
        yield {"star": "*", "stars": "**"}.get(tag, f"{head}=" if head.isidentifier() else "")
        yield from _pieces(items[0])
    elif tag in ("drawn", "shared", "then"):
        yield from _pieces(items[0])
    elif tag == "restore":
        yield from _restored(items)
    elif tag == "iterator":
        yield "<iterator of "
        yield from _pieces(items[0])
        yield f", then {spell(items[1])}>"
    elif tag == "array":
        yield from _array(head, *items)
    elif tag in ("live", "opaque"):
        yield f"<{short(head)} object>"
    else:
        yield "<omitted>" if term == OMITTED else short(head) if tag == "name" else head


def _called(name: str, items: Sequence[Term]) -> Iterator[str]:
    yield f"{name}("
    yield from _joined(items)
    yield ")"


def _trimmed(name: str, items: tuple[Term, ...]) -> Sequence[Term]:
    if name == TIMEDELTA and len(items) == 3:
        units = zip(("days", "seconds", "microseconds"), items, strict=True)
        return [("kw", unit, (amount,)) for unit, amount in units if amount] or [0]
    if name in (DATETIME, TIME):
        numbers = [item for item in items if type(item) is int]
        while len(numbers) > (3 if name == DATETIME else 1) and not numbers[-1]:
            numbers.pop()
        return [*numbers, *(item for item in items if type(item) is not int)]
    return [
        ("note", f"{item[1]}=…", ()) if tag_of(item) == "kw" and item[2][0] == OMITTED else item
        for item in items
        if not (tag_of(item) == "kw" and item[1].startswith("."))
    ]


def _restored(items: tuple[Term, ...]) -> Iterator[str]:
    made, *rest = items
    blank = tag_of(made) == "call" and made[1] == "copyreg:__newobj__" and made[2]
    yield f"<{spell(made[2][0] if blank else made)} with "
    yield from _joined([part for part in rest if part and (type(part) is not tuple or part[2])])
    yield ">"


def _array(dtype: str, shape: Term, content: Term) -> Iterator[str]:
    if type(content) is bytes:
        import numpy

        content = ("note", str(numpy.frombuffer(content, dtype)[:200].tolist()), ())
    yield from _called("array", [content, ("kw", "shape", (shape,)), ("kw", "dtype", (dtype,))])
