"""The equation of `fixed_point`, continued to complex u = −κ and z = −λ.

With weights c = count/n it reads z = u·ρ(u), where ρ = 1 − Σ c·t/(t − u). For z on or above the
real axis, u = −1/m̲(z) is the only root that lies above it.
"""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.errors import ConvergenceError
from .._core.types import EPS, SMALLEST_SUBNORMAL, Array, ScalarOrArray
from .._numerics.double_double import DoubleDouble
from .._numerics.special import compute_arctan_remainder
from .fixed_point import FixedPoint, compute_remainder
from .treecode import Tree, TreeNodes

_RTOL = 5e-5  # of a step, relative to Im u. The error of Halley's method is then its cube.
_ROUNDOFF = 16 * EPS  # relative to the terms of the equation
_MAX_STEPS = 12
_CONTINUATION_FACTOR = 3.0  # the root at this multiple of Im z is a safe initial value
_MAX_CONTINUATION_STEPS = 1400  # enough to cross the range of doubles


class EquationValue(NamedTuple):
    """The residual of the equation at u, its derivatives, and ρ(u)."""

    residual: Array  # z(u) minus the target z
    derivative: Array  # z′
    half_second_derivative: Array  # z″/2
    rho: Array

    def compute_halley_step(self) -> Array:
        """Return the step that Halley's method subtracts from u."""
        newton = self.residual / self.derivative
        step: Array = newton / (1 - newton * self.half_second_derivative / self.derivative)
        return step


