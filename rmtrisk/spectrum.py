"""A covariance given by its eigenvalues, without forming the matrix."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ._core.blocks import apply_blockwise
from ._core.frames import Labels, align_features, match_labels, read_features
from ._core.storage import register_class
from ._core.types import TINY, Array
from ._core.validation import (
    MAX_POINTS,
    broadcast_scalar,
    check_finite,
    check_integer,
    check_integer_array,
    check_non_negative,
    check_range,
    check_scalar,
    copy_read_only,
    format_array,
    require_size,
)
from ._numerics.covariance import check_variances
from ._numerics.integer_powers import compute_integer_powers
from ._numerics.roots import find_root


@register_class("rmtrisk", read_only=True, correlation="_correlation")
@dataclass(frozen=True, init=False, repr=False, eq=False)
class Spectrum:
    """Eigenvalues with multiplicities, in the order given.

    It represents the diagonal matrix that repeats each value `counts` times, except that `ar1` and
    `equicorrelated` represent matrices with other eigenvectors.

    Parameters
    ----------
    values : array_like
        The non-negative eigenvalues. `Model` aligns those of a series by label.
    counts : array_like of int, optional
        The multiplicity of each value, by default 1.

    Attributes
    ----------
    d : int
        The dimension, which is the sum of `counts`.
    labels : tuple or None
        The labels of `values`, if it was a labeled series.

    Raises
    ------
    ValueError
        If `values` is not a non-empty vector of non-negative numbers, or `counts` does not have one
        positive integer per value.

    Examples
    --------
    >>> Spectrum([10, 1], [5, 10**12]).d
    1000000000005
    """

    values: Array
    counts: Array
    d: int
    _correlation: tuple[float, int] | None  # ρ, and the lag beyond which correlation is constant
    labels: Labels | None = None

    def __init__(self, values: ArrayLike, counts: ArrayLike | None = None) -> None:
        values, labels = read_features(values, "values")
        values = np.atleast_1d(check_variances(values, "values", is_exact=counts is not None))
        if values.ndim != 1 or not values.size:
            raise ValueError(
                f"values must be a non-empty vector, got shape {values.shape}; "
                "pass a matrix directly to Model(cov=...)"
            )
        if counts is None:
            counts, d = broadcast_scalar(1, values.shape), values.size
        else:
            counts, count_labels = read_features(counts, "counts")
            counts = align_features(counts, count_labels, labels, "counts", "those of values")
            counts = np.atleast_1d(check_integer_array(counts, "counts"))
            if counts.shape != values.shape:
                raise ValueError(
                    f"counts must have one entry per value, got shape {counts.shape} "
                    f"for {values.size} values"
                )
            d = check_integer(counts.sum(), "the sum of counts")
            counts = copy_read_only(counts.astype(np.int64))
        self._set_fields(copy_read_only(values), counts, d, labels)

    def _set_fields(self, values: Array, counts: Array, d: int, labels: Labels | None) -> None:
        vars(self).update(values=values, counts=counts, d=d, _correlation=None, labels=labels)

    @classmethod
    def power_law(cls, d: int, exponent: float) -> Spectrum:
        """Return the spectrum k^−exponent for k = 1, …, d.

        Parameters
        ----------
        d : int
            The dimension.
        exponent : float
            The decay exponent.

        Returns
        -------
        Spectrum
            The values in descending order.

        Examples
        --------
        >>> Spectrum.power_law(4, 2).values
        array([1.        , 0.25      , 0.11111111, 0.0625    ])
        """
        d = check_integer(d, "d", high=MAX_POINTS)
        exponent = check_scalar(check_finite(exponent, "exponent"), "exponent")
        with np.errstate(over="ignore"):  # check_variances rejects an infinite value
            values = compute_integer_powers(d, -exponent)
        if exponent < 0:
            values = values[::-1].copy()
        # The constructor would copy `values`, to which no caller has a reference.
        values, spectrum = check_variances(values, "values"), cls.__new__(cls)
        values.flags.writeable = False
        spectrum._set_fields(values, broadcast_scalar(1, (d,)), d, None)
        return spectrum

    @classmethod
    def ar1(cls, d: int, rho: float) -> Spectrum:
        """Return the spectrum of the autoregressive covariance `Σᵢⱼ = ρ^|i − j|`.

        Parameters
        ----------
        d : int
            The dimension.
        rho : float
            The correlation ρ at lag 1, from −1 to 1.

        Returns
        -------
        Spectrum
            The values in descending order.

        Examples
        --------
        >>> Spectrum.ar1(2, 0.5).values
        array([1.5, 0.5])
        """
        d = check_integer(d, "d", high=MAX_POINTS)
        signed_rho = check_scalar(check_range(rho, "rho", -1, 1), "rho")
        rho = abs(signed_rho)
        if rho == 1 or d == 1:
            values = np.append(d, np.zeros(d - 1))
        else:
            values = apply_blockwise(
                lambda k: _compute_ar1_eigenvalues(k, d, rho), np.arange(float(d))
            )
        return cls(np.minimum.accumulate(values))._set_correlation(signed_rho, d)

    @classmethod
    def equicorrelated(cls, d: int, rho: float) -> Spectrum:
        """Return the spectrum of the matrix with 1 on its diagonal and ρ elsewhere.

        Parameters
        ----------
        d : int
            The dimension.
        rho : float
            The correlation ρ, from −1/(d − 1) to 1.

        Returns
        -------
        Spectrum
            1 + (d − 1)ρ once and 1 − ρ with multiplicity d − 1, in descending order.

        Examples
        --------
        >>> Spectrum.equicorrelated(101, 0.5)
        Spectrum(values=[51. ,  0.5], counts=[  1, 100])
        """
        d = check_integer(d, "d")
        rho = check_scalar(check_range(rho, "rho", -1 / max(d - 1, 1), 1), "rho")
        if d == 1:
            return cls(1.0)._set_correlation(rho, 1)
        mean_eigenvalue = 0.0 if rho == -1 / (d - 1) else 1 + (d - 1) * rho
        return cls._sort_descending([mean_eigenvalue, 1 - rho], [1, d - 1])._set_correlation(rho, 1)

    @classmethod
    def spiked(cls, d: int, spikes: ArrayLike) -> Spectrum:
        """Return the spectrum with each of `spikes` once, and 1 in all other directions.

        Parameters
        ----------
        d : int
            The dimension.
        spikes : array_like
            At most d non-negative eigenvalues.

        Returns
        -------
        Spectrum
            The values in descending order.

        Examples
        --------
        >>> Spectrum.spiked(100, [4, 9])
        Spectrum(values=[9., 4., 1.], counts=[ 1,  1, 98])
        """
        d = check_integer(d, "d")
        spikes = check_non_negative(spikes, "spikes")
        if spikes.ndim > 1 or spikes.size > d:
            raise ValueError(f"spikes must be at most d = {d} numbers, got shape {spikes.shape}")
        if spikes.size == d:
            return cls._sort_descending(spikes.ravel(), np.ones(d))
        return cls._sort_descending(
            np.append(spikes, 1.0), np.append(np.ones(spikes.size), d - spikes.size)
        )

    @classmethod
    def _sort_descending(cls, values: ArrayLike, counts: ArrayLike) -> Spectrum:
        order = np.argsort(-np.asarray(values), kind="stable")
        return cls(np.take(values, order), np.take(counts, order))

    def _set_correlation(self, rho: float, max_lag: int) -> Spectrum:
        vars(self)["_correlation"] = rho, max_lag
        return self

    @property
    def diagonal(self) -> bool:
        """Whether it represents a diagonal matrix, whose values belong to the features.

        Examples
        --------
        >>> Spectrum([2, 1]).diagonal, Spectrum.ar1(2, 0.5).diagonal
        (True, False)
        """
        return self._correlation is None

    def matrix(self) -> Array:
        """Return the covariance matrix.

        Returns
        -------
        ndarray
            A d × d matrix.

        Raises
        ------
        ValueError
            If d exceeds 10,000.

        Examples
        --------
        >>> Spectrum.ar1(3, 0.5).matrix()[0]
        array([1.  , 0.5 , 0.25])
        """
        require_size(self.d**2, f"the matrix of a Spectrum with d = {self.d:,}")
        if self._correlation is None:
            return np.diag(np.repeat(self.values, self.counts))
        rho, max_lag = self._correlation
        diagonals = rho ** np.minimum(np.abs(np.arange(1 - self.d, self.d)), max_lag)
        matrix: Array = np.lib.stride_tricks.sliding_window_view(diagonals, self.d)[::-1].copy()
        return matrix

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Spectrum)
            and self._correlation == other._correlation
            and self.labels == other.labels
            and np.array_equal(self.values, other.values)
            and np.array_equal(self.counts, other.counts)
        )

    def __hash__(self) -> int:
        return hash((self.d, self.values[0], self.values[-1]))

    def __repr__(self) -> str:
        size_text = (
            f"d={self.d}" if self.d == self.values.size else f"counts={format_array(self.counts)}"
        )
        return f"Spectrum(values={format_array(self.values)}, {size_text})"


def align_spectrum(
    spectrum: Spectrum, reference: Labels, name: str, reference_name: str
) -> Spectrum:
    """Return `spectrum` with its values in the order of the labels `reference`."""
    order = match_labels(spectrum.labels, reference, f"the labels of {name}", reference_name)
    if order is None:
        return spectrum
    aligned = Spectrum(spectrum.values[order], spectrum.counts[order])
    vars(aligned)["labels"] = reference
    return aligned


def _compute_ar1_eigenvalues(k: Array, d: int, rho: float) -> Array:
    """Return (1 − ρ²)/(1 − 2ρ·cos θ + ρ²), where dθ = kπ + 2·atan(c·cot(θ/2))."""
    c = (1 - rho) / (1 + rho)

    def compute_newton_step(theta: Array, k: Array) -> tuple[Array, Array]:
        tangent = np.tan(theta / 2)
        value = d * theta - np.pi * k - 2 * np.arctan(c / tangent)
        return value, value / (d + c * (1 + tangent**2) / (c**2 + tangent**2))

    low, high = np.pi * k / d + TINY, np.pi * (k + 1) / d
    theta = find_root(compute_newton_step, (low + high) / 2, low, high, k)
    values: Array = (1 - rho) * (1 + rho) / ((1 - rho) ** 2 + 4 * rho * np.sin(theta / 2) ** 2)
    return values
