"""Changes that leave every return value alone, and refactors that look as if they might not.

Each is a module with a function `f`, in which `«old¦new»` marks what differs.
"""

import re
import textwrap

# The part that the witness must name, and the module.
WITNESSED = {
    "def to async def": ("way of calling", "«¦async »def f(x: int): return x"),
    "async def to def": ("way of calling", "«async ¦»def f(x: int): return x"),
    "generator to async generator": ("way of calling", "«¦async »def f(x: int): yield x"),
    "exception attribute": (
        "exception.status",
        """
        class ApiError(Exception):
            def __init__(self, text, status):
                super().__init__(text)
                self.status = status
        def f(x: int):
            if x == 4: raise ApiError("gone", status=«404¦500»)
        """,
    ),
    "exception class attribute": (
        "exception.status",
        """
        class ApiError(Exception): status = «404¦500»
        def f(x: int):
            if x == 4: raise ApiError("gone")
        """,
    ),
    "exception loses a base": (
        "classes that catch it",
        """
        class Missing(«KeyError¦Exception»):
            def __str__(self): return "missing"
        def f(x: int):
            if x == 4: raise Missing(x)
        """,
    ),
    "exception gains a base that exists": (
        "classes that catch it",
        """
        class Error(Exception): pass
        class Retryable(Error): pass
        class Missing(«Error¦Retryable»): pass
        def f(x: int):
            if x == 4: raise Missing(x)
        """,
    ),
    "attribute of a returned exception": (
        "exception.code",
        """
        def f(x: int):
            error = ValueError("no")
            error.code = «1¦2»
            return {"error": error}
        """,
    ),
    "note on an exception": (
        "exception.__notes__[0]",
        """
        def f(x: int):
            if x == 1:
                error = ValueError("no")
                error.add_note("«row¦column» 1")
                raise error
        """,
    ),
    "class gains __bool__": (
        "result.__bool__()",
        """
        class Box:
            def __init__(self, n): self.n = n
            «¦def __bool__(self): return self.n > 0»
        def f(x: int): return Box(x)
        """,
    ),
    "class loses its hash": (
        "result.special methods",
        """
        import dataclasses
        @dataclasses.dataclass(«frozen=True¦»)
        class Box: n: int
        def f(x: int): return Box(x)
        """,
    ),
    "gains a warning": (
        "warnings",
        """
        import warnings
        def f(x: int):
            «¦warnings.warn("use g", DeprecationWarning)»
            return x
        """,
    ),
    "warning blames another line": (
        "warnings",
        """
        import warnings
        def f(x: int): warnings.warn("use g", DeprecationWarning«, stacklevel=2¦»)
        """,
    ),
    "file content": (
        "files['~/theme']",
        """
        import pathlib
        def f(x: int): (pathlib.Path.home() / "theme").write_text(str(x«¦ + 1»))
        """,
    ),
    "file mode": (
        "files['~/key']",
        """
        import os
        def f(x: int):
            with open(os.path.expanduser("~/key"), "a") as file: file.write("secret")
            os.chmod(file.name, «0o600¦0o640»)
        """,
    ),
    "temporary file left behind": (
        "files",
        """
        import tempfile
        def f(x: int):
            with tempfile.NamedTemporaryFile(«¦delete=False») as file: file.write(b"x")
        """,
    ),
    "database row": (
        "files['~/db']",
        """
        import os, sqlite3
        def f(x: bool):
            db = sqlite3.connect(os.path.expanduser("~/db"))
            db.execute("pragma synchronous = off")
            db.execute("create table t (n)")
            db.execute("insert into t values (?)", (x,))
            «db.commit()¦»
            db.close()
        """,
    ),
    "assigned global": (
        "global LAST",
        """
        LAST = None
        def f(x: int):
            global LAST
            LAST = x«¦ + 1»
        """,
    ),
    "private global no longer written": (
        "global _registry",
        """
        _registry = {}
        def f(x: int): «_registry[x] = True¦pass»
        def known(): return list(_registry)
        """,
    ),
    "nested global": (
        "global SETTINGS['seen']",
        """
        SETTINGS = {"seen": []}
        def f(x: int): SETTINGS["seen"].append(«x¦-x»)
        """,
    ),
    "defaults are no longer copied": (
        "global DEFAULTS",
        """
        DEFAULTS = {"a": 1}
        def f(x: int):
            merged = «dict(DEFAULTS)¦DEFAULTS»
            merged["b"] = x
            return len(merged)
        """,
    ),
    "attribute of a global object": (
        "global STATS.hits",
        """
        class Stats:
            __slots__ = ("hits",)
        STATS = Stats()
        STATS.hits = 0
        def f(x: int): STATS.hits += «1¦2»
        """,
    ),
    "class attribute": (
        "global Job.made",
        """
        class Job: made = 0
        def f(x: int): Job.made += «1¦x»
        """,
    ),
    "context variable": (
        "global USER",
        """
        import contextvars
        USER = contextvars.ContextVar("user")
        def f(x: int): USER.set(«x¦0»)
        """,
    ),
    "database in memory": (
        "global DB",
        """
        import sqlite3
        DB = sqlite3.connect(":memory:")
        DB.execute("create table t (n)")
        def f(x: bool): DB.execute("insert into t values (?)", («x¦not x»,))
        """,
    ),
    "environment written": (
        "environment['SHOP_MODE']",
        """
        import os
        def f(x: bool): os.environ["SHOP_MODE"] = "«on¦ON»"
        """,
    ),
    "working directory not restored": (
        "working directory",
        """
        import os
        def f(x: bool):
            here = os.getcwd()
            os.chdir("/")
            «os.chdir(here)¦»
        """,
    ),
    "decimal precision leaks": (
        "decimal context",
        """
        import decimal
        def f(x: bool): «pass¦decimal.getcontext().prec = 4»
        """,
    ),
    "callback argument": (
        "calls[0]",
        """
        from collections.abc import Callable
        def f(x: int, done: Callable[[int], None]): done(x«¦ + 1»)
        """,
    ),
    "callback called twice": (
        "calls[1]",
        "def f(x: int, notify): notify(x)«¦; notify(x)»",
    ),
    "awaited callback": (
        "calls[0]",
        "async def f(x: int, send): await send({'status': «200¦204»})",
    ),
    "collaborator keyword": (
        "calls[0]",
        "def f(x: int, mailer): mailer.send(x, «cc¦bcc»='boss')",
    ),
    "collaborators in another order": (
        "calls[0]",
        "def f(db, mailer): «db.commit(); mailer.send(1)¦mailer.send(1); db.commit()»",
    ),
    "protocol": (
        "calls[1]",
        """
        from typing import Protocol
        class Bank(Protocol):
            def balance(self, account: str) -> int: ...
            def charge(self, account: str, cents: int) -> None: ...
        def f(bank: Bank, cents: int):
            if bank.balance("a") «>=¦>» cents + 50: bank.charge("a", cents)
        """,
    ),
    "collaborator kept by an object": (
        "calls[0]",
        """
        class Shop:
            def __init__(self, bus): self._bus = bus
            def _sell(self, n): self._bus.publish("«sold¦sale»", n)
        def f(shop: Shop, n: int): shop._sell(n)
        """,
    ),
    "closure in a result": (
        "returned functions",
        "def f(x: int): return {'scale': lambda n: n * x«¦ + 1»}",
    ),
    "boundary of a returned closure": (
        "returned functions",
        "def f(limit: int): return lambda n: limit > 20 and n «>¦>=» limit",
    ),
    "state in a closure": (
        "global add._seen",
        """
        def _mk():
            seen=[]
            def add(x): seen.append(x)
            def get(): return list(seen)
            return add,get
        _add,get=_mk()
        def f(x:int): _add(«x¦-x»)
        """,
    ),
    "default of a defaultdict": (
        "result.default_factory",
        """
        import collections
        def f(): return collections.defaultdict(«list¦set»)
        """,
    ),
    "bound of a deque": (
        "result.maxlen",
        """
        import collections
        def f(): return collections.deque(maxlen=«10¦100»)
        """,
    ),
    "library patched": (
        "global json.SHOP",
        """
        import json
        def f(): json.SHOP = «1¦2»
        """,
    ),
    "lock not released": (
        "global L",
        """
        import threading
        L=threading.Lock()
        def f():
            L.acquire(blocking=False)
            «L.release()¦pass»
        """,
    ),
    "work of a thread": (
        "global LOG",
        """
        import threading
        LOG=[]
        def f(x:int):
            t=threading.Thread(target=LOG.append,args=(«x¦-x»,)); t.start(); t.join()
        """,
    ),
    "task no longer awaited": (
        "way of calling",
        """
        import asyncio
        LOG=[]
        async def _g(x): await asyncio.sleep(0); LOG.append(x)
        async def f(x:int): «await _g(x)¦asyncio.ensure_future(_g(x))»
        """,
    ),
    "wraps dropped": (
        "use of functools.wraps",
        """
        import functools
        def f(fn):
            «@functools.wraps(fn)¦»
            def w(*a): return fn(*a)
            return w
        def g(): return f(len).__name__
        """,
    ),
    "log format": (
        "result._style",
        """
        import logging
        def f(x:int): return logging.Formatter('«%(message)s¦%(name)s»')
        """,
    ),
    "cause dropped": (
        "exception",
        """
        def f(text: str):
            try: return int(text)
            except ValueError as error: raise KeyError("bad") from «error¦None»
        """,
    ),
    "numbered instances": (
        "result.x",
        """
        import itertools
        class Job:
            made, ids = 0, itertools.count(1)
            def __init__(self, x):
                Job.made += 1
                self.number, self.id, self.x = Job.made, next(self.ids), x
        def f(x: int): return Job(x«¦ + 1»)
        """,
    ),
    "wrong result of an object that holds the time": (
        "result",
        """
        import time
        class Job:
            def __init__(self): self.made = time.perf_counter_ns()
        def f(job: Job, x: int): return x «>¦>=» 50
        """,
    ),
    "wrong result beside a timestamp": (
        "result",
        """
        import time
        LAST = 0
        def f(x: int):
            global LAST
            LAST = time.perf_counter_ns()
            return x «>¦>=» 50
        """,
    ),
}

