"""The part of a pilot's tuned error that the Gaussian model omits.

The model has the best penalty and even leverage. The cost of estimating the penalty and that of
uneven leverage both vanish with the excess error, so they must not count towards the floor.
"""

import numpy as np

from .._core.types import EPS
from ._cross_validation import CrossValidation

# In coefficients: the cost of the James–Stein estimator over the best linear shrinkage.
TUNING_COST = 2.0
_MAX_RESAMPLED_ROWS = 1000  # above this, the cost is too small a part of the error to estimate
_RESAMPLE_COUNT = 512


def estimate_tuning_cost(validation: CrossValidation, rng: np.random.Generator) -> float:
    """Return n times the log error that estimating the penalty adds, for independent rows.

    The Bayesian bootstrap selects a penalty under random row weights, and scores it under equal
    ones. It omits the pairwise dependence of leave-one-out errors, so its regret is 1 for Gaussian
    data and multiplies `TUNING_COST`. Outliers and distant local minima raise it.
    """
    criterion, n = validation.criterion, len(validation.residuals)
    if n > _MAX_RESAMPLED_ROWS:
        return TUNING_COST
    alphas = np.unique(np.maximum(criterion.alphas, criterion.min_alpha))
    residuals = (validation.loo.compute_residuals(alpha)[0] for alpha in alphas)
    losses = np.array([np.mean(errors**2, axis=1) for errors in residuals]) / criterion.mean_error
    losses = losses[:, np.argsort(losses.sum(axis=0))]  # independent of the order of the rows
    selected = np.argmin(rng.standard_exponential((_RESAMPLE_COUNT, n)) @ losses.T, axis=1)
    logs = np.log(losses.mean(axis=1) + EPS**2)
    return TUNING_COST * n * float(logs[selected].mean() - logs.min())


def estimate_leverage_cost(validation: CrossValidation) -> float:
    """Return the log of the factor by which uneven leverage raises the tuned error.

    With Q = I − H, noise of variance σ² gives row i the leave-one-out error σ²·(Q²)ᵢᵢ/Qᵢᵢ². Even
    leverage would give every row σ²·n·tr Q²/(tr Q)². The factor is their ratio, unless the errors
    themselves show a smaller one: a few rows can dominate it, and have small errors by chance.
    """
    loo, diagonal = validation.loo, validation.complement
    factors = loo.svd.compute_factors(np.array([validation.criterion.alpha]))[:, 0]
    squares = np.einsum("ij,ij,j->i", loo.svd.left, loo.svd.left, factors**2)
    squares += np.where(loo.is_interpolated, 0, loo.complement)
    expected = np.mean(squares / diagonal**2) / squares.mean()
    observed = 1 / np.mean((validation.unit_residuals * diagonal[:, None]) ** 2)
    return float(np.log(max(min(expected, observed) * diagonal.mean() ** 2, 1)))
