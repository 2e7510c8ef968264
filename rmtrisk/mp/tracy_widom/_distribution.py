"""The Tracy–Widom distribution of the largest eigenvalue of a white Wishart matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.blocks import apply_blockwise
from ..._core.storage import register_class
from ..._core.types import Array, ScalarOrArray
from ..._core.validation import as_float_array, check_integer, check_integer_array
from ..._numerics.hermite_table import HermiteTable
from ..._numerics.interpolation import evaluate_with_interpolation
from ..._numerics.roots import find_root
from .._distribution import Distribution
from .._expectation import Measure
from .._spectral_distribution import MAX_MOMENT, check_probabilities
from . import _airy

_SHIFT = 100.0  # makes the root-finder's relative tolerance an absolute one, as s may be 0
_RTOL = 1e-10
_MOMENT_GRID = (-30.1, 149.9, 1441)  # the trapezoid rule is exact to round-off on it
_LOWER_CUTOFF = {1: -25.0, 2: -20.0}  # for expectations: the density is near 1e-290 here
_CORE_RANGE = (-6.5, 8.0)  # holds all but 1e-8 of the mass, and so gets most quadrature nodes
_EXPECT_RTOL = 1e-11
_TABLE_RANGE, _INVERSE_TABLE_RANGE = (-10.0, 8.0), (-16.0, 3.0)  # of s, and of g
_CELL_COUNT = 4096  # the cubic pieces then add errors of about 1e-13
_LOG_EPS = -37.0  # below it, log(1 − exp(−eᵍ)) rounds to g


@register_class("rmtrisk.mp")
@dataclass(frozen=True)
class TracyWidom(Distribution):
    """The limiting distribution of the standardized largest eigenvalue of XᵀX.

    For X with independent standard normal entries, it describes (λ_max − μ)/σ, where::

        μ = (√n + √d)²,    σ = (√n + √d)·(1/√n + 1/√d)^(1/3)

    Its CDF is det(1 − K^β), for the operator K with kernel Ai(s + x + y) on x, y > 0.

    Parameters
    ----------
    beta : {1, 2}, default 1
        Dyson index β: 1 for real entries, 2 for complex entries.

    Raises
    ------
    ValueError
        If `beta` is not 1 or 2.

    See Also
    --------
    fit_noise : Test sample eigenvalues against this distribution.

    References
    ----------
    - F. Bornemann, "On the numerical evaluation of Fredholm determinants", Mathematics of
      Computation 79 (2010), 871–915.

    Examples
    --------
    >>> print(TracyWidom().ppf([0.5, 0.95, 0.99]).round(4), round(TracyWidom(2).mean(), 6))
    [-1.2686  0.9793  2.0234] -1.771087
    """

    beta: int = 1

    def __post_init__(self) -> None:
        vars(self)["beta"] = check_integer(self.beta, "beta", 1, 2)

    @property
    def kwds(self) -> dict[str, Any]:
        """The constructor's arguments, by name.

        Examples
        --------
        >>> TracyWidom().kwds
        {'beta': 1}
        """
        return {"beta": self.beta}

    def support(self) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Return the bounds of the support.

        Returns
        -------
        lower, upper : float
            −∞ and ∞.

        Examples
        --------
        >>> print(*TracyWidom().support())
        -inf inf
        """
        return np.float64(-np.inf), np.float64(np.inf)

    def pdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the probability density.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            The density.

        Examples
        --------
        >>> print(TracyWidom().pdf(0).round(4))
        0.1814
        """
        return self._apply_elementwise(lambda g, dg: -dg * np.exp(g - np.exp(g)), x)

    def cdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the cumulative distribution function.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            P(X ≤ x).

        Examples
        --------
        >>> print(TracyWidom().cdf(0).round(4))
        0.8319
        """
        return self._apply_to_value(lambda g: np.exp(-np.exp(g)), x)

    def sf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the survival function, with relative accuracy in the upper tail.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            P(X > x).

        Examples
        --------
        >>> print(f"{TracyWidom().sf(20):.6e}")
        1.875906e-28
        """
        return self._apply_to_value(lambda g: -np.expm1(-np.exp(g)), x)

    def logpdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the logarithm of `pdf`, which stays accurate where `pdf` underflows.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            The log-density.

        Examples
        --------
        >>> print(TracyWidom().logpdf([-100, 1000]).round())
        [-41896. -21086.]
        """
        return self._apply_elementwise(lambda g, dg: np.log(-dg) + g - np.exp(g), x)

    def logcdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the logarithm of `cdf`, which stays accurate where `cdf` underflows.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            log P(X ≤ x).

        Examples
        --------
        >>> print(TracyWidom(2).logcdf(-100).round())
        -83334.0
        """
        return self._apply_elementwise(lambda g, _: -np.exp(g), x)

    def logsf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the logarithm of `sf`, which stays accurate where `sf` underflows.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            log P(X > x).

        Examples
        --------
        >>> print(TracyWidom().logsf(1000).round())
        -21089.0
        """

        def compute_logsf(g: Array, _: Array) -> Array:
            log_cdf = -np.exp(g)
            direct = np.where(g > 0, np.log1p(-np.exp(log_cdf)), np.log(-np.expm1(log_cdf)))
            return np.where(g < _LOG_EPS, g, direct)

        return self._apply_elementwise(compute_logsf, x)

    def ppf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the quantile function, the inverse of `cdf`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The x with `cdf(x)` = q.

        Examples
        --------
        >>> print(TracyWidom(2).ppf(0.5).round(4))
        -1.8049
        """
        return self._invert_cdf(np.log, q)

    def isf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the inverse of the survival function `sf`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The x with `sf(x)` = q.

        Examples
        --------
        >>> print(TracyWidom().isf(0.01).round(4))
        2.0234
        """
        return self._invert_cdf(lambda q: np.log1p(-q), q)

    def var(self) -> ScalarOrArray:
        """Return the variance.

        Returns
        -------
        float
            E (X − `mean`)².

        Examples
        --------
        >>> print(TracyWidom().var().round(6))
        1.607781
        """
        return self.moment(2) - self.mean() ** 2

    def _compute_moment(self, order: ArrayLike, name: str) -> ScalarOrArray:
        orders = check_integer_array(order, name, 0, MAX_MOMENT)
        x = np.linspace(*_MOMENT_GRID)
        log_density = self.logpdf(x)

        def sum_powers(power: float) -> float:
            log_terms = power * np.log(np.abs(x)) + log_density
            peak = log_terms.max()
            return float(np.sign(x) ** power @ np.exp(log_terms - peak) * np.exp(peak))

        distinct, inverse = np.unique(orders, return_inverse=True)
        with np.errstate(over="ignore"):
            moments = np.array([sum_powers(power) for power in distinct]) / sum_powers(0)
        return np.asarray(moments[inverse]).reshape(orders.shape)[()]

    def _compute_skewness_and_kurtosis(self) -> tuple[ScalarOrArray, ScalarOrArray]:
        x = np.linspace(*_MOMENT_GRID)
        standardized, density = (x - self.mean()) / self.std(), self.pdf(x)
        third, fourth = (np.average(standardized**power, weights=density) for power in (3, 4))
        return third, fourth - 3

    def _map_measures(self, function: Callable[[Measure], ScalarOrArray]) -> ScalarOrArray:
        bounds = np.array([_LOWER_CUTOFF[self.beta], *_CORE_RANGE, _airy.UPPER_CUTOFF[self.beta]])
        lower, width = bounds[:-1], np.diff(bounds)

        def evaluate_density(piece: Array, lo: Array, _: Array) -> ScalarOrArray:
            return self.pdf(lower[piece] + width[piece] * lo) * width[piece]

        pieces = np.c_[lower, width, np.diff(self.cdf(bounds))]
        return function(Measure(pieces, evaluate_density, rtol=_EXPECT_RTOL, is_truncated=True))

    def _apply_elementwise(
        self, formula: Callable[[Array, Array], Array], x: ArrayLike
    ) -> ScalarOrArray:
        """Evaluate `formula(g, dg/ds)` at `x`, where g = log(−log F)."""

        def evaluate_block(s: Array) -> Array:
            clipped = s.clip(*_airy.FINITE_RANGE)
            values = formula(*_airy.compute_log_log_cdf(clipped, self.beta))
            return np.where((s != clipped) & (values < 0), -np.inf, values)

        points = as_float_array(x, "x")
        values: Array = apply_blockwise(evaluate_block, np.atleast_1d(points))
        return values.reshape(points.shape)[()]

    def _apply_to_value(self, formula: Callable[[Array], Array], x: ArrayLike) -> ScalarOrArray:
        """Evaluate `formula(g)` at `x`, from the table if it covers every point."""
        points, table = as_float_array(x, "x"), _tabulate_log_log_cdf(self.beta)
        if not table.has_points(points):
            return self._apply_elementwise(lambda g, _: formula(g), points)
        return np.asarray(apply_blockwise(lambda s: formula(table.evaluate_points(s)), points))[()]

    def _invert_cdf(self, log_cdf: Callable[[Array], Array], q: ArrayLike) -> ScalarOrArray:
        def solve_tail_block(q: Array) -> Array:
            target = np.log(-log_cdf(q))
            s, finite = -target, np.isfinite(target)
            s[finite] = _solve_log_log_cdf(target[finite], self.beta)
            return s

        def look_up_block(q: Array) -> Array:
            """Return NaN outside the table."""
            target = np.log(-log_cdf(q))
            if table.has_points(target):
                return table.evaluate_points(target)
            is_inside = (target > _INVERSE_TABLE_RANGE[0]) & (target < _INVERSE_TABLE_RANGE[1])
            return np.where(
                is_inside, table.evaluate_points(np.where(is_inside, target, 0)), np.nan
            )

        table, q = _tabulate_inverse(self.beta), check_probabilities(q)
        s = np.asarray(apply_blockwise(look_up_block, q))
        if (in_tail := np.isnan(s)).any():
            s[in_tail] = evaluate_with_interpolation(
                solve_tail_block, q[in_tail], np.array([0.0, 1.0])
            )
        return s[()]


