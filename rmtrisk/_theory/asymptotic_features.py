"""The asymptotic risk of ridge regression on `width` random features.

docs/random-estimators.md derives the formulas. With p = t/(t + κ) and s = κ/(t + κ), they are sums
of non-negative terms:

    overlap = Σ p·s + ω/κ                    which is df₁ − df₂
    leak(M) = (Σ Mᵢᵢ·sᵢ² + ω)/(width − df₂)
    gain    = ridge's gain + leak(A)·overlap/κ
    gap     = n − df₁ + overlap·(width − df₁)/(width − df₂)

The ridge formula holds with q = gain/gap, after leak(M)·Σ Bᵢᵢ·pᵢ² is added to each of its two sums
over the signal. ω is the variance of the features' nonlinear part, and df₁ includes ω/κ.
A `NonlinearSpectrum` replaces ω/κ by Σ ωⱼ/(eⱼ + κ), over groups of eigenvalues eⱼ with sum ωⱼ.
"""

import copy
from typing import NamedTuple

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.types import SMALLEST_SUBNORMAL, TINY, Array
from .._numerics.roots import find_root
from .._numerics.special import multiply_zero_safe
from .asymptotic_ridge import AsymptoticRidgeRisk
from .compressed_problem import CompressedProblem
from .eigenbasis import Eigenbasis
from .fixed_point import index_where
from .nonlinear_spectrum import NonlinearSpectrum
from .ridge_formula import compute_bias_variance

_MAX_PENALTY = 1e300  # replaces λ = ∞
_RTOL = 1e-7  # of the last Newton step, which leaves an error near its square
_ESTIMATE_RTOL = 3e-2  # likewise, for an error estimate
_MIN_LINEAR_FRACTION = 1e-40  # replaces μ₁²/ω = 0, as for an even activation


class FeaturePoints(NamedTuple):
    """The points of a curve, as arrays of one shape."""

    lam: Array
    width: Array
    n: Array
    n_minus_rank: Array


