"""The Marchenko–Pastur law for any covariance: validation, the atom, and array handling."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ..._core.blocks import apply_blockwise
from ..._core.frames import read_features
from ..._core.storage import register_class
from ..._core.types import EPS, Array, ScalarOrArray
from ..._core.validation import (
    as_float_array,
    check_integer,
    check_integer_array,
    check_range,
    check_scalar,
    require_condition,
    require_size,
)
from ..._numerics.covariance import check_covariance, compute_eigenvalues, is_diagonal
from ..._numerics.interpolation import evaluate_with_interpolation
from ..._theory.complex_fixed_point import ComplexFixedPoint
from ..._theory.deformed_bulk import DeformedBulk
from ...spectrum import Spectrum
from .._expectation import Measure
from .._spectral_distribution import (
    MAX_DERIVATIVE,
    MAX_MOMENT,
    SpectralDistribution,
    add_atom,
    cast_to_real,
    check_probabilities,
    compute_point_mass_stieltjes,
)
from . import _series

_MAX_DISTINCT = 10**6
_MIN_EXPENSIVE_DISTINCT = 50  # distinct eigenvalues; with fewer, interpolation pays off later
_MAX_RATIO = 1e15  # beyond this or its inverse, float64 cannot resolve the bulk
_MIN_WEIGHT = 1e-20  # count/n. An isolated eigenvalue's interval has relative width 4·√weight.
_FAR_FIELD_FACTOR = 1e20  # beyond this multiple of the upper edge, the bulk acts as a point mass
_EXPECT_RTOL = 1e-11


@register_class("rmtrisk.mp", reinitialize=True)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class DeformedMarchenkoPastur(SpectralDistribution):
    """The limiting distribution of the eigenvalues of XᵀX/n, for rows of covariance `cov`.

    As n, d → ∞ with γ = d/n fixed, the Stieltjes transform m(z) solves::

        m = mean(1/(t·(1 − γ − γzm) − z))

    where t runs over the eigenvalues of `cov`. The bulk may consist of several intervals.

    Parameters
    ----------
    ratio : float
        The aspect ratio γ = d/n, from 1e-15 to 1e15.
    cov : float, array_like or Spectrum
        The population covariance: a scalar, a vector of eigenvalues or a matrix. It may be
        singular, and may have up to 10⁶ distinct positive eigenvalues, from 1e-100 to 1e100.

    Attributes
    ----------
    ratio : float
        The aspect ratio γ.
    spectrum : Spectrum
        The eigenvalues of `cov`.

    Raises
    ------
    ValueError
        If `cov` is zero or not positive semidefinite, if an argument is outside its range, or if
        the multiplicity of a positive eigenvalue is below 1e-20·n.

    See Also
    --------
    MarchenkoPastur : The closed form for a scalar `cov`.
    estimate_spectrum : The inverse problem.

    Examples
    --------
    >>> law = DeformedMarchenkoPastur(0.1, Spectrum([1, 3, 10], [1, 2, 2]))
    >>> print(law.intervals.round(3), law.cdf([1.4, 5]))
    [[ 0.652  1.177]
     [ 1.829  4.121]
     [ 6.615 14.582]] [0.2 0.6]
    """

    ratio: float
    spectrum: Spectrum

    if TYPE_CHECKING:
        _bulk: DeformedBulk

    def __init__(self, ratio: float, cov: ArrayLike | Spectrum) -> None:
        requirement = f"positive, from {1 / _MAX_RATIO:g} to {_MAX_RATIO:g}"
        checked = check_range(ratio, "ratio", 1 / _MAX_RATIO, _MAX_RATIO, requirement)
        ratio, spectrum = check_scalar(checked, "ratio"), _as_spectrum(cov)
        values, counts = _merge_equal_eigenvalues(spectrum)
        if counts.min() * ratio < _MIN_WEIGHT * spectrum.d:
            minimum = _MIN_WEIGHT * spectrum.d / counts.min()
            raise ValueError(
                f"ratio must be at least {minimum:g} when an eigenvalue of cov has multiplicity "
                f"{counts.min():g} in d = {spectrum.d}, got {ratio:g}"
            )
        with np.errstate(all="ignore"):
            bulk = DeformedBulk(ComplexFixedPoint(values, counts, float(spectrum.d), ratio))
        vars(self).update(ratio=ratio, spectrum=spectrum, _bulk=bulk)

    def __repr__(self) -> str:
        return f"DeformedMarchenkoPastur(ratio={self.ratio}, cov={self.spectrum})"

    @property
    def kwds(self) -> dict[str, Any]:
        """The arguments of the constructor.

        Returns
        -------
        dict
            `ratio`, and `cov` as a `Spectrum`.

        Examples
        --------
        >>> list(DeformedMarchenkoPastur(2, [1, 4]).kwds)
        ['ratio', 'cov']
        """
        return {"ratio": self.ratio, "cov": self.spectrum}

    @property
    def atom(self) -> np.float64:
        """The fraction of eigenvalues that are exactly zero.

        Returns
        -------
        float
            1 − min(rank, n)/d.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.5, [0, 1, 4, 4]).atom)
        0.25
        """
        return np.float64(self._bulk.below[0])

    @property
    def intervals(self) -> Array:
        """The intervals that make up the bulk.

        Returns
        -------
        ndarray of shape (k, 2)
            The lower and upper edge of each interval, ascending.

        Examples
        --------
        >>> DeformedMarchenkoPastur(0.25, 2).intervals.round(10)
        array([[0.5, 4.5]])
        """
        return self._bulk.edges.x.copy()

    def pdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the density of the bulk, which integrates to 1 − `atom`.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            Densities, with the shape of `x`.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.5, [1, 4]).pdf([0, 1, 4]).round(4))
        [0.     0.2856 0.0825]
        """
        return self._evaluate_points(self._bulk.compute_pdf, x)

    def cdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the fraction of eigenvalues at or below `x`, including the atom.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            Probabilities, with the shape of `x`.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.5, [0, 1, 4, 4]).cdf([-1, 0, 4, 100]).round(4))
        [0.     0.25   0.7642 1.    ]
        """
        return self._evaluate_points(partial(self._bulk.compute_tail_probability, upper=False), x)

    def sf(self, x: ArrayLike) -> ScalarOrArray:
        """Return 1 − `cdf(x)`, without cancellation in the upper tail.

        Parameters
        ----------
        x : array_like
            Evaluation points.

        Returns
        -------
        float or ndarray
            Probabilities, with the shape of `x`.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.1, [1, 10]).sf([0, 3, 100]))
        [1.  0.5 0. ]
        """
        return self._evaluate_points(partial(self._bulk.compute_tail_probability, upper=True), x)

    def ppf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the smallest x with `cdf(x)` ≥ `q`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            Quantiles, with the shape of `q`.

        Raises
        ------
        ValueError
            If `q` is outside [0, 1].

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(2, [1, 4]).ppf([0.25, 0.75]).round(4))
        [0.     3.7053]
        """
        return self._evaluate_quantiles(q, upper=False)

    def isf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the smallest x with `sf(x)` ≤ `q`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            Quantiles, with the shape of `q`.

        Raises
        ------
        ValueError
            If `q` is outside [0, 1].

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(2, [1, 4]).isf([0.25, 0.75]).round(4))
        [3.7053 0.    ]
        """
        return self._evaluate_quantiles(q, upper=True)

    def stieltjes(self, z: ArrayLike, derivative: int = 0) -> ScalarOrArray:
        """Return the Stieltjes transform m(z) = ∫ dμ(x)/(x − z), or one of its derivatives.

        Parameters
        ----------
        z : array_like
            Real or complex points. A real `z` in the bulk denotes the limit from above.
        derivative : int, default 0
            The order of the derivative, from 0 to 20.

        Returns
        -------
        float, complex or ndarray
            Real if `z` has a real dtype and lies outside the bulk. Infinite at the atom, and for
            a derivative at an edge.

        Raises
        ------
        ValueError
            If `derivative` is outside its range.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.5, [1, 4]).stieltjes([-1, 2 + 1j]).round(4))
        [ 0.4223+0.j     -0.1008+0.3785j]
        """
        z = as_float_array(z, "z", allow_complex=True)
        order = check_integer(derivative, "derivative", 0, MAX_DERIVATIVE)
        bulk, ends = self._bulk, self._bulk.ends

        def compute_block(z: Array) -> Array:
            upper = np.where(z.imag < 0, z.conj(), z) + 0j
            end = ends.searchsorted(z.real).clip(0, ends.size - 1)
            pole = (z == ends[end]) & ((order > 0) | (z == 0))
            near = (np.abs(z) <= _FAR_FIELD_FACTOR * ends[-1]) & ~pole
            m = compute_point_mass_stieltjes(upper, order) * bulk.above[0]
            u = bulk.solve_root(upper[near])
            result = _series.compute_stieltjes_derivative(bulk.equation, upper[near], u, order)
            m[near] = np.where(u.imag == 0, result.real, result)
            m[pole] = np.where(end[pole] % 2, (-1) ** (order + 1), 1) * np.inf
            return np.asarray(add_atom(m, z, self.atom, order))

        m = apply_blockwise(compute_block, np.atleast_1d(z), width=order + 1).reshape(z.shape)
        return np.asarray(cast_to_real(m, z))[()]

    def var(self) -> np.float64:
        """Return the variance.

        Returns
        -------
        float
            var(t) + γ·mean(t)², over the eigenvalues t of `cov`.

        Examples
        --------
        >>> print(DeformedMarchenkoPastur(0.5, [1, 3]).var())
        3.0
        """
        values, weights = self.spectrum.values, self.spectrum.counts / self.spectrum.d
        mean = weights @ values
        variance: float = weights @ (values - mean) ** 2 + self.ratio * mean**2
        return np.float64(variance)

    def _compute_moment(self, order: ArrayLike, name: str) -> ScalarOrArray:
        k = check_integer_array(order, name, -MAX_MOMENT, MAX_MOMENT)
        lower, upper = self.support()

        def compute_one_moment(k: int) -> float:
            if k == 0 or (k < 0 and lower == 0):
                return math.inf if k else 1.0
            return _series.compute_moment(self._bulk.equation, k, float(upper if k > 0 else lower))

        orders, inverse = np.unique(k, return_inverse=True)
        with np.errstate(over="ignore"):
            moments = np.array([compute_one_moment(int(order)) for order in orders])
            return moments[inverse].reshape(k.shape)[()]

    def _compute_skewness_and_kurtosis(self) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Use the central moments of `cov` at mean 1, since raw moments cancel at a small ratio."""
        ratio, values = self.ratio, self.spectrum.values
        weights = self.spectrum.counts / self.spectrum.d
        deviations = values / (weights @ values) - 1
        c2, c3, c4 = (weights @ deviations**power for power in (2, 3, 4))
        variance = c2 + ratio
        third = c3 + ratio * (3 * c2 + ratio)
        fourth = c4 + ratio * (4 * c3 + 2 * c2 * (2 + c2) + ratio * (2 + 6 * c2 + ratio))
        return third / variance**1.5, fourth / variance**2 - 3

    def _map_measures(self, function: Callable[[Measure], ScalarOrArray]) -> ScalarOrArray:
        lower, upper = self.intervals.T
        width, masses = upper - lower, -np.diff(self._bulk.above)[::2]

        def compute_density(interval: Array, lo: Array, _: Array) -> Array:
            return np.asarray(self.pdf(lower[interval] + width[interval] * lo) * width[interval])

        roundoff = 20 * EPS * np.average(upper / width, weights=masses)  # relative to width
        intervals = np.c_[lower, width, masses]
        return function(Measure(intervals, compute_density, self.atom, _EXPECT_RTOL + roundoff))

    def _evaluate_quantiles(self, q: ArrayLike, upper: bool) -> ScalarOrArray:
        quantile = partial(self._bulk.compute_quantile, upper=upper)
        breakpoints = self._bulk.above[::-1] if upper else self._bulk.below
        return self._interpolate_function(quantile, check_probabilities(q), breakpoints)

    def _evaluate_points(self, function: Callable[[Array], Array], x: ArrayLike) -> ScalarOrArray:
        breakpoints = np.append(0, self._bulk.ends)
        return self._interpolate_function(function, as_float_array(x, "x"), breakpoints)

    def _interpolate_function(
        self, function: Callable[[Array], Array], points: Array, breakpoints: Array
    ) -> ScalarOrArray:
        is_expensive = self._bulk.equation.values.size >= _MIN_EXPENSIVE_DISTINCT
        return evaluate_with_interpolation(function, points, breakpoints, is_expensive)[()]


