import os
import signal
import threading

import pytest

from ordeal.compose.topology.tasks import in_parallel, to_the_end


def test_results_keep_their_order():
    assert in_parallel(lambda n: n * n, range(200)) == [n * n for n in range(200)]


def test_one_failure_does_not_keep_the_rest_from_being_done():
    done = []
    with pytest.raises(ZeroDivisionError):
        in_parallel(lambda n: done.append(1 / n), range(100))
    assert len(done) == 99


def test_an_interrupt_waits_for_the_work_and_tells_of_its_failure():
    seen = threading.Event()

    def work():
        for _ in range(3):
            os.kill(os.getpid(), signal.SIGINT)
            assert seen.wait(60)
            seen.clear()
        raise ValueError("worker is still paused")

    with pytest.raises(KeyboardInterrupt) as caught:
        to_the_end(work, cancel=seen)
    assert caught.value.__notes__ == ["worker is still paused"]
