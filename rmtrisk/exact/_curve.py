"""The expected risk at finite n for Gaussian X: closed forms at λ = 0 and ∞, else integrals."""

from collections.abc import Callable, Iterator

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.errors import ConvergenceError
from .._core.progress import show_progress
from .._core.types import Array
from .._numerics.special import multiply_zero_safe
from .._theory.compressed_problem import CompressedProblem
from .._theory.eigenbasis import Eigenbasis
from . import _grids
from ._grids import Saddle
from ._integrals import Integrals

# Compression is inaccurate where v is near a pole −1/t. If a panel near κ has more values than
# this, h(v) is negligible there.
_MAX_EXACT_PANEL_SIZE = 128
_NARROW_CURVATURE = 30.0  # at or above this, the arc stays at least π/2 from the poles
_MIN_PROGRESS_POINTS = 1000  # fewer take under a second
_BATCH_ELEMENTS = 40_000
_AUXILIARY_VARIANCE = 1e30  # relative to the largest eigenvalue, or to κ if that is larger
_SATURATION_RATIO = 1e150  # a penalty this many times the largest eigenvalue is treated as ∞


def compute_risk_components(
    basis: Eigenbasis, lam: Array, n: Array, with_progress: bool = False
) -> tuple[Array, Array, Array]:
    """Return the bias, the variance and the training error, for λ ≥ 0 and integer n."""
    lam, n = np.broadcast_arrays(lam, n)
    progress = None if with_progress and n.size > _MIN_PROGRESS_POINTS else False
    with show_progress(n.size, "points", progress) as advance:

        def compute_block(lam: Array, n: Array) -> tuple[Array, Array, Array]:
            components = _compute_component_block(basis, lam, n)
            advance(n.size)
            return components

        bias, variance, train = apply_blockwise(compute_block, lam.ravel(), n.ravel(), width=32)
    return bias.reshape(n.shape), variance.reshape(n.shape), train.reshape(n.shape)


def _compute_component_block(basis: Eigenbasis, lam: Array, n: Array) -> tuple[Array, Array, Array]:
    problem = CompressedProblem.from_basis(basis)
    equation, noise_var = problem.equation, problem.noise_var
    lam, n_minus_rank = lam / problem.unit, n - equation.rank
    # For least squares with n > rank, the inverse of XᵀX has an inverse Wishart distribution.
    bias, gain = np.full(n.size, problem.null_space_bias), problem.test_per_value.sum()
    gains, train = gain / (n_minus_rank - 1), noise_var * n_minus_rank / n

    saturated = (lam > _SATURATION_RATIO * equation.largest) | problem.is_zero_covariance
    if problem.coupling is None:
        bias[saturated] += problem.paired.sum()
    else:
        bias[saturated] += np.append(problem.coupling, 2 * problem.null_coupling).sum()
    gains[saturated], train[saturated] = 0, noise_var + problem.signal_times_value.sum()

    (active,) = np.nonzero(~saturated & ((lam > 0) | (n_minus_rank < 0)))
    if active.size:
        results = _integrate_by_regime(basis, lam[active], n[active])
        bias[active], gains[active], train[active] = np.maximum(results, 0)
    gains[(lam == 0) & (np.abs(n_minus_rank) <= 1)] = multiply_zero_safe(gain, np.inf)
    if (is_nan := np.isnan(bias + gains + train)).any():
        raise ConvergenceError(
            f"the exact risk at n={n[is_nan][0]:g}, lam={lam[is_nan][0] * problem.unit:g} exceeds "
            "the float64 range; increase lam, or set the smallest eigenvalues of cov to 0"
        )
    return bias, multiply_zero_safe(noise_var, gains), train