class AsymptoticFeatureRisk:
    """Features Wx/√width with W ~ N(0, 1), or their equivalent for a nonlinear activation.

    `variances` holds μ₁² and ω, the variances of the activation's linear and nonlinear parts.
    """

    def __init__(self, basis: Eigenbasis, variances: tuple[float, float] | None = None) -> None:
        self._ridge = AsymptoticRidgeRisk(basis)
        self._problem = problem = CompressedProblem.from_basis(basis)
        self._equation = equation = problem.equation
        self.rank, self._trace = equation.rank, float(equation.counts @ equation.nodes[:, 0])
        self.effective_rank = float(
            1 / (equation.counts @ (equation.nodes[:, 0] / self._trace) ** 2)
        )
        # Ridge's sums, then tr(BΣ²R²), tr(ΣR²), tr(BΣ³R²) and κ²·tr(AR²), κ²·tr(ΣR²).
        (p_weights, s_weights), t = problem.square_weights, equation.nodes[:, 0]
        with np.errstate(over="ignore"):
            self._square_weights = (
                np.array(
                    [*p_weights, problem.signal, equation.counts / t, problem.signal_times_value]
                ),
                np.array([*s_weights, problem.test, equation.counts * t]),
            )
        self._null_test_trace = 0.0
        if basis.test is not basis.values:
            self._null_test_trace = np.sum(basis.counts * basis.test_diagonal * (basis.values == 0))
        # Scaling the features so that their linear part is Wx scales λ and ω alike.
        self._penalty_unit, self._omega = problem.unit, 0.0
        if variances is not None:
            linear, nonlinear = variances
            self._penalty_unit = max(linear, _MIN_LINEAR_FRACTION * nonlinear) / self._trace
            self._omega = nonlinear / self._penalty_unit
        self._nonlinear, self._rtol = NonlinearSpectrum(np.zeros(1), np.full(1, self._omega)), _RTOL

    def replace_nonlinear_part(self, spectrum: NonlinearSpectrum) -> AsymptoticFeatureRisk:
        """Return a solver for `spectrum` instead of ω, which is accurate to about three digits."""
        solver = copy.copy(self)
        eigenvalues, variances = (part / self._penalty_unit for part in spectrum[:2])
        solver._nonlinear = NonlinearSpectrum(eigenvalues, variances, spectrum.signal_loss)
        solver._omega, solver._rtol = float(variances.sum()), _ESTIMATE_RTOL
        return solver

    def compute_components(
        self, points: FeaturePoints, start: Array | None = None
    ) -> tuple[Array, ...]:
        """Return the bias, the variance, the training error and κ, in the shape of `points`.

        `start` is an initial value for κ at each point. By default it is interpolated in a table.
        """
        arguments = points if start is None else (*points, start)
        results = apply_blockwise(self._compute_block, *(array.ravel() for array in arguments))
        return tuple(part.reshape(points.n.shape) for part in results)

    def _compute_block(
        self, lam: Array, width: Array, n: Array, n_minus_rank: Array, start: Array | None = None
    ) -> tuple[Array, ...]:
        problem, equation, omega = self._problem, self._equation, self._omega
        lam = np.where(problem.is_zero_covariance, np.inf, lam / self._penalty_unit)
        smaller, larger = np.minimum(n, width), np.maximum(n, width)
        smaller_minus_rank = np.where(n <= width, n_minus_rank, width - equation.rank)
        kappa, residual = self._solve_kappa(lam, smaller, larger, smaller_minus_rank, start)
        n_minus_df1, width_minus_df1 = residual + (n - smaller), residual + (width - smaller)

        sums = equation.compute_square_sums(kappa, *self._square_weights)
        shrinkage_bias, residual_signal, gain, overlap = self._ridge.assemble_trace_terms(
            kappa, sums
        )
        fitted_signal, overlap_per_kappa, fitted_variance = sums.of_p[-3:]
        test_leak, train_leak = sums.of_s[-2] + self._null_test_trace, sums.of_s[-1] * problem.unit
        if omega:
            eigenvalues, variances, signal_loss = self._nonlinear
            inverse = 1 / (eigenvalues[:, None] + kappa)
            s = kappa * inverse
            nonlinear_overlap = variances @ (s * inverse)
            overlap = overlap + nonlinear_overlap
            gain = gain + variances @ (eigenvalues[:, None] * inverse * inverse)
            overlap_per_kappa += nonlinear_overlap / kappa
            nonlinear_leak = variances @ (s * s) * problem.unit
            test_leak, train_leak = test_leak + nonlinear_leak, train_leak + nonlinear_leak
            if signal_loss:  # that part of the fitted signal acts as noise
                lost = signal_loss * fitted_variance
                shrinkage_bias, residual_signal = shrinkage_bias + lost, residual_signal + lost
        width_minus_df2 = width_minus_df1 + overlap
        test_leak = multiply_zero_safe(test_leak, 1 / width_minus_df2)
        train_leak = multiply_zero_safe(train_leak, 1 / width_minus_df2)
        shrinkage_bias = shrinkage_bias + multiply_zero_safe(fitted_signal, test_leak)
        residual_signal = residual_signal + multiply_zero_safe(fitted_signal, train_leak)
        gain = gain + multiply_zero_safe(test_leak / problem.unit, overlap_per_kappa)
        gap = n_minus_df1 + multiply_zero_safe(overlap, 1 / (1 + overlap / width_minus_df1))

        q, noise_var = multiply_zero_safe(gain, 1 / gap), problem.noise_var
        train_factor = multiply_zero_safe(n_minus_df1 / n, n_minus_df1 / gap)
        return (
            *compute_bias_variance(
                shrinkage_bias, residual_signal, noise_var, q, multiply_zero_safe
            ),
            (noise_var + residual_signal) * train_factor,
            kappa,
        )

    def _solve_kappa(
        self,
        lam: Array,
        smaller: Array,
        larger: Array,
        smaller_minus_rank: Array,
        start: Array | None,
    ) -> tuple[Array, Array]:
        """Return κ and `smaller` − df₁, where κ·(1 − df₁/smaller)·(1 − df₁/larger) = λ."""
        equation, omega = self._equation, self._omega
        eigenvalues, variances, _ = self._nonlinear

        def is_below_root(inverse: Array, df1: Array) -> Array:
            u = np.maximum(1 - (df1 + omega * inverse) / smaller, 0)
            is_below: Array = u * (size_gap + size_ratio * u) <= lam * inverse
            return is_below

        def compute_term(inverse: Array) -> tuple[Array, Array]:
            """Return the term for the initial value, with every eⱼ set to 0."""
            residual, slope = _compute_residual_dof(inverse, *point)
            df1 = omega * inverse
            return residual + df1, slope + df1

        def evaluate_equation(
            kappa: Array, minus_rank: Array, *point: Array
        ) -> tuple[Array, Array]:
            minus_df1, minus_df2 = equation.compute_dof_gaps(kappa, point[1], minus_rank)
            term, slope = _compute_residual_dof(1 / kappa, *point)
            if omega:
                inverse = 1 / (eigenvalues[:, None] + kappa)
                term += np.dot(variances, inverse)
                slope += np.dot(variances, kappa * inverse * inverse)
            value = minus_df1 - term
            # Newton's step for κ·value, which is nearly linear in κ.
            return value, kappa * (value / (minus_df2 - term + slope))

        kappa, residual = np.zeros(lam.shape), smaller_minus_rank.copy()
        active = index_where((lam > 0) | (smaller_minus_rank < 0) | (omega > 0))
        lam, smaller, larger = lam[active].clip(0, _MAX_PENALTY), smaller[active], larger[active]
        size_gap = np.where(np.isinf(larger), 1.0, (larger - smaller) / larger)
        size_ratio, minus_rank = smaller / larger, smaller_minus_rank[active]
        point = lam, smaller, size_ratio, size_gap
        if start is None:
            cell = equation.search_table(is_below_root, lam.size)
            start = equation.interpolate_root(cell, compute_term, smaller, minus_rank)
        else:
            start = start[active]
        # At `high`, both factors of the equation are at least 1/2.
        low, high = np.maximum(lam, TINY), 4 * lam + 2 * (self._trace + omega) / smaller
        root = find_root(evaluate_equation, start, low, high, minus_rank, *point, rtol=self._rtol)
        kappa[active], residual[active] = root, _compute_residual_dof(1 / root, *point)[0]
        return kappa, residual


def _compute_residual_dof(
    inverse_kappa: Array, lam: Array, smaller: Array, size_ratio: Array, size_gap: Array
) -> tuple[Array, Array]:
    """Return the `smaller` − df₁ that the equation requires at κ, and its slope in −log κ.

    u = 1 − df₁/smaller solves u·(size_gap + size_ratio·u) = λ/κ, where size_gap = 1 − size_ratio.
    """
    x = lam * inverse_kappa
    root = np.sqrt(size_gap * size_gap + 4 * size_ratio * x) + SMALLEST_SUBNORMAL
    return smaller * (2 * x / (size_gap + root)), smaller * (x / root)
