"""The Marchenko–Pastur distribution: validation, the atom, and method dispatch."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from ..._core.blocks import apply_blockwise
from ..._core.storage import register_class
from ..._core.types import Array, ScalarOrArray
from ..._core.validation import (
    as_float_array,
    check_aspect_ratio,
    check_broadcast_shape,
    check_choice,
    check_integer,
    check_integer_array,
    check_range,
    copy_read_only,
    format_array,
)
from ..._numerics.double_double import DoubleDouble
from .._distribution import Size, resolve_sample_shape
from .._expectation import Measure
from .._spectral_distribution import (
    MAX_DERIVATIVE,
    MAX_MOMENT,
    SpectralDistribution,
    add_atom,
    cast_to_real,
    check_probabilities,
)
from . import _closed_form, _quadrature
from ._bulk import Bulk

Method = Literal["closed", "quadrature"]
_METHODS = {"closed": _closed_form, "quadrature": _quadrature}


@register_class("rmtrisk.mp", reinitialize=True)
@dataclass(frozen=True, init=False, repr=False, eq=False)
class MarchenkoPastur(SpectralDistribution):
    """The limiting eigenvalue distribution of XᵀX/n for X with independent entries.

    It has an atom of mass max(0, 1 − 1/γ) at zero, and a bulk with the density::

        √((b − x)(x − a)) / (2πγσ²x),    a, b = σ²(1 ∓ √γ)²

    Parameters
    ----------
    ratio : array_like
        Aspect ratio γ = d/n, from 1e-50 to 1e50.
    scale : array_like, default 1.0
        Variance σ² of the entries of X, from 1e-100 to 1e100. It broadcasts with `ratio`.

    Raises
    ------
    ValueError
        If a parameter is out of range, or the parameters do not broadcast.

    See Also
    --------
    DeformedMarchenkoPastur : The distribution for any covariance.
    TracyWidom : The distribution of the largest eigenvalue.

    References
    ----------
    - Wikipedia, "Marchenko–Pastur distribution",
      https://en.wikipedia.org/wiki/Marchenko%E2%80%93Pastur_distribution

    Examples
    --------
    >>> distribution = MarchenkoPastur(4)
    >>> print(distribution.atom, *distribution.edges, distribution.cdf(0))
    0.75 1.0 9.0 0.75
    """

    ratio: float | Array
    scale: float | Array

    if TYPE_CHECKING:
        _bulk: Bulk

    def __init__(self, ratio: ArrayLike, scale: ArrayLike = 1.0) -> None:
        ratio = check_aspect_ratio(ratio)
        scale = check_range(scale, "scale", 1e-100, 1e100, "positive, from 1e-100 to 1e+100")
        if check_broadcast_shape(ratio=ratio, scale=scale):
            ratio, scale = copy_read_only(ratio), copy_read_only(scale)
            bulk = Bulk.from_parameters(*np.broadcast_arrays(ratio, scale))
            vars(self).update(ratio=ratio[()], scale=scale[()], _bulk=bulk)
        else:
            bulk = Bulk(*np.array(Bulk.from_parameters(float(ratio), float(scale))))
            vars(self).update(ratio=float(ratio), scale=float(scale), _bulk=bulk)

    def __repr__(self) -> str:
        ratio, scale = (format_array(p) if np.ndim(p) else p for p in (self.ratio, self.scale))
        return f"MarchenkoPastur(ratio={ratio}, scale={scale})"

    @property
    def kwds(self) -> dict[str, Any]:
        """The constructor's arguments, by name.

        Examples
        --------
        >>> MarchenkoPastur(2).kwds
        {'ratio': 2.0, 'scale': 1.0}
        """
        return {"ratio": self.ratio, "scale": self.scale}

    @property
    def atom(self) -> ScalarOrArray:
        """The probability mass at zero: max(0, 1 − 1/γ).

        Examples
        --------
        >>> MarchenkoPastur([0.5, 2, 4]).atom
        array([0.  , 0.5 , 0.75])
        """
        return self._bulk.atom.copy()

    @property
    def intervals(self) -> Array:
        """The bulk as a (1, 2) array, after any axes of the parameters.

        Examples
        --------
        >>> MarchenkoPastur(0.25).intervals
        array([[0.25, 2.25]])
        """
        return np.stack([self._bulk.lower, self._bulk.upper], axis=-1)[..., None, :]

    def pdf(self, x: ArrayLike, method: Method = "closed") -> ScalarOrArray:
        """Return the density of the bulk, which integrates to 1 − `atom`.

        Parameters
        ----------
        x : array_like
            Evaluation points.
        method : {"closed", "quadrature"}, default "closed"
            Closed form, or slower tanh-sinh quadrature as an independent check.

        Returns
        -------
        float or ndarray
            The density; 0 outside the bulk.

        Examples
        --------
        >>> print(MarchenkoPastur(0.5).pdf([0, 1, 2]))
        [0.         0.4210844  0.2105422]
        """
        compute_pdf = _select_method(method).compute_pdf
        return self._apply_elementwise(compute_pdf, as_float_array(x, "x"), "x")

    def cdf(self, x: ArrayLike, method: Method = "closed") -> ScalarOrArray:
        """Return the cumulative distribution function, including the atom.

        Parameters
        ----------
        x : array_like
            Evaluation points.
        method : {"closed", "quadrature"}, default "closed"
            Closed form, or slower tanh-sinh quadrature as an independent check.

        Returns
        -------
        float or ndarray
            P(X ≤ x).

        Examples
        --------
        >>> print(MarchenkoPastur(2).cdf([-1, 0, 1e4]))
        [0.  0.5 1. ]
        """
        return self._compute_tail_probability(x, method, 1.0)

    def sf(self, x: ArrayLike, method: Method = "closed") -> ScalarOrArray:
        """Return the survival function, with relative accuracy in the upper tail.

        Parameters
        ----------
        x : array_like
            Evaluation points.
        method : {"closed", "quadrature"}, default "closed"
            Closed form, or slower tanh-sinh quadrature as an independent check.

        Returns
        -------
        float or ndarray
            P(X > x).

        Examples
        --------
        >>> print(f"{MarchenkoPastur(1).sf(4 - 2**-40):.3e}")
        4.601e-20
        """
        return self._compute_tail_probability(x, method, -1.0)

    def ppf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the quantile function, the inverse of `cdf`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The minimum x in the support with `cdf(x)` ≥ q.

        Examples
        --------
        >>> print(MarchenkoPastur(4).ppf([0.5, 1]))
        [0. 9.]
        """

        def evaluate_block(q: Array, bulk: Bulk) -> Array:
            inverse_mass = np.maximum(bulk.ratio, 1.0)
            below = (DoubleDouble(q) * inverse_mass - (DoubleDouble(inverse_mass) - 1.0)).head
            x = _closed_form.compute_quantile(below, (1 - q) * inverse_mass, bulk)
            return np.where((q <= bulk.atom) & (bulk.atom > 0) & (q < 1), 0.0, x)

        return self._apply_elementwise(evaluate_block, check_probabilities(q), "q")

    def isf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the inverse of the survival function `sf`.

        Parameters
        ----------
        q : array_like
            Probabilities, from 0 to 1.

        Returns
        -------
        float or ndarray
            The minimum x in the support with `sf(x)` ≤ q.

        Examples
        --------
        >>> print(MarchenkoPastur(4).isf([0, 0.5]))
        [9. 0.]
        """

        def evaluate_block(q: Array, bulk: Bulk) -> Array:
            above = DoubleDouble(q) * np.maximum(bulk.ratio, 1.0)
            x = _closed_form.compute_quantile(-(above - 1.0).head, above.head, bulk)
            return np.where((q >= bulk.mass) & (bulk.atom > 0), 0.0, x)

        return self._apply_elementwise(evaluate_block, check_probabilities(q), "q")

    def stieltjes(
        self, z: ArrayLike, derivative: int = 0, method: Method = "closed"
    ) -> ScalarOrArray:
        """Return the Stieltjes transform m(z) = ∫ dμ(x)/(x − z), or a derivative of it.

        For a real `z` in the bulk, the result is the limit from the upper half-plane. It is
        infinite at the atom, and a derivative is infinite at an edge.

        Parameters
        ----------
        z : array_like
            Real or complex evaluation points.
        derivative : int, default 0
            Order of the derivative, from 0 to 20.
        method : {"closed", "quadrature"}, default "closed"
            Closed form, or slower tanh-sinh quadrature as an independent check.

        Returns
        -------
        float, complex or ndarray
            The transform, which is real if `z` has a real dtype and is outside the bulk.

        Examples
        --------
        >>> print(MarchenkoPastur(1).stieltjes([-0.5, 4.5]), MarchenkoPastur(1).stieltjes(2))
        [ 1.         -0.33333333] (-0.5+0.5j)
        """
        z = as_float_array(z, "z", allow_complex=True)
        order = check_integer(derivative, "derivative", 0, MAX_DERIVATIVE)
        transform = _select_method(method).compute_stieltjes

        def evaluate_block(z: Array, bulk: Bulk) -> Array:
            lo, hi = bulk.compute_relative_distances(z.real)
            y = np.abs(z.imag) / bulk.width
            pole = None
            if not y.all():
                pole = (y == 0) & ((lo == 0) | (hi == 0)) & ((order > 0) | (bulk.lower == 0))
                y = np.where(pole, 1.0, y)  # a regular point, overwritten below
            m = transform(lo, hi, y, order, bulk) * (bulk.mass / bulk.width)
            for _ in range(order):
                m /= bulk.width
            if pole is not None:
                m = np.where((y == 0) & ((lo <= 0) | (hi <= 0)), m.real, m)
                m = np.where(pole, np.where(hi == 0, (-1) ** (order + 1), 1) * np.inf, m)
            return add_atom(m, z, bulk.atom, order)

        return cast_to_real(self._apply_elementwise(evaluate_block, z, "z"), z)

    def var(self) -> ScalarOrArray:
        """Return the variance.

        Returns
        -------
        float or ndarray
            γ·scale².

        Examples
        --------
        >>> print(MarchenkoPastur(4, scale=3).var())
        36.0
        """
        return cast("ScalarOrArray", self.ratio * self.scale * self.scale)

    def entropy(self) -> ScalarOrArray:
        """Return the differential entropy.

        For γ ≤ 1 it is::

            log(2π·scale·√γ) − 1 − (1 − γ)·log(1 − γ)/(2γ)

        Returns
        -------
        float or ndarray
            The entropy in nats; −∞ if there is an atom.

        Examples
        --------
        >>> print(MarchenkoPastur([1, 2]).entropy().round(4))
        [0.8379   -inf]
        """
        ratio = self._bulk.ratio
        correction = (1 - ratio) * np.log1p(-ratio * (ratio < 1)) / (2 * ratio)
        entropy = np.log(np.pi / 2 * self._bulk.width) - 1 - correction
        return np.where(ratio > 1, -np.inf, entropy)[()]

    def _draw_samples(self, size: Size, generator: np.random.Generator) -> ScalarOrArray:
        def evaluate_block(w: Array, bulk: Bulk) -> Array:
            # A mixture of arcsine distributions: x = p + q + 2√(pq)·cos θ, or 0 where p < 0.
            q, p = bulk.ratio * (1 - w), 1 - bulk.ratio * w
            root_p, root_q = np.sqrt(np.abs(p)), np.sqrt(q)
            cosine = _compute_quarter_cosine(generator.random(np.shape(w)))
            x = (root_p - root_q) ** 2 + 4 * root_p * root_q * cosine**2
            return np.asarray((x * bulk.scale).clip(bulk.lower, bulk.upper) * (p > 0))

        shape = resolve_sample_shape(size, np.shape(self._bulk.width))
        return self._apply_elementwise(evaluate_block, generator.random(shape), "size")

    def _compute_moment(self, order: ArrayLike, name: str) -> ScalarOrArray:
        orders = check_integer_array(order, name, -MAX_MOMENT, MAX_MOMENT)
        return self._apply_elementwise(_compute_moment, orders, name)

    def _compute_skewness_and_kurtosis(self) -> tuple[ScalarOrArray, ScalarOrArray]:
        return np.sqrt(self.ratio), cast("ScalarOrArray", self.ratio - 1)

    def _map_measures(self, function: Callable[[Measure], ScalarOrArray]) -> ScalarOrArray:
        def build_measure(bulk: Bulk) -> Measure:
            pieces = np.array([[bulk.lower, bulk.width, bulk.mass]])
            return Measure(pieces, lambda _, *x: bulk.mass * bulk.compute_density(*x), bulk.atom)

        parameter_sets = np.broadcast(*self._bulk)
        values = np.array([function(build_measure(Bulk(*fields))) for fields in parameter_sets])
        return values.reshape(parameter_sets.shape + values.shape[1:])[()]

    def _compute_tail_probability(self, x: ArrayLike, method: Method, sign: float) -> ScalarOrArray:
        """Return `cdf` (`sign` = 1) or `sf` (−1), integrating from the nearer edge."""
        tail = _select_method(method).compute_tail_probability

        def evaluate_block(x: Array, bulk: Bulk) -> Array:
            lo, hi = bulk.compute_clipped_distances(x)
            side = np.copysign(1.0, hi - lo)
            probability: Array = tail(lo, hi, side, bulk) * side * (sign * bulk.mass)
            if sign > 0:
                probability += np.maximum(bulk.atom * (x >= 0), -side)
            else:
                probability += np.maximum(bulk.mass * side, x < 0)
            return probability

        return self._apply_elementwise(evaluate_block, as_float_array(x, "x"), "x")

    def _apply_elementwise(
        self, kernel: Callable[[Array, Bulk], Array], points: Array, name: str
    ) -> ScalarOrArray:
        bulk = self._bulk
        if not bulk.mass.ndim:
            return cast("Array", apply_blockwise(lambda x: kernel(x, bulk), points[()])[()])
        check_broadcast_shape(**{name: points, "the parameters": bulk.mass})
        values: Array = apply_blockwise(lambda x, *rest: kernel(x, Bulk(*rest)), points[()], *bulk)
        return values


def _compute_quarter_cosine(u: Array) -> Array:
    """Return cos(πu/2) on [0, 1], by the sine's Taylor series: NumPy's cosine is not vectorized."""
    angle = (1 - u) * (np.pi / 2)
    square = angle * angle
    series: Array = square / math.factorial(21)
    for power in range(19, 1, -2):
        series += (-1) ** (power // 2) / math.factorial(power)
        series *= square
    cosine: Array = angle + angle * series
    return cosine


def _select_method(method: str) -> Any:
    return _METHODS[check_choice(method, "method", _METHODS)]


def _compute_moment(k: Array, bulk: Bulk) -> Array:
    """Evaluate a Narayana polynomial; E x^(−k) = E x^(k−1)/(1 − γ)^(2k−1) at scale 1."""
    degree = np.where(k < 0, -k - 1, k)
    unit = np.where(k < 0, 1 / (bulk.scale * (1 - bulk.ratio) ** 2), bulk.scale)
    # A recurrence on the ratios of successive moments, which overflows only if the result does.
    growth: float | Array
    moment, growth = np.ones(np.shape(unit)), 1.0
    for j in range(1, int(degree.max(initial=0)) + 1):
        if j > 1:
            previous_term = (j - 2) * (1 - bulk.ratio) ** 2 / growth
            growth = ((2 * j - 1) * (1 + bulk.ratio) - previous_term) / (j + 1)
        moment = np.where(j <= degree, moment * growth * unit, moment)
    inverse = np.where(bulk.ratio < 1, moment / (bulk.scale * (1 - bulk.ratio)), np.inf)
    return np.where(k < 0, inverse, moment)
