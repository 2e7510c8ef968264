"""The held-out error of one split at any penalty, from a factorization of its training rows."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from .._core.blocks import iterate_blocks
from .._core.types import Array
from .._numerics.orthogonal import LAPACK_WORKSPACE_PER_ROW, MATMUL_BLOCK_WIDTH
from .decomposition import Decomposition
from .filtering import MIN_TARGETS, BandedFilter

_MIN_ORDER_PER_TARGET = 16  # below this, diagonalization is faster than tridiagonalization


class FoldSolver(NamedTuple):
    """The test predictions are `scores` times the weights, which are rank × targets × penalties."""

    solve: Callable[[Array, slice], Array]  # maps penalties and a target slice to weights
    scores: Array
    targets: Array  # minus the training mean; like `scores`, times √w
    diagonal: tuple[Array, Array] | None = None  # the eigenvalues and the right-hand side, if known

    @classmethod
    def from_decomposition(cls, svd: Decomposition, scores: Array, targets: Array) -> FoldSolver:
        return cls.from_diagonal(
            svd.values, svd.singular[:, None] * svd.projections, scores, targets
        )

    @classmethod
    def from_diagonal(cls, values: Array, rhs: Array, scores: Array, targets: Array) -> FoldSolver:
        def solve(alphas: Array, group: slice) -> Array:
            return np.asarray(rhs[:, group, None] * (1 / (values[:, None, None] + alphas)))

        return cls(solve, scores, targets, (values, rhs))

    @classmethod
    def from_normal_equations(
        cls, gram: Array, rhs: Array, scores: Array, targets: Array, threshold: float, compact: bool
    ) -> FoldSolver | None:
        """Return a solver for (gram + αI)⁻¹·rhs, or None if an eigenvalue is below `threshold`.

        One tridiagonalization serves every α, at a quarter of the cost of diagonalization.
        `gram` is overwritten. With `compact`, the reflectors are applied to `scores` instead of to
        each solution, so the solver keeps no square matrix.
        """
        size = len(gram)
        if size < _MIN_ORDER_PER_TARGET * targets.shape[1]:
            values, vectors = np.linalg.eigh(gram)
            if values[0] <= threshold:
                return None
            return cls.from_diagonal(values, vectors.T @ rhs, scores @ vectors, targets)
        packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(
            gram.T, lower=True, lwork=LAPACK_WORKSPACE_PER_ROW * size, overwrite_a=True
        )
        if lapack.dpttrf(diagonal - threshold, off_diagonal)[2]:
            return None
        reflectors, off_diagonal = np.asfortranarray(packed[1:, :-1]), np.append(off_diagonal, 0.0)
        rhs = _apply_reflectors(reflectors, tau, rhs, "T")
        if compact:
            scores = _apply_reflectors(reflectors, tau, scores.T, "T").T
        deferred = None if compact else reflectors

        def solve(alphas: Array, group: slice) -> Array:
            # The systems of all penalties, concatenated, are one tridiagonal system.
            diagonals = (diagonal + alphas[:, None]).ravel()
            factors = lapack.dpttrf(diagonals, np.tile(off_diagonal, alphas.size)[:-1])[:2]
            solved = lapack.dpttrs(*factors, np.tile(rhs[:, group].T, alphas.size).T)[0]
            weights: Array = solved.T.reshape(-1, size).T
            if deferred is not None:
                weights = _apply_reflectors(deferred, tau, weights, "N")
            return weights.reshape(size, -1, alphas.size)

        return cls(solve, scores, targets)

    def sum_squared_errors(self, alphas: Array) -> Array:
        """Return the weighted sum of squared errors, as penalties × targets."""
        (n, k), rank = self.targets.shape, self.scores.shape[1]
        if self.diagonal is not None and k >= MIN_TARGETS:
            return self._sum_banded_errors(*self.diagonal, alphas)
        total, width = np.zeros((k, alphas.size)), min(max(n, rank), MATMUL_BLOCK_WIDTH)
        for group in iterate_blocks(k, width):
            for chunk in iterate_blocks(alphas.size, width * (group.stop - group.start)):
                sums = total[group, chunk]
                weights = self.solve(alphas[chunk], group).reshape(rank, sums.size)
                for block in iterate_blocks(n, MATMUL_BLOCK_WIDTH):
                    errors = (self.scores[block] @ weights).reshape(-1, *sums.shape)
                    errors -= self.targets[block, group, None]
                    sums += np.einsum("ijk,ijk->jk", errors, errors)
        return total.T

    def _sum_banded_errors(self, values: Array, rhs: Array, alphas: Array) -> Array:
        total = np.zeros((alphas.size, rhs.shape[1]))
        for chunk in iterate_blocks(alphas.size, MATMUL_BLOCK_WIDTH):
            banded = BandedFilter.from_gains(values, 1 / (values[:, None] + alphas[chunk]))
            for block in iterate_blocks(len(self.targets), MATMUL_BLOCK_WIDTH):
                offset = -self.targets[block]
                weights = np.ones((len(offset), chunk.stop - chunk.start))
                total[chunk] += banded.sum_squares(self.scores[block], rhs, offset, weights)
        return total


def _apply_reflectors(reflectors: Array, tau: Array, columns: Array, trans: str) -> Array:
    """Multiply `columns` in place by the Q of `dsytrd`, or by Qᵀ if `trans` is "T"."""
    work = LAPACK_WORKSPACE_PER_ROW * (columns.shape[1] + LAPACK_WORKSPACE_PER_ROW + 1)
    columns[1:] = lapack.dormqr("L", trans, reflectors, tau, columns[1:], work)[0]
    return columns
