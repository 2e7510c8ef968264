"""Run batches of trials, with results that are independent of the backend and worker count.

Each batch draws from a stream that depends only on the seed and on its index in the run.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from itertools import batched
from threading import Lock
from typing import NamedTuple
from uuid import UUID, uuid4
from weakref import WeakValueDictionary

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs, wrap_non_picklable_objects
from joblib.parallel import get_active_backend

from .._core.progress import show_progress
from .._core.types import Array, Seed
from .._core.validation import check_integer, make_generator, require_condition, require_size
from .process_state import isolate_run

MAX_RESULTS = 2 * 10**7  # trials × points
_CHUNK_BATCHES_PER_WORKER = 16  # between progress updates, if the backend cannot stream results
_RUN_LOCKS: WeakValueDictionary[UUID, Lock] = WeakValueDictionary()
_REGISTRY_LOCK = Lock()


class Batch(NamedTuple):
    """`compute_results()` evaluates the given `trials` at the indices `points`."""

    compute_results: Callable[[], Array]
    trials: range
    points: int | Array


def derive_seed(rng: Seed | None) -> int:
    return int(make_generator(rng).integers(2**63))


def check_trial_count(trials: int, point_count: int, minimum: int = 1) -> int:
    trials = check_integer(trials, "trials", minimum)
    require_size(trials * point_count, "the results (trials × points)", MAX_RESULTS)
    return trials


def split_trials(trials: int, size: int) -> Iterator[range]:
    return (range(start, min(start + size, trials)) for start in range(0, trials, size))


def run_batches(
    batches: Iterable[Batch],
    total: int,
    n_jobs: int | None,
    progress: bool | None,
    *,
    thread_safe: bool = True,
) -> Iterator[tuple[slice, int | Array, Array]]:
    """Yield each batch's trial slice, point indices and results. `total` counts all trials.

    With `thread_safe=False`, no two batches of this run execute concurrently in one process.
    """
    if n_jobs is not None:
        n_jobs = check_integer(n_jobs, "n_jobs", -4096, 4096)
        require_condition(n_jobs != 0, n_jobs, "n_jobs", "a number of workers, or -1 for all cores")
    lock_id = None if thread_safe else uuid4()
    with (
        isolate_run(),
        show_progress(total, "trials", progress) as advance_progress,
        closing(_dispatch_batches(batches, n_jobs, lock_id)) as completed_batches,
    ):
        for trials, points, results in completed_batches:
            advance_progress(len(trials))
            yield np.s_[trials.start : trials.stop], points, results


def _dispatch_batches(
    batches: Iterable[Batch], n_jobs: int | None, lock_id: UUID | None
) -> Generator[tuple[range, int | Array, Array]]:
    # joblib memory-maps arrays above 1 MB, read-only by default. "c" is copy-on-write.
    create_pool = partial(Parallel, n_jobs=n_jobs, mmap_mode="c")
    backend, _ = get_active_backend()
    if backend.supports_return_generator:
        pool = create_pool(return_as="generator")
        yield from pool(delayed(_run_batch)(batch, lock_id) for batch in batches)
        return
    # The multiprocessing backend returns only lists, and its pickler rejects lambdas and closures.
    with create_pool() as pool:
        chunk_size = _CHUNK_BATCHES_PER_WORKER * effective_n_jobs(pool.n_jobs)
        for chunk in batched(batches, chunk_size, strict=False):
            tasks = (
                wrap_non_picklable_objects(partial(_run_batch, batch, lock_id)) for batch in chunk
            )
            yield from pool((task, (), {}) for task in tasks)


def _run_batch(batch: Batch, lock_id: UUID | None) -> tuple[range, int | Array, Array]:
    with _get_run_lock(lock_id), isolate_run():
        return batch.trials, batch.points, batch.compute_results()


def _get_run_lock(lock_id: UUID | None) -> AbstractContextManager[object]:
    """Return this process's lock for a run. Tasks carry its id, as locks cannot be pickled."""
    if lock_id is None:
        return nullcontext()
    with _REGISTRY_LOCK:
        return _RUN_LOCKS.setdefault(lock_id, Lock())
