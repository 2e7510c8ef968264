"""The Marchenko–Pastur law at scale 1, to any number of digits, in mpmath.

A float is converted exactly; pass "0.1" or a `Fraction` for a decimal value.
Results are mpmath numbers at full precision. mpmath prints them at its global precision, so use
`mpmath.nstr(value, digits)` to print all digits.
"""

import math
import threading
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import lru_cache, partial
from typing import Any

import mpmath
import numpy as np

from .._core.migration import add_precise_aliases
from .._core.progress import show_elapsed_time
from .._core.storage import State, register_class
from .._core.validation import check_aspect_ratio, check_integer
from ._breakpoints import find_breakpoints
from ._expectation import build_zero_integrand_error, evaluate_at_zero
from ._precise_quadrature import Bulk, Function, integrate_bulk, verify_integral
from ._spectral_distribution import MAX_DERIVATIVE

__all__ = ["cdf", "expect", "pdf", "sf", "stieltjes"]

_MAX_DIGITS = 2000
_GUARD_DIGITS = 60  # for a point within round-off of an edge, at the most extreme ratio
# mpmath's global precision and its caches of constants are not thread-safe. An f may re-enter.
_MPMATH_LOCK = threading.RLock()


def pdf(x: Any, ratio: Any, digits: int = 50) -> Any:
    """Return the density √((b − x)(x − a))/(2πγx) between a, b = (1 ∓ √γ)².

    Parameters
    ----------
    x : number, str or array_like
        Evaluation points.
    ratio : number, str or array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    digits : int, default 50
        Number of significant decimal digits, at most 2000.

    Returns
    -------
    mpf or ndarray of object
        The density of the bulk.

    Examples
    --------
    >>> mpmath.nstr(pdf(2, 1), 30)  # 1/(2π)
    '0.159154943091895335768883763373'
    """
    return _evaluate_elementwise(_Distribution.compute_pdf, x, ratio, digits)


def cdf(x: Any, ratio: Any, digits: int = 50) -> Any:
    """Return the cumulative distribution function, including the atom.

    Parameters
    ----------
    x : number, str or array_like
        Evaluation points.
    ratio : number, str or array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    digits : int, default 50
        Number of significant decimal digits, at most 2000.

    Returns
    -------
    mpf or ndarray of object
        P(X ≤ x).

    Examples
    --------
    >>> mpmath.nstr(cdf(2, 1), 30)  # 1/2 + 1/π
    '0.818309886183790671537767526745'
    """
    evaluate = partial(_Distribution.compute_tail_probability, above=False)
    return _evaluate_elementwise(evaluate, x, ratio, digits)


def sf(x: Any, ratio: Any, digits: int = 50) -> Any:
    """Return the survival function.

    Parameters
    ----------
    x : number, str or array_like
        Evaluation points.
    ratio : number, str or array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    digits : int, default 50
        Number of significant decimal digits, at most 2000.

    Returns
    -------
    mpf or ndarray of object
        P(X > x).

    Examples
    --------
    >>> mpmath.nstr(sf(2, 1), 30)  # 1/2 − 1/π
    '0.181690113816209328462232473255'
    """
    evaluate = partial(_Distribution.compute_tail_probability, above=True)
    return _evaluate_elementwise(evaluate, x, ratio, digits)


def stieltjes(z: Any, ratio: Any, digits: int = 50, *, derivative: int = 0) -> Any:
    """Return the Stieltjes transform m(z) = ∫ dμ(x)/(x − z), or a derivative of it.

    Parameters
    ----------
    z : number, str or array_like
        Real or complex evaluation points.
    ratio : number, str or array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    digits : int, default 50
        Number of significant decimal digits, at most 2000.
    derivative : int, default 0
        Order of the derivative, from 0 to 20.

    Returns
    -------
    mpf, mpc or ndarray of object
        The transform. For a real `z` in the bulk, its limit from the upper half-plane.

    Examples
    --------
    >>> mpmath.nstr(stieltjes(-1, 1), 40)  # (√5 − 1)/2
    '0.6180339887498948482045868343656381177203'
    """
    order = check_integer(derivative, "derivative", 0, MAX_DERIVATIVE)
    evaluate = partial(_Distribution.compute_stieltjes, order=order)
    return _evaluate_elementwise(evaluate, z, ratio, digits)


