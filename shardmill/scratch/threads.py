"""Lets one Beam worker keep every core busy. Each further Beam worker would set up every stage again."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

from shardmill.scratch.run_context import RunContext, Stopped

Task = Callable[[], Iterable[Any] | None]

_END = object()
_MOST_AHEAD = 8  # one thread makes items no faster than so many can use them


def watched(context: RunContext, task: Task) -> Iterator[Any]:
    """What a task yields, stopping between its items if the run has been stopped."""
    with context.working():
        items = iter(task() or ())
    while True:
        with context.working():
            item = next(items, _END)
        if item is _END:
            return
        yield item


@contextmanager
def thread_pool(context: RunContext, threads: int) -> Iterator[None]:
    """Give the run's steps in this process that many threads. None is at work once the block has ended."""
    context.threads, context.pool = threads, ThreadPoolExecutor(threads, "shardmill")
    try:
        yield
    finally:
        context.stop(Stopped("The job has ended."))
        context.pool.shutdown(wait=False)
        context.wait_until_idle()


def map_ahead(context: RunContext, at_once: int, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """`map`, for a task: while it makes the next item, other threads work on the earlier ones."""
    if at_once < 2 or context.pool is None:
        yield from map(function, items)
        return
    begun: deque[tuple[Future[Any], Any]] = deque()

    def first_result() -> Any:
        """This thread never waits while there is an item that no other has begun."""
        for place in range(len(begun)):
            future, item = begun[place]
            if not begun[0][0].done() and future.cancel():
                begun[place] = _done_here(function, item), None
        return begun.popleft()[0].result()

    try:
        for item in items:
            context.check()
            begun.append((context.pool.submit(function, item), item))
            if len(begun) >= min(at_once, _MOST_AHEAD):
                yield first_result()
        while begun:
            yield first_result()
    finally:
        for future, _ in begun:
            future.cancel()


def _done_here(function: Callable[[Any], Any], item: Any) -> Future[Any]:
    """An error waits for its turn too."""
    future = Future[Any]()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future


class Tasks:
    """One step's tasks in flight, at most one for each thread. Their items come back in any order.

    A task makes its next item only once the last was taken, so a slow later step holds the earlier ones back.
    """

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._running: dict[Future[Any], Iterator[Any]] = {}

    def start(self, task: Task) -> Iterator[Any]:
        """Yields the items of any of the tasks, until there is room for another."""
        items = watched(self._context, task)
        if self._context.threads == 1:
            return items
        self._advance(items)
        return self._collect(self._context.threads - 1)

    def finish(self) -> Iterator[Any]:
        return self._collect(0)

    def _advance(self, items: Iterator[Any]) -> None:
        self._context.check()
        assert self._context.pool is not None
        self._running[self._context.pool.submit(next, items, _END)] = items

    def _collect(self, most_left: int) -> Iterator[Any]:
        while done := wait(self._running, None if len(self._running) > most_left else 0, FIRST_COMPLETED).done:
            while done:
                items = self._running.pop(future := done.pop())
                if (item := future.result()) is not _END:
                    yield item
                    self._advance(items)
                del future, item  # a batch, which must not outlive its turn
