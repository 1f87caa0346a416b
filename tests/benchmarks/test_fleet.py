"""The benchmark of the everyday plan: its slow cloud, and what it calls a miss."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest

from benchmarks import fleet
from benchmarks.slow_cloud import Load, aimed_at, slow_cloud

MET = {
    fleet.THEIRS: 18,
    fleet.OURS: 11.4,
    fleet.MINIMAL: 2,
    fleet.AUTO: 4,
    fleet.WATCH: 0.5,
    fleet.LIMITED: 17,
    fleet.AUTO_LIMITED: 18,
}


def runs(variant=None, seconds=None, calls=1000, peak=10, plan="same"):
    made = {each: [fleet.Run(time, Load(calls=1000, peak=10), "same")] for each, time in MET.items()}
    if variant:
        made[variant] = [fleet.Run(seconds or MET[variant], Load(calls=calls, peak=peak), plan)]
    return made


def test_figures_within_every_target_are_no_miss():
    assert list(fleet.misses(runs())) == []


@pytest.mark.parametrize(
    ("variant", "changed", "said"),
    [
        (fleet.OURS, {"seconds": 11.6}, "takes over 11.5 s"),
        (fleet.OURS, {"calls": 1001}, "another load"),
        (fleet.OURS, {"peak": 11}, "another load"),
        (fleet.MINIMAL, {"plan": "other"}, "plans differ"),
        (fleet.WATCH, {"seconds": 0.8}, "not 25 times"),
        (fleet.AUTO_LIMITED, {"seconds": 19}, "over 1.1 times"),
    ],
)
def test_each_target_can_be_missed(variant, changed, said):
    [miss] = fleet.misses(runs(variant, **changed))
    assert said in miss


def test_the_cloud_forgets_its_reads_at_a_write_and_counts_what_it_refuses():
    with slow_cloud() as cloud:

        def call(method="GET", path="/"):
            with closing(HTTPConnection(*cloud.server_address)) as connection:
                connection.request(method, path)
                reply = connection.getresponse()
                return reply.status, reply.read()

        assert b"new-bucket" not in call()[1]
        assert call("PUT", "/new-bucket")[0] == 200
        assert b"new-bucket" in call()[1]
        assert cloud.take_load() == Load(calls=3, peak=1)
        cloud.rate = 1
        with ThreadPoolExecutor(20) as pool:
            statuses = [status for status, _ in pool.map(lambda _: call(), range(20))]
        load = cloud.take_load()
        assert load.refused == statuses.count(503) > 0
        assert load.calls == statuses.count(200) == 20 - load.refused
        assert "AWS_PROFILE" not in aimed_at(cloud, {"AWS_PROFILE": "production"})
