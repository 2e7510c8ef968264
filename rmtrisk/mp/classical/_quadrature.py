"""The Marchenko–Pastur law by numerical integration: an independent check of the closed form.

The functions mirror those of `_closed_form` and use none of their formulas.
"""

import math
from collections.abc import Callable

import numpy as np

from ..._core.blocks import iterate_blocks
from ..._core.errors import ConvergenceError
from ..._core.types import Array
from ..._numerics.double_double import DoubleDouble
from ._bulk import Bulk

_RTOL = 1e-13  # between two levels, relative to the integral of the absolute value
_MAX_CONDITION = 1e5  # ∫ |f| / |∫ f|; ten significant digits remain
_MAX_ABSCISSA = 4.0  # nodes come within 1e-37 of an endpoint, enough for x^(−1/2)
_LEVELS = range(3, 12)  # the step is 2^−level


def compute_pdf(x: Array, bulk: Bulk) -> Array:
    """Integrate the arcsine mixture p(x) = ∫ dw/(π·√(4γwx − (x − 1 + γ)²)), w ≤ 1."""
    t = DoubleDouble(np.clip(x, -bulk.upper, 2 * bulk.upper)) / DoubleDouble(bulk.scale)
    shifted = t + (DoubleDouble(bulk.ratio) - 1.0)
    slope = t * bulk.ratio * 4.0
    span = (slope - shifted * shifted).head / slope.head  # of the w where the root is real
    inside = (t.head > 0) & (span > 0)
    span, slope_value = np.where(inside, span, 1.0), np.where(inside, slope.head, 1.0)

    def evaluate_arcsine(u: Array, _: Array, span: Array, slope: Array) -> Array:
        density: Array = span / (np.pi * np.sqrt(slope) * np.sqrt(span * u))
        return density

    density = integrate_tanh_sinh(evaluate_arcsine, span, slope_value).real / bulk.scale
    return np.where(inside, density, 0 * np.abs(t.head))


def compute_tail_probability(lo: Array, hi: Array, side: Array, bulk: Bulk) -> Array:
    def evaluate_density(u: Array, _: Array, distance: Array, side: Array, *fields: Array) -> Array:
        inner, outer = distance * u, 1 - distance * u
        lo, hi = np.where(side > 0, inner, outer), np.where(side > 0, outer, inner)
        return np.where(inner > 0, distance * Bulk(*fields).compute_density(lo, hi), 0 * distance)

    return integrate_tanh_sinh(evaluate_density, np.where(side > 0, lo, hi), side, *bulk).real


def compute_stieltjes(lo: Array, hi: Array, y: Array, order: int, bulk: Bulk) -> Array:
    """Integrate along an arc below the real axis, which avoids z in the upper half-plane."""

    def evaluate_integrand(
        u: Array, v: Array, lo: Array, hi: Array, y: Array, *fields: Array
    ) -> Array:
        from_lower, to_upper = u * (1 - 1j * v), v * (1 + 1j * u)
        separation = np.where(u < v, from_lower - lo, hi - to_upper) - 1j * y
        density = Bulk(*fields).compute_density(from_lower, to_upper)
        return np.asarray(density * (1 + 1j * (u - v)) * (1 / separation) ** (order + 1))

    return float(math.factorial(order)) * integrate_tanh_sinh(evaluate_integrand, lo, hi, y, *bulk)


def integrate_tanh_sinh(integrand: Callable[..., Array], *arguments: float | Array) -> Array:
    """Return ∫₀¹ integrand(u, 1 − u, *arguments) du element-wise, by the tanh-sinh rule.

    Unlike SciPy's rule, it passes 1 − u at full relative precision. NaN propagates.
    """
    shape = np.broadcast(*arguments).shape
    columns = [np.broadcast_to(argument, shape).reshape(-1, 1) for argument in arguments]
    active = np.arange(math.prod(shape))
    totals = np.zeros((2, active.size), complex)  # of the integrand, and of its absolute value
    for level in _LEVELS:
        if not active.size:
            break
        step = 2.0**-level
        t = np.arange(-_MAX_ABSCISSA, _MAX_ABSCISSA + step / 2, step)
        t = t if level == _LEVELS[0] else t[1::2]
        u, v = 1 / (1 + np.exp(-np.pi * np.sinh(t))), 1 / (1 + np.exp(np.pi * np.sinh(t)))
        weights = step * np.pi * np.cosh(t) * u * v
        previous = totals[0, active]
        totals[:, active] /= 2
        for block in iterate_blocks(active.size, t.size):
            values = integrand(u, v, *(column[active[block]] for column in columns))
            totals[:, active[block]] += [values @ weights, np.abs(values) @ weights]
        active = active[np.abs(totals[0, active] - previous) > _RTOL * totals[1, active].real]
    if active.size or np.any(totals[1].real > _MAX_CONDITION * np.abs(totals[0])):
        raise ConvergenceError("quadrature did not converge to rtol=1e-10; use method='closed'")
    return np.asarray(totals[0]).reshape(shape)
