"""Ridge regression on a Gaussian random projection of the features."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._core.result import Evaluation
from .._core.sample_sizes import SampleSizes
from .._core.storage import register_class
from .._core.types import Array
from .._core.validation import require_condition, require_size
from ..model import Model, get_eigenbasis
from ._base import Parameter
from ._randomized_base import (
    PENALTY,
    RandomizedEstimator,
    check_size,
    compute_by_group,
    match_sample_size,
    require_integer,
)
lazy from .._theory.asymptotic_features import AsymptoticFeatureRisk, FeaturePoints
lazy from .._theory.conditional_features import compute_projection_errors
lazy from .._theory.conditional_fit import TrainingSet

WIDTH = Parameter("p", "width p", check_size, is_integer=True)


@register_class("rmtrisk.estimators", read_only=True)
@dataclass(frozen=True, eq=False, repr=False)
class RandomProjection(RandomizedEstimator):
    """Ridge regression on the features Wx/√width, where W has independent N(0, 1) entries.

    With Z = XWᵀ/√width, the estimate is β̂ = Wᵀ(ZᵀZ + nλI)⁻¹Zᵀy/√width. `bias` is conditional on
    X and W. At λ = 0 the risk has a pole at n = min(width, rank Σ).

    Parameters
    ----------
    width : array_like
        The number of rows of W, from 1 to `inf` (ridge regression on x). A finite width needs a
        model with d, and must be an integer in `simulate`.
    lam : array_like, default 0
        The penalty per sample λ, from 0 (minimum-norm least squares) to `inf`.

    Raises
    ------
    ValueError
        If `width` is below 1, or `lam` is negative.

    See Also
    --------
    RandomFeatures : The same with a nonlinear activation.

    References
    ----------
    - F. Bach, "High-dimensional analysis of double descent for linear regression with random
      projections", https://arxiv.org/abs/2303.01372. The case λ = 0.

    Examples
    --------
    >>> from rmtrisk import Model, risk
    >>> projection = RandomProjection([25, 50, 100, np.inf])
    >>> risk.compute_risk(Model(d=100), projection, n=50).excess
    array([2.5, inf, 3. , 1.5])
    """

    width: ArrayLike
    lam: ArrayLike = 0.0

    name, label = "random-projection", "random projection"
    parameter_specs: ClassVar = {"width": WIDTH, "lam": PENALTY}

    def compute_limit(self, model: Model, sizes: SampleSizes) -> Evaluation:
        solver = AsymptoticFeatureRisk(get_eigenbasis(model))
        limit = solver.compute_components(broadcast_points(solver.rank, self.parameters, sizes))
        return Evaluation(limit[:3], self.parameters)

    def check_simulation(self, model: Model, sizes: SampleSizes) -> None:
        width = np.asarray(self.width)
        require_integer(width, "width")
        largest = width.max(where=np.isfinite(width), initial=0)
        require_size(largest * (model.d or 1), f"W at width = {largest:,.0f} and d = {model.d:,}")

    def compute_pole_distance(self, model: Model, sizes: SampleSizes) -> Array:
        rank = np.minimum(self.width, get_eigenbasis(model).rank)
        distance: Array = np.abs(sizes.n - rank)
        return np.where(self.parameters["lam"] == 0, distance, np.inf)

    def compute_fit_errors(
        self, data: TrainingSet, parameters: Mapping[str, Array], rng: np.random.Generator
    ) -> Array:
        widths, lam = parameters["width"], parameters["lam"]
        largest = int(widths.max(where=np.isfinite(widths), initial=0))
        W = rng.standard_normal((largest, data.X.shape[1]))
        return compute_by_group(
            widths,
            lambda width, points: compute_projection_errors(
                data, W[: int(width)] if width < np.inf else None, lam[points]
            ),
        )


def broadcast_points(
    rank: float, parameters: Mapping[str, Array], sizes: SampleSizes
) -> FeaturePoints:
    """Return the points that `sizes` and the `width` and `lam` in `parameters` broadcast to."""
    width = parameters["width"]
    if sizes.d is None:
        requirement = "inf for a model without d (a finite width needs Model(d=...))"
        require_condition(np.isinf(width), width, "width", requirement)
    n = match_sample_size(sizes, width)
    n_minus_rank = np.where(n == width, width - rank, sizes.subtract_rank(rank))
    return FeaturePoints(*np.broadcast_arrays(parameters["lam"], width, n, n_minus_rank))
