"""Fixtures for every test.

ORDEAL_TEST_STRICT=1     a missing Docker, Compose or Chromium fails a test instead of skipping it
ORDEAL_TEST_COMPOSE      the Compose commands to test with, separated by commas
ORDEAL_PYTHON_IMAGE      the image that containers run Python in
"""

import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from functools import cache

import pytest

pytest_plugins = ["pytester"]

# A shell starts a background job with Ctrl-C ignored, and several tests send it.
signal.signal(signal.SIGINT, signal.default_int_handler)

LOCAL_IMAGE = "ordeal-zoo-python:local"
PUBLIC_IMAGE = "python:3.12-slim"
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


def missing(what):
    if os.environ.get("ORDEAL_TEST_STRICT"):
        pytest.fail(f"needs {what}", pytrace=False)
    pytest.skip(f"needs {what}")


@cache
def output_of(*command):
    """Return what a command prints, or None if it does not work here."""
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout.strip()


@cache
def compose_commands():
    """Return each working Compose command by its version."""
    named = os.environ.get("ORDEAL_TEST_COMPOSE") or os.environ.get("ORDEAL_COMPOSE")
    found = {}
    for command in (named or "docker compose,docker-compose").split(","):
        if version := output_of(*shlex.split(command), "version", "--short"):
            found.setdefault(version.lstrip("v"), command)
        elif named:
            raise pytest.UsageError(f"The Compose command {command!r} does not run.")
    return found


def need_docker():
    if output_of("docker", "version") is None:
        missing("a Docker engine")
    if not compose_commands():
        missing("Docker Compose")


def pytest_generate_tests(metafunc):
    if "compose_version" in metafunc.fixturenames:
        versions = list(compose_commands()) or ["absent"]
        ids = [f"compose-{version}" for version in versions]
        metafunc.parametrize("compose_version", versions, ids=ids, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark by fixture, so that `-m "not docker"` holds even where a mark was left off."""
    for item in items:
        used = set(getattr(item, "fixturenames", ()))
        if used & {"compose_version", "python_image"}:
            item.add_marker("docker")
        if "browser" in used:
            item.add_marker("browser")


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker"):
        need_docker()


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keep journals and locks out of the developer's home, and apart for each worker."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        if os.environ.get("ORDEAL_TEST_COMPOSE"):
            patch.setenv("ORDEAL_COMPOSE", next(iter(compose_commands().values())))
        yield


@pytest.fixture(scope="session")
def free_port():
    """A function that returns an unused port, and never the same one twice.

    The ports lie below those that the kernel hands out, so no passing connection can take one,
    and each process claims a block of its own by holding the block's first port.
    """
    claims = []

    def bind(port):
        probe = socket.socket()
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            probe.close()
            return None
        return probe

    def ports():
        blocks = list(range(20_000, 32_000, 100))
        turn = os.getpid() % len(blocks)
        for first in blocks[turn:] + blocks[:turn]:
            if claim := bind(first):
                claims.append(claim)
                for port in range(first + 1, first + 100):
                    if probe := bind(port):
                        probe.close()
                        yield port

    yield ports().__next__
    for claim in claims:
        claim.close()


@pytest.fixture(scope="session")
def python_image():
    """The tag of an image with `python3`, which is also put in ORDEAL_PYTHON_IMAGE."""
    need_docker()

    def present(tag):
        return output_of("docker", "image", "inspect", tag) is not None

    image = os.environ.get("ORDEAL_PYTHON_IMAGE")
    image = image or (LOCAL_IMAGE if present(LOCAL_IMAGE) else PUBLIC_IMAGE)
    if not present(image) and output_of("docker", "pull", image) is None:
        missing(f"the image {image}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORDEAL_PYTHON_IMAGE", image)
        yield image


@pytest.fixture
def compose_version(request, monkeypatch):
    """Each Compose in turn, as a version such as "1.29.2". Its command is in ORDEAL_COMPOSE."""
    monkeypatch.setenv("ORDEAL_COMPOSE", compose_commands()[request.param])
    return request.param


@pytest.fixture(scope="session")
def cli():
    """A function that runs `python -m ordeal ARGS`. `env` adds to the environment."""

    def run(*args, cwd=None, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "ordeal", *map(str, args)],
            cwd=cwd,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            **{"capture_output": True, "encoding": "utf-8", "timeout": 240} | options,
        )

    return run


@pytest.fixture(scope="module")
def browser():
    """Chromium. Playwright keeps an event loop running, so it must not outlive the module."""
    program = next(filter(None, map(shutil.which, BROWSERS)), None)
    if program is None:
        missing("Chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program)
        yield chromium
        chromium.close()


@pytest.fixture
def page(browser):
    """A fresh Playwright page. A script error on it fails the test."""
    context = browser.new_context(viewport={"width": 1200, "height": 900})
    page = context.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    context.close()
    assert not errors
