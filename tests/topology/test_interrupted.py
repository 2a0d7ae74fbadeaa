"""`ordeal explore` on the user's own stack, ended by a signal at a random moment."""

import os
import random
import signal
import subprocess
import sys
import time

import pytest

from .lab import eventually, journals

CONFIG = """
[compose]
base_url = "http://api:8000"
services = ["api", "peer"]
faults = ["pause", "partition", "stop", "kill", "restart"]
steps = 100000
request_timeout = 20
startup_timeout = 60
outage_seconds = 0
fresh_volumes = false
seed = {seed}

[[compose.requests]]
path = "/me"
"""
SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
ROUNDS = int(os.environ.get("ORDEAL_TEST_ROUNDS", len(SIGNALS)))


@pytest.mark.slow
def test_the_stack_ends_as_it_began(theirs):
    lab = theirs
    lab.services["peer"] = lab.app(ports=[])
    lab.compose("up", "--detach")

    def picture():
        return {
            name: (each.id, each.status, sorted(network["Aliases"]))
            for name, each in lab.containers().items()
            for network in each.attrs["NetworkSettings"]["Networks"].values()
        }

    before = picture()
    for seed in range(ROUNDS):
        number = SIGNALS[seed % len(SIGNALS)]
        (lab.root / "ordeal.toml").write_text(CONFIG.format(seed=seed))
        command = [sys.executable, "-m", "ordeal", "explore"]
        with subprocess.Popen(command, cwd=lab.root, stderr=subprocess.DEVNULL) as run:
            try:
                eventually(lambda: picture() != before)
                time.sleep(random.Random(seed).uniform(0, 1))
                run.send_signal(number)
                assert run.wait(120) not in (0, 1)
            finally:
                run.kill()
        if number == signal.SIGKILL:
            lab.up().down()
            assert "An earlier run was killed" in lab.notes()
        assert picture() == before, f"after {number.name}, with seed {seed}"
        assert not journals()
