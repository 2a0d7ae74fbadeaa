"""`ordeal explore` and `ordeal replay` as a user runs them, interruptions included."""

import json
import os
import random
import shlex
import signal
import subprocess
import sys
import time

import msgspec
import pytest

from ordeal import Trace

from ..conftest import compose_commands
from .conftest import STATIC, Shop, containers


def write_config(shop, flaw="", linked=False, **settings):
    """Write the settings as one inline TOML table."""

    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
        if isinstance(value, list):
            return "[" + ", ".join(map(toml, value)) + "]"
        return msgspec.json.encode(value).decode()

    table = toml(shop.settings(flaw, linked=linked) | settings)
    (shop.folder / "ordeal.toml").write_text(f"compose = {table}\n")


@pytest.mark.slow
def test_explore_then_replay_in_json(local, cli):
    write_config(local, "forget")
    found = cli("explore", "--runner", "compose", "--seed", 7, "--json", cwd=local.folder)
    report = json.loads(found.stdout)
    assert (found.returncode, report["status"]) == (1, "failed")
    assert report["trace"].startswith(".ordeal/traces/compose-7-")
    assert report["replay"] == {"attempted": 3, "reproduced": 3}
    assert (report["finding"], report["mutations"]) == (None, None)
    assert report["coverage"][0] == {
        "operation": "read",
        "fault": "kill",
        "service": "store",
        "property": "status",
        "status": "FAIL",
    }
    arguments = ("replay", local.folder / report["exploration"], "--shrink", "--attempts", 2)
    again = cli(*arguments, "--json", cwd=local.folder.parent)
    assert again.returncode == 1
    assert json.loads(again.stdout)["failure"]["signature"] == report["failure"]["signature"]

    source = local.folder / "shop.py"
    source.write_text(source.read_text().replace('FLAW != "forget"', "True"))
    fixed = cli("replay", report["trace"], "--attempts", 1, cwd=local.folder)
    assert fixed.returncode == 0 and "attempted 1 / reproduced 0" in fixed.stdout


def test_an_error_mid_run_is_exit_2_with_the_trace_so_far(local, cli):
    write_config(local, requests=[STATIC, {"path": "/status/401"}])
    done = cli("explore", "--json", cwd=local.folder)
    report = json.loads(done.stdout)
    assert (done.returncode, report["status"], report["failure"]) == (2, "error", None)
    assert "Traceback" not in done.stderr
    assert Trace.load(local.folder / report["trace"]).ending == "error"


def interrupt(shop, arguments, number, delay):
    """Start a run, wait until it injects faults, and signal it a moment later."""
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, cwd=shop.folder, stderr=subprocess.PIPE, text=True) as run:
        assert "cycle" in run.stderr.readline()
        time.sleep(delay)
        run.send_signal(number)
        return run.wait(120), run.stderr.read()


HARNESS = """
import sys, ordeal
said = []
def tell(event):
    if event.done == 0 and not said:
        said.append(print("cycle", file=sys.stderr, flush=True))
ordeal.ComposeRunner(ordeal.ComposeConfig.load(), on_event=tell).run()
"""


@pytest.mark.slow
@pytest.mark.parametrize("fault", ["kill", "stop", "restart", "pause", "link_hang"])
def test_a_signal_at_any_moment_leaves_nothing_behind(local, fault):
    write_config(local, linked=fault == "link_hang", faults=[fault], steps=9999)
    dice = random.Random(fault)
    number = dice.choice([signal.SIGINT, signal.SIGTERM])
    code, _ = interrupt(local, ["-c", HARNESS], number, dice.uniform(0, 0.6))
    assert code == -number
    (saved,) = (local.folder / ".ordeal/traces").iterdir()
    assert Trace.load(saved).ending == "interrupted"


@pytest.fixture
def running(tmp_path, free_port, python_image):
    """The shop on Docker, brought up by its user."""
    shop = Shop(tmp_path / "shop", free_port, python_image)
    program = shlex.split(
        os.environ.get("ORDEAL_COMPOSE") or next(iter(compose_commands().values()))
    )

    def start(flaw="", **settings):
        write_config(shop, flaw, fresh_volumes=False, **settings)
        compose("up", "-d")
        return state()

    def compose(*arguments):
        command = [*program, "-p", shop.project, *arguments]
        subprocess.run(command, cwd=shop.folder, check=True, capture_output=True)

    def state():
        shape = "{{.Id}} {{.State.Status}} {{range .NetworkSettings.Networks}}{{.Aliases}}{{end}}"
        lines = subprocess.check_output(
            ["docker", "inspect", "-f", shape, *containers(shop.project)], text=True
        )
        return {
            frozenset(line.translate({91: " ", 93: " "}).split()) for line in lines.splitlines()
        }

    shop.start, shop.state = start, state
    yield shop
    compose("down", "-v", "-t", "0")


@pytest.mark.slow
def test_the_users_stack_is_left_as_found(running, cli):
    """Field case 4, for a broken promise and for every fault at a seeded moment."""
    before = running.start("wedge", faults=["pause"], services=["store"], replay_attempts=1)
    done = cli("explore", cwd=running.folder)
    assert done.returncode == 1
    assert "your existing containers" in done.stdout.splitlines()[0]
    assert "Not shrunk" in done.stdout
    assert running.state() == before

    for fault in ("kill", "stop", "restart", "pause", "partition"):
        dice = random.Random(fault)
        number = dice.choice([signal.SIGINT, signal.SIGTERM])
        settings = {"requests": [STATIC], "steps": 9999, "fresh_volumes": False}
        write_config(running, "wedge", faults=[fault], **settings)
        code, _ = interrupt(running, ["-c", HARNESS], number, dice.uniform(0, 0.8))
        assert code == -number
        assert running.state() == before, fault
