"""Criteria that need only the fit to all rows: exact leave-one-out, GCV and AICc.

With the shrinkage factor w = α/(s² + α) of each singular direction, row i has

    residual     = (its least-squares residual)     + Σ Uᵢₖ·wₖ·(Uᵀy)ₖ
    1 − leverage = (its least-squares 1 − leverage) + Σ Uᵢₖ²·wₖ

and their ratio is its leave-one-out error. Both first terms vanish for a row that least squares
interpolates. Then α cancels, which gives the limit α → 0 and retains precision near it.

For a precomputed Gram matrix they vanish only up to its error, which would dominate at a tiny α. So
they are multiplied by the largest w, which is 0 at α = 0 and near 1 wherever they are significant.
"""

from dataclasses import dataclass

import numpy as np

from .._core.blocks import iterate_blocks
from .._core.types import EPS, Array
from .._numerics.orthogonal import MATMUL_BLOCK_WIDTH
from .dataset import Dataset
from .decomposition import TOLERANCE, Decomposition
from .filtering import MIN_TARGETS, BandedFilter
from .folds import Folds
from .methods import decompose_dataset
from .splits import Split

_MIN_COMPLEMENT = 1e-4  # a 1 − leverage below this has lost four digits to the subtraction


@dataclass(frozen=True, eq=False)
class LeaveOneOut:
    svd: Decomposition
    residuals: Array  # of least squares
    complement: Array  # 1 − leverage of least squares
    is_interpolated: Array  # whether each row has leverage 1, up to round-off error
    refitted: Array  # indices of the rows for which the formula above suffers cancellation
    folds: Folds | None  # one split for each of those rows

    @classmethod
    def from_data(cls, data: Dataset, intercept: bool) -> LeaveOneOut:
        svd = decompose_dataset(data, intercept)
        complement = _compute_leverage_complement(svd)
        is_inaccurate = svd.gram_error > max(complement.min() * TOLERANCE, 0)
        if is_inaccurate and svd.roundoff is None and not svd.interpolates:
            del svd
            svd = decompose_dataset(data, intercept, use_qr=True)
            complement = _compute_leverage_complement(svd)
        residuals = svd.compute_ols_residuals(data.Y)
        is_interpolated = complement == 0
        if svd.roundoff is not None and not svd.interpolates:
            is_interpolated = _recompute_high_leverage_rows(
                svd, svd.roundoff, residuals, complement
            )
        refitted = _find_ill_conditioned_rows(svd, residuals, complement)
        rows = np.arange(complement.size)
        splits: list[Split] = [(np.delete(rows, i), i[None]) for i in refitted]
        folds = Folds(data, svd, splits, cache=True) if splits else None
        return cls(svd, residuals, complement, is_interpolated, refitted, folds)

    def compute_errors(self, alphas: Array) -> Array:
        """Return the weighted mean squared error, as penalties × targets."""
        total = np.zeros((alphas.size, self.residuals.shape[1]))
        fitted = self.is_interpolated.copy()
        if self.folds is not None:
            total += self.folds.sum_squared_errors(alphas, np.ones(self.refitted.size))
            fitted[self.refitted] = False
        svd = self.svd
        groups = (
            (svd.compute_factors, ~self.is_interpolated),
            (svd.compute_relative_factors, fitted),
        )
        for compute, mask in groups:
            (rows,) = mask.nonzero()
            for chunk in iterate_blocks(alphas.size if rows.size else 0, MATMUL_BLOCK_WIDTH):
                total[chunk] += self._sum_squared_errors(compute(alphas[chunk]), rows)
        total /= np.sum(self.svd.centering.scales**2)
        return total

    def compute_residuals(self, alpha: float) -> tuple[Array, Array]:
        """Return each row's √w·(leave-one-out error) and 1 − leverage, at one `alpha` > 0."""
        left, factors = self.svd.left, self.svd.compute_factors(np.array([alpha]))
        damping = np.where(self.is_interpolated, factors.max(initial=0), 1)
        complement = damping * self.complement + np.einsum("ij,ij,j->i", left, left, factors[:, 0])
        errors = damping[:, None] * self.residuals + left @ (factors * self.svd.projections)
        errors /= complement[:, None]
        if self.folds is not None:  # only their mean square is known
            errors[self.refitted] = np.sqrt(self.folds.compute_errors(np.array([alpha])))
        return errors, complement

    def _sum_squared_errors(self, factors: Array, rows: Array) -> Array:
        (rank, count), k = factors.shape, self.residuals.shape[1]
        total, projections = np.zeros((count, k)), self.svd.projections
        banded = BandedFilter.from_gains(self.svd.values, factors) if k >= MIN_TARGETS else None
        for block in iterate_blocks(rows.size, min(max(rank, count), MATMUL_BLOCK_WIDTH)):
            indices = block if rows.size == self.complement.size else rows[block]
            left = self.svd.left[indices]
            complement = (left * left) @ factors
            complement += self.complement[indices, None]
            if banded is not None:
                total += banded.sum_squares(
                    left, projections, self.residuals[indices], complement**-2
                )
                continue
            for target in range(k):
                errors = left @ (factors * projections[:, target, None])
                errors += self.residuals[indices, target, None]
                errors /= complement
                total[:, target] += np.einsum("ij,ij->j", errors, errors)
        return total


