"""Whole explorations, on real processes and real containers."""

import json
import shutil

import pytest

from ordeal import ComposeRunner, ConfigError, HarnessError, Replayer, Trace
from ordeal.compose import Inject, Restore, Send

from .conftest import CREATE, READ, STATIC


def explore(config):
    return ComposeRunner(config).run()


def names(trace):
    return [action.name for action in trace.actions[1:]]


@pytest.mark.slow
def test_a_correct_app_passes_every_cell(shop):
    """Field cases 1 and 2 too: on Docker it has `restart: always` and an engine-chosen port."""
    config = shop.config(faults=["kill", "restart", "pause"], steps=12, fault_probability=1)
    result = explore(config)
    assert result.status == "passed", result.summary()
    assert {cell.status for cell in result.coverage} == {"PASS"}
    assert len(result.coverage) == 6 * 5
    assert all(a.landed for a in result.trace.actions if isinstance(a, Restore))
    assert {(r.fault, r.service) for r in result.recoveries} == set(config.targets)
    assert "policy" not in result.summary()
    assert Trace.load(result.trace_path) == result.trace
    assert result.trace_path.name == f"compose-42-{result.trace.digest()[:12]}.json"


@pytest.mark.slow
def test_a_lost_write_is_found_shrunk_and_replayed_elsewhere(shop, tmp_path):
    result = explore(shop.config("forget"))
    assert names(result.trace) == ["create", "kill store", "recover from kill store", "read"]
    assert (result.replay.attempted, result.replay.reproduced) == (3, 3)
    assert result.failure.kind == "unexpected_status"
    assert "404" in result.failure.detail and "404" not in result.failure.message
    assert any("404" in line for line in result.trace.logs["store"])
    assert result.summary().index("Shrunk from") < result.summary().index("Log of store")
    assert result.coverage[0].status == "FAIL"
    assert str(tmp_path) not in result.trace_path.read_text()
    with pytest.raises(AssertionError, match="attempted 3 / reproduced 3"):
        result.check()

    moved = shutil.move(shop.folder, tmp_path / "möved here")
    again = Replayer(moved / result.trace_path.relative_to(shop.folder)).replay(1)
    assert again.reproduced == 1
    assert again.attempts[0].trace.actions[1].captured != result.trace.actions[1].captured


@pytest.mark.slow
def test_a_hang_is_held_and_its_request_is_kept(shop):
    result = explore(shop.config("wedge", faults=["pause"], replay_attempts=2))
    window = [a for a in result.trace.actions if isinstance(a, Send) and a.window]
    restore = next(a for a in result.trace.actions if isinstance(a, Restore))
    assert len(window) == 1 and restore.held >= 0.5
    assert result.replay.reproduced == 2


@pytest.mark.slow
def test_link_faults_land_only_where_there_is_traffic(shop):
    faults = ["link_reset", "link_error", "link_drop_reply", "link_slow", "link_hang"]
    config = shop.config(
        linked=True, faults=faults, requests=[CREATE, READ, STATIC], steps=15, fault_probability=1
    )
    result = explore(config)
    assert result.status == "passed", result.summary()
    status = {(cell.operation, cell.fault): cell.status for cell in result.coverage}
    assert {status["read", fault] for fault in faults} == {"PASS"}
    assert {status["static", fault] for fault in faults} == {"NOT EXERCISED"}


@pytest.mark.slow
def test_a_service_that_exits_after_a_fault_is_a_finding_at_once(shop):
    result = explore(shop.config("locked", startup_timeout=200, replay_attempts=1))
    assert result.failure.message == "store must be running after kill store"
    assert "store.lock is held" in result.trace.logs["store"]
    assert (result.trace.requests, result.trace.faults, result.replay.reproduced) == (0, 1, 1)


def test_a_service_that_dies_at_start_is_no_finding(shop):
    with pytest.raises(HarnessError, match=r"(?s)store exited with code 1.*store.lock is held"):
        explore(shop.config("dead", startup_timeout=200))


@pytest.mark.slow
@pytest.mark.parametrize("code", [0, 3])
def test_a_job_that_nothing_waits_for_ends_before_the_first_request(local, code):
    """Field case 3, with a job that is slower than the app's own start."""
    settings = local.settings()
    seed = {"command": ["sh", "-c", f"sleep 1; exit {code}"]}
    config = local.config(
        processes=settings["processes"] | {"seed": seed}, requests=[STATIC], steps=1
    )
    if code:
        with pytest.raises(HarnessError, match="seed exited with code 3 while the stack was"):
            explore(config)
    else:
        result = explore(config)
        assert result.status == "passed" and result.trace.actions[0].seconds >= 1


