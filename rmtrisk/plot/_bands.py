"""Bands that hold the risk of one fit with a given probability."""

from collections.abc import Sequence
from weakref import WeakSet

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import Collection
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from .._core.result import INTERVAL_QUANTITIES, Risk, convert_excess_interval
from .._core.types import Array
from .._core.validation import check_probability, check_scalar
from ..estimators import RidgeEstimator
from ..risk import compute_distribution
from . import _curves, _style

_OPACITY = 0.15
_MAX_EXTENSION = 2  # of the y axis, by bands
_BANDS: WeakSet[Collection] = WeakSet()

type Band = dict[str, Array]  # for each quantity, the lower and upper ends along axis 0


def compute_bands(
    results: Sequence[Risk | Sequence[Risk]], confidence: ArrayLike, quantities: list[str]
) -> list[Band | None]:
    """Return the band of each result or sweep, or None if it has no distribution."""
    confidence = check_scalar(check_probability(confidence, "interval"), "interval")
    if not set(INTERVAL_QUANTITIES).intersection(quantities):
        raise ValueError(
            f"interval requires the quantity 'test', 'excess' or 'r2', got {quantities}"
        )
    bands = [_compute_band(result, confidence) for result in results]
    if all(band is None for band in bands):
        raise ValueError(
            "interval requires a result of a ridge estimator from risk or exact, for a model with "
            "d; a pickled or copied result does not keep its model"
        )
    return bands


def _compute_band(result: Risk | Sequence[Risk], confidence: float) -> Band | None:
    if not isinstance(result, Risk):
        parts = [band for item in result if (band := _compute_band(item, confidence))]
        if len(parts) < len(result):
            return None
        return {name: np.stack([part[name] for part in parts], axis=1) for name in parts[0]}
    if result._problem is None or result.n is None or result.engine not in ("limit", "exact"):
        return None
    model, estimator = result._problem
    if not isinstance(estimator, RidgeEstimator):
        return None
    distribution = compute_distribution(model, estimator, n=result.n, allow_nan=True)
    ends = np.array(distribution.interval(confidence))
    return convert_excess_interval(ends, model.noise_var, model.response_var)


def _draw_band(
    ax: Axes,
    result: Risk,
    band: Band,
    x: str,
    quantities: list[str],
    lines: list[Line2D],
    shaded: set[str | None],
) -> None:
    """Shade `band` in the colors of `lines`, the curves of `result`. NaN leaves a gap."""
    series = [indices for _, indices in _curves.iterate_series(result, x, None)]
    names = _style.get_series(ax)
    is_family = names[lines[0]].name is None
    for number, line in enumerate(lines):
        row, column = divmod(number, len(quantities))
        column, row = divmod(number, len(series)) if is_family else (column, row)
        name = names[line].name
        if quantities[column] not in band or name in shaded:
            continue
        shaded.update([] if is_family else [name])
        low, high = band[quantities[column]].reshape(2, -1)[:, series[row]]
        is_horizontal = _curves.is_baseline(result, x)
        positions = (
            line.get_xdata() if is_horizontal else _curves.get_values(result, x, series[row])
        )
        if np.size(positions) == 1:
            _BANDS.add(
                ax.vlines(positions, low, high, line.get_color(), linewidth=6, alpha=2 * _OPACITY)
            )
        else:
            _BANDS.add(
                ax.fill_between(positions, low, high, color=line.get_color(), alpha=_OPACITY, lw=0)
            )


def draw_bands(
    ax: Axes,
    bands: dict[Risk, Band | None],
    lines: dict[Risk, list[Line2D]],
    x: str,
    quantities: list[str],
    confidence: float,
) -> None:
    """Draw the bands and their legend entry. Engines share the band of a curve."""
    shaded: set[str | None] = set()
    for result, band in bands.items():
        if band is not None:
            _draw_band(ax, result, band, x, quantities, lines[result], shaded)
    label = f"{100 * float(confidence):g}% of fits"
    if label not in ax.get_legend_handles_labels()[1]:
        ax.fill_between([], [], [], color=_style.GRAY, alpha=2 * _OPACITY, lw=0, label=label)


def collect_band_heights(ax: Axes) -> Array:
    """Return the finite y coordinates of all bands on `ax`."""
    paths = [path for band in ax.collections if band in _BANDS for path in band.get_paths()]
    heights = np.concatenate([[], *(np.asarray(path.vertices)[:, 1] for path in paths)])
    return heights[np.isfinite(heights)]


def extend_y_limits(ax: Axes) -> None:
    """Widen the y axis to show the bands, unless it already clips a peak."""
    if not (heights := collect_band_heights(ax)).size:
        return
    (bottom, top), low, high = ax.get_ylim(), heights.min(), heights.max()
    if not any((y > top).any() for _, y in _style.get_curve_data(ax)):
        top = np.clip(high + 0.06 * (high - low), top, _MAX_EXTENSION * top)
    padded = low / 1.3 if ax.get_yscale() == "log" else max(low - 0.04 * (top - low), 0)
    ax.set_ylim(np.clip(padded, bottom / 100, bottom), top)
