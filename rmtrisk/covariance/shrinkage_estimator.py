"""`shrink_covariance` as a scikit-learn covariance estimator."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg
from sklearn.covariance import EmpiricalCovariance
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.frames import is_frame
from .._core.storage import register_class
from .._core.tables import check_table
from .._core.types import EPS, Array
from .._numerics.positive_definite import factorize_cholesky, invert_from_cholesky
from ._shrinkage import shrink_covariance

_DTYPES = (np.float64, np.float32, np.float16)  # the rank depends on the precision of the dtype


@register_class("rmtrisk.sklearn")
class NonlinearShrinkage(EmpiricalCovariance):  # type: ignore[misc]
    """The estimate of `covariance.shrink_covariance`, with the interface of `LedoitWolf`.

    It inherits `score`, `mahalanobis` and `error_norm` from `EmpiricalCovariance`.

    Parameters
    ----------
    store_precision : bool, default True
        Whether `fit` computes `precision_`.
    assume_centered : bool, default False
        Whether the population mean is known to be 0.

    Attributes
    ----------
    covariance_ : ndarray, shape (d, d)
        The estimate of Σ.
    precision_ : ndarray of shape (d, d), or None
        Its inverse, if `store_precision` is true.
    location_ : ndarray, shape (d,)
        The column means, or zeros if `assume_centered` is true.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    >>> X, y = load_wine(return_X_y=True)
    >>> lda = LinearDiscriminantAnalysis(solver="lsqr", covariance_estimator=NonlinearShrinkage())
    >>> print(f"{lda.fit(X[::2], y[::2]).score(X[1::2], y[1::2]):.2f}")
    0.97
    """

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the mean and the covariance.

        Parameters
        ----------
        X : array_like or data frame, shape (n, d)
            Independent samples, at least 2.
        y : None
            Ignored.

        Returns
        -------
        NonlinearShrinkage
            This estimator.

        Examples
        --------
        >>> NonlinearShrinkage().fit([[0], [2], [4]]).covariance_
        array([[4.]])
        """
        self._validate_params()
        if is_labeled := is_frame(X) or np.ma.isMA(X):
            check_table(X, "X")  # scikit-learn would convert dates and drop masks
        rows = validate_data(self, X, dtype=_DTYPES, ensure_min_samples=2)
        estimate = shrink_covariance(
            X if is_labeled else rows, assume_centered=self.assume_centered
        )
        self.covariance_ = np.array(estimate)
        means = rows.mean(axis=0, dtype=float)
        self.location_ = np.zeros_like(means) if self.assume_centered else means
        self.precision_ = _invert_covariance(self.covariance_) if self.store_precision else None
        return self

    def get_precision(self) -> Array:
        """Return the inverse of `covariance_`, whether it is stored or not.

        Returns
        -------
        ndarray, shape (d, d)
            The precision matrix.

        Examples
        --------
        >>> NonlinearShrinkage(store_precision=False).fit([[0], [2], [4]]).get_precision()
        array([[0.25]])
        """
        check_is_fitted(self)
        return _invert_covariance(self.covariance_) if self.precision_ is None else self.precision_


def _invert_covariance(covariance: Array) -> Array:
    """Invert at unit diagonal, since `pinvh` alone would drop the features in small units."""
    stds = np.sqrt(covariance.diagonal())
    stds[stds == 0] = 1
    scales = np.outer(stds, stds)
    correlations = covariance / scales
    # `pinvh` truncates at this condition number. Below it, Cholesky is equivalent and far faster.
    triangle = factorize_cholesky(correlations, 1 / (len(stds) * EPS))
    inverse = linalg.pinvh(correlations) if triangle is None else invert_from_cholesky(triangle)
    return np.asarray(inverse / scales)
