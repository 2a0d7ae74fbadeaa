"""Does for a Django project what its own `manage.py test` or `runtests.py` would do."""

import os
import re
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

_VARIABLE = "DJANGO_SETTINGS_MODULE"
_NAMED = re.compile(rf"""{_VARIABLE}["'\]]*\s*[=,]\s*["']?([A-Za-z_][\w.]*)""")
_PLACES = (
    *("pytest.ini", "pyproject.toml", "setup.cfg", "tox.ini"),
    *("runtests.py", "manage.py", "*/runtests.py", "*/manage.py"),
)


def prepare_django() -> None:
    """Name the settings. Without pytest-django, which would, also make the test databases."""
    if not (found := _settings()) or not find_spec("django"):
        return
    os.environ.setdefault(_VARIABLE, found[0])
    sys.path.append(found[1])
    if not (find_spec("pytest") and find_spec("pytest_django")):
        with suppress(Exception):  # Collecting the tests will say what is wrong.
            import_module("django").setup()
            utils = import_module("django.test.utils")
            utils.setup_test_environment()
            utils.setup_databases(verbosity=0, interactive=False)


def _settings() -> tuple[str, str] | None:
    """Return the module that the project names, and the folder of the file that names it."""
    for path in (path for pattern in _PLACES for path in sorted(Path.cwd().glob(pattern))):
        with suppress(OSError):
            if named := _NAMED.search(path.read_text(errors="replace")):
                return named[1], str(path.parent)
    return None
