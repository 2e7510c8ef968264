"""The density and the atom of a spectral distribution, over a histogram of eigenvalues."""

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
lazy from scipy.ndimage import gaussian_filter1d

from .._core.precision import MIN_GAP
from .._core.types import Array
from .._core.validation import check_non_negative, check_scalar
from .._numerics.sample_eigenvalues import select_nonzero_eigenvalues
from ..covariance import RankEstimate
from ..mp import DeformedMarchenkoPastur, MarchenkoPastur, NoiseFit, SpectralDistribution
from . import _style

_POINT_COUNT = 400  # on each interval
_LOG_AXIS_RATIO = 15  # upper edge / median of the bulk, above which the x axis is logarithmic
_MAX_MARGIN = 2.5  # how far a linear axis extends past the bulk for outliers, in bulk widths
_QUANTILE_COUNT = 4001  # of a smoothed density
_HISTOGRAM_COLOR = "#CCCCCC"


def law(
    law: SpectralDistribution | NoiseFit | RankEstimate,
    eigenvalues: ArrayLike | None = None,
    *,
    threshold: float | None = None,
    log: bool | None = None,
    label: str | None = None,
    ax: Axes | None = None,
    **line_options: Any,
) -> Axes:
    """Plot the density of a spectral distribution, optionally over a histogram of eigenvalues.

    An atom is drawn as a stem at zero, with its mass in the legend. Near γ = 1 the peak at the
    lower edge is clipped.

    Parameters
    ----------
    law : SpectralDistribution, NoiseFit or RankEstimate
        A distribution, or the result of `mp.fit_noise`, whose `law` is drawn whether or not the
        noise is white; if it is not, the density is smoothed over one eigenvalue. Array parameters
        give one curve each. A `RankEstimate` supplies its `noise` and the default `eigenvalues`.
    eigenvalues : array_like, optional
        The eigenvalues of XᵀX/n, with or without the zeros.
    threshold : float, optional
        The position of a vertical line; eigenvalues above it are marked individually. A `NoiseFit`
        supplies the default.
    log : bool, optional
        Whether to plot the density of log₁₀ x. By default, true if the upper edge of the bulk is
        more than 15 times its median.
    label : str, optional
        The name of the distribution in the legend.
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
        If `law` is not a distribution, a `NoiseFit` or a `RankEstimate`.
    ValueError
        If `law` is empty or has no density, or if `eigenvalues` accompany several distributions.

    Examples
    --------
    >>> from rmtrisk import mp
    >>> law(mp.MarchenkoPastur([0.5, 2])).get_xlabel()
    'eigenvalue'
    """
    if isinstance(law, RankEstimate):
        eigenvalues = law.eigenvalues if eigenvalues is None else eigenvalues
        law = law.noise
    fit = law if isinstance(law, NoiseFit) else None
    if isinstance(law, NoiseFit):
        if law.law is None:
            raise ValueError("law is a NoiseFit with scale=0, so it has no density to plot")
        threshold = law.threshold if threshold is None else threshold
        label = label if law.flat else label or "fitted bulk, not white"
        law = law.law
    if not isinstance(law, SpectralDistribution):
        raise TypeError(f"law must be a distribution such as mp.MarchenkoPastur(0.5), got {law!r}")
    distributions = _expand_parameters(law)
    if not distributions:
        raise ValueError("law has empty parameters, so there is nothing to plot")
    if threshold is not None:
        threshold = check_scalar(check_non_negative(threshold, "threshold"), "threshold")
    values = None if eigenvalues is None else _check_eigenvalues(eigenvalues, distributions)
    if fit is not None and values is not None:
        # `fit_noise` excluded the dimensions that the data lost, which round-off error may fill.
        values = values[values >= min(law.edges[0] / MIN_GAP**0.5, values[-1])]
    if log is None and ax is not None and _style.get_curve_data(ax):
        log = ax.get_xscale() == "log"
    elif log is None:
        log = any(_needs_log_axis(distribution, values) for distribution in distributions)

    line_options = _style.check_line_options(line_options)
    ax = _style.prepare_axes(ax)
    previous_artists = ax.get_children()
    for distribution in distributions:
        name = _format_label(distribution)
        if label is not None:
            name = str(label) if len(distributions) == 1 else f"{label}, {name}"
        _draw_density(ax, distribution, name, log, is_fitted=fit is not None)
    ax.set(xlabel="eigenvalue", ylabel="density per decade" if log else "density")
    if log:
        ax.set_xscale("log")
    heights = [y.max() if log else _compute_y_limit(x, y) for x, y in _style.get_curve_data(ax)]
    if threshold is not None:
        _style.draw_vertical_line(
            ax,
            threshold,
            color=rcParams["text.color"],
            linestyle=":",
            label=f"threshold {threshold:.4g}",
        )
    if values is not None:
        # A law that was fitted to the bulk has all its mass there.
        count = values.size if fit is None or fit.flat else max(values.size - fit.rank, 1)
        histogram_height = _draw_histogram(ax, values, count, distributions[0], threshold, log)
        heights.append(min(histogram_height, 1.5 * max(heights)))
    ax.set_ylim(0, 1.08 * max(heights))
    _style.apply_line_options(ax, previous_artists, line_options)
    _style.draw_legend(ax, previous_artists)
    return ax


