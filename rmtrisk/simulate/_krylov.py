"""Sample one fit to Gaussian rows without forming X. docs/finite-n.md derives the method.

A fit depends on X only through a Krylov space, so Golub–Kahan bidiagonalization samples X along
that space alone. After m steps, y = b₀u₀ and X·[v₀ … vₘ₋₁] = [u₀ … uₘ]·B, where B is lower
bidiagonal with diagonal aₖ and subdiagonal bₖ₊₁. The uₖ are never formed, so n does not affect the
cost of a step.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._core.errors import ConvergenceError
from .._core.types import TINY, Array
from .._theory.conditional_risk import Filter
from .._theory.eigenbasis import Eigenbasis
from ._sample_dense import sample_coef
from ._sample_filter import ProjectedData, compute_filter_errors

_MAX_BASIS_ENTRIES = 5 * 10**7  # the two bases then take 800 MB
_MAX_CONDITION = 1e14  # of S + λ; the vₖ lose orthogonality in proportion to its square root
_RTOL = 1e-6  # for the gradient, and then for the change in √excess and √train over a few steps
_TYPICAL_STEP_FRACTION = 0.75  # of the bound in `plan_iteration`
_ROUNDOFF = 1e-14  # of β̂, relative to β


class Eigenspaces(NamedTuple):
    """The subspaces on which Σ and A are both multiples of I, by descending dimension.

    The problem is rotation invariant in each, so k steps need only k + 1 of its coordinates.
    Coordinates are ordered by level: level j has coordinate j of each subspace that has one.
    """

    values: Array
    test: Array  # a matrix only if every dimension is 1
    dimensions: Array
    labels: Array  # the subspace of each entry of the eigenbasis

    @classmethod
    def from_basis(cls, basis: Eigenbasis) -> Eigenspaces:
        counts = np.broadcast_to(basis.counts, basis.values.shape)
        if basis.test.ndim == 2:
            return cls(basis.values, basis.test, counts, np.arange(counts.size))
        pairs, index = np.unique(basis.values + 1j * basis.test, return_inverse=True)
        dimensions = np.bincount(index, counts)
        order = np.argsort(-dimensions, kind="stable")
        return cls(
            pairs.real[order], pairs.imag[order], dimensions[order], np.argsort(order)[index]
        )

    def count_coordinates(self, level_count: int) -> int:
        return int(np.minimum(self.dimensions, level_count).sum())

    def get_level_sizes(self, level_count: int) -> Array:
        return np.searchsorted(-self.dimensions, -np.arange(level_count))


class KrylovPlan(NamedTuple):
    """Estimates for one trial, from the model, n and the penalty alone."""

    lam: float
    step_count: int
    entry_count: int
    condition: float
    seconds: float

    def describe_exceeded_limit(self) -> str | None:
        if self.entry_count > _MAX_BASIS_ENTRIES:
            return (
                f"the Krylov basis for a penalty of {self.lam:.3g} would have {self.entry_count:,} "
                f"entries ({self.step_count:,} steps); the limit is {_MAX_BASIS_ENTRIES:,}"
            )
        if self.condition > _MAX_CONDITION:
            return (
                f"XᵀX/n plus a penalty of {self.lam:.3g} may have condition number "
                f"{self.condition:.3g}; the limit is {_MAX_CONDITION:.0e} for the Krylov method"
            )
        return None


def plan_iteration(spaces: Eigenspaces, n: int, lam: float) -> KrylovPlan:
    """Apply the conjugate gradient bound to S + `lam`, after deflating its largest eigenvalues."""
    order = np.argsort(-spaces.values)[: np.count_nonzero(spaces.values)]
    values, dimensions = spaces.values[order], spaces.dimensions[order]
    step_count, condition = 1, 1.0
    if values.size and lam < np.inf:
        ranks = np.cumsum(dimensions)
        # Gordon's bounds on the singular values of a Gaussian matrix.
        tail_traces = np.cumsum((values * dimensions)[::-1])[::-1]
        upper_edges = (np.sqrt(values) + np.sqrt(tail_traces / n)) ** 2
        is_full_rank = ranks >= min(n, ranks[-1])
        lower_edge = np.max((values * (1 - np.sqrt(ranks / n)) ** 2)[is_full_rank])
        with np.errstate(all="ignore"):
            conditions = 1 + (upper_edges - lower_edge).clip(TINY) / max(lower_edge + lam, 0)
        bounds = ranks - dimensions + np.sqrt(conditions) * math.log(2 / _RTOL) / 2
        step_count, condition = math.ceil(min(bounds.min(), n, ranks[-1])), conditions[0]
    entry_count = step_count * spaces.count_coordinates(step_count + 1)
    # Python overhead, element-wise work, orthogonalization, and the SVDs of B.
    steps = _TYPICAL_STEP_FRACTION * step_count
    width = entry_count / step_count
    seconds = 3e-4 + steps * (2.5e-5 + width * (2e-8 + 4e-10 * steps)) + 2e-9 * steps**3
    return KrylovPlan(lam, step_count, entry_count, condition, seconds)


@dataclass(frozen=True)
class KrylovSampler:
    basis: Eigenbasis
    spaces: Eigenspaces
    is_fixed: bool
    n: int
    spectral_filter: Filter
    plan: KrylovPlan

    @property
    def trial_seconds(self) -> float:
        return self.plan.seconds

    def sample_errors(self, rng: np.random.Generator) -> Array:
        """Return the excess risk and the training error of one fit, with shape (2, points)."""
        process = _Bidiagonalization(self, self._sample_coef(rng), rng)
        max_steps = int(min(self.n, self.basis.rank))
        while process.step_count < max_steps and process.gradient > _RTOL:
            process.advance_step()
        errors = process.compute_errors()
        while process.step_count < max_steps:
            for _ in range(min(2 + process.step_count // 24, max_steps - process.step_count)):
                process.advance_step()
            previous, errors = errors, process.compute_errors()
            if process.has_converged(previous, errors):
                break
        return errors

    def _sample_coef(self, rng: np.random.Generator) -> Array:
        """Sample β, rotated onto the first coordinate of each subspace."""
        basis = self.basis
        if basis.test.ndim == 2:
            return sample_coef(basis, self.is_fixed, rng)
        if basis.factor is None:
            squares = basis.signal * rng.chisquare(basis.counts, basis.values.size)
        else:
            squares = basis.counts * sample_coef(basis, self.is_fixed, rng) ** 2
        return np.sqrt(np.bincount(self.spaces.labels, squares))


class _Bidiagonalization:
    """The state of one draw. Coordinate 0 of a vector belongs to ε, and the others to x.

    With X = ZΣ^½, a query q is a vector by which the Gaussian matrix [ε/σ, Z] is multiplied.
    """

    def __init__(self, sampler: KrylovSampler, coef: Array, rng: np.random.Generator) -> None:
        self._sampler, self._rng = sampler, rng
        self._diagonal: list[float] = []
        self._subdiagonal: list[float] = []
        self._queries = self._directions = np.zeros((0, 0))
        self._first_level_coef = coef
        self.gradient = 1.0  # of the ridge objective at the smallest penalty, relative to β̂ = 0
        self._pivot_update = 0.0
        self._reserve_steps(sampler.plan.step_count)
        query = self._scales * self._coef
        query[0] = math.sqrt(sampler.basis.noise_var)
        self._sample_step(query[: self._widths[1]])

    @property
    def step_count(self) -> int:
        return len(self._diagonal) - 1

    def advance_step(self) -> None:
        """Add a column to B."""
        step = self.step_count
        if step + 1 == len(self._queries):
            self._reserve_steps(step + step // 4 + 4)
        width = self._widths[step + 2]
        self._sample_step(self._scales[:width] * self._directions[step, :width])
        # The LDLᵀ pivots of BᵀB + α give the gradient, as in LSQR.
        (a, next_a), b = self._diagonal[-2:], self._subdiagonal[-1]
        pivot = a * a + b * b + self._sampler.n * self._sampler.plan.lam - self._pivot_update
        multiplier = next_a * b / (pivot or TINY)
        self.gradient *= abs(multiplier)
        self._pivot_update = multiplier * next_a * b

    def compute_errors(self) -> Array:
        sampler, size = self._sampler, self.step_count
        # Padded to a square, Bᵀ is upper bidiagonal, which LAPACK decomposes without a reduction.
        matrix = np.diag([*self._diagonal[:-1], 0.0]) + np.diag(self._subdiagonal[1:], 1)
        right, singular_values, left = np.linalg.svd(matrix)
        rank, width = np.count_nonzero(singular_values[:size]), self._widths[size]
        response = self._subdiagonal[0] * left[:, 0]
        factors = right[:size, :rank].T, self._directions[:size, 1:width]
        data = ProjectedData(
            singular_values[:rank],
            response[:rank],
            float(response[rank:] @ response[rank:]),
            factors,
        )
        test = self._test if self._test.ndim == 2 else self._test[: width - 1]
        return compute_filter_errors(
            data, sampler.n, self._coef[1:width], test, sampler.spectral_filter
        )

    def has_converged(self, previous_errors: Array, errors: Array) -> bool:
        test, coef = self._sampler.spaces.test, self._first_level_coef
        coef_norm = math.sqrt((test.diagonal().clip(0) if test.ndim == 2 else test) @ coef**2)
        response_rms = self._subdiagonal[0] / math.sqrt(self._sampler.n)
        # Absolute tolerances, since either error may tend to 0.
        floors = np.array([[_ROUNDOFF * coef_norm], [_RTOL * response_rms]])
        previous_norms, norms = np.sqrt(previous_errors), np.sqrt(errors)
        # A change can be small by chance, so the gradient must also be small relative to β̂ − β.
        if self.gradient * coef_norm > 10 * _RTOL * norms[0].min() + floors[0, 0]:
            return False
        return np.allclose(previous_norms, norms, _RTOL, floors)

    def _sample_step(self, query: Array) -> None:
        """Append bₖ, qₖ, aₖ and vₖ. `query` is overwritten."""
        step, rng, width = len(self._diagonal), self._rng, query.size
        queries = self._queries[:step, :width]
        norm = _orthogonalize_query(query, queries)
        query = np.divide(query, norm or 1, out=self._queries[step, :width])
        chi = math.sqrt(2 * rng.standard_gamma((self._sampler.n - step) / 2))

        # The row uₖᵀ[ε/σ, Z] is χ along qₖ, 0 along earlier queries, and Gaussian elsewhere.
        row, start = self._directions[step, :width], self._widths[step]
        rng.standard_normal(out=row[:start])
        if start < width:  # rotate the unused coordinates of each subspace onto its next level
            row[start:] = np.sqrt(
                rng.chisquare(self._sampler.spaces.dimensions[: width - start] - (step + 1))
            )
        queries = self._queries[: step + 1, :width]
        weights = queries.dot(row)
        weights[step] -= chi
        row -= weights.dot(queries)
        row *= self._scales[:width]
        if step:
            row -= norm * chi * self._directions[step - 1, :width]
        self._subdiagonal.append(norm * chi)
        self._diagonal.append(math.sqrt(row.dot(row)))
        row /= self._diagonal[-1] or 1

    def _reserve_steps(self, step_count: int) -> None:
        spaces = self._sampler.spaces
        level_sizes = spaces.get_level_sizes(step_count + 2)
        self._widths: list[int] = (1 + np.cumsum(level_sizes)).tolist()
        shape = step_count + 1, self._widths[-1]
        if math.prod(shape) > 3 * _MAX_BASIS_ENTRIES:
            raise ConvergenceError(
                f"the Krylov iteration did not converge in {self.step_count} steps, and a larger "
                f"basis would exceed {3 * _MAX_BASIS_ENTRIES:,} entries; use a larger penalty"
            )
        self._queries = _enlarge_array(self._queries, shape)
        self._directions = _enlarge_array(self._directions, shape)
        index = np.concatenate([np.arange(size) for size in level_sizes if size])
        self._scales = np.append(0, np.sqrt(spaces.values[index]))
        self._test = spaces.test if spaces.test.ndim == 2 else spaces.test[index]
        self._coef = np.zeros(shape[1])
        self._coef[1 : self._widths[0]] = self._first_level_coef


def _orthogonalize_query(query: Array, queries: Array) -> float:
    """Orthogonalize `query` in place against the rows of `queries`, and return its norm."""
    recent = queries[-2:]  # as in the Lanczos recurrence, these hold most of its projection
    query -= recent.dot(query).dot(recent)
    for _ in range(2):
        weights = queries.dot(query)
        query -= weights.dot(queries)
        if (square := query.dot(query)) > weights.dot(weights):  # no cancellation
            break
    return math.sqrt(square)


def _enlarge_array(array: Array, shape: tuple[int, int]) -> Array:
    enlarged = np.zeros(shape)  # pages that are never written take no memory
    enlarged[: array.shape[0], : array.shape[1]] = array
    return enlarged
