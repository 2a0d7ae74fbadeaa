"""From a difference to a witness: shrink it, replay it in new processes, and put it into words."""

import ast
import os
import sys
import tempfile
import textwrap
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

from ...core.errors import ConfigError
from ..contain import Allow
from ..inputs.containers import Record
from ..inputs.shape import Dice
from ..observe.observation import Observation
from ..options import Options
from ..search.referee import Mismatch, Trial
from ..search.shrink import Shrinker
from ..values.codec import decode, encode
from ..values.spell import spell
from ..values.terms import Term, node, tag_of
from .judge import NOTHING, Finding, Lenient, at, both_ran, first_difference, steady
from .layout import real_name
from .runs import Key, Program, Run, Setup, Task
from .sides import Clock, Over, Side, run_on
from .simpler import Statements, tidied
from .syntax import IMPORTS, Source, awaits, span_of, unparse

_FORKED_REPLAYS = 6  # A coin that both sides toss passes this once in 2,000 times.
_WORDS = 200
_RECHECK_SECONDS = 600


class Examiner:
    """Works on one difference at a time, each run in a process that has run nothing else.

    Args:
        sides: The base, the candidate, and the base again in another interpreter, as a control.
        fresh: Starts a new pair of workers without probes. It is told if they need the test runner.
    """

    def __init__(
        self,
        sides: Sequence[Side],
        fresh: Callable[[bool, Sequence[str]], Sequence[Side]],
        comparator: Lenient,
        options: Options,
        dice: Dice,
    ) -> None:
        self._sides, self._fresh, self._comparator = sides, fresh, comparator
        self._options, self._dice = options, dice

    def look(
        self, task: Task, times: int = 2, controlled: bool = True
    ) -> tuple[Finding | None, list[Run]]:
        """Return the first difference in what holds steady on each side, and each side's run."""
        tasks = [task._replace(seed=task.seed + turn) for turn in range(times)]
        answers = run_on(self._sides[: 2 + controlled], tasks, apart=True, seconds=float("inf"))
        runs = [answer[0] for answer in answers[:2]]
        if not both_ran(*(run for answer in answers for run in answer)):
            return None, runs
        events = [run.events for run in runs]
        for side, answer in enumerate(answers):
            for run in answer:
                events[side % 2] = steady(events[side % 2], run.events)[0]
        return first_difference(events[0], events[1], self._comparator), runs

    def holds(self, task: Task, finding: Finding) -> bool:
        again, _ = self.look(task, _FORKED_REPLAYS)
        return again is not None and again.nature == finding.nature

    def shrink(self, task: Task, finding: Finding, noisy: bool, seconds: float) -> Task:
        def run(case: Term) -> Trial:
            smaller = task._replace(program=task.program._replace(source=case[2][0]))
            found, _ = self.look(smaller, 1, noisy)
            if found and not noisy:  # Without an argument, it may have begun to read the clock.
                found, _ = self.look(smaller, 1)
            return trial(case, found)

        def trial(case: Term, found: Finding | None) -> Trial:
            same = found is not None and found.nature == finding.nature
            seen = Observation("returned", b"")
            return Trial(case, seen, seen, Mismatch("result", finding.difference) if same else None)

        best = node("tuple", [task.program.source])
        for start in _cut_after(task.program.source, finding):
            if run(case := node("tuple", [start])).mismatch:
                best = case
                break
        shape = Record("tuple", "", [Statements()])
        shrinker = Shrinker(
            shape, self._dice, run, trial(best, finding), time.monotonic() + seconds
        )
        return task._replace(program=task.program._replace(source=shrinker.shrink().case[2][0]))

    def replay(self, task: Task, finding: Finding) -> tuple[Program, Finding, int] | None:
        """Return the program as it can be pasted, if it differs alike in new interpreters."""
        task = self._pasteable(task)._replace(purpose="replay")
        expected, _ = self.look(task)
        if expected is None or expected.nature != finding.nature:
            return None
        inner = [expected.key.name] if expected.key.kind == "inner" else []
        forms: Any = ["alone", "session"] if task.program.form == "session" else ["test"]
        for form in forms:
            task = task._replace(program=task.program._replace(form=form))
            attempts = range(1, self._options.replay_attempts + 1)
            if all(self._in_new_workers(task._replace(seed=n), expected, inner) for n in attempts):
                return task.program, expected, len(attempts)
        return None

    def _pasteable(self, task: Task) -> Task:
        """A statement that raises on the way must not end the program."""
        finding, runs = self.look(task, 1)
        source = Source(task.program.source)
        raising = {key.span for run in runs for key in run.events if key.kind == "raised"}
        edits = [
            (
                statement,
                f"try:\n    {source.of(statement)}\nexcept Exception:\n    pass",
            )
            for statement in source.all(ast.stmt)
            if finding
            and span_of(statement) in raising
            and statement.end_lineno < finding.key.span[0]
            if not hasattr(statement, "body")
        ]
        return task._replace(program=task.program._replace(source=source.replaced(*edits)))

    def _in_new_workers(self, task: Task, expected: Finding, inner: Sequence[str]) -> bool:
        with ExitStack() as stack:
            sides = self._fresh(task.program.form != "alone", inner)
            for side in sides:
                stack.callback(side.close)
            runs = [answer[0] for answer in run_on(sides, [task._replace(limit=task.limit + 20)])]
        seen = [at(run.events, expected.key, expected.turn) for run in runs]
        alike = not any(map(self._comparator.compare, (expected.old, expected.new), seen))
        return both_ran(*runs) and alike and self._comparator.compare(*seen) is not None


