"""Eigenvalues of FFᵀ with small relative errors, for a factor F whose rows differ in scale.

A standard eigensolver resolves the leading eigenvalues of FᵀF. Rotating F by its eigenvectors
perturbs each row only relative to that row's norm, so the resolved columns can be split off and the
remaining ones decomposed on their own scale. Each such level costs one eigendecomposition and a few
matrix products, which is several times less than the Jacobi SVD.
"""

import numpy as np
from scipy import linalg

from .._core.types import EPS, Array

_LEVEL_RANGE = 1e4  # of the eigenvalues of one level; the eigensolver's error leaves 12 digits
_MAX_COST = 4  # of the Jacobi SVD, in eigendecompositions of the whole matrix
_MIN_ORDER = 200  # below it, the Jacobi SVD takes milliseconds


def is_deflation_faster(scales: Array) -> bool:
    """Return whether deflation beats the Jacobi SVD for a factor with the row norms `scales`."""
    levels = (2 * (np.log(scales.max()) - np.log(scales)) // np.log(_LEVEL_RANGE)).astype(int)
    counts = np.bincount(levels)
    remaining = np.cumsum(counts[counts > 0][::-1]) / scales.size
    return scales.size >= _MIN_ORDER and bool(np.sum(remaining**3) <= _MAX_COST)


def decompose_by_deflation(factor: Array) -> tuple[Array, Array]:
    """Return the non-zero eigenvalues of FFᵀ, descending, and a square matrix of eigenvectors.

    `factor` must have full column rank.
    """
    (d, rank), remainder, count = factor.shape, factor, 0
    values, vectors = np.empty(rank), np.empty((d, d), order="F")
    while count < rank:
        estimates, rotation = np.linalg.eigh(remainder.T @ remainder)
        split = np.searchsorted(estimates, estimates[-1] / _LEVEL_RANGE)
        remainder, resolved = np.hsplit(remainder @ rotation, [split])
        level = slice(count, count := rank - split)
        values[level] = np.einsum("ij,ij->j", resolved, resolved)
        vectors[:, level] = resolved / np.sqrt(values[level])
        if split:
            remainder = _project_out(remainder, vectors[:, :count], values[:count].max())
    if rank < d:
        # Sorted rows and pivoted columns keep each feature's relative accuracy in the null space.
        rows = np.argsort(-np.einsum("ij,ij->i", factor, factor))
        vectors[rows, rank:] = linalg.qr(factor[rows], pivoting=True)[0][:, rank:]
    order = np.argsort(-values)
    vectors[:, :rank] = vectors[:, order]
    return values[order], vectors


def _project_out(columns: Array, basis: Array, largest_value: float) -> Array:
    """Remove the round-off error of `columns` along the orthonormal `basis`.

    One projection reduces it by at least `_LEVEL_RANGE`·EPS. The entries of an eigenvector in the
    largest features are as small as the square root of its eigenvalue over `largest_value`, so a
    wide gap in the spectrum takes several.
    """
    error = np.sqrt(largest_value)
    while True:
        overlap = basis.T @ columns
        columns = columns - basis @ overlap
        error = min(error, np.abs(overlap).max()) * _LEVEL_RANGE * EPS
        if error <= _LEVEL_RANGE * EPS * np.abs(columns).max() ** 2 / np.sqrt(largest_value):
            return np.asarray(columns)
