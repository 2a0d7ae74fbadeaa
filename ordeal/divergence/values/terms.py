"""Terms: the one immutable form of both inputs and observations.

A term is an atom (None, bool, int, float, str or bytes) or a node, `(tag, head, items)`. An input
is a recipe that each side builds afresh from its own classes, so neither can see what the other
did to it. An observation is a description that outlives the objects it describes. Nodes are bare
tuples because `marshal` then compares and hashes a whole term in one C call, telling 1 from True
and 1.0.

    tag                        head         items
    list tuple set frozenset                the elements
    dict                                    a tuple node for each key and value
    name                       module:name  none: a class, function or enum member
    call                       module:name  the arguments, which may be kw, star and stars nodes
    kw                         a keyword    its value
    star, stars                             a list or dict to unpack
    then                                    an object, and a list of step nodes to apply to it
    step                       a method     its arguments
    restore                                 an object, its state, list items and dict items
    shared                     a label      a value that is built once, wherever the label occurs
    live                       a key        none: an object that exists only in this process
    lambda                     its source   none
    standin                    a mock class a kw node for each member, and for its return_value
    drawn                                   a value, and the choices that made a strategy give it
    omitted                                 none: the argument is left out
    object                     a class      (observed) a kw node for each attribute
    iterator                                (observed) a list of what came, and how it ended
    array                      a dtype      (observed) the shape, and the bytes or the elements
    error                      a class      (observed) the message
    note, opaque               words        (observed) none
"""

import marshal
from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

Term: TypeAlias = Any

ATOMS = frozenset({type(None), bool, int, float, str, bytes})
COLLECTIONS: dict[str, Any] = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
OMITTED: Term = ("omitted", "", ())

DECIMAL = "decimal:Decimal"
FRACTION = "fractions:Fraction"
COMPLEX = "builtins:complex"
DATE = "datetime:date"
TIME = "datetime:time"
DATETIME = "datetime:datetime"
TIMEDELTA = "datetime:timedelta"
TIMEZONE = "datetime:timezone"


def node(tag: str, items: Iterable[Term] = (), head: str = "") -> Term:
    return (tag, head, tuple(items))


def keyword(name: str, value: Term) -> Term:
    return ("kw", name, (value,))


def call(name: str, /, *args: Term, **kwargs: Term) -> Term:
    return ("call", name, (*args, *(keyword(*pair) for pair in kwargs.items())))


def mapping(pairs: Iterable[tuple[Term, Term]]) -> Term:
    return ("dict", "", tuple(("tuple", "", pair) for pair in pairs))


def tag_of(term: Term) -> str:
    """Return a node's tag, or "" for an atom."""
    return str(term[0]) if type(term) is tuple else ""


def is_call(term: Term, name: str) -> bool:
    return type(term) is tuple and term[0] == "call" and term[1] == name


def packed(term: Term) -> bytes:
    """Return bytes that are equal just when the terms are."""
    return marshal.dumps(term, 2)  # Later versions encode which equal objects are identical.


def walk(term: Term) -> Iterator[Term]:
    """Yield a term and all that it holds, leaving out the choices behind drawn values."""
    stack = [term]
    while stack:
        term = stack.pop()
        yield term
        if type(term) is tuple:
            stack.extend(term[2][:1] if term[0] == "drawn" else reversed(term[2]))


def has_raw_state(term: Term) -> bool:
    """Whether it holds an object that is given its attributes, and not made by its constructor."""
    return any(tag_of(part) == "restore" for part in walk(term))


def bare(term: Term) -> Term:
    """Drop what only the search needs: choices, omitted keywords and empty histories."""
    if type(term) is not tuple:
        return term
    tag, head, items = term
    if tag == "drawn" or (tag == "then" and not items[1][2]):
        return bare(items[0])
    return (tag, head, tuple(bare(item) for item in items if not _says_nothing(item)))


def _says_nothing(term: Term) -> bool:
    tag = tag_of(term)
    if tag == "kw":
        return bool(term[2][0] == OMITTED)
    return tag in ("star", "stars") and not term[2][0][2]
