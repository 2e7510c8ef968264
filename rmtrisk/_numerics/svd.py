"""The SVD of a matrix whose columns may be collinear, or differ in scale by many decades."""

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from .._core.errors import ConvergenceError
from .._core.types import EPS, Array

_ROUNDOFF_FACTOR = 8  # times eps·√size: bounds the error of Householder QR in a column
_MAX_SCALE_RATIO = 1e3  # of column norms; below it, the standard SVD loses at most 3 more digits
_MIN_COLUMN_NORM = 1e-140  # the reciprocal of a smaller norm's square can overflow


def estimate_column_roundoff(norms: Array, means: Array, shape: tuple[int, ...]) -> Array:
    """Return a bound on the round-off error of each centered column, or 0 if it is constant."""
    offsets = np.sqrt(shape[0]) * np.abs(means)
    roundoff: Array = EPS * (_ROUNDOFF_FACTOR * np.sqrt(max(shape)) * norms + offsets)
    return np.where(norms > np.maximum(roundoff, _MIN_COLUMN_NORM), roundoff, 0.0)


def compute_truncated_svd(matrix: Array, roundoff: Array) -> tuple[Array, Array, Array, Array]:
    """Return U, s and V without the directions below `roundoff`, and the updated error bounds.

    Columns whose `roundoff` is 0 are constant. `matrix` is overwritten.
    """
    nonzero = roundoff > 0
    if not nonzero.any():
        return np.zeros((len(matrix), 0)), np.zeros(0), np.zeros((roundoff.size, 0)), roundoff
    matrix[:, ~nonzero] = 0
    if roundoff.max() > _MAX_SCALE_RATIO * roundoff[nonzero].min():
        left, singular, right = _compute_scaled_svd(matrix, np.where(nonzero, roundoff, 1.0))
    else:
        right, singular, left = linalg.svd(
            matrix.T, full_matrices=False, overwrite_a=True, check_finite=False
        )
        roundoff = np.full(roundoff.size, roundoff.max() + _ROUNDOFF_FACTOR * EPS * singular[0])
        rank = np.count_nonzero(singular > roundoff[0])
        left, singular, right = left[:rank].T, singular[:rank], right[:, :rank]
    right[~nonzero] = 0
    return left, singular, right, roundoff


def _compute_scaled_svd(matrix: Array, roundoff: Array) -> tuple[Array, Array, Array]:
    """Determine the rank with each column divided by its `roundoff`, then apply the Jacobi SVD."""
    matrix /= roundoff
    basis = None
    if not _has_independent_rows(matrix):
        basis, triangle, order = linalg.qr(matrix, mode="economic", pivoting=True)
        rank = np.count_nonzero(np.abs(triangle.diagonal()) > 1)
        basis, matrix = basis[:, :rank], matrix[:rank]
        matrix[:, order] = triangle[:rank]
        del triangle
    matrix *= roundoff
    # Sorting by decreasing norm, with pivoting, keeps each feature's relative accuracy in `q`.
    norm_order = np.argsort(-np.einsum("ij,ij->j", matrix, matrix))
    for row in matrix:
        row[:] = row[norm_order]
    q, triangle, order = linalg.qr(matrix.T, overwrite_a=True, mode="economic", pivoting=True)
    left, singular, right = compute_jacobi_svd(triangle.T, "X")
    left, q[norm_order] = left[np.argsort(order)], q @ right
    return left if basis is None else basis @ left, singular, q


def compute_jacobi_svd(matrix: Array, name: str, with_left: bool = True) -> tuple[Array, ...]:
    """Return the thin U, s and V of a tall or square matrix. U is valid only if `with_left`.

    Each singular value has a small relative error however the columns are scaled. The error of
    the standard SVD is relative to the largest singular value.
    """
    jobu = 0 if with_left else 3  # joba=0 allows any column scaling; jobr=0 keeps tiny values
    singular, left, right, work, _, info = lapack.dgejsv(matrix, joba=0, jobu=jobu, jobr=0)
    if info:
        raise ConvergenceError(f"the Jacobi SVD of {name} did not converge (dgejsv info={info})")
    return left, singular * (work[0] / work[1]), right


def _has_independent_rows(matrix: Array) -> bool:
    """Test a sufficient condition for full row rank, which is cheaper than pivoted QR."""
    gram = matrix @ matrix.T
    return has_eigenvalues_above(gram, max(matrix.shape) * (1 + EPS * gram.trace()))


def has_eigenvalues_above(symmetric: Array, threshold: float) -> bool:
    """Return whether every eigenvalue exceeds `threshold`, by a shifted Cholesky factorization."""
    shifted = symmetric.copy()
    shifted.flat[:: len(shifted) + 1] -= threshold
    factorize = lapack.spotrf if shifted.dtype == np.float32 else lapack.dpotrf
    return not factorize(shifted.T, lower=True, clean=False, overwrite_a=True)[1]
