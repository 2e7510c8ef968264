"""A grid of risks over two parameters."""

from typing import Any

import numpy as np
from matplotlib import colormaps, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patheffects import withStroke

from .._core.result import Risk
from .._core.types import Array
from .._core.validation import check_choice
from . import _curves, _style

_CLIP_QUANTILE, _CLIP_FACTOR = 0.95, 3  # values far above this quantile are next to a pole
_LOG_COLOR_RATIO = 5  # max/min of the values, above which the color scale is logarithmic
_LEGEND_SIZE = 0.25, 0.1  # approximate, in axes coordinates
_LEGEND_CORNERS = {
    "upper right": (1, 1),
    "upper left": (0, 1),
    "lower left": (0, 0),
    "lower right": (1, 0),
}


def heatmap(
    result: Risk,
    quantity: str = "test",
    *,
    x: str | None = None,
    optimum: bool = False,
    ax: Axes | None = None,
    **mesh_options: Any,
) -> Axes:
    """Plot a two-dimensional grid of risks as a heat map, with a color bar.

    Poles, and the peaks next to them, get the top color; for "r2", the bottom color.

    Parameters
    ----------
    result : Risk
        A grid in which one argument varies along each axis, such as `lam[:, None]` against `n`.
    quantity : {"test", "excess", "bias", "variance", "train", "r2"}, default "test"
        The field to plot.
    x : str, optional
        The argument on the horizontal axis. By default, the one along the last axis of the grid.
    optimum : bool, default False
        Whether to draw a line through the minimum of each column, such as the optimal penalty.
        For "r2" it is the maximum.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; a new figure by default.
    **mesh_options
        Passed to `Axes.pcolormesh`, such as `cmap`, `norm`, `vmin` and `vmax`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Raises
    ------
    TypeError
        If `result` is not a `Risk`.
    ValueError
        If `result` is not such a grid, or `quantity` or `x` is unavailable.

    Examples
    --------
    >>> from rmtrisk import Model, risk
    >>> grid = risk.ridge(Model(d=50), np.geomspace(1e-3, 10, 30)[:, None], n=np.arange(10, 200))
    >>> heatmap(grid, optimum=True).get_ylabel()
    'penalty λ'
    """
    if not isinstance(result, Risk):
        raise TypeError(f"result must be a Risk, got {type(result).__name__}")
    values = _curves.check_quantity(result, quantity)
    axes = _find_grid_axes(result)
    if x is not None and check_choice(x, "x", axes) == next(iter(axes)):
        axes, values = dict(reversed(axes.items())), values.T
    (y, rows), (x, columns) = axes.items()
    row_order, column_order = _sort_finite(rows), _sort_finite(columns)
    rows, columns = rows[row_order], columns[column_order]
    values = values[np.ix_(row_order, column_order)]

    ax = _style.prepare_axes(ax)
    previous_artists = ax.get_children()
    _style.set_axis_scale(ax.xaxis, columns)
    _style.set_axis_scale(ax.yaxis, rows)
    finite, is_r2 = values[np.isfinite(values)], quantity == "r2"
    options: dict[str, Any] = {"cmap": colormaps[rcParams["image.cmap"]], "rasterized": True}
    if not {"norm", "vmin", "vmax"} & mesh_options.keys():
        options["norm"] = _choose_norm(finite, is_r2)
    # Matplotlib masks `inf`, which would leave a pole blank.
    pole_value = 2 * (finite.min(initial=-1) if is_r2 else finite.max(initial=1))
    clipped = np.where(np.isinf(values), pole_value, values)
    edges = _compute_edges(columns, ax.xaxis), _compute_edges(rows, ax.yaxis)
    mesh = ax.pcolormesh(*edges, clipped, **options | mesh_options)
    extend = "max" if clipped.max() > mesh.get_clim()[1] else "neither"
    if is_r2 and clipped.min() < mesh.get_clim()[0]:
        extend = "both" if extend == "max" else "min"
    bar = ax.figure.colorbar(mesh, ax=ax, label=_curves.QUANTITY_LABELS[quantity], extend=extend)
    if isinstance(mesh.norm, LogNorm):
        _style.set_decimal_ticks(bar.ax.yaxis, *mesh.get_clim())
    specs = _curves.get_parameter_specs(result)
    ax.set(xlabel=specs[x].description, ylabel=specs[y].description)
    if optimum:
        outline = [withStroke(linewidth=3, foreground="black")]
        label = f"optimal {specs[y].symbol}"
        best = values.argmax(axis=0) if is_r2 else values.argmin(axis=0)
        ax.plot(columns, rows[best], "w", path_effects=outline, label=label)
    _style.draw_legend(ax, previous_artists, frameon=True, loc=_choose_legend_corner(ax))
    return ax


def _choose_norm(values: Array, is_r2: bool) -> Normalize:
    """Return the color scale for finite `values`, which clips those next to a pole."""
    if not values.size:
        return Normalize(0, 1)
    low, high = values.min(), values.max()
    if is_r2:  # if any fit beats predicting 0, the colors cover only those that do
        floor = 0 if high > 0 else _CLIP_FACTOR * np.quantile(values, 1 - _CLIP_QUANTILE)
        return Normalize(max(low, floor), high)
    high = min(high, _CLIP_FACTOR * np.quantile(values, _CLIP_QUANTILE))
    return (LogNorm if low > 0 and high > _LOG_COLOR_RATIO * low else Normalize)(low, high)


def _choose_legend_corner(ax: Axes) -> str:
    """Return the corner farthest from every line. `loc="best"` would test each cell of the mesh."""
    ax.autoscale_view()
    pixels = [line.get_transform().transform(line.get_xydata()) for line in ax.lines]
    points = ax.transAxes.inverted().transform(np.vstack([np.empty((0, 2)), *pixels]))

    def compute_clearance(corner: str) -> float:
        offsets = (points - _LEGEND_CORNERS[corner]) / _LEGEND_SIZE
        return float(np.nanmin(np.abs(offsets).max(axis=1), initial=np.inf))

    return max(_LEGEND_CORNERS, key=compute_clearance)


def _find_grid_axes(result: Risk) -> dict[str, Array]:
    """Return the argument that varies along each axis of the grid, with its values."""
    shape, axes = np.shape(result.test), {}
    for axis in (0, 1) if len(shape) == 2 else ():
        for name in (result.given, *_curves.list_arguments(result)):
            values = np.moveaxis(np.asarray(_curves.get_column(result, name)), axis, 0)
            if (values == values[:, :1]).all() and np.unique(values[np.isfinite(values)]).size > 1:
                axes[name] = values[:, 0]
                break
    if len(axes) != 2:
        raise ValueError(
            "result must be a grid with one argument varying along each of two axes, such as "
            f"lam[:, None] against n, got shape {shape}"
        )
    return axes


def _sort_finite(values: Array) -> Array:
    """Return the indices of the distinct finite values, in ascending order."""
    unique, indices = np.unique(values, return_index=True)
    return indices[np.isfinite(unique)]


def _compute_edges(centers: Array, axis: Any) -> Array:
    """Return cell edges that are halfway between `centers` on the scale of `axis`."""
    transform = axis.get_transform()
    positions = np.pad(transform.transform(centers), 1, "reflect", reflect_type="odd")
    edges: Array = transform.inverted().transform((positions[1:] + positions[:-1]) / 2)
    return edges