def _cut_after(text: str, finding: Finding) -> list[str]:
    """Nothing after the difference matters, and often nothing around it in its own statement."""
    source, line = Source(text), finding.key.span[0]
    body = source.tree.body
    kept = [s for s in body if s.lineno <= line] if line else body
    cuts = [unparse(kept), text]
    if finding.key.kind in ("result", "value") and kept and not hasattr(kept[-1], "body"):
        cuts.insert(0, f"{unparse(kept[:-1])}\n{source.of(finding.key.span)}")
    return [cut for cut in map(tidied, cuts) if cut]


def shown(program: Program, header: str) -> str:
    """Return the text to paste."""
    file = real_name(program.test).partition("::")[0]
    if program.form == "test":
        body = textwrap.indent(program.source, "    ")
        owners = real_name(program.test).partition("[")[0].split("::")[1:-1]
        return f"# In {' of '.join([*reversed(owners), file])}\n{header}\n{body}"
    text, statements = program.source, Source(program.source).tree.body
    if awaits(ast.Module(statements, [])):
        imports = [s for s in statements if isinstance(s, IMPORTS)]
        rest = [s for s in statements if s not in imports]
        if isinstance(last := rest[-1], ast.Expr):
            rest[-1] = ast.Return(last.value)
        body = textwrap.indent(unparse(rest), "    ")
        text = tidied(
            f"{unparse(imports)}\nimport asyncio\nasync def main():\n{body}\nasyncio.run(main())"
        )
    return text if program.form == "alone" else f"# With the test configuration of {file}\n{text}"


def where(program: Program, finding: Finding) -> str:
    kind, span, name = finding.key
    path = finding.difference.path
    if kind == "inner":
        return f"result{path} of {name.partition(' ')[0].replace(':', '.')}"
    if kind in ("files", "printed"):
        return "files written" if kind == "files" else "standard output"
    source = Source(program.source)
    what = {"raised": "exception" if path else "outcome", "warned": "warnings"}.get(kind, "result")
    last = source.tree.body[-1]
    if span in (span_of(last), span_of(getattr(last, "value", None) or last)):
        return what + path
    quoted = source.of(span).splitlines()[0]
    return f"{what}{path} of {textwrap.shorten(quoted, 60, placeholder='…')}"


def outcome(key: Key, term: Term, part: Term) -> str:
    """Word one side. `part` is where in `term` the sides differ."""
    if term == NOTHING:
        return {"raised": "raised nothing", "warned": "gave no warning"}.get(key.kind, "nothing")
    if part is term or key.kind in ("files", "printed") or tag_of(part) in ("error", "accident"):
        verb = {"raised": "raised", "warned": "warned", "files": "wrote", "printed": "printed"}
        return f"{verb.get(key.kind, 'returned')} {spell(_readable(part), _WORDS)}"
    return spell(_readable(part), _WORDS)


def _readable(term: Term) -> Term:
    if type(term) is not tuple:
        return term
    if term[0] in ("error", "accident"):
        return ("error", term[1], term[2][:1])
    return (term[0], term[1], tuple(map(_readable, term[2])))


