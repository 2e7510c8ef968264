"""The Marchenko–Pastur equation for any spectrum, on the real axis left of the bulk.

With df₁(κ) = Σ t/(t + κ) and df₂(κ) = Σ t²/(t + κ)², the effective penalty κ = 1/m̲(−λ) is the
root of κ·(1 − df₁(κ)/n) = λ that has df₂(κ) < n. Throughout, p = t/(t + κ) and s = κ/(t + κ).
"""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.types import EPS, SMALLEST_SUBNORMAL, TINY, Array
from .._numerics.roots import find_root
from .panels import Panels

_LOG_STEP = 1 / 16  # of the table in log κ: an interpolated guess then needs one Newton step
_TAIL_OFFSETS = np.cumsum(_LOG_STEP * 1.15 ** np.arange(42))  # 60 decades past each end
_SATURATION_RATIO = 1e100  # κ = λ where λ exceeds the largest eigenvalue by this factor
_MAX_PENALTY = 1e300  # replaces λ = ∞
_RTOL = 1e-6  # for λ ≥ 0 the equation's curvature is at most 1, so the error is below 1e-12
_RTOL_NEAR_EDGE = 1e-11  # for λ < 0 the root can be nearly double
_MIN_RELATIVE_GAP = 1e-2  # of (n − df₂)/n; below it, the subtraction loses over two digits
_MAX_FACTOR = 1e200  # of a weight or a squared ratio of values, in `compute_square_sums`
_SCALAR_STEPS = 4


class Solution(NamedTuple):
    kappa: Array
    residual_dof: Array  # n − df₁, which is nλ/κ
    past_edge: Array | np.bool  # where −λ reaches the bulk: there is no root, and κ is arbitrary


class DofSums(NamedTuple):
    """df₁ = `integer_part` − `remainder` and df₂ = df₁ − `overlap`, where `overlap` is Σ p·s.

    `integer_part` counts the eigenvalues above κ exactly. In a wide gap of the spectrum df₁ equals
    that integer up to round-off error, and only `remainder` has the precision that determines κ.
    """

    integer_part: Array
    remainder: Array
    overlap: Array


class SquareSums(NamedTuple):
    """Σ w·p² and Σ w·s² for each row w of two sets of weights, and `overlap`, as in `DofSums`."""

    of_p: Array
    of_s: Array
    overlap: Array


