"""Evaluation of a forecast and of its posterior draws at any sample size."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .. import risk
from .._core.types import Array
from ..model import Model
from ..spectrum import Spectrum
from ._curves import LearningCurveGrid
from ._model_gap import TUNING_COST
from ._uncertainty import apply_shape_factors

_MAX_SAMPLES = 1e40  # replaces n = inf, which `risk` does not accept
_MIN_PENALTY = 1e-9  # of the smallest eigenvalue; keeps the error finite at n = d + 1


@dataclass(frozen=True, eq=False)
class Predictor:
    """The stored state of a `Forecast`, which docs/stored-data.md specifies."""

    model: Model
    n: int
    alpha: float | None
    design_effect: float
    variance: float | None  # of y; None in a forecast from format 1
    correction: float  # the error at the pilot's size, over that of `model`
    held_out: LearningCurveGrid | None  # replaces `model` below the pilot's size
    leverage_corrections: Array | None  # sample sizes, and factors of `held_out` there
    draws: LearningCurveGrid
    shape_factors: Array | float

    def compute_error(self, n: ArrayLike) -> Array:
        """Return the point forecast."""
        sizes = np.minimum(n, _MAX_SAMPLES)
        errors = np.empty(sizes.shape)
        inside = (sizes < self.n) & (self.held_out is not None)
        if self.held_out is not None and inside.any():
            errors[inside] = self._compute_held_out_error(self.held_out, sizes[inside])
        if not inside.all():
            theory = self._compute_model_error(sizes[~inside])
            errors[~inside] = theory * self._compute_correction(theory)
        return errors

    def compute_baseline(self, n: Array) -> Array:
        """Return the error of predicting the mean of n rows."""
        variance = np.nan if self.variance is None else self.variance
        return variance * (1 + 1 / self._compute_effective_size(n))

    def compute_quantiles(
        self,
        n: Array,
        probabilities: list[float],
        reference_size: float | None = None,
        level_exponent: float = 1.0,
    ) -> Array:
        """Return quantiles of the error, or of its ratio to the error at `reference_size`.

        `level_exponent` scales the uncertainty of the log error at the pilot's size.
        """
        distinct, inverse = np.unique(n.ravel(), return_inverse=True)
        sizes = np.append(distinct, self.n if reference_size is None else reference_size)
        errors = self.compute_error(sizes)
        if reference_size is None:
            scales = (
                errors[-1] * (self._pilot_draws * self.correction / errors[-1]) ** level_exponent
            )
        else:
            scales = 1 / self._compute_relative_draws(sizes[-1], errors[-1])
        result = np.empty((len(probabilities), distinct.size))
        for index, size in enumerate(distinct):
            draws = scales * self._compute_relative_draws(size, errors[index])
            result[:, index] = np.quantile(draws, probabilities)
        return result[:, inverse].reshape(len(probabilities), *n.shape)

    def compute_r2_bounds(self, n: Array, level: float) -> tuple[Array, Array]:
        """Return the endpoints of an interval for 1 − error/Var y."""
        # The estimates of the error and of Var y have correlation 1 − R², so they partly cancel.
        r2 = 1 - float(self.compute_error(self.n) / self.compute_baseline(np.asarray(self.n)))
        tail, exponent = (1 - level) / 2, np.sqrt(2 * min(abs(r2), 1))
        low, high = self.compute_quantiles(n, [tail, 1 - tail], None, exponent)
        if self.alpha is None:  # the best penalty is no worse than predicting the mean
            high = np.minimum(high, self.compute_baseline(n))
        error, variance = self.compute_error(n), self.compute_baseline(np.asarray(np.inf))
        return 1 - np.maximum(high, error) / variance, 1 - np.minimum(low, error) / variance

    def _compute_relative_draws(self, n: float, error: float) -> Array:
        """Return each draw's error at `n` over that at the pilot's size, given the forecast."""
        ratios = self._compute_draws(n) / self._pilot_draws
        if n < self.n and self.held_out is not None:
            ratios *= error / (self._pilot_model_error * self.correction) / np.median(ratios)
        elif n != self.n:
            ratios *= self._compute_draw_corrections(ratios) / self.correction
        return apply_shape_factors(ratios, self.shape_factors)

    def _compute_draw_corrections(self, ratios: Array) -> Array:
        floors = self.draws.residual_variance[:, 0] / self._pilot_draws
        return self._interpolate_correction((ratios - floors) / (1 - floors))

    def _compute_correction(self, theory: Array) -> Array:
        floor = self.model.noise_var
        return self._interpolate_correction((theory - floor) / (self._pilot_model_error - floor))

    def _interpolate_correction(self, excess_fraction: Array) -> Array:
        """Return a factor that falls from `correction` to 1 as the excess error falls to 0."""
        factor: Array = self.correction ** np.clip(excess_fraction, 0, 1)
        return factor

    def _compute_model_error(self, n: Array) -> Array:
        sizes = self._compute_effective_size(n)
        if self._penalty is None:
            result = risk.optimal(self.model, n=sizes - 1)
        else:
            result = risk.ridge(self.model, alpha=self._penalty, n=sizes - 1)
        error: Array = result.test * (1 + 1 / sizes)
        return error

    def _compute_held_out_error(self, curve: LearningCurveGrid, n: Array) -> Array:
        distinct, inverse = np.unique(n, return_inverse=True)
        sizes = self._compute_effective_size(distinct)

        def evaluate_curve(sizes: Array) -> Array:
            return np.concatenate([curve.compute_error(size, self._penalty) for size in sizes])

        errors = evaluate_curve(sizes)
        if self.leverage_corrections is not None:
            knots, factors = self.leverage_corrections
            # Interpolating in the tuned error itself keeps it monotonic.
            x, nodes = (-np.log(errors), -np.log(evaluate_curve(knots)))
            if self.alpha is not None:
                x, nodes = np.log(sizes), np.log(knots)
            errors *= np.exp(np.interp(x, nodes, np.log(factors)))
        if self.alpha is None:
            pilot_size = self._compute_effective_size(self.n)
            errors *= (1 + TUNING_COST / sizes) / (1 + TUNING_COST / pilot_size)
            errors = np.minimum(errors, self.compute_baseline(distinct))
        return errors[inverse]

    def _compute_draws(self, n: float) -> Array:
        return self.draws.compute_error(self._compute_effective_size(n), self._penalty)

    def _compute_effective_size[T: (float, Array)](self, n: T) -> T:
        size: T = 1 + (n - 1) / self.design_effect
        return size

    @cached_property
    def _penalty(self) -> float | None:
        """`alpha` for the effective rows."""
        if self.alpha is None:
            return None
        values = cast(Spectrum, self.model.cov).values
        return max(self.alpha / self.design_effect, _MIN_PENALTY * float(values[values > 0].min()))

    @cached_property
    def _pilot_model_error(self) -> float:
        return float(self._compute_model_error(np.asarray(self.n)))

    @cached_property
    def _pilot_draws(self) -> Array:
        return self._compute_draws(self.n)
