"""Small changes to a program, aimed at the words and values of the change."""

import ast
import builtins
import collections
import decimal
import fractions
import keyword
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from string import punctuation, whitespace
from typing import Any

from ..inputs.numbers import Integer, Real
from ..inputs.shape import INVALID, Dice, Shape
from ..inputs.text import Bytes, Text
from ..observe.probe import Comparison
from ..values.spell import spell
from .focus import Focus
from .runs import Facts, Slot
from .syntax import DEFINITIONS, FUNCTIONS, IMPORTS, Source, bound_by, is_private, read_by, span_of

SHAPES: dict[type, Shape] = {str: Text(), bytes: Bytes(), int: Integer(), float: Real()}

_TOKEN = re.compile(r"\w+|\s+|[^\w\s]")
_NUMBER = re.compile(r"[0-9]{1,18}")
_BRACKETED = re.compile(r"\([^()]*\)|\[[^][]*\]|\{[^{}]*\}")
_MOST_KEPT, _LONGEST = 400, 20_000
_OF_TYPE = {"bool": False, "int": 1, "float": 1.5, "str": "a", "bytes": b"a"}
# A class of these that the change names is tried in place of what a test passes.
_DATA_MODULES = (builtins, collections, decimal, fractions, pathlib)
_OTHER_TYPES = (
    "None",
    "None",
    "0",
    "1",
    "''",
    "'a'",
    "b'a'",
    "1.5",
    "True",
    "[]",
    "()",
    "{}",
    "[1]",
)
# What callers do to an object without naming a method, by the special methods that it goes through.
_OPERATIONS = {
    "eq ne": ("{0} == {0}", "{0} != {1}", "{0} == {1}"),
    "lt le gt ge": ("{0} < {1}", "{0} <= {1}", "{0} > {1}", "{0} >= {1}"),
    "hash": ("len({{{0}, {1}}})",),
    "repr": ("repr({0})",),
    "str format": ("str({0})", "format({0})"),
    "bool": ("bool({0})",),
    "len": ("len({0})",),
    "iter next": ("list(zip(range(50), {0}))",),
    "reversed": ("list(reversed({0}))",),
    "contains": ("{1} in {0}",),
    "getitem missing": ("{0}[{1}]", "{0}[-1]", "{0}[1:]"),
    "call": ("{0}()", "{0}({1})"),
    "add radd sub rsub mul rmul": ("{0} + {1}", "{1} + {0}", "{0} - {1}", "{0} * {1}"),
    "and or xor ror": ("{0} & {1}", "{0} | {1}", "{1} | {0}", "{0} ^ {1}"),
    "int float index neg abs": ("int({0})", "float({0})", "-{0}", "abs({0})"),
    "copy deepcopy": ("import copy\ncopy.copy({0})", "import copy\ncopy.deepcopy({0})"),
    "reduce reduce_ex getstate setstate": ("import pickle\npickle.loads(pickle.dumps({0}))",),
}


