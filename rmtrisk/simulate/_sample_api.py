"""The errors of individual fits: `sample_risks`."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from .._core.sample_sizes import SampleSizes
from .._core.types import Array, Design, Seed
from .._core.validation import MAX_POINTS, check_choice
from .._theory.conditional_risk import Filter
from .._theory.eigenbasis import Eigenbasis
from .._trials.runner import check_trial_count
from ..estimators import (
    Estimator,
    RandomizedEstimator,
    RidgeEstimator,
    SpectralEstimator,
    check_estimator,
)
from ..model import Model, check_model
from ._dense import DESIGNS, DenseSampler
from ._krylov import Eigenspaces, KrylovPlan, KrylovSampler, plan_iteration
from ._plan import Plan, describe_missing_base, group_points, run_plan, select_basis
from ._randomized import RandomizedSampler
from ._sample_dense import DenseFitSampler, RandomizedFitSampler, estimate_dense_seconds
from ._sample_filter import compute_ridge_filter
from ._sample_result import RiskSamples

type FitSampler = KrylovSampler | DenseFitSampler | RandomizedFitSampler

_METHODS = ("auto", "krylov", "dense")
_BATCH_SECONDS = 0.05


def sample_risks(
    model: Model,
    estimator: Estimator,
    *,
    n: ArrayLike,
    trials: int = 200,
    design: Design = "gaussian",
    method: str = "auto",
    rng: Seed | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> RiskSamples:
    """Sample the errors of individual fits, each to a new training set.

    Each trial samples X = ZΣ^½, Gaussian noise ε and, unless the model has a fixed `coef`, a
    Gaussian β. It fits y = Xβ + ε and evaluates::

        excess = (β̂ − β)ᵀA(β̂ − β),    train = ‖y − Xβ̂‖²/n

    A is the test covariance. All parameter values at one n use the same training sets.

    Parameters
    ----------
    model : Model
        The data distribution. It must have a dimension `d`.
    estimator : Estimator
        An instance from `rmtrisk.estimators`. Its parameters broadcast with `n`.
    n : int or array_like of int
        Sample sizes.
    trials : int, default 200
        Number of fits at each n.
    design : {"gaussian", "rademacher", "student"} or callable, default "gaussian"
        Distribution of the entries of Z, as in `compute_risk`.
    method : {"auto", "krylov", "dense"}, default "auto"
        "dense" samples all of X. "krylov" samples only the part that the fit depends on, for
        Gaussian rows and ridge estimators, gradient flow or gradient descent. Both give the same
        distribution. "auto" selects the faster one at each n, from the arguments alone.
    rng : int or numpy.random.Generator, optional
        Seed. The result does not depend on the number of workers.
    n_jobs : int, optional
        Number of joblib workers; -1 uses all cores.
    progress : bool, optional
        Whether to show a progress bar. By default it appears after two seconds in a terminal or
        a notebook.

    Returns
    -------
    RiskSamples
        `excess`, `test` and `train`, with trials along the first axis.

    Raises
    ------
    TypeError
        If `estimator` does not support simulation.
    ValueError
        If `model` has no `d`, an argument is out of range, `method` does not apply, or a size
        limit is exceeded.

    See Also
    --------
    compute_risk : The mean, with a smaller standard error: it averages over β and ε exactly.

    Examples
    --------
    >>> from rmtrisk.estimators import RidgeRegression
    >>> fits = sample_risks(Model(d=50), RidgeRegression(0.1), n=100, trials=1000, rng=0)
    >>> print(f"{fits.test.mean():.1f} ± {fits.test.std():.2f}")
    1.6 ± 0.14
    """
    sizes = SampleSizes.from_integers(check_model(model).d, n)
    shape = sizes.check_shape(check_estimator(estimator, "simulate").parameters)
    trials = check_trial_count(trials, math.prod(shape))
    check_choice(method, "method", _METHODS)
    if not callable(design):
        check_choice(design, "design", DESIGNS, "a function (n, d, rng)")
    estimator.check_simulation(model, sizes)

    reported = parameters = estimator.parameters
    lam, is_whitened = None, False
    if isinstance(estimator, RidgeEstimator):
        lam, is_whitened, reported = estimator.choose_penalty(model, sizes)
        parameters = {"lam": lam}
    elif isinstance(estimator, SpectralEstimator):
        lam = estimator.find_equivalent_penalty()
    elif not isinstance(estimator, RandomizedEstimator):
        raise TypeError(describe_missing_base(estimator))
    if method == "krylov" and (design != "gaussian" or lam is None):
        raise ValueError(
            "method='krylov' needs design='gaussian' and a ridge estimator, gradient flow or "
            "gradient descent; use method='auto'"
        )

    # Every size limit is checked here, before any trial runs.
    factory = _SamplerFactory(model, estimator, select_basis(model, design, is_whitened), design)
    n, methods, samplers = np.broadcast_to(sizes.n, shape).copy(), np.full(shape, "krylov"), {}
    for size, points in group_points(n.ravel()).items():
        krylov_plan = None
        if method != "dense" and design == "gaussian" and lam is not None:
            min_lam = float(np.broadcast_to(lam, shape).flat[points].min())
            krylov_plan = factory.select_krylov_plan(size, min_lam, method == "krylov")
        columns = {k: np.broadcast_to(v, shape).flat[points] for k, v in parameters.items()}
        samplers[size] = factory.create_sampler(size, columns, points.size, krylov_plan)
        methods.flat[points] = "krylov" if krylov_plan else "dense"

    plan = Plan(
        _sample_batch,
        lambda points: samplers[int(n.flat[points[0]])],
        lambda size: math.ceil(_BATCH_SECONDS / samplers[size].trial_seconds),
        {name: np.broadcast_to(values, shape).copy()[()] for name, values in reported.items()},
    )
    excess, train = run_plan(plan, n, (2, trials), (design, estimator), rng, n_jobs, progress)
    test, method_names = excess + model.noise_var, methods if shape else methods.item()
    return RiskSamples(excess, test, train, plan.parameters, n[()], estimator.name, method_names)


@dataclass(frozen=True)
class _SamplerFactory:
    """Creates the sampler for each n, and shares the arrays that do not depend on n."""

    model: Model
    estimator: Estimator
    basis: Eigenbasis
    design: Design

    @cached_property
    def _expanded_basis(self) -> Eigenbasis:
        return self.basis.expand_multiplicities()

    @cached_property
    def _spaces(self) -> Eigenspaces:
        return Eigenspaces.from_basis(self.basis)

    def select_krylov_plan(self, n: int, lam: float, is_required: bool) -> KrylovPlan | None:
        """Return None if dense fits are faster or the only method. Raise if no method applies."""
        plan, d, rank = plan_iteration(self._spaces, n, lam), self.model.d or 1, self.basis.rank
        is_dense_possible = max(min(n, rank), 1) * d <= MAX_POINTS
        exceeded_limit = plan.describe_exceeded_limit()
        if is_dense_possible and not is_required:
            is_faster = plan.seconds < estimate_dense_seconds(n, rank)
            return plan if is_faster and not exceeded_limit else None
        if exceeded_limit:
            suffix = "" if is_dense_possible else f", and X has over {MAX_POINTS:,} entries"
            raise ValueError(f"at n = {n:,} and d = {d:,}, {exceeded_limit}{suffix}")
        return plan

    def create_sampler(
        self, n: int, parameters: Mapping[str, Array], point_count: int, plan: KrylovPlan | None
    ) -> FitSampler:
        estimator, d, is_fixed = self.estimator, self.model.d or 1, self.model.coef is not None
        if isinstance(estimator, RandomizedEstimator):
            rows = RandomizedSampler.from_basis(estimator, self.basis, d, self.design, n)
            return RandomizedFitSampler(rows, is_fixed, n, parameters)
        spectral_filter = Filter(compute_ridge_filter, parameters, point_count)
        if isinstance(estimator, SpectralEstimator):
            spectral_filter = Filter(estimator.compute_filter, parameters, point_count)
        if plan:
            return KrylovSampler(self.basis, self._spaces, is_fixed, n, spectral_filter, plan)
        designs = DenseSampler.from_basis(self.basis, d, self.design, n)
        return DenseFitSampler(self._expanded_basis, designs, is_fixed, n, spectral_filter)


def _sample_batch(n: int, sampler: FitSampler, trials: int, seed: list[int]) -> Array:
    """Each trial has its own stream, so its data do not depend on the batch size."""
    *prefix, start = seed
    generators = (np.random.default_rng([*prefix, start + index]) for index in range(trials))
    return np.stack([sampler.sample_errors(rng) for rng in generators], axis=1)
