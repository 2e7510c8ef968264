"""Adaptive piecewise polynomial interpolation of an expensive function at many points."""

from collections.abc import Callable

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.types import Array

_NODE_COUNT = 14
_RTOL = 1e-11  # of the last two Chebyshev coefficients, relative to the panel's minimum |value|
_MIN_POINTS_PER_PANEL = 3 * _NODE_COUNT
# Direct evaluation is faster below these sizes. A fit has a fixed overhead for each subdivision.
_MIN_POINTS, _MIN_POINTS_IF_EXPENSIVE = 8000, 2000
_SUBSAMPLE_SIZE = 50_000  # for estimating the number of points per panel
_SPLIT_FACTOR = 3  # subpanels per rejected panel
_MAX_DEPTH = 40  # points that are still not covered are evaluated directly
# Chebyshev extrema include both endpoints, so a discontinuity near one is detected.
_NODES = np.cos(np.pi * np.arange(_NODE_COUNT) / (_NODE_COUNT - 1))


def evaluate_with_interpolation(
    function: Callable[[Array], Array], x: Array, breakpoints: Array, is_expensive: bool = False
) -> Array:
    """Return element-wise `function(x)`, which must be analytic between sorted `breakpoints`."""
    if x.size < (_MIN_POINTS_IF_EXPENSIVE if is_expensive else _MIN_POINTS):
        return np.asarray(apply_blockwise(function, np.atleast_1d(x))).reshape(x.shape)
    flat = x.reshape(-1)
    low, high, series = _fit_piecewise_polynomial(function, flat, breakpoints)
    if not low.size:
        return np.asarray(apply_blockwise(function, x))
    center, inverse_radius = (low + high) / 2, 2 / (high - low)

    def evaluate_polynomials(x: Array) -> tuple[Array, Array]:
        panel = (low.searchsorted(x) - 1).clip(0)
        local = (x - center[panel]) * inverse_radius[panel]
        total = series[-1][panel]
        for coefficients in series[-2::-1]:
            total *= local
            total += coefficients[panel]
        return total, ~(np.abs(local) <= 1)

    values, uncovered = apply_blockwise(evaluate_polynomials, flat)
    values[uncovered] = apply_blockwise(function, flat[uncovered])
    return np.asarray(values).reshape(x.shape)


def _fit_piecewise_polynomial(
    function: Callable[[Array], Array], x: Array, breakpoints: Array
) -> tuple[Array, Array, Array]:
    """Return the bounds of sorted panels, and a column of monomial coefficients on [−1, 1] each."""
    stride = max(x.size // _SUBSAMPLE_SIZE, 1)
    subsample = np.sort(x[::stride])
    finite = subsample[np.isfinite(subsample)]
    extremes = finite.min(initial=breakpoints[0]), finite.max(initial=breakpoints[0])
    bounds = np.union1d(breakpoints, extremes)
    low, high = np.nextafter(bounds[:-1], np.inf), np.nextafter(bounds[1:], -np.inf)
    to_chebyshev = np.linalg.inv(np.polynomial.chebyshev.chebvander(_NODES, _NODE_COUNT - 1))
    panels = [np.empty((_NODE_COUNT + 2, 0))]
    for _ in range(_MAX_DEPTH):
        point_count = (subsample.searchsorted(high) - subsample.searchsorted(low)) * stride
        is_dense = (point_count >= _MIN_POINTS_PER_PANEL) & (high - low > 1e-6 * np.abs(high))
        low, high = low[is_dense], high[is_dense]
        if not low.size:
            break
        nodes = (low / 2 + high / 2 + (high / 2 - low / 2) * _NODES[:, None]).clip(low, high)
        values = apply_blockwise(function, nodes)
        increments = values - values[0]  # so that a constant stays exact
        error = np.abs(to_chebyshev[-2:] @ increments).sum(axis=0)
        accepted = error <= _RTOL * np.abs(values).min(axis=0)
        series = np.linalg.solve(np.vander(_NODES, increasing=True), increments[:, accepted])
        series[0] += values[0, accepted]
        panels.append(np.vstack([low[accepted], high[accepted], series]))
        bounds = np.linspace(low[~accepted], high[~accepted], _SPLIT_FACTOR + 1)
        low, high = bounds[:-1].ravel(), bounds[1:].ravel()
    table = np.hstack(panels)
    table = np.ascontiguousarray(table[:, np.argsort(table[0])])
    return table[0], table[1], table[2:]