@pytest.mark.slow
def test_an_app_that_is_never_ready_again(local):
    config = local.config("never_ready", startup_timeout=4, replay_attempts=1, shrink=False)
    result = explore(config)
    assert result.failure.kind == "readiness_timeout"
    assert (result.failure.detail, result.replay.reproduced) == ("/health answers 503", 1)


@pytest.mark.slow
def test_recheck_finds_the_loss_of_an_earlier_write(local):
    result = explore(local.config("newest", requests=[CREATE, READ | {"recheck": True}]))
    assert (result.trace.requests, result.trace.faults, result.replay.reproduced) == (3, 1, 3)


@pytest.mark.slow
@pytest.mark.parametrize("recheck", [False, True])
def test_a_write_acknowledged_during_a_fault_must_be_there_afterwards(local, recheck):
    settings = {
        "services": ["store"],
        "requests": [CREATE | {"faultable": True}, READ | {"recheck": recheck}],
        "replay_attempts": 1,
    }
    result = explore(local.config("false_yes", **settings))
    assert names(result.trace) == ["kill store", "create", "recover from kill store", "read"]
    refusing = Replayer(result.trace_path, config=local.config(**settings)).replay()
    assert refusing.status == "passed" and "was refused" in refusing.summary()


@pytest.mark.slow
def test_a_flaky_failure_is_repeated_on_one_stack(local, tmp_path):
    config = local.config(
        env={"TALLY": str(tmp_path / "tally")},
        services=["api"],
        requests=[{"name": "sometimes", "path": "/sometimes"}],
        replay_attempts=4,
    )
    result = explore(config)
    assert (result.replay.attempted, result.replay.reproduced) == (4, 4)
    assert result.trace.requests <= 2 and result.trace.faults == 1
    assert result.trace.rounds > 1 and "only some tries" in result.summary()


@pytest.mark.slow
def test_a_failure_that_heals_suggests_within(local):
    config = local.config("warm_up", services=["api"], heal_seconds=20, replay_attempts=1)
    result = explore(config)
    assert result.trace.healing.healed
    assert "within = " in result.summary()


JOBS = [
    {"name": "submit", "method": "POST", "path": "/jobs", "capture": {"job": "json.id"}},
    {"name": "poll", "path": "/jobs/{job}", "expect_json": {"json.state": "done"}, "within": 2},
]


def test_the_right_answer_may_come_later(local):
    """Field case 5."""
    result = explore(local.config(requests=[JOBS[0], JOBS[1] | {"within": 30}], faults=[], steps=2))
    assert result.status == "passed"
    assert names(result.trace) == ["submit", "poll"]
    assert result.trace.actions[2].polls > 2


@pytest.mark.slow
def test_an_answer_that_never_comes_is_one_stable_finding(local):
    result = explore(local.config("stuck", requests=JOBS, faults=[], replay_attempts=2))
    assert result.failure.message == 'poll must answer with json.state = "done" within 2 s'
    assert "queued" in result.failure.detail
    assert result.replay.reproduced == 2


def test_a_failure_before_any_fault_says_so(local):
    wrong = STATIC | {"expect_json": {"json.count": True}}
    result = explore(local.config(requests=[CREATE, READ, wrong], replay_attempts=1))
    assert (result.status, result.failure.kind) == ("failed", "unexpected_json")
    assert "no fault was involved" in result.summary().splitlines()[0]
    assert result.coverage[0].fault == "none"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"requests": [{"path": "/status/401"}]}, "answered 401 before any fault"),
        ({"requests": [{"path": "/status/403"}]}, "answered 403 before any fault"),
        ({"health_path": "/helth", "startup_timeout": 200}, "/helth answers 404"),
        (
            {"requests": [{"headers": {"X-Key": "${NOT_SET_ANYWHERE}"}}]},
            "NOT_SET_ANYWHERE is unset",
        ),
        ({"requests": [STATIC | {"check": "nowhere:check"}]}, "cannot be loaded"),
        ({"requests": [STATIC | {"check": lambda _: 1 / 0}]}, "ZeroDivisionError"),
        ({"requests": []}, "no promise"),
        ({"faults": ["partition"]}, "partition"),
    ],
)
def test_our_own_mistakes_are_not_findings(local, settings, message):
    with pytest.raises(ConfigError, match=message):
        explore(local.config(**settings))


