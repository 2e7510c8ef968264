"""Posterior draws of the noise variance σ² and the signal profile b(t), given a pilot.

log b is linear in log t, plus a random walk. A wide pilot does not identify the fraction of its
error that is noise rather than signal in low-variance directions, so the prior of that fraction
matters. It is close to uniform.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._core.types import Array
from ._curves import LearningCurveGrid, SpectrumGrid
from ._pilot import Pilot
from ._sampler import run_tempered_smc

DRAW_COUNT = 1024
_KNOT_COUNT, _NODES_PER_KNOT = 8, 4  # of the random walk; at which the sampler evaluates b
_LOG_SNR_PRIOR = 0.5, 2.5  # center and scale of a heavy-tailed prior
_LOG_SNR_RANGE = -30, 72  # above e⁷², the noise is below the round-off error of y
_COARSE_STEP, _FINE_STEP = 0.7, 0.15  # in log κ, for the prior and for the forecast
_MIN_SIGNAL = 0.01  # of b, for a direction with no observed signal
_CENTRAL_DRAW_COUNT = 32  # averaged to form the median model


class _ProfilePrior(NamedTuple):
    """The prior of log b against log t.

    A slope of 0 is an isotropic β, and −1 is equal signal in every direction.
    """

    slope: float
    slope_std: float
    walk_std: float  # over one unit of log t


_LINEAR_PRIOR = _ProfilePrior(0.0, 0.5, 1.0)
# The leading directions of a kernel hold the smooth part of y, so their slope must not extend to
# the extrapolated eigenvalues. Most targets there are rougher than those of the kernel's own space.
_KERNEL_PRIOR = _ProfilePrior(-0.25, 0.0, 0.4)


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """Draws of σ² and b given that b ≠ 0, each scaled to a tuned error of 1 at the pilot's size."""

    values: Array
    counts: Array
    grid: SpectrumGrid
    noise: Array
    prior: Array
    rare_cost: float  # the log error that the curves lack, as they learn rare columns too early
    log_bayes_factor: float  # of b ≠ 0 against b = 0

    def compute_median_model(self, n: float) -> tuple[float, Array]:
        """Return the σ² and b whose learning curve from `n` on follows the median of the curves."""
        curves = self.grid.build_curves(self.noise, self.prior)
        logs = np.log([curves.compute_error(size) for size in [*n * 2.0 ** np.arange(7), np.inf]]).T
        distances = np.sum((logs - np.median(logs, axis=0)) ** 2, axis=1)
        nearest = np.argsort(distances)[:_CENTRAL_DRAW_COUNT]
        return float(self.noise[nearest].mean()), self.prior[nearest].mean(axis=0)

    def build_mixture_curves(
        self, signal_probability: float, is_penalty_fixed: bool, rng: np.random.Generator
    ) -> LearningCurveGrid:
        """Return the curves, with b = 0 in all but a fraction `signal_probability` of the draws."""
        is_signal = rng.permutation(DRAW_COUNT) < round(signal_probability * DRAW_COUNT)
        noise = np.where(is_signal, self.noise, 1)
        grid = SpectrumGrid(self.values, self.counts, _FINE_STEP, is_penalty_fixed)
        return grid.build_curves(noise, self.prior * is_signal[:, None])


