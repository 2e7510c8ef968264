"""Estimators that are ridge regression at a penalty that they select."""

from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from .._core.result import Evaluation
from .._core.sample_sizes import SampleSizes
from .._core.types import Array
from .._theory.asymptotic_ridge import AsymptoticRidgeRisk
from .._theory.eigenbasis import Eigenbasis
from ..model import Model, get_eigenbasis
from ._base import Estimator

# An engine's search for the optimal λ. The flag allows negative values.
type PenaltySearch = Callable[[Eigenbasis, SampleSizes, bool], Array]


class Penalty(NamedTuple):
    lam: Array
    is_whitened: bool  # whether λ applies in the coordinates where E ββᵀ = I
    parameters: dict[str, Array]  # as the result reports them

    @classmethod
    def from_lam(cls, lam: Array, sizes: SampleSizes) -> Penalty:
        with np.errstate(over="ignore"):
            alpha = {} if sizes.d is None else {"alpha": sizes.n * lam}
        return cls(lam, False, {"lam": lam, **alpha})


class RidgeEstimator(Estimator):
    """Every engine computes the risk of ridge, so a subclass supplies only the penalty."""

    engines = ("risk", "exact", "simulate")

    @abstractmethod
    def choose_penalty(
        self, model: Model, sizes: SampleSizes, search: PenaltySearch | None = None
    ) -> Penalty:
        """Return the penalty at each sample size. `search` is the engine's optimizer."""

    def compute_pole_distance(self, model: Model, sizes: SampleSizes) -> Array:
        lam, is_whitened, _ = self.choose_penalty(model, sizes)
        distance: Array = np.abs(sizes.n - get_eigenbasis(model, is_whitened).rank)
        return np.where(lam == 0, distance, np.inf)

    def compute_limit(self, model: Model, sizes: SampleSizes) -> Evaluation:
        lam, is_whitened, parameters = self.choose_penalty(model, sizes)
        allow_negative = bool(np.count_nonzero(lam < 0))
        solver = AsymptoticRidgeRisk(get_eigenbasis(model, is_whitened), allow_negative)
        solve = partial(solver.solve_fixed_point, lam)
        return Evaluation(solver.compute_components(lam, sizes), parameters, solve)
