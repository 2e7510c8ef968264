"""The bulk of the deformed distribution at vectors of points. NumPy warnings must be disabled."""

from functools import cached_property

import numpy as np

from .._core.types import EPS, TINY, Array
from .._numerics.roots import find_root
from .complex_fixed_point import ComplexFixedPoint
from .support import RootPath, find_edges, trace_root_path

_GAP_RTOL = 1e-11  # of a step in u, since a narrow gap is small relative to u
_QUANTILE_RTOL = 1e-10  # of a step in x, likewise
_MIN_LOG_STEP = -7.0  # in log(distance from an edge), so that x still resolves that distance
_PATH_STRIDE = 32  # between the points of the root path that bracket a few quantiles


class DeformedBulk:
    """The bulk for `equation`. `below` and `above` hold `cdf` and `sf` at the edges, `ends`."""

    def __init__(self, equation: ComplexFixedPoint) -> None:
        self.equation = equation
        self.edges = find_edges(equation)
        self.ends = self.edges.x.ravel()
        self._levels_by_tail: dict[bool, Array] = {}
        # These are exact: a gap splits the sample and the population in the same proportion.
        counts = equation.tail_counts[self.edges.starts.ravel()]
        self.below, self.above = (equation.d - counts) / equation.d, counts / equation.d
        if equation.one_minus_rank_ratio < 0:
            self.below[0], self.above[0] = (equation.ratio - 1) / equation.ratio, 1 / equation.ratio

    def compute_pdf(self, x: Array) -> Array:
        density = np.where(np.isnan(x), np.nan, 0.0)
        _, inside = self._locate_interval(x)
        density[inside] = self._compute_density(self._solve_inside_support(x[inside]))
        return density

    def compute_tail_probability(self, x: Array, upper: bool, is_estimate: bool = False) -> Array:
        """Return `sf(x)` if `upper` is set, and otherwise `cdf(x)`.

        With `is_estimate`, the roots are those of the path. The formula is stationary in the root,
        so its error is of second order in theirs.
        """
        index, inside = self._locate_interval(x)
        levels = self.above if upper else self.below
        probability = np.where(x < 0, float(upper), levels.take(index, mode="clip"))
        u = (self._path.interpolate_root if is_estimate else self._solve_inside_support)(x[inside])
        below, above, remainder = self.equation.compute_cdf_terms(x[inside], u)
        bounds = levels[index[inside] - 1], levels[index[inside]]
        unclipped = above + remainder if upper else below - remainder
        probability[inside] = unclipped.clip(*bounds[:: -1 if upper else 1])
        return np.where(np.isnan(x), np.nan, probability)

    def compute_quantile(self, q: Array, upper: bool) -> Array:
        """Return `isf(q)` if `upper` is set, and otherwise `ppf(q)`."""
        levels, target = (-self.above, -q) if upper else (self.below, q)  # both increase in x
        index = levels.searchsorted(target).clip(0, levels.size - 1)
        x = np.where((index == 0) & (self.below[0] > 0), 0.0, self.ends[index])
        (inside,) = np.nonzero((index > 0) & (target < levels[index]))
        x[inside] = self._invert_cdf(target[inside], index[inside], levels, upper)
        return np.where(np.isnan(q), np.nan, x)

    def solve_root(self, z: Array) -> Array:
        """Return u, for finite z on or above the real axis."""
        x, y = z.real, z.imag
        u = np.empty(z.shape, complex)
        # Far from the positive axis, rotate the root at −|z|. Near it, shift the root at x.
        rotated = x <= y
        if rotated.any():
            u[rotated] = self.equation.estimate_root(z[rotated])
        _, inside = self._locate_interval(x)
        shifted, outside = inside & ~rotated, ~inside & ~rotated
        if shifted.any():
            u[shifted] = self._path.interpolate_root(x[shifted]) + 1j * y[shifted]
        if outside.any():
            u[outside] = self._solve_outside_support(x[outside], y[outside])
        approximate = shifted | (y > 0)
        u[approximate] = self.equation.solve_root(z[approximate], u[approximate])
        return u

    @cached_property
    def _path(self) -> RootPath:
        return trace_root_path(self.equation, self.edges)

    def _estimate_levels(self, x: Array, upper: bool) -> Array:
        """Return approximately `cdf`, or −`sf`, at points `x` of the root path."""
        probability = self.compute_tail_probability(x, upper, is_estimate=True)
        return -probability if upper else probability

    def _get_path_levels(self, upper: bool) -> Array:
        if upper not in self._levels_by_tail:
            self._levels_by_tail[upper] = self._estimate_levels(self._path.x, upper)
        return self._levels_by_tail[upper]

    def _tabulate_levels(self, target: Array, first: Array, upper: bool) -> Array:
        """Return the path's levels. For few targets they are NaN far from them and `first`."""
        x = self._path.x
        if 2 * _PATH_STRIDE * target.size > x.size or upper in self._levels_by_tail:
            return self._get_path_levels(upper)
        levels, coarse = np.full(x.size, np.nan), np.r_[: x.size : _PATH_STRIDE, x.size - 1]
        levels[coarse] = self._estimate_levels(x[coarse], upper)
        starts = (levels[coarse].searchsorted(target) - 1) * _PATH_STRIDE
        fine = np.union1d((starts[:, None] + np.arange(_PATH_STRIDE)).clip(0, x.size - 1), first)
        levels[fine] = self._estimate_levels(x[fine], upper)
        return levels

    def _invert_cdf(self, target: Array, index: Array, levels: Array, upper: bool) -> Array:
        """Return x where `cdf`, or −`sf`, is `target`, between ends `index` − 1 and `index`."""

        def compute_step(x: Array, target: Array, edge: Array, level: Array) -> tuple[Array, Array]:
            u = self._solve_inside_support(x)
            below, above, remainder = self.equation.compute_cdf_terms(x, u)
            base, offset = -above if upper else below, x - edge
            residual, tail = (base - target) - remainder, (base - level) - remainder
            # A tail is close to a power of the distance, so take the step on logarithmic axes.
            log_step = np.log((target - level) / tail) * tail / (offset * self._compute_density(u))
            return residual, -offset * np.expm1(np.maximum(log_step, _MIN_LOG_STEP))

        low, high = self.ends[index - 1], self.ends[index]
        nearer = np.where(target - levels[index - 1] < levels[index] - target, index - 1, index)
        edge, level = self.ends[nearer], levels[nearer]
        rtol = max(_QUANTILE_RTOL * np.min(1 - low / high, initial=1), 4 * EPS)
        # Between an edge and the path's first point, a tail has exponent 3/2, or 1/2 at x = 0.
        points = self._path.x
        first = points.searchsorted(edge) + np.where(nearer < index, 1, -1)
        path_levels = self._tabulate_levels(target, first, upper)
        fraction = (target - level) / (path_levels[first] - level)
        edge_start = edge + (points[first] - edge) * fraction ** np.where(edge > 0, 2 / 3, 2)
        known = ~np.isnan(path_levels)
        interior_start = np.interp(target, path_levels[known], points[known])
        start = np.where(fraction < 1, edge_start, interior_start)
        x = start.clip(low * (1 + rtol / 2), high * (1 - rtol / 2))
        x = np.where(x > TINY, x, 0.0)
        columns = (x, np.nextafter(low, high), np.nextafter(high, low), target, edge, level)
        x[x > 0] = find_root(compute_step, *(column[x > 0] for column in columns), rtol=rtol)
        return x

    def _locate_interval(self, x: Array) -> tuple[Array, Array]:
        """Return the index of the first end ≥ x, and whether x is strictly inside an interval."""
        index = self.ends.searchsorted(x)
        return index, (index & 1).astype(bool) & (x < self.ends.take(index, mode="clip"))

    def _compute_density(self, u: Array) -> Array:
        size = np.abs(u)
        density: Array = u.imag / size / size / (np.pi * self.equation.ratio)
        return density

    def _solve_inside_support(self, x: Array) -> Array:
        return self.equation.solve_root(x, self._path.interpolate_root(x))

    def _solve_outside_support(self, x: Array, y: Array) -> Array:
        """Return, for x > 0 outside the bulk, the root if y = 0 and otherwise an initial value."""
        equation, ends, roots = self.equation, self.ends, self.edges.u.ravel()
        index = ends.searchsorted(x)
        index += (index % 2 == 1) & (x == ends.take(index, mode="clip"))
        minimum = 0.0 if equation.one_minus_rank_ratio > 0 else -equation.weights @ equation.values
        low = np.where(index > 0, roots[index - 1], minimum)
        high = np.where(index < ends.size, roots.take(index, mode="clip"), x)
        before, after = (index - 1).clip(0), index.clip(0, ends.size - 1)
        nearer = np.where(x - ends[before] < ends[after] - x, before, after)
        second = self.edges.half_second_derivative.ravel()[nearer]
        offset = x - ends[nearer]
        start = roots[nearer] + np.copysign(np.sqrt(offset / second), second) + offset

        def compute_step(u: Array, x: Array, offset: Array) -> tuple[Array, Array]:
            value = equation.evaluate_equation(u, x)
            at_roundoff = np.abs(value.residual) <= EPS * np.abs(u * (value.rho - 1))
            converged = (at_roundoff | (offset == 0)) & (value.derivative < 1e-4)
            return value.residual, np.where(converged, 0.0, value.compute_halley_step())

        u = find_root(compute_step, start, low, high, x, offset, rtol=_GAP_RTOL)
        # Im u is y/z′, except near an edge, where the second derivative dominates.
        derivative = np.abs(equation.evaluate_equation(u, x).derivative)
        height: Array = y / np.minimum(derivative + np.sqrt(np.abs(second) * y), 1.0)
        guess: Array = u + 1j * np.where(y > 0, height, 0.0)
        return guess
