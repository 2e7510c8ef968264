"""Linear dependencies between the columns of X that rounding has broken.

A float32 column that is the sum of two others differs from that sum by 1e-7, and least squares
would fit the difference. Such a column is recomputed in double precision, once, so that every
later rank decision, in every fold, sees an exact dependency.
"""

import numpy as np
from scipy import linalg

from .._core.precision import EPS_32, MIN_GAP, infer_column_precision
from .._core.types import EPS, Array
from .svd import has_eigenvalues_above

_EXACT_ERROR = 1e-10  # nominal relative error of exact columns, which pivot first
_MAX_HIDDEN_OFFSET = 100  # in standard deviations
_MAX_COMPUTED_CONDITION = 100


def restore_dependencies(X: Array, epsilon: float | Array, intercept: bool) -> Array:
    """Return X, or a copy in which dependencies that hold up to round-off hold exactly."""
    relative, absolute, is_computed = infer_column_precision(X, epsilon)
    is_rounded = (relative > EPS) | (absolute > 0)
    if not is_rounded.any():
        return X
    (n, d), means = X.shape, X.mean(axis=0) if intercept else np.zeros(X.shape[1])
    squares = np.einsum("ij,ij->j", X, X)
    typical = np.where(is_rounded, relative, _EXACT_ERROR) * np.sqrt(squares)
    if absolute.any():
        typical += absolute * np.sqrt(np.count_nonzero(X, axis=0))
    typical[typical == 0] = 1
    # Centering or differencing in float32 leaves the error of an offset that is no longer visible.
    centered_norms = np.sqrt(np.maximum(squares - X.sum(axis=0) ** 2 / n, 0))
    errors = np.maximum(typical, _MAX_HIDDEN_OFFSET * np.minimum(relative, EPS_32) * centered_norms)
    scaled = X - means
    scaled /= errors
    # Independent errors of this size stay below the threshold in spectral norm.
    threshold = 1 + np.sqrt(d / n)
    if _has_full_rank(scaled[intercept:] if n - intercept < d else scaled.T, threshold):
        return X

    if n > d:
        scaled = np.asarray(np.linalg.qr(scaled, "r"))
    singular = np.concatenate([[np.inf], linalg.svdvals(scaled), [0]])
    rank = int(np.sum(singular > threshold)) - 1
    is_isolated = singular[rank] >= MIN_GAP * singular[rank + 1]
    if not is_isolated:  # as for eigenvalues, the maximum error needs a gap
        scaled *= errors / typical
        errors, rank = typical, int(np.sum(linalg.svdvals(scaled) > threshold))
    triangle, order = linalg.qr(scaled, mode="r", pivoting=True, overwrite_a=True)
    (dependent,) = np.nonzero(is_rounded[order] & (np.arange(d) >= rank))
    if rank == n - intercept or not dependent.size:
        return X
    weights = _regress_on_pivots(triangle[:rank, :rank], triangle[:rank, dependent])
    # Powers of a rounded x reproduce x closely, but were computed after x was rounded. Rounded
    # powers do too, with no gap in the singular values.
    (computed,) = np.nonzero(is_computed[order[:rank]] | ~is_isolated)
    is_valid = ~_uses_collinear_columns(triangle[:rank, computed], weights[computed])
    pivots, targets = order[:rank], order[dependent[is_valid]]
    weights = weights[:, is_valid] * errors[targets] / errors[pivots, None]
    restored = np.array(X, order="C")
    restored[:, targets] = (X[:, pivots] - means[pivots]) @ weights + means[targets]
    return restored


def _has_full_rank(rows: Array, threshold: float) -> bool:
    gram = rows @ rows.T
    return not gram.size or has_eigenvalues_above(gram, threshold**2 + 4 * EPS * gram.trace())


def _regress_on_pivots(pivots: Array, targets: Array) -> Array:
    """Return the weights of the pivot columns in each column of `targets`.

    Weights that round-off explains are exactly 0. Otherwise the minimum-norm solution would move
    the coefficient of an unrelated column of small scale onto the dependent columns.
    """
    inverse = linalg.inv(pivots)
    weights: Array = inverse @ targets
    errors = np.sqrt(1 + np.vecdot(weights.T, weights.T))
    is_used = np.abs(weights) > np.outer(np.linalg.norm(inverse, axis=1), errors)
    norms = np.linalg.norm(pivots, axis=0)
    patterns, groups = np.unique(is_used, axis=1, return_inverse=True)
    for group, support in enumerate(patterns.T):
        (members,) = np.nonzero(groups == group)
        basis = pivots[:, support] / norms[support]
        refitted = np.linalg.lstsq(basis, targets[:, members], rcond=EPS)[0]
        fits = np.linalg.norm(basis @ refitted - targets[:, members], axis=0) <= errors[members]
        weights[:, members[fits]] = 0
        weights[np.ix_(support, members[fits])] = refitted[:, fits] / norms[support, None]
    return weights


def _uses_collinear_columns(pivots: Array, weights: Array) -> Array:
    """Return whether the pivots that each column of `weights` uses are ill-conditioned."""
    patterns, groups = np.unique(weights != 0, axis=1, return_inverse=True)
    basis = pivots / np.linalg.norm(pivots, axis=0)
    conditions = [np.linalg.cond(basis[:, used]) if used.any() else 1 for used in patterns.T]
    return np.greater(conditions, _MAX_COMPUTED_CONDITION)[groups]
