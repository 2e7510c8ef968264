"""The support of the deformed distribution, and the path of the root u = ξ + iη over it.

Both satisfy h = Σ c·t²/|t − u|² = 1. Between two values, h^(−1/2) is concave in ξ, and 1/h is
concave in η². So Newton's method, started where h ≥ 1, never overshoots, and needs no bracket.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.errors import ConvergenceError
from .._core.types import EPS, Array
from .._numerics.roots import find_root
from .complex_fixed_point import ComplexFixedPoint
from .treecode import TreeNodes

_EDGE_RTOL = 1e-8  # z is stationary at an edge, so its error is round-off
_OUTER_EDGE_RTOL = 1e-12  # relative to u, which may be far larger than its distance from a value
_PATH_RTOL = 1e-2  # the path only supplies initial values
_MAX_STEPS = 1000  # across a gap of many decades, a step only doubles the distance
_LOG_STEP = 0.1  # between points of the path
_LOCAL_MINIMUM_THRESHOLD = 30.0  # η has a local minimum between two values if min h is below this


class Edges(NamedTuple):
    """Each field has a row for each interval, with its lower and its upper end."""

    x: Array
    u: Array
    half_second_derivative: Array  # z″/2
    starts: Array  # the index of the first value above u


class RootPath(NamedTuple):
    """Points over all intervals and their ends, ascending."""

    x: Array
    xi: Array
    height: Array  # η²/x, which is smooth through every edge

    def interpolate_root(self, x: Array) -> Array:
        """Return u at x in the bulk, to two or three digits."""
        eta = np.sqrt(np.interp(x, self.x, self.height)) * np.sqrt(x)
        u: Array = np.interp(x, self.x, self.xi) + 1j * eta
        return u


def find_edges(equation: ComplexFixedPoint) -> Edges:
    """Iterate outward from each value that may end an interval. Crossing iterates mean no gap."""
    t = equation.values
    gap_indices = _find_low_minima(equation, 1) + 1
    starts = np.concatenate([[0], gap_indices.repeat(2), [t.size]])
    sign = np.tile([-1.0, 1.0], gap_indices.size + 1)
    origin = starts - (sign > 0)
    radius = t[origin] * np.sqrt(equation.weights[origin])  # where a value's own term of h is 1
    start = t[origin] + sign * radius
    if equation.one_minus_rank_ratio <= 0:
        start[0] = min(start[0], 0.0)
    limit = np.concatenate([[-np.inf], start[1:-1].reshape(-1, 2)[:, ::-1].ravel(), [np.inf]])

    def step_edges(u: Array, sign: Array, origin: Array, limit: Array) -> tuple[Array, Array]:
        _, derivative, second, _ = equation.evaluate_equation(u, u)
        h = 1 - derivative
        step = -h * derivative / ((1 + np.sqrt(h)) * np.abs(second))
        step = np.where(second * sign > 0, np.minimum(step, (limit - u) * sign), 0.0)
        scale = np.minimum(np.abs(u - origin), np.abs(u))
        return u + sign * step, step > _EDGE_RTOL * scale + EPS * np.abs(u)

    u = _iterate_until_converged(step_edges, start, sign, t[origin], limit)
    x, _, second, _ = equation.evaluate_equation(u, np.zeros(u.size))
    is_edge = np.ones(u.size, bool)
    is_edge[1:-1] = ((u[1:-1:2] < u[2::2]) & (x[1:-1:2] * (1 + 4 * EPS) < x[2::2])).repeat(2)
    return Edges(*(field[is_edge].reshape(-1, 2) for field in (np.abs(x), u, second, starts)))


def find_outer_edges(equation: ComplexFixedPoint) -> tuple[float, float]:
    """Return the smallest and the largest x of the bulk, at any ratio and without the gaps.

    They are the maximum of z(u) left of all values and its minimum right of them. So where the
    root of z′ is within round-off of a value, a point beside it still gives a bound.
    """
    t, sign = equation.values[[0, -1]], np.array([-1.0, 1.0])
    near = t * (1 + sign * np.maximum(np.sqrt(equation.weights[[0, -1]]), 4 * EPS))
    far = near + sign * np.sqrt(t[1]) * np.sqrt(equation.weights @ equation.values)

    def compute_step(u: Array, sign: Array) -> tuple[Array, Array]:
        _, derivative, second, _ = equation.evaluate_equation(u, u)
        h = 1 - derivative
        return sign * derivative, h * derivative / ((1 + np.sqrt(h)) * second)

    # z′(0) = 1 − rank/n, so its sign is that of the left root.
    low, high = np.minimum(near, far), np.maximum(near, far)
    low[0] = 0.0 if equation.one_minus_rank_ratio >= 0 else low[0]
    high[0] = min(high[0], 0.0) if equation.one_minus_rank_ratio <= 0 else high[0]
    u = find_root(compute_step, near, low, np.maximum(low, high), sign, rtol=_OUTER_EDGE_RTOL)
    lower, upper = np.abs(equation.evaluate_equation(u, np.zeros(2)).residual)
    return float(lower), float(upper)


def trace_root_path(equation: ComplexFixedPoint, edges: Edges) -> RootPath:
    """Tabulate approximate roots over the bulk, as initial values for the solver."""
    t, ends = equation.values, edges.u.ravel()
    xi = _choose_abscissae(equation, edges)
    index = ends.searchsorted(xi)
    inside = (index % 2 == 1) & (xi < ends.take(index, mode="clip"))
    xi, interval = xi[inside], index[inside] // 2

    def step_heights(square: Array, xi: Array) -> tuple[Array, Array]:
        h, decay_rate = equation.tree.compute_sums(_compute_height_terms, xi + 1j * np.sqrt(square))
        growth = np.maximum(h * (h - 1) / decay_rate, 0)
        return square * (1 + growth), growth > _PATH_RTOL

    # The term of either adjacent value gives a lower bound of η².
    nearest = (t.searchsorted(xi) - [[0], [1]]).clip(0, t.size - 1)
    lower_bounds = equation.weights[nearest] * t[nearest] ** 2 - (t[nearest] - xi) ** 2
    start = np.maximum(lower_bounds.max(axis=0), (EPS * xi) ** 2)
    square = _iterate_until_converged(step_heights, start, xi)
    x = equation.evaluate_equation(xi + 1j * np.sqrt(square), np.zeros(xi.size)).residual.real

    valid = (x > edges.x[interval, 0]) & (x < edges.x[interval, 1])
    # At a hard edge, x = −η²·z″/2.
    at_ends = np.where(edges.x == 0, 1 / np.abs(edges.half_second_derivative), 0.0)
    pairs = ((edges.x, x), (ends, xi), (at_ends, square / x))
    points = np.array([np.append(outer, inner[valid]) for outer, inner in pairs])
    return RootPath(*points.take(np.argsort(points[0]), axis=1))


def _find_low_minima(equation: ComplexFixedPoint, threshold: float) -> Array:
    """Return each i at which the terms of values i and i + 1 let h fall below `threshold`."""
    t = equation.values

    def is_low(lower: Array, upper: Array, weight: Array) -> Array:
        is_term_low: Array = weight * upper * upper < threshold * (upper - lower) ** 2
        return is_term_low

    # The upper value's term gives a necessary condition, without cube roots.
    (indices,) = np.nonzero(apply_blockwise(is_low, t[:-1], t[1:], equation.weights[1:]))
    lower, upper = (np.cbrt(equation.weights[i] * t[i] * t[i]) for i in (indices, indices + 1))
    limits = threshold * (t[indices + 1] - t[indices]) ** 2
    low_indices: Array = indices[(lower + upper) ** 3 < limits]
    return low_indices


def _choose_abscissae(equation: ComplexFixedPoint, edges: Edges) -> Array:
    """Return ξ on uniform and geometric grids and near local minima of η. Some lie in gaps."""
    t, (lower, upper) = equation.values, edges.u.T
    count = max(64 // lower.size, 6)
    uniform = lower + (upper - lower) * (np.arange(0.5, count) / count)[:, None]
    geometric = np.exp(np.arange(np.log(t[0] / 4), np.log(upper[-1]), _LOG_STEP))
    minima = _find_low_minima(equation, _LOCAL_MINIMUM_THRESHOLD)
    midpoints = (t[minima] + t[minima + 1]) / 2
    return np.concatenate([uniform.ravel(), geometric, -geometric, t[minima], midpoints])


def _compute_height_terms(nodes: TreeNodes, u: Array) -> tuple[Array, Array]:
    """Return h and −dh/d(log η²)."""
    square = u.imag**2
    inverse = 1 / ((nodes.t - u.real) ** 2 + square)
    terms = inverse * nodes.t**2
    return nodes.weights @ terms, nodes.weights @ (terms * inverse) * square


def _iterate_until_converged(
    advance: Callable[..., tuple[Array, Array]], x: Array, *args: Array
) -> Array:
    """Repeat `advance`, which returns the next iterates and a mask of the unconverged ones."""
    result, active = np.empty(x.size), np.arange(x.size)
    for _ in range(_MAX_STEPS):
        x, unconverged = advance(x, *args)
        result[active] = x
        if not unconverged.any():
            return result
        active, x = active[unconverged], x[unconverged]
        args = tuple(arg[unconverged] for arg in args)
    raise ConvergenceError(f"{x.size} support points did not converge in {_MAX_STEPS} steps")
