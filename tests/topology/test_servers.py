"""Real databases: when they are ready, what a reset restores, and what they leave behind."""

import glob
import os
import shutil
import socket
import threading
from pathlib import Path

import pytest

from ordeal.compose.topology import Process, Unit, probe
from ordeal.compose.topology.docker.private import stack as private
from ordeal.compose.topology.handshakes import SERVERS
from ordeal.compose.topology.processes import running

from ..conftest import missing
from .lab import eventually, phases

pytestmark = pytest.mark.slow

DB = Unit("db")

# As the official image does: set up on the first start, then become the server.
START_POSTGRES = """
set -e
[ "$(id -u)" != 0 ] || exec setpriv --reuid=65534 --regid=65534 --clear-groups sh "$0" "$@"
if [ ! -e "$1/pg" ]; then
    initdb -D "$1/pg" -U app -A trust --no-sync --no-locale >/dev/null
    echo set up
fi
exec postgres -D "$1/pg" -h "$2" -p "$3" -k "" -c fsync=off
"""


@pytest.fixture
def postgres():
    """The folder of PostgreSQL's programs."""
    return max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None) or missing("PostgreSQL")


def shared_memory():
    return Path("/proc/sysvipc/shm").read_text().splitlines(), os.listdir("/dev/shm")


def test_postgres_as_a_process(processes, postgres, monkeypatch):
    monkeypatch.setattr(running, "_WORTH_SAVING_SECONDS", 0)
    monkeypatch.setenv("PATH", f"{Path(postgres).parent}:{os.environ['PATH']}")
    lab = processes
    script = START_POSTGRES.replace('sh "$0"', 'sh -c "$SCRIPT" "$0"')
    command = "sh", "-c", 'cd /; eval "$SCRIPT"', "db", "{scratch}", "127.0.0.1", "{port:5432}"
    lab.processes["db"] = Process(command, {"SCRIPT": script})
    stack = lab.up(services=("db",), startup_timeout=120)

    def sql(text):
        eventually(lambda: stack.ready(DB), 120)
        options = "-h", "127.0.0.1", "-p", "{port:5432}", "-U", "app", "-d", "postgres"
        return stack.exec(DB, ["psql", *options, "-Atc", text], 60)

    for fresh in range(3):
        assert sql("create table t (n int)").code == 0
        assert ("set up" in stack.logs("db", 50)) == (fresh == 0)
        if fresh < 2:
            stack.reset()
    stack.disrupt(DB, "kill")
    stack.restore(DB)
    assert sql("select count(*) from t").stdout == b"0\n"
    scratch = Path(lab.ask(stack, "env", name="DATA"))
    pid, *_, memory, _ = (scratch / "pg/postmaster.pid").read_text().splitlines()
    mapped = [w for w in Path(f"/proc/{pid}/maps").read_text().split() if "/dev/shm/" in w]
    stack.down()
    assert mapped and not any(map(os.path.exists, mapped))
    assert memory.split()[1] not in [row.split()[1] for row in shared_memory()[0]]


def test_postgres_in_a_container(containers, postgres, monkeypatch):
    monkeypatch.setattr(private, "_WORTH_SAVING_SECONDS", 0)
    lab = containers
    (lab.root / "start.sh").write_text(f"chmod 777 /data 2>/dev/null\n{START_POSTGRES}")
    borrowed = [f"{path}:{path}:ro" for path in ("/usr", "/lib", "/lib64", "/etc/passwd")]
    environment = {"PATH": f"{Path(postgres).parent}:/usr/bin:/bin", "PGUSER": "app"}
    tools = {"image": lab.image, "environment": environment | {"PGDATABASE": "postgres"}}
    lab.file["volumes"] = {"data": {}}
    lab.services["db"] = tools | {
        "command": ["sh", "/start.sh", "/data", "*", "5432"],
        "volumes": [*borrowed, "./start.sh:/start.sh:ro", "data:/data"],
        "expose": ["5432"],
    }
    trust = 'echo "host all all all trust" >>"$1/pg/pg_hba.conf"; echo set up'
    text = (lab.root / "start.sh").read_text().replace("echo set up", trust)
    (lab.root / "start.sh").write_text(text)
    migrate = "until psql -h db -c 'create table t (n int)'; do sleep 0.2; done"
    lab.add_job("migrate", migrate, depends_on=["db"], volumes=borrowed, **tools)
    lab.services["api"]["depends_on"] = {"migrate": {"condition": "service_completed_successfully"}}
    stack = lab.up(services=("api", "db"), startup_timeout=120)
    for start in range(3):
        eventually(lambda: stack.ready(DB), 120)
        command = ["psql", "-h", "db", "-Atc", "insert into t values (1); select count(*) from t"]
        assert stack.exec(DB, command, 60).stdout.endswith(b"\n1\n")
        assert phases(stack)["migrate"] == "finished"
        repeated = "set up" in stack.logs("db", 50), "CREATE TABLE" in stack.logs("migrate", 5)
        assert repeated == (start < 2, start < 2)
        if start < 2:
            stack.reset()


def test_redis_is_not_ready_while_it_loads(processes):
    if not shutil.which("redis-server"):
        missing("redis-server")
    slowly = "--key-load-delay", "2000", "--loading-process-events-interval-bytes", "1024"
    options = "--port", "{port:6379}", "--dir", "{scratch}", "--enable-debug-command", "yes"
    processes.processes["db"] = Process(("redis-server", "--bind", "127.0.0.1", *options, *slowly))
    stack = processes.up(services=("db",))

    def send(*words):
        return stack.exec(DB, ["redis-cli", "-p", "{port:6379}", *words], 60).stdout

    eventually(lambda: stack.ready(DB))
    assert send("debug", "populate", "600") == send("save") == b"OK\n"
    stack.disrupt(DB, "kill")
    stack.restore(DB)
    eventually(lambda: stack.ready(DB))
    assert send("dbsize") == b"600\n"


def test_a_server_with_no_port_does_not_hold_a_run_up_for_ever(processes, monkeypatch):
    if not shutil.which("redis-server"):
        missing("redis-server")
    options = "--port", "0", "--unixsocket", "{scratch}/s", "--dir", "{scratch}"
    processes.processes["db"] = Process(("redis-server", *options))
    stack = processes.up()
    assert stack.ready(DB) is False
    monkeypatch.setattr(probe, "_SERVER_PATIENCE", 0)
    assert stack.ready(DB) is None


def test_mariadb_counts_no_handshake_as_an_error(processes):
    if not (program := shutil.which("mariadbd")):
        missing("MariaDB")
    install = "mariadb-install-db $1 $2 --skip-test-db >/dev/null"
    start = f"{install}; exec {program} $1 $2 --port=$3 --socket=$4 --user=$(id -un) $5"
    small = "--bind-address=127.0.0.1 --innodb-log-file-size=4M"
    words = "--no-defaults", "--datadir={scratch}/db", "{port:3306}", "{scratch}/s", small
    processes.processes["db"] = Process(("sh", "-c", start, "db", *words))
    stack = processes.up()
    eventually(lambda: stack.ready(DB), 120)
    question = "show global status like 'Aborted_connects_preauth'"
    done = stack.exec(DB, ["mariadb", "--no-defaults", "-S", "{scratch}/s", "-Ne", question], 60)
    assert done.stdout.split()[1:] == [b"0"]


@pytest.mark.parametrize("server", SERVERS, ids=lambda server: server.programs[0])
def test_a_port_that_accepts_and_hangs_up_is_not_ready(server):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=lambda: listener.accept()[0].close())
        thread.start()
        assert not server.accepts(listener.getsockname())
        thread.join()
