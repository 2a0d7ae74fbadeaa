from hypothesis import given, settings
from hypothesis import strategies as st

from ordeal import Trace
from ordeal.compose import Inject, Restore, Send, Start
from ordeal.compose.check.coverage import coverage
from ordeal.compose.check.soundness import why_unsound
from ordeal.compose.faults import FAULTS
from ordeal.compose.history.actions import step_of
from ordeal.compose.plan.scenario import Scenario

from .conftest import CREATE, READ, STATIC
from .model import config_of, explored, perform

quick = settings(derandomize=True, database=None, deadline=None, max_examples=15)


@st.composite
def configs(draw):
    requests, given_names = [], []
    for index in range(draw(st.integers(1, 7))):
        needs = draw(st.lists(st.sampled_from(given_names), max_size=2)) if given_names else []
        method = draw(st.sampled_from(["GET", "GET", "POST", "DELETE"]))
        captures = method != "DELETE" and draw(st.booleans())
        requests.append(
            {
                "name": f"op{index}",
                "method": method,
                "path": "/x" + "".join(f"/{{{name}}}" for name in needs),
                "capture": {f"v{index}": "json.id"} if captures else {},
                "faultable": draw(st.sampled_from([None, None, False]))
                if method != "GET"
                else None,
                "recheck": method == "GET" and not captures and draw(st.booleans()),
            }
        )
        given_names += requests[-1]["capture"]
    faults = [name for name, fault in FAULTS.items() if fault.scope != "link"]
    return config_of(
        *draw(st.permutations(requests)),
        faults=draw(st.lists(st.sampled_from(faults), max_size=3)),
        faults_at_once=draw(st.integers(1, 2)),
        seed=draw(st.integers(0, 99)),
    )


@quick
@given(configs())
def test_a_plan_is_valid_repeatable_and_covers_every_cell(config):
    trace = explored(config)
    assert Trace.from_bytes(trace.to_bytes()) == trace == explored(config)
    assert {cell.status for cell in coverage(trace)} <= {"PASS"}, (
        trace.settings,
        coverage(trace)[0],
    )
    for action in trace.actions:
        if isinstance(action, Send) and action.window:
            assert config.operations[action.name].faultable is not False


@quick
@given(configs())
def test_a_plan_never_asks_for_what_it_deleted_or_mixes_parents(config):
    actions, deleted = explored(config).actions, set()
    for action in actions:
        if isinstance(action, Send):
            op = config.operations[action.name]
            assert action.client or action.window or not deleted & set(action.uses.values())
            for source in action.uses.values():
                for name, parent in actions[source].uses.items():
                    assert action.uses.get(name, parent) == parent
            if op.method == "DELETE" and action.uses:
                deleted.add(action.uses[op.path.rpartition("{")[2][:-1]])


def test_steps_and_probability_are_obeyed():
    assert explored(config_of(STATIC, steps=3, fault_probability=1)).faults == 3
    assert explored(config_of(CREATE, READ, steps=500, faults=[], clients=1)).requests == 500
    assert explored(config_of(STATIC, faults=[])).requests == 50
    assert 60 < explored(config_of(STATIC, steps=1000, fault_probability=0.1)).faults < 140
    assert "none that reaches the app landed" in why_unsound(
        explored(config_of(STATIC, fault_probability=0))
    )


def test_a_plan_has_faults_back_to_back_and_a_long_outage():
    trace = explored(config_of(CREATE, READ))
    pairs = {
        (one.service, two.service)
        for one, two in zip(trace.actions, trace.actions[1:], strict=False)
        if isinstance(one, Restore) and isinstance(two, Inject)
    }
    assert pairs == {("a", "a"), ("b", "b"), ("a", "b"), ("b", "a")}
    assert {a.service for a in trace.actions if getattr(a, "held", 0) == 5} == {"a", "b"}


def test_recheck_reads_every_value_after_every_recovery():
    actions = explored(config_of(CREATE, READ | {"recheck": True}, steps=2)).actions
    last = max(index for index, action in enumerate(actions) if isinstance(action, Restore))
    written = {index for index, action in enumerate(actions) if action.name == "create"}
    assert {action.uses["id"] for action in actions[last + 1 :]} == written


def test_recheck_takes_the_newest_version_of_each_thing():
    config = config_of(
        {"name": "create", "method": "POST", "capture": {"id": "json.id", "v": "json.v"}},
        {"name": "update", "method": "PUT", "path": "/{id}", "capture": {"v": "json.v"}},
        {"name": "read", "path": "/{id}", "expect_json": {"json.v": "{v}"}},
    )
    create, update, read = config.workload.flow
    scenario = Scenario({})
    scenario.record(1, create, {}, {"id": "x", "v": 1})
    scenario.record(2, update, {"id": 1}, {"v": 2})
    scenario.record(3, create, {}, {"id": "y", "v": 1})
    states = [scenario.around(read, "id", id) for id in scenario.captures("id")]
    assert states == [{"id": 1, "v": 2}, {"id": 3, "v": 3}]


def test_recheck_costs_no_more_for_each_step_in_a_longer_run():
    def requests(steps):
        read = READ | {"recheck": True}
        trace = explored(config_of(CREATE, read, steps=steps, fault_probability=1, clients=1))
        made = {i for i, action in enumerate(trace.actions) if action.name == "create"}
        last = max(i for i, action in enumerate(trace.actions) if isinstance(action, Restore))
        assert {a.uses["id"] for a in trace.actions[last:] if a.name == "read"} == made
        return trace.requests / steps

    assert requests(800) < 1.2 * requests(100)


def test_a_huge_number_of_steps_is_not_planned_ahead():
    trace = explored(config_of(STATIC, steps=10_000_000), lambda done: len(done) > 20)
    assert len(trace.actions) < 30


def test_only_the_first_request_after_a_landed_fault_passes_a_cell():
    config = config_of(STATIC, {"name": "other"}, services=["a"])
    steps = [Start(), Inject("kill", "a"), Restore("kill", "a"), Send("static"), Send("other")]
    cells = {
        cell.operation: cell.status
        for cell in coverage(perform(config, map(step_of, range(5), steps)))
    }
    assert cells == {"static": "PASS", "other": "NOT EXERCISED"}


def test_a_request_whose_grandparent_was_replaced_gets_a_whole_new_line():
    def make(name, path):
        return {"name": name, "method": "POST", "path": path, "capture": {name: "json.id"}}

    chain = [make("x", "/"), make("y", "/{x}"), make("z", "/{y}"), {"path": "/{x}/{z}"}]
    for seed in range(10):
        trace = explored(config_of(*chain, faults=[], steps=40, seed=seed, clients=1))
        assert trace.requests >= 40  # No step was skipped for want of state.
