"""Forecasts of tuned kernel ridge from 200 rows to 1,200, against refits."""

from functools import partial
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial.distance import cdist

from rmtrisk import fit, forecast

from ..study import Finding, Study
from ._datasets import KERNEL_HELD_OUT

_ROW_COUNT, _PILOT_SIZE, _TARGET_SIZE = 2000, 200, 1200
_MIN_COVERAGE = 0.85


def run_study(quick: bool) -> Study:
    names = list(KERNEL_HELD_OUT)[: 2 if quick else None]
    pilot_count = 4 if quick else 8
    results = {name: _run_trials(name, pilot_count) for name in names}
    true, estimate, low, high = np.vstack(list(results.values())).T
    error, constant = np.abs(estimate - true).mean(), np.abs(true).mean()
    coverage = np.mean((low <= true) & (true <= high))
    findings = [
        Finding(
            "the relative error has less than half the mean log error of a constant curve",
            f"{error:.3f} against {constant:.3f}",
            met=error < constant / 2,
        ),
        Finding(
            f"its 90% intervals cover at least {_MIN_COVERAGE:.0%}",
            f"{coverage:.0%}",
            met=coverage >= _MIN_COVERAGE,
        ),
    ]
    method = (
        f"RBF kernels on {len(names)} real data sets, with {pilot_count} pilots of {_PILOT_SIZE} "
        f"rows each. The true errors are those of tuned fits to {_PILOT_SIZE} and "
        f"{_TARGET_SIZE:,} rows."
    )
    return Study("Kernel forecasts", method, findings, partial(_draw_figure, results))


def _run_trials(name: str, pilot_count: int) -> NDArray[Any]:
    """Return a row per pilot: the logs of the true relative error, its forecast and its bounds."""
    X, y = (array[:_ROW_COUNT] for array in KERNEL_HELD_OUT[name]())
    distances, rng = cdist(X, X, "sqeuclidean"), np.random.default_rng(list(name.encode()))
    K = np.exp(-distances / np.median(distances))
    at_pilot, at_target = (
        np.mean([_sample_error_ratio(K, y, n, rng) for _ in range(count)])
        for n, count in ((_PILOT_SIZE, 5 * pilot_count), (_TARGET_SIZE, pilot_count // 2))
    )
    rows = []
    for _ in range(pilot_count):
        pilot = rng.choice(len(y), _PILOT_SIZE, replace=False)
        result = forecast.from_pilot(K[np.ix_(pilot, pilot)], y[pilot], kernel="precomputed")
        bounds = result.interval(_TARGET_SIZE, relative=True)
        rows.append([at_target / at_pilot, result.error(_TARGET_SIZE, relative=True), *bounds])
    logs: NDArray[Any] = np.log(rows)
    return logs


def _sample_error_ratio(K: NDArray[Any], y: NDArray[Any], n: int, rng: np.random.Generator) -> Any:
    """Return a fit's test error over Var y on its test rows, which cancels much of their noise."""
    train, test = np.split(rng.permutation(len(y)), [n])
    ridge = fit.tune(K[np.ix_(train, train)], y[train], kernel="precomputed").fit
    return np.mean((ridge.predict(K[np.ix_(test, train)]) - y[test]) ** 2) / y[test].var()


def _draw_figure(results: dict[str, NDArray[Any]], figure: Figure) -> None:
    ax = figure.add_subplot()
    true, estimate = np.exp(np.vstack(list(results.values())).T[:2])
    ax.plot(true, estimate, ".", color="#0072B2")
    ax.axline((1, 1), slope=1, color="k", linewidth=0.8)
    ax.set(xlabel="true error at 1,200 rows over that at 200", ylabel="forecast")
