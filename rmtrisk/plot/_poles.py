"""The poles that a curve has between two of its points."""

from collections.abc import Sequence

import numpy as np

from .._core.result import Risk
from .._core.sample_sizes import SampleSizes
from .._core.types import EPS, Array
from ..model import get_eigenbasis


def compute_pole_sides(result: Risk | Sequence[Risk], quantity: str) -> Array:
    """Return −1 or 1 for the side of the pole that each point is on, or 0 if it has no pole.

    An unpenalized fit has a pole where it starts to interpolate its rows. A list is a sweep.
    """
    if not isinstance(result, Risk):
        return np.stack([compute_pole_sides(item, quantity) for item in result])
    if "subsample_size" in result.parameters:
        sides = _compute_ensemble_sides(result, quantity)
    elif quantity == "train":
        return np.zeros(np.shape(result.test))
    else:
        sides = np.where(result.train <= EPS * result.test, -1, 1)
    return np.where(_is_unpenalized(result), sides, 0)


def _is_unpenalized(result: Risk) -> Array:
    if result.lam is not None or result._problem is None:
        return np.asarray(result.lam == 0)
    model, estimator = result._problem  # such as gradient flow, at time = inf
    n, ratio = (result.n, None) if result.given == "n" else (None, result.ratio)
    sizes = SampleSizes.from_arguments(model.d, n, ratio)
    return np.asarray(np.isfinite(estimator.compute_pole_distance(model, sizes)))


def _compute_ensemble_sides(result: Risk, quantity: str) -> Array:
    """Each fit interpolates its own subsample, which the training error does not show."""
    size, n = result.parameters["subsample_size"], np.asarray(result.n)
    # A pickled result has no model, so its rank is taken to be d.
    rank = np.rint(n * result.ratio)
    if result._problem is not None:
        rank = np.asarray(get_eigenbasis(result._problem[0]).rank)
    is_full, is_finite = size >= (1 - 4 * EPS) * n, np.isfinite(result.parameters["n_estimators"])
    # The mean over all subsets has no pole, and the training error of a fit to all rows has none.
    has_pole = is_finite & ~is_full if quantity == "train" else is_finite | is_full
    sides: Array = np.where(has_pole & (result.variance > 0), np.sign(size - rank), 0)
    return sides