def expect(
    f: Callable[[Any], Any],
    ratio: Any,
    digits: int = 50,
    *,
    lb: Any = -math.inf,
    ub: Any = math.inf,
    points: Sequence[Any] | None = None,
) -> Any:
    """Return the expectation of f(X) over lb ≤ X ≤ ub, including the atom.

    mpmath's global precision is raised during each call of `f`, so that functions such as
    `mpmath.log` evaluate at the working precision.

    Parameters
    ----------
    f : callable
        Piecewise smooth function of one mpmath number.
    ratio : number, str or array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    digits : int, default 50
        Number of significant decimal digits, at most 2000.
    lb, ub : number or str, optional
        Inclusive integration bounds. The default is the whole support.
    points : sequence, optional
        Breakpoints of `f`, other than those found by tracing its comparisons.

    Returns
    -------
    mpf, mpc or ndarray of object
        The expectation.

    Raises
    ------
    ConvergenceError
        If the integral diverges, or `f` has a discontinuity that was not located.

    Examples
    --------
    >>> mpmath.nstr(expect(mpmath.log, '0.5'), 30)  # log 2 − 1
    '-0.306852819440054690582767878542'
    """

    def evaluate(distribution: _Distribution, _: None) -> Any:
        def evaluate_integrand(x: Any) -> Any:
            with mpmath.workprec(distribution.context.prec):
                return distribution.context.convert(f(_convert_to_global(x)))

        lower, upper = distribution.convert_real(lb, "lb"), distribution.convert_real(ub, "ub")
        if not lower <= upper:
            raise ValueError(f"lb must be at most ub, got lb = {lb} and ub = {ub}")
        start, stop = max(lower, distribution.lower), min(upper, distribution.upper)
        if not start < stop:
            return distribution.compute_expectation(evaluate_integrand, lower, upper, [])
        with mpmath.workprec(distribution.context.prec):
            traced, is_complete = find_breakpoints(
                f, _convert_to_global(start), _convert_to_global(stop)
            )
        user_points = np.asarray([] if points is None else points, object).ravel()
        breakpoints = [distribution.convert_real(x, "points") for x in (*traced, *user_points)]
        value = distribution.compute_expectation(
            evaluate_integrand, lower, upper, breakpoints, verify=not is_complete
        )
        if not (value or is_complete or points is not None):
            raise build_zero_integrand_error()
        return value

    with show_elapsed_time("Integrating", expected_seconds=1):
        return _evaluate_elementwise(evaluate, None, ratio, digits)


