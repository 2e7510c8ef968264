"""Validation and eigendecomposition of covariance matrices, with round-off error set to zero."""

from typing import Any

import numpy as np
lazy from scipy import linalg
lazy from scipy.linalg import lapack

from .._core.blocks import iterate_blocks
from .._core.precision import (
    EPS_32,
    SUMMATION_ERROR,
    Precision,
    compute_rank,
    drop_imaginary_roundoff,
    get_epsilon,
    get_negative_tolerance,
    get_solver_error,
    infer_precision,
)
from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.types import EPS, Array
from .._core.validation import as_float_array, check_finite, require_condition
lazy from .deflation import decompose_by_deflation, is_deflation_faster
lazy from .svd import compute_jacobi_svd

_SAFE_CONDITION = 1e5  # LAPACK's error, eps times the largest value, still leaves 11 digits
_MAX_SCALE_RATIO = 4  # rescaling gains no accuracy below this ratio of standard deviations
_MAX_PIVOT_RATIO = 100  # between consecutive pivots; the standard SVD loses a factor of this size
_MAX_MEAN_ROUNDOFF = 1e-6  # bounds the error in the mean of a constant below 1e6
_MIN_ISOLATING_GAP = 1e4  # ratio between consecutive eigenvalues
_MAX_RESOLVED_RANGE = 1e7  # of the values above round-off; wider spectra are taken as exact
_MIN_SORTED_SIZE = 6  # fewer variances are often in descending order by chance
_MAX_POSITIVE_ROUNDOFF = 3  # more zero eigenvalues would not all be perturbed upwards


def check_variances(value: Any, name: str, is_exact: bool = False) -> Array:
    """Return non-negative numbers, with zeros for those that are an eigensolver's round-off."""
    real = drop_imaginary_roundoff(value)
    value, is_unsorted_output = real, real is not value
    array = check_finite(value, name)
    if not array.size:
        return array
    smallest, largest = array.min(), array.max()
    if smallest < 0:
        _require_non_negative(array, get_epsilon(value), name)
    if array.ndim != 1 or not largest:
        return array
    if smallest < 0:
        # Eigenvalues of a badly scaled matrix can be far more accurate than the solver's bound.
        values, error = np.sort(array)[::-1], -smallest / largest
        typical_error = min(get_solver_error(array.size), 10 * error)
        rank = compute_rank(values, typical_error, min(SUMMATION_ERROR, 1e4 * error))
    elif is_exact or not (is_unsorted_output or largest in (array[0], array[-1])):
        return array
    else:
        values = np.sort(array) if is_unsorted_output else array
        values = values if values[0] == largest else values[::-1]
        rank = _find_isolated_roundoff(values, np.asarray(value).dtype)
        if rank == values.size:
            return array
    return np.where(array >= values[rank - 1], array, 0.0)


def _require_non_negative(array: Array, epsilon: float, name: str) -> None:
    lower_bound = -get_negative_tolerance(epsilon) * max(array.max(), 0)
    require_condition(array >= lower_bound, array, name, "at least 0")


def _has_wide_gap(values: Array) -> bool:
    """Return whether descending `values` have an isolating gap. Most of them are never read."""
    step = 1 + values.size // 1000
    coarse = np.append(values[::step], values[-1])
    starts = step * np.flatnonzero(coarse[:-1] / _MIN_ISOLATING_GAP > coarse[1:])
    runs = (values[start : start + step + 1] for start in starts)
    return any((run[:-1] / _MIN_ISOLATING_GAP > run[1:]).any() for run in runs)


