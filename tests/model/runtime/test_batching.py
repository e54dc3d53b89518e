import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from msdgr.runtime.batching import Batcher
from tests.service.servers import eventually


def test_a_lone_call_runs_at_once_and_a_long_one_in_parts():
    sizes = []
    batcher = Batcher(lambda rows: sizes.append(len(rows)) or [rows + 1, -rows], 4)
    np.testing.assert_equal(batcher(np.arange(1)), [[1], [0]])
    np.testing.assert_equal(batcher(np.arange(9)), [np.arange(1, 10), -np.arange(9)])
    assert sizes == [1, 4, 4, 1]


@pytest.mark.parametrize("broken", [None, 2])
def test_calls_that_find_it_busy_are_joined_and_each_gets_its_own_answer(broken):
    batches, free = [], threading.Event()

    def run(rows):
        batches.append(rows.tolist())
        assert free.wait(30)
        if broken in rows:
            raise MemoryError
        return [10 * rows]

    batcher, answers = Batcher(run, 4), []
    with ThreadPoolExecutor(7) as pool:
        for number in range(7):
            answers.append(pool.submit(batcher, np.array([number])))
            eventually(lambda: batches and len(batcher._waiting) == len(answers) - 1)
        free.set()
    assert batches == [[0], [1, 2, 3, 4], [5, 6]]
    for number, answer in enumerate(answers):
        if broken and number in batches[1]:
            assert isinstance(answer.exception(), MemoryError)
        else:
            assert answer.result()[0].tolist() == [10 * number]
