import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from ordeal.net.link import LinkProxy

from .support import dial


@pytest.fixture
def serve():
    """A function that runs `talk(sock)` for each connection to a new port, and returns that."""
    listeners = []

    def start(talk, host="127.0.0.1"):
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, 0), family=family, backlog=512)
        listeners.append(listener)

        def handle(sock):
            with suppress(OSError), sock:
                talk(sock)

        def accept():
            with suppress(OSError):
                while True:
                    sock, _ = listener.accept()
                    threading.Thread(target=handle, args=[sock], daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()
        return listener.getsockname()[:2]

    yield start
    for listener in listeners:
        with suppress(OSError):
            listener.shutdown(socket.SHUT_RDWR)
        listener.close()


@pytest.fixture
def linked(serve):
    """A function that puts a link before a new server. It returns the link and a way to dial it."""
    with ExitStack() as stack:

        def start(talk, **options):
            upstream = serve(talk)
            link = stack.enter_context(LinkProxy(("127.0.0.1", 0), lambda: upstream, **options))
            stack.callback(link.check)
            return link, lambda: stack.enter_context(dial(link.address))

        yield start
