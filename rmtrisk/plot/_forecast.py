"""A forecast learning curve, with its interval."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._core.validation import check_choice, check_finite, check_non_negative, check_scalar
from ..forecast import Forecast
from . import _style

_POINT_COUNT = 80
_MIN_FACTOR, _MAX_FACTOR = 0.5, 50  # the default range of n, relative to the pilot's sample size
_MAX_BASELINE_FACTOR = 2.5  # a baseline further above the interval would flatten the curve
_AXIS_LABELS = {
    "error": "test error",
    "relative": "test error, relative to the pilot's",
    "rmse": "test RMSE",
    "r2": "test R²",
}


def forecast(
    result: Forecast,
    n: ArrayLike | None = None,
    *,
    level: float = 0.9,
    metric: str = "error",
    target: float | None = None,
    within: float | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **line_options: Any,
) -> Axes:
    """Plot the forecast test error, its interval and the error of predicting the mean.

    Parameters
    ----------
    result : Forecast
        The result of `forecast.from_pilot`.
    n : array_like, optional
        The sample sizes. By default, from 0.5 to 50 times that of the pilot.
    level : float, default 0.9
        The probability that the shaded interval contains the true error.
    metric : {"error", "relative", "rmse", "r2"}, default "error"
        The vertical axis: the mean squared error, its ratio to that at the pilot's size, its square
        root, or 1 − error/Var y. In a new figure, the right axis shows R² or, for "r2", the RMSE.
    target : float, optional
        A mean squared error to mark, with the sample size that reaches it.
    within : float, optional
        In place of `target`, a fraction above the floor, as in `Forecast.samples_needed`.
    label : str, optional
        Replaces "forecast" in the legend.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; a new figure by default. Existing curves keep their styles.
    **line_options
        Properties of `matplotlib.lines.Line2D` for the new curves.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `result` is not a `Forecast`, or both `target` and `within` are given.

    Examples
    --------
    >>> import rmtrisk
    >>> X = np.random.default_rng(0).normal(size=(50, 6))
    >>> forecast(rmtrisk.forecast.from_pilot(X[:, 1:], X.sum(axis=1), rng=0)).get_ylabel()
    'test error'
    """
    if not isinstance(result, Forecast):
        raise TypeError(f"result must come from forecast.from_pilot, got {type(result).__name__}")
    check_choice(metric, "metric", _AXIS_LABELS)
    target, target_name = _resolve_target(result, target, within)
    required_n = np.inf if target is None else result.samples_needed(target)
    if n is None:
        max_n = max(_MAX_FACTOR * result.n, 2 * required_n if required_n < np.inf else 0)
        n = np.geomspace(_MIN_FACTOR * result.n, float(max_n), _POINT_COUNT)
    curve = result.to_dict(np.sort(check_finite(n, "n"), axis=None), level)
    sizes, unit = curve["n"], result.error(result.n)
    # A forecast pickled in format 1 has no variance of y.
    variance = result.to_dict(np.inf)["baseline"][0] if "r2" in curve else None
    if variance is None and metric == "r2":
        raise ValueError('metric="r2" needs the variance of y; forecast this pilot again')
    conversions: dict[str, Callable[[Any], Any]] = {
        "error": lambda error: error,
        "relative": lambda error: error / unit,
        "rmse": lambda error: np.sqrt(np.maximum(error, 0)),
        "r2": lambda error: 1 - error / variance,
    }
    convert, band = conversions[metric], np.array([curve["low"], curve["high"]])
    if metric == "relative":
        band = unit * np.array(result.interval(sizes, level, relative=True))
    elif metric == "r2":
        band = variance * (1 - np.array([curve["r2_high"], curve["r2_low"]]))

    is_new_figure = ax is None
    ax, name = _style.prepare_axes(ax), "forecast" if label in (None, "") else str(label)
    previous_artists = ax.get_children()
    style, marker = _style.get_series_style(ax, name)
    color, prefix = style["color"], "" if label is None else f"{label}: "
    text = name if result.has_signal else f"{name} (no signal detected)"
    _style.draw_series(ax, sizes, convert(curve["error"]), _style.Series(name), label=text, **style)
    text = f"{prefix}{100 * level:g}% interval"
    ax.fill_between(sizes, *convert(band), color=color, alpha=0.18, lw=0, label=text)
    text = f"{prefix}pilot, cross-validated: RMSE {_format_number(result.pilot_error**0.5)}"
    ax.plot(result.n, convert(result.pilot_error), marker, color=color, label=text)
    if variance is not None:
        is_visible = metric == "r2" or convert(variance) <= _MAX_BASELINE_FACTOR * ax.dataLim.ymax
        text = f"{prefix}predicting the mean"
        text += "" if is_visible else f": {_format_number(convert(variance))}, off the scale"
        points = (sizes, convert(curve["baseline"])) if is_visible else ([], [])
        ax.plot(*points, color=color, linewidth=1, linestyle=":", label=text)
    if target is not None:
        outcome = f"{required_n:,} rows" if required_n < np.inf else "out of reach"
        text = f"{prefix}{target_name}: {outcome}"
        ax.axhline(convert(target), color=_style.GRAY, linewidth=0.8, linestyle="--", label=text)
        if required_n <= sizes[-1]:
            ax.plot(required_n, convert(target), "|", color=_style.GRAY, markersize=12)
    ax.set(xlabel="number of rows n", ylabel=_AXIS_LABELS[metric], xscale="log")
    _style.set_decimal_ticks(ax.xaxis, sizes[0], sizes[-1])
    if metric != "r2":
        ax.set_ylim(0, 1.05 * ax.dataLim.ymax)
    if is_new_figure and variance is not None:
        _add_right_axis(ax, metric, float(unit), variance)
    _style.apply_line_options(ax, previous_artists, line_options)
    _style.draw_legend(ax, previous_artists)
    return ax


def _resolve_target(
    result: Forecast, target: float | None, within: float | None
) -> tuple[float | None, str]:
    """Return the target error, if any, and its name in the legend."""
    if target is not None and within is not None:
        raise TypeError("plot.forecast takes at most one of target and within, got both")
    if within is not None:
        within = check_scalar(check_non_negative(within, "within"), "within")
        return float(result.error(np.inf)) * (1 + within), f"within {100 * within:g}% of the floor"
    if target is None:
        return None, ""
    target = check_scalar(check_non_negative(target, "target"), "target")
    return target, f"target {target:g}"


def _add_right_axis(ax: Axes, metric: str, unit: float, variance: float) -> None:
    """Show R², or the RMSE if the left axis is R². Signed powers keep both maps invertible."""
    power = 2.0 if metric == "rmse" else 1.0
    scale = (unit if metric == "relative" else 1) / variance

    def raise_to_power(values: Any, exponent: float) -> Any:
        return np.sign(values) * np.abs(values) ** exponent

    functions = (
        lambda y: 1 - scale * raise_to_power(y, power),
        lambda r2: raise_to_power((1 - r2) / scale, 1 / power),
    )
    if metric == "r2":
        functions = (
            lambda r2: raise_to_power((1 - r2) * variance, 0.5),
            lambda rmse: 1 - raise_to_power(rmse, 2) / variance,
        )
    name = _AXIS_LABELS["rmse" if metric == "r2" else "r2"]
    ax.secondary_yaxis("right", functions=functions).set_ylabel(name, usetex=False)


def _format_number(value: float) -> str:
    return f"{float(f'{value:.3g}'):,g}"
