"""Progress bars and elapsed-time indicators on stderr, by default only in interactive use."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

lazy import tqdm

_DELAY_SECONDS = 2.0  # before anything is displayed, unless the caller passes `progress=True`
_REFRESH_SECONDS = 0.5
_MIN_EXPECTED_SECONDS = 0.1  # a shorter call starts no thread and does not import tqdm


def estimate_svd_seconds(shape: tuple[int, ...]) -> float:
    """Estimate the time of one core for a Gram matrix of this shape and its eigendecomposition."""
    size = min(shape)
    return size * (max(shape) * (1e-8 + 3e-11 * size) + 1e-10 * size**2)


def _is_interactive() -> bool:
    try:
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    except AttributeError, ValueError:  # stderr is None, has no isatty, or is closed
        return False


@cache
def _get_bar_class() -> Any:
    class ProgressBar(tqdm.tqdm):  # type: ignore[type-arg]
        """tqdm without its monitor thread and multiprocessing lock, which outlive the bar."""

        monitor_interval = 0
        _lock = tqdm.std.TqdmDefaultWriteLock.th_lock  # type: ignore[attr-defined]

    return ProgressBar


@contextmanager
def _open_bar(**options: Any) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar. A thread refreshes it, as one step can take minutes."""
    lock, finished = threading.Lock(), threading.Event()
    # Refreshes would distort a moving average of the rate, so `smoothing=0` takes the overall one.
    with _get_bar_class()(miniters=0, smoothing=0, **options) as bar:

        def advance_bar(count: int) -> None:
            with lock:
                bar.update(count)

        def refresh_until_finished() -> None:
            while not finished.wait(_REFRESH_SECONDS):
                advance_bar(0)

        thread = threading.Thread(target=refresh_until_finished, daemon=True)
        thread.start()
        try:
            yield advance_bar
        finally:
            finished.set()
            thread.join()


@contextmanager
def show_progress(
    total: int, unit: str, progress: bool | None = None
) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances a bar of `total` units. `progress` forces it on or off."""
    if not (_is_interactive() if progress is None else progress):
        yield lambda _: None
        return
    delay = 0 if progress else _DELAY_SECONDS
    with _open_bar(total=total, unit=f" {unit}", delay=delay) as advance_bar:
        yield advance_bar


@contextmanager
def show_elapsed_time(description: str, expected_seconds: float) -> Iterator[None]:
    """Display `description` and the elapsed time while a call without progress reports runs.

    `expected_seconds` is a rough estimate for one core. Far above the delay, the line appears at
    once, because some of SciPy's LAPACK wrappers hold the GIL and so block the refresh.
    """
    if expected_seconds < _MIN_EXPECTED_SECONDS or not _is_interactive():
        yield
        return
    delay = 0 if expected_seconds > 5 * _DELAY_SECONDS else _DELAY_SECONDS
    with _open_bar(desc=description, bar_format="{desc} [{elapsed}]", delay=delay, leave=False):
        yield
