import json
import os
import random
from pathlib import Path

import pytest
from msgspec.structs import replace

from ordeal import ConfigError
from ordeal.compose.check.linearizability import Model, Op, linearizable
from ordeal.compose.check.linearizability.key import KeyCheck

from .reference import MODELS, VERBS, damage, first_unexplained, recorded, simulate

RECORDED = os.environ.get("ORDEAL_TEST_HISTORIES")


def small_histories(name, how_many):
    for seed in range(how_many):
        chance = random.Random(seed)
        history = simulate(
            chance,
            name,
            chance.randint(2, 11),
            clients=chance.randint(1, 6),
            values=chance.choice([2, 3, 4, None]),
            lost=chance.choice([0, 0.2, 0.4]),
            verbs=[*chance.choices(VERBS[name], k=5), "read"],
        )
        for _ in range(chance.randint(0, 8)):
            history = damage(chance, history)
        if seed % 3 == 0:  # Times that tie.
            history = [
                replace(op, start=round(op.start), end=op.end and round(op.end)) for op in history
            ]
        if any(op.end is not None for op in history):
            yield history, first_unexplained(history, MODELS[name])


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("patience", [2, 500])
def test_it_agrees_with_trying_every_order(name, patience, monkeypatch):
    monkeypatch.setattr("ordeal.compose.check.linearizability.search._PATIENCE", patience)
    failures = 0
    for history, first in small_histories(name, 400):
        failures += first is not None
        for model in (name, MODELS[name]):
            result = linearizable(history, model)
            assert result.status == ("failed" if first else "passed")
            assert result.unexplained is first
    assert failures > 20


@pytest.mark.parametrize("name", MODELS)
def test_the_short_cut_never_blames_an_operation_that_can_be_explained(name):
    proofs = 0
    for history, first in small_histories(name, 150):
        key = KeyCheck(history, list(range(len(history))), name)
        for rank, op in enumerate(key._search.answered):
            proved = any(key._prove(rank))
            proofs += proved
            assert op is first or not proved
            if op is first:
                break
    assert proofs > 10


@pytest.mark.skipif(not RECORDED, reason="ORDEAL_TEST_HISTORIES names no folder")
def test_recorded_histories():
    histories = [each for file in Path(RECORDED).glob("*.jsonl") for each in recorded(file)]
    assert histories
    for model, verdict, ops in histories:
        assert linearizable(ops, model).status == ("passed" if verdict else "failed")


@pytest.mark.parametrize(
    ("name", "wrong"), [("register", -7), ("strings", "?"), ("counter", -7), ("set", [-7])]
)
def test_many_clients_and_many_timeouts(name, wrong):
    verbs = ["add", "add", "read"] if name == "set" else None
    options = {"clients": 10, "values": None, "lost": 0.05, "verbs": verbs}
    history = simulate(random.Random(1), name, 600, **options)
    assert linearizable(history, name).status == "passed"
    last = max((op for op in history if op.f == "read" and op.end), key=lambda op: op.end)
    history[history.index(last)] = spoilt = replace(last, result=wrong)
    assert linearizable(history, name).unexplained is spoilt


def test_work_grows_with_the_length_of_an_easy_history():
    def steps(size):
        history = simulate(random.Random(1), "register", size, clients=5, values=None, lost=0.01)
        return sum(KeyCheck(history, list(range(size)), "register").steps)

    assert steps(10_000) < 15 * steps(1000)


def test_the_earliest_failure_of_any_key_is_named():
    def stale(key, at):
        return [
            Op(0, "write", key, 1, None, at, at + 1),
            Op(1, "read", key, None, 2, at + 2, at + 3),
        ]

    result = linearizable(stale("late", 10) + stale("<early>", 0) + stale("last", 20))
    assert result.summary().startswith(
        "Not linearizable: no order explains read() on '<early>' -> 2"
    )
    assert (result.exit_code, result.keys, len(result.nearby)) == (1, 3, 2)
    assert json.loads(json.dumps(result.to_dict()))["unexplained"]["start"] == 2
    assert "<early>" not in result._repr_html_()
    with pytest.raises(AssertionError, match="by client 1"):
        result.check()


@pytest.mark.parametrize(
    ("model", "f", "values", "result", "status"),
    [
        ("register", "write", [{"a": [1]}], {"a": (1.0,)}, "passed"),
        ("register", "write", [1], True, "failed"),
        ("counter", "add", [0.1, 0.2], 0.3, "passed"),
        ("counter", "add", [None, None], 2, "passed"),
        ("set", "add", [[1], "a"], ["a", [1]], "passed"),
        ("set", "add", [1], [1, 1], "failed"),
        ("set", "add", range(5000), set(range(5000)), "passed"),
        ("set", "add", range(5000), set(range(5000)) - {4097}, "failed"),
    ],
)
def test_values_are_compared_as_data(model, f, values, result, status):
    ops = [Op(0, f, value=value, start=at, end=at) for at, value in enumerate(values)]
    ops.append(Op(0, "read", result=result, start=1e6, end=1e6))
    assert linearizable(ops, model).status == status


@pytest.mark.parametrize("budget", [{"max_time": 0.05}, {"max_memory_mib": 0.5}])
def test_the_end_of_the_budget_is_no_verdict(budget):
    queue = Model((), lambda state, op: ((*state, op.value), len(state) >= 0))
    hard = [Op(n, "push", "a", n, True, 0, 1) for n in range(30)]
    hard.append(Op(0, "push", "a", 0, False, 2, 3))
    result = linearizable(hard, queue, **budget)
    assert (result.status, result.exit_code) == ("error", 2)
    assert next(iter(budget)) in result.summary()
    # A hard key does not hide another key's failure.
    wrong = Op(0, "push", "b", 0, False, 5, 6)
    assert linearizable([*hard, wrong], queue, max_memory_mib=8).unexplained is wrong


def test_a_history_with_no_answer_proves_nothing():
    assert linearizable([Op(0, "write", value=1, start=0, end=None)]).status == "error"


READ = Op(0, "read", start=0, end=1)


@pytest.mark.parametrize(
    ("ops", "model", "message"),
    [
        ([], "register", "empty"),
        ([READ], "registre", "Did you mean 'register'"),
        ([{"f": "read"}], "register", r"ops\[0\] is of type dict"),
        ([READ, Op(0, "read", start=0)], "register", r"ops\[1\].*set end=None"),
        ([replace(READ, end=-1)], "register", "ends at -1"),
        ([replace(READ, key=[])], "register", "hashable"),
        ([replace(READ, f="raed")], "set", "Did you mean 'read'"),
        ([replace(READ, f="cas", value=1)], "register", r"\[old, new\]"),
        ([replace(READ, f="cas", value=[1, 2])], "register", "True or False"),
        ([READ], "strings", "must be text"),
        ([READ], "counter", "must be a number"),
        ([READ], "set", "a list or a set"),
        ([READ], Model([], lambda state, op: (state, None)), "must be hashable"),
        ([READ], Model(0, lambda state, op: 1 / state), "ZeroDivisionError"),
        ([READ], Model(0, lambda state, op: (1, None), ["read"]), "changed the state"),
    ],
)
def test_mistakes_are_named(ops, model, message):
    with pytest.raises(ConfigError, match=message):
        linearizable(ops, model)
