"""The counters of rate limits count alike in memory and in files."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from msdgr_service.server.access.counts import FileCounts, MemoryCounts


@pytest.fixture(params=["memory", "files"])
def counts(request, tmp_path):
    return MemoryCounts() if request.param == "memory" else FileCounts(tmp_path)


def test_additions_at_the_same_time_each_get_their_own_number(counts):
    with ThreadPoolExecutor(4) as pool:
        numbers = pool.map(lambda _: counts.add("door", 600)[0], range(200))
    assert sorted(numbers) == list(range(1, 201))
    assert counts.add("../other", 600)[0] == 1


def test_a_counter_goes_on_from_a_count_that_was_set_until_it_expires(counts):
    counts.set("door", 7, 300)
    count, seconds_left = counts.add("door", 600)
    assert count == 8
    assert 0 < seconds_left <= 300
    counts.set("door", 3, 0)
    assert counts.add("door", 600) == (1, pytest.approx(600))
