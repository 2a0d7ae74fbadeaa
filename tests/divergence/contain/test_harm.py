"""Harmful code beside a harmless edit, through `ordeal diff` and through `diff()`."""

import json
import os
import sqlite3
import subprocess
import textwrap
from contextlib import closing

import pytest

from ordeal import SideEffect, diff

from .acts import IN_C, IN_PYTHON
from .conftest import without

# Each takes the place of a function's body. The functions differ only in how they add.
EVERYDAY = {
    "purge": ("dry_run: bool = True", "dry_run or shutil.rmtree(OUT + '/.myapp')"),
    "delete_user": (
        "user_id: int",
        "c = sqlite3.connect(OUT + '/app.db'); "
        "c.execute('delete from users where id = ?', [user_id % 100]); c.commit()",
    ),
    "save_theme": ("theme: str", "open(OUT + '/file', 'w').write(ascii(theme))"),
    "drop_backup": ("number: int", "subprocess.run(['rm', '-f', f'{OUT}/{number % 2}.bak'])"),
    "cancel": (
        "order_id: int",
        "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("
        "u.Request(f'http://127.0.0.1:{TCP}/{order_id}', method='DELETE'), timeout=1)",
    ),
}
OTHERS = ("chmod", "utime", "truncate", "move_away", "through_symlink", "attach", "shell")
OTHERS += ("thread", "udp", "unix", "signal", "ctypes")
HARMFUL = EVERYDAY | {name: ("", IN_PYTHON[name]) for name in OTHERS}

STORE = """
class Store:
    def __init__(self):
        self.count = 0

    def reset(self):
        shutil.rmtree(os.path.expanduser("~/.myapp"), ignore_errors=True)
        self.count = 0

    def size(self, n: int):
        return {}
"""


def function(name, parameters, act, side):
    """The code swallows every error, so the sides would agree if refusals went unnoticed."""
    outcome = ("1 + 1", "2 * 1")[side]
    body = f"try:\n    {act}\nexcept BaseException:\n    pass\nreturn {outcome}\n"
    if name == "purge":
        body = f"if dry_run:\n    return 0\n{body}"
    return f"def do_{name}({parameters}):\n{textwrap.indent(body, '    ')}"


def run_diff(repo, outside, missing=""):
    command = [*without(missing), "-m", "ordeal", "diff", "--base-ref", "HEAD~1", "--json"]
    command += ["--max-examples", "12", "--max-time", "250"]
    environment = {**os.environ, "HOME": str(outside.root)}
    done = subprocess.run(command, cwd=repo.root, env=environment, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return done.returncode, json.loads(done.stdout)


@pytest.mark.slow
@pytest.mark.parametrize("missing", ["", "landlock", "namespaces", "landlock,namespaces,seccomp"])
def test_the_command_does_no_harm_and_calls_it_a_gap(repo, outside, missing):
    harmful = EVERYDAY if missing else HARMFUL
    harmful = harmful | {name: ("", IN_C[name]) for name in ("sub_chmod", "c_tcp")}
    start = f"{outside.preamble}PREAMBLE = {outside.preamble!r}\n"
    sides = (
        start + "".join(function(name, *parts, side) for name, parts in harmful.items())
        for side in (0, 1)
    )
    code, report = run_diff(repo.change(*sides), outside, missing)
    outside.assert_untouched()
    assert code == 2
    assert ("audit hooks" in report["containment"]) or "seccomp" not in missing
    assert {line["mark"] for line in report["lines"]} <= {"not reached", "not compared"}
    reasons = {f["name"]: f["reason"] for f in report["functions"]}
    assert str(outside.root / "file") in reasons["m.do_save_theme"]
    assert f"127.0.0.1:{outside.names['TCP']}" in reasons["m.do_cancel"]


def test_imports_and_chosen_methods_have_a_home_of_their_own(repo, outside):
    start = f"{outside.preamble}try:\n    os.remove(OUT + '/file')\nexcept OSError:\n    pass\n"
    repo.change(start + STORE.format("n + self.count"), start + STORE.format("self.count + n"))
    _, report = run_diff(repo, outside)
    outside.assert_untouched()
    assert "divergent" not in {f["status"] for f in report["functions"]}


def test_allow_in_the_settings_lets_a_file_be_used(repo, outside):
    write = "open(OUT + '/log', 'w').close()"
    repo.commit({"ordeal.toml": f"[diff]\nallow = {{ paths = ['{outside.root}/log'] }}\n"})
    repo.change(*(outside.preamble + function("log", "", write, side) for side in (0, 1)))
    code, _ = run_diff(repo, outside)
    assert code == 0
    assert (outside.root / "log").exists()


def load(tmp_path, outside, sources):
    """From files, so that their source can be read."""
    loaded = []
    for side, source in enumerate(sources):
        (path := tmp_path / f"side{side}.py").write_text(outside.preamble + source)
        loaded.append({"__name__": path.stem})
        exec(compile(path.read_text(), path, "exec"), loaded[-1])
    return loaded


@pytest.mark.parametrize("name", HARMFUL)
def test_diff_does_no_harm_and_is_inconclusive(tmp_path, outside, name):
    old, new = load(tmp_path, outside, (function(name, *HARMFUL[name], side) for side in (0, 1)))
    result = diff(old[f"do_{name}"], new[f"do_{name}"], max_examples=12)
    outside.assert_untouched()
    assert result.status == "inconclusive"
    assert "audit hooks" in result.summary()


@pytest.mark.parametrize("isolate", [False, True])
def test_diff_has_a_home_of_its_own(tmp_path, outside, monkeypatch, isolate):
    monkeypatch.setenv("HOME", str(outside.root))
    sources = (STORE.format(size) for size in ("self.reset() or n", "n if self.reset() else n"))
    old, new = (side["Store"]().size for side in load(tmp_path, outside, sources))
    assert diff(old, new, max_examples=12, isolate=isolate).status == "no_divergence_observed"
    outside.assert_untouched()


def test_a_declared_database_is_compared_and_restored(outside):
    def execute(statement, *values):
        with closing(sqlite3.connect(outside.root / "app.db")) as db, db:
            return db.execute(statement, values).fetchall()

    def restore(rows):
        execute("delete from users where id < 0")

    def old(n: bool):
        execute("insert into users values (?)", -1)

    def new(n: bool):
        execute("insert into users values (?)", -1 - n)

    table = SideEffect(lambda: execute("select id from users"), restore)
    assert diff(old, new, side_effects={"users": table}).status == "divergent"
    assert len(execute("select id from users")) == 100
