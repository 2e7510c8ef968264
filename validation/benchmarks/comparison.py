"""One row of the speed table."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from .timing import Timing


@dataclass(frozen=True)
class Comparison:
    """Run times of rmtrisk and a baseline. `target_speedup` < 1 is a maximum slowdown.

    The results agree if `difference <= tolerance`. `tolerance` reflects the baseline's accuracy or
    the sampling error.
    """

    benchmark_name: str
    baseline: str
    rmtrisk_seconds: float
    baseline_seconds: float
    target_speedup: float
    difference: float
    tolerance: float

    @property
    def speedup(self) -> float:
        return self.baseline_seconds / self.rmtrisk_seconds

    @property
    def agrees(self) -> bool:
        return self.difference <= self.tolerance

    def format_cells(self) -> list[str]:
        status = "met" if self.speedup >= self.target_speedup else "MISSED"
        return [
            self.benchmark_name,
            _format_duration(self.rmtrisk_seconds),
            self.baseline,
            _format_duration(self.baseline_seconds),
            _format_speedup(self.speedup),
            f"{_format_speedup(self.target_speedup)}, {status}",
            f"{self.difference:.0e}" + ("" if self.agrees else " DISAGREES"),
        ]


def compare_timings(
    benchmark_name: str,
    rmtrisk_timing: Timing,
    baseline: str,
    baseline_timing: Timing,
    target_speedup: float,
    tolerance: float = 1e-9,
) -> Comparison:
    difference = compute_max_relative_difference(rmtrisk_timing.value, baseline_timing.value)
    return Comparison(
        benchmark_name,
        baseline,
        rmtrisk_timing.seconds,
        baseline_timing.seconds,
        target_speedup,
        difference,
        tolerance,
    )


def compute_max_relative_difference(actual: ArrayLike, expected: ArrayLike) -> float:
    """Return max |actual − expected| / max(|actual|, median |actual|)."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    magnitude, difference = np.abs(actual), np.abs(actual - expected)
    return float(np.max(difference / np.maximum(magnitude, np.median(magnitude))))


def _format_duration(seconds: float) -> str:
    unit, factor = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{_format_two_digits(seconds * factor)} {unit}"


def _format_speedup(speedup: float) -> str:
    return (
        f"{_format_two_digits(speedup)}×"
        if speedup >= 1
        else f"{_format_two_digits(1 / speedup)}× slower"
    )


def _format_two_digits(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"
