"""What every command does, in real processes and on a real terminal."""

import json
import os
import pty
import signal
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path

import pytest

PROBE = [sys.executable, str(Path(__file__).with_name("probe.py")), "probe"]


def probe(*args, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = os.environ | {"PYTHONIOENCODING": "utf-8"} | (env or {})
    return subprocess.run([*PROBE, *args], env=env, encoding="utf-8", **pipes | options)


def on_terminal(*args, cwd=None, until=None, **env):
    """Return all that reaches a terminal 70 columns wide. Seeing `until` lets the probe end."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 70))
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env
    with subprocess.Popen([*PROBE, *args], stdout=theirs, stderr=theirs, env=env, cwd=cwd):
        os.close(theirs)
        seen = b""
        with suppress(OSError):  # How Linux reports the end.
            while chunk := os.read(ours, 4096):
                seen += chunk
                if until and until.encode() in seen:
                    (cwd / "seen").touch()
    os.close(ours)
    return seen.decode()


@pytest.mark.parametrize("code", [0, 1, 2])
def test_the_verdict_is_printed_and_picks_the_exit_code(code):
    done = probe(str(code))
    assert (done.returncode, done.stderr) == (code, "")
    assert done.stdout.startswith("verdict café ✓\n")


def test_json_is_all_that_reaches_standard_output():
    done = probe("noisy", "--json")
    assert json.loads(done.stdout) == {"status": 0, "value": "café ✓"}
    assert sorted(done.stderr.splitlines()) == ["at exit", "from a child", "from a predicate"]


@pytest.mark.parametrize(
    ("args", "message", "traceback"),
    [
        (["mistake"], "a.toml: ", False),
        ([], "required: ending", False),
        (["0", "--htlm"], "unrecognized arguments: --htlm", False),
        (["0", "--html", os.devnull + "/r.html"], "cannot be written", False),
        (["bug"], "Unexpected KeyError", True),
        (["exit"], "Unexpected SystemExit", True),
        (["nan"], "Unexpected ValueError", True),
    ],
)
def test_every_error_is_exit_2_and_one_json_object(args, message, traceback):
    done = probe(*args, "--json")
    answer = json.loads(done.stdout)
    assert (done.returncode, answer["status"], answer["value"]) == (2, "error", None)
    assert message in answer["message"] and message in done.stderr
    assert ("Traceback" in done.stderr) == traceback
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    ("ending", "number", "code", "notes"),
    [
        ("wait", signal.SIGINT, 130, "\nworker is still paused"),
        ("wait", signal.SIGTERM, 143, "\nworker is still paused"),
        ("swallow", signal.SIGTERM, 143, ""),
    ],
)
def test_an_interrupt_says_what_it_left(ending, number, code, notes):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*PROBE, ending, "--json"], text=True, **pipes) as process:
        assert process.stderr.readline() == "waiting\n"
        process.send_signal(number)
        out, err = process.communicate()
    assert (process.returncode, err) == (code, f"Interrupted.{notes}\n")
    assert json.loads(out)["status"] == "error"


@pytest.mark.parametrize(("ending", "code"), [("1", 1), ("events", 0), ("mistake", 2)])
def test_a_reader_that_left_does_not_change_the_exit_code(ending, code):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as broken:
        assert probe(ending, stdout=broken, stderr=broken).returncode == code


def test_closed_streams_do_not_change_the_exit_code():
    assert subprocess.run(["sh", "-c", '"$@" <&- >&- 2>&-', "-", *PROBE, "1"]).returncode == 1


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_output_lost_to_a_full_disk_is_no_pass():
    with open("/dev/full", "w") as full:
        done = probe("0", "--json", stdout=full)
    assert done.returncode == 2
    assert done.stderr.startswith("ordeal: error: Standard output cannot be written")


def test_an_ascii_terminal_gets_escapes():
    done = probe("0", env={"PYTHONIOENCODING": "ascii"})
    assert done.stdout.startswith(r"verdict caf\xe9 \u2713")


def test_reports_are_written_beside_the_verdict(tmp_path):
    done = probe("1", "--html", "a/r.html", "--junit", "r.xml", "--markdown", "r", cwd=tmp_path)
    assert done.returncode == 1 and done.stdout.startswith("verdict")
    starts = [(tmp_path / name).read_bytes()[:5] for name in ("a/r.html", "r.xml", "r")]
    assert starts == [b"<!doc", b"<?xml", b"## ve"]


def test_an_error_replaces_the_green_report_of_an_earlier_run(tmp_path):
    for ending, errors in (("0", 0), ("mistake", 1)):
        probe(ending, "--junit", "r.xml", cwd=tmp_path)
        assert f'errors="{errors}"' in (tmp_path / "r.xml").read_text("utf-8")


@pytest.mark.parametrize("name", ["1", "trace.json"])
def test_a_report_never_overwrites_an_input(tmp_path, name):
    (tmp_path / name).write_text("a trace")
    done = probe("1", "--html", f"./{name}", cwd=tmp_path)
    assert done.returncode == 2 and "would overwrite" in done.stderr
    assert (tmp_path / name).read_text() == "a trace"


def test_a_log_gets_a_few_plain_lines():
    lines = probe("events").stderr.splitlines()
    assert lines[0] == r"[search 0/10000] trying \x1b[2J"
    assert lines[-1] == "warning: a volume is kept"
    assert len(lines) < 20


def test_a_terminal_gets_colour_and_wrapping():
    seen = on_terminal("1")
    assert seen.startswith("\x1b[1;31mverdict")
    assert max(map(len, seen.splitlines())) <= 70


@pytest.mark.parametrize("env", [{"NO_COLOR": "1"}, {"TERM": "dumb"}])
def test_colour_can_be_declined(env):
    assert on_terminal("1", **env).startswith("verdict café")


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    seen = on_terminal("bar", cwd=tmp_path, until="s left")
    assert "/2400 about " in seen and "[bold]trying" in seen
    assert "\x1b[2J" not in seen
    assert seen.rindex("\x1b[2K") < seen.index("verdict")  # The bar is erased first.
