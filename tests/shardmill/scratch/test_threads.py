import threading

import pytest

from shardmill.scratch.run_context import RunContext
from shardmill.scratch.threads import Tasks, map_ahead, thread_pool


def run(tasks, threads):
    context = RunContext()
    with thread_pool(context, threads):
        running = Tasks(context)
        for task in tasks:
            yield from running.start(task)
        yield from running.finish()


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_every_item_comes_back_and_no_more_are_held_than_there_are_threads(threads):
    made, taken = [], []

    def task(first):
        for item in range(first, first + first % 4):
            made.append(item)
            yield item

    for item in run([lambda first=first: task(first) for first in range(0, 250, 5)], threads):
        assert len(made) - len(taken) <= threads
        taken.append(item)
    assert sorted(taken) == [item for first in range(0, 250, 5) for item in range(first, first + first % 4)]


def test_tasks_run_side_by_side():
    barrier = threading.Barrier(4, timeout=60)
    assert sorted(run([lambda: [barrier.wait()]] * 4, 4)) == [0, 1, 2, 3]


def test_a_task_that_maps_works_beside_the_only_other_thread():
    barrier, context = threading.Barrier(2, timeout=60), RunContext()
    with thread_pool(context, 1):
        begun = threading.Event()

        def items():
            yield 0
            begun.wait(60)
            yield 1

        def meet(item):
            begun.set()
            barrier.wait()
            return item

        assert list(map_ahead(context, 2, meet, items())) == [0, 1]


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_mapping_gives_the_results_in_order_up_to_the_first_error(threads):
    context, found = RunContext(), []
    with thread_pool(context, threads), pytest.raises(KeyError, match="70"):
        found.extend(map_ahead(context, threads + 1, dict.fromkeys(range(70), 1).__getitem__, range(99)))
    assert found == [1] * 70


def test_a_tasks_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        list(run([lambda: [1], lambda: [1 / 0]], 3))