@dataclass(frozen=True, eq=False)
class TraceCriteria:
    """The criteria that depend on the leverages only through their sum, the degrees of freedom."""

    svd: Decomposition
    n: int
    ols_rss: Array  # the residual sum of squares of least squares

    @classmethod
    def from_data(cls, data: Dataset, intercept: bool) -> TraceCriteria:
        svd = decompose_dataset(data, intercept)
        n, ols_rss = len(data.Y), np.zeros(data.Y.shape[1])
        if svd.roundoff is not None or data.is_sparse:
            ols_rss = np.sum(svd.compute_ols_residuals(data.Y) ** 2, axis=0)
        elif not svd.interpolates:  # X is well-conditioned, so U is not needed
            fitted = svd.transform_to_features(svd.projections / svd.singular[:, None])
            for block in iterate_blocks(n, min(data.X.shape[1], MATMUL_BLOCK_WIDTH)):
                residuals = data.Y[block] - svd.y_mean - (data.X[block] - svd.x_mean) @ fitted
                ols_rss += svd.centering.scales[block] ** 2 @ residuals**2
        return cls(svd, n, ols_rss)

    def compute_gcv(self, alphas: Array) -> Array:
        """Return n·RSS/(n − df)²."""
        squares, n_minus_df = self._compute_rss_and_dof(alphas, relative=self.svd.interpolates)
        criterion: Array = self.n * squares / n_minus_df**2
        return criterion

    def compute_aicc(self, alphas: Array) -> Array:
        """Return n·log(RSS/n) + 2pn/(n − p − 1), where p = df + 1 includes the noise variance."""
        n, (squares, n_minus_df) = self.n, self._compute_rss_and_dof(alphas, relative=False)
        with np.errstate(divide="ignore", invalid="ignore"):
            criterion = n * np.log(squares / n) + 2 * n * (n - n_minus_df + 1) / (n_minus_df - 2)
        scores: Array = np.where(n_minus_df > 2, criterion, np.inf)
        return scores

    def _compute_rss_and_dof(self, alphas: Array, relative: bool) -> tuple[Array, Array]:
        """Return RSS, for weights of mean 1, and n − df."""
        svd = self.svd
        compute = svd.compute_relative_factors if relative else svd.compute_factors
        squares, n_minus_df = np.empty((alphas.size, self.ols_rss.size)), np.empty((alphas.size, 1))
        for chunk in iterate_blocks(alphas.size, MATMUL_BLOCK_WIDTH):
            factors = compute(alphas[chunk])
            squares[chunk] = (factors * factors).T @ svd.projections**2
            n_minus_df[chunk, 0] = factors.sum(axis=0)
        rss = (squares + self.ols_rss) / np.mean(svd.centering.scales**2)
        return rss, n_minus_df + (svd.dimension - svd.singular.size)


def _compute_leverage_complement(svd: Decomposition) -> Array:
    left = svd.left
    if svd.interpolates:
        return np.zeros(len(left))
    complement: Array = 1 - svd.centering.constant**2
    for block in iterate_blocks(len(left), min(svd.singular.size, MATMUL_BLOCK_WIDTH)):
        rows = left[block]
        complement[block] -= np.vecdot(rows, rows)
    return complement


def _find_ill_conditioned_rows(svd: Decomposition, residuals: Array, complement: Array) -> Array:
    """Return the indices of leverage-1 rows whose error is dominated by round-off in U.

    This occurs if a feature of very large scale is nonzero in that row alone.
    """
    rows = np.flatnonzero(complement == 0)
    if svd.gram_error or not rows.size:
        return rows[:0]
    left, factors = svd.left[rows], svd.compute_relative_factors(np.zeros(1))
    norms = np.sqrt(np.vecdot(svd.projections.T, svd.projections.T))
    typical = np.sqrt((norms**2 + np.vecdot(residuals.T, residuals.T)) / complement.size)
    magnitudes = np.abs(left @ (factors * svd.projections)) + (left * left) @ factors * typical
    indices: Array = rows[(TOLERANCE * magnitudes < EPS * norms).any(axis=1)]
    return indices


def _recompute_high_leverage_rows(
    svd: Decomposition, roundoff: Array, residuals: Array, complement: Array
) -> Array:
    """Recompute `residuals` and `complement` for the rows of leverage near 1, in place.

    The projector P onto the residuals has P = P², so a small Pᵢᵢ is a sum of squares of its
    column, free of cancellation. Return the mask of the rows whose column is round-off error.
    Unless X is a Gram matrix, their entries are set to 0.
    """
    n, (high,) = len(complement), np.nonzero(complement < _MIN_COMPLEMENT)
    constant, is_interpolated = svd.centering.constant, np.zeros(n, bool)
    for block in iterate_blocks(high.size, n):
        rows = high[block]
        left, diagonal = svd.left[rows].T, (rows, np.arange(rows.size))
        columns = np.outer(constant, -constant[rows]) - svd.left @ left
        columns[diagonal] = 0
        off_diagonal = np.vecdot(columns.T, columns.T)
        columns[diagonal] = 2 * off_diagonal / (1 + np.sqrt(1 - 4 * off_diagonal))
        bound = roundoff[:, None] * svd.transform_to_features(left / svd.singular[:, None])
        is_interpolated[rows] = off_diagonal <= np.vecdot(bound.T, bound.T)
        if not svd.resolution:
            columns[:, is_interpolated[rows]] = 0
        complement[rows], residuals[rows] = columns[diagonal], columns.T @ residuals
    return is_interpolated
