"""The held-out curve for uneven leverage, where each row needs its own γ.

With Q = (K + α + diag γ)⁻¹ and π = n/N, the γ solve γᵢ·Qᵢᵢ = 1 − π. The held-out errors then solve

    Eⱼ = ((Qy)ⱼ/Qⱼⱼ)² + (1 − π)/π · Σᵢ≠ⱼ (Qⱼᵢ/Qⱼⱼ)²·Eᵢ.

This costs several factorizations per size, so it corrects `_held_out` at a few sizes.
In a large pilot, exact K-fold errors do that instead: they cost less, and their variance is small.
"""

import numpy as np
from scipy.linalg import lapack

from .._core.types import Array
from .._regression.decomposition import Decomposition
from ._cross_validation import CrossValidation, compute_held_out_residuals
from ._curves import LearningCurveGrid

_MAX_ROWS = 1000  # for one γ per row
_MIN_LEVERAGE_CV = 0.15  # of 1 − leverage; below this the two formulas agree
_FRACTIONS = 1 / 8, 1 / 4, 1 / 2, 4 / 5  # of the pilot's size
_LARGE_PILOT_FRACTIONS = 1 / 2, 4 / 5  # 2 and 5 folds
_MIN_HELD_OUT_ROWS = 2 * _MAX_ROWS  # over all partitions; this sets the variance of a K-fold error
_KFOLD_TOLERANCE = 1e-3  # relative; the sampling error of a K-fold error is about 2e-2
_PENALTY_FACTORS = 1, 1 / 8  # one γ overestimates the best penalty
_STEP_COUNT, _DAMPING = 4, 0.3


def compute_leverage_corrections(
    validation: CrossValidation,
    Y: Array,
    curve: LearningCurveGrid,
    alpha: float | None,
    rng: np.random.Generator,
) -> Array | None:
    """Return rows of sample sizes and of the factors by which `curve` is corrected there."""
    count, criterion = len(Y), validation.criterion
    penalty = criterion.alpha if alpha is None else max(alpha, criterion.min_alpha)
    complement = validation.loo.compute_residuals(penalty)[1]
    if curve.kappa is None or complement.std() < _MIN_LEVERAGE_CV * complement.mean():
        return None
    is_large = count > _MAX_ROWS
    start, fractions = (count / 8, _LARGE_PILOT_FRACTIONS) if is_large else (2, _FRACTIONS)
    sizes = np.array([start, *(count * f for f in fractions if count * f > 2), count])
    factors, errors = np.ones(sizes.size), np.empty(sizes.size)
    errors[-1] = curve.compute_error(count, alpha)[0]
    for index in range(sizes.size - 2, 0, -1):
        n = sizes[index]
        (uniform,) = curve.compute_error(n, alpha)
        if alpha is None:
            best = curve.find_best_index(n)
            kappa = curve.kappa[best]
            penalties = kappa * (n - 1 - curve.df1[best]) * np.array(_PENALTY_FACTORS)
        else:
            kappa = np.interp(1 - n, -curve.df1 - alpha / curve.kappa, curve.kappa)
            penalties = np.array([penalty])
        error = min(
            _compute_kfold_error(validation, round(count / (count - n)), value, rng)
            if is_large
            else _compute_per_row_error(validation.loo.svd, Y, n, value, kappa * (count - n))
            for value in penalties
        )
        if alpha is None:  # a tuned error does not increase with n
            error = errors[index] = min(max(error, errors[index + 1]), uniform)
        factors[index] = error / uniform if error < np.inf else 1
    return np.array([sizes, factors])


def _compute_kfold_error(
    validation: CrossValidation, fold_count: int, alpha: float, rng: np.random.Generator
) -> float:
    count = len(validation.residuals)
    partitions = (
        np.array_split(rng.permutation(count), fold_count)
        for _ in range(0, _MIN_HELD_OUT_ROWS, count)
    )
    errors = [
        compute_held_out_residuals(validation.loo, alpha, folds, _KFOLD_TOLERANCE)
        for folds in partitions
    ]
    return float(np.mean(np.square(errors)))


def _compute_per_row_error(
    svd: Decomposition, Y: Array, n: float, alpha: float, gamma: float
) -> float:
    """Return the mean of E from the initial `gamma`, or inf if there is no positive solution."""
    count = len(Y)
    odds, gammas = (count - n) / n, np.full(count, gamma)
    basis, precision = np.c_[np.ones(count), svd.left], np.diag(np.r_[0, 1 / svd.values])
    for step in range(_STEP_COUNT + 1):
        # By the Woodbury identity, Q = W − BᵀB.
        weights = 1 / (alpha + gammas)
        weighted = basis.T * weights
        lower, info = lapack.dpotrf(weighted @ basis + precision, lower=True)
        if info:
            return np.inf
        factor = lapack.dtrtrs(lower, weighted, lower=True)[0]
        diagonal = weights - np.einsum("ij,ij->j", factor, factor)
        if diagonal.min() <= 0:
            return np.inf
        if step < _STEP_COUNT:
            updated = odds * np.maximum(1 / diagonal - gammas, alpha)
            gammas = gammas**_DAMPING * updated ** (1 - _DAMPING)
    operator = (np.diag(weights) - factor.T @ factor) / diagonal[:, None]
    squares = np.mean((operator @ (Y - svd.y_mean)) ** 2, axis=1)
    errors = np.linalg.solve((1 + odds) * np.eye(count) - odds * operator**2, squares)
    return float(errors.mean()) if errors.min() >= 0 else np.inf
