"""Cholesky factorizations that are used only where the matrix is well conditioned."""

import numpy as np
from scipy.linalg import lapack

from .._core.types import Array


def factorize_cholesky(matrix: Array, max_condition: float = np.inf) -> Array | None:
    """Return the upper factor, or None if the condition estimate exceeds `max_condition`."""
    triangle: Array
    triangle, info = lapack.dpotrf(matrix.T)
    if info or max_condition == np.inf:
        return None if info else triangle
    reciprocal_condition = lapack.dpocon(triangle, lapack.dlange("1", matrix.T))[0]
    return triangle if reciprocal_condition * max_condition >= 1 else None


def invert_from_cholesky(triangle: Array) -> Array:
    """Return the inverse of the matrix whose upper factor is `triangle`, which is overwritten."""
    upper = lapack.dpotri(triangle, overwrite_c=True)[0]
    inverse: Array = np.add(upper, upper.T, order="C")
    np.fill_diagonal(inverse, upper.diagonal())
    return inverse
