"""Running independent jobs: in turn, on a local pool of processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import as_completed, wait
from contextlib import contextmanager
from multiprocessing import current_process
from typing import Any, TypeVar

from hedge.compiler.budget import Meter
from hedge.compiler.space import whole_number

_J = TypeVar("_J")
_R = TypeVar("_R")


def run_jobs(
    function: Callable[[_J], _R],
    jobs: Sequence[_J],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Iterator[tuple[int, _R]]:
    """Yield each job's index and result as it finishes.

    A job must carry its own seed, so that where it runs makes no difference. Functions and
    classes from a notebook travel by value.

    Parameters
    ----------
    workers
        Local processes; by default one for each core. With 1, jobs run in this process.
    scheduler
        The address of a Dask scheduler, whose workers have this package. Dask runs a job again
        if its worker dies.
    """
    workers = n_cores() if workers is None else workers
    if scheduler is not None:
        yield from _on_cluster(function, jobs, scheduler)
    elif min(whole_number("workers", workers, 1), len(jobs)) <= 1:
        yield from enumerate(map(function, jobs))
    else:
        with _pool(min(workers, len(jobs))) as pool:
            futures = {pool.submit(function, job): index for index, job in enumerate(jobs)}
            yield from ((futures[done], done.result()) for done in as_completed(futures))


def gathered(
    function: Callable[[Any], Any],
    jobs: Sequence[Any],
    workers: int | None,
    scheduler: str | None,
    progress: Callable[[int], object] | None = None,
) -> list[Any]:
    """Return the jobs' results in the jobs' order, wherever they ran."""
    done = {}
    for index, result in run_jobs(function, jobs, workers, scheduler):
        done[index] = result
        if progress:
            progress(1)
    return [done[index] for index in range(len(jobs))]


def stoppable(call: Callable[[], _R], meter: Meter) -> _R:
    """Return `call()` from another process, which Ctrl-C or the meter's time limit ends at once.

    It is for long calls into libraries that heed neither. Starting it takes about half a second.
    """
    if current_process().daemon:  # As Dask's workers are; they may not have children.
        return call()
    with _pool(1) as pool:
        future = pool.submit(call)
        while not wait([future], 0.05).done:
            meter.check_time()
        result: _R = future.result()
        return result


def n_cores() -> int:
    """Return the physical cores that this process may use, within a container's quota too."""
    from loky import cpu_count

    return int(cpu_count(only_physical_cores=True))


@contextmanager
def _pool(workers: int) -> Iterator[Any]:
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers)
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(function: Callable[[_J], _R], jobs: Sequence[_J], address: str) -> Iterator[Any]:
    try:
        import distributed
    except ImportError as error:
        raise ImportError("A scheduler needs Dask: install the `dask` extra.") from error
    with distributed.Client(address, set_as_default=False) as client:
        futures = {client.submit(function, job, pure=False): i for i, job in enumerate(jobs)}
        for done in distributed.as_completed(futures, loop=client.loop):
            yield futures[done], done.result()
