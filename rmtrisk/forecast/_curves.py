"""The learning curves of ridge for many problems that share one spectrum."""

from dataclasses import dataclass

import numpy as np

from .._core.types import Array
from .._theory.ridge_formula import compute_error_inflation

_MARGIN = 8.0  # of the grid in log κ, past each end of the spectrum
# In log κ. A fixed penalty has κ ≈ α/n, which can be far below the margin.
_LOWER_TAIL = np.arange(-36, -_MARGIN, 0.5)


@dataclass(frozen=True, eq=False)
class LearningCurveGrid:
    """The asymptotic test error on an ascending grid of effective penalties κ.

    With m samples, κ belongs to the penalty α = κ·(m − df₁), and the error is explicit in it.
    `risk` solves one problem to full precision; a posterior needs thousands at low precision.
    """

    kappa: Array | None  # needed only for a fixed penalty
    df1: Array
    df2: Array
    residual_variance: Array  # σ² + Σ t·b·κ²/(t + κ)², as problems × κ

    def compute_error(self, n: float, alpha: float | None = None) -> Array:
        """Return each problem's error at the penalty `alpha`, or else its minimum error.

        The intercept uses one row and adds 1/n.
        """
        residual, df2 = self.residual_variance, self.df2
        if alpha is None or self.kappa is None:
            first = np.count_nonzero(self.df1 >= n - 1)
            residual, df2 = residual[:, first:], df2[first:]
        else:
            start = int(self.kappa[0] == 0)
            sizes = self.df1[start:] + alpha / self.kappa[start:]  # descending
            position = np.interp(1 - n, -sizes, np.arange(start, df2.size))
            weights = np.maximum(1 - np.abs(np.arange(df2.size) - position), 0)[:, None]
            residual, df2 = residual @ weights, df2 @ weights
        error: Array = (residual * compute_error_inflation(df2, n - 1)).min(axis=1)
        return error * (1 + 1 / n)

    def find_best_index(self, n: float) -> int:
        """Return the index of the κ that minimizes the first problem's error."""
        first = np.count_nonzero(self.df1 >= n - 1)
        inflation = compute_error_inflation(self.df2[first:], n - 1)
        return int(first + np.argmin(self.residual_variance[0, first:] * inflation))


class SpectrumGrid:
    """The sums over a spectrum that the learning curves of all its problems share."""

    def __init__(
        self, values: Array, counts: Array, step: float, is_penalty_fixed: bool = False
    ) -> None:
        logs = np.arange(-_MARGIN, np.log(values[-1] / values[0]) + _MARGIN, step)
        if is_penalty_fixed:
            logs = np.append(_LOWER_TAIL, logs)
        kappa = values[0] * np.exp(np.concatenate([[-np.inf], logs, [logs[-1] + 30]]))
        t = values[:, None]
        factors = t / (t + kappa)
        self._sums = kappa, counts @ factors, counts @ factors**2
        self._residual_signal = counts[:, None] * t * (kappa / (t + kappa)) ** 2

    def build_curves(self, noise: Array, prior: Array) -> LearningCurveGrid:
        """Return the curves for noise variances σ², and prior variances b as problems × t."""
        return LearningCurveGrid(*self._sums, noise[:, None] + prior @ self._residual_signal)
