"""Selection of the ridge penalty by cross-validation or an information criterion."""

import reprlib
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.storage import register_class
from .._core.types import Array, ScalarOrArray, Seed
from .._core.validation import check_choice, require_size
from .._regression.dataset import check_dataset, check_penalties, get_column_names
from .._regression.decomposition import Decomposition
from .._regression.folds import Folds
from .._regression.leave_one_out import LeaveOneOut, TraceCriteria
from .._regression.methods import decompose_dataset
from .._regression.reduction import Reduction, reduce_dataset
from .._regression.search import minimize_criterion
from .._regression.selection import select_penalties
from .._regression.splits import (
    Split,
    check_splits,
    iterate_splitter,
    make_group_splits,
    make_holdout_split,
    make_kfold_splits,
    require_disjoint_groups,
    restrict_splits,
)
from ._ridge import Ridge, check_bool, fit_per_target, format_value

_SPLIT_TYPES = "an int (folds), a float (test fraction), a splitter or (train, test) pairs"
_CRITERION_NAMES = {"loo": "leave-one-out", "gcv": "GCV", "aicc": "AICc"}


@register_class("rmtrisk.fit")
class GridEndWarning(UserWarning):
    """The best of `alphas` is its minimum or maximum, so the optimum may be outside the grid.

    Examples
    --------
    >>> with warnings.catch_warnings(action="ignore", category=GridEndWarning):
    ...     tune([0, 1, 2], [0, 1, 2], alphas=[1, 2, 3])
    Tuning(by leave-one-out: alpha=1, error=0.666667, at an end of the grid)
    """


@register_class("rmtrisk.fit")
@dataclass(frozen=True, repr=False, eq=False)
class Tuning:
    """The criterion at each penalty, and the fit at the best. Several targets add a last axis.

    Attributes
    ----------
    alphas : ndarray
        The penalties evaluated: those given, in their order, or else ascending from 0.
    errors : ndarray
        The criterion at each penalty: an estimate of the mean squared error, or AICc.
    alpha : float or ndarray
        The best penalty of each target.
    error : float or ndarray
        The criterion at `alpha`.
    fit : Ridge
        The fit to all rows at `alpha`.
    at_end : bool or ndarray
        Whether `alpha` is an endpoint of the given grid, other than 0 and `inf`.
    by : str
        The name of the criterion.

    Examples
    --------
    >>> tuned = tune([0, 1, 2, 3], [1, 3, 5, 7])
    >>> print(tuned.alpha, tuned.fit.coef)
    0.0 [2.]
    """

    alphas: Array
    errors: Array
    alpha: ScalarOrArray
    error: ScalarOrArray
    fit: Ridge
    at_end: np.bool_ | Array
    by: str

    def to_dict(self) -> dict[str, Any]:
        """Return one record per penalty and target, for `pandas.DataFrame`.

        Returns
        -------
        dict
            The columns `alpha`, `target` (if y has columns) and `error`.

        Examples
        --------
        >>> tune([0, 1, 2], [0, 1, 2], alphas=[0, 2]).to_dict()["error"].round(2)
        array([0.  , 0.96])
        """
        penalty, *target = np.indices(self.errors.shape).reshape(self.errors.ndim, -1)
        targets = {"target": get_column_names(target[0], self.fit.targets)} if target else {}
        return {"alpha": self.alphas[penalty], **targets, "error": self.errors.flatten()}

    def __repr__(self) -> str:
        suffix = ", at an end of the grid" if np.any(self.at_end) else ""
        alpha, error = format_value(self.alpha), format_value(self.error)
        return f"Tuning(by {self.by}: alpha={alpha}, error={error}{suffix})"


