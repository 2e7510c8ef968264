"""Risk curves of spectral estimators, against the SVD that one simulated trial needs."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rmtrisk import Model, Spectrum, risk
from rmtrisk.estimators import PCR, Estimator, GradientDescent, GradientFlow

from ..reference.spectral import ContourReference
from .comparison import Comparison, compute_max_relative_difference
from .curves import measure_peak_megabytes
from .timing import time_calls

_N, _EXPONENT, _SMALL_D, _LARGE_D = 500, 1.2, 10**3, 10**6
_TIMES, _RANKS = np.geomspace(1, 1e5, 100), np.arange(1, _N, 5)
_CHECKED_INDEX = 40  # the point of each curve that is compared with the reference

type _Solver = Callable[[ContourReference], NDArray[Any]]
# The estimator, its reference at `_CHECKED_INDEX`, the target speedup over one SVD, the tolerance.
_CURVES: dict[str, tuple[Estimator, _Solver, float, float]] = {
    "`GradientFlow`, 100 times": (
        GradientFlow(_TIMES),
        lambda solver: solver.compute_flow_risk(_TIMES[_CHECKED_INDEX]),
        5,
        1e-8,
    ),
    "`GradientDescent`, 100 step counts": (
        GradientDescent(_TIMES.round(), 1),
        lambda solver: solver.compute_descent_risk(round(_TIMES[_CHECKED_INDEX]), 1),
        1,
        1e-8,
    ),
    "`PCR`, 100 ranks": (
        PCR(_RANKS),
        lambda solver: solver.compute_pcr_risk(int(_RANKS[_CHECKED_INDEX])),
        1 / 2,
        1e-6,
    ),
}


def run_benchmarks() -> Iterator[Comparison]:
    """Every timed call builds its model, so it includes the compression of the spectrum."""
    small, large = Spectrum.power_law(_SMALL_D, _EXPONENT), Spectrum.power_law(_LARGE_D, _EXPONENT)
    matrix = np.random.default_rng(0).normal(size=(_N, _SMALL_D))

    def compute_curve(spectrum: Spectrum, estimator: Estimator) -> NDArray[Any]:
        model = Model(cov=spectrum, coef=np.ones(spectrum.values.size))
        result = risk.compute_risk(model, estimator, n=_N)
        return np.array([result.bias, result.variance, result.train])[:, _CHECKED_INDEX]

    svd, ridge = time_calls(
        lambda: np.linalg.svd(matrix),
        lambda: risk.ridge(Model(cov=large, coef=np.ones(_LARGE_D)), 1 / _TIMES, n=_N),
    )
    for name, (estimator, solve, target_speedup, tolerance) in _CURVES.items():
        timings = time_calls(*(partial(compute_curve, each, estimator) for each in (small, large)))
        baselines = (
            ("10³", "one SVD, 500 × 1000", svd.seconds, target_speedup),
            (
                "10⁶",
                "itself at d = 10³ plus a ridge curve",
                timings[0].seconds + ridge.seconds,
                1 / 3,
            ),
        )
        for spectrum, timing, row in zip((small, large), timings, baselines, strict=True):
            size, baseline, seconds, target = row
            difference = compute_max_relative_difference(
                timing.value, solve(_build_reference(spectrum))
            )
            yield Comparison(
                f"{name}, d = {size}",
                baseline,
                timing.seconds,
                seconds,
                target,
                difference,
                tolerance,
            )


def measure_memory() -> Iterator[tuple[str, float, float]]:
    """Yield the benchmark name, peak memory and target, in MB."""
    setup = (
        "from rmtrisk.estimators import *; times = np.geomspace(1, 1e5, 100).round(); "
        f"model = Model(cov=Spectrum.power_law({_LARGE_D}, {_EXPONENT}), coef=np.ones({_LARGE_D}))"
    )
    estimators = "GradientFlow(times)", "GradientDescent(times, 1)", "PCR(np.arange(1, 500, 5))"
    for name, estimator in zip(_CURVES, estimators, strict=True):
        code = f"{setup}; risk.compute_risk(model, {estimator}, n={_N})"
        yield f"{name}, d = 10⁶", measure_peak_megabytes(code), 500


def _build_reference(spectrum: Spectrum) -> ContourReference:
    t, counts = group_eigenvalues(spectrum)
    return ContourReference(t, counts, t, np.ones(t.size), 1, _N)


def group_eigenvalues(spectrum: Spectrum) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return values and counts, with the eigenvalues after the first 1,000 merged in groups.

    Each group spans 1% of its index, and becomes two values with the same mean and variance.
    """
    head, tail = spectrum.values[:_SMALL_D], spectrum.values[_SMALL_D:]
    values, counts = [head], [np.ones(head.size)]
    if tail.size:
        bounds = np.geomspace(_SMALL_D, spectrum.values.size, 700).astype(int)[1:-1] - _SMALL_D
        for group in np.split(tail, bounds):
            values.append(group.mean() + group.std() * np.array([1, -1]))
            counts.append(np.full(2, group.size / 2))
    return np.concatenate(values), np.concatenate(counts)
