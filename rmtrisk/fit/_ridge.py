"""Ridge regression at one penalty, or along a path of penalties."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.frames import match_labels, read_features
from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.storage import register_class
from .._core.tables import MAX_ENTRIES
from .._core.types import Array, ScalarOrArray
from .._core.validation import format_array, require_size
from .._regression.centering import Centering
from .._regression.cholesky import solve_ridge
from .._regression.dataset import (
    Dataset,
    Names,
    check_dataset,
    check_penalties,
    check_prediction_input,
    get_column_names,
)
from .._regression.decomposition import Decomposition
from .._regression.kernel import compute_null_coefficients
from .._regression.methods import decompose_dataset
from .._regression.reduction import Reduction, reduce_dataset


@register_class("rmtrisk.fit", feature_axis="_feature_axis")
@dataclass(frozen=True, repr=False, eq=False)
class Ridge:
    """A fitted linear predictor, x ↦ xᵀβ + b.

    Attributes
    ----------
    coef : ndarray
        β, with one entry per feature. A path of penalties adds a first axis, and several targets
        add a last axis. For a Gram matrix, the dual coefficients, with one entry per training row.
    intercept : float or ndarray
        b, shaped like `coef` without its feature axis.
    alpha : float or ndarray
        The penalty α = nλ.
    columns, targets : sequence or None
        The column names of X and of y, if they were data frames.

    Examples
    --------
    >>> ridge([[0], [1]], [1, 3], 0)
    Ridge(alpha=0, coef=[2.], intercept=1)
    """

    coef: Array
    intercept: ScalarOrArray
    alpha: ScalarOrArray
    columns: Names
    targets: Names
    _feature_axis: int

    def predict(self, X: ArrayLike) -> ScalarOrArray:
        """Return Xβ + b.

        Parameters
        ----------
        X : array_like, sparse matrix or data frame, shape (m, d) or (d,)
            The samples, or for a kernel fit their kernel values with each training row. Labeled
            columns are matched to `columns` by name.

        Returns
        -------
        float or ndarray
            Shaped like `coef`, with samples in place of features.

        Raises
        ------
        ValueError
            If the columns of X differ from those of the fit.

        Examples
        --------
        >>> ridge([[0], [1]], [1, 3], 0).predict([[2], [3]])
        array([5., 7.])
        """
        axis = self._feature_axis
        rows = check_prediction_input(X, self.coef.shape[axis], self.columns)
        size = np.size(self.intercept) * (rows.shape[0] if rows.ndim == 2 else 1)
        require_size(size, "the predictions", MAX_ENTRIES)
        coef = np.moveaxis(self.coef, axis, 0)
        predictions = (rows @ coef.reshape(len(coef), coef[0].size)).reshape(
            rows.shape[:-1] + coef.shape[1:]
        )
        predictions += self.intercept
        result: ScalarOrArray = (
            np.moveaxis(predictions, 0, axis) if rows.ndim == 2 else predictions[()]
        )
        return result

    def to_dict(self) -> dict[str, Any]:
        """Return one record per coefficient, for `pandas.DataFrame`.

        Returns
        -------
        dict
            The columns `alpha`, `feature`, `target` (if y has columns) and `coef`.

        Examples
        --------
        >>> ridge([[0], [1]], [1, 3], 0).to_dict()
        {'alpha': array([0.]), 'feature': [0], 'coef': array([2.])}
        """
        axis, index = self._feature_axis, np.indices(self.coef.shape).reshape(self.coef.ndim, -1)
        alpha = np.asarray(self.alpha)
        if axis == -2 and alpha.ndim == self.coef.ndim - 2:
            alpha = alpha[..., None]
        return {
            "alpha": np.broadcast_to(np.expand_dims(alpha, axis), self.coef.shape).flatten(),
            "feature": get_column_names(index[axis], self.columns),
            **({"target": get_column_names(index[-1], self.targets)} if axis == -2 else {}),
            "coef": self.coef.flatten(),
        }

    def __repr__(self) -> str:
        alpha, coef, intercept = map(format_value, (self.alpha, self.coef, self.intercept))
        return f"Ridge(alpha={alpha}, coef={coef}, intercept={intercept})"


def format_value(value: ScalarOrArray) -> str:
    if np.ndim(value) > 1:
        return f"<{' × '.join(map(str, value.shape))} array>"
    return format_array(np.asarray(value)) if np.ndim(value) else f"{value:.6g}"


def ridge(
    X: ArrayLike,
    y: ArrayLike,
    alpha: ArrayLike,
    intercept: bool = True,
    *,
    sample_weight: ArrayLike | None = None,
    kernel: str | None = None,
    alpha_per_target: bool = False,
) -> Ridge:
    """Fit ridge regression at one penalty or many, from one decomposition of X.

    The coefficients β and the unpenalized intercept b minimize::

        Σ wᵢ·(yᵢ − xᵢᵀβ − b)² + α‖β‖²

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, d)
        The features. A vector is one column. With `kernel`, the n × n Gram matrix.
    y : array_like or data frame, shape (n,) or (n, k)
        The target, or one column for each of k targets.
    alpha : float or array_like
        The penalty α = nλ, from 0 (minimum-norm least squares) to `inf`.
    intercept : bool, default True
        Whether to fit b.
    sample_weight : float or array_like, shape (n,), optional
        The weight wᵢ ≥ 0 of each row. A row of weight 0 is left out.
    kernel : {None, "precomputed"}, default None
        With "precomputed", kernel ridge regression on the symmetric positive semi-definite X.
    alpha_per_target : bool, default False
        Whether `alpha` holds one penalty for each target, as `Tuning.alpha` does, and not a path.

    Returns
    -------
    Ridge
        The fit. The axes of a path of penalties come first in its arrays.

    Raises
    ------
    ValueError
        If `alpha` or a weight is negative, X or y is not finite, their row counts differ, or a
        Gram matrix is not symmetric positive semi-definite.
    TypeError
        If X or y is not numeric.

    See Also
    --------
    tune : Select the penalty from the data.

    Examples
    --------
    >>> ridge([-1, 0, 1], [-1, 0, 1], alpha=[0, 1]).coef.round(4)
    array([[1.    ],
           [0.6667]])
    """
    intercept = check_bool(intercept, "intercept")
    alphas = np.array(check_penalties(alpha, "alpha"))
    is_path = not check_bool(alpha_per_target, "alpha_per_target")
    data = check_dataset(
        X, y, intercept, sample_weight=sample_weight, kernel=kernel, allow_sparse=True
    )
    k = data.Y.shape[1]
    if not is_path and (alphas.ndim > 1 or alphas.size not in (1, k)):
        raise ValueError(
            f"with alpha_per_target=True, alpha must have one penalty for each of the {k:,} "
            f"targets, got shape {alphas.shape}"
        )
    size = (alphas.size if is_path else 1) * data.X.shape[1] * k
    require_size(size, "coef, over all of alpha,", MAX_ENTRIES)
    problem = reduce_dataset(data, intercept)
    if not is_path:
        order = match_labels(
            read_features(alpha, "alpha")[1],
            data.targets,
            "the labels of alpha",
            "the columns of y",
        )
        alphas = np.full(k, alphas if order is None else alphas[order])
    with show_elapsed_time("Fitting", estimate_svd_seconds(problem.data.X.shape)):
        if not is_path:
            return fit_per_target(problem, decompose_dataset(problem.data, intercept), alphas)
        solution = solve_path(problem.data, intercept, alphas.ravel())
    return _build_ridge(problem, solution, alphas.shape, alphas[()])


def solve_path(data: Dataset, intercept: bool, alphas: Array) -> tuple[Array, Array]:
    """Return the coefficients and the intercepts, with one column per target and penalty."""
    if alphas.size == 1 and not data.is_sparse and data.kernel_precision is None:
        centering = Centering.from_weights(len(data.Y), intercept, data.weights)
        if solution := solve_ridge(data.X, data.Y, centering, alphas.item()):
            return solution
    return _solve_by_svd(data, decompose_dataset(data, intercept), alphas)


def fit_per_target(problem: Reduction, svd: Decomposition, alphas: Array) -> Ridge:
    """Return the fit in which target j has the penalty `alphas[j]`."""
    solution = _solve_by_svd(problem.data, svd, alphas[:, None])
    return _build_ridge(problem, solution, (), problem.data.squeeze_target_axis(alphas))


def _solve_by_svd(data: Dataset, svd: Decomposition, alphas: Array) -> tuple[Array, Array]:
    rank, k, count = (weights := svd.compute_weights(alphas)).shape
    coef = svd.transform_to_features(weights.reshape(rank, k * count))
    if data.kernel_precision is not None and not svd.interpolates:
        coef += compute_null_coefficients(svd, data.Y, alphas).reshape(coef.shape)
    return coef, svd.y_mean.repeat(count) - svd.x_mean @ coef


def _build_ridge(
    problem: Reduction, solution: tuple[Array, Array], shape: tuple[int, ...], alpha: ScalarOrArray
) -> Ridge:
    data, (coef, intercept) = problem.data, problem.expand_coefficients(*solution)
    d, k = len(coef), data.Y.shape[1]
    coef = coef.reshape(d, k, -1).transpose(2, 0, 1).reshape(*shape, d, k)
    intercept = data.squeeze_target_axis(intercept.reshape(k, -1).T.reshape(*shape, k))
    axis = -1 if data.is_single_target else -2
    return Ridge(data.squeeze_target_axis(coef), intercept, alpha, data.names, data.targets, axis)


def check_bool(value: object, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)
