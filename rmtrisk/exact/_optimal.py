"""The optimal penalty at finite n. Approximations of the risk, which are far cheaper, guide it."""

from functools import partial

import numpy as np

from .._core.progress import show_progress
from .._core.sample_sizes import SampleSizes
from .._core.types import Array
from .._numerics import minimize
from .._numerics.roots import find_root
from .._theory.asymptotic_ridge import AsymptoticRidgeRisk
from .._theory.eigenbasis import Eigenbasis
from .._theory.risk_moments import RiskMoments
from ._curve import compute_risk_components

_BLOCK_SIZES = 500  # sample sizes between progress updates
_LOG_STEP = 1.0  # of the scan in log λ. Each shrinkage factor changes over a width of about 4
_TAIL_OFFSETS = np.array([1.5, 3.5, 6.5, 11, 18, 28])  # each tail has at most one minimum
# Over random models the limit was at most 1 + 0.33/(n − df₂) times the exact risk. The scan skips
# penalties where the limit exceeds 1 + _PRUNING_FACTOR/(n − df₂) times a computed exact risk.
_PRUNING_FACTOR = 4.0
_STENCIL = np.exp([-1e-3, 0, 1e-3])  # multiples of λ for the finite differences in Newton's method
# The corrected mean has a relative error of at most about 1/(n − df₂)², from this gap on.
_MIN_DOF_GAP = 3.0
_BASIN_RATIO = 4.0  # the exact minimizer is sought within this factor of the approximate one
_PROBE_RISE = 1e-7
_TIE_RTOL = 1e-10  # two risks within this tolerance differ only by quadrature error


def find_optimal_penalty(basis: Eigenbasis, sizes: SampleSizes) -> Array:
    """Return the λ in [0, ∞] that minimizes the exact excess risk at each sample size."""
    solver, (n, inverse) = AsymptoticRidgeRisk(basis), np.unique(sizes.n, return_inverse=True)
    low, high = np.log([solver.equation.smallest / 100, solver.equation.largest * 10])
    logs = np.arange(low, high + _LOG_STEP, _LOG_STEP)
    logs = np.concatenate([low - _TAIL_OFFSETS[::-1], logs, logs[-1] + _TAIL_OFFSETS])
    grid = np.exp(logs) * solver.unit
    lam = np.empty(n.size)
    with show_progress(n.size, "sizes", None if n.size > _BLOCK_SIZES else False) as advance:
        for start in range(0, n.size, _BLOCK_SIZES):
            block = slice(start, start + _BLOCK_SIZES)
            lam[block] = _search_single_basins(basis, grid, n[block])
            if (index := start + np.flatnonzero(np.isnan(lam[block]))).size:
                lam[index] = _search_by_scan(basis, grid, n[index])
            advance(n[block].size)
    return lam[inverse].reshape(sizes.n.shape)


def _compute_excess(basis: Eigenbasis, lam: Array, n: Array) -> Array:
    bias, variance, _ = compute_risk_components(basis, lam, n)
    return bias + variance


def _refine_minima(basis: Eigenbasis, start: Array, low: Array, high: Array, n: Array) -> Array:
    def compute_newton_step(lam: Array, n: Array) -> tuple[Array, Array]:
        risks = _compute_excess(basis, _STENCIL[:, None] * lam, n)
        first, second = minimize.compute_central_differences(risks)
        return first, -lam * np.expm1(-first / second * np.log(_STENCIL[2]))

    return find_root(compute_newton_step, start, low, high, n, rtol=1e-3)