class Subject(Source):
    """A program with what its run showed."""

    def __init__(
        self, text: str, facts: Facts | None = None, comparisons: Sequence[Comparison] = ()
    ) -> None:
        super().__init__(text)
        self.facts = facts or Facts({}, {}, {}, set())
        self.comparisons = comparisons

    def is_expected(self, node: Any) -> bool:
        """Whether it is what a check hopes for, or other text that the project never sees."""
        parent = self.parents[node]
        while isinstance(parent, ast.List | ast.Tuple | ast.Dict | ast.Set | ast.UnaryOp):
            parent = self.parents[parent]
        if isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Name):
            uses = [
                n for n in self.names if n.id == parent.targets[0].id and n not in parent.targets
            ]
            return bool(uses) and all(
                isinstance(self.parents[n], ast.Compare | ast.Expr) for n in uses
            )
        return isinstance(parent, ast.Expr | ast.Compare)

    @cached_property
    def names(self) -> list[ast.Name]:
        return self.all(ast.Name)

    @cached_property
    def literals(self) -> list[ast.Constant]:
        """Those that go into the project come several times, and more if they reach the change."""
        every = [n for n in self.all(ast.Constant) if type(n.value) in (*SHAPES, bool)]
        return [node for node in every for _ in range(self._weight(node))]

    def _weight(self, node: ast.Constant) -> int:
        if self.is_expected(node):
            return 1
        own, texts = str(node.value), self.facts.texts
        inside = (t for t in texts if min(len(t), len(own)) > 2 and (own in t or t in own))
        return 60 if own in texts or any(inside) else 12

    @cached_property
    def calls(self) -> list[ast.Call]:
        return [call for call in self.all(ast.Call) if span_of(call) in self.facts.parameters]

    @cached_property
    def statements(self) -> list[Any]:
        return [s for s in self.all(ast.stmt) if not isinstance(s, IMPORTS)]

    @cached_property
    def objects(self) -> list[Any]:
        return [n for n in self.all(ast.expr) if span_of(n) in self.facts.members]

    @cached_property
    def collections(self) -> list[Any]:
        every = self.all(ast.List, ast.Tuple, ast.Set, ast.Dict)
        stores = (n for n in every if not isinstance(getattr(n, "ctx", None), ast.Store | ast.Del))
        return [node for node in stores if not self.is_expected(node)]

    @cached_property
    def known(self) -> set[str]:
        """The names that it has a meaning for."""
        return {n.id for n in self.names} | {n for s in self.tree.body for n in bound_by(s)}


