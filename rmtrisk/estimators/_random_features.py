"""Ridge regression on the outputs of one random hidden layer."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._core.result import Evaluation
from .._core.sample_sizes import SampleSizes
from .._core.storage import register_class
from .._core.types import TINY, Array
from .._core.validation import check_choice, require_condition, require_size
from .._theory.activations import ACTIVATIONS, Activation, Moments
from .._theory.asymptotic_features import AsymptoticFeatureRisk, FeaturePoints
from .._theory.conditional_features import compute_feature_errors
from .._theory.conditional_fit import TrainingSet
from .._theory.nonlinear_spectrum import NonlinearSpectrum
from ..model import Model, get_eigenbasis
from ._random_projection import WIDTH, broadcast_points
from ._randomized_base import PENALTY, RandomizedEstimator, compute_by_group, require_integer

_MIN_EFFECTIVE_RANK = 10
_CELL_LOG_WIDTH = 0.08  # points this close in log width, log λ and log n share an error estimate
_MAX_ESTIMATED_ERROR = 0.2  # of the limit's excess risk; the true error is then near a quarter


@register_class("rmtrisk.estimators", read_only=True)
@dataclass(frozen=True, eq=False, repr=False)
class RandomFeatures(RandomizedEstimator):
    """Ridge regression on activation(Wx)/√width, where W has independent N(0, 1/tr Σ) entries.

    The responses stay linear in x. `excess` is the mean squared difference between the prediction
    and xᵀβ on a test row, and `bias` is conditional on X and W. At λ = 0 the risk has a pole at
    n = width.

    `risk` treats the nonlinear part of the features as independent noise. That requires the default
    `test_cov` and an effective rank (tr Σ)²/tr Σ² of at least 10. It also estimates the error of
    that treatment, and raises if that of `excess` is above 20% at any point, as when n and
    `width` both approach the number of quadratic terms in x. `simulate` has no such requirement.

    Parameters
    ----------
    width : array_like
        The number of features, from 1 to `inf` (kernel ridge regression). It must be a finite
        integer in `simulate`. A model without d accepts only `inf`, at λ = 0.
    lam : array_like, default 0
        The penalty per sample λ, from 0 (minimum-norm least squares) to `inf`.
    activation : {"relu", "tanh", "erf"} or callable, default "relu"
        A function must map a NumPy array to its values, element by element.

    Raises
    ------
    ValueError
        If `width` is below 1, `lam` is negative or `activation` is unknown; in
        `risk.compute_risk`, if the model does not meet the requirements above.

    See Also
    --------
    RandomProjection : Linear features, for every model.

    References
    ----------
    - L. Defilippis, B. Loureiro and T. Misiakiewicz, "Dimension-free deterministic equivalents for
      random feature regression", https://arxiv.org/abs/2405.15699. The test error in terms of the
      eigenvalues of the feature map.

    Examples
    --------
    >>> from rmtrisk import Model, risk
    >>> features = RandomFeatures([100, 200, 2000])
    >>> risk.compute_risk(Model(d=100), features, n=200).excess.round(2)
    array([1.9 ,  inf, 0.63])
    """

    width: ArrayLike
    lam: ArrayLike = 0.0
    activation: str | Callable[[Array], ArrayLike] = "relu"

    name, label = "random-features", "random features"
    parameter_specs: ClassVar = {"width": WIDTH, "lam": PENALTY}

    def __post_init__(self) -> None:
        if not callable(self.activation):
            check_choice(self.activation, "activation", ACTIVATIONS, "a function")
        super().__post_init__()

    def _get_activation(self) -> Activation:
        if callable(self.activation):
            return Activation.from_function(self.activation)
        return ACTIVATIONS[self.activation]

    @cached_property
    def _moments(self) -> Moments:
        return self._get_activation().compute_moments()

    def compute_limit(self, model: Model, sizes: SampleSizes) -> Evaluation:
        basis, (mean, slope, omega, _) = get_eigenbasis(model), self._moments
        if not (slope or omega):
            raise ValueError("activation must not be constant on inputs from N(0, 1)")
        solver = AsymptoticFeatureRisk(basis, (slope * slope, omega))
        if (mean or omega) and basis.test is not basis.values:
            raise ValueError(
                "test_cov must equal cov for the limit of nonlinear features; use "
                "simulate.compute_risk, or RandomProjection"
            )
        is_low_rank = solver.effective_rank < _MIN_EFFECTIVE_RANK * (1 - 1e-9)
        if (mean or omega) and is_low_rank and model.d is not None and basis.rank:
            raise ValueError(
                f"cov must have an effective rank (tr Σ)²/tr Σ² of at least {_MIN_EFFECTIVE_RANK} "
                f"for the limit of nonlinear features, got {solver.effective_rank:.4g}; use "
                "simulate.compute_risk"
            )
        if model.d is None:  # the features' eigenvalues are of order 1/d, so the risk depends on λd
            lam, requirement = np.asarray(self.lam), "0 or inf without d (use Model(d=...))"
            require_condition((lam == 0) | np.isinf(lam), lam, "lam", requirement)
        points = broadcast_points(solver.rank, self.parameters, sizes)
        limit = solver.compute_components(points)
        if (mean or omega) and model.d is not None and basis.rank:
            spectrum = NonlinearSpectrum.from_moments(self._moments, basis)
            _check_limit_error(points, limit, solver.replace_nonlinear_part(spectrum))
        return Evaluation(limit[:3], self.parameters)

    def check_simulation(self, model: Model, sizes: SampleSizes) -> None:
        width = np.asarray(self.width)
        require_condition(np.isfinite(width), width, "width", "finite in a simulation")
        require_integer(width, "width")
        largest = width.max(initial=0)
        require_size(largest * (model.d or 1), f"W at width = {largest:,.0f} and d = {model.d:,}")
        require_size(np.max(width * sizes.n, initial=0), "the feature matrix (n × width)")

    def compute_pole_distance(self, model: Model, sizes: SampleSizes) -> Array:
        distance: Array = np.abs(sizes.n - np.asarray(self.width))
        return np.where(self.parameters["lam"] == 0, distance, np.inf)

    def compute_fit_errors(
        self, data: TrainingSet, parameters: Mapping[str, Array], rng: np.random.Generator
    ) -> Array:
        widths, lam, activation = parameters["width"], parameters["lam"], self._get_activation()
        W = rng.standard_normal((int(widths.max()), data.X.shape[1]))
        W /= math.sqrt(data.basis.values.sum()) or np.inf  # W = 0 if Σ = 0
        return compute_by_group(
            widths,
            lambda width, points: compute_feature_errors(
                data, W[: int(width)], activation, lam[points]
            ),
        )


def _check_limit_error(
    points: FeaturePoints, limit: tuple[Array, ...], refined_solver: AsymptoticFeatureRisk
) -> None:
    """Raise where `limit`, the result at `points`, is far from that of `refined_solver`."""
    table = np.array([*points, *limit]).reshape(len(points) + len(limit), -1)
    selected = table.take(_select_representatives(table[:3]), axis=1)
    lam, width, n, n_minus_rank, bias, variance, _, kappa = selected
    refined = refined_solver.compute_components(FeaturePoints(lam, width, n, n_minus_rank), kappa)
    with np.errstate(all="ignore"):
        expected = refined[0] + refined[1]
        errors = np.abs(bias + variance - expected) / (expected + TINY)  # NaN at a pole
    if (errors > _MAX_ESTIMATED_ERROR).any():
        index = np.nanargmax(errors)
        raise ValueError(
            f"the limit of nonlinear features is inaccurate at width = {width[index]:g}, "
            f"lam = {lam[index]:g} and n = {n[index]:g}: the estimated error of excess is "
            f"{errors[index]:.0%}, above the maximum of {_MAX_ESTIMATED_ERROR:.0%}. It treats "
            "the activation's constant and nonlinear terms as noise, which fails there for cov "
            f"of effective rank {refined_solver.effective_rank:.4g}; use simulate.compute_risk"
        )


def _select_representatives(coordinates: Array) -> Array:
    """Return the index of one point in each occupied cell of a logarithmic grid.

    The rows of `coordinates` are λ, width and n. The limit's relative error is smooth on that grid.
    Poles, where it is undefined, are separate.
    """
    (_, width, n), logs = coordinates, np.log(coordinates.clip(TINY, 1 / TINY))
    cells = np.rint(logs / _CELL_LOG_WIDTH).astype(np.int64)  # below 2¹⁵ in magnitude
    is_pole = (width * (1 - 1e-12) <= n) & (n * (1 - 1e-12) <= width)
    return np.unique([2**17, 2**33, 2] @ cells + is_pole, return_index=True)[1]
