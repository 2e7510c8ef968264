"""A precomputed Gram matrix K = ΦΦᵀ: its validation, and the SVD of the centered features Φ.

The columns of K take the role of the features in the `Decomposition`, so its coefficients are the
dual coefficients, and `compute_scores` takes rows of a cross-Gram matrix.
"""

import numpy as np
from scipy import linalg, sparse

from .._core.blocks import iterate_blocks
from .._core.frames import Table, is_default_range, match_labels
from .._core.precision import (
    MIN_GAP,
    SUMMATION_ERROR,
    compute_rank,
    get_negative_tolerance,
    get_solver_error,
    infer_precision,
)
from .._core.types import EPS, Array
from .._numerics.covariance import check_covariance
from .._numerics.svd import has_eigenvalues_above
from .centering import Centering
from .decomposition import Decomposition

MAX_KERNEL_ROWS = 10_000
_NAME = "the Gram matrix X"


def check_kernel(table: Table) -> Table:
    """Return a symmetric positive semi-definite matrix, with its columns in the order of its rows.

    `epsilons` of the result is the relative precision of the entries.
    """
    K, columns, rows, epsilons = table
    if K.ndim != 2 or K.shape[0] != K.shape[1]:
        raise ValueError(
            'with kernel="precomputed", X must be a square Gram matrix with one row and one '
            f"column per sample, got shape {K.shape}"
        )
    if columns and rows is not None and not (is_default_range(columns) or is_default_range(rows)):
        order = match_labels(columns, rows, "the column labels of X", "its row labels")
        K, columns = K if order is None else K[:, order], tuple(rows)
    if K.any() and not K.diagonal().any():
        raise ValueError(
            f"{_NAME} must be positive semi-definite, but its diagonal is 0; if it holds "
            "distances, apply a kernel to them, such as np.exp(-gamma * X**2)"
        )
    K = check_covariance(K, _NAME)
    relative, absolute, _ = infer_precision(K)
    if K.any():
        scale = K.diagonal().max()
        largest = float(_compute_row_norms(K, 1 / scale).max() * scale)
        relative = max(relative, np.max(epsilons)) + absolute * np.sqrt(len(K)) / largest
        _require_semi_definite(K, max(largest, K.sum() / len(K)), relative)
    return Table(K, columns, rows, relative)


def _compute_row_norms(K: Array, factors: Array | float) -> Array:
    """Return the row norms of K with its columns times `factors`, without a copy of K."""
    blocks = (K[rows] * factors for rows in iterate_blocks(*K.shape))
    return np.sqrt(np.concatenate([np.vecdot(block, block) for block in blocks]))


def _require_semi_definite(K: Array, lower_bound: float, relative: float) -> None:
    """Raise for a negative eigenvalue beyond round-off. The largest is at least `lower_bound`."""
    tolerance = get_negative_tolerance(relative)
    # The tolerance is far above the error of single precision, which halves the time.
    scaled = np.divide(K, lower_bound, out=np.empty(K.shape, np.float32))
    if has_eigenvalues_above(scaled, -tolerance):
        return
    values = np.linalg.eigvalsh(K)
    if values[0] < -tolerance * values[-1]:
        raise ValueError(
            f"{_NAME} must be positive semi-definite, but has an eigenvalue "
            f"{values[0] / values[-1]:.3g} times its largest; use a positive definite kernel, and "
            "keep six or more decimals of its entries"
        )


def decompose_kernel(K: Array, Y: Array, centering: Centering, precision: float) -> Decomposition:
    """Diagonalize the centered K, without the eigenvalues that `precision` explains."""
    centered, x_mean = centering.center_columns(K)
    # K is symmetric, so the same steps on the transpose center its other side.
    centered = centering.center_columns(centering.project_to_contrasts(centered).T)[0]
    centered = centering.project_to_contrasts(centered).T  # in Fortran order, for LAPACK to reuse
    values, vectors = linalg.eigh(centered, overwrite_a=True, check_finite=False, driver="evd")
    del centered
    left = centering.restore_from_contrasts(vectors)
    del vectors
    mask, resolution, roundoff = _find_resolved_eigenvalues(K, values, left, centering, precision)
    if not mask.all():
        values, left = values[mask], left.compress(mask, axis=1)
    singular = np.sqrt(values)
    smallest, largest = values[[0, -1]] if values.size else (1.0, 1.0)
    Y, y_mean = centering.center_columns(Y)
    right = sparse.diags_array(centering.scales), left, sparse.diags_array(1 / singular)
    factors = singular, left.T @ Y, x_mean, y_mean, centering, right
    return Decomposition(*factors, lambda: left, EPS * largest / smallest, roundoff, resolution)


def _find_resolved_eigenvalues(
    K: Array, values: Array, left: Array, centering: Centering, precision: float
) -> tuple[Array, float, Array]:
    """Return the mask of the ascending `values` that the error of K does not explain.

    The other results are the `resolution` and the `roundoff` of the `Decomposition`.
    """
    scales, mask = centering.scales, np.zeros(values.size, bool)
    if not values.size or values[-1] <= 0:
        return mask, np.inf, np.zeros_like(scales)
    # Centering does not reduce the error of the entries, whose spectral norm is near their largest
    # row norm and at most their Frobenius norm. Errors are relative to the largest eigenvalue.
    largest, solver_error = values[-1], get_solver_error(values.size)
    row_errors = precision * scales * _compute_row_norms(K, scales / largest)
    error = max(solver_error, row_errors.max())
    max_error = max(error, SUMMATION_ERROR, 2 * float(np.linalg.norm(row_errors)))
    # An eigenvector that lies on rows of small weight has a proportionally smaller error.
    unweighted_error = precision * _compute_row_norms(K, 1 / largest).max()
    mean_weights = np.einsum("i,ij,ij->j", scales**2, left, left)
    errors = (unweighted_error * mean_weights).clip(solver_error, error)
    ratios = values / largest / errors
    order = np.argsort(ratios)[::-1]
    unit = 1 / ratios.max()
    mask[order[: compute_rank(ratios[order], unit, unit * max_error / error)]] = True
    if not mask.any():
        return mask, np.inf, np.zeros_like(scales)
    null_error = unweighted_error * np.sqrt(mean_weights[~mask].max(initial=0))
    roundoff = np.clip(null_error, solver_error / scales, error / scales)
    return mask, largest * errors[~mask].max(initial=solver_error), largest * roundoff


def compute_null_coefficients(svd: Decomposition, Y: Array, alphas: Array) -> Array:
    """Return the dual coefficients along the dropped eigenvectors, as rows × targets × penalties.

    These are residual/α. They leave the fitted values unchanged, but an eigenvalue that is merely
    small affects predictions far from the training rows. Near α = 0 they would amplify round-off.
    """
    gains = 1 / np.where(alphas > MIN_GAP * svd.resolution, alphas, np.inf)
    residuals = svd.compute_ols_residuals(Y)
    # The second projection removes round-off error along U, which K would amplify.
    residuals -= svd.left @ (svd.left.T @ residuals)
    residuals -= np.outer(svd.centering.constant, svd.centering.constant @ residuals)
    coef: Array = (svd.centering.scales[:, None] * residuals)[:, :, None] * gains
    return coef
