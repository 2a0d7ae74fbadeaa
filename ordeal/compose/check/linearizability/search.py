"""The search for an order of one key's operations.

It goes depth first and remembers where it has been, as in Wing and Gong's algorithm with Lowe's
cache. The open operation that ends first is *due*: nothing that starts later can come before it.
These rules keep the search small, and none of them changes how far the best order gets:

- The due operation is tried first. Another goes ahead of it only if the model can gain by that.
- A read that fits is taken at once.
- Of equal operations, only the one that ends first is tried.
- When a value is replaced, each open change may have been made just before, unseen. From then on
  it is optional, which stands for every subset of them at once.
- Unanswered operations are *spare*. A place once reached with more to spare is not visited again.
- A place from which an open read is hopeless waits. It can only show how far an order gets.
"""

from bisect import bisect_left, insort
from collections.abc import Hashable, Iterator, Sequence
from heapq import heappop, heappush
from sys import getsizeof

from .history import Op
from .rules import CHANGES, LOOKS, Move, Rules

# How many operations have started, the open ones, the state, and a bit for each spare operation.
# An open operation is twice its rank by end, plus 1 if it is optional.
Place = tuple[int, tuple[int, ...], Hashable, int]

_PLACE_BYTES = 400
# Places without progress after which a waiting one is taken up.
_PATIENCE = 500