def tune(
    X: ArrayLike,
    y: ArrayLike,
    alphas: ArrayLike | None = None,
    *,
    by: Any = "loo",
    intercept: bool = True,
    rng: Seed | None = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    kernel: str | None = None,
) -> Tuning:
    """Find the α that minimizes the estimated test error of ridge, β̂ = (XᵀX + αI)⁻¹Xᵀy.

    With residuals rᵢ, leverages hᵢ, df = Σhᵢ and p = df + 1, the named criteria are::

        loo  = mean of (rᵢ/(1 − hᵢ))²
        gcv  = n·RSS/(n − df)²
        aicc = n·log(RSS/n) + 2pn/(n − p − 1)

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, d)
        The features. A vector is one column. With `kernel`, the n × n Gram matrix.
    y : array_like or data frame, shape (n,) or (n, k)
        The target, or one column for each of k targets.
    alphas : array_like, optional
        The penalties to compare. By default the search covers every α from 0 to one that
        predicts the mean.
    by : str, int, float, splitter or iterable, default "loo"
        "loo", "gcv", "aicc", a number of shuffled folds, a fraction of rows to hold out, a
        scikit-learn splitter, or (train, test) pairs of row indices.
    intercept : bool, default True
        Whether to fit an unpenalized intercept, separately in each split.
    rng : int or numpy.random.Generator, optional
        Shuffles the rows if `by` is a number.
    sample_weight : float or array_like, shape (n,), optional
        The weight wᵢ ≥ 0 of each row, in the fit and in the mean of the errors. A row of
        weight 0 is left out.
    groups : array_like, shape (n,), optional
        A label for each row. Rows with the same label are held out together: "loo" leaves out one
        group at a time, a number splits the groups, and a splitter receives them.
    kernel : {None, "precomputed"}, default None
        With "precomputed", kernel ridge regression on the symmetric positive semi-definite X.

    Returns
    -------
    Tuning
        The criterion at each penalty, and the fit at the best.

    Raises
    ------
    ValueError
        If X has fewer than 2 rows, `alphas` or `by` is out of range, there are too few groups,
        AICc is never finite, or `ridge` would reject the data.
    TypeError
        If `by` has none of the types above, or X or y is not numeric.

    Warns
    -----
    GridEndWarning
        If the best of three or more `alphas` is an endpoint.

    See Also
    --------
    ridge : Fit at given penalties.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> tune(*load_diabetes(return_X_y=True))
    Tuning(by leave-one-out: alpha=0.00415..., error=2999.77)
    """
    intercept = check_bool(intercept, "intercept")
    data = check_dataset(
        X,
        y,
        intercept,
        sample_weight=sample_weight,
        groups=groups,
        kernel=kernel,
        allow_sparse=True,
    )
    grid = None if alphas is None else _check_alpha_grid(alphas, data.Y.shape[1])
    problem = reduce_dataset(data, intercept)
    with show_elapsed_time("Tuning", estimate_svd_seconds(problem.data.X.shape)):
        name, svd, criterion = _build_criterion(problem, by, intercept, rng, cache=grid is None)
        if grid is None:
            tried, errors = minimize_criterion(criterion, svd.values, name not in ("GCV", "AICc"))
            best = select_penalties(tried, errors, svd, name == "AICc")
        else:
            tried, errors = grid, criterion(grid)
            best = errors.argmin(axis=0)
    error = errors[best, np.arange(best.size)]
    if name == "AICc" and (error == np.inf).any():
        raise ValueError(
            f"AICc needs degrees of freedom below n − 2 = {len(problem.data.Y) - 2}, which no "
            'penalty attains; use larger alphas, more rows or by="loo"'
        )
    at_end = np.zeros(best.size, bool) if grid is None else _check_grid_boundary(grid, errors, best)
    fit = fit_per_target(problem, svd, tried[best])
    errors, error, at_end = map(data.squeeze_target_axis, (errors, error, at_end))
    return Tuning(tried, errors, fit.alpha, error, fit, at_end, name)


