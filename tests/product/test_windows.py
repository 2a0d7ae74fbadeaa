"""On a simulated Windows, each command works or says in one line that it cannot."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

FORMATS = Path(__file__).parents[1] / "fixtures/formats"

# Other packages are loaded first, since on Windows they would take their own Windows paths.
WINDOWS = """
import os, signal, socket, sys
import asyncio, ctypes, multiprocessing, shutil, ssl, subprocess, tempfile, uuid, zoneinfo
import docker, filelock, platformdirs, psutil, rich.console, rich.progress

sys.platform = "win32"
sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
for module, names in {
    os: "fork killpg setsid getpgid getuid geteuid getgid uname fchmod chown sched_getaffinity "
    "register_at_fork O_NOFOLLOW O_DIRECTORY O_NONBLOCK O_CLOEXEC",
    signal: "SIGHUP SIGKILL SIGALRM SIGSTOP SIGCONT SIGPIPE SIGQUIT setitimer pthread_sigmask",
    socket: "AF_UNIX",
}.items():
    for name in names.split():
        vars(module).pop(name, None)

from ordeal_cli.main import main

sys.exit(main())
"""


@pytest.fixture
def on_windows(tmp_path):
    shutil.copytree(FORMATS / "guards-v1", tmp_path, dirs_exist_ok=True)
    shutil.copy(FORMATS / "compose-trace-v1.json", tmp_path / "trace.json")
    shutil.copy(FORMATS / "divergence-card-v1.json", tmp_path / "card.json")
    (tmp_path / "compose.yaml").write_text("services: {api: {image: shop, ports: ['8080:80']}}")
    (tmp_path / "app.toml").write_text('[compose]\nbase_url = "http://api:80"')

    def run(command):
        words = [sys.executable, "-c", WINDOWS, *command.split()]
        return subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)

    return run


@pytest.mark.parametrize(
    "command",
    ["explore -c app.toml", "replay trace.json", "verify --ci", "diff", "report card.json", "demo"],
)
def test_what_cannot_work_is_refused_in_one_line(on_windows, command):
    done = on_windows(command)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    assert "WSL 2" in done.stderr


@pytest.mark.parametrize(
    ("command", "code"),
    [
        pytest.param("init", 0, marks=pytest.mark.docker),
        ("report trace.json --html trace.html", 0),
        ("breaker --example --html gate.html", 1),
    ],
)
def test_the_rest_works(on_windows, command, code):
    done = on_windows(command)
    assert done.returncode == code and done.stdout, done.stderr