def _find_isolated_roundoff(values: Array, dtype: np.dtype[Any]) -> int:
    """Return the rank of non-negative `values`.

    They count as exact unless they resemble the output of an eigensolver: descending, and ending
    in an isolated group within round-off error of zero.
    """
    if not _has_wide_gap(values):
        return values.size
    # Absolute values leave the round-off unsorted.
    sorted_count = int(np.append(np.diff(values) > 0, True).argmax()) + 1
    if sorted_count < min(values.size, _MIN_SORTED_SIZE):
        return values.size
    original, values = values, np.sort(values)[::-1]
    stored = values[values > 0].astype(dtype if dtype.kind == "f" else float)
    positive = values[: stored.size]
    epsilon = infer_precision(stored).relative
    error = 2 * epsilon * float(np.linalg.norm(positive / values[0]))
    rank = compute_rank(positive, 0.0, max(error, get_solver_error(values.size), SUMMATION_ERROR))
    if rank == positive.size or (original[:rank] != values[:rank]).any():
        return values.size
    logs = np.log(positive[: rank + 1])
    if positive.size >= 2 * rank:
        # Exact spectra have a small majority too: a constant or steep one, or one that is near 1
        # beside a few features in large units.
        first, second = positive[rank : rank + 2][[0, -1]]
        is_cluster = first / _MIN_ISOLATING_GAP < second < first
        if values.size < _MIN_SORTED_SIZE or not is_cluster or logs[-2:].sum() > 0:
            return values.size
    gaps = -np.diff(logs)
    # A typed value, such as 1e-20 or 1e-10**2, is exact.
    is_literal = f"{float(f'{stored[rank]:.3e}'):.12e}" == f"{float(str(stored[rank])):.12e}"
    is_isolated = gaps[-1] > max(gaps[:-1].max(initial=0) - np.log(epsilon) / 4, gaps[:-1].sum())
    # An eigensolver leaves errors near ε, and a squared SVD near ε², in one tight group.
    level, spread = positive[rank] / values[0], np.median(positive[rank:]) / positive[rank]
    is_plausible = (level > 1e-4 * EPS or 1e-6 < level / EPS**2 < 1e4) and spread > 1e-3
    is_plausible &= gaps[:-1].sum() < np.log(_MAX_RESOLVED_RANGE)
    return rank if is_isolated and is_plausible and not is_literal else values.size


def check_covariance(value: Any, name: str) -> Array:
    """Return a scalar, vector or symmetric matrix. A matrix keeps a low-precision dtype."""
    array = as_float_array(drop_imaginary_roundoff(value), name)
    if array.ndim > 2 or not array.size or len(set(array.shape)) > 1:
        raise ValueError(
            f"{name} must be a number, a vector or a square matrix, got shape {array.shape}; "
            "for data with one sample per row, pass np.cov(X, rowvar=False)"
        )
    if array.ndim < 2:
        return check_variances(value, name)
    matrix, original = check_finite(array, name), np.asarray(value).real
    if is_diagonal(matrix):
        return np.diag(check_variances(original.diagonal(), f"the diagonal of {name}"))
    original = original if get_epsilon(original) > EPS else matrix
    # Rounding only widens the tolerances, so most matrices need no inference of their precision.
    if matrix.diagonal().min() <= 0 or not all(map(np.all, _validate_entries(matrix, EPS, 0.0))):
        relative, absolute, _ = infer_precision(original)
        _require_non_negative(matrix.diagonal() + absolute, relative, f"the diagonal of {name}")
        is_symmetric, is_bounded = _validate_entries(matrix, relative, absolute)
        require_condition(is_symmetric, matrix, name, "symmetric")
        requirement = "positive semi-definite, with no correlation beyond ±1"
        require_condition(is_bounded, matrix, name, requirement)
    # An average with the transpose would hide the precision of the entries.
    return np.where(np.tri(len(original), dtype=bool), original, original.T)


def _validate_entries(matrix: Array, relative: float, absolute: float) -> tuple[Array, Array]:
    """Return masks of the entries that are symmetric, and that are correlations within ±1."""
    scales = np.sqrt(np.maximum(matrix.diagonal() + absolute, 0))
    tolerance = get_negative_tolerance(10 * relative)
    scales[scales == 0] = tolerance * scales.max()
    is_symmetric, is_bounded = np.empty((2, *matrix.shape), bool)
    for rows in iterate_blocks(*matrix.shape):
        bound, block = np.outer(scales[rows], scales), matrix[rows]
        is_symmetric[rows] = np.abs(block - matrix.T[rows]) <= tolerance * bound + 2 * absolute
        is_bounded[rows] = np.abs(block) <= (1 + tolerance) * bound + absolute
    return is_symmetric, is_bounded


