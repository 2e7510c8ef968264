"""Integration against the bulk of the Marchenko–Pastur law, in an mpmath context.

The bulk is parametrized by an angle t in [0, π/2], in which the square-root edges are analytic.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import mpmath
import numpy as np

from .._core.errors import ConvergenceError
from .._core.types import Array
from ._expectation import Measure

type Function = Callable[[Any], Any]
type _Integrand = Callable[[Any, Any], Any]  # of cos t and sin t

# Up to `_PANEL_DIGITS`, this many panels make the nodes resolve narrow features. The nodes of one
# panel grow in proportion to the digits, so more digits need fewer panels for the same spacing.
_INITIAL_PANELS, _PANEL_DIGITS = 24, 50
_MAX_DEGREE = 8  # of the tanh-sinh rule with `_INITIAL_PANELS`; each degree doubles the nodes
_INITIAL_NODES = 2048  # of the trapezoidal rule; one doubling leaves gaps of 0.04% of the bulk
_MAX_NODES_PER_DIGIT = 32  # of the trapezoidal rule
_MIN_PERIODIC_DIGITS = 128  # allows the first doubling
_MAX_LOGARITHMIC_GAP = 0.05  # a/(b − a), below which the pole at 0 dominates the node count
_CHECK_RTOL = 1e-9  # between the result and an adaptive quadrature in doubles, with denser nodes


class Bulk(NamedTuple):
    """The support [a, b] of the density, with x = a + (b − a)·sin² t."""

    context: Any
    ratio: Any
    lower: Any
    upper: Any
    width: Any

    def compute_angle(self, x: Any) -> Any:
        context, x = self.context, min(max(x, self.lower), self.upper)
        return context.atan2(context.sqrt(x - self.lower), context.sqrt(self.upper - x))

    def make_integrand(self, f: Function) -> _Integrand:
        """Return f·dμ/dt."""
        lower, width, constant = self.lower, self.width, 16 / self.context.pi

        def evaluate(cosine: Any, sine: Any) -> Any:
            square = sine * sine
            x = lower + width * square
            return f(x) * (constant * square * cosine * cosine / x)

        return evaluate

    def make_graded_angles(self) -> list[Any]:
        """Return angles graded toward both edges, for the density's pole at 0."""
        nearest = self.context.sqrt(min(self.lower / self.width, 1) or 1)
        splits = [nearest * 100**k for k in range(int(-self.context.log(nearest, 100)))]
        return splits + [self.context.pi / 2 - split for split in splits if split > 1e-40]


class _LogarithmicBulk(Bulk):
    """The same with log x = log a + log(b/a)·sin² t, which moves the pole at 0 to infinity."""

    def compute_angle(self, x: Any) -> Any:
        context, x = self.context, min(max(x, self.lower), self.upper)
        logs = context.log(x / self.lower), context.log(self.upper / x)
        return context.atan2(*map(context.sqrt, logs))

    def make_integrand(self, f: Function) -> _Integrand:
        context, lower, upper = self.context, self.lower, self.upper
        log_width = context.log(upper / lower)
        constant = log_width / (context.pi * self.ratio)

        def evaluate(cosine: Any, sine: Any) -> Any:
            x = min(lower * context.exp(log_width * sine * sine), upper)
            return f(x) * (constant * sine * cosine * context.sqrt((x - lower) * (upper - x)))

        return evaluate

    def make_graded_angles(self) -> list[Any]:
        return []


def integrate_bulk(bulk: Bulk, f: Function, bounds: Sequence[Any], digits: int) -> Any:
    """Return ∫ f dμ between the first and last of the ascending `bounds`; the rest are jumps."""
    has_many_digits = digits >= _MIN_PERIODIC_DIGITS
    if has_many_digits and 0 < bulk.lower < _MAX_LOGARITHMIC_GAP * bulk.width:
        bulk = _LogarithmicBulk(*bulk)
    context, integrand = bulk.context, bulk.make_integrand(f)
    angles = sorted(set(map(bulk.compute_angle, bounds)))
    if len(angles) < 2:
        return context.zero
    # If a = 0, the integrand is not 0 at t = 0, where f may be undefined.
    is_periodic = len(angles) == 2 and bounds[0] <= bulk.lower and bulk.upper <= bounds[-1]
    if has_many_digits and is_periodic and bulk.lower:
        value = _integrate_periodic(context, integrand, digits)
        if value is not None:
            return value
    start, stop = angles[0], angles[-1]
    panel_count = min(math.ceil(_INITIAL_PANELS * _PANEL_DIGITS / digits), _INITIAL_PANELS)
    angles += [start + (stop - start) * k / panel_count for k in range(1, panel_count)]
    angles += [angle for angle in bulk.make_graded_angles() if start < angle < stop]
    degree = _MAX_DEGREE + math.ceil(math.log2(_INITIAL_PANELS / panel_count))
    return _integrate_panels(context, integrand, sorted(angles), digits, degree)


