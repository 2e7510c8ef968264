"""Selection of the best penalty of a search, with a guard against fitting round-off error.

A column that was the rounded sum of others, and then standardized, no longer shows its precision.
Its round-off error is then a direction of X, which improves a criterion by chance in a few percent
of samples. The coefficients along it are huge, so a new row that violates the sum is mispredicted
by a factor of millions.
"""

import numpy as np

from .._core.types import Array
from .decomposition import Decomposition

_MIN_GAP = 1e3  # between consecutive singular values, and between a dependency and its columns
_MIN_DEVIANCE = 10  # in n·log(error); one direction of noise gains this with probability 5e-4


def select_penalties(alphas: Array, errors: Array, svd: Decomposition, is_aicc: bool) -> Array:
    """Return the index of each target's best penalty, from `errors` as penalties × targets.

    A penalty that fits an isolated near-dependency of the columns must be significantly better.
    """
    margins = _MIN_DEVIANCE * (alphas < _find_min_safe_penalty(svd))[:, None]
    scores = errors + margins if is_aicc else errors * np.exp(margins / svd.centering.scales.size)
    best: Array = scores.argmin(axis=0)
    return best


def _find_min_safe_penalty(svd: Decomposition) -> float:
    """Return the α at which the near-dependencies amplify noise no more than other directions."""
    order = np.argsort(svd.singular)
    singular = svd.singular[order]
    (gaps,) = np.nonzero(singular[1:] > _MIN_GAP * singular[:-1])
    gaps = gaps[gaps < order.size // 2]  # a higher gap isolates a common factor, not dependencies
    if not gaps.size or svd.resolution:  # a Gram matrix has no columns to depend on each other
        return 0.0
    squares = svd.transform_to_features(np.eye(order.size)[:, order]) ** 2
    # A small singular value that its columns' units explain is not a dependency.
    scales = np.sqrt(squares @ singular**2 @ squares)
    is_dependent = np.logical_and.accumulate(_MIN_GAP * singular < scales)
    gaps = gaps[is_dependent[gaps]]
    return float(singular[gaps[-1]] * singular[gaps[-1] + 1]) if gaps.size else 0.0
