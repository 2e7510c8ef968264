"""The learning curve below the pilot's size N: a fit to n of its rows, scored on the others.

For the eigenvalues p of (K + α)(K + α + γ)⁻¹, with γ such that Σ p = n,

    held-out error(n, α) = LOO(α + γ) · n·(N − n)/(N·(n − Σ p²)).

With λ = α + γ and the eigenvalues q of λ·(K + λ)⁻¹, this has the form of `LearningCurveGrid`:

    κ = λ/Σ q,     df₁ = N − 1 − Σ q,     df₂ = N − 1 − (Σ q)²/Σ q².

The sums omit the intercept, which has q = 0.
"""

import numpy as np
from scipy.interpolate import CubicSpline

from .._core.types import EPS, Array
from ._cross_validation import Criterion
from ._curves import LearningCurveGrid

_LOG_STEP, _LOG_MARGIN = 0.15, 6.0  # of the grid in log λ; the margin is past the spectrum
_STRIDE = 4  # grid points per evaluation of the criterion
_MAX_FOURTH_DIFFERENCE = 0.05  # of the log error; the spline is then accurate to about 1e-3
_TAIL_OFFSETS = np.cumsum(_LOG_STEP * 1.5 ** np.arange(1, 11))  # beyond the margin


def build_held_out_curve(
    criterion: Criterion, values: Array, n: float, design_effect: float, alpha: float | None
) -> LearningCurveGrid:
    """Return the curve of a pilot with the Gram eigenvalues `values` and `n` effective rows."""
    low, high = np.log(values.min()) - _LOG_MARGIN, np.log(values.max()) + _LOG_MARGIN
    core = np.arange(high, low - _STRIDE * _LOG_STEP, -_LOG_STEP)
    tails = np.append(core[-1] - _TAIL_OFFSETS, high + _TAIL_OFFSETS)
    penalty = criterion.alpha if alpha is None else max(alpha, criterion.min_alpha)
    exact = np.append(np.exp(tails), penalty)
    errors = np.append(criterion.compute_errors(exact), _interpolate_errors(criterion, core))
    penalties, order = np.unique(np.append(exact, np.exp(core)), return_index=True)
    # No penalty may improve on the pilot's error, or the curve would increase at the pilot's size.
    errors = np.maximum(errors[order], max(criterion.error, EPS**2 * criterion.mean_error))

    retained = np.sort(values)[::-1][: int(n - 1), None]
    shrinkage, nullity = penalties / (retained + penalties), n - 1 - retained.size
    first, second = shrinkage.sum(axis=0) + nullity, (shrinkage**2).sum(axis=0) + nullity
    n_minus_df2 = first**2 / second
    residual = errors * n_minus_df2 / (n - 1) / (1 + 1 / n)
    kappa = penalties / design_effect / first
    return LearningCurveGrid(kappa, n - 1 - first, n - 1 - n_minus_df2, residual[None])


def _interpolate_errors(criterion: Criterion, logs: Array) -> Array:
    """Return the criterion on a descending uniform grid in log λ, from few evaluations.

    If one row dominates the error, its residual can change sign. The log error then has a narrow
    minimum that a spline cannot resolve, so the points near it are evaluated exactly.
    """
    nodes = logs[::_STRIDE][::-1]
    samples = np.log(criterion.compute_errors(np.exp(nodes)) + EPS**2 * criterion.mean_error)
    errors: Array = np.exp(CubicSpline(nodes, samples)(logs))
    is_unresolved = np.abs(np.diff(samples, 4)) > _MAX_FOURTH_DIFFERENCE
    # The spline's error spreads to the adjacent nodes.
    if (mask := np.interp(logs, nodes[1:-1], np.convolve(is_unresolved, np.ones(3))) > 0).any():
        errors[mask] = criterion.compute_errors(np.exp(logs[mask]))
    return errors
