"""The style that all plots share. It is set on each artist; `rcParams` is only read."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.cbook import normalize_kwargs
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from matplotlib.transforms import Bbox
lazy from matplotlib import pyplot

from .._core.types import Array

GRAY = "#666666"
MAX_MARKED_POINTS = 12  # a line with more points has no markers
LOG_AXIS_RATIO = 30  # max/min of the y values, above which the axis is logarithmic
# The Okabe–Ito palette. Dashes and markers vary with the color, for grayscale printing.
_COLORS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_DASHES = ((5, 2), (6, 1.5, 1, 1.5), (1, 1.2), (9, 2), (3, 1, 1, 1, 1, 1))
_LINE_STYLES = ("-", *((0, dashes) for dashes in _DASHES))
_MARKERS = "os^Dv"
_LEGEND = {"frameon": False, "handlelength": 3, "fontsize": "small"}


class Series(NamedTuple):
    """The identity of a data line. Lines with the same `name` share a style."""

    name: str | None  # None for the lines of a color-mapped family
    engine: str | None = None


_SERIES: WeakKeyDictionary[Line2D, Series] = WeakKeyDictionary()
_OWN_ARTISTS: WeakSet[Artist] = WeakSet()  # as opposed to those that the caller drew


def get_setting[T](key: Any, fallback: T) -> T:
    """Return `rcParams[key]`, or `fallback` if it has Matplotlib's default value."""
    value: T = rcParams[key]
    return fallback if value == rcParamsDefault[key] else value


def get_layout() -> str:
    return "tight" if rcParams["figure.autolayout"] else "constrained"


def prepare_axes(ax: Axes | None) -> Axes:
    if ax is None:
        ax = pyplot.figure(layout=get_layout()).add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def check_line_options(options: dict[str, Any]) -> dict[str, Any]:
    """Return `Line2D` properties under their full names, or raise before anything is drawn."""
    options = normalize_kwargs(options, Line2D)
    Line2D([], [], **options)
    return options


def apply_line_options(ax: Axes, previous_artists: list[Artist], options: dict[str, Any]) -> None:
    """Set the caller's properties on the new data lines, and their color on new error bars."""
    for artist in set(ax.get_children()).difference(previous_artists):
        if isinstance(artist, Line2D) and artist in _SERIES:
            artist.set(**options)
        elif isinstance(artist, LineCollection):
            artist.set(**{key: options[key] for key in ("color", "alpha") if key in options})


def get_series(ax: Axes) -> dict[Line2D, Series]:
    """Return the data lines that this package drew on `ax`, in drawing order."""
    return {line: _SERIES[line] for line in ax.lines if line in _SERIES}


def get_series_style(ax: Axes, name: str) -> tuple[dict[str, Any], str]:
    """Return the line style and the marker of a series, which are stable across calls on `ax`."""
    names = dict.fromkeys([*(series.name for series in get_series(ax).values()), name])
    index = list(names).index(name)
    cycle = get_setting("axes.prop_cycle", None)
    colors = _COLORS if cycle is None else cycle.by_key().get("color", _COLORS)
    color, line_style = colors[index % len(colors)], _LINE_STYLES[index % len(_LINE_STYLES)]
    return {"color": color, "linestyle": line_style}, _MARKERS[index % len(_MARKERS)]


def draw_series(ax: Axes, x: Array, y: Array, series: Series, **style: Any) -> None:
    """Draw a line, and record its `series` for later calls on `ax`."""
    (line,) = ax.plot(x, y, **style)
    _SERIES[line] = series


class _VerticalLine(Line2D):
    """A line that stops at the legend, whose position is known only at draw time."""

    def draw(self, renderer: RendererBase) -> None:
        assert isinstance(self.axes, Axes)
        box, legend = self.axes.bbox, self.axes.get_legend()
        bottom, top = box.intervaly
        if legend is not None and legend.get_visible():
            extent = legend.get_window_extent(renderer)
            x = self.get_transform().transform(self.get_xydata())[0, 0]
            if extent.containsx(x) and extent.overlaps(box):
                is_above = extent.y0 - bottom > top - extent.y1
                bottom, top = (bottom, extent.y0) if is_above else (extent.y1, top)
        self.clipbox = Bbox.from_extents(box.x0, bottom, box.x1, top)
        super().draw(renderer)


def draw_vertical_line(ax: Axes, x: float, **style: Any) -> None:
    """Draw a line like `Axes.axvline`, but not through the legend."""
    ax.add_line(_VerticalLine([x, x], [0, 1], transform=ax.get_xaxis_transform(), **style))
    ax.autoscale_view(scaley=False)


def escape_mathtext(value: object) -> str:
    """Return `value` as text that Matplotlib renders literally, alone or next to mathtext."""
    return str(value).replace("$", r"\$") if rcParams["text.parse_math"] else str(value)


def get_curve_data(ax: Axes) -> list[tuple[Array, Array]]:
    """Return the x and y values of every series on `ax`."""
    return [(np.asarray(line.get_xdata()), np.asarray(line.get_ydata())) for line in get_series(ax)]


def set_axis_scale(axis: Axis, *abscissae: Array) -> None:
    """Use a logarithmic axis if that spreads the points of the sparsest curve more evenly."""
    sparsest, x = min(abscissae, key=lambda x: (x.size < 6, x.size)), np.concatenate(abscissae)
    positive = np.unique(sparsest[(sparsest > 0) & np.isfinite(sparsest)])
    x = np.unique(x[np.isfinite(x)])
    if positive.size < 3 or positive[-1] < 8 * positive[0]:
        return
    set_scale = axis.axes.set_xscale if axis is axis.axes.xaxis else axis.axes.set_yscale
    if np.median(positive) < (np.sqrt(positive[0] * positive[-1]) + positive[[0, -1]].mean()) / 2:
        if x[0] > 0:
            set_scale("log")
            set_decimal_ticks(axis, x[0], x[-1])
        else:
            set_scale("symlog", linthresh=np.abs(x[x != 0]).min())


def set_decimal_ticks(axis: Axis, low: float, high: float) -> None:
    """Label a short logarithmic axis 1, 2, 5, 10 rather than with one or two powers of ten."""
    if high < 1000 * low and low > 1e-4 and high < 1e6:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(NullFormatter())


def draw_legend(ax: Axes, previous_artists: Iterable[Artist], **defaults: Any) -> None:
    """Draw the legend. `previous_artists` were on `ax` before the current plot call.

    The package's text bypasses `text.usetex`: LaTeX rejects Greek letters, and interprets the
    special characters in "90% interval" or a column name. The caller's artists keep the setting.
    """
    _OWN_ARTISTS.update(set(ax.get_children()).difference(previous_artists))
    for axis in (ax.xaxis, ax.yaxis):
        if not axis.label.get_text().isascii():
            axis.label.set_usetex(False)
    handles, _ = ax.get_legend_handles_labels()
    if not handles:  # every label starts with an underscore
        return
    options = {
        key: get_setting(f"legend.{key}", value) for key, value in (_LEGEND | defaults).items()
    }
    for handle, text in zip(handles, ax.legend(**options).get_texts(), strict=True):
        if handle in _OWN_ARTISTS:
            text.set_usetex(False)
