"""The asymptotic risk of ridge regression, as a function of the effective penalty κ.

With p = t/(t + κ) and s = κ/(t + κ) for each eigenvalue t of Σ:

    shrinkage_bias  = Σ AᵢⱼBᵢⱼ·sᵢsⱼ      the bias of the penalty κ at n = ∞
    residual_signal = Σ Bᵢᵢ·tᵢ·sᵢ²       unfitted signal, which acts as additional noise
    gain            = Σ (Aᵢᵢ/tᵢ)·pᵢ²     q = gain/(n − df₂) is the excess risk per unit of noise

    variance = σ²·q
    bias     = shrinkage_bias + residual_signal·q
    train    = (σ² + residual_signal)·(λ/κ)²·n/(n − df₂)
"""

from typing import NamedTuple

import numpy as np

from .._core.blocks import apply_blockwise
from .._core.sample_sizes import SampleSizes
from .._core.types import Array
from .._numerics.special import multiply_zero_safe
from .compressed_problem import CompressedProblem
from .eigenbasis import Eigenbasis
from .fixed_point import SquareSums
from .ridge_formula import compute_bias_variance


class TraceTerms(NamedTuple):
    shrinkage_bias: Array
    residual_signal: Array
    gain: Array
    overlap: Array  # df₁ − df₂