def _search_single_basins(basis: Eigenbasis, grid: Array, n: Array) -> Array:
    """Return the optimal λ where the corrected mean has one competitive minimum, else NaN.

    The minimizer of that mean is then so close that Newton's method usually needs one step.
    """
    moments, lam = RiskMoments.from_basis(basis), np.full(n.size, np.nan)

    def compute_mean(lam: Array, n: Array) -> tuple[Array, Array]:
        limit, gap, correction, *_ = moments.compute_moments(lam, n[:, None], mean_only=True)
        return limit / (1 - correction.clip(-0.5, 0.5)), gap

    with np.errstate(all="ignore"):
        scan, gap = compute_mean(grid, n)
        lowest, cell = scan.min(axis=1), scan.argmin(axis=1)
        error = _PRUNING_FACTOR / 2 / np.maximum(gap, 1) ** 2 + 1e-6
        margin = 1 + error + error[np.arange(n.size), cell, None]
        mask = ~(scan > lowest[:, None] * margin)
    is_reliable = ~(mask & ~(gap >= _MIN_DOF_GAP)).any(axis=1) & ~mask[:, -1]
    minimum_count = (_mask_local_minima(scan) & mask).sum(axis=1)

    is_inner = (cell > _TAIL_OFFSETS.size) & (cell < grid.size - 1 - _TAIL_OFFSETS.size)
    if (index := np.flatnonzero(is_reliable & is_inner & (minimum_count == 1))).size:
        center = grid[cell[index]]
        offset = minimize.minimize_interpolant(
            lambda nodes: compute_mean(center[:, None] * np.exp(_LOG_STEP * nodes), n[index])[0]
        )
        low, high = center / _BASIN_RATIO, center * _BASIN_RATIO
        result = _refine_minima(basis, center * np.exp(_LOG_STEP * offset), low, high, n[index])
        lam[index] = np.where((result > 1.01 * low) & (result < high / 1.01), result, np.nan)

    # Where that mean increases from λ = 0 on, it remains to confirm the sign of the first slope.
    is_increasing = (minimum_count == 0) & (scan[:, 0] <= lowest * (1 + _TIE_RTOL))
    if (index := np.flatnonzero(is_reliable & is_increasing)).size:
        probe = grid[(scan[index] > lowest[index, None] * (1 + _PROBE_RISE)).argmax(axis=1)]
        at_zero, at_probe = _compute_excess(basis, probe * np.array([[0], [1]]), n[index])
        lam[index[at_probe > at_zero * (1 + _PROBE_RISE / 2)]] = 0
    return lam


def _search_by_scan(basis: Eigenbasis, grid: Array, n: Array) -> Array:
    """Return the best λ among 0, ∞ and the local minima that a scan in log λ brackets."""
    solver, all_points = AsymptoticRidgeRisk(basis), np.arange(n.size)
    compute_excess = partial(_compute_excess, basis)
    limit = solver.compute_excess_risk(grid, SampleSizes(n[:, None], "n", None))
    scan, limit_argmin = np.full(limit.shape, np.inf), limit.argmin(axis=1)
    scan[all_points, limit_argmin] = upper_bound = compute_excess(grid[limit_argmin], n)
    margin = 1 + _PRUNING_FACTOR / np.maximum(solver.compute_dof_gap(grid, n[:, None]), 1)
    mask = (limit <= upper_bound[:, None] * margin) | _mask_local_minima(limit) | (scan < np.inf)
    mask |= np.roll(mask, 1, axis=1) | np.roll(mask, -1, axis=1)
    point, cell = np.nonzero(mask & (scan == np.inf))
    scan[point, cell] = compute_excess(grid[cell], n[point])

    point, cell = np.nonzero(_mask_local_minima(scan))
    bracket = grid[cell - 1], grid[cell + 1]
    minimizers = _refine_minima(basis, grid[cell], *bracket, n[point])

    point, lam = minimize.append_endpoints(point, minimizers, n.size)
    scores = np.append(compute_excess(lam, n[point]), scan.min(axis=1))
    point, lam = np.append(point, all_points), np.append(lam, grid[scan.argmin(axis=1)])
    scores[(lam > 0) & (lam < np.inf)] *= 1 + _TIE_RTOL  # an endpoint wins a tie
    return minimize.select_best_candidates(point, lam, scores)


def _mask_local_minima(scan: Array) -> Array:
    """Return a mask of each row's local minima that are at most twice the row's minimum."""
    return np.pad(minimize.mask_local_minima(scan.T, _TIE_RTOL, max_gap=1).T, [(0, 0), (1, 1)])
