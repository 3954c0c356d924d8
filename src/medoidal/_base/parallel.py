"""A bounded, ordered map, on threads or on any ``Executor``."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import chain, islice
from operator import call
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

from medoidal._base.allocator import reused_memory

Item = TypeVar("Item")
Result = TypeVar("Result")

# Tasks in flight for each worker: enough that none waits, few enough to keep memory flat.
TASKS_PER_WORKER = 2


@dataclass(frozen=True)
class Workers:
    """Where work runs. Results always come back in the order of the items."""

    threads: int = 1
    executor: Executor | None = None
    verbose: bool = False  # whether passes over a source show their progress

    @classmethod
    def of(cls, n_jobs: int | None, executor: Any = None, verbose: bool = False) -> "Workers":
        """Follow ``n_jobs``: None and -1 mean all cores, -2 all but one, and so on."""
        threads = n_jobs if n_jobs and n_jobs > 0 else max(1, _cores() + 1 + (n_jobs or -1))
        if hasattr(executor, "get_executor"):  # a Dask client
            executor = executor.get_executor(pure=False)
        return cls(threads, executor, verbose)

    @cached_property
    def slots(self) -> int:
        """How many tasks the executor runs at once."""
        return len(self._places) or max(1, getattr(self.executor, "_max_workers", self.threads))

    @cached_property
    def _places(self) -> list[str]:
        """The address of each of Dask's threads. Asked late, as a model outlives its client."""
        client = getattr(self.executor, "_client", None)
        threads = sorted(client.nthreads().items()) if client else []
        return [address for address, number in threads for _ in range(number)]

    def share(self, rows: int, fewest: int) -> int:
        """An equal share of some rows for each thread, but no less than ``fewest``."""
        return max(fewest, -(-rows // self.threads))

    def map(self, function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
        """Run on this process's threads."""
        items = iter(items)
        first = list(islice(items, 2 if self.threads > 1 else 0))
        if len(first) < 2:
            yield from map(function, chain(first, items))
            return
        # A pool for each map is safe under forks and nesting, and takes 0.1 ms a thread.
        with ThreadPoolExecutor(self.threads) as pool:
            yield from _ordered(
                lambda item: pool.submit(function, item), chain(first, items), self.threads
            )

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """``map``, for items that are all at hand. The caller takes them too, and does not wait
        for each result in turn, which saves short tasks a tenth of their time."""
        if (helpers := min(self.threads, len(items)) - 1) < 1:
            return list(map(function, items))
        results: dict[int, Result] = {}
        places = iter(range(1, len(items)))

        def work(*first: int) -> None:
            try:
                for place in chain(first, places):
                    results[place] = function(items[place])
            finally:
                deque(places, 0)  # after an error or Ctrl-C, no other item is begun

        with ThreadPoolExecutor(helpers) as pool:
            others = [pool.submit(work) for _ in range(helpers)]
            work(0)
        for other in others:
            other.result()
        return [results[place] for place in range(len(items))]

    def both(self, one: Callable[[], Item], other: Callable[[], Result]) -> tuple[Item, Result]:
        """Two jobs side by side. The caller runs the first, which Ctrl-C can therefore stop."""
        jobs: list[Callable[[], Any]] = [one, other]
        first, second = self.each(call, jobs)
        return first, second

    def spread(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        futures_of: Callable[[Item], Sequence[Any]] = lambda _: (),
        home_of: Callable[[Item], int] | None = None,
    ) -> Iterator[Result]:
        """Run on the executor if there is one, so the function and items must be picklable.

        Dask runs an item where the results of its ``futures_of`` are. Items with one
        ``home_of`` go to one worker in every call, unless it is lost or an idle one steals them.
        """
        if (executor := self.executor) is None:
            return self.map(function, items)

        def submit(item: Item) -> Future[Result]:
            if futures := futures_of(item):
                task: Callable[..., Result] = partial(_beside, function, item)
                return executor.submit(task, *futures)
            if home_of and (places := self._places):
                home = [places[home_of(item) % len(places)]]
                where: dict[str, Any] = {"workers": home, "allow_other_workers": True}
                return executor.submit(function, item, **where)
            return executor.submit(function, item)

        return _ordered(submit, items, self.slots)

    def near(self, futures: Sequence[Any]) -> "Workers":
        """With no executor given, work goes to the cluster that holds these results."""
        if self.executor or not futures:
            return self
        return Workers.of(self.threads, futures[0].client, self.verbose)

    def reaches(self, futures: Sequence[Any]) -> bool:
        """Whether the executor is of the cluster that holds these results."""
        return all(of.client is getattr(self.executor, "_client", None) for of in futures)

    def pool(self) -> AbstractContextManager[Executor]:
        """For tasks whose results are not awaited in order."""
        if self.executor:
            return nullcontext(self.executor)
        return ThreadPoolExecutor(self.threads) if self.threads > 1 else _InTurn()


class _InTurn(Executor):
    def submit(
        self, function: Callable[..., Result], /, *arguments: Any, **_: Any
    ) -> Future[Result]:
        (future := Future[Result]()).set_result(function(*arguments))
        return future


SERIAL = Workers()


@cache
def _cores() -> int:
    from joblib import cpu_count  # it heeds a container's quota

    return int(cpu_count())


def _beside(function: Callable[[Item], Result], item: Item, *_: object) -> Result:
    return function(item)


def _ordered(
    submit: Callable[[Item], Future[Result]], items: Iterable[Item], workers: int
) -> Iterator[Result]:
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(submit(item))
            if len(running) >= TASKS_PER_WORKER * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()  # finding the libraries takes milliseconds


class _Shared:
    """A setting of the whole process, which the last of several concurrent holders lifts."""

    def __init__(self, setting: Callable[[], AbstractContextManager[object]]) -> None:
        self._setting, self._stack = setting, ExitStack()
        self._lock, self._holders = threading.Lock(), 0

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._stack.enter_context(self._setting())
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._stack.close()


# So that BLAS neither fights our threads nor varies with their number.
one_blas_thread = _Shared(lambda: _controller().limit(limits=1, user_api="blas"))
_reused_memory = _Shared(reused_memory)


@contextmanager
def worker_settings() -> Iterator[None]:
    """Surround a task that may run in another process, which has none of the caller's."""
    with one_blas_thread(), _reused_memory():
        yield
