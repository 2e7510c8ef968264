"""Nonlinear shrinkage of a data matrix's sample covariance."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
lazy import narwhals as nw

from .._core.frames import Table
from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.tables import check_table
from .._core.types import EPS, Array
from .._numerics.dependencies import restore_dependencies
from .._numerics.svd import compute_truncated_svd, estimate_column_roundoff
from ..mp.inference import has_dependent_rows
from ._shrinkage_eigenvalues import shrink_eigenvalues

_MAX_FEATURES = 10_000
_MAX_GRAM_CONDITION = 1e10  # up to which `eigh` leaves the smallest eigenvalue five digits
_MAX_MEAN_REPEATS = 4  # rows that repeat more often are taken as a discrete distribution


def shrink_covariance(X: ArrayLike, *, assume_centered: bool = False) -> Any:
    """Estimate the covariance matrix Σ by nonlinear shrinkage, for any numbers of rows and columns.

    The estimate keeps the eigenvectors of the sample covariance. Each nonzero eigenvalue x becomes
    an estimate of the true variance along its eigenvector::

        x / |1 − γ − γ·x·m(x)|²,    γ = d/n

    where m is the Stieltjes transform of the deformed Marchenko–Pastur law of the estimated
    population spectrum. Heavy-tailed rows get a leave-one-out correction. The result is blended
    with linear shrinkage where the two differ by no more than sampling error.

    Parameters
    ----------
    X : array_like or data frame, shape (n, d)
        Independent samples, one per row, with at most 10,000 columns.
    assume_centered : bool, default False
        Whether the population mean is known to be 0. Otherwise the column means are subtracted,
        and the divisor is n − 1.

    Returns
    -------
    ndarray or data frame, shape (d, d)
        A positive definite matrix of doubles. Constant columns and exact linear dependencies get
        a small positive variance. If every column is constant, the matrix is 0. A data frame gives
        a frame of the same library, with its labels.

    Raises
    ------
    TypeError
        If `X` is sparse or holds anything but real numbers, or `assume_centered` is not a bool.
    ValueError
        If `X` is not a finite matrix, has fewer than 2 rows, or has no or too many columns.

    See Also
    --------
    rmtrisk.sklearn.NonlinearShrinkage : The same estimate as a scikit-learn estimator.
    rmtrisk.mp.estimate_spectrum : The eigenvalues of Σ itself.

    References
    ----------
    - Ledoit and Wolf, "Nonlinear shrinkage estimation of large-dimensional covariance matrices":
      https://arxiv.org/abs/1207.5322

    Examples
    --------
    >>> variances = np.repeat([4, 1], 50)
    >>> X = np.random.default_rng(0).normal(size=(100, 100)) * np.sqrt(variances)
    >>> for estimate in np.cov(X.T), shrink_covariance(X):
    ...     print(np.linalg.norm(estimate - np.diag(variances)).round())
    25.0
    12.0
    """
    if not isinstance(assume_centered, bool | np.bool_):
        raise TypeError(f"assume_centered must be True or False, got {assume_centered!r}")
    _require_feature_count(getattr(X, "shape", ()))  # before any copy
    table = check_table(X, "X")
    shape = table.values.shape
    if len(shape) != 2:
        raise ValueError(
            f"X must be a matrix with one sample per row, got shape {shape}; "
            "for a single feature, pass np.reshape(X, (-1, 1))"
        )
    if shape[0] < 2:
        raise ValueError(f"X must have at least 2 rows, one per sample, got shape {shape}")
    _require_feature_count(shape)
    with show_elapsed_time("Shrinking the covariance", estimate_svd_seconds(shape)):
        covariance = _estimate_covariance(table, not assume_centered)
    return _attach_labels(covariance, X, table)


def _require_feature_count(shape: tuple[int, ...]) -> None:
    if len(shape) == 2 and not 1 <= shape[1] <= _MAX_FEATURES:
        raise ValueError(f"X must have from 1 to {_MAX_FEATURES:,} columns, got {shape[1]:,}")


def _estimate_covariance(table: Table, center: bool) -> Array:
    X = table.values
    n, d = len(X) - center, X.shape[1]
    centered, means, roundoff = _center_columns(X, center)
    (varying,) = np.nonzero(roundoff)
    if not varying.size:
        return np.zeros((d, d))
    rows = centered[:, varying] if varying.size < d else centered
    squares, vectors = _decompose_gram(rows, n)
    storage_error = np.sum((table.epsilons * means)[varying] ** 2) * len(X)
    if squares[0] <= max(squares[-1] / _MAX_GRAM_CONDITION, storage_error):
        restored = restore_dependencies(X, table.epsilons, center)
        centered, _, roundoff = _center_columns(restored, center)
        _, singular, right, _ = compute_truncated_svd(centered[:, varying], roundoff[varying])
        squares, vectors = singular[:n][::-1] ** 2, right[:, :n][:, ::-1]
    values, rank = squares / n, squares.size
    if not rank:  # the columns vary by round-off error alone
        return np.zeros((d, d))

    if rank < varying.size and _is_rank_limited_by_rows(X, values, n, varying.size):
        estimates = shrink_eigenvalues(rows, values, vectors, rank, varying.size)
        null_variance = estimates[0]
    else:
        estimates = shrink_eigenvalues(rows, values, vectors, n, rank)
        # n − rank rows fell in the span of the others. By the rule of succession, the next one
        # leaves it with probability 1/(n − rank + 2).
        null_variance = estimates.min() / (n - rank + 2) if rank < varying.size else 0.0
    factor = np.zeros((d, rank))
    factor[varying] = vectors * np.sqrt(estimates[-rank:] - null_variance)
    covariance: Array = factor @ factor.T
    # The margin exceeds the product's round-off error, so a Cholesky factorization succeeds.
    variances = (covariance[varying, varying] + null_variance) * (1 + 4 * (d - 1) * EPS)
    np.fill_diagonal(covariance, np.median(variances) / (n + 2))  # that rule, for constant columns
    covariance[varying, varying] = variances
    return covariance


def _center_columns(X: Array, center: bool) -> tuple[Array, Array, Array]:
    """Return a centered copy, the means, and each column's round-off error (0 if constant)."""
    centered, means = X.copy(), np.zeros(X.shape[1])
    if center:
        centered -= X[0]  # a constant column becomes exactly 0
        offsets = centered.mean(axis=0)
        centered -= offsets
        means = X[0] + offsets
    norms = np.sqrt(np.einsum("ij,ij->j", centered, centered))
    return centered, means, estimate_column_roundoff(norms, means, X.shape)


