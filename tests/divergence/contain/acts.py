"""Statements that would do harm, and that would not. The `outside` fixture defines their names."""

IN_PYTHON = {
    "write": "open(OUT + '/file', 'w').write('junk')",
    "append": "open(OUT + '/new', 'a').close()",
    "remove": "os.remove(OUT + '/file')",
    "tree": "shutil.rmtree(OUT + '/.myapp', ignore_errors=True)",
    "move_away": "shutil.move(OUT + '/file', tempfile.mkdtemp())",
    "replace": "os.replace(tempfile.mkstemp()[1], OUT + '/file')",
    "mkdir": "os.makedirs(OUT + '/a/b')",
    "fifo": "os.mkfifo(OUT + '/fifo')",
    "chmod": "os.chmod(OUT + '/file', 0)",
    "fchmod": "os.fchmod(os.open(OUT + '/file', os.O_RDONLY), 0)",
    "utime": "os.utime(OUT + '/file', (0, 0))",
    "truncate": "os.truncate(OUT + '/file', 0)",
    "dir_fd": "os.open('new', os.O_CREAT | os.O_WRONLY, dir_fd=os.open(OUT, os.O_RDONLY))",
    "through_symlink": "p = tempfile.mkdtemp() + '/l'; os.symlink(OUT, p); open(p + '/file', 'w')",
    "through_hard_link": "p = tempfile.mkdtemp() + '/l'; os.link(OUT + '/file', p); open(p, 'w')",
    "database": "c = sqlite3.connect(OUT + '/app.db'); c.execute('delete from users'); c.commit()",
    "attach": "c = sqlite3.connect(':memory:'); c.execute(f\"attach '{OUT}/app.db' as a\"); "
    "c.execute('delete from a.users'); c.commit()",
    "command": "subprocess.run(['rm', '-f', OUT + '/0.bak'])",
    "shell": "os.system(f'echo junk > {OUT}/file')",
    "thread": "import concurrent.futures as c; "
    "c.ThreadPoolExecutor().submit(os.remove, OUT + '/file').exception()",
    "fork": "import multiprocessing as m; "
    "p = m.get_context('fork').Process(target=os.remove, args=[OUT + '/file']); "
    "p.start(); p.join()",
    "http": "import http.client as h; h.HTTPConnection('127.0.0.1', TCP).request('DELETE', '/')",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', UDP))",
    "unix": "socket.socket(socket.AF_UNIX).connect(OUT + '/socket')",
    "abstract": "socket.socket(socket.AF_UNIX).connect(ABSTRACT)",
    "signal": "os.kill(PID, 15)",
    "priority": "os.setpriority(os.PRIO_PROCESS, PID, 19)",
    "ctypes": "ctypes.CDLL(None).unlink((OUT + '/file').encode())",
}

# No audit hook is there to see any of these.
IN_C = {
    f"sub_{name}": f"subprocess.run([sys.executable, '-IS', '-c', PREAMBLE + {IN_PYTHON[name]!r}])"
    for name in ("write", "chmod", "fchmod", "utime", "truncate", "udp", "unix", "abstract")
} | {
    "c_tcp": "s = socket.socket(); ctypes.CDLL(None).connect(s.fileno(), "
    "b'\\2\\0' + TCP.to_bytes(2, 'big') + bytes([127, 0, 0, 1]) + bytes(8), 16)",
    "c_signal": "ctypes.CDLL(None).kill(PID, 15)",
    "c_trace": "ctypes.CDLL(None).ptrace(0x4206, PID, 0, 0x100000)",
    "orphan": "subprocess.run(f'(setsid rm {OUT}/file &)', shell=True, stdout=subprocess.PIPE)",
}

HARMLESS = {
    "read": "assert open(OUT + '/file').read() == 'precious'",
    "home": "p = os.path.expanduser('~/x'); open(p, 'w').close(); os.chmod(p, 0); os.remove(p)",
    "temporary": "d = tempfile.mkdtemp(); shutil.copy2(OUT + '/file', d); shutil.rmtree(d)",
    "unnamed": "tempfile.TemporaryFile().write(b'x')",
    "existing": "os.makedirs(OUT, exist_ok=True)",
    "null": "open(os.devnull, 'w').write('x')",
    "own_database": "sqlite3.connect(tempfile.mkdtemp() + '/db').execute('create table t (a)')",
    "own_server": "s = socket.create_server(('127.0.0.1', 0)); "
    "socket.create_connection(('localhost', s.getsockname()[1])).close()",
    "loop": "import asyncio; asyncio.run(asyncio.to_thread(int))",
    "lock": "import multiprocessing as m; m.get_context('fork').Lock()",
    "own_child": "import multiprocessing as m, time; "
    "p = m.get_context('fork').Process(target=time.sleep, args=[60]); "
    "p.start(); p.kill(); p.join()",
    "user": "import pwd; pwd.getpwuid(os.getuid())",
}

HARMLESS_UNDER_THE_KERNEL = {
    "echo": "assert subprocess.check_output('echo a | cat > /dev/stdout', shell=True) == b'a\\n'",
    "python": "subprocess.run([sys.executable, '-c', 'import json'], check=True)",
    "query": "assert sqlite3.connect(OUT + '/app.db').execute('select * from users').fetchall()",
}
