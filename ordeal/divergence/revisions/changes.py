"""Which statements a change touched, and what must run for each of them to count as exercised."""

import os
import re
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from typing import Literal

from .job import Arm, Home, Place
from .names import is_special
from .outline import Scope, Statement
from .project import Mention, Project
from .purpose import Purpose, purposes

# In no sense run by the product, though they may lie in its package.
_NOT_DATA = (".pyi", ".pyc", "py.typed", ".gitignore", ".gitkeep")
_UNSEEN = ("Global", "Nonlocal")  # These compile to nothing, so only their function is seen to run.
_DEFINITIONS = ("FunctionDef", "AsyncFunctionDef", "ClassDef")
_ENUMS = frozenset(["Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"])
_PROSE = (".md", ".rst")
_COMPILED = (".c", ".cc", ".cpp", ".h", ".pyx", ".pxd", ".rs")


@dataclass(frozen=True, eq=False)
class Change:
    """One statement that only one side has, or one file that is not Python.

    Attributes:
        name: The function, class or module that it is in, or the file.
        kind: "call" if it runs in a call, "import" if on import. "unused" is in a definition that
            only one side has and that nothing else refers to.
        needs: Statements that must all be exercised.
        one_of: Statements of which one must be too. A class's line stands for its constructor.
            For a call they stand in for `needs`, but only if it ran on import, as a decorator does.
        values: What an import leaves behind, as `module:name`. If that is the same on both sides,
            nothing need run.
        callers: How far each function or class is from it.
        acts: On import it does more than bind names, as a bare call does.
        arms: Its new operands that run only on some condition, as in `a if b else c`.
        links: Its new operands of `and` and `or`, each with the next, which it must once cut off.
        purpose: What shows that it is no rewording, so that only a witness settles it.
    """

    place: Place
    last: int
    name: str
    kind: Literal["call", "import", "file", "unused"]
    needs: frozenset[Place] = frozenset()
    one_of: frozenset[Place] = frozenset()
    values: tuple[str, ...] = ()
    callers: dict[Home, int] = field(default_factory=dict)
    acts: bool = False
    arms: frozenset[Arm] = frozenset()
    links: frozenset[tuple[Arm, Arm]] = frozenset()
    purpose: Purpose | None = None

    @property
    def is_idle(self) -> bool:
        """Whether it only binds names that no function reads."""
        return self.kind == "import" and not (self.acts or self.needs or self.one_of)


