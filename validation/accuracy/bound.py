"""A documented bound on a relative error."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class AccuracyBound:
    """Requires `compute_errors(case) <= tolerance` for each of `cases`."""

    quantity: str
    tolerance: float
    compute_errors: Callable[[Any], NDArray[Any]]
    cases: tuple[Any, ...]

    def compute_max_error(self) -> float:
        return float(np.max([self.compute_errors(case).max() for case in self.cases]))


def compute_relative_error(
    actual: ArrayLike, expected: Any, floor: ArrayLike = 0.0
) -> NDArray[Any]:
    expected = np.array(expected, complex)
    with np.errstate(all="ignore"):
        error = np.abs(actual - expected) / np.maximum(np.abs(expected), floor)
    errors: NDArray[Any] = np.where(actual == expected, 0.0, error)
    return errors
