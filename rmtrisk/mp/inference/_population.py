"""The population spectrum behind a sample one.

With u = −1/m̲(z), the Marchenko–Pastur equation reads Σ t/(t − u) = Σ e/(e − z), over population
eigenvalues t and sample eigenvalues e. The sample gives u and the right side at any z off the real
axis, and the left side is linear in the population's counts on a grid.
"""

import numpy as np
from numpy.typing import ArrayLike

from ..._core.blocks import apply_blockwise
from ..._core.types import EPS, Array
from ..._core.validation import check_integer
from ...spectrum import Spectrum
from . import _sample
from ._maximum_entropy import solve_maximum_entropy
from ._sample import Sample

_GRID_SIZE = 300  # the approximate number of candidate eigenvalues
_GRID_MARGIN = 4.0  # beyond a sample eigenvalue, in standard deviations of the prior
_NULL_SPACE_STD = 1.5  # of log t, for the d − n directions in the null space of wide X
_NULL_SPACE_STEP = 0.1
_TARGET_POINT_COUNT = 60  # no further ray is added once there are this many points
_MAX_UNGROUPED = 2000  # smaller eigenvalues are merged into at most as many groups


def estimate_spectrum(eigenvalues: ArrayLike, *, n: int, d: int) -> Spectrum:
    """Estimate the eigenvalues of the population covariance Σ from sample eigenvalues.

    Sample eigenvalues e are more dispersed than population eigenvalues t. This function inverts
    the Marchenko–Pastur equation, with a maximum-entropy prior::

        Σ t/(t − u) = Σ e/(e − z),    u = −1/m̲(z)

    where m̲ is the Stieltjes transform of the eigenvalues of XXᵀ/n.

    Parameters
    ----------
    eigenvalues : array_like
        The eigenvalues of XᵀX/n, at most 10⁶, in any order, with or without their zeros. X may be
        centered or not.
    n, d : int
        The numbers of rows and columns of X.

    Returns
    -------
    Spectrum
        The d estimates, descending. Those after the largest 2,000 are grouped.

    Raises
    ------
    ValueError
        If `eigenvalues` is not a finite vector, is negative beyond round-off error, or has too many
        or too few entries for `n` and `d`.
    ConvergenceError
        If the maximum-entropy fit does not converge.

    See Also
    --------
    fit_noise : Fit white noise plus a few components.
    DeformedMarchenkoPastur : The forward problem.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(400, 200)) * np.repeat([2, 1], 100)
    >>> sample = np.linalg.eigvalsh(X.T @ X / 400)
    >>> print(np.quantile(sample, [0.2, 0.8]).round(1))
    [0.5 4.7]
    >>> print(np.quantile(estimate_spectrum(sample, n=400, d=200).values, [0.2, 0.8]).round(1))
    [1.  4.1]
    """
    n, d = check_integer(n, "n"), check_integer(d, "d")
    sample = _sample.check_sample_eigenvalues(eigenvalues, n, d)
    if not sample.values.size:
        return Spectrum(0.0, d)
    values, counts = estimate_population(sample.values, sample.n, sample.d)
    if sample.d < d:
        values, counts = np.append(values, 0.0), np.append(counts, d - sample.d)
    return Spectrum(values, counts)


def estimate_population(values: Array, n: int, d: int) -> tuple[Array, Array]:
    """Return population eigenvalues and counts, from min(n, d) ascending positive `values`."""
    mean = np.sum(values / d)
    population, counts = _invert_mp_equation(Sample(values / mean, n, d))
    return population * mean, counts


def _invert_mp_equation(sample: Sample) -> tuple[Array, Array]:
    """Return descending population eigenvalues and their counts, for a sample with mean 1."""
    d = sample.d
    ranks = np.arange(min(d, _MAX_UNGROUPED) + 1.0)
    if d > _MAX_UNGROUPED:
        grouped = np.rint(np.geomspace(_MAX_UNGROUPED, d, _MAX_UNGROUPED))
        ranks = np.union1d(ranks, grouped.clip(0, d))
    if _is_white_noise(sample):
        return np.ones(ranks.size - 1), np.diff(ranks)
    logs, widths, log_prior = _build_prior_grid(sample)
    matrix, target = _build_linear_system(sample, np.exp(logs), widths.min())
    weights = solve_maximum_entropy(matrix, target, log_prior)
    return _compute_bin_medians(logs[::-1], widths[::-1], weights[::-1], ranks), np.diff(ranks)


def _is_white_noise(sample: Sample) -> bool:
    """Return whether the variance and extremes exceed white noise's by at most 2 standard errors.

    A fit would then overfit. For whitened data, whose spectrum is narrower, no fit exists.
    """
    values, n, d = sample
    root, margin = np.sqrt(d / n), np.cbrt(n**-0.5 + d**-0.5) / np.sqrt(n)
    smallest, largest = np.sqrt(values[[0, -1]])
    within = abs(1 - root) - margin <= smallest and largest <= 1 + root + margin
    return bool(within and values @ values / d <= 1 + (d + 5) / n)


def _approximate_log_eigenvalues(sample: Sample) -> Array:
    """Return initial values of log t, ascending. Each direction removes one degree of freedom."""
    values, n, d = sample
    logs: Array = np.sort(np.log(values / (1 - np.arange(values.size)[::-1] / max(n, d))))
    return logs


