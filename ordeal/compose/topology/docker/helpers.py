"""Small containers of our own, run from whichever of the stack's images has the tools."""

import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from docker.errors import APIError

from ....core.errors import HarnessError
from .engine import HELPER, PROJECT, RUN, SERVICE, Engine
from .model import Data

SHELL = ("sh", "-c", "for each in sleep dd head rm; do command -v $each || exit 1; done")
PYTHON = ("python3", "-c", "import socket, threading; f''")
FOREVER = "while sleep 3600; do :; done"

FALLBACK_IMAGE = "python:3.12-alpine"


class Helpers:
    """Each carries `run` and `labels`, by which it is found and removed.

    `able` remembers the image for each need, and may be shared between copies of a stack.
    """

    def __init__(
        self,
        engine: Engine,
        run: str,
        images: Iterable[str] = (),
        labels: Mapping[str, str] | None = None,
        able: dict[tuple[str, ...], str | None] | None = None,
    ) -> None:
        self.engine = engine
        self.images = list(dict.fromkeys(images))
        self.labels = {**(labels or {}), RUN: run}
        self._able = {} if able is None else able
        self._trying = threading.Lock()

    def image_with(self, need: tuple[str, ...]) -> str | None:
        """Return an image of the stack in which the command `need` succeeds."""
        with self._trying:
            if not self._able.get(need):
                self._able[need] = next((i for i in self.images if self._runs(i, need)), None)
            return self._able[need]

    def require(self, need: tuple[str, ...], purpose: str) -> str:
        """Return an image with `need`, and pull one if the stack has none."""
        if image := self.image_with(need):
            return image
        image = os.environ.get("ORDEAL_HELPER_IMAGE") or FALLBACK_IMAGE
        with suppress(APIError):
            if not self.engine.api.images(image):
                self.engine.api.pull(image)
        if not self._runs(image, need):
            raise HarnessError(
                f"{purpose} needs a container with {need[0]}. None of the stack's images has it, "
                f"and {image} could not be pulled or run. Name one in ORDEAL_HELPER_IMAGE."
            )
        self._able[need] = image
        return image

    def _runs(self, image: str, command: Sequence[str]) -> bool:
        api, container = self.engine.api, None
        try:
            container = self.create(image, command, {"NetworkMode": "none"})
            api.start(container)
            return bool(api.wait(container)["StatusCode"] == 0)
        except APIError:
            return False
        finally:
            if container:
                self.engine.remove(container)

    def create(
        self, image: str, command: Sequence[str], host: Data, role: str = "", **more: object
    ) -> str:
        # An image that Compose built has its labels, and would be counted as one of its services.
        inherited = dict.fromkeys((PROJECT, SERVICE), "")
        config = {
            "Image": image,
            "Entrypoint": list(command),
            "User": "0",
            "Healthcheck": {"Test": ["NONE"]},
            "Labels": inherited | self.labels | {HELPER: role},
            "HostConfig": host | {"LogConfig": {"Type": "json-file"}},
            **more,
        }
        return str(self.engine.api.create_container_from_config(config)["Id"])

    def idle(self, host: Data, script: str = FOREVER) -> str:
        """Start a shell script, by default one that only waits."""
        container = self.create(self.require(SHELL, "A fault"), ["sh", "-c", script], host)
        self.engine.api.start(container)
        return container