class _Distribution:
    """The distribution at one ratio, in a private mpmath context."""

    def __init__(self, ratio: Any, digits: int) -> None:
        self.digits = digits
        self.context = context = _get_context(digits)
        self.ratio = self.convert_real(ratio, "ratio")
        check_aspect_ratio(float(self.ratio))
        root = context.sqrt(self.ratio)
        self.lower, self.upper = ((1 - self.ratio) / (1 + root)) ** 2, (1 + root) ** 2
        self.width = 4 * root
        self.atom = max(context.zero, 1 - 1 / self.ratio)

    def convert_number(self, value: Any, name: str) -> Any:
        if isinstance(value, Fraction):
            return self.context.mpf(value.numerator) / value.denominator
        # A lazy constant such as mpmath.pi. mpmath.eps is defined by the global precision.
        if callable(value) and hasattr(value, "_mpf_") and value is not mpmath.eps:
            value = value(prec=self.context.prec)
        try:
            return self.context.convert(value.item() if isinstance(value, np.generic) else value)
        except TypeError, ValueError:
            raise TypeError(f"{name} must be a number or a numeric string, got {value!r}") from None

    def convert_real(self, value: Any, name: str) -> Any:
        number = self.convert_number(value, name)
        if not isinstance(number, self.context.mpf):
            raise TypeError(f"{name} must be real, got {value!r}")
        return number

    def compute_pdf(self, x: Any) -> Any:
        context, x = self.context, self.convert_real(x, "x")
        if not self.lower < x < self.upper:
            return x if context.isnan(x) else context.zero
        return context.sqrt((x - self.lower) * (self.upper - x)) / (2 * context.pi * self.ratio * x)

    def compute_tail_probability(self, x: Any, above: bool) -> Any:
        """Evaluate the formula of `classical._closed_form.compute_tail_probability`."""
        context, x = self.context, self.convert_real(x, "x")
        if context.isnan(x):
            return x
        atom, mass = self.atom * ((x < 0) == above), 1 / max(self.ratio, context.one)
        if not self.lower < x < self.upper:
            return atom + mass * ((x <= self.lower) == above)
        with context.extraprec(context.prec):  # θ − sin θ and w − atan w cancel near an edge
            width, s = self.upper - self.lower, context.sqrt(min(self.ratio, 1 / self.ratio))
            lo, hi = (x - self.lower) / width, (self.upper - x) / width
            r, left, right = context.sqrt(lo * hi), (1 + s) * lo, (1 - s) * hi
            w = 2 * s * r / (left + right)
            remainder = (1 - s * s) / (s * s) * (w - context.atan(w))
            total = 2 * (context.atan2(hi if above else lo, r) - r)
            total += 4 * r * (right if above else left) / (left + right)
            total += -remainder if above else remainder
        return atom + mass * total / context.pi

    def compute_expectation(
        self, f: Function, lb: Any, ub: Any, breakpoints: Sequence[Any], verify: bool = False
    ) -> Any:
        at_zero = (
            self.atom * evaluate_at_zero(f, self.context.zero) if self.atom and lb <= 0 <= ub else 0
        )
        bulk = Bulk(self.context, self.ratio, self.lower, self.upper, self.width)
        bounds = [lb, *sorted(point for point in breakpoints if lb < point < ub), ub]
        value = integrate_bulk(bulk, f, bounds, self.digits)
        if verify:
            verify_integral(bulk, f, bounds, value)
        return value + at_zero

    def compute_stieltjes(self, z: Any, order: int) -> Any:
        context, z = self.context, self.convert_number(z, "z")
        if context.isnan(z) or context.isinf(z):
            return z if context.isnan(z) else context.zero
        if (z == 0 and self.ratio >= 1) or (order and z in (self.lower, self.upper)):
            return context.inf * (-1 if z == self.upper and order % 2 == 0 else 1)
        # The bulk is that at the ratio c ≤ 1, stretched by `scale`, with mass 1/scale.
        scale = max(self.ratio, context.one)
        c, x = min(self.ratio, 1 / self.ratio), z / scale
        root = context.sqrt(z - self.lower) * context.sqrt(z - self.upper) / scale
        taylor = [2 / (abs(1 - self.ratio) / scale - x - root)]
        for k in range(1, order + 1):  # match the coefficients of c·x·m² + (x + c − 1)·m + 1 = 0
            current = sum(taylor[j] * taylor[k - j] for j in range(1, k))
            previous = sum(taylor[j] * taylor[k - 1 - j] for j in range(k))
            taylor.append(-(c * (x * current + previous) + taylor[-1]) / root)
        bulk = taylor[-1] / scale ** (order + 2)
        m = math.factorial(order) * (bulk + (self.atom and self.atom / (-z) ** (order + 1)))
        outside = isinstance(z, context.mpf) and not self.lower < z < self.upper
        return m.real if outside else m


@lru_cache(maxsize=8)
def _get_context(digits: int) -> Any:
    """Return a shared private context. Creating one costs as much as 50 evaluations."""
    context = mpmath.MPContext()
    context.dps = digits + _GUARD_DIGITS
    return context


def _evaluate_elementwise(
    evaluate: Callable[[_Distribution, Any], Any], point: Any, ratio: Any, digits: int
) -> Any:
    digits = check_integer(digits, "digits", high=_MAX_DIGITS)
    create_distributions = np.frompyfunc(partial(_Distribution, digits=digits), 1, 1)
    ufunc = np.frompyfunc(lambda p, law: _convert_to_global(evaluate(law, p)), 2, 1)
    with _MPMATH_LOCK, np.errstate(all="ignore"):
        return ufunc(np.asarray(point, object), create_distributions(np.asarray(ratio, object)))


@register_class(__name__)
class Real(mpmath.mpf):  # type: ignore[misc]
    """An mpf that pickles at full precision, where mpmath would round to its global precision."""

    def _encode_state(self, state: State) -> None:
        state["parts"] = tuple(map(int, self._mpf_))

    def _decode_state(self, state: State) -> None:
        self._mpf_ = state.pop("parts")


@register_class(__name__)
class Complex(mpmath.mpc):  # type: ignore[misc]
    """An mpc that pickles at full precision."""

    def _encode_state(self, state: State) -> None:
        state["parts"] = tuple(tuple(map(int, part)) for part in self._mpc_)

    def _decode_state(self, state: State) -> None:
        self._mpc_ = state.pop("parts")


def _convert_to_global(value: Any) -> Any:
    """Return `value`, without rounding, as a number of mpmath's global context."""
    number, field = (Real(), "_mpf_") if hasattr(value, "_mpf_") else (Complex(), "_mpc_")
    setattr(number, field, getattr(value, field))
    return number


add_precise_aliases(globals())
