"""Sample X, β and ε explicitly and fit, for any model and design."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from .._core.types import Array
from .._numerics.positive_definite import factorize_cholesky
from .._theory.conditional_risk import Filter, decompose_design
from .._theory.eigenbasis import Eigenbasis, apply_matrix
from ._dense import DenseSampler
from ._randomized import RandomizedSampler
from ._sample_filter import ProjectedData, compute_filter_errors, compute_ridge_filter

_MAX_GRAM_CONDITION = 1e9  # below it, the Gram matrix gives every eigenvalue to six digits


def estimate_dense_seconds(n: float, d: float) -> float:
    """Estimate the time of one trial: overhead, sampling, the Gram matrix and its eigenvectors."""
    size = min(n, d)
    return 2e-4 + size * d * (2e-8 + 5e-11 * size) + size**2 * (7e-8 + 9e-11 * size)


@dataclass(frozen=True)
class DenseFitSampler:
    basis: Eigenbasis  # with every count 1, and with the null space of Σ
    designs: DenseSampler
    is_fixed: bool
    n: int
    spectral_filter: Filter

    @property
    def trial_seconds(self) -> float:
        return estimate_dense_seconds(self.n, self.designs.d)

    def sample_errors(self, rng: np.random.Generator) -> Array:
        """Return the excess risk and the training error of one fit, with shape (2, points)."""
        basis, mask = self.basis, self.designs.nonzero_mask
        (X,) = self.designs.sample_designs(self.n, 1, rng)
        coef = sample_coef(basis, self.is_fixed, rng)
        noise = np.sqrt(basis.noise_var) * rng.standard_normal(len(X))
        # If X is a triangular factor, the other rows are zero, and their y is noise.
        omitted_noise = 2 * basis.noise_var * rng.standard_gamma((self.n - len(X)) / 2)

        if (alpha := self._get_single_penalty()) is not None and (
            solution := _solve_ridge(X, coef[mask], noise, alpha)
        ):
            coef_error, residual = -coef, solution[1]
            coef_error[mask] = solution[0]
            excess = np.vdot(coef_error, apply_matrix(basis.test, coef_error[:, None]))
            return np.array([[max(excess, 0)], [(residual @ residual + omitted_noise) / self.n]])

        singular_values, V, response, residual = _project_data(X, coef[mask], noise)
        right = np.zeros((singular_values.size, mask.size))
        right[:, mask] = V.T
        data = ProjectedData(
            singular_values, response, float(residual @ residual) + omitted_noise, (right,)
        )
        return compute_filter_errors(data, self.n, coef, basis.test, self.spectral_filter)

    def _get_single_penalty(self) -> float | None:
        """Return α if the estimator is ridge at one finite α ≥ 0, which needs no decomposition."""
        compute_filter, parameters, size = self.spectral_filter
        if compute_filter is not compute_ridge_filter or size > 1:
            return None
        alpha = self.n * float(parameters["lam"][0])
        return alpha if 0 <= alpha < np.inf else None


@dataclass(frozen=True)
class RandomizedFitSampler:
    designs: RandomizedSampler
    is_fixed: bool
    n: int
    parameters: Mapping[str, Array]

    @property
    def trial_seconds(self) -> float:
        # An underestimate, since the estimator's own work is unknown.
        return 5e-3 + estimate_dense_seconds(self.n, self.designs.basis.values.size)

    def sample_errors(self, rng: np.random.Generator) -> Array:
        """Return the excess risk and the training error of one fit, with shape (2, points)."""
        basis, X = self.designs.basis, self.designs.sample_rows(self.n, rng)
        coef = sample_coef(basis, self.is_fixed, rng)[:, None]
        y = X @ coef + np.sqrt(basis.noise_var) * rng.standard_normal((self.n, 1))
        # With all noise in y, the bias is the excess risk.
        return self.designs.compute_errors(X, y, coef, 0.0, self.parameters, rng)[::2]


def sample_coef(basis: Eigenbasis, is_fixed: bool, rng: np.random.Generator) -> Array:
    """Return a fixed β, or sample β ~ N(0, B). It has one entry per value of `basis`."""
    if basis.factor is None:
        return np.sqrt(basis.signal) * rng.standard_normal(basis.values.size)
    weights = np.ones(1) if is_fixed else rng.standard_normal(basis.factor.shape[1:2])
    coef: Array = basis.factor @ weights
    return coef


def _solve_ridge(X: Array, coef: Array, noise: Array, alpha: float) -> tuple[Array, Array] | None:
    """Return β̂ − β and y − Xβ̂ for y = Xβ + ε, or None if the system is ill conditioned."""
    is_wide = X.shape[0] < X.shape[1]
    gram = X @ X.T if is_wide else X.T @ X
    gram.flat[:: len(gram) + 1] += alpha
    if (triangle := factorize_cholesky(gram, _MAX_GRAM_CONDITION)) is None:
        return None
    if not is_wide:
        coef_error = lapack.dpotrs(triangle, noise @ X - alpha * coef)[0]
        return coef_error, noise - X @ coef_error
    dual = lapack.dpotrs(triangle, X @ coef + noise)[0]
    return dual @ X - coef, alpha * dual


def _project_data(X: Array, coef: Array, noise: Array) -> tuple[Array, Array, Array, Array]:
    """Return s, V, Uᵀy and y − UUᵀy, for X = U·diag(s)·Vᵀ and y = Xβ + ε."""
    is_wide = X.shape[0] < X.shape[1]
    values, V = np.linalg.eigh(X @ X.T if is_wide else X.T @ X)
    if values[0] * _MAX_GRAM_CONDITION > values[-1]:
        V = X.T @ (V / np.sqrt(values)) if is_wide else V
    else:
        values, V = decompose_design(X)
    order = np.argsort(-values)[: np.count_nonzero(values)]
    singular_values, V = np.sqrt(values[order]), V[:, order]
    # Xβ is in the range of U, so only ε is projected, and a strong signal causes no cancellation.
    projected_noise = noise @ X @ V / singular_values
    residual = noise - X @ (V @ (projected_noise / singular_values))
    return singular_values, V, singular_values * (coef @ V) + projected_noise, residual
