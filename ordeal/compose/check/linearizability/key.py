"""The check of one key: a search, and a short cut to proving that it is stuck for good.

To show that no order explains an operation, the search must try every order of all that came
before. But most failures have a local cause. So when it stalls, we also search an easier history,
which keeps only the latest results. If that is stuck at the same operation, so is the real one.
"""

from collections.abc import Iterator

from ....core.errors import ConfigError
from .history import Model, Op
from .rules import BUILT_IN, LOOKS, TESTS, BadOp, Move, Own, Rules
from .search import Search

# Places without progress that count as a stall, beyond one for each operation.
_PATIENCE = 200


class KeyCheck:
    """`steps` yields True after each bit of work, and ends when the key is decided."""

    def __init__(self, history: list[Op], indexes: list[int], model: str | Model) -> None:
        self.ops = [history[index] for index in indexes]
        self._model = model
        rules = self._rules_for(self.ops)
        self._moves: list[tuple[Op, Move]] = []
        for index, op in zip(indexes, self.ops, strict=True):
            try:
                self._moves.append((op, rules.move(op)))
            except BadOp as error:
                raise ConfigError(f"ops[{index}], {op}: {error}") from None
            except RecursionError:
                raise ConfigError(f"ops[{index}] holds a value nested too deeply.") from None
        self._search = Search(rules, self._moves)
        self._easier: Search | None = None
        self.finished = False
        self.steps = self._steps()

    @property
    def size(self) -> int:
        return self._search.size + (self._easier.size if self._easier else 0)

    @property
    def stuck_at(self) -> Op | None:
        """The first operation that no order found so far explains."""
        return self._search.stuck_at

    def _rules_for(self, ops: list[Op]) -> Rules:
        return Own(self._model) if isinstance(self._model, Model) else BUILT_IN[self._model](ops)

    def _steps(self) -> Iterator[bool]:
        search, furthest, stalled = self._search, 0, 0
        proof: Iterator[bool] | None = None
        for _ in search.run():
            yield True
            if search.furthest > furthest:
                furthest, stalled, proof, self._easier = search.furthest, 0, None, None
            elif (stalled := stalled + 1) > _PATIENCE + len(self.ops):
                proof = proof or self._prove(furthest)
                if next(proof, False):
                    break
        self.finished = True

    def _prove(self, rank: int) -> Iterator[bool]:
        """Yield False while at work, and True if no order explains the operation of this rank."""
        answered = self._search.answered
        stuck, window = answered[rank], 1
        while window < 4 * (rank + 1):
            checked = set(map(id, answered[max(rank + 1 - window, 0) : rank + 1]))
            self._easier = easier = self._keeping(checked, stuck)
            goal = next(at for at, op in enumerate(easier.answered) if op is stuck)
            for _ in easier.run():
                if easier.furthest > goal:
                    break
                yield False
            if easier.furthest <= goal:
                yield True
            window *= 4

    def _keeping(self, checked: set[int], last: Op) -> Search:
        """Return a search of the history up to an operation, with only some of its results."""
        ops = [
            op
            for op, move in self._moves
            if op.start <= last.end and (move[0] != LOOKS or id(op) in checked)  # type: ignore[operator]
        ]
        rules, moves = self._rules_for(ops), []
        for op in ops:
            move = rules.move(op)
            unchecked = move[0] == TESTS and id(op) not in checked
            moves.append((op, rules.unchecked(move) if unchecked else move))
        return Search(rules, moves, reuse=rules.finite)