def _as_spectrum(cov: ArrayLike | Spectrum) -> Spectrum:
    if isinstance(cov, Spectrum):
        return cov
    array = check_covariance(read_features(cov, "cov")[0], "cov")
    if array.ndim < 2:
        return Spectrum(array)
    if is_diagonal(array):
        return Spectrum(array.diagonal())
    return Spectrum(compute_eigenvalues(array, "cov"), np.ones(len(array)))


def _merge_equal_eigenvalues(spectrum: Spectrum) -> tuple[Array, Array]:
    """Return the distinct positive eigenvalues, ascending, and their multiplicities."""
    order = np.argsort(spectrum.values)
    values = spectrum.values[order]
    (starts,) = np.nonzero(values > np.append(0, values[:-1]))
    if not starts.size:
        raise ValueError("cov must have an eigenvalue above 0, got only zeros")
    require_size(starts.size, "cov", _MAX_DISTINCT, "distinct eigenvalues")
    for value in (values[starts[0]], values[-1]):
        requirement = "0 or from 1e-100 to 1e+100 (rescale it, or set the smallest to 0)"
        require_condition(1e-100 <= value <= 1e100, value, "each eigenvalue of cov", requirement)
    return values[starts], np.add.reduceat(spectrum.counts[order], starts).astype(float)