class ComplexFixedPoint:
    """The equation for positive, ascending, distinct `values` with multiplicities `counts`.

    `d` also counts the zero eigenvalues, and `ratio` is d/n. `tree` compresses `counts`, followed
    by `extra_rows` of weights.
    """

    def __init__(
        self, values: Array, counts: Array, d: float, ratio: float, extra_rows: Sequence[Array] = ()
    ) -> None:
        self.values, self._counts = values, counts
        self.tree = Tree(values, [counts, *extra_rows])
        self.tail_counts = np.arange(counts.size, -1.0, -1)
        if (counts != 1).any():  # NumPy's cumulative sum is several times slower than `arange`
            counts[::-1].cumsum(out=self.tail_counts[-2::-1])
        self._set_sample_size(d, ratio)

    def replace_sample_size(self, n: float) -> ComplexFixedPoint:
        """Return the equation for `n` rows, which shares this one's compressed spectrum.

        Its `d` is n and its `ratio` is 1, so its distribution is that of XXᵀ/n.
        """
        equation = copy.copy(self)
        equation._real_solver = self._real_solver
        equation._set_sample_size(n, 1.0)
        return equation

    def evaluate_equation(self, u: Array, z: Array) -> EquationValue:
        return EquationValue(*self.tree.compute_sums(self._compute_terms, u, z))

    def solve_negative_axis(self, lam: Array) -> tuple[Array, Array]:
        """Return u at z = −λ ≤ 0, and the logarithmic derivative of κ = −u in λ."""
        solver, n = self._real_solver, np.full(1, self.d / self.ratio)
        kappa, residual, _ = solver.solve_kappa(lam, n, n * self.one_minus_rank_ratio)
        return -kappa, residual / (residual + solver.compute_dof_sums(kappa).overlap)

    def estimate_root(self, z: Array) -> Array:
        """Return the root at −|z|, rotated toward z. It is accurate far from the positive axis."""
        real, power = self.solve_negative_axis(np.abs(z))
        angle = np.where(z.imag > 0, power * np.arctan2(z.imag, -z.real), 0.0)
        u: Array = real * np.exp(-1j * angle)
        return u

    def solve_root(self, z: Array, start: Array) -> Array:
        """Return the root with Im u > 0. Where `start` fails, use continuation from large Im z."""
        u, unconverged = self._refine_roots(z, start, _MAX_STEPS)
        if not unconverged.size:
            return u
        z = z[unconverged]
        height = 4 * (np.abs(z) + self.values[-1] + self.weights @ self.values)
        iterate = z + 1j * height
        for step in range(1, _MAX_CONTINUATION_STEPS):
            height /= _CONTINUATION_FACTOR
            iterate, _ = self._refine_roots(z + 1j * height, iterate, 3)
            if step % 4 == 0:
                u[unconverged], remaining = self._refine_roots(z, iterate, 4)
                unconverged, z = unconverged[remaining], z[remaining]
                height, iterate = height[remaining], iterate[remaining]
                if not unconverged.size:
                    return u
        raise ConvergenceError(
            f"the Marchenko–Pastur equation did not converge to rtol={_RTOL:g} in "
            f"{_MAX_CONTINUATION_STEPS} continuation steps at z = {z[0]:.17g}"
        )

    def compute_cdf_terms(self, x: Array, u: Array) -> tuple[Array, Array, Array]:
        """Return (a, b, r) with `cdf` = a − r and `sf` = b + r, for x in the bulk with root u.

        Integrating m̲ dz by parts gives πγ·sf = arg u + Im(x/u) + Σ c·arg(1 − t/u). Near an edge
        each angle is near 0 or π; the multiples of π give a and b exactly.
        """
        angles, first = self.tree.compute_sums(_sum_arguments, u)
        xi, eta, size = u.real, u.imag, np.abs(u)
        sine, tangent, is_negative = eta / size, eta / xi, xi < 0
        weight_above, one_minus_weight = self._get_weight_above(first)
        leading = one_minus_weight * np.arctan(tangent) - x / size * sine
        # If the weight above |u| is small, those two terms cancel.
        stable = tangent * (xi / size * (xi - x) / size + sine * sine)
        stable -= compute_arctan_remainder(tangent)
        stable -= weight_above * np.arctan(tangent)
        leading = np.where((eta < xi) & (weight_above < 0.5), stable, leading)
        count = self.tail_counts[first]
        below = np.where(is_negative, (self.ratio - 1) / self.ratio, (self.d - count) / self.d)
        above = np.where(is_negative, 1 / self.ratio, count / self.d)
        return below, above, (leading + angles) / (np.pi * self.ratio)

    @cached_property
    def _real_solver(self) -> FixedPoint:
        return FixedPoint(self.values, self._counts[None])

    def _set_sample_size(self, d: float, ratio: float) -> None:
        self.d, self.ratio, self.tree = d, ratio, self.tree.scale_weights(ratio / d)
        self.weights = self.tree.uncompressed.weights
        if ratio != 1:
            self._scaled_differences = (DoubleDouble(self.tail_counts) * -ratio + d).head
        self.one_minus_rank_ratio = float(self._get_weight_above(0)[1])  # 1 − rank/n

    def _get_weight_above(self, first: Array | int) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Return the weight of the values from index `first` on, and 1 minus it.

        ρ is the second result, which must be exact, plus a small remainder.
        """
        count = self.tail_counts[first]
        difference = self.d - count if self.ratio == 1 else self._scaled_differences[first]
        return count * (self.ratio / self.d), difference / self.d

    def _compute_terms(self, nodes: TreeNodes, u: Array, z: Array) -> tuple[Array, ...]:
        # One allocation, for fewer page faults.
        inverse, p, s = np.empty((3, nodes.t.size, u.size), u.dtype)
        np.reciprocal(np.subtract(nodes.t, u, out=inverse), out=inverse)
        np.multiply(inverse, nodes.t, out=p)
        below, first = nodes.partition_nodes(np.abs(u))
        remainder = compute_remainder(nodes.weights, p, np.multiply(inverse, -u, out=s), below)
        inverse *= p
        overlap = -u * (nodes.weights @ inverse)
        inverse *= p
        above, rho = self._get_weight_above(first)
        rho = rho + remainder
        # At a small γ, u − z is exact and the other terms are small.
        residual = np.where(above < 0.5, (u - z) + u * (remainder - above), u * rho - z)
        return residual, rho + overlap, -(nodes.weights @ inverse), rho

    def _refine_roots(self, z: Array, u: Array, steps: int) -> tuple[Array, Array]:
        """Return the iterates after at most `steps` Halley steps, and the unconverged indices."""
        roots, active = np.empty_like(u), np.arange(u.size)
        for count in range(steps):
            value = self.evaluate_equation(u, z)
            step = value.compute_halley_step()
            u = u - step
            np.abs(u.imag, out=u.imag)
            roots[active] = u
            converged = np.abs(step) <= _RTOL * u.imag
            if count and not converged.all():
                # Near an edge, round-off limits convergence. A spurious root has Re z′ < 0.
                size = np.abs(value.rho) + np.abs(value.derivative)
                tolerance = _ROUNDOFF * size * np.abs(u) + 4 * SMALLEST_SUBNORMAL
                at_roundoff = np.abs(value.residual) <= tolerance
                converged |= at_roundoff & (value.derivative.real > -_RTOL * size)
            (remaining,) = np.nonzero(~converged)
            active, u, z = active[remaining], u[remaining], z[remaining]
            if not remaining.size:
                break
        return roots, active


def _sum_arguments(nodes: TreeNodes, u: Array) -> tuple[Array, Array]:
    """Return Σ c·arg(1 − t/u) over t below |u| plus Σ c·arg(t − u) over the other t.

    The second result is the index of the first of those other values.
    """
    size = np.abs(u)
    below, first = nodes.partition_nodes(size)
    offset, sine = nodes.t - u.real, u.imag / size
    imaginary = np.where(below, nodes.t * sine, -u.imag)
    real = offset * (u.real / size)
    np.subtract(u.imag * sine, real, out=offset, where=below)
    return nodes.weights @ np.arctan2(imaginary, offset, out=real), first