def _build_prior_grid(sample: Sample) -> tuple[Array, Array, Array]:
    """Return the centers, widths and log prior counts of ascending bins in log t.

    The prior is a kernel density estimate whose bandwidth is the sampling error of an eigenvalue.
    """
    values, n, d = sample
    centers = _approximate_log_eigenvalues(sample)
    bandwidth = min(np.sqrt((d + 2) / n), 1.0)
    window = 2 * _GRID_MARGIN * bandwidth
    step = min((np.minimum(np.diff(centers), window).sum() + window) / _GRID_SIZE, 1.0)
    bandwidth = max(bandwidth, step / 2)
    occupied, counts = np.unique(np.rint(centers / step), return_counts=True)
    margin = np.ceil(_GRID_MARGIN * bandwidth / step)
    logs = np.unique(occupied[:, None] + np.arange(-margin, margin + 1)) * step
    logs = logs[logs <= centers[-1] + _GRID_MARGIN * np.sqrt(2 / n) + step]  # the top is biased up
    widths = np.full(logs.size, step)
    means, stds = occupied * step, np.full(occupied.size, bandwidth)
    if d > n:
        # The sample's harmonic mean κ has Σ tκ/(t + κ) = nκ, which bounds the unobserved t.
        typical = np.log(n / d / np.mean(1 / values))
        lowest = min(typical, logs[0]) - 2 * _GRID_MARGIN * _NULL_SPACE_STD
        bounds = np.arange(logs[0] - step / 2, lowest, -_NULL_SPACE_STEP)[::-1]
        logs, widths = np.r_[(bounds[1:] + bounds[:-1]) / 2, logs], np.r_[np.diff(bounds), widths]
        means, stds = np.append(means, typical), np.append(stds, _NULL_SPACE_STD)
        counts = np.append(counts, d - n)
    density = np.exp(-0.5 * ((logs[:, None] - means) / stds) ** 2) * widths[:, None]
    return logs, widths, np.log(density @ (counts / density.sum(axis=0)) + EPS * EPS)


def _build_linear_system(sample: Sample, grid: Array, step: float) -> tuple[Array, Array]:
    """Return the complex equations, total count and trace as real rows of unit standard error."""
    values, n, d = sample
    z = _choose_evaluation_points(sample, step)
    u, derivative, dof = _compute_empirical_transforms(sample, z)
    # y² times the variance of Σ 1/(e − z), by the central limit theorem of Bai and Silverstein.
    # The constant term covers the next order in 1/n and round-off error.
    variance = (1 - np.abs(derivative * z.imag / u.imag) ** 2) / 2 + max(n**-2.0, 1e3 * EPS)
    error = np.abs(u / derivative) / z.imag * np.sqrt(variance)
    error += 0.01 * np.abs(dof) * step**2  # discretization error
    rows = np.c_[grid / (grid - u[:, None]), dof] / error[:, None]
    total = np.append(np.ones(grid.size), d) / (1e-2 + 1e-5 * d)
    trace = np.append(grid, values.sum()) / (np.linalg.norm(values) / max(np.sqrt(n), 30))
    system = np.vstack([rows.real, rows.imag, total, trace])
    return np.ascontiguousarray(system[:, :-1]), system[:, -1]


def _choose_evaluation_points(sample: Sample, step: float) -> Array:
    """Return points z on rays whose angle to the real axis halves while resolution improves."""
    logs, angle = np.maximum(np.log(sample.values), _approximate_log_eigenvalues(sample)[0]), 2.0
    bins = np.unique(np.rint(logs / angle))
    points: Array = np.exp(angle * (np.union1d(bins - 1, bins + 1) + 1j))
    while angle > step and points.size < _TARGET_POINT_COUNT:
        bins, counts = np.unique(np.rint(logs / angle), return_counts=True)
        z = np.exp(angle * (bins + 1j))
        # At smaller angles, single eigenvalues dominate, or u stops approaching the real axis.
        stable = (counts >= 4) | (angle**2 * sample.n >= 8)
        informative = np.angle(_compute_empirical_transforms(sample, z)[0]) < 4 * angle
        points = np.append(points, z[stable & (informative | (bins.size <= 8))])
        angle /= 2
    return points


def _compute_empirical_transforms(sample: Sample, z: Array) -> tuple[Array, Array, Array]:
    """Return u, du/dz, and Σ e/(e − z) minus its bias for real-valued data."""
    values, n, _ = sample

    def compute_block(z: Array) -> tuple[Array, Array, Array]:
        inverse = 1 / (values - z[:, None])
        zeros = n - values.size
        u = -n / (inverse.sum(axis=1) - zeros / z)
        square = inverse * inverse
        first = square.sum(axis=1) + zeros / z**2
        second = (square * inverse).sum(axis=1) - zeros / z**3
        derivative = u * u * first / n
        return u, derivative, inverse @ values - 1 - u * second / (first * derivative)

    u, derivative, dof = apply_blockwise(compute_block, z, width=values.size)
    return u, derivative, dof


def _compute_bin_medians(logs: Array, widths: Array, weights: Array, ranks: Array) -> Array:
    """Return the median between consecutive `ranks`, for `weights` on descending bins."""
    above = np.cumsum(weights)
    target = np.minimum((ranks[1:] + ranks[:-1]) / 2, above[-1] * (1 - 0.5 / ranks[-1]))
    index = above.searchsorted(target)
    fraction = (above[index] - target) / weights[index]
    medians: Array = np.exp(logs[index] + (fraction - 0.5) * widths[index])
    return medians
