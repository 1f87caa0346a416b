"""The adaptive limit, against pretend services on a virtual clock, and work that only fills idle permits."""

from collections import Counter
from random import Random

import anyio
import pytest
from trio.testing import MockClock

from tests.graph.test_walk import boom, graph_of, on_both
from walker.graph.adaptive import LEAST, MOST
from walker.graph.schedule import Spare
from walker.graph.walk import walk


class Service:
    """`latency` is given the number of calls under way. Calls past `rate` in a second back off, as an SDK's do."""

    def __init__(self, latency, rate=None):
        self.latency, self.rate = latency, rate
        self.running, self.widths, self.admitted, self.dice = 0, [], Counter(), Random(1)

    async def call(self):
        self.running += 1
        self.widths.append(self.running)
        backoff = 1
        while self.rate and self.admitted[int(anyio.current_time())] >= self.rate:
            backoff = min(2 * backoff, 20)
            await anyio.sleep(self.dice.random() * backoff)
        self.admitted[int(anyio.current_time())] += 1
        await anyio.sleep(self.latency(self.running))
        self.running -= 1

    def seconds(self, limit, calls=2000):
        async def run():
            result = await walk(graph_of(all=lambda: ((n, self.call) for n in range(calls))), limit=limit)
            assert result.ok
            assert len(self.widths) == calls
            return anyio.current_time()

        return anyio.run(run, backend="trio", backend_options={"clock": MockClock(autojump_threshold=0)})


def test_it_widens_to_its_most_while_latency_is_flat():
    service = Service(lambda running: 0.1)
    assert service.seconds("auto") < Service(lambda running: 0.1).seconds(LEAST) / 6
    assert max(service.widths) == MOST


def test_ordinary_jitter_does_not_hold_it_back():
    dice = Random(2)
    service = Service(lambda running: dice.uniform(0.05, 0.15))
    service.seconds("auto")
    assert max(service.widths) == MOST


def test_it_stays_near_the_width_at_which_a_service_begins_to_queue():
    service = Service(lambda running: 0.1 * max(1, running / 15))
    service.seconds("auto")
    assert sum(service.widths[-1000:]) / 1000 < 45


def test_it_narrows_again_when_a_service_slows_down():
    service = Service(lambda running: 0.1 if len(service.widths) < 1000 else 1)
    service.seconds("auto")
    assert (max(service.widths), max(service.widths[-300:])) == (MOST, LEAST)


@pytest.mark.parametrize("rate", [30, 60, 90, 400])
def test_a_rate_limit_costs_little_more_than_it_does_at_a_fixed_limit(rate):
    adaptive, fixed = Service(lambda running: 0.1, rate), Service(lambda running: 0.1, rate)
    assert adaptive.seconds("auto") < 1.1 * fixed.seconds(LEAST)


@on_both
async def test_nodes_that_fail_do_not_widen_it():
    running = Counter()

    async def refused():
        running["now"] += 1
        running["most"] = max(running["most"], running["now"])
        await anyio.lowlevel.checkpoint()
        running["now"] -= 1
        boom()

    result = await walk(graph_of(all=lambda: ((n, refused) for n in range(300))), limit="auto")
    assert (len(result.failed), running["most"]) == (300, LEAST)


@on_both
async def test_any_other_word_is_no_limit():
    with pytest.raises(ValueError, match='a number or "auto"'):
        await walk(graph_of(), limit="many")


@on_both
async def test_spare_work_waits_until_nothing_else_can_start():
    ran = []

    def noting(name):
        return lambda: ran.append(name)

    graph = graph_of(spare=lambda: Spare([(1, noting("spare"))]), first=noting("first"), then=(noting("then"), "first"))
    assert (await walk(graph, limit=1)).ok
    assert ran == ["first", "then", "spare"]


@on_both
async def test_spare_work_takes_a_permit_that_is_idle():
    done = anyio.Event()
    assert (await walk(graph_of(slow=done.wait, spare=lambda: Spare([(1, done.set)])), limit=2)).ok


@on_both
async def test_spare_work_is_dropped_after_a_failure():
    result = await walk(graph_of(spare=lambda: Spare([(1, boom)]), broken=boom), limit=1)
    assert (list(result.failed), result.skipped) == ([("broken",)], set())