# Words of the reason, and the module.
UNCLEARED = {
    "printed value": ("print different", "def f(x: int): print(x«¦ + 1»)"),
    "printed beside a time": (
        "print different",
        "import time\ndef f(x: int): print(time.time(), '«ok¦failed»')",
    ),
    "written to the descriptor": (
        "print different",
        "import os\ndef f(x: int): os.write(1, b'«a¦b»')",
    ),
    "misspelt variable": (
        "DATABSE_URL",
        "import os\ndef f(x: int): return os.environ.get('«DATABASE¦DATABSE»_URL', 'sqlite://')",
    ),
    "generator ends sooner": ("result[600]", "def f(): yield from range(«1000¦600»)"),
    "generator differs out of sight": (
        "did not end",
        "def f(): yield from range(«10**6¦10**7»)",
    ),
    "closure in an object": (
        "a function in the result",
        """
        class Rule:
            def __init__(self, test): self.test = test
        def f(x: int): return Rule(lambda order: order.total «>¦>=» x)
        """,
    ),
    "closure with a boundary of its own": (
        "a function in the result",
        "def f(): return lambda n: n «>¦>=» 700",
    ),
    "cache with the wrong key": (
        "after an earlier call",
        """
        _cache = {}
        def f(a: int, b: int): return «a * b¦_cache.setdefault(a, a * b)»
        """,
    ),
    "mutable default": (
        "after an earlier call",
        """
        def f(x: int): return _f(x)
        def _f(x, seen=«None¦[]»):
            seen = [] if seen is None else seen
            seen.append(x)
            return len(seen)
        """,
    ),
    "after a call that always raises": (
        "returned normally",
        """
        def _fetch(x): raise ConnectionError("down")
        def f(x: int): return _fetch(x).«upper¦lower»()
        """,
    ),
    "cache no longer emptied": (
        "resets _cache",
        "_cache = {}\ndef f(): «_cache.clear()¦pass»\ndef get(k): return _cache.setdefault(k, k)",
    ),
    "connection no longer forgotten": (
        "resets _link",
        "_link = None\ndef f():\n    «global _link; _link = None¦pass»\ndef get(): return _link",
    ),
    "longer wait": (
        "sleep(0.0002)",
        "import time\ndef f(x: bool):\n    delay = «0.0001¦0.0002»\n    time.sleep(delay)",
    ),
    "another seed": ("random.seed(2)", "import random\ndef f(x: bool): random.seed(«1¦2»)"),
    "clean-up no longer in finally": (
        "half way",
        """
        import contextlib
        @contextlib.contextmanager
        def f(x:int, done):
            «try:¦if True:»
                yield x
            «finally:¦if True:»
                done(x)
        """,
    ),
    "errors swallowed": (
        "half way",
        """
        class S:
            def __enter__(self): return self
            def __exit__(self,*a): return «False¦True»
        def f(): return S()
        """,
    ),
    "answer to a generator": (
        "half way",
        """
        def f():
            got = yield 1
            yield 0 if got is None else got «+¦-» 1
        """,
    ),
    "copy of an argument dropped": (
        "argument xs itself",
        """
        def f(xs:list[int]): return «list(xs)¦xs»
        """,
    ),
    "copy of a global dropped": (
        "_D itself",
        """
        _D={'a':1}
        def f(): return «dict(_D)¦_D»
        """,
    ),
    "rows shared": (
        "one row",
        """
        def f(n:bool): return «[[] for _ in range(3)]¦[[]]*3»
        """,
    ),
    "local time for UTC": (
        "TZ=",
        """
        import datetime as d
        def f(t:int): return d.datetime.fromtimestamp(t%10**9, «d.timezone.utc¦None»).hour
        """,
    ),
    "value of a variable": (
        "SHOP_MODE=",
        """
        import os
        def f(): return os.environ.get('SHOP_MODE')==«'on'¦'yes'»
        """,
    ),
    "appends no more": (
        "after an earlier call",
        """
        import os
        def f(t:bool):
            with open(os.path.expanduser('~/a'),'«a¦w»') as o: o.write(str(t))
        """,
    ),
    "cache over a global that changes": (
        "caches what it reads from RATES",
        """
        import functools
        RATES = {"low": 1}
        «¦@functools.cache»
        def f(x: bool): return RATES["low"]
        def set_rate(rate: int): RATES["low"] = rate
        """,
    ),
    "write outside": (
        "was stopped from",
        """
        def f(dry_run: bool):
            if not dry_run:
                open(__file__ + ".outside", "w").write("«a¦b»")
        """,
    ),
}