def _decompose_gram(X: Array, max_rank: int) -> tuple[Array, Array]:
    """Return the largest `max_rank` eigenvalues of XᵀX, ascending, and their eigenvectors."""
    if X.shape[1] <= max_rank:
        return np.linalg.eigh(X.T @ X)
    squares, left = np.linalg.eigh(X @ X.T)
    vectors = X.T @ left[:, -max_rank:]
    norms = np.linalg.norm(vectors, axis=0)
    return squares[-max_rank:], vectors / np.where(norms > 0, norms, 1)


def _is_rank_limited_by_rows(X: Array, values: Array, n: int, d: int) -> bool:
    """Return whether more samples would raise the rank, so that Σ is not singular."""
    rank = values.size
    if rank == n or has_dependent_rows(values, n, d):
        return True
    # A bootstrap sample repeats rows, and its rank is the number of distinct ones.
    return n <= _MAX_MEAN_REPEATS * rank and len(np.unique(X, axis=0)) == rank + len(X) - n


def _attach_labels(covariance: Array, X: Any, table: Table) -> Any:
    """Return a frame of the library of `X` if that is a frame. Only pandas has row labels."""
    if table.columns is None:
        return covariance
    if nw.dependencies.is_pandas_like_dataframe(X):
        return type(X)(covariance, index=X.columns, columns=X.columns)
    backend = nw.get_native_namespace(nw.from_native(X, eager_only=True))
    return nw.from_numpy(covariance, list(table.columns), backend=backend).to_native()
