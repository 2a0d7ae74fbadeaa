"""Starting stays quick because nothing heavy loads before it is needed."""

import re
import subprocess
import sys

import pytest

import ordeal

LOADED = """
import sys
before = set(sys.modules)
try:
    {}
except SystemExit:
    pass
print(*set(sys.modules) - before, file=sys.stderr)
"""
HEAVY = {"dataclasses_json", "docker", "hypothesis", "rich", "urllib3", "yaml"}


def loaded_by(statement):
    command = [sys.executable, "-c", LOADED.format(statement)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


@pytest.mark.parametrize(
    "statement", ["import ordeal", "from ordeal_cli.main import main; main(['--help'])"]
)
def test_importing_and_help_load_no_dependency_and_no_engine(statement):
    ours = {name for name in loaded_by(statement) if not name.startswith("ordeal_cli")}
    assert {name for name in ours if name.split(".")[0] not in sys.stdlib_module_names} == {
        "ordeal"
    }


def test_no_engine_loads_a_heavy_dependency_before_it_runs():
    names = "BreakerModel, ComposeRunner, diff, load_report, verify"
    assert sorted(HEAVY & loaded_by(f"from ordeal import {names}")) == []


def test_the_version_and_the_commands_are_shown(cli):
    assert cli("--version").stdout == f"ordeal {ordeal.__version__}\n"
    listed = re.findall(r"(?m)^    (\w+)", cli("--help").stdout)
    assert listed == ["demo", "init", "explore", "replay", "verify", "diff", "breaker", "report"]


def test_no_command_shows_the_help_but_is_no_success(cli):
    done = cli()
    assert (done.returncode, done.stdout) == (2, "")
    assert "examples:" in done.stderr
