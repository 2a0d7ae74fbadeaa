"""Refs, hooks, signals and executors: the repository and the machine end as they began."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import ordeal
from ordeal import ConfigError, DivergenceDiff
from ordeal.divergence.revisions.checkouts import checked_out
from ordeal.divergence.revisions.git import WORKING_TREE, Repository

from .conftest import Repo

EDGE = "def f(x: int):\n    return x > 10\n", "def f(x: int):\n    return x >= 10\n"


def files_under(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_missing_ref_is_one_line(repo, cli):
    done = cli("diff", "m", "--base-ref", "master", cwd=repo.change(*EDGE).root)
    assert (done.returncode, done.stderr.count("\n"), "'master'" in done.stderr) == (2, 1, True)


def test_each_way_of_lacking_a_ref_names_its_fix(repo, tmp_path):
    def refusal(folder, ref="HEAD~1"):
        with pytest.raises(ConfigError) as caught:
            DivergenceDiff().revisions("m", base_ref=ref, repository=folder)
        return str(caught.value)

    assert "'HEAD~1'" in refusal(repo.root) and "no commits" in refusal(repo.root)
    repo.change(*EDGE).git("clone", "--depth=1", repo.root.as_uri(), str(tmp_path / "shallow"))
    assert "shallow: deepen it with `git fetch --unshallow`" in refusal(tmp_path / "shallow")
    assert "not in a Git repository" in refusal(tmp_path)
    assert "same commit" in refusal(repo.root, "main")
    assert "does not exist" in refusal(repo.root, "--output=x")
    assert "does not exist" in refusal(repo.root, "0" * 40)


def test_a_run_changes_no_byte_of_the_repository_and_runs_no_hook(repo):
    repo.change(*EDGE).write({"m.py": "dirty"})
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        repo.write({f".git/hooks/{hook}": f"#!/bin/sh\ntouch {shlex.quote(str(repo.root))}/ran"})
        (repo.root / ".git/hooks" / hook).chmod(0o755)
    before = files_under(repo.root)
    assert repo.diff().status == "divergent"
    assert files_under(repo.root) == before


@pytest.mark.slow
def test_it_runs_from_a_pre_commit_hook(repo):
    repo.change(*EDGE)
    command = f"{shlex.quote(sys.executable)} -m ordeal diff m --base-ref HEAD~1 > .git/said"
    repo.write({".git/hooks/pre-commit": f"#!/bin/sh\n{command}\nexit 0", "m.py": "edited = 1\n"})
    (repo.root / ".git/hooks/pre-commit").chmod(0o755)
    repo.git("commit", "-am", "Edit")
    assert repo.git("show", "HEAD:m.py") == "edited = 1\n"
    assert "f(x=10)" in (repo.root / ".git/said").read_text()


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_an_interrupted_run_leaves_nothing(repo, tmp_path, cli, number):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    stuck = (
        "import itertools, tempfile\ndef f(x: int):\n    tempfile.mkstemp('.started')\n    "
        "sum(itertools.repeat(0))"
    )
    before = files_under(repo.change(EDGE[0], stuck).root)
    command = [
        sys.executable,
        "-m",
        "ordeal",
        "diff",
        "m",
        "--base-ref",
        "HEAD~1",
        "--timeout",
        "200",
    ]
    env = {**os.environ, "TMPDIR": str(scratch)}

    def hear_interrupts():  # A background job inherits SIGINT ignored.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        command, cwd=repo.root, env=env, stderr=subprocess.PIPE, preexec_fn=hear_interrupts
    ) as run:
        wait_for(lambda: any(scratch.rglob("*.started")))
        children = psutil.Process(run.pid).children(recursive=True)
        run.send_signal(number)
        said = run.communicate()[1]
    assert run.returncode == (-9 if number == signal.SIGKILL else 128 + number)
    assert b"Traceback" not in said and len(children) >= 5

    def alive(child):
        try:
            return child.is_running() and child.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    wait_for(lambda: not any(map(alive, children)))
    assert files_under(repo.root) == before
    if number == signal.SIGKILL:  # The next run clears up.
        cli("diff", "absent", "--base-ref", "HEAD~1", cwd=repo.root, env=env)
    assert list(scratch.iterdir()) == []


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    old, new = ("".join(text.replace("def f", f"def f{n}") for n in range(4)) for text in EDGE)
    repo = Repo(tmp_path_factory.mktemp("several")).change(old, new.replace(">=", ">", 1))
    return repo, repo.diff().to_dict()


@pytest.mark.slow
def test_an_executor_that_fails_costs_no_function(several):
    repo, local = several
    events = []
    with ThreadPoolExecutor(1) as pool:
        pass
    assert repo.diff(executor=pool, options={"on_event": events.append}).to_dict() == local
    assert any(event.level == "warning" for event in events)


@pytest.mark.slow
def test_a_dask_cluster_gives_the_local_result_though_a_worker_dies(several):
    distributed = pytest.importorskip("distributed")
    repo, local = several
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        workers = [psutil.Process(pid) for pid in client.run(os.getpid).values()]
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(repo.diff, executor=client.get_executor())
            wait_for(workers[0].children)
            workers[0].kill()
            assert running.result().to_dict() == local


@pytest.mark.slow
def test_a_vendored_copy_runs_its_own_children(several, tmp_path):
    vendored = tmp_path / "tools" / "vendor" / "ordeal"
    shutil.copytree(Path(ordeal.__file__).parent, vendored)
    script = f"""if True:
        import sys
        sys.modules["ordeal"] = None
        from tools.vendor.ordeal import DivergenceDiff
        from tools.vendor.ordeal.divergence import check_guard, guards
        root = {str(several[0].root)!r}
        result = DivergenceDiff().revisions("m.f1", base_ref="HEAD~1", repository=root)
        (guard,) = guards(result, expected="new", root=root)
        print(type(result.base).__module__, check_guard(guard.data, root).message)
    """
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "tools.vendor.ordeal.divergence.evidence.records f1(x=10) returned True\n"


def exported(root, commit):
    with checked_out(Repository(root), ["HEAD~1", commit], ()) as checkouts:
        folder = Path(checkouts.folders[1])
        return {str(p.relative_to(folder)): data for p, data in files_under(folder).items()}


def test_a_sparse_checkout_hides_no_module(repo):
    repo.commit({"a/x.py": "1", "b/y.py": "2", "a/gone.py": ""}).commit({})
    repo.git("sparse-checkout", "set", "a")
    repo.write({"a/x.py": "3", "a/new.py": "4", "a/gone.py": None})
    files = exported(repo.root, WORKING_TREE)
    assert files == {"a/x.py": b"3", "a/new.py": b"4", "b/y.py": b"2"}


def test_settings_from_the_environment_reach_git(repo, monkeypatch):
    repo.change(*EDGE)
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(ConfigError, match="dubious ownership"):
        Repository(repo.root)
    for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": "*"}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    assert Repository(repo.root).commit("HEAD~1")


def test_a_file_that_its_filter_cannot_supply_stays_a_pointer(repo):
    repo.commit({".gitattributes": "*.bin filter=lfs", "big.bin": "pointer"}).commit({"m.py": ""})
    for key, value in {"smudge": "false", "clean": "cat", "required": "true"}.items():
        repo.git("config", f"filter.lfs.{key}", value)
    assert exported(repo.root, "HEAD")["big.bin"] == b"pointer"


def test_a_blobless_clone_fetches_a_revision_at_once(repo, tmp_path):
    for text in "ab":
        repo.commit({f"{number}.py": f"{text}{number}" for number in range(9)})
    repo.git("config", "uploadpack.allowFilter", "true")
    repo.git("clone", "--filter=blob:none", repo.root.as_uri(), str(tmp_path / "clone"))
    before = len(list(tmp_path.glob("clone/.git/objects/pack/*.pack")))
    assert len(exported(tmp_path / "clone", "HEAD")) == 9
    assert len(list(tmp_path.glob("clone/.git/objects/pack/*.pack"))) == before + 1


def test_a_shallow_clone_of_one_branch_is_told_how_to_fetch_the_base(repo, tmp_path):
    repo.change(*EDGE).git("switch", "-c", "topic")
    repo.commit({}).git("clone", "--depth=1", repo.root.as_uri(), str(tmp_path / "clone"))
    with pytest.raises(ConfigError, match="`git fetch origin main:refs/remotes/origin/main`"):
        Repository(tmp_path / "clone").commit("origin/main")


@pytest.mark.slow
def test_a_bumped_submodule_is_compared(repo, tmp_path):
    inner = Repo(tmp_path / "inner").commit({"__init__.py": "def rate(): return 1"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "rates")
    repo.commit({"m.py": "import rates\ndef f(): return rates.rate()"})
    Repo(repo.root / "rates").commit({"__init__.py": "def rate(): return 2"})
    result = repo.commit({}).diff(None)
    assert (result.exit_code, result.lines[0].file) == (1, "rates/__init__.py")


def test_a_release_number_is_held_and_a_protocols_is_not(repo):
    source = '__version__ = "1.{0}"\nversion_info = (1, {0}, 0)\nVERSION = "{1}"\n'
    repo.change(source.format(1, 1), source.format(2, 2))
    assert exported(repo.root, "HEAD")["m.py"].decode() == source.format(1, 2)
