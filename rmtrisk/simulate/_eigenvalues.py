"""Sample the eigenvalues of a Wishart matrix."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigvalsh_tridiagonal

from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.types import Array, Seed
from .._core.validation import MAX_POINTS, check_integer, make_generator, require_size
from .._theory.conditional_risk import decompose_design
from ..model import Model, get_eigenbasis
from ..spectrum import Spectrum
from ._bidiagonal import sample_squared_entries
from ._dense import DenseSampler

_MAX_RANK = 10**5  # the tridiagonal solver takes O(rank²) time
_TRIDIAGONAL_SECONDS = 1.3e-8  # per rank²
_MAX_CONDITION = 1e9  # of a Gram matrix whose smallest eigenvalue is accurate to six digits


def eigenvalues(n: int, d: int, cov: ArrayLike | Spectrum = 1.0, rng: Seed | None = None) -> Array:
    """Sample the eigenvalues of XᵀX/n, where X has n independent N(0, Σ) rows.

    Parameters
    ----------
    n, d : int
        Numbers of samples and features.
    cov : float, array_like or Spectrum, default 1.0
        The covariance Σ, as in `Model`.
    rng : int or numpy.random.Generator, optional
        Seed.

    Returns
    -------
    numpy.ndarray
        The d eigenvalues in ascending order, including exact zeros.

    Raises
    ------
    ValueError
        If `n` or `d` is not a positive integer, or a size limit is exceeded. For a constant
        spectrum the limit is min(n, d) ≤ 100,000.

    Examples
    --------
    >>> values = eigenvalues(100, 400, rng=0)
    >>> print(np.mean(values == 0), values.mean().round(1))
    0.75 1.0
    """
    n, d = check_integer(n, "n"), check_integer(d, "d", high=MAX_POINTS)
    basis, generator = get_eigenbasis(Model(d, cov=cov)), make_generator(rng)
    if np.ptp(basis.values):
        (X,) = DenseSampler.from_basis(basis, d, "gaussian", n).sample_designs(n, 1, generator)
        with show_elapsed_time("Sampling eigenvalues", estimate_svd_seconds(X.shape)):
            values = np.linalg.eigvalsh(X @ X.T)
            if not values[0] * _MAX_CONDITION > values[-1]:
                values = decompose_design(X)[0]
    else:
        values = basis.values[0] * _sample_isotropic_eigenvalues(n, d, generator)
    return np.append(np.zeros(d - values.size), np.sort(values) / n)


def _sample_isotropic_eigenvalues(n: int, d: int, rng: np.random.Generator) -> Array:
    require_size(min(n, d), "the spectrum", _MAX_RANK, "non-zero values")
    diagonal, superdiagonal = sample_squared_entries(n, d, np.arange(min(n, d)), 1, rng)[:, :, 0]
    off_diagonal = np.sqrt(diagonal[1:] * superdiagonal[:-1])
    with show_elapsed_time("Sampling eigenvalues", _TRIDIAGONAL_SECONDS * diagonal.size**2):
        values = eigvalsh_tridiagonal(diagonal + superdiagonal, off_diagonal, lapack_driver="sterf")
    return np.abs(values)
