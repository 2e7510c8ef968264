"""The last crossing of a target by a risk curve, which need not be monotone in n."""

from collections.abc import Callable

import numpy as np

from .._core.types import EPS, Array
from .._core.validation import MIN_RATIO

_SECTION_COUNT = 16  # evaluating this many points costs about as much as evaluating one
_INTERPOLATION_STEPS = 3  # after these, every step also subdivides the bracket
TARGET_RTOL = 16 * EPS  # a risk within this tolerance of the target counts as equal to it


def find_last_crossing(
    excess: Callable[[Array], Array], sizes: Array, targets: Array, risk_rtol: float = 1e-12
) -> Array:
    """Return, per target, the minimum integer n such that `excess(m)` ≤ target for all m ≥ n.

    `risk_rtol` bounds the relative error of `excess`, below which a local maximum is ignored.
    """
    thresholds = targets * (1 + TARGET_RTOL)
    sizes, risks = _refine_near_maxima(excess, sizes, thresholds.max(initial=0), risk_rtol)
    suffix_maximum = np.maximum.accumulate(risks[::-1])[::-1]
    ends = np.searchsorted(-suffix_maximum, -thresholds) + np.array([[0], [1]])
    bounds, values = np.concatenate([[0], sizes, [np.inf]]), np.concatenate([[np.inf], risks, [0]])
    high = close_brackets(lambda n, _: excess(n), bounds[ends], values[ends], thresholds)

    # A target equal to the limit is never reached, although round-off error lets a large n meet it.
    is_limit = (targets <= risks[-1] * (1 + TARGET_RTOL)) & (high > 1e6 * sizes[-1] * MIN_RATIO)
    return np.where(is_limit, np.inf, high)


def close_brackets(
    excess: Callable[[Array, Array], Array], bounds: Array, risks: Array, thresholds: Array
) -> Array:
    """Return the first integer in each bracket at which the risk is at most its threshold.

    `bounds` holds the rows `low`, which misses the threshold, and `high`, and `risks` their risks.
    Both are overwritten. `excess(n, index)` evaluates a row of sizes for each bracket in `index`.
    """
    step = 0
    while (active := np.flatnonzero(_is_bracket_open(*bounds))).size:
        (low, high), (low_risk, high_risk) = bounds[:, active], risks[:, active]
        # A risk is nearly linear in 1/n. Two adjacent integers can close the bracket at once.
        with np.errstate(all="ignore"):
            weight = (thresholds[active] - high_risk) / (low_risk - high_risk)
            guess = np.floor(1 / (weight / low + (1 - weight) / high))
        inner = np.fmin(np.fmax(guess, low + 1), high - 1)[:, None] + np.arange(2)
        if active.size <= 8 or step >= _INTERPOLATION_STEPS:
            sections = max(2, _SECTION_COUNT * 8 // max(active.size, 8))
            inner = np.hstack([inner, _subdivide_ranges(low, high, sections)])
        inner = np.sort(inner.clip(np.maximum(low, 1)[:, None], high[:, None]), axis=1)
        points = np.column_stack([low, inner, high])
        values = np.column_stack([low_risk, excess(inner, active), high_risk])
        exceeds = (values > thresholds[active, None]) | (points == low[:, None])
        last = points.shape[1] - 1 - (exceeds & (points < high[:, None]))[:, ::-1].argmax(axis=1)
        index = np.arange(active.size), last + np.array([[0], [1]])
        bounds[:, active], risks[:, active], step = points[index], values[index], step + 1
    return np.asarray(bounds[1])


def _is_bracket_open(low: Array, high: Array) -> Array:
    is_open: Array = np.isfinite(high) & (high > np.maximum(low + 1, low * (1 + 4 * EPS)))
    return is_open


def _refine_near_maxima(
    excess: Callable[[Array], Array], sizes: Array, max_threshold: float, rtol: float
) -> tuple[Array, Array]:
    """Return `sizes` and their risks, refined until each local maximum has integer resolution.

    Maxima before a size that misses every target are irrelevant, and are skipped.
    """
    risks = excess(sizes)
    while True:
        left, middle, right = risks[:-2], risks[1:-1], risks[2:]
        distinct = middle > np.minimum(left, right) * (1 + rtol)
        (peaks,) = np.nonzero((middle >= left) & (middle >= right) & distinct & (middle < np.inf))
        peaks = peaks[peaks >= np.flatnonzero(risks > max_threshold).max(initial=0)]
        cells = np.concatenate([peaks, peaks + 1])
        added = np.setdiff1d(
            _subdivide_ranges(sizes[cells], sizes[cells + 1], _SECTION_COUNT), sizes
        )
        if not added.size:
            return sizes, risks
        index = np.searchsorted(sizes, added)
        sizes, risks = np.insert(sizes, index, added), np.insert(risks, index, excess(added))


def _subdivide_ranges(low: Array, high: Array, sections: int) -> Array:
    """Return integers that divide each range evenly, on a log scale if high > 4·low."""
    low, high, fraction = low[:, None], high[:, None], np.arange(1, sections) / sections
    cuts = np.where(high > 4 * low, low * (high / low) ** fraction, low + (high - low) * fraction)
    integers: Array = np.floor(cuts)
    return integers