class AsymptoticRidgeRisk:
    """The sums above over a compressed spectrum. κ is in units of `unit`, and λ is unscaled."""

    def __init__(self, basis: Eigenbasis, allow_negative: bool = False) -> None:
        self._problem = problem = CompressedProblem.from_basis(basis, allow_negative)
        self.equation, self.unit, self.noise_var = problem.equation, problem.unit, problem.noise_var

    def compute_components(self, lam: Array, sizes: SampleSizes) -> tuple[Array, Array, Array]:
        """Return the bias, the variance and the training error."""

        def compute_block(lam: Array, values: Array) -> tuple[Array, Array, Array]:
            n, n_minus_rank = self.get_sample_sizes(sizes.replace_values(values))
            is_zero = self._problem.is_zero_covariance
            scaled = np.full(np.shape(lam), np.inf) if is_zero else lam / self.unit
            kappa, residual_dof, past_edge = self.equation.solve_kappa(
                scaled, n, n_minus_rank, allow_scalar=True
            )
            shrinkage_bias, residual_signal, gain, overlap = self.compute_trace_terms(kappa)
            n_minus_df2 = residual_dof + overlap
            terms = shrinkage_bias, residual_signal, self.noise_var
            noise = self.noise_var + residual_signal
            q, train_factor = gain / n_minus_df2, residual_dof / n_minus_df2
            train_factor *= residual_dof
            train_factor /= n
            if not np.count_nonzero(past_edge) and np.count_nonzero(n_minus_df2 > 0) == q.size:
                return *compute_bias_variance(*terms, q), noise * train_factor
            at_pole = past_edge | (n_minus_df2 <= 0)
            q = np.where(at_pole, multiply_zero_safe(gain, np.inf), q)
            train_factor = np.where(at_pole, np.where(lam < 0, np.inf, 0.0), train_factor)
            train = multiply_zero_safe(noise, train_factor)
            return *compute_bias_variance(*terms, q, multiply_zero_safe), train

        shape = np.broadcast(lam, sizes.values).shape
        bias, variance, train = apply_blockwise(compute_block, lam, sizes.values)
        return bias.reshape(shape), variance.reshape(shape), train.reshape(shape)

    def compute_excess_risk(self, lam: Array, sizes: SampleSizes) -> Array:
        bias, variance, _ = self.compute_components(lam, sizes)
        excess: Array = bias + variance
        return excess

    def compute_dof_gap(self, lam: Array, n: Array) -> Array:
        """Return n − df₂. The limit has a relative error of order 1/(n − df₂) at finite n."""

        def compute_block(lam: Array, n: Array) -> Array:
            solution = self.equation.solve_kappa(lam / self.unit, n, n - self.equation.rank)
            return solution.residual_dof + self.equation.compute_dof_sums(solution.kappa).overlap

        n_minus_df2: Array = apply_blockwise(compute_block, lam, n)
        return n_minus_df2

    def solve_fixed_point(self, lam: Array, sizes: SampleSizes) -> tuple[Array, Array, Array]:
        """Return κ, df₁ and df₂. They are NaN where λ is so negative that there is no root."""

        def solve_block(lam: Array, values: Array) -> tuple[Array, ...]:
            n, n_minus_rank = self.get_sample_sizes(sizes.replace_values(values))
            if self._problem.is_zero_covariance:
                return lam + 0 * n, 0 * n, 0 * n
            kappa, _, past_edge = self.equation.solve_kappa(lam / self.unit, n, n_minus_rank)
            kappa = np.where(np.isposinf(lam), np.inf, np.where(past_edge, np.nan, kappa))
            p = self.equation.nodes / (self.equation.nodes + kappa)
            return kappa * self.unit, self.equation.counts @ p, self.equation.counts @ (p * p)

        shape, width = np.broadcast(lam, sizes.values).shape, self.equation.nodes.size
        solved = apply_blockwise(solve_block, lam, sizes.values, width=width)
        kappa, df1, df2 = (array.reshape(shape) for array in solved)
        return kappa, df1, df2

    def get_sample_sizes(self, sizes: SampleSizes) -> tuple[Array, Array]:
        """Return n and n − rank, the arguments of the `FixedPoint` methods."""
        return sizes.n, sizes.subtract_rank(self.equation.rank)

    def compute_trace_terms(self, kappa: Array) -> TraceTerms:
        return self.assemble_trace_terms(
            kappa, self.equation.compute_square_sums(kappa, *self._problem.square_weights)
        )

    def assemble_trace_terms(self, kappa: Array, sums: SquareSums) -> TraceTerms:
        """Return the terms, given `sums` whose leading rows are those of `square_weights`."""
        problem = self._problem

        def sum_pairs(kappa: Array) -> Array:
            assert problem.coupling is not None
            _, s = self.equation.compute_filter_factors(kappa)
            pairs: Array = ((problem.coupling @ s + 2 * problem.null_coupling) * s).sum(axis=0)
            return np.maximum(problem.null_space_bias + pairs, 0)

        if problem.coupling is None:
            shrinkage_bias = problem.null_space_bias + sums.of_s[0]
        else:
            shrinkage_bias = apply_blockwise(sum_pairs, kappa, width=self.equation.nodes.size)
        return TraceTerms(shrinkage_bias, sums.of_s[1], sums.of_p[0], sums.overlap)

    def compute_derivative_coefficients(self, kappa: Array) -> tuple[Array, ...]:
        """Return (n − df₂)²·∂excess/∂κ at fixed n, as a quadratic in n − df₂, degree 2 first."""
        problem = self._problem
        signal, test = problem.signal_times_value, problem.test_per_value

        def compute_block(kappa: Array) -> tuple[Array, Array, Array]:
            p, s = self.equation.compute_filter_factors(kappa)
            rate = 2 * p / (self.equation.nodes + kappa)  # 2·ds/dκ = −2·dp/dκ
            s_rate, p_rate = rate * s, rate * p
            if problem.coupling is None:
                quadratic = problem.paired @ s_rate
            else:
                quadratic = ((problem.coupling @ s + problem.null_coupling) * rate).sum(axis=0)
            noise, gain = self.noise_var + signal @ (s * s), test @ (p * p)
            linear = gain * (signal @ s_rate) - noise * (test @ p_rate)
            return quadratic, linear, -noise * gain * (self.equation.counts @ p_rate)

        return tuple(apply_blockwise(compute_block, kappa, width=self.equation.nodes.size))
