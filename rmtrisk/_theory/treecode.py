"""Sums over a spectrum at points close to it, in O(log d) terms for each point.

`panels` requires the pole of the summand to be far from the positive axis. Here it may be
arbitrarily close: the values are grouped in blocks of 20, 80, 320, …, and 20 Chebyshev nodes in
log t replace each block whose distance from the pole exceeds its width.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._core.blocks import iterate_blocks
from .._core.types import Array
from .._numerics.chebyshev import ChebyshevRule

_ORDER = 20  # a pole one width away gives an error of (3 + √8)⁻²⁰, which is round-off
_FANOUT = 4
_LARGE_SIZE, _LARGE_FANOUT = 10**5, 16  # of the lowest level, whose compression dominates the cost
_MAX_LOG_WIDTH = 2.0  # in log t, so that powers of t are resolved too
_MAX_LINEAR_RATIO = 1.01  # across a block whose nodes can be in t instead of log t
_MAX_DIRECT_SIZE = 8 * _ORDER  # up to this many values, direct summation is faster
_TILE_SIZE = 256  # points that share a selection of blocks
_MAX_TILE_TERMS = 48000  # a tile with more terms is split
_MAX_CACHED_SIZE = 400  # inner blocks; only a small tree selects the same blocks repeatedly
_MAX_CACHE_ENTRIES = 128
_RULE = ChebyshevRule(_ORDER)


class TreeNodes(NamedTuple):
    """Weighted nodes that approximate the spectrum. Each belongs to a block of its values."""

    t: Array  # a column
    weights: Array
    minima: Array  # the minimum of each block, ascending
    starts: Array  # the index of that minimum, followed by the number of values

    def partition_nodes(self, size: Array) -> tuple[Array, Array]:
        """Return a mask of the nodes below each `size`, and the index of the next value."""
        return self.minima[:, None] <= size, self.starts[self.minima.searchsorted(size, "right")]


type Kernel = Callable[..., tuple[Array, ...]]


class Tree:
    """A hierarchy of compressed blocks of positive, ascending, distinct `values`.

    Each of `rows` holds a weight for every value. `compute_sums` uses the first row.
    """

    def __init__(self, values: Array, rows: Sequence[Array]) -> None:
        self.uncompressed = TreeNodes(values[:, None], rows[0], values, np.arange(values.size + 1))
        self._rows, self._factor = rows, 1.0
        self._node_cache: dict[bytes, tuple[Array, TreeNodes]] = {}
        if values.size > _MAX_DIRECT_SIZE:
            self._build_levels(values)

    def scale_weights(self, factor: float) -> Tree:
        """Return a tree that shares these blocks, and sums `factor` times the first row."""
        tree = copy.copy(self)
        tree._factor, tree._node_cache = factor, {}
        weights = self._rows[0] if factor == 1 else self._rows[0] * factor
        tree.uncompressed = self.uncompressed._replace(weights=weights)
        return tree

    def select_nodes(self, u: Array) -> tuple[Array, Array]:
        """Return a column of nodes that serves all poles `u` at once, and unscaled `rows` on it."""
        if self.uncompressed.minima.size <= _MAX_DIRECT_SIZE:
            return self.uncompressed.t, np.array(self._rows)
        logs, angles = np.log(np.abs(u)), np.abs(np.angle(u))
        admissible = self._find_admissible(slice(None), logs.min(), logs.max(), angles.min())
        (near,) = np.nonzero(~admissible)
        admissible[near] = self._find_admissible(near[:, None], logs, logs, angles).all(axis=1)
        blocks = self._select_blocks(admissible)
        return self._t[blocks].reshape(-1, 1), self._weights[:, blocks].reshape(len(self._rows), -1)

    def compute_sums(
        self, kernel: Kernel, u: Array, *args: Array, exact: bool = False
    ) -> list[Array]:
        """Return `kernel(nodes, u, *args)`, whose summands may be singular at t = u and t = ū."""
        size = self.uncompressed.minima.size
        if u.size * size <= _MAX_TILE_TERMS:
            return list(kernel(self.uncompressed, u, *args))
        tiles: Iterator[tuple[Array | slice, TreeNodes]]
        if exact or size <= _MAX_DIRECT_SIZE:
            step = max(_MAX_TILE_TERMS // (3 * size), 1)
            tiles = ((slice(i, i + step), self.uncompressed) for i in range(0, u.size, step))
        else:
            tiles = self._iterate_tiles(u)
        outputs: list[Array] = []
        for tile, nodes in tiles:
            results = kernel(nodes, u[tile], *(column[tile] for column in args))
            outputs = outputs or [np.empty((*r.shape[:-1], u.size), r.dtype) for r in results]
            for output, result in zip(outputs, results, strict=True):
                output[..., tile] = result
        return outputs

    def _build_levels(self, values: Array) -> None:
        """Store the blocks of all levels in one array, from the values themselves to the root."""
        self._leaf_count = -(-values.size // _ORDER)
        self._leaf_fanout = _LARGE_FANOUT if values.size >= _LARGE_SIZE else _FANOUT
        fanouts, sizes = [1], [self._leaf_count]
        while sizes[-1] > 1:
            fanouts.append(_FANOUT if len(sizes) > 1 else self._leaf_fanout)
            sizes.append(-(-sizes[-1] // fanouts[-1]))
        bounds = np.cumsum([0, *sizes])
        indices = np.arange(bounds[-1]) - bounds[:-1].repeat(sizes)  # within each level
        lengths = (_ORDER * np.cumprod(fanouts)).repeat(sizes)
        self._starts = indices * lengths
        low, high = values[self._starts], values.take(self._starts + lengths - 1, mode="clip")
        self._t = np.empty((bounds[-1], _ORDER))
        self._weights = np.zeros((len(self._rows), *self._t.shape))
        self._t[self._leaf_count - 1] = values[-1]
        for array, row in zip((self._t, *self._weights), (values, *self._rows), strict=True):
            array.ravel()[: values.size] = row
        for level, fanout in enumerate(fanouts[1:], 1):
            first_child, first = bounds[level - 1 : level + 1]
            for chunk in iterate_blocks(sizes[level], 2 * fanout * _ORDER):
                blocks = slice(first + chunk.start, first + chunk.stop)
                stop = min(first_child + fanout * chunk.stop, first)
                children = slice(first_child + fanout * chunk.start, stop)
                self._t[blocks], self._weights[:, blocks] = _compress_blocks(
                    self._t[children], self._weights[:, children], low[blocks], high[blocks], fanout
                )
        # The remaining arrays omit the leaves, which are exact. The root is its own parent.
        inner = slice(self._leaf_count, None)
        parents = (bounds[1:].repeat(sizes) + indices // _FANOUT)[inner]
        self._parents = np.minimum(parents, bounds[-1] - 1) - self._leaf_count
        self._lowest_level_size = sizes[1]
        self._low, self._high = np.log(low[inner]), np.log(high[inner])
        width = self._high - self._low
        self._min_squared_distance = np.where(width <= _MAX_LOG_WIDTH, (width + 1e-12) ** 2, np.inf)

    def _find_admissible(
        self, index: Array | slice, low: Array, high: Array, angle: Array
    ) -> Array:
        """Return which inner blocks are far from poles at `angle` with log |u| in [low, high]."""
        distance = np.maximum(np.maximum(self._low[index] - high, low - self._high[index]), 0)
        admissible: Array = distance * distance + angle * angle > self._min_squared_distance[index]
        return admissible

    def _select_blocks(self, admissible: Array) -> Array:
        """Return the largest `admissible` blocks, and the leaves that they do not cover."""
        covered = admissible[self._parents]
        covered[-1] = False
        (inner,) = np.nonzero(admissible & ~covered)
        (near,) = np.nonzero(~admissible[: self._lowest_level_size])
        leaves = near[:, None] * self._leaf_fanout + np.arange(self._leaf_fanout)
        return np.concatenate([leaves[leaves < self._leaf_count], inner + self._leaf_count])

    def _iterate_tiles(self, u: Array) -> Iterator[tuple[Array, TreeNodes]]:
        logs, angles = np.log(np.abs(u)), np.abs(np.angle(u))
        order = np.argsort(logs)
        pending = [order[start : start + _TILE_SIZE] for start in range(0, u.size, _TILE_SIZE)]
        while pending:
            tile = pending.pop()
            bounds = logs[tile[0]], logs[tile[-1]], angles[tile].min()
            admissible = self._find_admissible(slice(None), *bounds)
            key = admissible.tobytes()
            blocks, nodes = self._node_cache.get(key) or (self._select_blocks(admissible), None)
            if tile.size > 1 and tile.size * blocks.size * _ORDER > _MAX_TILE_TERMS:
                pending += [tile[: tile.size // 2], tile[tile.size // 2 :]]
                continue
            nodes = nodes or self._gather_nodes(blocks)
            if admissible.size <= _MAX_CACHED_SIZE and len(self._node_cache) < _MAX_CACHE_ENTRIES:
                self._node_cache[key] = blocks, nodes
            yield tile, nodes

    def _gather_nodes(self, blocks: Array) -> TreeNodes:
        blocks = blocks[np.argsort(self._starts[blocks])]
        values, is_leaf = self.uncompressed.minima, blocks < self._leaf_count
        starts = self._starts[blocks, None] + is_leaf[:, None] * np.arange(_ORDER)
        starts = np.minimum(starts.ravel(), values.size - 1)
        t, weights = self._t[blocks].reshape(-1, 1), self._weights[0, blocks].ravel()
        return TreeNodes(t, weights * self._factor, values[starts], np.append(starts, values.size))


def _compress_blocks(
    t: Array, rows: Array, low: Array, high: Array, fanout: int
) -> tuple[Array, Array]:
    """Merge each `fanout` blocks into Chebyshev nodes in log t, with the same moments."""
    if missing := -len(t) % fanout:
        t = np.concatenate([t, t[-1:].repeat(missing, axis=0)])
        rows = np.concatenate([rows, np.zeros((len(rows), missing, _ORDER))], axis=1)
    low, high, t = low[:, None], high[:, None], t.reshape(low.size, -1)
    if (high <= _MAX_LINEAR_RATIO * low).all():  # t is then nearly linear in log t, and is cheaper
        x, radius = t - low, (high - low) / 2
        nodes = low + radius * (1 + _RULE.nodes)
    else:
        x, radius = np.log(t / low), np.log(high / low) / 2
        nodes = low * np.exp(radius * (1 + _RULE.nodes))
    x /= np.where(radius > 0, radius, np.inf)
    x -= 1
    moments = _RULE.compute_moments(x.clip(-1, 1, out=x), rows.reshape(len(rows), *x.shape))
    return nodes, _RULE.solve_weights(moments).reshape(len(rows), -1, _ORDER)