def is_diagonal(matrix: Array) -> bool:
    return bool(np.count_nonzero(matrix) == np.count_nonzero(matrix.diagonal()))


def compute_eigenvalues(matrix: Array, name: str) -> Array:
    """Return the eigenvalues of `compute_eigendecomposition`, in half the time."""
    with show_elapsed_time(f"Eigenvalues of {name}", estimate_svd_seconds(matrix.shape) / 2):
        return _decompose_covariance(matrix, name, with_vectors=False)[0]


def compute_eigendecomposition(matrix: Array, name: str) -> tuple[Array, Array]:
    """Return descending eigenvalues, with round-off error set to 0, and their eigenvectors."""
    with show_elapsed_time(f"Eigenvectors of {name}", estimate_svd_seconds(matrix.shape)):
        return _decompose_covariance(matrix, name, with_vectors=True)


def _decompose_covariance(matrix: Array, name: str, with_vectors: bool) -> tuple[Array, Array]:
    precision, matrix = infer_precision(matrix), matrix.astype(float, copy=False)
    is_varying = _find_nonconstant_features(matrix, min(precision.relative, EPS_32))
    block = matrix if is_varying.all() else matrix[np.ix_(is_varying, is_varying)]
    scales = np.sqrt(block.diagonal())
    scale_ratio = scales.max() / scales.min()
    is_graded = scale_ratio > _SAFE_CONDITION**0.5  # the diagonal bounds the condition number
    if not is_graded:
        values, vectors = _compute_descending_eigh(block, with_vectors)
        is_graded = scale_ratio > _MAX_SCALE_RATIO and values[0] > _SAFE_CONDITION * values[-1]
    if is_graded:
        values, vectors = _decompose_scaled_covariance(block, name, precision, with_vectors)
    else:
        values[_compute_matrix_rank(values, block, name, *precision[:2]) :] = 0
    if with_vectors and not is_varying.all():
        embedded = np.zeros_like(matrix)
        embedded[is_varying, : len(block)] = vectors
        embedded[~is_varying, len(block) :] = np.eye(len(matrix) - len(block))
        vectors = embedded
    return np.append(values, np.zeros(len(matrix) - len(block))), vectors


def _compute_descending_eigh(matrix: Array, with_vectors: bool) -> tuple[Array, Array]:
    if not with_vectors:
        return np.linalg.eigvalsh(matrix)[::-1], np.empty((0, 0))
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1], np.ascontiguousarray(vectors[:, ::-1])


def _find_nonconstant_features(matrix: Array, eps: float) -> Array:
    """Return a mask of the features that are not constant.

    Round-off error in its mean gives a constant column a small variance. Unlike a feature of small
    scale, it has correlations near 0 with every varying feature and ±1 with other constants.
    A factor of a balanced design has the same correlations and must not be dropped, so the variance
    must also be negligible. That threshold is stricter if the other features could be such a
    design: there are fewer than 2, or over 10% of their correlations are near 0.
    """
    scales = np.sqrt(np.maximum(matrix.diagonal(), 0))
    is_varying: Array = scales > 0
    negligible = max(np.sqrt(max(scales.size, 8) * EPS), 1000 * eps) * scales.max()
    small = is_varying & (scales < min(negligible, max(_MAX_MEAN_ROUNDOFF, 1000 * eps)))
    if not small.any():
        return is_varying
    tolerance, large = max(1e-8, 300 * eps), is_varying & ~small
    units = np.where(is_varying, scales, 1)
    correlations = np.abs(matrix / np.outer(units, units))
    uncorrelated = correlations <= tolerance
    if large.sum() < 2 or uncorrelated[np.ix_(large, large)].mean() > 0.1:
        small &= scales < max(1e-12, eps) * scales.max()
    collinear = small & (correlations >= 1 - tolerance)
    constant = small & (uncorrelated | collinear).all(axis=1) & correlations[:, large].any(axis=1)
    is_varying[constant] = False
    return is_varying


