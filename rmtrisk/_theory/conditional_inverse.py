"""The risk given X at one penalty α ≥ 0. An inverse costs a fraction of a decomposition.

With K the inverse of the smaller of XᵀX + α and XXᵀ + α, the fit is β̂ = Hy for H = KXᵀ or XᵀK. Then

    variance = σ²·tr(HᵀAH)
    bias     = tr(MᵀAMB) for M = I − HX, which is αK if X is tall
    n·train  = α²·tr(HᵀBH) + σ²·(α²·tr K² + n − the order of K)

The first axis of each array indexes the designs.
"""

import numpy as np

from .._core.types import EPS, Array
from .._numerics.positive_definite import factorize_cholesky, invert_from_cholesky
from .eigenbasis import Eigenbasis, apply_matrix

_MIN_CHOLESKY_ORDER = 32  # below it, one batched LU call beats a loop over the designs

type _Terms = tuple[Array, Array, Array]  # the bias, tr(HᵀAH) and α²·tr(HᵀBH)


def compute_risk_by_inverse(
    X: Array, n: float, basis: Eigenbasis, alpha: Array
) -> tuple[Array, Array]:
    """Return the components, shape (3, designs, penalties), and a relative error per design."""
    gram = X.mT @ X if X.shape[1] >= X.shape[2] else X @ X.mT
    per_penalty = [_compute_risk_at_penalty(X, gram, n, basis, penalty) for penalty in alpha]
    result: Array = np.array(per_penalty).transpose(1, 2, 0)
    return result[:3], np.where(np.isfinite(result).all(axis=(0, 2)), result[3].max(axis=1), np.inf)


def _compute_risk_at_penalty(
    X: Array, gram: Array, n: float, basis: Eigenbasis, alpha: float
) -> tuple[Array, ...]:
    size, d = gram.shape[1], X.shape[2]
    shifted = gram + alpha * np.eye(size)
    # With a unit diagonal, the condition number does not depend on the scales of X's columns.
    root = np.sqrt(size * shifted.diagonal(axis1=1, axis2=2))
    scale = root[:, :, None] * root[:, None]
    inverse = _invert_matrices(shifted / scale)
    # At least EPS times the condition number.
    error = 4 * EPS * np.sqrt(_sum_products(inverse, inverse))
    inverse /= scale
    compute_terms = _compute_tall_terms if size == d else _compute_wide_terms
    bias, gain, train_bias = compute_terms(X, inverse, basis, alpha)
    if size < d and (null_bias := _compute_null_bias(basis, d)):
        cancellation = np.maximum(null_bias / np.abs(bias), 1)
        if basis.factor is None:
            error *= cancellation
        else:  # refinement leaves only the round-off error of XᵀW, and the bias is a square
            error = np.maximum(error, np.sqrt(error * EPS * cancellation))
    shrinkage = alpha * inverse
    train = train_bias + basis.noise_var * (_sum_products(shrinkage, shrinkage) + (n - size))
    return bias, basis.noise_var * gain, train / n, error


def _invert_matrices(matrices: Array) -> Array:
    """Invert positive definite `matrices`, which may be overwritten, or raise `LinAlgError`."""
    if matrices.shape[1] < _MIN_CHOLESKY_ORDER:
        return np.linalg.inv(matrices)
    for matrix in matrices:
        if (triangle := factorize_cholesky(matrix)) is None:
            raise np.linalg.LinAlgError("the shifted Gram matrix is not positive definite")
        matrix[:] = invert_from_cholesky(triangle)
    return matrices


def _compute_null_bias(basis: Eigenbasis, d: int) -> float:
    """Return tr(AB), the bias of β̂ = 0."""
    if basis.factor is None:
        return float(np.broadcast_to(basis.test_diagonal * basis.signal, d).sum())
    return float(np.vdot(basis.factor, apply_matrix(basis.test, basis.factor)))


def _compute_tall_terms(X: Array, inverse: Array, basis: Eigenbasis, alpha: float) -> _Terms:
    hat, shrinkage = inverse @ X.mT, alpha * inverse
    if basis.factor is None:
        bias = _sum_products(apply_matrix(basis.test, shrinkage), shrinkage * basis.signal)
        train_bias = _sum_products(alpha * hat, apply_matrix(alpha * basis.signal, hat))
    else:
        coef_error, residual = shrinkage @ basis.factor, alpha * (hat.mT @ basis.factor)
        bias = _sum_products(coef_error, apply_matrix(basis.test, coef_error))
        train_bias = _sum_products(residual, residual)
    return bias, _sum_products(hat, apply_matrix(basis.test, hat)), train_bias


def _compute_wide_terms(X: Array, inverse: Array, basis: Eigenbasis, alpha: float) -> _Terms:
    """Work with Hᵀ = KX, which has the memory layout of X, and form it only if it is needed."""
    test, signal, gain = basis.test, basis.signal, np.zeros(len(X))
    if basis.noise_var or basis.factor is None:
        hat = inverse @ X
        # A dense A is applied to Hᵀ, and a diagonal one to the sums over the rows of Hᵀ.
        test_hat, weights = (hat @ test, np.ones(())) if test.ndim == 2 else (hat, test)
        gain = _sum_products(test_hat, hat, weights)
    if basis.factor is not None:
        dual = inverse @ (X @ basis.factor)
        coef_error = basis.factor - X.mT @ dual
        correction = inverse @ (X @ coef_error - alpha * dual)  # iterative refinement
        coef_error -= X.mT @ correction
        residual = alpha * (dual + correction)
        bias = _sum_products(coef_error, apply_matrix(test, coef_error))
        return bias, gain, _sum_products(residual, residual)
    cross = _sum_products(test_hat, X, weights * signal)
    if signal.ndim:
        quadratic = _sum_products((test_hat * weights) @ hat.mT, (X * signal) @ X.mT)
    else:  # K·XXᵀ·K = K − αK²
        quadratic = cross - alpha * signal * gain
    hat *= alpha
    bias = _compute_null_bias(basis, X.shape[2]) + quadratic - 2 * cross
    return bias, gain, _sum_products(hat, hat, signal)


def _sum_products(first: Array, second: Array, weights: Array | None = None) -> Array:
    """Return tr(firstᵀ·second) for each design, with the columns weighted by `weights`."""
    if weights is None:
        return np.asarray(np.einsum("tij,tij->t", first, second))
    return np.asarray((np.einsum("tij,tij->tj", first, second) * weights).sum(axis=1))
