"""Select the sampler for an estimator's base class, and split its trials into batches."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.sample_sizes import SampleSizes
from .._core.types import Array, Design, Seed
from .._core.validation import check_choice
from .._theory.conditional_risk import Filter
from .._theory.eigenbasis import Eigenbasis
from .._trials.runner import Batch, derive_seed, run_batches, split_trials
from ..estimators import Estimator, RandomizedEstimator, RidgeEstimator, SpectralEstimator
from ..model import Model, compute_full_eigenbasis, get_eigenbasis
from ._bidiagonal import BidiagonalSampler
from ._dense import DESIGNS, DenseSampler
from ._randomized import RandomizedSampler


class Plan(NamedTuple):
    """`simulate_batch(n, select_points(indices), trials, seed)` is (results, trials, points)."""

    simulate_batch: Callable[[int, Any, int, list[int]], Array]
    select_points: Callable[[Array], Any]
    choose_batch_size: Callable[[int], int]
    parameters: Mapping[str, Array]  # as the result reports them


def plan_simulation(model: Model, estimator: Estimator, sizes: SampleSizes, design: Design) -> Plan:
    """Return the fastest method for `estimator`. Points are indices into the flattened grid."""
    if not callable(design):
        check_choice(design, "design", DESIGNS, "a function (n, d, rng)")
    d, max_n, parameters = model.d or 1, int(sizes.n.max(initial=1)), estimator.parameters
    shape = sizes.check_shape(parameters)

    if isinstance(estimator, RidgeEstimator):
        lam, is_whitened, reported = estimator.choose_penalty(model, sizes)
        basis = select_basis(model, design, is_whitened)
        fast = BidiagonalSampler.from_basis(basis, d) if design == "gaussian" else None
        ridge = fast or DenseSampler.from_basis(basis, d, design, max_n)
        with np.errstate(over="ignore"):
            alpha = np.broadcast_to(sizes.n * lam, shape).ravel()
        return Plan(ridge.simulate_batch, alpha.take, ridge.choose_batch_size, reported)

    def select_parameters(points: Array) -> dict[str, Array]:
        return {k: np.broadcast_to(v, shape).flat[points] for k, v in parameters.items()}

    basis = select_basis(model, design)
    if isinstance(estimator, SpectralEstimator):
        dense = DenseSampler.from_basis(basis, d, design, max_n)
        return Plan(
            dense.simulate_filter_batch,
            lambda points: Filter(estimator.compute_filter, select_parameters(points), points.size),
            dense.choose_batch_size,
            parameters,
        )
    if isinstance(estimator, RandomizedEstimator):
        sampler = RandomizedSampler.from_basis(estimator, basis, d, design, max_n)
        return Plan(
            sampler.simulate_batch, select_parameters, sampler.choose_batch_size, parameters
        )
    raise TypeError(describe_missing_base(estimator))


def describe_missing_base(estimator: Estimator) -> str:
    return (
        f"simulate needs {type(estimator).__name__} to derive from RidgeEstimator, "
        "SpectralEstimator or RandomizedEstimator; use risk.compute_risk"
    )


def run_plan(
    plan: Plan,
    n: Array,
    leading_shape: tuple[int, int],
    inputs: tuple[Design, Estimator],
    rng: Seed | None,
    n_jobs: int | None,
    progress: bool | None,
) -> Array:
    """Return every trial's results at the grid `n`. `leading_shape` is (quantities, trials)."""
    (design, estimator), trials = inputs, leading_shape[1]
    batches = _iterate_batches(plan, n.ravel(), trials, derive_seed(rng))
    total, output = trials * np.unique(n).size, np.empty((*leading_shape, n.size))
    has_user_function = any(map(callable, [design, *vars(estimator).values()]))
    results = run_batches(batches, total, n_jobs, progress, thread_safe=not has_user_function)
    for trial_slice, point_indices, values in results:
        output[:, trial_slice, point_indices] = values
    return output.reshape(*leading_shape, *n.shape)


def group_points(n: Array) -> dict[int, Array]:
    """Return the indices of the points at each distinct sample size."""
    order = np.argsort(n, kind="stable")
    sizes, starts = np.unique(n[order], return_index=True)
    return dict(zip(map(int, sizes), np.split(order, starts[1:]), strict=False))


def _iterate_batches(plan: Plan, n: Array, trials: int, seed: int) -> Iterator[Batch]:
    """Group the points by n and split their trials. Check all size limits before any trial runs."""
    groups = group_points(n)
    batch_sizes = {size: plan.choose_batch_size(size) for size in groups}
    simulate, select = plan.simulate_batch, plan.select_points
    return (
        Batch(partial(simulate, size, select(points), len(ids), [seed, size, ids[0]]), ids, points)
        for size, points in groups.items()
        for ids in split_trials(trials, batch_sizes[size])
    )


def select_basis(model: Model, design: Design, is_whitened: bool = False) -> Eigenbasis:
    """Return the eigenbasis, with its eigenvectors unless the design is rotation invariant."""
    if design == "gaussian":
        return get_eigenbasis(model, is_whitened)
    basis = compute_full_eigenbasis(model)
    return basis.whiten_prior() if is_whitened else basis
