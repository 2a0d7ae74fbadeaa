"""Trying each answer to what the files do not say, and asking for those that matter."""

import json
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Question:
    """Something that only the user knows.

    Attributes:
        subject: A few words for it.
        text: Where it comes up, and why it is not known.
        table: Where in `ordeal.toml` the answer goes. None: the Spring file must change.
        line: An answer, to start from.
    """

    subject: str
    text: str
    table: str | None = None
    line: str = ""


def toml_line(key: str, value: object) -> str:
    name = key if key.isidentifier() and key.isascii() else json.dumps(key, ensure_ascii=False)
    return f"{name} = {json.dumps(value, ensure_ascii=False)}"


class Guesses:
    """One way of answering. It follows `script`, and takes the first option from there on.

    Attributes:
        answers: What was taken, for each matter that was open.
        questions: What would settle each.
    """

    def __init__(self, script: Sequence[int]) -> None:
        self._script = script
        self.taken: list[tuple[int, int]] = []
        self.answers: dict[Hashable, Hashable] = {}
        self.questions: dict[Hashable, Sequence[Question]] = {}

    def pick(self, matter: Hashable, options: Sequence[T], *questions: Question) -> T:
        if len(options) == 1:
            return options[0]
        step = len(self.taken)
        index = self._script[step] if step < len(self._script) else 0
        self.taken.append((index, len(options)))
        self.answers[matter], self.questions[matter] = options[index], questions
        return options[index]


def each_way(work: Callable[[Guesses], T]) -> Iterator[T]:
    """Do `work` once for every way of answering whatever it picks."""
    script: list[int] = []
    while True:
        guesses = Guesses(script)
        yield work(guesses)
        taken = guesses.taken
        while taken and taken[-1][0] + 1 == taken[-1][1]:
            taken.pop()
        if not taken:
            return
        script = [*(index for index, _ in taken[:-1]), taken[-1][0] + 1]


@dataclass(frozen=True)
class Needs:
    """All that stands in the way of a verdict."""

    problems: tuple[str, ...] = ()
    questions: tuple[Question, ...] = ()

    @classmethod
    def of(cls, problems: Iterable[str], questions: Iterable[Question]) -> "Needs":
        """Each is said once, however many breakers share it."""
        unique: dict[object, Question] = {}
        for question in questions:
            unique.setdefault((question.table, question.line or question.text), question)
        return cls(tuple(dict.fromkeys(problems)), tuple(unique.values()))

    @property
    def reasons(self) -> list[str]:
        return [*self.problems, *(question.text for question in self.questions)]

    def toml(self, spring: Sequence[str] = ()) -> str:
        """Return answers to start from, after the lines `spring` of `[breaker.spring]`."""
        tables = {"breaker.spring": list(spring)}
        for question in self.questions:
            if question.table:
                tables.setdefault(question.table, []).append(question.line)
        if not any(question.table for question in self.questions):
            return ""
        remarks = {
            "breaker.spring.exceptions": '  # each is any of "http_5xx", "timeout", "refused"'
        }
        return "\n\n".join(
            "\n".join([f"[{table}]{remarks.get(table, '')}", *lines])
            for table, lines in tables.items()
            if lines
        )

    def message(self, file: str, spring: Sequence[str] = ()) -> str:
        reasons, toml = self.reasons, self.toml(spring)
        if len(reasons) == 1 and not toml:
            return reasons[0]
        lines = [
            f"{file}: a verdict needs more than these files say.",
            *(f"- {r}" for r in reasons),
        ]
        return "\n".join([*lines, *(["", PASTE, "", toml] if toml else [])])


PASTE = "Put this in ordeal.toml, and correct any answer that is wrong:"