def sample_posterior(pilot: Pilot, rng: np.random.Generator) -> PosteriorDraws:
    profile = _KERNEL_PRIOR if pilot.is_kernel else _LINEAR_PRIOR
    interpolation, basis = _build_prior_basis(np.log(pilot.values), profile)
    shape = DRAW_COUNT, len(basis) + 1
    # Every sum over the spectrum is linear in b, so the sampler needs b only at the nodes.
    power = interpolation @ (pilot.counts * pilot.values)
    at_nodes = replace(pilot, signal_gain=pilot.signal_gain @ interpolation.T)
    coarse_grid = SpectrumGrid(pilot.values, pilot.counts, _COARSE_STEP)
    node_curves = coarse_grid.build_curves(np.zeros(1), interpolation)

    def compute_prior(points: Array) -> Array:
        """Return b/σ² at the nodes."""
        logs = points[:, 1:] @ basis
        prior: Array = np.exp(logs - logs.max(axis=1, keepdims=True))
        log_snr = _LOG_SNR_PRIOR[0] + _LOG_SNR_PRIOR[1] * np.sinh(points[:, 0])
        ratio = np.exp(np.clip(log_snr, *_LOG_SNR_RANGE))
        prior *= (ratio / (prior @ power))[:, None]
        return prior

    def compute_log_weight(prior: Array) -> Array:
        """Return the log of the noise fraction. As a weight, it makes its prior nearly uniform."""
        curves = replace(node_curves, residual_variance=1 + prior @ node_curves.residual_variance)
        return -np.log(curves.compute_error(pilot.m + 1))

    def compute_log_target(points: Array) -> Array:
        prior = compute_prior(points)
        total: Array = _compute_log_likelihood(at_nodes, prior) + compute_log_weight(prior)
        return total

    points, log_evidence = run_tempered_smc(compute_log_target, shape, rng)
    weights = np.exp(compute_log_weight(compute_prior(rng.standard_normal(shape))))
    log_evidence -= np.log(weights.mean())
    log_bayes_factor = log_evidence - _compute_log_likelihood(at_nodes, 0 * power[None])[0]

    prior = compute_prior(points) @ interpolation
    squares = (1 / _compute_variances(pilot, prior)) @ pilot.energy * pilot.target_count
    noise = squares / rng.chisquare(pilot.m * pilot.target_count, DRAW_COUNT)
    prior = _compute_posterior_signal(pilot, noise, prior)
    values, counts, rare_cost = pilot.values, pilot.counts, 0.0
    grid = SpectrumGrid(values, counts, _FINE_STEP)
    errors = grid.build_curves(noise, prior).compute_error(pilot.m + 1)
    if (rare := pilot.rare_features) is not None:
        signal = rare.sample_signal(noise, rng)
        index = values.searchsorted(rare.value)
        values = np.insert(values, index, rare.value)
        counts = np.insert(counts, index, rare.count)
        prior = np.insert(prior, index, signal / (rare.value * rare.count), axis=1)
        noise, grid = noise - signal, SpectrumGrid(values, counts, _FINE_STEP)
        # A Gaussian column is partly learned at the pilot's size, but an unobserved level is not.
        unlearned, errors = errors, grid.build_curves(noise, prior).compute_error(pilot.m + 1)
        rare_cost = max(float(np.median(np.log(unlearned / errors))), 0.0)
    noise, prior = noise / errors, prior / errors[:, None]
    return PosteriorDraws(values, counts, grid, noise, prior, rare_cost, float(log_bayes_factor))


def _compute_variances(pilot: Pilot, prior: Array) -> Array:
    """Return E z²/σ² in each bin, from b/σ²."""
    variances: Array = pilot.noise_gain + prior @ pilot.signal_gain.T
    return variances


def _compute_log_likelihood(pilot: Pilot, prior: Array) -> Array:
    """Return the log likelihood of b/σ², with σ² integrated out."""
    variances = _compute_variances(pilot, prior)
    deviance = np.log(variances) @ pilot.sizes + pilot.m * np.log((1 / variances) @ pilot.energy)
    log_likelihood: Array = -pilot.target_count * deviance / 2
    return log_likelihood


def _build_prior_basis(logs: Array, profile: _ProfilePrior) -> tuple[Array, Array]:
    """Return the map from the nodes to b, and the standard normal parameters' terms of log b there.

    The nodes are evenly spaced in log t. The map interpolates linearly, and applies the mean slope.
    """
    spacing = np.ptp(logs) / _KNOT_COUNT or 1.0
    nodes = np.arange(_KNOT_COUNT * _NODES_PER_KNOT + 1) / _NODES_PER_KNOT
    distances = np.abs((logs - logs[0]) / spacing - nodes[:, None]) * _NODES_PER_KNOT
    interpolation = np.maximum(1 - distances, 0) * np.exp(profile.slope * (logs - logs.mean()))
    ramps = np.clip(nodes - np.arange(_KNOT_COUNT)[:, None], 0, 1)
    slope, walk = profile.slope_std * spacing * nodes, profile.walk_std * np.sqrt(spacing) * ramps
    return interpolation, np.vstack([slope, walk])


def _compute_posterior_signal(pilot: Pilot, noise: Array, prior: Array) -> Array:
    """Return E β² given the pilot, from b/σ²: b + 2b²·∂(log likelihood)/∂b in each direction.

    A high-variance direction then has its observed signal, not that of the smooth profile.
    """
    variances = _compute_variances(pilot, prior)
    observed = (pilot.energy / variances / noise[:, None] / variances) @ pilot.signal_gain
    expected = (pilot.sizes / variances) @ pilot.signal_gain
    # The weight of the data against the prior. The gains are approximate, so it can exceed 1.
    replaced = np.minimum(prior * expected / pilot.counts, 1)
    factor = np.maximum(1 + replaced * (observed / expected - 1), _MIN_SIGNAL)
    signal: Array = noise[:, None] * prior * factor
    return signal