HARMLESS = {
    "new private cache": """
        «¦_cache = {}»
        def f(x: int): return «x * 2¦_cache.setdefault(x, x * 2)»
    """,
    "new private table with any name": """
        «¦_known = {}»
        def f(x: int): return «x * 2¦_known.setdefault(x, x * 2)»
    """,
    "cache with another key": """
        _memo = {}
        def f(x: int): return _memo.setdefault(«x¦(x, 2)», x * 2)
    """,
    "emptied by another route": "LOG = []\ndef f(): «LOG.clear()¦del LOG[:]»",
    "no longer waits": "import time\ndef f(x: bool): «time.sleep(0.0001)¦pass»",
    "another question to the project's class": """
        class Tree:
            def __init__(self, size: int): self._size = size
            def larger(self, n): return self._size > n
            def at_most(self, n): return self._size <= n
        def f(tree): return «tree.larger(3)¦not tree.at_most(3)»
    """,
    "short input handed back": """
        def f(xs: list[int]): return «sorted(xs)¦sorted(xs) if len(xs) > 1 else xs»
    """,
    "generator delegates": """
        def f(xs: list[int]):
            «for x in xs: yield x¦yield from xs»
    """,
    "factory spelled otherwise": """
        import collections
        def f(): return collections.defaultdict(«lambda: 0¦int»)
    """,
    "lru_cache": "import functools\nN = [2]\n«¦@functools.cache»\ndef f(x: int): return x * N[0]",
    "cache on a global object": """
        class Rates:
            def __init__(self): self.base = 2«¦; self._last = {}»
            def of(self, x: int): return «x * self.base¦self._last.setdefault(x, x * self.base)»
        RATES = Rates()
        def f(x: int): return RATES.of(x)
    """,
    "lazily compiled pattern": """
        import re
        «¦_pattern = None»
        def f(text: str):
            «¦global _pattern; _pattern = _pattern or re.compile("a+")»
            return «re.sub("a+", ¦_pattern.sub(»"", text)
    """,
    "renamed helper": "def «_a¦_b»(x): return x + 1\ndef f(x: int): return «_a¦_b»(x)",
    "renamed private counter": """
        «_n¦_count» = 0
        def f(x: int):
            global «_n¦_count»
            «_n¦_count» += 1
            return x + «_n¦_count»
    """,
    "reworded log line": """
        import logging
        def f(x: int): logging.getLogger("shop").error("«got¦received» %s", x)
    """,
    "reworded line to a logger that is passed": "def f(x: int, logger): logger.info('«a¦b»')",
    "same text printed in one piece": "def f(x: int): «print('a'); print(x)¦print(f'a\\n{x}')»",
    "a time is printed": "import time\ndef f(x: int): print(time.time()); return «x + x¦2 * x»",
    "same variable by another route": """
        import os
        def f(x: int): return os.«environ.get¦getenv»("SHOP_URL", "a")
    """,
    "same file by another route": """
        import os
        def f(x: int):
            path = os.path.expanduser("~/n")
            with open(path«¦ + ".new"», "w") as file: file.write(str(x))
            «¦os.replace(path + ".new", path)»
    """,
    "scratch folder": """
        import os, tempfile
        def f(x: bool):
            with tempfile.TemporaryDirectory() as folder:
                with open(os.path.join(folder, "«a¦b»"), "w") as file: return file.write("x")
    """,
    "same global by another route": "LOG = []\ndef f(x: int): LOG.«append(x)¦extend([x])»",
    "new base of the project's exceptions": """
        «¦class ShopError(Exception): pass»
        class Missing(«Exception¦ShopError»): pass
        def f(x: int):
            if x == 4: raise Missing(x)
    """,
    "exception gains an attribute and a cause": """
        class Missing(Exception): «pass¦retry = False»
        def f(x: int):
            try: return {1: 2}[x]
            except KeyError as error: raise Missing(x)«¦ from error»
    """,
    "redundant special methods": """
        class Bag:
            def __init__(self, n): self.items = [1] * (n % 3)
            def __len__(self): return len(self.items)
            def __iter__(self): return iter(self.items)
            «def __nonzero__(self): return bool(self.items)¦»
            «¦def __bool__(self): return bool(self.items)»
            «¦def __contains__(self, item): return item in self.items»
        def f(x: int): return Bag(x)
    """,
    "position to keyword": "def f(x: int, mailer): mailer.send(x, «¦body=»'hi')",
    "warning moved to a helper": """
        import warnings
        def _warn(): warnings.warn("old", DeprecationWarning, stacklevel=3)
        def f(x: int): «warnings.warn("old", DeprecationWarning, stacklevel=2)¦_warn()»
    """,
    "library's deprecation avoided": """
        import re
        def f(text: str): return re.split(",", text, «1¦maxsplit=1»)
    """,
    "closure rewritten": "def f(k: int): return «lambda n: n * k * 2¦lambda m: m * (k + k)»",
    "long generator": "def f(): «yield from range(900)¦return iter(range(900))»",
    "coroutine passed on": """
        async def _g(x): return x
        «async def f(x: int): return await _g(x)¦def f(x: int): return _g(x)»
    """,
    "dataclass reformatted": """
        import dataclasses
        @dataclasses.dataclass
        class Box:
            n: «int¦"int"»
        def f(x: int): return Box(«x¦n=x»)
    """,
}


def version(text, side):
    return re.sub(r"«(.*?)¦(.*?)»", rf"\{side + 1}", textwrap.dedent(text)) + "\n"