def _solve_log_log_cdf(target: Array, beta: int) -> Array:
    """Return the s at which g = log(−log F) equals each finite `target`."""

    def compute_step(shifted: Array, target: Array) -> tuple[Array, Array]:
        g, dg = _airy.compute_log_log_cdf(shifted - _SHIFT, beta)
        return target - g, (g - target) / dg

    # Start from the leading term of the nearer tail.
    left = -np.cbrt(24 / beta * np.exp(target))
    start = np.where(target > 0, left, np.abs(1.5 / beta * target) ** (2 / 3) - 2)
    low, high = _airy.LOWER_BRACKET + _SHIFT, _airy.UPPER_CUTOFF[beta] + _SHIFT
    return find_root(compute_step, start + _SHIFT, low, high, target, rtol=_RTOL) - _SHIFT


@cache
def _tabulate_log_log_cdf(beta: int) -> HermiteTable:
    return HermiteTable(partial(_airy.compute_log_log_cdf, beta=beta), *_TABLE_RANGE, _CELL_COUNT)


@cache
def _tabulate_inverse(beta: int) -> HermiteTable:
    def solve_with_slope(target: Array) -> tuple[Array, Array]:
        s = _solve_log_log_cdf(target, beta)
        return s, 1 / _airy.compute_log_log_cdf(s, beta)[1]

    return HermiteTable(solve_with_slope, *_INVERSE_TABLE_RANGE, _CELL_COUNT)