def recipe_for(
    program: Program, finding: Finding, watched: Mapping[str, Any], options: Options
) -> Any:
    kind, span, name = finding.key
    allow = options.allow
    return {
        "source": program.source,
        "test": real_name(program.test),
        "form": program.form,
        "kind": kind,
        "span": list(span),
        "call": name,
        "index": finding.turn,
        "watched": {path: list(names) for path, names in watched.items()} if name else {},
        "rtol": options.rtol,
        "atol": options.atol,
        "max_items": options.max_items,
        "allow": {key: list(values) for key, values in vars(allow).items() if values},
    }


def stored(term: Term) -> Any:
    """The codec knows an error as a class and a message."""
    return encode(_recoded(term))


def _recoded(term: Term) -> Term:
    if type(term) is not tuple:
        return term
    items = tuple(map(_recoded, term[2]))
    if term[0] in ("error", "accident"):
        return ("error", term[1], (node("list", items) if term[0] == "error" else items[0],))
    return (term[0], term[1], items)


def _restored(term: Term) -> Term:
    if type(term) is not tuple:
        return term
    items = tuple(map(_restored, term[2]))
    if term[0] == "error":
        return (
            ("error", term[1], items[0][2])
            if tag_of(items[0]) == "list"
            else ("accident", term[1], items)
        )
    return (term[0], term[1], items)


def recheck(
    recipe: Any,
    expected: Any,
    root: str,
    roots: Sequence[str] = ("",),
    python: str = sys.executable,
    search_path: Sequence[str] = (),
) -> tuple[str, str]:
    """Run a witness on the code in `root`, which stays read-only.

    `expected` is one side's part of `Found.expected`. Return "held", "broken" or "could_not_run",
    and a message.
    """
    try:
        program = Program(recipe["source"], recipe["test"], recipe["form"])
        key, index = (
            Key(recipe["kind"], tuple(recipe["span"]), recipe["call"]),
            int(recipe["index"]),
        )
        comparator = Lenient(recipe["rtol"], recipe["atol"])
        watched, most = dict(recipe["watched"]), int(recipe["max_items"])
        allow = Allow.parse(recipe["allow"], root)
    except (KeyError, TypeError, ValueError) as error:
        raise ConfigError(f"The guard's program is not one that ordeal wrote: {error!r}") from None
    wanted = _restored(decode(expected, "the guard"))
    clock = Clock(time.monotonic() + _RECHECK_SECONDS, threading.Event())
    with tempfile.TemporaryDirectory(prefix="ordeal-guard-", ignore_cleanup_errors=True) as scratch:
        setup = Setup(
            checkout=os.path.realpath(root),
            writable=False,
            scratch=scratch,
            at="",
            roots=tuple(roots),
            search_path=tuple(search_path),
            prepare=None,
            allow=allow,
            tests=None,
            watched=watched,
            max_items=most,
            max_memory_mb=Options().max_memory_mb,
            probes=False,
            session=program.form != "alone",
        )
        with closing(Side(setup, python, os.environ, clock)) as side:
            try:
                ((run,),) = run_on([side], [Task(program, "replay", 60)])
            except Over:
                run = Run("stuck", "gave no answer")
    if run.status != "ran":
        refused = "Ordeal refused " if run.status == "refused" else ""
        return "could_not_run", f"{program.source}\n  could not be run: {refused}{run.why}"
    seen = at(run.events, key, index)
    told = f"{program.source}\n  expected: {outcome(key, wanted, wanted)}"
    early = [k for k in run.events if k.kind == "raised" and k != key and k.span[0] <= key.span[0]]
    stopped = [k for k in early if not _is_caught(program.source, k)]
    if stopped and seen == NOTHING:
        raised = at(run.events, stopped[0], 0)
        lacking = raised[1].endswith(("ImportError", "ModuleNotFoundError"))
        status = "could_not_run" if lacking else "broken"
        return status, f"{told}\n  observed: {outcome(stopped[0], raised, raised)}"
    if found := comparator.compare(wanted, seen):
        told += f"\n  observed: {outcome(key, seen, seen)}"
        if found.path:
            old, new = (spell(_readable(part), _WORDS) for part in found[1:])
            told += f"\n  {found.path} should be {old}, and is {new}"
        return "broken", told
    return "held", told.replace("\n  expected:", "")


def _is_caught(text: str, key: Key) -> bool:
    guards = Source(text).all(ast.Try, ast.With)
    return any(guard.lineno < key.span[0] <= guard.end_lineno for guard in guards)