def _compute_matrix_rank(
    values: Array, matrix: Array, name: str, relative: float, absolute: float
) -> int:
    """Return the rank of `matrix` from its descending eigenvalues and its entries' errors."""
    d, largest = values.size, values[0]
    # The spectral norm of independent errors is near their largest row norm, and at most their
    # Frobenius norm.
    row_norms = relative * np.linalg.norm(matrix / largest, axis=1) + absolute / largest * d**0.5
    typical_error = max(get_solver_error(d), row_norms.max())
    max_error = max(typical_error, SUMMATION_ERROR, 2 * float(np.linalg.norm(row_norms)))
    if values[-1] < -get_negative_tolerance(typical_error) * largest:
        raise ValueError(
            f"{name} must be positive semi-definite, but has an eigenvalue "
            f"{values[-1] / largest:.3g} times its largest; compute it from complete rows, and "
            "keep six or more decimals of its entries"
        )
    if values[-1] > 0 and np.sum(values <= typical_error * largest) > _MAX_POSITIVE_ROUNDOFF:
        typical_error = get_solver_error(d)
    return max(compute_rank(values, typical_error, max_error), 1)


def _decompose_scaled_covariance(
    matrix: Array, name: str, precision: Precision, with_vectors: bool
) -> tuple[Array, Array]:
    """Decompose a badly scaled matrix: take the rank from its correlations, factor and rescale."""
    relative, absolute, _ = precision
    # The offset gives entries with an absolute error the same scale, and so the same error.
    scales = np.sqrt(matrix.diagonal() + absolute / relative)
    correlations = matrix / np.outer(scales, scales)
    uses_svd = with_vectors and not is_deflation_faster(scales)
    values, vectors = _compute_descending_eigh(correlations, uses_svd)
    rank = _compute_matrix_rank(values, correlations, name, relative, absolute / scales.min() ** 2)
    if uses_svd:
        factor = scales[:, None] * vectors[:, :rank] * np.sqrt(values[:rank])
        vectors, singular, _ = np.linalg.svd(factor)
        if singular[0] > max(_SAFE_CONDITION, values[0] / values[rank - 1]) * singular[-1]:
            # Transposed, because only right singular vectors keep precision in their small entries.
            square = np.pad(factor.T, [(0, len(matrix) - rank), (0, 0)])
            _, singular, vectors = compute_jacobi_svd(square, name, with_left=False)
        values = singular[:rank] ** 2
    else:
        factor, order = _compute_pivoted_factor(matrix, correlations, scales, rank)
        del correlations
        if with_vectors:
            values, vectors = decompose_by_deflation(factor)
            vectors = vectors[np.argsort(order)]
        else:
            values = _compute_graded_eigenvalues(factor)
    return np.append(values, np.zeros(len(matrix) - rank)), vectors


def _compute_pivoted_factor(
    matrix: Array, correlations: Array, scales: Array, rank: int
) -> tuple[Array, Array]:
    """Return a lower trapezoidal F with `rank` columns, and the order of `matrix` that is FFᵀ."""
    if rank == len(matrix):
        triangle, order, factored_rank, _ = lapack.dpstrf(matrix, tol=0.0)
        if factored_rank == rank:
            return np.triu(triangle).T, order - 1
    # Round-off in a dependent large feature could be chosen as a pivot before a small one.
    values, vectors = _compute_descending_eigh(correlations, with_vectors=True)
    factor = scales[:, None] * vectors[:, :rank] * np.sqrt(np.abs(values[:rank]))
    triangle, order = linalg.qr(factor.T, mode="r", pivoting=True)
    return triangle.T, order


def _compute_graded_eigenvalues(factor: Array) -> Array:
    """Return the non-zero eigenvalues of FFᵀ for a pivoted factor, with small relative errors.

    The standard SVD achieves that in practice if the pivots descend gradually. At a gap between
    them, its bidiagonalization adds the round-off error of the large group to the small one.
    """
    pivots = np.abs(factor.diagonal())
    if (pivots[:-1] / _MAX_PIVOT_RATIO <= pivots[1:]).all():
        singular: Array = np.linalg.svd(factor, compute_uv=False)
        return singular**2
    return decompose_by_deflation(factor)[0]
