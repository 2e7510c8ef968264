"""Held-out errors over arbitrary splits of the rows.

Each split updates the decomposition of all rows where that is accurate, and otherwise refits X.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import compress

import numpy as np
from scipy.linalg import lapack

from .._core.types import Array
from .._numerics.svd import has_eigenvalues_above
from .centering import Centering
from .dataset import Dataset
from .decomposition import Decomposition, decompose_data
from .fold_solver import FoldSolver
from .methods import decompose_dataset
from .small_folds import SmallFolds
from .sparse import compute_sparse_scores
from .splits import Split

_MIN_RETAINED_FRACTION = 1e-2  # of a direction's energy in the training rows; less cancels
_DOMINANT_RATIO = 1e3  # to the smallest singular value; round-off matters above it
_MAX_CACHED_COPIES = 2  # of X: the memory limit for cached fold solvers
_MIN_CACHE_SIZE = 2e6  # elements: a lower bound on that limit
_MAX_SMALL_FOLD_FRACTION = 1 / 12  # of the rank; with more test rows, one factorization is faster
_MIN_SMALL_FOLD_LIMIT = 8  # test rows; up to this many, the overhead of a factorization dominates


class Folds:
    """Cross-validation over `splits`. `cache` keeps small factorizations for reuse."""

    def __init__(self, data: Dataset, svd: Decomposition, splits: list[Split], cache: bool) -> None:
        self._data, self._svd, self._splits = data, svd, splits
        self._intercept, rank = svd.centering.intercept, svd.singular.size
        self._small_folds: list[tuple[SmallFolds, Array]] = []
        self._is_factorized = np.ones(len(splits), bool)
        self._collect_small_folds()
        # A solver stores `rank` scores for each test row, and a rank × rank matrix. A compact one
        # stores only the right-hand sides in place of that matrix, but costs more to build.
        test_sizes = np.array([test.size for _, test in splits])[self._is_factorized]
        limit = max(_MAX_CACHED_COPIES * data.X.size, _MIN_CACHE_SIZE)
        fits_full, fits_compact = (
            cache and np.sum(test_sizes + width) * rank <= limit
            for width in (rank, data.Y.shape[1])
        )
        self._is_compact = bool(fits_compact and not fits_full)
        self._solvers = list(self._iterate_fold_solvers()) if fits_full or fits_compact else None

    def compute_errors(self, alphas: Array) -> Array:
        """Return the mean over splits of the weighted held-out MSE, as penalties × targets."""
        return self.sum_squared_errors(alphas, self._split_weights)

    def sum_squared_errors(self, alphas: Array, split_weights: Array) -> Array:
        """Return Σ w·error² over the test rows, summed over the splits with `split_weights`."""
        total = np.zeros((alphas.size, self._data.Y.shape[1]))
        solvers = self._solvers or self._iterate_fold_solvers()
        for weight, solver in zip(split_weights[self._is_factorized], solvers, strict=True):
            total += weight * solver.sum_squared_errors(alphas)
        for folds, indices in self._small_folds:
            total += folds.sum_squared_errors(alphas, split_weights[indices])
        return total

    def _collect_small_folds(self) -> None:
        rank = self._svd.singular.size
        limit = max(_MAX_SMALL_FOLD_FRACTION * rank, _MIN_SMALL_FOLD_LIMIT) if rank else 0
        sizes = np.array([test.size if train is None else 0 for train, test in self._splits])
        for size in np.unique(sizes[(sizes > 0) & (sizes <= limit)]):
            (indices,) = np.nonzero(sizes == size)
            tests = np.array([self._splits[index][1] for index in indices])
            folds, mask = SmallFolds.from_tests(self._svd, self._data.Y, tests)
            self._small_folds.append((folds, indices[mask]))
            self._is_factorized[indices[mask]] = False

    def _iterate_fold_solvers(self) -> Iterator[FoldSolver]:
        for train, test in compress(self._splits, self._is_factorized):
            rows = np.delete(np.arange(len(self._data.Y)), test) if train is None else train
            result = None
            if self._data.is_sparse:  # U is not stored, and the Gram matrix of a fold is cheap
                pass
            elif self._svd.interpolates:
                solve = self._solve_fold_dual if self._svd.gram_error else self._refit_rotated_fold
                result = solve(rows, test)
            elif train is None:
                result = self._downdate_fold(test)
            yield result or self._refit_fold(self._features, rows, test)

    def _refit_fold(self, data: Dataset, train: Array, test: Array) -> FoldSolver:
        svd = decompose_dataset(data, self._intercept, rows=train)
        rows, scales = data.X[test], self._svd.centering.scales[test]
        if data.is_sparse:
            scores = compute_sparse_scores(svd, rows, scales)
        else:
            scores = svd.compute_scores(rows) * scales[:, None]
        values, rhs = self._floor_eigenvalues(svd), svd.singular[:, None] * svd.projections
        return FoldSolver.from_diagonal(values, rhs, scores, self._center_targets(test, svd.y_mean))

    def _floor_eigenvalues(self, fold: Decomposition) -> Array:
        """Return the eigenvalues of `fold`, raised where they are the error of a Gram matrix.

        The features U·s have the error resolution/s. A direction that only the test rows span gets
        that much variation in the training rows, and a tiny α would fit it.
        """
        svd = self._svd
        if svd.roundoff is None or not svd.resolution or svd.interpolates or not fold.values.size:
            return fold.values
        right = fold.transform_to_features(np.eye(fold.singular.size))
        errors = np.linalg.norm(svd.roundoff[:, None] * svd.transform_to_features(right), axis=0)
        return np.where(fold.singular <= errors, svd.values.min(), fold.values)

    def _center_targets(self, test: Array, y_mean: Array) -> Array:
        targets: Array = (self._data.Y[test] - y_mean) * self._svd.centering.scales[test, None]
        return targets

    def _downdate_fold(self, test: Array) -> FoldSolver | None:
        """Subtract the test rows from UᵀU = I, which is independent of the feature scales."""
        svd, singular, constant = self._svd, self._svd.singular, self._svd.centering.constant[test]
        retained = 1 - constant @ constant  # the training rows' fraction of the total weight
        if not 0 < singular.size <= svd.dimension - test.size or retained < _MIN_RETAINED_FRACTION:
            return None
        left, targets = svd.left[test], self._center_targets(test, svd.y_mean)
        gram = np.eye(singular.size) - left.T @ left
        projections = svd.projections - left.T @ targets
        if self._intercept:  # the training rows' means are minus these shifts
            left_shift, y_shift = constant @ left / retained, constant @ targets / retained
            gram -= np.outer(retained * left_shift, left_shift)
            projections -= np.outer(retained * left_shift, y_shift)
            left += (
                np.outer(constant, left_shift)
                if svd.centering.is_weighted
                else constant[0] * left_shift
            )
            targets += np.outer(constant, y_shift)
        left *= singular
        if svd.gram_error:
            gram *= np.outer(singular, singular)
            rhs = singular[:, None] * projections
            return FoldSolver.from_normal_equations(
                gram, rhs, left, targets, self._min_eigenvalue, self._is_compact
            )
        if not has_eigenvalues_above(gram, _MIN_RETAINED_FRACTION):
            return None
        # With gram = LLᵀ, the square matrix Lᵀ·diag(s) is equivalent to the training rows.
        lower = lapack.dpotrf(gram.T, lower=True, overwrite_a=True)[0]
        projections = lapack.dtrtrs(lower, projections, lower=True)[0]
        fold_svd = decompose_data(lower.T * singular, projections, intercept=False, use_qr=True)
        return FoldSolver.from_decomposition(fold_svd, fold_svd.compute_scores(left), targets)

    def _solve_fold_dual(self, train: Array, test: Array) -> FoldSolver | None:
        """Solve the dual problem of a wide X, from a block of XXᵀ."""
        kernel, centering = self._kernel.take(train, axis=1), self._get_centering(train)
        gram, scores = kernel[train], kernel[test]
        if self._intercept:
            constant, norm = centering.constant, np.linalg.norm(centering.scales)
            means = constant @ gram
            scores -= np.outer(self._svd.centering.scales[test] / norm, means)
            scores -= np.outer(scores @ constant, constant)
            # Centering gives the constant vector eigenvalue 0. Shift that to the mean eigenvalue.
            means -= (means @ constant + self._svd.values.mean()) / 2 * constant
            gram -= np.c_[constant, means] @ np.array([means, constant])
        rhs, y_mean = centering.center_columns(self._data.Y)
        targets = self._center_targets(test, y_mean)
        return FoldSolver.from_normal_equations(
            gram, rhs, scores, targets, self._min_eigenvalue, self._is_compact
        )

    def _refit_rotated_fold(self, train: Array, test: Array) -> FoldSolver | None:
        """Refit a wide X on X·V, which has fewer columns. Ridge is invariant under rotation."""
        svd = self._svd
        is_dominant = svd.singular > _DOMINANT_RATIO * svd.singular.min()
        dominant = svd.left[:, is_dominant] / svd.centering.scales[:, None]
        if dominant.size:
            dominant = self._get_centering(train).center_columns(dominant)[0]
            if not has_eigenvalues_above(dominant.T @ dominant, _MIN_RETAINED_FRACTION):
                return None
        return self._refit_fold(self._rotate_features(), train, test)

    def _rotate_features(self) -> Dataset:
        svd = self._svd
        X = svd.left * svd.singular if svd.singular.size else np.zeros((len(svd.left), 1))
        X /= svd.centering.scales[:, None]
        return self._data._replace(X=X, kernel_precision=None)

    @cached_property
    def _features(self) -> Dataset:
        """The data to refit. A Gram matrix is replaced by features that reproduce it."""
        return self._data if self._data.kernel_precision is None else self._rotate_features()

    def _get_centering(self, train: Array) -> Centering:
        return Centering.from_weights(train.size, self._intercept, self._data.weights, train)

    @cached_property
    def _split_weights(self) -> Array:
        weights = self._data.weights
        totals = [test.size if weights is None else weights[test].sum() for _, test in self._splits]
        return np.array([1 / (len(totals) * total) for total in totals])

    @cached_property
    def _kernel(self) -> Array:
        scores = self._svd.left * self._svd.singular
        kernel: Array = scores @ scores.T
        return kernel

    @cached_property
    def _min_eigenvalue(self) -> float:
        return float(_MIN_RETAINED_FRACTION * self._svd.values.min())
