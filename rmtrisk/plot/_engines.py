"""The style of each engine: lines for the limit and the exact risk, markers for a simulation."""

from itertools import count
from typing import Any
from weakref import WeakSet

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from .._core.types import Array
from . import _style
from ._style import Series

_LABELS = {"limit": "limit", "exact": "exact", "given": "given X"}
_SIMULATED_LABEL = "simulated ± 2 s.e."
_SECONDARY_STYLE: dict[str, Any] = {"linestyle": (0, (1, 1.5)), "linewidth": 1}
_FAMILY_LEGEND_SIZE = 5
_PROXY_LINES: WeakSet[Line2D] = WeakSet()  # empty lines that exist only for the legend
_HEAVY_TAILED_LINES: WeakSet[Line2D] = WeakSet()


def draw_line(ax: Axes, x: Array, y: Array, name: str, engine: str) -> None:
    style, marker = _style.get_series_style(ax, name)
    style["marker"] = marker if x.size <= _style.MAX_MARKED_POINTS else ""
    style["markersize"] = _style.get_setting("lines.markersize", 4)
    if x.size == 1:
        style["linestyle"] = ""
    _style.draw_series(ax, x, y, Series(name, engine), label=name, **style)
    # Mark each pole, where the line would otherwise end without explanation.
    is_finite = np.isfinite(y)
    has_finite_neighbor = np.append(is_finite[1:], False) | np.append(False, is_finite[:-1])
    for pole in x[np.isinf(y) & has_finite_neighbor & np.isfinite(x)]:
        _style.draw_vertical_line(ax, pole, color=_style.GRAY, linewidth=0.6, zorder=0)


def draw_family(ax: Axes, curves: list[tuple[Array, Array]], names: list[str], engine: str) -> None:
    """Draw many curves, color-mapped by their order, with legend entries for a subset."""
    unique = list(dict.fromkeys(names))
    colormap = colormaps[_style.get_setting("image.cmap", "viridis")]
    colors = dict(zip(unique, colormap(np.linspace(0, 0.9, len(unique))), strict=True))
    to_label = {unique[round(k)] for k in np.linspace(0, len(unique) - 1, _FAMILY_LEGEND_SIZE)}
    style = _get_point_style(".") if engine == "simulated" else {"linewidth": 0.8}
    style["alpha"] = 1 if unique == names else np.clip(10 / len(names), 0.02, 0.4)
    suffix = "" if engine == "limit" else f", {_LABELS.get(engine, engine)}"
    for (x, y), name in zip(curves, names, strict=True):
        label = name + suffix if name in to_label else "_"
        _style.draw_series(ax, x, y, Series(None), color=colors[name], label=label, **style)
        to_label.discard(name)


def draw_points(ax: Axes, x: Array, y: Array, stderr: Array, is_heavy: Array, name: str) -> None:
    """Draw means with error bars, or with hollow markers where `is_heavy` flags heavy tails."""
    style, marker = _style.get_series_style(ax, name)
    style |= _get_point_style(marker)
    series = Series(name, "simulated")
    _style.draw_series(ax, x, y, series, label=name, markevery=list(~is_heavy), **style)
    mask = ~is_heavy & np.isfinite(stderr)
    ax.errorbar(x[mask], y[mask], 2 * stderr[mask], fmt="none", color=style["color"], linewidth=1)
    if is_heavy.any():
        style["markerfacecolor"] = ax.get_facecolor()
        _HEAVY_TAILED_LINES.update(ax.plot(x[is_heavy], y[is_heavy], **style))


def update_legend_labels(ax: Axes) -> None:
    """Label the lines on `ax`. With several names and engines, each has a single legend entry."""
    for line in [line for line in ax.lines if line in _PROXY_LINES]:
        line.remove()
    lines = {line: series for line, series in _style.get_series(ax).items() if series.engine}
    names, engines = ({series[index] for series in lines.values()} for index in (0, 1))
    is_compact, used_labels = len(names) > 1 and len(engines) > 1, set()
    for line, (name, engine) in lines.items():
        has_exact = Series(name, "exact") in lines.values()
        if has_exact and engine == "limit":
            line.set(**_SECONDARY_STYLE)
        if is_compact:
            label = name if engine == "exact" or not has_exact else "_"
        elif len(engines) > 1 or engine == "simulated":
            label = f"{name}, {_LABELS.get(str(engine), _SIMULATED_LABEL)}"
        else:
            continue
        line.set_label("_" if label in used_labels else label)
        used_labels.add(label)

    def add_proxy(label: str, **style: Any) -> None:
        _PROXY_LINES.update(ax.plot([], [], color=_style.GRAY, label=label, **style))

    if is_compact and {"limit", "exact"} <= engines:
        add_proxy("exact")
        add_proxy("limit", **_SECONDARY_STYLE)
    if is_compact and "simulated" in engines:
        add_proxy(_SIMULATED_LABEL, **_get_point_style("o"))
    if any(line in _HEAVY_TAILED_LINES for line in ax.lines):
        style = _get_point_style("o") | {"markerfacecolor": ax.get_facecolor()}
        add_proxy("heavy tails: no error bar", **style)


def make_unique_label(ax: Axes, name: str, engine: str) -> str:
    """Return `name`, with a numeric suffix if `ax` has a curve of that name from `engine`."""
    existing = set(_style.get_series(ax).values())
    labels = (name if k == 1 else f"{name} ({k})" for k in count(1))
    return next(label for label in labels if Series(label, engine) not in existing)


def _get_point_style(marker: str) -> dict[str, Any]:
    size = _style.get_setting("lines.markersize", 4)
    return {"linestyle": "", "marker": marker, "markersize": size, "zorder": 3}