def _check_alpha_grid(alphas: ArrayLike, targets: int) -> Array:
    grid = np.array(check_penalties(alphas, "alphas"), ndmin=1)
    if grid.ndim > 1 or not grid.size:
        raise ValueError(
            f"alphas must be a vector of penalties, got shape {grid.shape}; "
            "omit it to search all penalties"
        )
    require_size(grid.size * targets, "errors, over all of alphas,")
    return grid


def _build_criterion(
    problem: Reduction, by: Any, intercept: bool, rng: Seed | None, cache: bool
) -> tuple[str, Decomposition, Callable[[Array], Array]]:
    """Return the name, the decomposition of all rows, and a map from penalties to errors."""
    data = problem.data
    if len(data.Y) < 2:
        suffix = "" if data.weights is None else " of positive sample_weight"
        raise ValueError(f"X must have at least 2 rows for tuning, got 1 sample{suffix}")
    if isinstance(by, str) and data.groups is None:
        name = _CRITERION_NAMES[check_choice(by, "by", _CRITERION_NAMES, _SPLIT_TYPES)]
        if by == "loo":
            loo = LeaveOneOut.from_data(data, intercept)
            return name, loo.svd, loo.compute_errors
        trace = TraceCriteria.from_data(data, intercept)
        return name, trace.svd, trace.compute_gcv if by == "gcv" else trace.compute_aicc
    name, splits = _build_splits(problem, by, rng)
    svd = decompose_dataset(data, intercept)
    return name, svd, Folds(data, svd, splits, cache).compute_errors


def _build_splits(problem: Reduction, by: Any, rng: Seed | None) -> tuple[str, list[Split]]:
    """Return the name of the criterion, and its splits of the rows of positive weight."""
    n, groups, original = len(problem.data.Y), problem.data.groups, problem.original
    if groups is not None and not groups.any():
        raise ValueError("groups must have at least 2 labels of positive sample_weight, got 1")
    if groups is not None and isinstance(by, str):
        if check_choice(by, "by", _CRITERION_NAMES, _SPLIT_TYPES) != "loo":
            raise ValueError(
                f"by={by!r} assumes independent rows and cannot use groups; "
                'pass by="loo" to leave out one group at a time, or a number of folds'
            )
        return "leave-one-group-out", make_group_splits(groups)
    prefix = "" if groups is None else "grouped "
    if isinstance(by, Integral):
        return f"{prefix}{by}-fold", make_kfold_splits(n, int(by), rng, groups)
    if isinstance(by, Real):
        return f"{prefix}hold-out", make_holdout_split(n, float(by), rng, groups)
    if hasattr(by, "split") and not isinstance(by, type):
        y = original.squeeze_target_axis(original.Y)
        name, pairs = type(by).__name__, iterate_splitter(by, original.X, y, original.groups)
    elif isinstance(by, Iterable):
        name, pairs = "given splits", iter(by)
    else:
        raise TypeError(
            'by must be "loo", "gcv", "aicc", a number of folds, a hold-out fraction or a '
            f"splitter such as KFold(5), got {reprlib.repr(by)}"
        )
    splits = check_splits(len(original.Y), pairs)
    if original.weights is not None and n < len(original.Y):
        splits = restrict_splits(splits, original.weights > 0)
    if groups is not None:
        require_disjoint_groups(splits, groups)
    return name, splits


def _check_grid_boundary(grid: Array, errors: Array, best: Array) -> Array:
    chosen, low, high = grid[best], grid.min(), grid.max()
    at_end: Array = ((chosen == low) | (chosen == high)) & (chosen > 0) & (chosen < np.inf)
    at_end &= errors.min(axis=0) < errors.max(axis=0)
    if at_end.any() and ((grid > low) & (grid < high)).any():
        alpha = chosen[at_end][0]
        warnings.warn(
            f"the best of alphas, {alpha:.6g}, is at the {'lower' if alpha == low else 'upper'} "
            "end of the grid; extend the grid, or omit alphas to search all penalties",
            GridEndWarning,
            stacklevel=3,
        )
    return at_end
