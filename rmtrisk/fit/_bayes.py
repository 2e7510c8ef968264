"""Fits whose penalty is determined by known variances. Neither has an intercept."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._core.blocks import iterate_blocks
from .._core.frames import align_features, read_features
from .._core.storage import State, register_class
from .._core.types import Array
from .._core.validation import check_variance, require_size
from .._numerics.covariance import check_covariance, compute_eigendecomposition
from .._numerics.orthogonal import MATMUL_BLOCK_WIDTH
from .._numerics.roots import find_root
from .._regression.dataset import Names, check_dataset, get_column_names
from .._regression.decomposition import decompose_data
from .._regression.reduction import reduce_dataset
from ._ridge import Ridge, fit_per_target, format_value, solve_path


@register_class("rmtrisk.fit")
@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """The Gaussian posterior distribution of β.

    Attributes
    ----------
    mean : ndarray, shape (d,) or (d, k)
        The posterior mean, with one column per target.
    columns, targets : sequence or None
        The column names of X and of y, if they were data frames.

    Examples
    --------
    >>> posterior([1, 1], [2, 4], noise_var=2, prior=1).cov
    array([[0.5]])
    """

    mean: Array
    columns: Names
    targets: Names
    _factors: tuple[Array, Array, float] | None  # X·F, F and σ², where B = FFᵀ

    @property
    def cov(self) -> Array:
        """The posterior covariance, which all targets share. It is computed on first use.

        Returns
        -------
        ndarray, shape (d, d)

        Examples
        --------
        >>> posterior([[1, 0]], [2], noise_var=1, prior=1).cov
        array([[0.5, 0. ],
               [0. , 1. ]])
        """
        return self._cov

    @cached_property
    def _cov(self) -> Array:
        assert self._factors is not None  # otherwise `_decode_state` has set this attribute
        require_size(len(self.mean) ** 2, "the posterior covariance")
        return _CovarianceFactors.from_whitened(*self._factors).compute_covariance()

    @cached_property
    def _variances(self) -> Array:
        if self._factors is None:
            return self.cov.diagonal()
        return _CovarianceFactors.from_whitened(*self._factors).compute_variances()

    def _encode_state(self, state: State) -> None:
        state["factors"] = state.pop("_factors")
        state["cov"] = None
        if self._factors is None or len(self._factors[0]) >= len(self.mean):
            state.update(cov=self.cov, factors=None)  # the smaller of the two

    def _decode_state(self, state: State) -> None:
        state["_factors"] = state.pop("factors", None)
        if (cov := state.pop("cov")) is not None:
            state["_cov"] = cov

    @property
    def std(self) -> Array:
        """The standard deviation of each coefficient, the square root of the diagonal of `cov`.

        It is computed on first use, without forming `cov`.

        Returns
        -------
        ndarray, shape (d,)

        Examples
        --------
        >>> posterior([1, 1, 1], [2, 4, 3], noise_var=1, prior=1).std
        array([0.5])
        """
        std: Array = np.sqrt(self._variances)
        return std

    def to_dict(self) -> dict[str, Any]:
        """Return one record per coefficient, for `pandas.DataFrame`.

        Returns
        -------
        dict
            The columns `feature`, `target` (if y has columns), `mean` and `std`.

        Examples
        --------
        >>> posterior([1, 1, 1], [2, 4, 2], noise_var=1, prior=1).to_dict()
        {'feature': [0], 'mean': array([2.]), 'std': array([0.5])}
        """
        feature, *target = np.indices(self.mean.shape).reshape(self.mean.ndim, -1)
        return {
            "feature": get_column_names(feature, self.columns),
            **({"target": get_column_names(target[0], self.targets)} if target else {}),
            "mean": self.mean.flatten(),
            "std": self.std[feature],
        }

    def __repr__(self) -> str:
        return f"Posterior(mean={format_value(self.mean)}, std={format_value(self.std)})"


def posterior(X: ArrayLike, y: ArrayLike, noise_var: float, prior: ArrayLike) -> Posterior:
    """Return the posterior of β given y = Xβ + ε, for β ~ N(0, B) and ε ~ N(0, σ²I).

    It is Gaussian, with::

        mean = (XᵀX + σ²B⁻¹)⁻¹Xᵀy,    cov = σ²(XᵀX + σ²B⁻¹)⁻¹

    Parameters
    ----------
    X : array_like or data frame, shape (n, d)
        The features. A vector is one column.
    y : array_like or data frame, shape (n,) or (n, k)
        The target, or one column for each of k targets.
    noise_var : float
        σ², which may be 0.
    prior : float or array_like, shape (d,) or (d, d)
        B, as one variance, a diagonal or a matrix. It may be singular.

    Returns
    -------
    Posterior
        The mean and covariance.

    Raises
    ------
    ValueError
        If `noise_var` is negative, or `prior` is not a covariance of d features.

    Examples
    --------
    >>> posterior([[1, 0], [1, 0]], [2, 4], noise_var=2, prior=1)
    Posterior(mean=[1.5, 0. ], std=[0.7071, 1.    ])
    """
    data, noise_var = check_dataset(X, y, intercept=False), check_variance(noise_var, "noise_var")
    d = data.X.shape[1]
    prior, labels = read_features(prior, "prior")
    prior = align_features(prior, labels, data.names, "prior", "the columns of X")
    root = _factorize_prior(check_covariance(prior, "prior"), d)
    # In the coordinates where B = I, the posterior mean is ridge with α = σ².
    whitened = data.X @ root if root.ndim == 2 else data.X * root
    mean = _unwhiten(root, solve_path(data._replace(X=whitened), False, np.array([noise_var]))[0])
    factors = whitened, root, noise_var
    return Posterior(data.squeeze_target_axis(mean), data.names, data.targets, factors)


class _CovarianceFactors(NamedTuple):
    """The posterior covariance as GGᵀ + NNᵀ, over the row space and the null space of X·F."""

    root: Array  # F
    vectors: Array  # V, the right singular vectors of X·F
    row_space: Array  # F·V
    shrinkage: Array  # σ²/(s² + σ²), so that G = F·V·diag(√shrinkage)

    @classmethod
    def from_whitened(cls, whitened: Array, root: Array, noise_var: float) -> _CovarianceFactors:
        svd = decompose_data(whitened, np.zeros((len(whitened), 1)), intercept=False)
        vectors = svd.transform_to_features(np.eye(svd.singular.size))
        return cls(root, vectors, _unwhiten(root, vectors), noise_var / (svd.values + noise_var))

    def compute_covariance(self) -> Array:
        factor = self.row_space * np.sqrt(self.shrinkage)
        cov: Array = factor @ factor.T
        if self.shrinkage.size < len(self.root):  # the null space of X keeps its prior covariance
            null_space = self._compute_null_space_rows(np.arange(len(self.root)))
            cov += null_space @ null_space.T
        return cov

    def compute_variances(self) -> Array:
        """Return the diagonal of the covariance, in O(d·rank²) time for a diagonal prior."""
        root, squares = self.root, self.row_space**2
        variances: Array = squares @ self.shrinkage
        if self.shrinkage.size == len(root):
            return variances
        prior = np.vecdot(root, root) if root.ndim == 2 else root**2
        null_variances = prior - squares.sum(axis=1)
        # That difference cancels for well-determined coefficients, at most 2·rank for a diagonal F.
        (indices,) = np.nonzero(null_variances < prior / 2)
        for block in iterate_blocks(indices.size, MATMUL_BLOCK_WIDTH):
            rows = self._compute_null_space_rows(indices[block])
            null_variances[indices[block]] = np.vecdot(rows, rows)
        variances += null_variances
        return variances

    def _compute_null_space_rows(self, indices: Array) -> Array:
        """Return the rows of N = F − F·VVᵀ at `indices`."""
        rows: Array = -self.row_space[indices] @ self.vectors.T
        if self.root.ndim == 2:
            rows += self.root[indices]
        else:
            rows[np.arange(indices.size), indices] += self.root[indices]
        return rows


def _unwhiten(root: Array, matrix: Array) -> Array:
    return root @ matrix if root.ndim == 2 else root[:, None] * matrix


def _factorize_prior(prior: Array, d: int) -> Array:
    """Return F with FFᵀ = B, as a vector if B is diagonal."""
    if prior.ndim and len(prior) != d:
        raise ValueError(f"prior has shape {prior.shape} but X has {d} columns; they must match")
    if prior.ndim < 2:
        return np.full(d, np.sqrt(prior))
    eigenvalues, eigenvectors = compute_eigendecomposition(prior, "prior")
    root: Array = eigenvectors * np.sqrt(eigenvalues)
    return root


def noisy_features(X: ArrayLike, y: ArrayLike, noise_var: float, feature_noise_var: float) -> Ridge:
    """Fit ridge regression with known noise variances in y and in the features.

    The coefficients minimize::

        ‖y − Xβ‖² + ‖β‖²·(σ_y² + σ_x²‖β‖²)

    The minimizer is ridge at the unique α that satisfies α = σ_y² + 2σ_x²‖β̂(α)‖².

    Parameters
    ----------
    X : array_like or data frame, shape (n, d)
        The features. A vector is one column.
    y : array_like or data frame, shape (n,) or (n, k)
        The target, or one column for each of k targets.
    noise_var : float
        σ_y², the variance of the noise in y.
    feature_noise_var : float
        σ_x², the variance of the noise in each feature.

    Returns
    -------
    Ridge
        The fit, with one `alpha` per target and no intercept.

    Raises
    ------
    ValueError
        If either variance is negative.

    Examples
    --------
    >>> noisy_features([1], [3], noise_var=1, feature_noise_var=0.5)
    Ridge(alpha=2, coef=[1.], intercept=0)
    """
    data, base = check_dataset(X, y, intercept=False), check_variance(noise_var, "noise_var")
    slope = 2 * check_variance(feature_noise_var, "feature_noise_var")
    svd = decompose_data(data.X, data.Y, intercept=False)
    numerators = np.sqrt(slope) * svd.singular[:, None] * svd.projections

    def compute_penalty(increment: Array, numerators: Array) -> tuple[Array, Array]:
        """Return 2σ_x²‖β̂‖² at α = σ_y² + `increment`, and minus its derivative."""
        denominators = svd.values[:, None] + (base + increment)
        squares = (numerators / denominators) ** 2
        return squares.sum(axis=0), 2 * (squares / denominators).sum(axis=0)

    def compute_step(increment: Array, target: Array) -> tuple[Array, Array]:
        # In logarithms the equation is nearly linear: its slope stays between 1 and 3.
        penalty, decay = compute_penalty(increment, numerators[:, target])
        residual = np.log(increment / penalty)
        return residual, -increment * np.expm1(-residual / (1 + increment * decay / penalty))

    increment = compute_penalty(np.zeros(1), numerators)[0]
    (nonzero,) = increment.nonzero()
    if nonzero.size:
        high = np.minimum(increment, np.abs(numerators).sum(axis=0) ** (2 / 3))[nonzero]
        increment[nonzero] = find_root(compute_step, high, 0.0, 2 * high, nonzero)
    return fit_per_target(reduce_dataset(data, False), svd, base + increment)