class Varier:
    """Remembers the programs that it is shown, and takes parts from them.

    Attributes:
        off_type: The last change may have passed something of a type that is not meant to be.
    """

    def __init__(self, focus: Focus, seed: int) -> None:
        self._focus = focus
        self.dice = Dice(f"seeds {seed}")
        self.dice.hints = focus.hints
        self.off_type = False
        self._donors: list[Subject] = []
        self._values: dict[type, list[Any]] = {}
        self._arguments: dict[str, list[tuple[str, set[str]]]] = {}
        self._siblings: dict[str, list[str]] = {}
        self._words = [w for w in focus.words if not is_private(w) and not keyword.iskeyword(w)]
        self._near = set(self._words) | set(focus.nearby)
        named = (getattr(module, word, None) for word in self._words for module in _DATA_MODULES)
        classes = (cls for cls in named if isinstance(cls, type))
        self._classes = [cls for cls in classes if not issubclass(cls, BaseException | super)]
        self._moves: list[Callable[[Subject], str | None]] = [
            *[self._literal] * 9,
            *[self._related] * 3,
            *[self._keyword] * 4,
            *[self._follow_up] * 4,
            *[self._solve, self._collection, self._argument, self._statement] * 2,
            *(self._splice, self._rename, self._sibling, self._through_class),
            *[self._other_type] * (3 if focus.checks_types or self._classes else 0),
        ]

    def learn(self, subject: Subject) -> None:
        self._donors.append(subject)
        for node in dict.fromkeys(subject.literals):
            _keep(self._values.setdefault(type(node.value), []), node.value)
        for call in subject.calls:
            for name, value in self._given(subject, call):
                _keep(self._arguments.setdefault(name, []), (subject.of(value), read_by(value)))
        for node in subject.all(ast.Attribute):
            if isinstance(node.value, ast.Name) and not node.attr.startswith("_"):
                _keep(self._siblings.setdefault(node.value.id, []), node.attr)

    def vary(self, subject: Subject) -> str | None:
        self.off_type = False
        self.dice.recent, self.dice.plain = {}, self.dice.random() < 0.5
        return self.dice.pick(self._moves)(subject)  # type: ignore[no-any-return]

    def at_boundaries(self, subject: Subject) -> Iterator[str]:
        """Move each number by just what would make two numbers that the code compared equal."""
        gaps = dict.fromkeys(
            seen.right - seen.left
            for seen in subject.comparisons
            if type(seen.left) is int and type(seen.right) is int and seen.left != seen.right
        )
        numbers = [n for n in dict.fromkeys(subject.literals) if type(n.value) is int]
        for gap in gaps:
            for node in (n for n in numbers if not subject.is_expected(n)):
                assert isinstance(node.value, int)
                for moved in (node.value + gap, node.value - gap):
                    yield subject.replaced((node, literal(moved)))

    def _given(self, subject: Subject, call: ast.Call) -> list[tuple[str, Any]]:
        slots = subject.facts.parameters[span_of(call)]
        pairs = [(slot.name, value) for slot, value in zip(slots, call.args, strict=False)]
        pairs += [(entry.arg, entry.value) for entry in call.keywords if entry.arg]
        return [pair for pair in pairs if not isinstance(pair[1], ast.Starred)]

    def _pick(self, options: Sequence[Any], name: Callable[[Any], str] = str) -> Any:
        """Prefer what the change mentions, and then what the code around it does."""
        roll = self.dice.random()
        close = [o for o in options if name(o) in self._words] if roll < 0.5 else []
        close = close or ([o for o in options if name(o) in self._near] if roll < 0.75 else [])
        return self.dice.pick(close or options)

    def _varied(self, value: Any) -> Any:
        dice, kind = self.dice, type(value)
        if kind is bool:
            return not value
        roll, others = dice.random(), self._values.get(kind) or [value]
        if roll < 0.12:
            return dice.pick(others)
        if kind is bytes and roll < 0.5:  # Protocols are text, for the most part.
            return self._varied(value.decode("latin-1")).encode("latin-1", "replace")
        if kind is str and roll < 0.4:
            ours, theirs = _TOKEN.findall(value), _TOKEN.findall(dice.pick(others))
            if roll < 0.2 and self._words:
                theirs = [dice.pick(self._words)]
            at, start = dice.between(0, len(ours)), dice.between(0, max(len(theirs) - 1, 0))
            piece = theirs[start : start + dice.pick((1, 1, 2, 3, 5, 8, 99))]
            return "".join([*ours[:at], *piece, *ours[at + dice.pick((0, 0, 1, 1, 2, 3)) :]])
        if kind is str and roll < 0.5 and (numbers := list(_NUMBER.finditer(value))):
            found = dice.pick(numbers)  # A number in text: at a boundary, or with one more field.
            small = dice.pick(("0", "0", "1", "00", str(int(found[0]) + 1), f"0{found[0]}"))
            mark = dice.pick(re.findall(r"[^\w\s]", value) or ".")
            text = dice.pick((small, f"{found[0]}{mark}{small}", f"{small}{mark}{found[0]}"))
            return value[: found.start()] + text + value[found.end() :]
        if kind is str and roll > 0.96 and value:
            return self._inflated(value)
        varied = SHAPES[kind].tweak(value, dice)
        return value if varied is INVALID else varied

    def _inflated(self, text: str) -> str:
        """Repeat or nest a part, to about a size that the code mentions."""
        dice = self.dice
        times: int = dice.pick([2, 3, *dice.hints.sizes]) + dice.pick((0, 1, 2))
        pairs = list(_BRACKETED.finditer(text))
        if pairs and dice.random() < 0.5:
            found: re.Match[str] = dice.pick(pairs)
            start, end = found.span()
            return (
                text[:start]
                + text[start] * times
                + text[start:end]
                + text[end - 1] * times
                + text[end:]
            )
        tokens = _TOKEN.findall(text)
        at = dice.between(0, len(tokens) - 1)
        tokens[at:at] = tokens[at : at + dice.between(1, 3)] * times
        return "".join(tokens)[:_LONGEST]

    def _put(self, subject: Subject, node: ast.Constant, value: Any) -> str:
        """Equal literals often have to stay equal."""
        nodes = [node]
        if self.dice.random() < 0.3:
            alike = (
                n for n in dict.fromkeys(subject.literals) if type(n.value) is type(node.value)
            )
            nodes = [n for n in alike if n.value == node.value]
        return subject.replaced(*((n, literal(value)) for n in nodes))

    def _literal(self, subject: Subject) -> str | None:
        if not subject.literals:
            return None
        node = self.dice.pick(subject.literals)
        value = self._varied(node.value)
        while type(value) is not bool and self.dice.random() < 0.25:
            value = self._varied(value)
        return self._put(subject, node, value)

    def _related(self, subject: Subject) -> str | None:
        """Texts that share a part, as a pattern and its match do, must often change together."""
        dice = self.dice
        texts = [n for n in subject.literals if type(n.value) is str and 0 < len(n.value) < 200]
        if len(set(texts)) < 2 or str not in self._values:
            return None
        first = dice.pick(texts)
        second = dice.pick([node for node in texts if node is not first])
        a, b = first.value, second.value
        start, _, size = SequenceMatcher(None, a, b).find_longest_match()
        if not (shared := a[start : start + size].strip(whitespace + punctuation)):
            return None
        roll = dice.random()
        if roll < 0.3:
            return subject.replaced((second, literal(b.replace(shared, a, 1))))
        new = dice.pick(self._values[str]) if roll < 0.65 else self._varied(shared)
        edits = ((node, literal(node.value.replace(shared, new, 1))) for node in (first, second))
        return subject.replaced(*edits)

    def _solve(self, subject: Subject) -> str | None:
        """Give the code what it compared something with."""
        if not subject.comparisons or not subject.literals:
            return None
        dice = self.dice
        seen = dice.pick(subject.comparisons)
        have, want = seen.left, seen.right
        if seen.kind == "member":
            want = dice.pick(want[2] or (have,))
        elif dice.random() < 0.4:
            have, want = want, have
        if type(want) not in SHAPES:
            return None
        options = []
        for node in dict.fromkeys(subject.literals):
            if shape := SHAPES.get(type(node.value)):
                found = list(shape.absorb(node.value, have, want, dice))
                if seen.kind == "part":
                    found += shape.extend(node.value, seen.left, dice)
                options += [(node, value) for value in found if type(value) is type(node.value)]
        return self._put(subject, *dice.pick(options)) if options else None

    def _value_for(self, slot: Slot, subject: Subject) -> str:
        dice = self.dice
        written = [
            text for text, needs in self._arguments.get(slot.name, ()) if needs <= subject.known
        ]
        if written and dice.random() < 0.6:
            return dice.pick(written)  # type: ignore[no-any-return]
        samples = [
            v for name, v in _OF_TYPE.items() if re.search(rf"(?<!\[)\b{name}\b", slot.annotation)
        ]
        if slot.default not in ("", "...", "None", "()", "inf", "-inf", "nan"):
            samples = [ast.literal_eval(slot.default)]
        if samples:
            return literal(self._varied(dice.pick(samples)))
        if written:
            return dice.pick(written)  # type: ignore[no-any-return]
        self.off_type = True
        variables = [n.id for n in subject.names if isinstance(n.ctx, ast.Store)]
        if variables and dice.random() < 0.3:
            return dice.pick(variables)  # type: ignore[no-any-return]
        return literal(self._varied(dice.pick(("a", "a", 1, False))))

    def _keyword(self, subject: Subject) -> str | None:
        if not subject.calls:
            return None
        options = []
        for call in subject.calls:
            given = {name for name, _ in self._given(subject, call)}
            slots = subject.facts.parameters[span_of(call)]
            options += [(call, slot) for slot in slots if slot.default and slot.name not in given]
        if options and self.dice.random() < 0.8:
            call, slot = self._pick(options, lambda option: option[1].name)
            added = f"{slot.name}={self._value_for(slot, subject)}"
            return subject.replaced((call, call_text(call, [*call.args, *call.keywords], added)))
        call = self.dice.pick(subject.calls)
        if not (parts := call.keywords or call.args[-1:]):
            return None
        dropped = self.dice.pick(parts)
        kept = [part for part in (*call.args, *call.keywords) if part is not dropped]
        self.off_type = not call.keywords
        return subject.replaced((call, call_text(call, kept)))

    def _argument(self, subject: Subject) -> str | None:
        """Pass what another test passes for a parameter of that name."""
        given = [pair for call in subject.calls for pair in self._given(subject, call)]
        if not given:
            return None
        name, node = self._pick(given, lambda pair: pair[0])
        written = [text for text, needs in self._arguments.get(name, ()) if needs <= subject.known]
        self.off_type = True
        return subject.replaced((node, f"({self.dice.pick(written)})")) if written else None

    def _other_type(self, subject: Subject) -> str | None:
        given = [value for call in subject.calls for _, value in self._given(subject, call)]
        if not (nodes := given + subject.literals[::12]):
            return None
        node = self.dice.pick(nodes)
        text = subject.of(node)
        wrapped = (f"[{text}]", f"({text},)", f"str({text})", f"tuple({text})", f"iter({text})")
        self.off_type = True
        if not self._classes or self.dice.random() < 0.5:
            return subject.replaced((node, self.dice.pick((*_OTHER_TYPES, *wrapped))))
        cls = self.dice.pick(self._classes)
        if cls in SHAPES and isinstance(node, ast.Constant):
            return self._put(subject, node, SHAPES[cls].draw(self.dice))
        arguments = self.dice.pick((text, text, f"str({text})", f"None, {text}"))
        made = subject.replaced((node, f"{cls.__name__}({arguments})"))
        return f"from {cls.__module__} import {cls.__name__}\n{made}"

    def _collection(self, subject: Subject) -> str | None:
        if not subject.collections:
            return None
        dice, node = self.dice, self.dice.pick(subject.collections)
        items = items_of(node)
        roll, at = dice.random(), dice.between(0, max(len(items) - 1, 0))
        if not items:
            self.off_type = True
            item = literal(self._varied(dice.pick(("a", 1))))
            items = [f"{item}: 1" if isinstance(node, ast.Dict) else item]
        elif roll < 0.15:
            items = []
        elif roll < 0.4:
            del items[at]
        elif roll < 0.55:
            dice.shuffle(items)
        elif roll < 0.75 or not isinstance(first := _first_part(node, at), ast.Constant):
            items.insert(dice.between(0, len(items)), items[at])
        elif type(first.value) in SHAPES:
            rest = items[at].removeprefix(ast.unparse(first))
            items.insert(dice.between(0, len(items)), literal(self._varied(first.value)) + rest)
        self.off_type = self.off_type or isinstance(node, ast.Tuple)
        return subject.replaced((node, collection_text(node, items)))

    def _follow_up(self, subject: Subject) -> str | None:
        """Do some more things with one of the project's objects."""
        if not subject.objects:
            return None
        dice, node = self.dice, self.dice.pick(subject.objects)
        added = "\n".join(self._use(subject, node) for _ in range(dice.pick((1, 2, 4))))
        statement = subject.statement_of(node)
        if isinstance(node, ast.Name) and dice.random() < 0.5:  # Early enough to affect the rest.
            statement = subject.statement_of(
                dice.pick([n for n in subject.names if n.id == node.id])
            )
        return subject.followed(statement, added)

    def _use(self, subject: Subject, node: Any) -> str:
        dice, members, target = self.dice, subject.facts.members[span_of(node)], subject.of(node)
        if dice.random() < 0.3 or not members:
            specials = [(f"__{name}__", group) for group in _OPERATIONS for name in group.split()]
            _, group = self._pick(specials, lambda pair: pair[0])
            others = [
                subject.of(dice.pick(subject.objects)),
                literal(self._varied(dice.pick(("a", 1)))),
            ]
            self.off_type = True
            return str(dice.pick(_OPERATIONS[group]).format(target, dice.pick(others)))
        name = self._pick(list(members))
        if (slots := members[name]) is None:
            return f"{target}.{name}"
        needed = [self._value_for(slot, subject) for slot in slots if not slot.default]
        return f"{target}.{name}({', '.join(needed)})"

    def _through_class(self, subject: Subject) -> str | None:
        """Reach a member of the program's own class in another way, or through a subclass."""
        classes = [s for s in subject.tree.body if isinstance(s, ast.ClassDef)]
        if not classes:
            return None
        cls = self.dice.pick(classes)
        members = [name for s in cls.body for name in bound_by(s) if not name.startswith("_")]
        if members and self.dice.random() < 0.6:
            return subject.followed(cls, "\n".join(f"{cls.name}.{name}" for name in members))
        return subject.followed(cls, f"class {cls.name}({cls.name}):\n    pass")

    def _statement(self, subject: Subject) -> str | None:
        if not subject.statements:
            return None
        dice = self.dice
        statement, other, roll = (
            dice.pick(subject.statements),
            dice.pick(subject.statements),
            dice.random(),
        )
        if roll < 0.1 and getattr(statement, "decorator_list", None):
            line = f"@{ast.unparse(dice.pick(statement.decorator_list))}\n"
            return subject.replaced((statement, subject.of(statement).replace(line, "", 1)))
        if roll < 0.4:
            return subject.replaced((statement, "pass"))
        if roll < 0.7 or subject.parents[statement] is not subject.parents[other]:
            return subject.followed(statement, subject.of(statement))
        return subject.followed(other, subject.of(statement))

    def _splice(self, subject: Subject) -> str | None:
        """Bring in a statement of another test, with those that define what it lacks here."""
        donor = self.dice.pick(self._donors)
        if not donor.statements or not subject.statements:
            return None
        taken = self.dice.pick(donor.statements)
        home = type(donor.parents[taken])
        homes = [s for s in subject.statements if type(subject.parents[s]) is home]
        lacking = read_by(taken) - subject.known
        before: list[ast.stmt] = []
        for statement in reversed(donor.tree.body):
            if statement.lineno < taken.lineno and not lacking.isdisjoint(bound_by(statement)):
                before.insert(0, statement)
                lacking |= read_by(statement) - subject.known
        if not homes or len(before) > 6:
            return None
        self.off_type = True
        imports = [donor.of(s) for s in before if isinstance(s, IMPORTS)]
        rest = [donor.of(s) for s in (*before, taken) if not isinstance(s, IMPORTS)]
        return "\n".join([*imports, subject.followed(self.dice.pick(homes), "\n".join(rest))])

    def _rename(self, subject: Subject) -> str | None:
        """Call a field, a function or a key by a name that the changed code uses."""
        own = [n for c in subject.all(ast.ClassDef) for s in c.body for n in bound_by(s)]
        own += [a.arg for f in subject.all(*FUNCTIONS) for a in f.args.args if a.arg != "self"]
        own += [s.name for s in subject.all(*DEFINITIONS)]
        own += [n.value for n in subject.literals[::12] if isinstance(n.value, str)]
        own = [name for name in own if name.isidentifier() and not name.startswith("__")]
        words = [word for word in self._words if not word.startswith("__")]
        if not own or not words:
            return None
        self.off_type = True
        return re.sub(rf"\b{self.dice.pick(own)}\b", self.dice.pick(words), subject.text)

    def _sibling(self, subject: Subject) -> str | None:
        """Use another function, class or method of the same module or object."""
        nodes = [
            n for n in subject.all(ast.Attribute) if getattr(n.value, "id", "") in self._siblings
        ]
        if not nodes:
            return None
        node = self.dice.pick(nodes)
        changed = [name for name in self._focus.names if not name.startswith("_")]
        name = self._pick([*self._siblings[node.value.id], *sorted(changed)])
        self.off_type = True
        return subject.replaced((node, f"{node.value.id}.{name}"))


