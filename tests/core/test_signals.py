import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ordeal.core.signals import unwinding_on_termination

SCRIPT = """
import signal, sys
from ordeal.core.signals import unwinding_on_termination
number = int(sys.argv[1])
signal.signal(number, signal.SIG_DFL)
with unwinding_on_termination():
    try:
        signal.raise_signal(number)
    finally:
        signal.raise_signal(number)
        print("undone", flush=True)
print("went on")
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_clean_up_outlasts_a_second_signal_and_then_the_process_dies(number):
    done = subprocess.run([sys.executable, "-c", SCRIPT, f"{number:d}"], capture_output=True)
    assert (done.returncode, done.stdout) == (-number, b"undone\n")


def test_no_handler_is_left_by_any_thread():
    def enter():
        with unwinding_on_termination():
            pass
        return signal.getsignal(signal.SIGTERM)

    before = signal.getsignal(signal.SIGTERM)
    with ThreadPoolExecutor() as pool:
        assert enter() == pool.submit(enter).result() == before