def _integrate_by_regime(basis: Eigenbasis, lam: Array, n: Array) -> Array:
    """Return the bias, the variance per unit of noise and the training error, as rows."""
    equation = CompressedProblem.from_basis(basis).equation
    n_minus_rank = n - equation.rank
    kappa, alpha, _ = equation.solve_kappa(lam, n, n_minus_rank)
    sums = equation.compute_dof_sums(kappa)
    power, curvature = n - sums.integer_part, alpha + sums.overlap
    # Without a penalty c(u) decays like 1/u, and at n = rank − 1 only the bias is finite.
    growth = np.where(lam > 0, 2, np.where(n_minus_rank < -1, 1, 0))

    results, is_narrow = np.empty((3, n.size)), curvature >= _NARROW_CURVATURE
    for mask in (is_narrow, ~is_narrow & (n > 1), n == 1):
        if mask.any():
            max_exact_size = 0 if mask is is_narrow else _MAX_EXACT_PANEL_SIZE
            problem = CompressedProblem.from_basis(basis, max_exact_size=max_exact_size)
            tau = np.minimum(problem.equation.nodes.T / kappa[mask, None], 1e300)
            is_large = ~problem.equation.mask_nodes_below(kappa[mask]).T
            saddle = Saddle(tau, is_large, power[mask], alpha[mask], curvature[mask], growth[mask])
            results[:, mask] = _integrate_risk(problem, saddle, kappa[mask], n[mask])
    return results


def _integrate_risk(problem: CompressedProblem, saddle: Saddle, kappa: Array, n: Array) -> Array:
    counts, test, signal = problem.equation.counts, problem.test, problem.signal
    if n[0] == 1:
        saddle = _add_auxiliary_feature(saddle)
        counts, test, signal = np.append(counts, 1), np.append(test, 0), np.append(signal, 0)
    low, high = _grids.find_integration_bounds(saddle, counts)
    lengths = np.ceil((high - low) / _grids.compute_step_size(saddle.curvature)) + 1
    angle, arc_sizes = _grids.compute_contour_arc(saddle.curvature)

    apply_coupling = _make_coupling_operator(problem, counts.size)
    results = np.empty((3, n.size))
    for batch in _iterate_batches(lengths, counts.size):
        y = np.linspace(low[batch], high[batch], int(lengths[batch].max()), axis=1)
        arc_size = arc_sizes[batch].max()
        theta = angle[batch, None] * (np.arange(0.5, arc_size) / arc_size)
        local = saddle.select_points(batch)
        integrals = Integrals(local, counts, np.ascontiguousarray(y), theta)
        slope, residual = integrals.differentiate_by_alpha()
        bias = problem.null_space_bias + integrals.compute_shrinkage_bias(apply_coupling)
        bias += integrals.compute_cross_bias(test, signal)
        if problem.coupling is not None:
            diagonal = integrals.compute_resolvent_diagonal()[:, : len(problem.null_coupling)]
            bias += 2 * diagonal @ problem.null_coupling[:, 0]
        scale = kappa[batch] * problem.unit
        error = (slope @ signal * scale + problem.noise_var * residual) * local.alpha
        results[:, batch] = bias, slope @ test / scale, error * local.alpha / n[batch]
    return results


def _add_auxiliary_feature(saddle: Saddle) -> Saddle:
    """Append a feature of infinite variance, which turns n = 1 into an equivalent n = 2."""
    auxiliary = _AUXILIARY_VARIANCE * np.maximum(saddle.tau[:, -1:], 1)
    tau, is_large = np.hstack([saddle.tau, auxiliary]), np.hstack([saddle.is_large, auxiliary > 0])
    return saddle._replace(tau=tau, is_large=is_large)


def _make_coupling_operator(problem: CompressedProblem, size: int) -> Callable[[Array], Array]:
    """Return multiplication by AᵢⱼBᵢⱼ, zero-padded to `size` nodes for the auxiliary feature."""
    padding = (0, size - problem.paired.size)
    if problem.coupling is None:
        return np.pad(problem.paired, padding)[:, None].__mul__
    return np.pad(problem.coupling, padding).__matmul__


def _iterate_batches(lengths: Array, width: int) -> Iterator[Array]:
    """Yield indices of points with similar grid lengths, in batches that fit the CPU cache."""
    order = np.argsort(-lengths)
    while order.size:
        longest = lengths[order[0]]
        count = max(1, int(_BATCH_ELEMENTS / (longest * (width + longest))))
        yield order[:count]
        order = order[count:]
