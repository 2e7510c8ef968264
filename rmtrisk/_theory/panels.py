"""Compression of a spectrum: a few hundred nodes replace any number of eigenvalues.

Every sum that the risk needs is Σ wᵢ·f(tᵢ), where f has its poles at t = −κ. As a function of
log(t − origin) it is analytic within π of the real line, for every κ > −origin. On a panel of
width 2, a polynomial through 16 Chebyshev nodes is then accurate to 1e-12, and weights on those
nodes with the same 16 moments give the same sum.

A panel with thousands of values is first split into narrow bins. Within a bin, a polynomial of
degree 7 in t itself is accurate to round-off, so each value costs 8 power sums and no logarithm.
"""

import math
from functools import reduce
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._core.blocks import iterate_blocks, shrink_ufunc_buffer
from .._core.types import TINY, Array
from .._numerics.chebyshev import ChebyshevRule

_RULE, _BIN_RULE = ChebyshevRule(16), ChebyshevRule(8)
_PANEL_RATIO = math.exp(2.0)  # of t − origin across one panel
_MIN_RADIUS = 0.05  # separates the nodes when a panel's values differ only by round-off error
_BIN_RADIUS = 0.02  # relative to t − origin; the interpolation error 2·(radius/2)⁸ is round-off
_MIN_BIN_SIZE, _MAX_BIN_MULTIPLE = 32, 32
_MIN_BINNED_SIZE = 6000  # for fewer values, NumPy's call overhead exceeds the saving
_BIN_NODES = 1 + _BIN_RADIUS * _BIN_RULE.nodes
_POWER_SUMS_TO_WEIGHTS = _BIN_RULE.solve_weights(np.diag(_BIN_RADIUS**-_BIN_RULE.degrees))


class _Panel(NamedTuple):
    indices: slice
    nodes: Array
    center: float = 0.0  # the geometric center of t − origin, or 0 if the nodes are values
    radius: float = 0.0  # in log(t − origin)


class Panels:
    """Nodes, in units of `unit`, for positive, ascending `values`, none of them below `origin`.

    A panel with at most `keep` values has those values as its nodes.
    """

    def __init__(
        self, values: Array, origin: float = 0.0, keep: int = 0, unit: float = 1.0
    ) -> None:
        self._values, self._origin = values, origin
        bounds = [0]
        while bounds[-1] < values.size:
            first = values.item(bounds[-1])
            upper = origin + (first - origin) * _PANEL_RATIO
            bounds.append(int(values.searchsorted(max(upper, first), "right")))
        self._panels = [self._build_panel(*ends, keep, unit) for ends in pairwise(bounds)]
        self.starts = np.array(bounds[:-1])
        self.sizes = np.array([panel.nodes.size for panel in self._panels])
        self.nodes: Array = np.concatenate([panel.nodes for panel in self._panels])

    def project_weights(self, weights: Array) -> Array:
        """Project each row of `weights` from the values onto the nodes."""
        moments = [self._compute_moments(panel, weights) for panel in self._panels if panel.center]
        solved = _RULE.solve_weights(np.concatenate(moments)) if moments else np.empty(0)
        compressed = iter(solved.reshape(len(moments), len(weights), _RULE.order))
        parts = []
        for panel in self._panels:
            part = next(compressed) if panel.center else weights[:, panel.indices]
            is_constant = part.shape[1] > panel.nodes.size
            parts.append(part.sum(axis=1, keepdims=True) if is_constant else part)
        return np.concatenate(parts, axis=1)

    def _build_panel(self, start: int, stop: int, keep: int, unit: float) -> _Panel:
        indices, origin = slice(start, stop), self._origin
        first, last = self._values.item(start), self._values.item(stop - 1)
        if first == last or stop - start <= max(keep, _RULE.order):
            return _Panel(
                indices, self._values[start : start + 1 if first == last else stop] / unit
            )
        ratio = (last - origin) / (first - origin)
        center, radius = (first - origin) * ratio**0.5, max(0.5 * math.log(ratio), _MIN_RADIUS)
        nodes = origin / unit + center / unit * np.exp(radius * _RULE.nodes)
        return _Panel(indices, nodes, center, radius)

    def _compute_moments(self, panel: _Panel, weights: Array) -> Array:
        """Return Σ w·xᵏ for each row of `weights`, with `panel` mapped into −1 ≤ x ≤ 1."""
        values, weights = self._values[panel.indices], weights[:, panel.indices]
        if bin_size := self._choose_bin_size(values):
            x, weights = self._compress_bins(values, weights, bin_size, panel.center)
        else:
            x = (values - self._origin) / panel.center
        x = np.log(x) / panel.radius
        blocks = iterate_blocks(x.size, 4 * len(weights))
        return reduce(np.add, (_RULE.compute_moments(x[b], weights[:, b]) for b in blocks))

    def _choose_bin_size(self, values: Array) -> int:
        """Return a size at which each bin of `values` is within `_BIN_RADIUS`, or 0 for no bins."""
        if values.size < _MIN_BINNED_SIZE:
            return 0
        edges = values[::_MIN_BIN_SIZE] - self._origin
        log_width = math.log((edges[1:] / edges[:-1]).max())
        return _MIN_BIN_SIZE * int(min(2 * _BIN_RADIUS / (log_width + TINY), _MAX_BIN_MULTIPLE))

    def _compress_bins(
        self, values: Array, weights: Array, bin_size: int, center: float
    ) -> tuple[Array, Array]:
        """Return (t − origin)/`center` and the weights, with 8 nodes in place of each bin."""
        binned_size = (values.size - 1) // bin_size * bin_size
        bins = values[:binned_size].reshape(-1, bin_size)
        bin_weights = weights[:, :binned_size].reshape(-1, *bins.shape)
        midpoints = bins[:, :1] + (bins[:, -1:] - bins[:, :1]) / 2
        distances = midpoints - self._origin
        power_sums = np.empty((_BIN_RULE.order, *bin_weights.shape[:2]))
        with np.errstate():
            shrink_ufunc_buffer()
            for block in iterate_blocks(len(bins), bin_size * len(weights)):
                offsets = bins[block] - midpoints[block]
                offsets /= distances[block]
                _sum_powers(offsets, bin_weights[:, block], power_sums[:, :, block])
        node_weights = power_sums.reshape(_BIN_RULE.order, -1).T @ _POWER_SUMS_TO_WEIGHTS
        nodes = (distances / center * _BIN_NODES).ravel()
        return (
            np.concatenate([nodes, (values[binned_size:] - self._origin) / center]),
            np.concatenate([node_weights.reshape(len(weights), -1), weights[:, binned_size:]], 1),
        )


def _sum_powers(x: Array, weights: Array, out: Array) -> None:
    """Set `out[k]` to the sum of `weights`·xᵏ over the last axis."""
    terms, ones = weights.copy(), np.ones(x.shape[-1])
    for degree, sums in enumerate(out):
        if degree:
            terms *= x
        np.matmul(terms, ones, out=sums)
