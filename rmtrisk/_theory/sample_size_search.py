"""The search for the sample size from which on a ridge risk meets a target.

A peak of the risk can be very narrow in n but not in κ, and n = (df₁ + α/κ)/(1 − λ/κ) is explicit.
"""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from .._core.blocks import iterate_blocks
from .._core.sample_sizes import SampleSizes
from .._core.types import Array
from .._core.validation import MIN_RATIO, check_broadcast_shape
from .._numerics.crossing import TARGET_RTOL, close_brackets
from .asymptotic_ridge import AsymptoticRidgeRisk
from .compressed_problem import CompressedProblem
from .eigenbasis import Eigenbasis

type Arguments = Mapping[str, Array]


def make_sample_size_grid(basis: Eigenbasis, d: int, penalty: Arguments, stride: int = 1) -> Array:
    """Return integers from 1 to the size limit, dense enough to resolve every peak of the risk.

    `penalty` holds `lam` or `alpha`, or is empty for the optimal penalty, whose risk is monotone.
    `stride` thins the grid, for a risk that is expensive.
    """
    largest = d / MIN_RATIO
    count = 400 // stride if penalty else 8
    sizes = [np.geomspace(1, 1e4 * d, count), np.geomspace(d, largest, 12)]
    if penalty:
        problem = CompressedProblem.from_basis(basis)
        equation, kappa = problem.equation, problem.equation.grid[::stride]
        sums = equation.compute_dof_sums(kappa)
        with np.errstate(all="ignore"):
            alpha, lam = (penalty.get(name, 0) / problem.unit / kappa for name in ("alpha", "lam"))
            explicit = (sums.integer_part - sums.remainder + alpha) / (1 - lam)
        sizes += [explicit, explicit + 1, equation.rank + np.arange(-1.0, 2)]
    merged = np.unique(np.floor(np.concatenate(sizes)))
    grid: Array = merged[(merged >= 1) & (merged <= largest)]
    return grid


def search_by_group(
    find_sizes: Callable[..., Array],
    targets: Array,
    arguments: Arguments,
    solve_batch: Callable[..., Array] | None = None,
) -> float | Array:
    """Return `find_sizes(targets, **values)` for each distinct combination of `arguments`.

    `solve_batch` takes flat arrays in the same way, and returns NaN where it has no answer.
    """
    shape = check_broadcast_shape(excess=targets, **arguments)
    targets, *columns = (np.broadcast_to(a, shape).ravel() for a in (targets, *arguments.values()))
    result = np.full(targets.size, np.nan)
    if solve_batch is not None:
        result = solve_batch(targets, **dict(zip(arguments, columns, strict=True)))
    for index in _iterate_groups(np.flatnonzero(np.isnan(result)), columns):
        values = {name: column[index[0]] for name, column in zip(arguments, columns, strict=True)}
        result[index] = find_sizes(targets[index], **values)
    if shape:
        return result.reshape(shape)
    return int(result[0]) if np.isfinite(result[0]) else np.inf


def _iterate_groups(index: Array, columns: list[Array]) -> Iterator[Array]:
    if index.size:
        index = index[np.lexsort([index, *(column[index] for column in columns)])]
        sorted_columns: list[Array] = [column[index] for column in columns]
        keys = np.array([np.zeros(index.size), *sorted_columns])
        yield from np.split(index, np.flatnonzero((keys[:, 1:] != keys[:, :-1]).any(axis=0)) + 1)


def solve_penalty_batch(basis: Eigenbasis, d: int, targets: Array, **penalty: Array) -> Array:
    """Return the sample sizes for the asymptotic risk at many positive penalties, from one table.

    The result is NaN for other penalties, and where a peak or the limit is too close to the target
    for the table to decide.
    """
    ((name, penalties),) = penalty.items()
    solver, largest = AsymptoticRidgeRisk(basis), d / MIN_RATIO
    result = np.full(targets.size, np.nan)
    (rows,) = np.nonzero((penalties > 0) & (penalties < np.inf))
    if rows.size < 2 or not basis.rank:
        return result
    penalties, thresholds = penalties[rows, None], targets[rows] * (1 + TARGET_RTOL)

    def compute_excess(n: Array, index: Array | slice) -> Array:
        lam = penalties[index] / (n if name == "alpha" else 1)
        return solver.compute_excess_risk(lam, SampleSizes(n, "n", d))

    with np.errstate(all="ignore"):
        limit = compute_excess(np.full((1, 1), largest), slice(None))[:, 0]
        result[rows[limit > thresholds]] = np.inf
        (index,) = np.nonzero(limit < thresholds * (1 - 1e-6))
        scaled = penalties[index] / solver.unit
        bounds = _bracket_crossings(solver, name, scaled, limit[index], thresholds[index], largest)
    is_certain = ~np.isnan(bounds[0])
    index, bounds = index[is_certain], bounds[:, is_certain]
    risks = compute_excess(np.maximum(bounds.T, 1), index).T.copy()
    risks[0, bounds[0] == 0] = np.inf
    # Rounding the ends to integers can step over a peak.
    is_bracket = (risks[0] > thresholds[index]) & (risks[1] <= thresholds[index])
    index, bounds, risks = index[is_bracket], bounds[:, is_bracket], risks[:, is_bracket]
    result[rows[index]] = close_brackets(
        lambda n, active: compute_excess(n, index[active]), bounds, risks, thresholds[index]
    )
    return result


def _bracket_crossings(
    solver: AsymptoticRidgeRisk,
    name: str,
    penalties: Array,
    limit: Array,
    thresholds: Array,
    largest: float,
) -> Array:
    """Return integer bounds around each last crossing, or NaN. Along the table, n decreases."""
    kappa = np.append(0, solver.equation.grid)
    sums, terms = solver.equation.compute_dof_sums(kappa), solver.compute_trace_terms(kappa)
    df1 = sums.integer_part - sums.remainder
    amplified = (solver.noise_var + terms.residual_signal) * terms.gain
    # Between nodes, a peak is at most this factor above the table.
    margin = np.exp(np.gradient(np.log(np.maximum(kappa, kappa[1]))) ** 2)
    bounds = np.empty((2, len(penalties)))
    for block in iterate_blocks(len(penalties), kappa.size):
        penalty, threshold = penalties[block], thresholds[block, None]
        residual = penalty / kappa if name == "alpha" else df1 * penalty / (kappa - penalty)
        risks = terms.shrinkage_bias + amplified / (residual + terms.overlap)
        is_outside = ~((residual >= 0) & (residual < largest))
        np.copyto(risks, limit[block, None], where=is_outside)
        exceeds, rows = risks > threshold, np.arange(len(risks))
        first = np.where(exceeds.any(axis=1), exceeds.argmax(axis=1), kappa.size - 1)
        ends = first - np.array([[0], [1]])
        low, high = np.where(is_outside[rows, ends], largest, df1[ends] + residual[rows, ends])
        bounds[:, block] = np.floor(low), np.maximum(np.ceil(high), np.floor(low) + 1)

        rises = risks[:, 1:] >= risks[:, :-1]
        row, cell = np.nonzero(rises[:, :-1] > rises[:, 1:])
        # The height above the lower neighbor is a tighter bound on a plateau.
        peak, neighbor = risks[row, cell + 1], np.minimum(risks[row, cell], risks[row, cell + 2])
        is_close = peak * np.fmin(margin[cell + 1], peak / neighbor) > threshold[row, 0]
        bounds[:, block.start + row[is_close & (cell + 1 < first[row])]] = np.nan
    return bounds