class FixedPoint:
    """The equation for positive, ascending `values`, whose multiplicities are `weights[0]`.

    Further rows of `weights` are compressed with them; panels of up to `max_exact_size` values are
    not compressed. The domain is κ > −min(values) with `allow_negative`, and κ ≥ 0 otherwise.
    Nodes, κ and λ are in units of `unit`, a power of two.
    Methods take both n and `n_minus_rank`, which the caller can compute without cancellation.
    """

    def __init__(
        self,
        values: Array,
        weights: Array,
        allow_negative: bool = False,
        max_exact_size: int = 0,
        unit: float = 1.0,
    ) -> None:
        self.smallest, self.largest = values.item(0) / unit, values.item(-1) / unit
        origin = values.item(0) if allow_negative else 0.0
        self.panels = panels = Panels(values, origin, max_exact_size, unit)
        self.nodes = panels.nodes[:, None]
        self.weights = panels.project_weights(weights)
        self.counts = self.weights[0]
        totals = np.add.reduceat(weights[0], panels.starts)
        self.rank = float(totals.sum())
        self._panel_minima = values[panels.starts] / unit
        self._node_panel_minima = np.repeat(self._panel_minima, panels.sizes)[:, None]
        self._suffix_counts = np.concatenate([totals, [0.0]])[::-1].cumsum()[::-1]

    def compute_filter_factors(self, kappa: Array) -> tuple[Array, Array]:
        """Return p and s, as nodes × points."""
        total = self.nodes + kappa
        return self.nodes / total, np.divide(kappa, total, out=total)

    def mask_nodes_below(self, kappa: Array) -> Array:
        """Return a mask of the nodes that `DofSums.integer_part` excludes, as nodes × points."""
        return self._node_panel_minima <= kappa

    def compute_dof_sums(self, kappa: Array) -> DofSums:
        def compute_block(kappa: Array) -> tuple[Array, Array]:
            p, s = self.compute_filter_factors(kappa)
            overlap = self.counts @ (p * s)
            return compute_remainder(self.counts, p, s, self.mask_nodes_below(kappa)), overlap

        integer_part = self._suffix_counts[self._panel_minima.searchsorted(kappa, "right")]
        return DofSums(integer_part, *apply_blockwise(compute_block, kappa, width=self.nodes.size))

    def compute_square_sums(self, kappa: Array, p_weights: Array, s_weights: Array) -> SquareSums:
        """Return the sums at a vector or a scalar, for weights of shape rows × nodes.

        NumPy warnings must be disabled.
        """

        def sum_directly(kappa: Array) -> tuple[Array, Array, Array]:
            p, s = self.compute_filter_factors(kappa)
            return p_weights.dot(p * p), s_weights.dot(s * s), self.counts.dot(p * s)

        def sum_factored(total: Array, kappa: Array) -> Array:
            ratio = self.nodes + kappa
            sums: Array = weights.dot(np.square(np.divide(total, ratio, out=ratio), out=ratio))
            return sums

        if not kappa.ndim:
            of_p, of_s, overlap = sum_directly(kappa)
            return SquareSums(of_p[:, 0], of_s[:, 0], overlap[0])
        # With ratio = (smallest + κ)/(t + κ), and p₀ and s₀ at the smallest value, s = s₀·ratio and
        # p = p₀·(t/smallest)·ratio. So one array, ratio², serves all sums at under half the cost.
        relative, width = self.nodes[:, 0] / self.smallest, self.nodes.size
        weights = np.concatenate([p_weights * relative**2, s_weights, [self.counts * relative]])
        if max(relative[-1] ** 2, np.abs(weights).max()) > _MAX_FACTOR:
            return SquareSums(*apply_blockwise(sum_directly, kappa, width=width))
        total = self.smallest + kappa
        sums = weights if width == 1 else apply_blockwise(sum_factored, total, kappa, width=width)
        p, s, split = self.smallest / total, kappa / total, len(p_weights)
        return SquareSums(sums[:split] * p * p, sums[split:-1] * s * s, sums[-1] * p * s)

    def compute_residual_dof(self, sums: DofSums, n: Array, n_minus_rank: Array) -> Array:
        """Return n − df₁. Adding `sums.overlap` gives n − df₂."""
        difference = np.where(sums.integer_part == self.rank, n_minus_rank, n - sums.integer_part)
        residual: Array = difference + sums.remainder
        return residual

    def compute_dof_gaps(self, kappa: Array, n: Array, n_minus_rank: Array) -> tuple[Array, Array]:
        """Return n − df₁ and n − df₂, each with an error of round-off relative to n − df₂.

        Plain sums cost a third as much as `DofSums`, which only points with df₂ near n need.
        """
        df1, df2 = apply_blockwise(self._sum_dof, kappa, width=self.nodes.size)
        n_minus_df1, n_minus_df2 = n - df1, n - df2
        (near,) = (n_minus_df2 < _MIN_RELATIVE_GAP * n).nonzero()
        if near.size:
            sums = self.compute_dof_sums(kappa[near])
            n_minus_df1[near] = self.compute_residual_dof(sums, n[near], n_minus_rank[near])
            n_minus_df2[near] = n_minus_df1[near] + sums.overlap
        return n_minus_df1, n_minus_df2

    def _sum_dof(self, kappa: float | Array) -> tuple[Array, Array]:
        """Return df₁ and df₂."""
        p = self.nodes + kappa
        df1 = self.counts.dot(np.divide(self.nodes, p, out=p))
        return df1, self.counts.dot(np.square(p, out=p))

    def compute_penalty(self, kappa: Array, n: Array, n_minus_rank: Array) -> Array:
        """Return λ = κ·(1 − df₁/n), the inverse of `solve_kappa`."""
        lam: Array = (
            kappa * self.compute_residual_dof(self.compute_dof_sums(kappa), n, n_minus_rank) / n
        )
        return lam

    def solve_kappa(
        self, lam: float | Array, n: Array, n_minus_rank: Array, allow_scalar: bool = False
    ) -> Solution:
        """Solve for κ. The arguments are vectors or scalars, and the result holds vectors.

        With `allow_scalar` it may hold scalars instead, if all arguments are scalars.
        """
        is_scalar = not (np.ndim(lam) or n.ndim or n_minus_rank.ndim)
        if is_scalar and (root := self._solve_scalar(float(lam), float(n), float(n_minus_rank))):
            kappa = np.array(root, ndmin=0 if allow_scalar else 1)[()]
            return Solution(kappa, lam / kappa * n, np.False_)
        lam = np.atleast_1d(lam).clip(-_MAX_PENALTY, _MAX_PENALTY)
        capped = np.minimum(lam, min(_SATURATION_RATIO * self.largest, _MAX_PENALTY))
        if self.nodes.size == 1:
            kappa, past_edge = _solve_isotropic(
                capped / self.smallest, self.rank, n, n_minus_rank / n
            )
            kappa *= self.smallest
        else:
            columns = np.empty((3, *np.broadcast(capped, n, n_minus_rank).shape))
            columns[0], columns[1], columns[2] = capped, n, n_minus_rank
            kappa, past_edge = self._solve_by_newton(*columns)
        if past_edge.any() or (lam > capped).any():
            kappa = np.where(past_edge, self.smallest, np.where(lam > capped, lam, kappa))
        residual = lam / kappa * n
        if (kappa == 0).any():
            residual = np.where(kappa == 0, n_minus_rank, residual)
        return Solution(kappa, residual, past_edge)

    def find_lower_edge(self, n: Array, n_minus_rank: Array) -> tuple[Array, Array]:
        """Return κ and λ at df₂ = n, where −λ is the lower edge. Requires `allow_negative`."""

        def compute_slope(kappa: Array) -> Array:
            total = self.nodes + kappa
            slope: Array = 2 * self.counts @ ((self.nodes / total) ** 2 / total)
            return slope

        def evaluate_equation(kappa: Array, n: Array, n_minus_rank: Array) -> tuple[Array, Array]:
            sums = self.compute_dof_sums(kappa)
            n_minus_df2 = self.compute_residual_dof(sums, n, n_minus_rank) + sums.overlap
            # Newton's step for df₂^(−1/2), which is nearly linear in κ.
            factor = 2 * (n - n_minus_df2) / (n + np.sqrt(n * (n - n_minus_df2)))
            slope = apply_blockwise(compute_slope, kappa, width=self.nodes.size)
            return n_minus_df2, factor * n_minus_df2 / slope

        isotropic = -n_minus_rank / (n + np.sqrt(n * self.rank))  # the root for Σ = I
        smallest_only = np.sqrt(self.counts[0] / n) - 1  # the root without the larger eigenvalues
        low = self.smallest * np.where(n_minus_rank > 0, smallest_only, isotropic)
        high = isotropic * np.where(n_minus_rank > 0, self.smallest, self.largest)
        # For a large n the bounds can round to the pole at −smallest.
        low, high = np.maximum([low, high], (4 * EPS - 1) * self.smallest)
        kappa = find_root(evaluate_equation, low, low, high, n, n_minus_rank, rtol=_RTOL_NEAR_EDGE)
        return kappa, self.compute_penalty(kappa, n, n_minus_rank)

    @cached_property
    def grid(self) -> Array:
        """An ascending grid of positive κ that resolves every spectral sum."""
        return np.exp(make_graded_grid(np.log(self.smallest) - 2, np.log(self.largest) + 2))

    @cached_property
    def _table(self) -> DofSums:
        return self.compute_dof_sums(self.grid)

    @cached_property
    def _search_columns(self) -> tuple[Array, Array]:
        """1/κ and df₁ on the grid. Both decrease along it."""
        return 1 / self.grid, self._table.integer_part - self._table.remainder

    @cached_property
    def _table_lists(self) -> tuple[list[float], list[float]]:
        return self.grid.tolist(), self._search_columns[1].tolist()

    def _solve_scalar(self, lam: float, n: float, n_minus_rank: float) -> float | None:
        """Return the root κ > 0 of one well-conditioned equation, or None.

        The vectorized solver spends over 100 µs on NumPy's call overhead. Here the table's cell is
        the bracket, and two Newton steps on Python floats usually suffice.
        """
        if self.nodes.size == 1 or not 0 <= lam < self.largest / EPS:
            return None
        (grid, df1), alpha = self._table_lists, n * lam
        cell = bisect_left(range(len(grid)), -n, key=lambda k: -df1[k] - alpha / grid[k])
        if not 0 < cell < len(grid) or (not lam and n_minus_rank >= 0):
            return None
        low, high = grid[cell - 1 : cell + 1]
        before, after = df1[cell - 1] + alpha / low - n, df1[cell] + alpha / high - n
        kappa = low * (high / low) ** (before / (before - after))
        for _ in range(_SCALAR_STEPS):
            n_minus_df1, n_minus_df2 = (n - dof.item() for dof in self._sum_dof(kappa))
            if n_minus_df2 < _MIN_RELATIVE_GAP * n:  # the subtractions would lose precision
                return None
            step: float = (kappa * n_minus_df1 - alpha) / n_minus_df2
            kappa -= step
            if abs(step) <= _RTOL * kappa:
                return float(kappa)
        return None

    def _solve_by_newton(self, lam: Array, n: Array, n_minus_rank: Array) -> tuple[Array, Array]:
        def evaluate_equation(
            kappa: Array, lam: Array, n: Array, n_minus_rank: Array
        ) -> tuple[Array, Array]:
            n_minus_df1, n_minus_df2 = self.compute_dof_gaps(kappa, n, n_minus_rank)
            value = kappa * (n_minus_df1 / n) - lam
            return value, value / (n_minus_df2 / n)

        clipped_lam = np.maximum(lam, 0)
        low = np.where(lam > 0, lam, TINY)
        high = 2 * (clipped_lam + self.counts @ self.nodes / n)
        past_edge, (negative,) = np.zeros(lam.shape, bool), (lam < 0).nonzero()
        if negative.size:
            _, first, inverse = np.unique(n[negative], return_index=True, return_inverse=True)
            kappa, edge_lam = self.find_lower_edge(
                n[negative[first]], n_minus_rank[negative[first]]
            )
            low[negative] = kappa[inverse]
            past_edge[negative] = lam[negative] <= edge_lam[inverse] * (1 - 8 * EPS)
            high[negative[n_minus_rank[negative] > 0]] = 0

        kappa = np.zeros(lam.shape)
        active = index_where(~past_edge & ((lam != 0) | (n_minus_rank < 0)))
        lam, n, n_minus_rank = lam[active], n[active], n_minus_rank[active]
        alpha, cell = n * clipped_lam[active], self._search_ridge_table(clipped_lam[active], n)
        start = self.interpolate_root(cell, lambda inverse: (alpha * inverse,) * 2, n, n_minus_rank)
        arguments = low[active], high[active], lam, n, n_minus_rank
        rtol = _RTOL_NEAR_EDGE if negative.size else _RTOL
        kappa[active] = find_root(evaluate_equation, start, *arguments, rtol=rtol)
        return kappa, past_edge

    def search_table(self, is_below_root: Callable[[Array, Array], Array], size: int) -> Array:
        """Return for each of `size` points the last cell at which `is_below_root(1/κ, df₁)`."""
        inverse, df1 = self._search_columns
        cell, remaining = np.zeros(size, np.intp), inverse.size - 1
        while half := remaining // 2:
            middle = cell + half
            cell = np.where(is_below_root(inverse[middle], df1[middle]), middle, cell)
            remaining -= half
        return cell

    def _search_ridge_table(self, lam: Array, n: Array) -> Array:
        """Return the cells of the roots for λ ≥ 0. A curve in n or λ alone needs one sorted key."""
        inverse, df1 = (column[1:-1] for column in self._search_columns)
        with np.errstate(all="ignore"):
            if n.size and (lam == lam[0]).all():
                return np.asarray(((1 - lam[0] * inverse) / df1).searchsorted(1 / n))
            if n.size and (n == n[0]).all():
                return np.asarray(((1 - df1 / n[0]) / inverse).searchsorted(lam, "right"))
        alpha = n * lam
        return self.search_table(lambda inverse, df1: df1 + alpha * inverse > n, n.size)

    def interpolate_root(
        self,
        cell: Array,
        compute_term: Callable[[Array], tuple[Array, ...]],
        n: Array,
        n_minus_rank: Array,
    ) -> Array:
        """Invert the cubic of n − df₁ − term in the `cell` of the table where it changes sign.

        `compute_term(1/κ)` returns the term, which is nλ/κ for ridge, and its slope in −log κ.
        """
        grid, table, (inverse, _) = self.grid, self._table, self._search_columns
        ends = np.array([cell, cell + 1])
        sums, inverse = DofSums(*(column.take(ends) for column in table)), inverse.take(ends)
        term, term_slope = compute_term(inverse)
        value = self.compute_residual_dof(sums, n, n_minus_rank) - term
        slope = sums.overlap + term_slope
        rise, run = value[1] - value[0], np.log(grid[1:] / grid[:-1])[cell]
        u = (-value[0] / rise).clip(0, 1)
        correction = (rise / slope[0] - run) * (1 - u) - (rise / slope[1] - run) * u
        start: Array = np.exp(u * (run + (1 - u) * correction)) / inverse[0]
        return start


