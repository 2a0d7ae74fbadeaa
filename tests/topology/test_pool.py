import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ordeal.compose.topology import Link, Pool, Process, pool_of
from ordeal.core.errors import HarnessError

from .lab import API, eventually, get, journals


class Counted:
    """A harness's own topology, which only knows whether it has been used."""

    def __init__(self, fails=lambda: False):
        self.state, self.fails = "down", fails

    def up(self):
        assert self.state == "down"
        self.reset()

    def reset(self):
        self.state = "starting"
        time.sleep(0.001)
        if self.fails():
            raise HarnessError("no luck")
        self.state = "fresh"

    def down(self):
        self.state = "down"


class Many:
    def __init__(self, fails=lambda: False):
        self.made, self.fails, self.closed = [], fails, False

    def make(self):
        self.made.append(Counted(self.fails))
        return self.made[-1]

    def alone(self):
        return False

    def may_add(self):
        return True

    def close(self):
        self.closed = True


@pytest.mark.parametrize("seed", range(8))
def test_every_lease_is_fresh_and_nothing_outlives_close(seed):
    chance = random.Random(seed)
    copies, jobs, lent = Many(lambda: chance.random() < 0.1), chance.randint(1, 4), []
    pool, last = Pool(copies, jobs), chance.randrange(20, 60)

    def borrow(number):
        pool.expect(chance.randrange(3))
        try:
            with pool.lease() as stack:
                lent.append(stack)
                assert lent.count(stack) == 1 and len(lent) <= jobs
                assert stack.state != "used"
                stack.state = stack.state.replace("fresh", "used")
                if number == last:
                    pool.close()
                lent.remove(stack)
        except HarnessError as error:
            return str(error)
        return "lent"

    with ThreadPoolExecutor(6) as threads:
        assert "lent" in list(threads.map(borrow, range(60)))
    pool.close()
    assert copies.closed and {each.state for each in copies.made} == {"down"}
    with pytest.raises(HarnessError, match="taken down"), pool.lease():
        pass


def test_expected_leases_are_started_ahead():
    copies = Many()
    pool = Pool(copies, 3)
    with pool.lease():
        pool.expect(5)
        eventually(lambda: [each.state for each in copies.made] == ["fresh"] * 3)
    pool.close()


def test_trimming_leaves_only_what_is_lent():
    copies = Many()
    pool = Pool(copies, 3)
    with pool.lease():
        pool.expect(2)
        pool.settle()
        pool.trim()
        assert [each.state for each in copies.made] == ["fresh", "down", "down"]
    with pool.lease() as again:
        assert again is copies.made[0]
    pool.close()


def test_a_further_copy_that_cannot_start_only_makes_the_pool_smaller():
    copies = Many(lambda: len(copies.made) > 1 and copies.made[-1].state == "starting")
    pool = Pool(copies, 3)

    def borrow():
        with pool.lease() as stack:
            return stack

    with ThreadPoolExecutor() as threads:
        with pool.lease() as first:
            second = threads.submit(borrow)
            eventually(lambda: pool.size == 1)
        assert second.result() is first
    pool.close()


def test_a_pool_of_one_resets_it():
    own = Counted()
    pool = pool_of(own)
    for _ in range(2):
        with pool.lease() as stack:
            assert (stack, own.state, pool.size) == (own, "fresh", 1)
            own.state = "used"
    pool.close()
    assert own.state == "down"


def test_processes_with_port_placeholders_run_side_by_side(processes):
    lab = processes
    lab.ports = {"api": 8080, "peer": 8081}
    lab.processes = {name: lab.app(name, PORT=f"{{port:{p}}}") for name, p in lab.ports.items()}
    lab.tell("api", "PEER", "127.0.0.1:{port:7000}")
    link = Link("edge", "127.0.0.1:7000", "127.0.0.1:{port:8081}")
    pool = lab.pool(2, endpoint=("127.0.0.1", 8080), links=(link,))
    with pool.lease() as one, pool.lease() as two:
        assert pool.size == 2
        assert one.address("127.0.0.1", 8080) != two.address("127.0.0.1", 8080)
        lab.ask(one, "write", name="row", text="one")
        assert lab.ask(two, "read", name="row") is None
        assert two.facts().entry == "api"
        calls = [(each, lab.ask(each, "env", name="PEER")) for each in (one, two)]
        one.link("edge").inject("error")
        eventually(lambda: [lab.ask(s, "dial", to=to)[9:12] for s, to in calls] == ["503", "200"])
    pool.close()
    assert not journals()


def test_a_port_that_copies_would_share_allows_one(processes):
    lab = processes
    assert lab.pool(4).size == 1
    # The config does not show this one.
    (lab.root / "peer.sh").write_text(f'PORT={lab.ports["peer"]} exec "$1" app.py')
    lab.processes["peer"] = Process(("sh", "peer.sh", "{python}"), {"BIND": "127.0.0.1"})
    lab.tell("api", "PORT", f"{{port:{lab.ports['api']}}}")
    pool = lab.pool(4)
    with pool.lease() as stack:
        assert pool.size == 4
        eventually(lambda: get(stack.address("peer", lab.ports["peer"])))
        pool.expect(1)
        eventually(lambda: pool.size == 1)


@pytest.mark.slow
def test_close_ends_a_start_on_another_thread(containers):
    lab = containers
    lab.add_job("endless", "sleep 600")
    lab.services["api"]["depends_on"] = {"endless": {"condition": "service_completed_successfully"}}
    pool = lab.pool()

    def closer():
        eventually(lambda: any(each.status == "running" for each in lab.containers().values()))
        pool.close()

    thread = threading.Thread(target=closer)
    thread.start()
    with pytest.raises(HarnessError, match="taken down"), pool.lease() as stack:
        stack.disrupt(API, "kill")
    thread.join()
    assert not lab.leftovers()