def _keep(values: list[Any], value: Any) -> None:
    if len(values) < _MOST_KEPT and value not in values:
        values.append(value)


def _first_part(node: Any, index: int) -> Any:
    return (node.keys if isinstance(node, ast.Dict) else node.elts)[index]


def literal(value: Any) -> str:
    text = spell(value)
    plain = isinstance(value, str | bytes) and " * " not in text[-12:]
    return text if plain or (not text.startswith("-") and " * " not in text) else f"({text})"


def call_text(call: ast.Call, parts: Sequence[Any], *more: str) -> str:
    opening = ast.unparse(ast.Call(call.func, [], [])).removesuffix(")")
    return f"{opening}{', '.join([*map(ast.unparse, parts), *more])})"


def items_of(node: Any) -> list[str]:
    if isinstance(node, ast.Dict):
        pairs = zip(node.keys, node.values, strict=True)
        return [
            f"{ast.unparse(k)}: {ast.unparse(v)}" if k else f"**{ast.unparse(v)}" for k, v in pairs
        ]
    return [ast.unparse(item) for item in node.elts]


def collection_text(node: Any, items: Sequence[str]) -> str:
    inside = ", ".join(items)
    if isinstance(node, ast.Tuple):
        return f"({inside},)" if len(items) == 1 else f"({inside})"
    if isinstance(node, ast.Set) and not items:
        return "set()"
    return f"[{inside}]" if isinstance(node, ast.List) else f"{{{inside}}}"
