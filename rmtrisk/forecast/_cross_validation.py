"""Cross-validation of a pilot: by leaving out one row, or one group of rows if it has groups."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._core.precision import EPS_32
from .._core.types import Array
from .._regression.dataset import Dataset
from .._regression.decomposition import Decomposition
from .._regression.folds import Folds
from .._regression.leave_one_out import LeaveOneOut
from .._regression.search import minimize_criterion
from .._regression.splits import make_group_splits

_MIN_PENALTY = 1e-9  # of the smallest eigenvalue; keeps 1 − leverage positive
# These keep I − H invertible on a fold that least squares interpolates:
_MIN_FOLD_PENALTY, _MIN_SHRINKAGE = 1e-4, 1e-12


class Criterion(NamedTuple):
    """The mean squared error over rows and targets, as a function of the penalties."""

    compute_errors: Callable[[Array], Array]
    alphas: Array  # the ascending penalties of the search, from 0
    alpha: float  # the minimizer, at least `min_alpha`
    error: float  # the minimum
    mean_error: float  # of predicting the mean
    min_alpha: float  # a positive penalty that is equivalent to 0


@dataclass(frozen=True, eq=False)
class CrossValidation:
    loo: LeaveOneOut
    criterion: Criterion
    residuals: Array  # held out, at the best penalty, as rows × targets
    complement: Array  # 1 − leverage at that penalty

    @classmethod
    def from_data(cls, data: Dataset) -> CrossValidation:
        loo = LeaveOneOut.from_data(data, intercept=True)
        if data.groups is None:
            criterion = _minimize_mean_error(loo.compute_errors, loo.svd)
            return cls(loo, criterion, *loo.compute_residuals(criterion.alpha))
        splits = make_group_splits(data.groups)
        folds, weights = Folds(data, loo.svd, splits, True), np.full(len(splits), 1 / len(data.Y))
        criterion = _minimize_mean_error(
            lambda alphas: folds.sum_squared_errors(alphas, weights), loo.svd
        )
        residuals = compute_held_out_residuals(loo, criterion.alpha, [test for _, test in splits])
        return cls(loo, criterion, residuals, loo.compute_residuals(criterion.alpha)[1])

    @cached_property
    def unit_residuals(self) -> Array:
        """The held-out residuals with mean square 1. A perfect fit has equal residuals."""
        if not (scale := np.abs(self.residuals).max()):
            return np.ones_like(self.residuals)
        residuals: Array = self.residuals / scale
        residuals /= np.sqrt(np.mean(residuals**2))
        return residuals

    @property
    def leverage_spread(self) -> float:
        """The coefficient of variation of 1 − leverage."""
        return float(self.complement.std() / self.complement.mean())


def _minimize_mean_error(compute_errors: Callable[[Array], Array], svd: Decomposition) -> Criterion:
    def compute_mean_errors(alphas: Array) -> Array:
        errors: Array = compute_errors(alphas).mean(axis=1)
        return errors

    alphas, errors = minimize_criterion(lambda a: compute_mean_errors(a)[:, None], svd.values)
    min_alpha = _MIN_PENALTY * float(svd.values.min()) if svd.values.size else 1.0
    alpha = max(float(alphas[errors.argmin()]), min_alpha)
    return Criterion(
        compute_mean_errors, alphas, alpha, float(errors.min()), float(errors[-1, 0]), min_alpha
    )


def compute_held_out_residuals(
    loo: LeaveOneOut, alpha: float, folds: list[Array], tolerance: float = 0.0
) -> Array:
    """Return each row's error when its fold is held out, for `folds` that partition the rows.

    These are (I − H)⁻¹ times the training residuals, for the fold's block of the hat matrix H.
    Single precision is used if its relative error is within `tolerance`.
    """
    svd = loo.svd
    alpha = max(alpha, _MIN_FOLD_PENALTY * svd.values.min(initial=np.inf))
    shrinkage = np.maximum(1 / (1 + svd.values / alpha), _MIN_SHRINKAGE)
    residuals: Array = loo.residuals + svd.left @ (shrinkage[:, None] * svd.projections)
    scales = np.sqrt(1 - shrinkage)
    dtype = np.float32 if tolerance * shrinkage.min(initial=1) > EPS_32 else np.float64
    for rows in folds:
        root: Array = np.empty((rows.size, scales.size + 1), dtype)
        root[:, 0] = len(residuals) ** -0.5
        np.multiply(svd.left[rows], scales, out=root[:, 1:])
        if rows.size <= root.shape[1]:
            residuals[rows] = _solve_complement(root, residuals[rows])
        else:
            residuals[rows] += root @ _solve_complement(root.T, root.T @ residuals[rows])
    return residuals


def _solve_complement(root: Array, rhs: Array) -> Array:
    """Return (I − root·rootᵀ)⁻¹·rhs, computed in the precision of `root`."""
    system, scale = root @ root.T, np.abs(rhs).max() or 1.0
    system.flat[:: len(system) + 1] -= 1
    factors = linalg.lu_factor(system.T, overwrite_a=True, check_finite=False)
    solution: Array = linalg.lu_solve(factors, (rhs / scale).astype(root.dtype)) * -scale
    return solution