def test_faults_that_never_land_prove_nothing(local):
    faults = ["link_reset", "delay_response"]
    config = local.config(linked=True, faults=faults, requests=[STATIC], steps=2)
    result = explore(config)
    assert (result.status, result.exit_code) == ("error", 2)
    assert "the link saw no traffic" in result.reason


def test_client_faults_are_said_not_to_touch_the_service(local):
    result = explore(local.config(faults=None, services=[], steps=2, requests=[STATIC]))
    assert [a.fault for a in result.trace.actions if isinstance(a, Inject)] == [
        "corrupt_response",
        "delay_response",
    ]
    assert result.status == "passed" and "do not touch the service" in result.summary()


def test_a_budget_is_obeyed_and_its_gaps_are_counted(local):
    result = explore(local.config(steps=1))
    assert result.trace.faults == 1
    assert "7 NOT EXERCISED" in result.summary().splitlines()[0]


def test_a_deleted_item_is_not_read(local):
    delete = {"name": "delete", "method": "DELETE", "path": "/items/{id}"}
    result = explore(local.config(requests=[READ, delete, CREATE], faults=[], steps=100))
    assert result.status == "passed", result.summary()


def test_a_named_check_is_found_beside_the_config(local):
    source = "def is_open(response):\n    return response.json()['open'] is {}\n"
    config = local.config(
        requests=[STATIC | {"check": "checks:is_open"}], faults=[], steps=1, replay_attempts=1
    )
    (local.folder / "checks.py").write_text(source.format(True))
    assert explore(config).status == "passed"
    (local.folder / "checks.py").write_text(source.format(False))
    assert explore(config).failure.message == "static must pass its check"
    assert not list(local.folder.glob("__pycache__"))


def test_a_lambda_replays_here_but_not_from_its_file(local):
    config = local.config(requests=[STATIC | {"check": lambda _: False}], replay_attempts=1)
    result = explore(config)
    assert Replayer(result.trace).replay().reproduced == 1
    with pytest.raises(ConfigError, match="lambda"):
        Replayer(result.trace_path)


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/gzip", None),
        ("/drip", "request_error"),
        ("/half", "request_error"),
        ("/crash", "request_error"),
        ("/huge", "invalid_json"),
        ("/latin", "invalid_json"),
        ("/nan", "invalid_json"),
        ("/deep", "invalid_json"),
        ("/surrogate", "unexpected_json"),
    ],
)
def test_a_misbehaving_service_gets_the_right_kind_of_result(local, path, kind):
    request = {"path": path, "expect_json": {"json.ok": True}}
    timeout = 0.5 if path == "/drip" else 20
    config = local.config(
        requests=[request], faults=[], steps=1, request_timeout=timeout, replay_attempts=1
    )
    result = explore(config)
    assert (result.failure and result.failure.kind) == kind
    assert json.loads(json.dumps(result.to_dict()))["status"] == result.status
    assert Trace.load(result.trace_path).failure == result.failure


def test_mutants_name_the_weak_operations(local):
    loose = READ | {"expect_status": [200, 404]}
    result = explore(local.config(requests=[CREATE, loose, STATIC], steps=6, workload_mutations=9))
    assert result.status == "passed"
    assert set(result.mutations.weak) == {"read", "static"}
    assert result.mutations.killed > 0 and result.mutations.inconclusive == 0
    assert "Strengthen static" in result.summary()


def test_a_strong_workload_kills_every_mutant(local):
    result = explore(local.config(steps=2, workload_mutations=4))
    assert result.to_dict()["mutations"] == {"killed": 4, "survived": 0, "inconclusive": 0}
    assert result.mutations.certain > 0 and "cannot survive" in " ".join(result.summary().split())
    assert len({(m.operation, m.service) for m in result.mutations.mutants}) > 2


def test_an_unstable_control_is_inconclusive(local, tmp_path):
    (tmp_path / "tally").write_text("x")
    config = local.config(
        env={"TALLY": str(tmp_path / "tally")},
        services=["api"],
        requests=[{"path": "/sometimes"}],
        steps=1,
        workload_mutations=3,
    )
    result = explore(config)
    assert (result.status, result.mutations.killed) == ("error", 0)
    assert result.mutations.inconclusive > 0


@pytest.mark.slow
def test_replayer_shrinks_a_saved_exploration(local):
    config = local.config(
        "forget", requests=[CREATE, READ, STATIC], shrink=False, replay_attempts=1
    )
    result = explore(config)
    assert result.trace is result.exploration and result.trace.requests > 2
    assert list(result.trace_path.parent.iterdir()) == [result.trace_path]
    assert Replayer(Trace.load(result.trace_path)).shrink().requests == 2
