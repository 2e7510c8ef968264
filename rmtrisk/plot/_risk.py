"""Risk curves."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from .._core.result import Risk
from .._core.types import Array
from .._core.validation import check_choice
from . import _bands, _curves, _engines, _style
from ._poles import compute_pole_sides
from ._sweep import stack_results

_CLIP_FACTOR = 2.5  # a peak is clipped at this multiple of the typical height
_MAX_UNCLIPPED_FACTOR = 6  # a finite peak up to this multiple is not clipped
_POLE_RATIO = 1e6  # a value this many times its neighbor is a pole, up to round-off error
_MAX_LABELED_CURVES = 10  # a result with more curves is color-mapped


def risk(
    *results: Risk | Sequence[Risk],
    quantity: str | Sequence[str] = "test",
    x: str | Mapping[str, ArrayLike] | None = None,
    label: str | Sequence[str] | None = None,
    optimum: bool = False,
    interval: float | None = None,
    ax: Axes | None = None,
    **line_options: Any,
) -> Axes:
    """Plot risks against the sample size or a parameter of the estimator.

    A simulation is drawn as points with bars of two standard errors, or as hollow points where it
    is heavy-tailed. Poles are clipped. A result that does not depend on the parameter `x`, such as
    least squares against λ, is drawn as a horizontal line.

    Parameters
    ----------
    *results : Risk or list of Risk
        Each gives one curve, or one for each row of a grid. A list is a sweep over models, and
        gives one curve through its results.
    quantity : str or sequence of str, default "test"
        Any of "bias", "variance", "excess", "test" and "train", or "r2" alone.
    x : str or dict, optional
        The horizontal axis: "n", "ratio", or a key of `Risk.parameters` such as "lam" or "alpha".
        By default, the argument that has the most distinct values in the first result. For a
        sweep it is "d" or "noise_var", whichever varies, or `{name: values}`.
    label : str or sequence of str, optional
        The name in the legend, or one for each result. Curves with one label share a style.
    optimum : bool, default False
        Whether to mark the minimum of each curve, such as the optimal penalty, with its position.
        For "r2" it is the maximum.
    interval : float, optional
        Shade the band that holds the test error, excess risk or R² of one fit with this
        probability, for ridge estimators from `risk` or `exact`. It has gaps where
        `rmtrisk.risk.compute_distribution` does not hold.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; a new figure by default. Existing curves keep their styles.
    **line_options
        Properties of `matplotlib.lines.Line2D` for the new curves, such as `color` or `linewidth`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `results` is empty or contains anything other than a `Risk`.
    ValueError
        If a result is empty, `quantity` or `x` is unavailable, or `label` has the wrong length.

    Examples
    --------
    >>> import rmtrisk
    >>> risk(rmtrisk.risk.ols(rmtrisk.Model(), ratio=[0.5, 1, 2])).get_ylabel()
    'test error'
    """
    risks = [_convert_result(result, x) for result in results or [None]]
    is_sweep = isinstance(results[0], Sequence)
    if isinstance(x, Mapping) and not is_sweep:
        raise ValueError("x may be a mapping only for a sweep; pass the results as one list")
    if is_sweep and not isinstance(x, str):
        x = next(iter(risks[0].parameters))
    line_options = _style.check_line_options(line_options)
    quantities = [quantity] if isinstance(quantity, str) else list(quantity)
    labels: Sequence[str | None] = (
        [label] * len(risks)
        if isinstance(label, str) or not isinstance(label, Iterable)
        else list(label)
    )
    if len(labels) != len(risks):
        raise ValueError(f"label must have {len(risks)} entries, one per result, got {label!r}")
    if not all(np.size(result.test) for result in risks):
        raise ValueError("a result is empty, so there is nothing to plot")
    for result, name in product(risks, quantities or [""]):
        _curves.check_quantity(result, name)
    is_r2 = "r2" in quantities
    if is_r2 and len(quantities) > 1:
        raise ValueError(f"quantity 'r2' cannot share an axis with a risk, got {quantities}")
    specs = _curves.get_parameter_specs(*risks)
    x = _curves.choose_x_axis(risks[0]) if x is None else check_choice(x, "x", specs)
    is_missing = [_curves.get_column(result, x) is None for result in risks]
    has_curves = ax is not None and _style.get_series(ax)
    if any(is_missing) if x in _curves.SIZE_SPECS else all(is_missing) and not has_curves:
        raise ValueError(f"a result has no {x} to plot against; choose another x")
    bands = [] if interval is None else _bands.compute_bands(results, interval, quantities)

    ax = _style.prepare_axes(ax)
    previous_artists = ax.get_children()
    entries = list(zip(risks, results, labels, strict=True))
    # A horizontal line spans the first curve, so a curve must precede it.
    entries.insert(0, entries.pop(np.argmin([_curves.is_baseline(result, x) for result in risks])))
    drawn = {}
    for result, source, text in entries:
        start = len(_style.get_series(ax))
        pole_sides = {name: compute_pole_sides(source, name) for name in quantities}
        _draw_result(ax, result, x, quantities, text, pole_sides)
        drawn[result] = list(_style.get_series(ax))[start:]
    _engines.update_legend_labels(ax)
    new_artists = [artist for artist in ax.get_children() if artist not in previous_artists]
    _style.apply_line_options(ax, previous_artists, line_options)
    if interval is not None:
        _bands.draw_bands(ax, dict(zip(risks, bands, strict=True)), drawn, x, quantities, interval)
    if optimum:
        lines = [line for line in _style.get_series(ax) if line in new_artists]
        _mark_optima(ax, lines, specs[x].symbol, maximize=is_r2)
    ax.set_xlabel(specs[x].description)
    ax.set_ylabel(
        _curves.QUANTITY_LABELS[quantities[0]] if len(quantities) == 1 else "mean squared error"
    )
    curves = _style.get_curve_data(ax)
    _style.set_axis_scale(ax.xaxis, *(x for x, _ in curves))
    if specs[x].is_integer and ax.get_xscale() == "linear":
        ax.locator_params("x", integer=True)
    if is_r2:
        _set_r2_limits(ax, [y for _, y in curves])
    else:
        _set_y_scale(ax, [y for _, y in curves], has_components=len(quantities) > 1)
        _bands.extend_y_limits(ax)
    _style.draw_legend(ax, previous_artists)
    return ax


def _convert_result(result: object, x: str | Mapping[str, ArrayLike] | None) -> Risk:
    if isinstance(result, Risk):
        return result
    if isinstance(result, list | tuple) and result and all(isinstance(r, Risk) for r in result):
        return stack_results(result, x)
    raise TypeError(
        "results must be Risk objects, such as risk.ridge returns, or lists of them, "
        f"got {type(result).__name__}"
    )


def _mark_optima(ax: Axes, lines: list[Line2D], symbol: str, maximize: bool) -> None:
    """Mark the best plotted point of each line, unless the line is constant or has no value."""
    for line in lines:
        x, y = np.asarray(line.get_xydata()).T
        if np.unique(y[np.isfinite(y)]).size < 2:
            continue
        index = np.nanargmin(-y if maximize else y)
        ax.plot(x[index], y[index], "o", color=line.get_color(), markerfacecolor=ax.get_facecolor())
        if len(lines) <= _MAX_LABELED_CURVES:
            text = f"{symbol} = {x[index]:.3g}".replace("-", "−")
            style: dict[str, Any] = {
                "color": line.get_color(),
                "fontsize": "small",
                "usetex": False,
                "ha": "center",
            }
            ax.annotate(text, (x[index], y[index]), (0, 7), textcoords="offset points", **style)


def _draw_result(
    ax: Axes,
    result: Risk,
    x: str,
    quantities: list[str],
    label: str | None,
    pole_sides: Mapping[str, Array],
) -> None:
    series, existing = list(_curves.iterate_series(result, x, label)), _style.get_curve_data(ax)
    is_horizontal = existing and _curves.is_baseline(result, x)
    values = {quantity: _curves.check_quantity(result, quantity) for quantity in quantities}

    def make_label(name: str, quantity: str) -> str:
        name = name if len(quantities) == 1 else f"{name}: {quantity}"
        return _engines.make_unique_label(ax, name, result.engine) if label is None else name

    def get_curve(quantity: str, indices: Array) -> tuple[Array, Array]:
        if not is_horizontal:
            return _curves.extract_curve(result, x, values[quantity], indices, pole_sides[quantity])
        positions = existing[0][0]
        return positions, np.full(positions.size, values[quantity].flat[indices])

    if len(series) > _MAX_LABELED_CURVES:
        for quantity in quantities:
            curves = [get_curve(quantity, indices) for _, indices in series]
            names = [make_label(name, quantity) for name, _ in series]
            _engines.draw_family(ax, curves, names, result.engine)
        return
    for (name, indices), quantity in product(series, quantities):
        text = make_label(name, quantity)
        if is_horizontal or result.stderr is None:
            _engines.draw_line(ax, *get_curve(quantity, indices), text, result.engine)
        else:
            positions, is_heavy = (
                _curves.get_values(result, key, indices) for key in (x, "heavy_tailed")
            )
            means, stderr = values[quantity].flat[indices], getattr(result.stderr, quantity)
            _engines.draw_points(ax, positions, means, np.take(stderr, indices), is_heavy, text)


def _set_y_scale(ax: Axes, curves: list[Array], has_components: bool) -> None:
    """Set the y scale and limits. One component that decays to 0 does not make it logarithmic."""
    has_pole = any(np.isinf(y).any() for y in curves)
    curves = [finite for y in curves if (finite := y[np.isfinite(y)]).size]
    if not curves:
        return
    values = np.concatenate(curves)
    top, typical = values.max(), max(map(_compute_typical_height, curves))
    if has_pole or top > _MAX_UNCLIPPED_FACTOR * typical:
        top = min(top, _CLIP_FACTOR * typical)
    low = values.min()
    if low > 0 and top > _style.LOG_AXIS_RATIO * (
        max(map(np.min, curves)) if has_components else low
    ):
        ax.set_yscale("log")
        ax.set_ylim(low / 1.3, top * 1.3)
        _style.set_decimal_ticks(ax.yaxis, low, top)
    elif top > 0:
        ax.set_yscale("linear")
        bottom = 0 if top > 2 * low or top == low else low - 0.06 * (top - low)
        ax.set_ylim(bottom, top + 0.06 * (top - bottom))


def _set_r2_limits(ax: Axes, curves: list[Array]) -> None:
    """Set a linear y axis. R² is unbounded below, so negative values near a pole are clipped."""
    curves = [finite for y in curves if (finite := y[np.isfinite(y)]).size]
    if not curves:
        return
    values = np.concatenate([*curves, _bands.collect_band_heights(ax)])
    top, typical = values.max(), 1 - max(_compute_typical_height(1 - y) for y in curves)
    bottom = max(values.min(), min(_CLIP_FACTOR * typical, -top / 2))
    margin = 0.06 * (top - bottom or 1)
    ax.set_yscale("linear")
    ax.set_ylim(bottom - margin, top + margin)


def _compute_typical_height(y: Array) -> float:
    """Return the height of a curve away from its poles, including its finite endpoints."""
    neighbors = y[[min(1, y.size - 1), max(y.size - 2, 0)]]
    ends = y[[0, -1]][y[[0, -1]] <= _POLE_RATIO * neighbors]
    return float(max(np.quantile(y, 0.7, method="lower"), ends.max(initial=0) / _CLIP_FACTOR))