def _integrate_periodic(context: Any, integrand: _Integrand, digits: int) -> Any:
    """Return the trapezoidal rule's integral over the whole bulk, or None if it is too slow.

    If f is analytic on the bulk, each doubling of the nodes doubles the correct digits.
    """

    def iterate_terms(count: int, stride: int) -> Iterator[Any]:
        # A rotation is far cheaper than `cos_sin`, and the guard digits absorb its round-off.
        point, step = (context.expjpi(context.mpf(k) / (2 * count)) for k in (1, stride))
        for _ in range(1, count, stride):
            yield integrand(point.real, point.imag)
            point *= step

    count, max_count = _INITIAL_NODES, _MAX_NODES_PER_DIGIT * digits
    terms = list(iterate_terms(count, 1))
    total, magnitude = context.fsum(terms), context.fsum(terms, absolute=True)
    while (count := 2 * count) <= max_count:
        added = context.fsum(iterate_terms(count, 2))
        error, total = abs(added - total), total + added
        if error <= magnitude * context.mpf(10) ** -(digits + 2):
            return total * context.pi / (2 * count)
        if error > magnitude * context.mpf(10) ** -(digits * count // (2 * max_count)):
            break  # the remaining doublings cannot reach `digits`
    return None


def _integrate_panels(
    context: Any, integrand: _Integrand, angles: list[Any], digits: int, degree: int
) -> Any:
    """Apply the tanh-sinh rule between `angles`, in s = tan(t/2), which needs no cos or sin."""
    panels = [(a, b - a) for a, b in pairwise(context.tan(angle / 2) for angle in angles)]

    def iterate_terms(u: Any) -> Iterator[Any]:
        for start, width in panels:
            s = start + u * width
            jacobian = 2 / (1 + s * s)
            yield integrand(jacobian - 1, jacobian * s) * (jacobian * width)

    # mpmath's tolerance is absolute, so normalize the integral to about 1.
    magnitude = sum(abs(term) for u in (0.07, 0.43, 0.89) for term in iterate_terms(u)) or 1
    rule = mpmath.MPContext()
    rule.dps = digits + 10

    def scale_integrand(u: Any) -> Any:
        return rule.convert(sum(iterate_terms(context.convert(u))) / magnitude)

    integrate = partial(rule.quad, scale_integrand, [0, 1], error=True)
    tolerance = rule.mpf(10) ** -(digits + 2)
    value, error = integrate(maxdegree=degree)
    # Each further degree doubles the correct digits, unless f is singular, which fails here.
    if digits > _PANEL_DIGITS and tolerance < error < 10.0 ** -(_PANEL_DIGITS / 2):
        value, error = integrate(maxdegree=degree + math.ceil(math.log2(digits / _PANEL_DIGITS)))
    if not error <= tolerance:
        raise ConvergenceError(
            f"quadrature did not converge to digits={digits}; the integral may diverge, "
            "or f may have a jump discontinuity, be nonsmooth or use double precision"
        )
    return context.convert(value) * magnitude


def verify_integral(bulk: Bulk, f: Function, bounds: Sequence[Any], value: Any) -> None:
    """Raise if denser nodes find a narrow window that those of `integrate_bulk` missed."""
    integrand, cos_sin = bulk.make_integrand(f), bulk.context.cos_sin
    panels = [(a, b - a) for a, b in pairwise(sorted(set(map(bulk.compute_angle, bounds))))]

    def sum_panels(u: float) -> Any:
        return sum(integrand(*cos_sin(start + u * width)) * width for start, width in panels)

    scale = max(abs(value), *(abs(sum_panels(u)) for u in (0.07, 0.43, 0.89))) or 1

    def evaluate_nodes(nodes: Array) -> Array:
        return np.array([complex(sum_panels(u) / scale) for u in nodes.tolist()])

    uniform = Measure(
        np.array([[0.0, 1.0, 1.0]]),
        lambda _piece, lo, _hi: np.ones_like(lo),
        rtol=_CHECK_RTOL / 100,
    )
    estimate, magnitude = uniform.integrate(evaluate_nodes)
    if not abs(complex(estimate) - complex(value / scale)) <= _CHECK_RTOL * magnitude:
        raise ConvergenceError(
            f"two quadrature rules differ by more than rtol={_CHECK_RTOL:.0e}, so f has a jump "
            "discontinuity or a narrow peak between the nodes; pass its location in points"
        )