class Search:
    """One key's search.

    Attributes:
        answered: The operations with an answer, by their ends.
        furthest: Some order explains this many of them. If that is all, the key is linearizable.
        size: An estimate of the bytes in use.
    """

    def __init__(self, rules: Rules, moves: Sequence[tuple[Op, Move]], *, reuse: bool = False):
        """With `reuse`, an unanswered operation may act many times. No real order gets further."""
        self._rules, self._reuse = rules, reuse
        answered = sorted((each for each in moves if each[0].end is not None), key=_end)
        spare = sorted(
            (each for each in moves if each[0].end is None and each[1][0] != LOOKS), key=_start
        )
        self.answered = [op for op, _ in answered]
        self.furthest = self.size = 0
        self._ends = [_end(each) for each in answered]
        self._moves = [move for _, move in answered]
        self._spare_moves = [move for _, move in spare]
        self._alike: dict[Move, int] = {}
        self._by_state: dict[Hashable, int] = {}  # Under None, those that can act in any state.
        for bit, move in enumerate(self._spare_moves):
            self._alike[move] = self._alike.get(move, 0) | 1 << bit
            state = rules.only_in(move)
            self._by_state[state] = self._by_state.get(state, 0) | 1 << bit
        self._arrivals = sorted(
            [(op.start, rank) for rank, op in enumerate(self.answered)]
            + [(op.start, ~bit) for bit, (op, _) in enumerate(spare)]
        )
        self._arrivals_of: dict[Move, list[int]] = {}
        for index, (_, rank) in enumerate(self._arrivals):
            move = self._spare_moves[~rank] if rank < 0 else self._moves[rank]
            if move[0] != LOOKS:
                self._arrivals_of.setdefault(move, []).append(index)

    @property
    def stuck_at(self) -> Op | None:
        return self.answered[self.furthest] if self.furthest < len(self.answered) else None

    def run(self) -> Iterator[None]:
        """Yield after each place, until `furthest` is final."""
        rules, total = self._rules, len(self._moves)
        visited: dict[tuple[int, tuple[int, ...], Hashable], list[int]] = {}
        # A heap, led by the place that could get furthest, and then by the latest.
        waiting: list[tuple[int, int, Place]] = []
        # A place is on the stack twice: to make the due move, and then the others.
        stack = [(self._settled(0, (), rules.initial, 0), True)]
        goal, stalled = total, 0
        while stack or waiting:
            yield
            stalled += 1
            if waiting and (not stack or stalled > _PATIENCE):
                limit, _, place = heappop(waiting)
                if -limit > self.furthest:
                    goal, stalled = -limit, 0
                    stack += [(place, False), *self._due_moves(place)]
                else:
                    waiting.clear()
                continue
            place, new = stack.pop()
            started, open_, state, spare = place
            if not new:
                stack += self._other_moves(place)
                continue
            if not open_:
                self.furthest = total
                return
            spares = visited.setdefault((started, open_, state), [])
            if spares:
                if any(spare | other == other for other in spares):
                    continue
                spares[:] = [other for other in spares if spare | other != spare]
            spares.append(spare)
            self.size += _PLACE_BYTES + 8 * len(open_) + rules.size(state) + getsizeof(spare)
            if (due := open_[0] >> 1) > self.furthest:
                self.furthest, stalled = due, 0
                goal = goal if due < goal else total
            limit = self._limit(place)
            if limit <= self.furthest:
                continue
            if limit < goal:
                heappush(waiting, (-limit, -self.size, place))
                continue
            if len(open_) > 1 or spare:
                stack.append((place, False))
            stack += self._due_moves(place)

    def _limit(self, place: Place) -> int:
        """Return the rank of the first open operation that nothing can make fit any more."""
        started, open_, state, spare = place
        moves = [self._moves[code >> 1] for code in open_]
        for code, move in zip(open_, moves, strict=True):
            if move[0] >= CHANGES or (rescuers := self._rules.rescuers(state, move)) is None:
                continue
            for rescuer in rescuers:
                if rescuer in moves or spare & self._alike.get(rescuer, 0):
                    break
                arrivals = self._arrivals_of.get(rescuer, ())
                at = bisect_left(arrivals, started)
                if at < len(arrivals) and self._arrivals[arrivals[at]][0] <= self._ends[code >> 1]:
                    break
            else:
                return code >> 1
        return len(self._moves)

    def _due_moves(self, place: Place) -> list[tuple[Place, bool]]:
        started, open_, state, spare = place
        move, rest = self._moves[open_[0] >> 1], open_[1:]
        found = []
        if (after := self._rules.step(state, move)) is not None:
            found.append((self._after(move, started, rest, after, spare), True))
        if open_[0] & 1:
            found.append((self._settled(started, rest, state, spare), True))
        return found

    def _other_moves(self, place: Place) -> list[tuple[Place, bool]]:
        """Return the places that going ahead of the due operation leads to, the likeliest last."""
        started, open_, state, spare = place
        rules, found = self._rules, []
        moves = [self._moves[code >> 1] for code in open_]
        watchers = [move for move in moves if move[0] < CHANGES]
        wanted = rules.wanted(state, watchers)
        tried = {(moves[0], open_[0] & 1)}
        for at, move in enumerate(moves):
            if move[0] == LOOKS or (kind := (move, open_[at] & 1)) in tried:
                continue
            tried.add(kind)
            if wanted is not None and move not in wanted:
                continue
            if (after := rules.step(state, move)) is not None and (
                move[0] < CHANGES or rules.useful(after, watchers)
            ):
                rest = open_[:at] + open_[at + 1 :]
                found.append((self._after(move, started, rest, after, spare), True))
        untried = spare & (self._by_state.get(None, 0) | self._by_state.get(state, 0))
        if wanted is not None:
            untried &= sum(self._alike.get(move, 0) for move in wanted)
        while untried:
            # The latest first: it is the likeliest to have acted just now.
            move = self._spare_moves[bit := untried.bit_length() - 1]
            untried &= ~self._alike[move]
            after = rules.step(state, move)
            if after != state and rules.useful(after, watchers):
                left = spare if self._reuse else spare & ~(1 << bit)
                found.append((self._after(move, started, open_, after, left), True))
        return found[::-1]

    def _after(
        self, move: Move, started: int, open_: tuple[int, ...], state: Hashable, spare: int
    ) -> Place:
        moves, step, still = self._moves, self._rules.step, []
        for code in open_:
            other = moves[code >> 1]
            if other[0] != LOOKS:
                still.append(code | (other[0] >= CHANGES and self._rules.hides(move, other)))
            elif step(state, other) is None:
                still.append(code)
        return self._settled(started, still, state, spare)

    def _settled(self, started: int, codes: Sequence[int], state: Hashable, spare: int) -> Place:
        """Open each operation that starts before the due one ends."""
        open_, arrivals, ends = list(codes), self._arrivals, self._ends
        while started < len(arrivals):
            start, rank = arrivals[started]
            if open_ and start > ends[open_[0] >> 1]:
                break
            started += 1
            if rank < 0:
                # Equal operations fill their bits from the lowest, so equal counts look the same.
                free = self._alike[self._spare_moves[~rank]] & ~spare
                spare |= free & -free
            elif (move := self._moves[rank])[0] != LOOKS or self._rules.step(state, move) is None:
                insort(open_, rank << 1)
        return started, tuple(open_), state, spare


def _start(pair: tuple[Op, Move]) -> float:
    return pair[0].start


def _end(pair: tuple[Op, Move]) -> float:
    return pair[0].end  # type: ignore[return-value]