def _check_eigenvalues(eigenvalues: ArrayLike, distributions: list[SpectralDistribution]) -> Array:
    if len(distributions) != 1:
        raise ValueError(
            f"eigenvalues require a single distribution, got {len(distributions)} in law"
        )
    values = select_nonzero_eigenvalues(eigenvalues, np.size(eigenvalues))
    if not values.size:
        raise ValueError("eigenvalues must have an entry above 0, got only zeros")
    return values


def _needs_log_axis(law: SpectralDistribution, values: Array | None) -> bool:
    top = law.edges[1] if values is None else max(law.edges[1], np.median(values))
    return bool(law.isf((1 - law.atom) / 2) * _LOG_AXIS_RATIO < top)


def _draw_density(
    ax: Axes, law: SpectralDistribution, name: str, log: bool, is_fitted: bool
) -> None:
    style, marker = _style.get_series_style(ax, name)
    x = _make_plot_grid(law, log)
    if is_fitted and isinstance(law, DeformedMarchenkoPastur):
        x, density = _compute_smoothed_density(law, x, log)
    else:
        density = np.asarray(law.pdf(x)) * (x * np.log(10) if log else 1)
    _style.draw_series(ax, x, density, _style.Series(name), label=name, **style)
    text = f"atom at 0, mass {law.atom:.4g}"
    if law.atom and log:
        ax.plot([], [], " ", label=text)
    elif law.atom:
        height = 0.15 + 0.8 * law.atom  # in axes coordinates, so the density keeps its own scale
        style |= {"linestyle": "-", "linewidth": 2, "marker": marker, "markevery": [1]}
        ax.plot([0, 0], [0, float(height)], transform=ax.get_xaxis_transform(), label=text, **style)


def _compute_smoothed_density(
    law: DeformedMarchenkoPastur, grid: Array, log: bool
) -> tuple[Array, Array]:
    """Return points of the density, with the quantile function smoothed over one eigenvalue.

    A fitted law has a peak for each of a few population eigenvalues, which the sample does not
    locate that precisely. Smoothing the quantiles keeps the mass and the outer edges.
    """
    probabilities, step = np.linspace(law.atom, 1, _QUANTILE_COUNT, retstep=True)
    quantiles = np.maximum(law.ppf(np.maximum(probabilities, law.atom + step / 1000)), grid[0])
    positions = np.log10(quantiles) if log else quantiles
    gaps = gaussian_filter1d(np.diff(positions), 1 / (law.spectrum.d * step))
    x = positions[0] + np.r_[0, np.cumsum(gaps) - gaps / 2, gaps.sum()]
    is_drawn = np.r_[True, gaps > 0, True]  # a logarithmic grid omits the lower tail
    x, density = x[is_drawn], np.r_[0, step / gaps[gaps > 0], 0]
    return 10**x if log else x, density