def compute_remainder(counts: Array, p: Array, s: Array, below: Array) -> Array:
    """Return the `remainder` of `DofSums`, for real or complex κ. Overwrites `s`."""
    remainder: Array = counts @ np.negative(p, out=s, where=below)
    return remainder


def index_where(mask: Array) -> Array | slice:
    """Return an index of the true entries of a vector, as a slice if that selects all of them."""
    return slice(None) if mask.all() else mask.nonzero()[0]


def make_graded_grid(first: float, last: float) -> Array:
    """Return a uniform grid from `first` to `last`, extended by geometrically growing steps."""
    uniform = np.arange(first, last + _LOG_STEP, _LOG_STEP)
    return np.concatenate([first - _TAIL_OFFSETS[::-1], uniform, uniform[-1] + _TAIL_OFFSETS])


def _solve_isotropic(
    lam: Array, rank: float, n: Array, one_minus_gamma: Array
) -> tuple[Array, Array | np.bool]:
    """Return κ for Σ = I, from κ² + (1 − γ − λ)·κ = λ with γ = rank/n, and `past_edge`."""
    linear = lam - one_minus_gamma
    past_edge: Array | np.bool = np.False_
    discriminant = linear * linear + 4 * lam
    if (lam < 0).any():
        upper = (1 + np.sqrt(rank / n)) ** 2
        lower = one_minus_gamma * one_minus_gamma / upper
        past_edge = (lam < 0) & (-lam >= lower * (1 - 8 * EPS))
        discriminant = (lam + lower) * (lam + upper)
    total = np.sqrt(discriminant)
    total += np.abs(linear)
    total += SMALLEST_SUBNORMAL
    kappa = np.divide(2 * lam, total, out=total)
    kappa += np.maximum(linear, 0)
    return kappa, past_edge
