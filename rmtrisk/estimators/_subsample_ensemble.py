"""The mean of ridge fits on random subsets of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .._core.result import Evaluation
from .._core.sample_sizes import SampleSizes
from .._core.storage import register_class
from .._core.types import Array
from .._core.validation import as_float_array, require_condition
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
lazy from .._theory.asymptotic_ensemble import compute_ensemble_components
lazy from .._theory.conditional_ensemble import compute_ensemble_errors
lazy from .._theory.conditional_fit import TrainingSet

_MAX_SIMULATED_FITS = 10**5


def _check_fit_count(value: ArrayLike, name: str) -> Array:
    count = as_float_array(value, name)
    is_valid = (count >= 1) & (count == np.floor(count))
    require_condition(is_valid, count, name, "a positive integer or inf")
    return count


@register_class("rmtrisk.estimators", read_only=True)
@dataclass(frozen=True, eq=False, repr=False)
class SubsampleEnsemble(RandomizedEstimator):
    """The mean of ridge fits, each on its own random subset of the rows.

    Each subset is drawn without replacement, independently of the others. `bias` is conditional on
    X and the subsets, and `train` is the error of the mean fit on all n rows. The model needs d,
    since `subsample_size` is a count.

    Parameters
    ----------
    subsample_size : array_like
        The number of rows in each fit, from 1 to n (ridge regression). It must be an integer in
        `simulate`.
    lam : array_like, default 0
        The penalty per sample λ, from 0 to `inf`. Each fit has the penalty α = subsample_size·λ.
    n_estimators : array_like, default inf
        The number of fits. `inf` is the mean over all subsets; `simulate` needs a finite number.

    Raises
    ------
    ValueError
        If a parameter is out of range, or, in `compute_risk`, if `subsample_size` exceeds n.

    See Also
    --------
    RidgeRegression : At a larger λ, it has the risk of an infinite ensemble.

    References
    ----------
    - J.-H. Du, P. Patil and A. K. Kuchibhotla, "Subsample ridge ensembles: equivalences and
      generalized cross-validation", https://arxiv.org/abs/2304.13016.

    Examples
    --------
    >>> from rmtrisk import Model, risk
    >>> ensemble = SubsampleEnsemble(50, n_estimators=[1, 10, np.inf])
    >>> risk.compute_risk(Model(d=100), ensemble, n=100).excess.round(4)
    array([1.5   , 0.75  , 0.6667])
    """

    subsample_size: ArrayLike
    lam: ArrayLike = 0.0
    n_estimators: ArrayLike = np.inf

    name, label = "subsample-ensemble", "subsample ensemble"
    parameter_specs: ClassVar = {
        "subsample_size": Parameter("k", "subsample size k", check_size, is_integer=True),
        "lam": PENALTY,
        "n_estimators": Parameter("M", "number of fits M", _check_fit_count, is_integer=True),
    }

    def compute_limit(self, model: Model, sizes: SampleSizes) -> Evaluation:
        size, lam, fit_count = self.parameters.values()
        n = self._check_sample_size(sizes)
        components = compute_ensemble_components(get_eigenbasis(model), lam, size, fit_count, n)
        return Evaluation(components, self.parameters)

    def check_simulation(self, model: Model, sizes: SampleSizes) -> None:
        size, _, fit_count = self.parameters.values()
        self._check_sample_size(sizes)
        require_integer(size, "subsample_size")
        requirement = f"finite in a simulation, at most {_MAX_SIMULATED_FITS:,}"
        require_condition(fit_count <= _MAX_SIMULATED_FITS, fit_count, "n_estimators", requirement)

    def compute_pole_distance(self, model: Model, sizes: SampleSizes) -> Array:
        distance: Array = np.abs(np.asarray(self.subsample_size) - get_eigenbasis(model).rank)
        return np.where(self.parameters["lam"] == 0, distance, np.inf)

    def compute_fit_errors(
        self, data: TrainingSet, parameters: Mapping[str, Array], rng: np.random.Generator
    ) -> Array:
        lam, fit_count = parameters["lam"], parameters["n_estimators"]
        seed = int(rng.integers(2**63))
        return compute_by_group(
            parameters["subsample_size"],
            lambda size, points: compute_ensemble_errors(
                data, int(size), lam[points], fit_count[points], seed
            ),
        )

    def _check_sample_size(self, sizes: SampleSizes) -> Array:
        """Return n, or raise `ValueError` if it is undefined or below `subsample_size`."""
        if sizes.d is None:
            raise ValueError(
                "subsample_size is a count, so it needs a model with d; use Model(d=...)"
            )
        size = np.asarray(self.subsample_size)
        size, n = np.broadcast_arrays(size, match_sample_size(sizes, size))
        if (size > n).any():
            requirement = f"at most n = {n.flat[np.argmax(size > n)]:.12g}"
            require_condition(size <= n, size, "subsample_size", requirement)
        return np.asarray(n)