def _draw_histogram(
    ax: Axes,
    values: Array,
    count: int,
    law: SpectralDistribution,
    threshold: float | None,
    log: bool,
) -> float:
    """Draw a histogram with the bulk's mass in `count` values, and outliers. Return its height."""
    lower, upper = law.edges
    cutoff = upper if threshold is None else threshold
    x_max = np.inf if log else max(upper + _MAX_MARGIN * (upper - lower), cutoff, np.median(values))
    visible = values[values <= x_max]
    positions = np.log10(visible) if log else visible
    span = np.ptp(np.log10(_make_plot_grid(law, log))) if log else upper - lower
    step = max(span / np.clip(1.5 * np.sqrt(values.size), 8, 80), np.ptp(positions) / 200)
    start = positions[0] if log else min(lower, positions[0])
    counts = np.bincount(((positions - start) / step).astype(int))
    bin_edges = start + step * np.arange(counts.size + 1)
    heights = counts * (1 - law.atom) / (count * step)
    bin_edges = 10**bin_edges if log else bin_edges
    ax.stairs(heights, bin_edges, fill=True, color=_HISTOGRAM_COLOR, label="sample")
    # Legend placement avoids a patch's outline but not its interior, so fill it with hidden points.
    interior = np.linspace(0, heights, 10)
    ax.scatter(np.broadcast_to(bin_edges[:-1], interior.shape), interior, visible=False)

    def draw_markers(x: ArrayLike, marker: str, text: str) -> None:
        y, transform = np.full(np.size(x), 0.03), ax.get_xaxis_transform()
        color = rcParams["text.color"]
        ax.plot(x, y, marker, color=color, fillstyle="none", transform=transform, label=text)

    outlier_count = np.count_nonzero(values > cutoff)
    if threshold is not None and outlier_count:
        draw_markers(visible[visible > cutoff], "v", f"{outlier_count} above it")
    if visible.size < values.size:
        end = max(visible[-1], cutoff, upper) + (upper - lower) / 4
        draw_markers(
            [end], ">", f"{values.size - visible.size} off the axis, up to {values[-1]:.4g}"
        )
    return float(heights.max())


def _expand_parameters(law: SpectralDistribution) -> list[SpectralDistribution]:
    if isinstance(law, MarchenkoPastur):
        return [MarchenkoPastur(*pair) for pair in np.broadcast(law.ratio, law.scale)]
    return [law]


def _format_label(law: SpectralDistribution) -> str:
    if not isinstance(law, MarchenkoPastur):
        return f"γ = {law.ratio:.4g}, given Σ"
    scale = law.scale
    return f"γ = {law.ratio:.4g}" + ("" if scale == 1 else f", scale {scale:.4g}")


def _make_plot_grid(law: SpectralDistribution, log: bool) -> Array:
    """Return points clustered at the edges, where the density varies fastest."""
    intervals = law.intervals
    count = max(min(_POINT_COUNT, 50 * _POINT_COUNT // len(intervals)), 9)
    if log:  # near γ = 1 the lower tail extends over many decades
        intervals = np.log(np.maximum(intervals, law.isf((1 - law.atom) * 0.999) / 10))
    lower, upper = intervals.T[:, :, None]
    x: Array = np.ravel(lower + (upper - lower) * np.sin(np.linspace(0, np.pi / 2, count)) ** 2)
    return np.exp(x) if log else x[x > 0]  # at a hard edge the density has a pole


def _compute_y_limit(x: Array, y: Array) -> float:
    """Return the maximum of the density, clipping a peak that holds under 1/6 of the mass."""
    if x[0] * _POINT_COUNT > x[-1]:  # only an edge near 0 gives a narrow peak
        return float(y.max())
    order = np.argsort(-y)
    mass = np.cumsum((y * np.gradient(x))[order])
    return float(min(y.max(), 1.25 * y[order[np.searchsorted(mass, mass[-1] / 6)]]))
