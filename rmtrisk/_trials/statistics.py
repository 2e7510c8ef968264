"""Standard errors and tail diagnostics. Trials lie along the first axis."""

import math

import numpy as np

from .._core.types import Array, ScalarOrArray

_MIN_TAIL_INDEX_TRIALS = 100  # tail index estimates from fewer trials are unreliable


def compute_standard_error(samples: Array) -> ScalarOrArray:
    """Return s/√N, or inf if there is only one trial or a trial is infinite."""
    scale, deviations = _normalize_deviations(samples)
    with np.errstate(all="ignore"):
        error = scale * np.sqrt((deviations**2).mean(axis=0) / (len(samples) - 1))
    result: ScalarOrArray = np.where(np.isnan(error), np.inf, error)[()]
    return result


def compute_skewness(samples: Array) -> float:
    deviations = _normalize_deviations(samples)[1]
    with np.errstate(all="ignore"):
        squares = deviations**2  # `**3` would call `pow`, which is far slower than a product
        skewness = (squares * deviations).mean(axis=0) / squares.mean(axis=0) ** 1.5
    return float(np.nan_to_num(skewness))


def is_heavy_tailed(samples: Array) -> np.bool_ | Array:
    """Return whether a few trials dominate the variance, or the variance appears infinite.

    The first is Lyapunov's ratio Σ|x|³/(Σx²)^(3/2), which bounds the error of the normal
    approximation: about 1.6/√N for normal trials, and never small without a variance. The second
    is a tail like x⁻² or heavier among the largest trials. Hill's estimator has less variance,
    but can misclassify an exponential tail as a power law; the moment estimator does not.
    """
    count, (scale, deviations) = len(samples), _normalize_deviations(samples)
    with np.errstate(all="ignore"):
        squares = deviations**2
        ratio = (squares * np.abs(deviations)).sum(axis=0) / squares.sum(axis=0) ** 1.5
        is_heavy = ratio > np.clip(3.2 / math.sqrt(count), 0.25, 0.7)
        if count >= _MIN_TAIL_INDEX_TRIALS:
            start = count - round(count ** (2 / 3) / 2.3) - 1
            largest = np.partition(np.abs(samples - np.median(samples, axis=0)), start, axis=0)[
                start:
            ]
            log_ratios = np.log(largest[1:] / largest[0])
            hill = log_ratios.mean(axis=0)
            moment = hill + 1 - 0.5 / (1 - hill**2 / (log_ratios**2).mean(axis=0))
            is_heavy |= (hill > 0.5) & (moment > 0.25)
        # Ignore variation at the level of round-off error.
        has_spread = scale > 1e-12 * np.abs(samples).max(axis=0)
    return np.asarray((is_heavy & has_spread) | np.isinf(samples).any(axis=0))[()]


def _normalize_deviations(samples: Array) -> tuple[Array, Array]:
    """Return the maximum absolute deviation from the mean, and the deviations divided by it."""
    with np.errstate(all="ignore"):
        deviations = samples - samples.mean(axis=0)
        scale = np.abs(deviations).max(axis=0)
        return scale, deviations / np.where(scale > 0, scale, 1)
