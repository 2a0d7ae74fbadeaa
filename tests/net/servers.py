"""Real database servers, each on a port and in a folder of its own."""

import glob
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from ..conftest import missing
from .support import dial, until

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def program(name):
    places = [os.environ["PATH"], "/usr/sbin", *glob.glob("/usr/lib/postgresql/*/bin")]
    return shutil.which(name, path=os.pathsep.join(places)) or missing(name)


@contextmanager
def running(command, answers, stop=signal.SIGKILL, **options):
    def ready():
        assert server.poll() is None, f"{command[0]} ended"
        with suppress(Exception):
            return answers()

    with subprocess.Popen(command, **QUIET, **options) as server:
        try:
            until(ready)
            yield
        finally:
            server.send_signal(stop)


@contextmanager
def postgres(port):
    """The user is `app`, with the password `hunter2`. TLS is on offer."""
    import psycopg
    import trustme

    initdb, server = program("initdb"), program("postgres")
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "password").write_text("hunter2")
        trustme.CA().issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(
            folder / "tls.pem"
        )
        (folder / "tls.pem").chmod(0o600)
        for path in (folder, folder / "password", folder / "tls.pem") if user else ():
            shutil.chown(path, **user)
        options = "-D data -U app -A scram-sha-256 --pwfile password -N --no-locale -E UTF8"
        subprocess.run([initdb, *options.split()], cwd=folder, check=True, **QUIET, **user)
        command = [server, "-D", "data", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F", "-l"]
        command += [f"--ssl_{part}_file={folder}/tls.pem" for part in ("cert", "key")]

        def answers():
            with psycopg.connect(f"postgresql://app:hunter2@127.0.0.1:{port}/postgres"):
                return True

        with running(command, answers, signal.SIGQUIT, cwd=folder, **user):
            yield "127.0.0.1", port


@contextmanager
def mariadb(port):
    """Any user may log in. There is a database `shop`."""
    import pymysql

    def answers():
        with pymysql.connect(host="127.0.0.1", port=port) as connection:
            return connection.query("CREATE DATABASE shop")

    with tempfile.TemporaryDirectory() as folder:
        options = (
            f"--no-defaults --datadir={folder} --socket={folder}/socket --port={port} --user=root "
            "--bind-address=127.0.0.1 --skip-grant-tables --innodb-log-file-size=4M "
            "--innodb-buffer-pool-size=16M --innodb-flush-log-at-trx-commit=0"
        )
        with running([program("mariadbd"), *options.split()], answers):
            yield "127.0.0.1", port


def command(address, line):
    with dial(address) as sock:
        sock.sendall(line + b"\r\n")
        return sock.recv(100)


@contextmanager
def redis(port):
    address = "127.0.0.1", port
    options = ["--bind", address[0], "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        running(
            [program("redis-server"), *options],
            lambda: command(address, b"PING") == b"+PONG\r\n",
            cwd=folder,
        ),
    ):
        yield address
