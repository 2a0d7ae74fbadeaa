"""The models written plainly, a search of all orders, and simulated clients."""

import json
from functools import cache

from msgspec.structs import replace

from ordeal.compose.check.linearizability import Model, Op


def register(state, op):
    if op.f == "cas":
        return (op.value[1], True) if state == op.value[0] else (state, False)
    return (state, state) if op.f == "read" else (op.value, None)


def strings(state, op):
    if op.f == "read":
        return state, state
    return (op.value if op.f == "write" else state + op.value), None


def counter(state, op):
    if op.f == "read":
        return state, state
    return state + op.value, state + op.value if op.value == 2 else None


def members(state, op):
    if op.f in ("read", "contains"):
        return state, sorted(state) if op.f == "read" else op.value in state
    return (state | {op.value} if op.f == "add" else state - {op.value}), None


MODELS = {
    "register": Model(None, register, ["read"]),
    "strings": Model("", strings, ["read"]),
    "counter": Model(0, counter),
    "set": Model(frozenset(), members, ["read", "contains"]),
}
VERBS = {
    "register": ["read", "write", "cas"],
    "strings": ["read", "write", "append"],
    "counter": ["read", "add"],
    "set": ["read", "add", "remove", "contains"],
}


def first_unexplained(ops, model):
    """Try every order of one key's operations."""
    answered = sorted((op for op in ops if op.end is not None), key=lambda op: op.end)
    ops = answered + [op for op in ops if op.end is None]

    @cache
    def furthest(left, state):
        best = min([*left, len(answered)])
        for index in left:
            op = ops[index]
            if not any(ops[i].end < op.start for i in left if i < len(answered)):
                after, result = model.step(state, op)
                if op.end is None or result == op.result:
                    best = max(best, furthest(left - {index}, after))
        return best

    return [*answered, None][furthest(frozenset(range(len(ops))), model.initial)]


def simulate(chance, name, size, *, clients, values, lost=0.0, keys=1, verbs=None):
    """Return a linearizable history. `values` is how many there are, or None for a new one each."""
    model, clocks, planned = MODELS[name], [0.0] * clients, []
    for number in range(size):
        client = clocks.index(min(clocks))
        f = chance.choice(verbs or VERBS[name])

        def draw(number=number):
            return chance.randrange(values) if values else number

        value = draw()
        if f == "cas":
            value = [draw() if values else number - chance.randint(1, 4), value]
        elif name == "strings":
            value = ["a", "b", "ab", ""][value % 4] if values else f"x{value}y"
        elif name == "counter":
            value = [1, 2, 3, -1][value % 4] if values else 1
        start = clocks[client] + chance.random() / 4
        acts = start + chance.expovariate(1)
        clocks[client] = end = acts + chance.expovariate(1)
        key = chance.randrange(keys) if keys > 1 else None
        op = Op(client, f, key, None if f == "read" else value, None, start, end)
        if chance.random() < lost:
            op, acts = replace(op, end=None), chance.choice([acts, acts + 3, float("inf")])
        planned.append((acts, number, op))
    states, history = {}, []
    for _, _, op in sorted(planned):
        states[op.key], result = model.step(states.get(op.key, model.initial), op)
        history.append(op if op.end is None else replace(op, result=result))
    return sorted(history, key=lambda op: op.start)


def damage(chance, history):
    """Give one operation the result of another of its kind, or move it in time."""
    at = chance.choice([at for at, op in enumerate(history) if op.end is not None] or [0])
    op = history[at]
    if op.end is not None:
        alike = [each for each in history if (each.f, each.key) == (op.f, op.key) and each.end]
        result = chance.choice(alike).result
        if op.f == "add" or result == op.result:
            shift = chance.uniform(-4, 4)
            op = replace(op, start=op.start + shift, end=op.end + shift)
        else:
            op = replace(op, result=result)
    return [*history[:at], op, *history[at + 1 :]]


def recorded(path):
    """Yield the model, verdict and operations of each line of a file of recorded histories."""
    fields = ("client", "f", "key", "in", "out", "start", "end")
    for history in map(json.loads, path.read_text().splitlines()):
        ops = [Op(*map(op.get, fields)) for op in history["ops"]]
        yield history["model"], history["linearizable"], ops
