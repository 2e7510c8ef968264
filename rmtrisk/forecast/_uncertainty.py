"""Uncertainty that the Gaussian posterior omits. It widens the intervals about their medians."""

import numpy as np
from scipy.special import ndtri, stdtrit

from .._core.types import Array
from ._cross_validation import CrossValidation
from ._pilot import Pilot
from ._posterior import DRAW_COUNT

# Chosen for coverage on the development data sets of the validation study:
_UPPER_TAIL_FACTOR = 4.0  # on the excess kurtosis, which a sample tends to underestimate
_LEVERAGE_FACTOR = 0.3  # relative error per unit of the coefficient of variation of 1 − leverage
# Of the factor by which the theory misses a small change in the error: for Gaussian data; at most.
_SHAPE_LOG_STD, _MAX_SHAPE_LOG_STD = 0.3, 0.6
_SHAPE_SATURATION = 0.25  # a larger change in the log error is missed by no more than this one


def sample_level_factors(
    validation: CrossValidation, groups: Array | None, pilot: Pilot, rng: np.random.Generator
) -> Array:
    """Return draws of the true error at the pilot's size over its cross-validated estimate."""
    deviations = np.mean(validation.unit_residuals**2, axis=1) - 1
    sums = deviations if groups is None else np.bincount(groups, deviations)
    gaussian = 2 / ((pilot.m + 1) * pilot.target_count)
    excess = max(sums @ sums / deviations.size**2 - gaussian, 0)
    leverage = (_LEVERAGE_FACTOR * validation.leverage_spread) ** 2
    scores = stdtrit(sums.size - 1, _sample_stratified_uniform(rng))
    # A pilot that lacks the rare large errors underestimates the error and its own variance.
    variances = gaussian + leverage + excess * np.where(scores > 0, _UPPER_TAIL_FACTOR, 1)
    factors: Array = np.exp(scores * np.sqrt(variances))
    return factors


def sample_shape_factors(
    validation: CrossValidation, pilot: Pilot, rng: np.random.Generator
) -> Array:
    """Return draws of the true change in the log error over the theory's, for small changes.

    The theory is Gaussian, so heavy-tailed residuals and uneven leverage make it less certain. So
    does the extrapolated spectrum of a kernel.
    """
    relative_kurtosis = np.mean(validation.unit_residuals**4) / 3
    log_std = np.hypot(_SHAPE_LOG_STD * np.sqrt(relative_kurtosis), validation.leverage_spread)
    log_std = _MAX_SHAPE_LOG_STD if pilot.is_kernel else min(log_std, _MAX_SHAPE_LOG_STD)
    factors: Array = np.exp(log_std * ndtri(_sample_stratified_uniform(rng)))
    return factors


def apply_shape_factors(ratios: Array, factors: Array | float) -> Array:
    """Return each draw's relative error after scaling its logarithm, monotonically."""
    change = _SHAPE_SATURATION * np.tanh(np.log(ratios) / _SHAPE_SATURATION)
    scaled: Array = ratios * np.exp((factors - 1) * change)
    return scaled


def _sample_stratified_uniform(rng: np.random.Generator) -> Array:
    return (rng.permutation(DRAW_COUNT) + 0.5) / DRAW_COUNT