class Changes:
    """All that differs between two revisions of the product.

    Attributes:
        spans: The last line of every statement that matters to some change.
        unparsed: The files that cannot be read as Python, with their side.
        classes: Where each class that matters starts.
    """

    def __init__(
        self, projects: Sequence[Project], sources: Sequence[str], data: dict[str, bool]
    ) -> None:
        """`data` has the other files that differ, each with whether it is in a package."""
        self._projects = projects
        self.all: list[Change] = []
        self.spans: dict[Place, int] = {}
        self.classes: dict[Home, set[Place]] = {}
        self.unparsed = [
            (side, path)
            for path in sources
            for side, project in enumerate(projects)
            if project.scopes(path) is None
        ]
        self._purposes: dict[Statement, Purpose] = {}
        self._distances: dict[object, dict[Home, int]] = {}
        self._early: dict[tuple[int, Scope], frozenset[Place]] = {}
        pairs, self._alone = self._paired(sources)
        self._unused = [self._unreferenced(side) for side in (0, 1)]
        for pair in pairs:
            self._compare(pair)
        for side, scopes in enumerate(self._alone):
            for scope in scopes:
                whole = [scope.header] if scope.header else []
                self._add_all(side, scope, [*whole, *scope.statements], ())
        for path, packaged in data.items():
            self._add_file(path, packaged)
        self.all.sort(key=lambda change: (change.place[1], change.place[2], change.place[0]))

    def _paired(self, sources: Sequence[str]) -> tuple[list[Sequence[Scope]], list[list[Scope]]]:
        """Match scopes by name, and then functions that were only moved or renamed."""
        old, new = (
            {(s.path, s.name, s.repeat, s.kind): s for p in sources for s in side.scopes(p) or ()}
            for side in self._projects
        )
        pairs: list[Sequence[Scope]] = [
            (old.pop(key), new.pop(key)) for key in list(old) if key in new
        ]
        bodies = {_body(scope): key for key, scope in new.items() if scope.kind == "function"}
        for key, scope in list(old.items()):
            # A method's name is what overrides and operators go by.
            twin = bodies.get(_body(scope)) if scope.kind == "function" else None
            if twin in new and (scope.short == new[twin].short or not is_special(scope.short)):
                pairs.append((old.pop(key), new.pop(twin)))
        return pairs, [list(old.values()), list(new.values())]

    def _unreferenced(self, side: int) -> set[Scope]:
        """Return the definitions of this side alone that no code of both sides can lead to."""
        project = self._projects[side]
        unused = set(self._alone[side])

        def is_used(scope: Scope) -> bool:
            owner = scope.owner
            if owner in unused:
                return False
            if owner in self._alone[side] or is_special(scope.short):
                return True
            registers = scope.kind == "function" and not all(
                project.is_standard(scope, maker) and maker != "register" for maker in scope.makers
            )
            return registers or any(
                user not in unused
                and "__all__" not in statement.binds
                and not (side and owner and self._is_older(user, statement, scope.short))
                for user, statement in project.referrers(scope)
            )

        while used := {scope for scope in unused if scope.kind != "module" and is_used(scope)}:
            unused -= used
        return unused

    def _is_older(self, user: Scope, statement: Statement, name: str) -> bool:
        """Whether the base too has `x.name` there, which therefore does not mean a new method."""
        twins = (s for s in self._projects[0].scopes(user.path) or () if s.name == user.name)
        same = any(other.text == statement.text for twin in twins for other in twin.everything())
        return same and f".{name}" in statement.words and f'"{name}' not in statement.words

    def _compare(self, pair: Sequence[Scope]) -> None:
        if (
            _body(pair[0], True) == _body(pair[1], True)
            and pair[0].name == pair[1].name
            and pair[0].path == pair[1].path
        ):
            return
        typed = any(p.reads_annotations(s) for p, s in zip(self._projects, pair, strict=True))
        fields = typed and pair[0].kind == "class"
        bodies = [[s for s in one.statements if fields or s.kind != "AnnAssign"] for one in pair]
        touched = _differing(bodies, fields)
        headers = [
            h and (h.text, typed and h.annotation, scope.path, scope.name)
            for scope in pair
            for h in [scope.header]
        ]
        for side, scope in enumerate(pair):
            if scope.header and headers[0] != headers[1]:
                touched[side].append(scope.header)
        if pair[0].kind == "function":
            self._purposes |= purposes(touched, [list(one.everything()) for one in pair])
        for side, scope in enumerate(pair):
            other = pair[1 - side]
            # An import that only one side has shows in the statements that use it.
            for name, imports in scope.imports.items():
                theirs = {statement.text for statement in other.imports.get(name, ())}
                if theirs or self._is_taken(other, name):
                    touched[side] += [s for s in imports if s.text not in theirs]
                elif name == "*" or self._is_left_dangling(1 - side, other, name):
                    touched[side] += imports
                elif effects := self._projects[side].effects_of_importing(scope, imports[0]):
                    self._add_effects(side, scope, imports[0], effects)
            known = {part[0] for s in touched[1 - side] for part in (*s.lambdas, *s.arms, *s.links)}
            self._add_all(side, scope, touched[side], known, by_value=not fields)

    def _add_effects(
        self, side: int, scope: Scope, statement: Statement, effects: Sequence[Mention]
    ) -> None:
        reads, _, users = self._uses(side, effects)
        self.all.append(
            Change(
                self._place(side, scope, statement),
                statement.last,
                self._projects[side].modules[scope.path],
                "import",
                frozenset(reads),
                callers=self._near(side, users),
                acts=True,
            )
        )

    def _is_taken(self, scope: Scope, name: str) -> bool:
        return any(name in statement.binds for statement in scope.statements)

    def _is_left_dangling(self, side: int, scope: Scope, name: str) -> bool:
        """Whether a side that does not import a name still uses it, and does not define it."""
        scopes = self._projects[side].scopes(scope.path) or ()
        return all(other.name != name for other in scopes) and any(
            name in statement.words for other in scopes for statement in other.everything()
        )

    def _add_all(
        self,
        side: int,
        scope: Scope,
        statements: Iterable[Statement],
        known: Container[object],
        by_value: bool = True,
    ) -> None:
        module = self._projects[side].modules[scope.path]
        name = f"{module}.{scope.name}".rstrip(".")
        for statement in statements:
            place = self._place(side, scope, statement)
            inner = {
                (side, scope.path, line) for text, line in statement.lambdas if text not in known
            }
            self.spans |= {p: p[2] for p in inner if p not in self.spans}
            if scope in self._unused[side] and scope.kind != "module":
                method = scope.owner is not None and scope.owner not in self._unused[side]
                body = frozenset(self._place(side, scope, s) for s in scope.statements[:1])
                values = (f"{module}:{scope.name}",) if method else ()
                callers = self._near(side, [(scope, 0)]) if method else {}
                change = Change(place, statement.last, name, "unused", body, body, values, callers)
            elif scope.kind == "function" and not scope.statements:  # A stub has nothing to run.
                change = Change(place, statement.last, name, "import")
            elif scope.kind == "function":
                change = self._in_call(side, scope, statement, name, inner)
                if statement is not scope.header and statement.kind not in _DEFINITIONS:
                    file = side, scope.path
                    arms = {
                        (*file, line, at) for text, line, at in statement.arms if text not in known
                    }
                    links = {
                        ((*file, *a), (*file, *b))
                        for text, a, b in statement.links
                        if text not in known
                    }
                    change = replace(change, arms=frozenset(arms), links=frozenset(links))
            else:
                change = self._on_import(side, scope, statement, name, inner, by_value)
            self.all.append(change)

    def _in_call(
        self, side: int, scope: Scope, statement: Statement, name: str, lambdas: set[Place]
    ) -> Change:
        """A condition has been exercised once each of its branches has."""
        if statement is scope.header or statement.kind in _UNSEEN:
            shown_by = [s for s in scope.statements if s.kind not in _UNSEEN][:1]
        else:
            shown_by = [*([] if statement.is_clause else [statement]), *statement.branches]
        return Change(
            self._place(side, scope, statement),
            statement.last,
            name,
            "call",
            frozenset({*lambdas, *(self._place(side, scope, s) for s in shown_by)}),
            self._early_uses(side, scope),
            callers=self._near(side, [(scope, 0)]),
            purpose=self._purposes.get(statement),
        )

    def _early_uses(self, side: int, function: Scope) -> frozenset[Place]:
        """Return what depends on the calls of a function that are made on import."""
        if (side, function) not in self._early:
            mentions = self._projects[side].referrers(function, guessing=True)
            early = [m for m in mentions if m[0].kind != "function" or m[1] is m[0].header]
            reads, classes, _ = self._uses(side, early, guessing=True)
            self._early[side, function] = frozenset(reads | classes)
        return self._early[side, function]

    def _on_import(
        self,
        side: int,
        scope: Scope,
        statement: Statement,
        name: str,
        lambdas: set[Place],
        by_value: bool,
    ) -> Change:
        """What an import sets has been exercised once all that reads it has."""
        project = self._projects[side]
        reads, objects, users = self._uses(side, [(scope, statement)])
        if scope.kind == "class":
            makers = [(scope, 0), *((member, 1) for member in project.members(scope))]
            made = self._uses(side, project.referrers(scope, guessing=True), guessing=True)
            objects |= made[0] | {
                self._place(side, member, first)
                for member in project.members(scope)
                if member.kind == "function"
                for first in member.statements[:1]
            }
            users += makers
            if _ENUMS.intersection(scope.makers) and statement is not scope.header:
                objects = set()  # Its members are constants, which the surface lists.
        bound = [f"{scope.name}.{bound}".lstrip(".") for bound in statement.binds]
        values = tuple(f"{project.modules[scope.path]}:{one}" for one in bound if by_value)
        return Change(
            self._place(side, scope, statement),
            statement.last,
            name,
            "import",
            frozenset(reads | lambdas),
            frozenset(objects if scope.kind == "class" or not reads else ()),
            values,
            self._near(side, users),
            statement.acts or statement is scope.header or statement.binds == ("*",),
        )

    def _add_file(self, path: str, packaged: bool) -> None:
        """A data file is read by the code that names it, its stem, its folder or its suffix."""
        folder, name = os.path.split(path)
        stem, suffix = os.path.splitext(name)
        if path.endswith(_NOT_DATA):
            return
        loose = packaged and suffix not in (*_PROSE, *_COMPILED)
        patterns = [(name, rf"(^|/){re.escape(name)}$")]
        if loose:
            patterns += [
                (word, rf"(^|/){re.escape(word)}/?$") for word in (stem, os.path.basename(folder))
            ]
            patterns += [(suffix, rf"(^|[*}}]|%s){re.escape(suffix)}$")] if suffix else []
        for text, pattern in patterns:
            if readers := list(self._projects[1].quoting(re.compile(pattern), text)):
                reads, objects, users = self._uses(1, readers)
                if packaged or reads or objects:
                    needs, one_of = frozenset(reads), frozenset(() if reads else objects)
                    near = self._near(1, users)
                    self.all.append(Change((1, path, 0), 0, path, "file", needs, one_of, (), near))
                return
        if packaged and suffix not in _PROSE:
            self.all.append(Change((1, path, 0), 0, path, "file"))

    def _uses(
        self, side: int, mentions: Iterable[Mention], guessing: bool = False
    ) -> tuple[set[Place], set[Place], list[tuple[Scope, int]]]:
        """Return the statements and the classes that mentions lead to, and their scopes."""
        reads, classes, users = set(), set(), []
        for mention in mentions:
            for scope, statement in self._projects[side].users(mention, guessing):
                if scope in self._unused[side]:
                    continue
                users.append((scope, 0))
                if statement:
                    shown_by = statement.branches if statement.is_clause else [statement]
                    reads |= {self._place(side, scope, s) for s in shown_by}
                elif scope.kind == "class" and scope.header:
                    classes.add(place := (side, scope.path, scope.header.line))
                    self.classes.setdefault((scope.path, scope.name), set()).add(place)
        return reads, classes, users

    def _place(self, side: int, scope: Scope, statement: Statement) -> Place:
        place = side, scope.path, statement.line
        self.spans[place] = max(statement.last, self.spans.get(place, 0))
        return place

    def _near(self, side: int, starts: Sequence[tuple[Scope, int]]) -> dict[Home, int]:
        """Only callers that both sides have are compared, so either side's will do."""
        key = frozenset((scope.path, scope.name, distance) for scope, distance in starts)
        if key not in self._distances:
            found = self._projects[side].distances(starts)
            self._distances[key] = {(s.path, s.name): far for s, far in reversed(found.items())}
        return self._distances[key]


def _body(scope: Scope, annotated: bool = False) -> object:
    """Return what is equal for two scopes that have the same code."""
    index = {statement: number for number, statement in enumerate(scope.statements)}
    return tuple(
        (s.text, annotated and s.annotation, s.binds, s.block, s.parent and index[s.parent])
        for s in scope.everything()
    )


def _differing(bodies: Sequence[list[Statement]], annotated: bool) -> list[list[Statement]]:
    """Return each side's statements that the other lacks, or has under another condition."""
    texts = [[s.text + (s.annotation if annotated else "") for s in body] for body in bodies]
    touched: list[list[Statement]] = [[], []]
    twins: dict[Statement, Statement] = {}
    same: list[tuple[Statement, Statement]] = []
    for kind, a, b, c, d in SequenceMatcher(None, texts[0], texts[1], autojunk=False).get_opcodes():
        old, new = bodies[0][a:b], bodies[1][c:d]
        if kind == "equal":
            same += zip(old, new, strict=True)
            continue
        touched[0] += old
        touched[1] += new
        twins |= {x: y for x, y in zip(old, new, strict=False) if x.kind == y.kind}
    twins |= dict(same)
    paired = set(twins.values())

    def conditions(statement: Statement) -> Iterator[tuple[Statement, str]]:
        while statement.parent:
            if statement.parent in twins or statement.parent in paired:
                yield twins.get(statement.parent, statement.parent), statement.block
            statement = statement.parent

    for one, other in same:
        if list(conditions(one)) != list(conditions(other)):
            touched[0].append(one)
            touched[1].append(other)
    return touched
