"""The number of components in a data matrix, after equalizing the noise of rows and columns."""

from typing import Any, Self, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.special import polygamma

from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.storage import register_class
from .._core.tables import check_table
from .._core.types import EPS, Array
from .._core.validation import check_range, check_scalar, require_size
from ..mp import NoiseFit, fit_noise
from ..mp.inference import count_components

_MIN_ROW_COUNT = 4  # after centering, one component and one gap of noise
_MAX_SHORT_SIDE = 20_000
_MAX_ITERATIONS = 8
_SINKHORN_STEPS = 5
_LOG_SCALE_TOLERANCE = 0.02  # root mean square change of the scales in one iteration
_MIN_RESIDUAL_FRACTION = 0.05  # of a row or column, as 1 − leverage
_MIN_VARIANCE = 1e-3  # over the median: a row or column that is fitted exactly gets a finite weight
_DUPLICATE_TOLERANCE = 1e-12  # in standard deviations
_WARM_START_ITERATIONS, _MAX_WARM_START_COLUMNS = 3, 20
_MAX_SHRINKAGE = 2.5  # of a log variance, in standard errors


@register_class("rmtrisk.covariance")
class RankEstimate(int):
    """The result of `estimate_rank`: an integer that also holds the spectrum behind it.

    Attributes
    ----------
    rank : int
        The number of components, as a plain integer.
    eigenvalues : ndarray
        The covariance eigenvalues of the rescaled data, descending.
    noise : NoiseFit
        The fit to `eigenvalues`. `plot.law(result)` draws both.

    Examples
    --------
    >>> result = estimate_rank(np.random.default_rng(0).normal(size=(200, 30)))
    >>> result == 0, result.noise.flat, result.eigenvalues.shape
    (True, True, (30,))
    """

    rank: int
    eigenvalues: Array
    noise: NoiseFit

    def __new__(cls, rank: int) -> Self:
        return super().__new__(cls, rank)

    @classmethod
    def _from_fit(cls, noise: NoiseFit, eigenvalues: Array) -> Self:
        result = cls(noise.rank)
        vars(result).update(rank=noise.rank, eigenvalues=eigenvalues, noise=noise)
        return result

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        constructor, _, state = cast("tuple[Any, ...]", self.__reduce__())
        return constructor, (type(self), int(self)), state  # an int is set at construction


def estimate_rank(X: ArrayLike, *, level: float = 0.01) -> RankEstimate:
    """Estimate the number of components in X, whatever the units of its columns or rows.

    The model is a mean for each column, plus a matrix of low rank, plus noise of variance rᵢ·cⱼ in
    row i and column j. That covers unequal units, rows of unequal quality, and counts. The function
    alternates two steps: find the rank as `mp.fit_noise` does, and rescale the rows and columns so
    that the squared residuals have mean 1 in each.

    Parameters
    ----------
    X : array_like or data frame of shape (n, d)
        One sample per row, with at least 4 rows and min(n, d) at most 20,000. Constant and
        duplicate columns, rows of zeros, and duplicate rows of wide X are ignored.
    level : float, default 0.01
        The probability of overestimating the rank, from 1e-100 to 0.5.

    Returns
    -------
    RankEstimate
        The rank, which does not count the column means. It is an `int` with further attributes.

    Raises
    ------
    TypeError
        If X is sparse, or a column does not hold real numbers.
    ValueError
        If X is not a finite matrix within the size limits, or `level` is outside its range.

    See Also
    --------
    rmtrisk.mp.fit_noise : The rank from the eigenvalues alone.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 50)) + rng.normal(size=(300, 50))
    >>> estimate_rank(X * np.geomspace(1e-3, 1e3, 50))
    2
    """
    level = check_scalar(check_range(level, "level", 1e-100, 0.5), "level")
    data = _standardize_columns(X)
    if not data.size:
        return RankEstimate._from_fit(NoiseFit(0.0, 0, 0.0, None), np.zeros(0))
    with show_elapsed_time("Estimating the rank", estimate_svd_seconds(data.shape)):
        eigenvalues = _equalize_noise(data, level)
    noise = fit_noise(eigenvalues, n=len(data) - 1, d=data.shape[1], level=level)
    return RankEstimate._from_fit(noise, eigenvalues)


def _standardize_columns(X: ArrayLike) -> Array:
    """Validate X, and return its varying columns with mean 0 and variance 1."""
    _require_short_side(getattr(X, "shape", ()))  # before any copy
    data = check_table(X, "X").values
    if data.ndim != 2 or len(data) < _MIN_ROW_COUNT or not data.size:
        raise ValueError(
            f"X must be a matrix with at least {_MIN_ROW_COUNT} rows and 1 column, "
            f"got shape {data.shape}"
        )
    _require_short_side(data.shape)
    data = data[:, _is_varying(data)]
    # An empty row of counts has no noise, so no scale can equalize it.
    nonzero_rows = data[data.any(axis=1)]
    if _MIN_ROW_COUNT <= len(nonzero_rows) < len(data) and _is_varying(nonzero_rows).all():
        data = nonzero_rows
    data = (data - data.mean(axis=0)) / np.ptp(data, axis=0)  # so that squares do not underflow
    data /= data.std(axis=0)
    # A copy shares all its noise with the original, so it would be a component with no residual.
    data = _drop_duplicate_columns(data)
    if len(data) <= data.shape[1]:  # in tall data, equal rows may be independent
        data = _drop_duplicate_columns(data.T).T
    return np.subtract(data, data.mean(axis=0), order="C")


def _require_short_side(shape: tuple[int, ...]) -> None:
    if len(shape) == 2:
        require_size(min(shape), "the shorter side of X", _MAX_SHORT_SIDE)


def _drop_duplicate_columns(data: Array) -> Array:
    """Keep one of each set of columns that are equal up to sign, unless too few would remain."""
    keys = np.abs(np.random.default_rng(0).normal(size=len(data)) @ data)
    order = np.argsort(keys, kind="stable")
    is_new = np.diff(keys[order], prepend=-1) > _DUPLICATE_TOLERANCE * np.sqrt(len(data))
    return data[:, np.sort(order[is_new])] if is_new.sum() >= _MIN_ROW_COUNT else data


def _is_varying(data: Array) -> Array:
    return np.asarray(np.ptp(data, axis=0) > 8 * EPS * np.abs(data).max(axis=0))


def _equalize_noise(data: Array, level: float) -> Array:
    """Rescale the centered `data` in place, and return its final eigenvalues, descending."""
    n, d = data.shape
    mean_direction = np.full(n, n**-0.5)
    # Start from rank 0: a row of large noise would otherwise be a component, with no residual.
    left, right, rank = np.empty((n, 0)), np.empty((d, 0)), 0
    row_totals, column_totals, initial_rank = np.ones(n), np.ones(d), 0
    for iteration in range(_MAX_ITERATIONS):
        row_scales, column_scales = _estimate_scales(data, mean_direction, left, right)
        if iteration:
            row_scales = _limit_scales(row_scales, row_totals)
            column_scales = _limit_scales(column_scales, column_totals)
        data /= row_scales[:, None]
        data /= column_scales
        # The column means of the rescaled rows lie along the inverse scales.
        mean_direction /= row_scales
        mean_direction /= np.linalg.norm(mean_direction)
        data -= np.outer(mean_direction, mean_direction @ data)

        tall = data if n > d else data.T
        squares, vectors = np.linalg.eigh(tall.T @ tall)
        squares, vectors = squares[::-1], vectors[:, ::-1]
        previous_rank = rank
        rank, has_noise = count_components(squares, n - 1, d, level)
        if not iteration and d < n and (d <= _MAX_WARM_START_COLUMNS or not rank):
            # Without a sharp edge, as with few columns, the gaps hide components until the noise
            # is nearly white. Start with those above white noise of the same total variance.
            margin = np.cbrt(n**-0.5 + d**-0.5) / np.sqrt(n)  # about the Tracy–Widom 99% quantile
            white_edge = squares.sum() / d * (1 + np.sqrt(d / n) + margin) ** 2
            initial_rank = min(int(np.count_nonzero(squares > white_edge)), d // 3)
        if iteration < _WARM_START_ITERATIONS:
            rank = max(rank, initial_rank)
        change = max(np.log(row_scales).std(), np.log(column_scales).std())
        has_converged = rank == previous_rank and (not rank or change < _LOG_SCALE_TOLERANCE)
        if not has_noise or (iteration and has_converged):
            break
        right = vectors[:, :rank]
        left = tall @ right / np.sqrt(squares[:rank])
        if tall is not data:
            left, right = right, left
    return np.asarray(squares[: n - 1] / (n - 1))


def _estimate_scales(
    data: Array, mean_direction: Array, left: Array, right: Array
) -> tuple[Array, Array]:
    """Return the noise standard deviations of rows and columns, given the singular vectors."""
    squares = left @ (left.T @ data)
    squares -= data
    squares *= squares
    row_fractions, column_fractions = (
        np.maximum(1 - np.sum(vectors**2, axis=1), _MIN_RESIDUAL_FRACTION)
        for vectors in (np.c_[mean_direction, left], right)
    )
    row_dof, column_dof = column_fractions.sum(), row_fractions.sum()
    columns = np.ones(data.shape[1])
    for _ in range(_SINKHORN_STEPS):
        rows = _clip_variances(squares @ (1 / columns) / (row_fractions * row_dof))
        rows = _shrink_variances(rows, row_dof)
        columns = _clip_variances((1 / rows) @ squares / (column_fractions * column_dof))
    return np.sqrt(rows), np.sqrt(columns)


def _limit_scales(scales: Array, totals: Array) -> Array:
    """Return `scales`, raised to bound their product with `totals`, and update `totals` to it."""
    limited = np.sqrt(_clip_variances((totals * scales) ** 2)) / totals
    totals *= limited
    return np.asarray(limited)


def _clip_variances(variances: Array) -> Array:
    return np.asarray(np.maximum(variances, _MIN_VARIANCE * np.median(variances) + EPS**2))


def _shrink_variances(variances: Array, dof: float) -> Array:
    """Shrink log variances towards their mean by the share of χ² error in their dispersion.

    With few columns, weights from unshrunk variances would inflate the fitted components. The
    shrinkage is limited, so that a single outlying row is still rescaled.
    """
    logs, error = np.log(variances), float(polygamma(1, dof / 2))
    limit = _MAX_SHRINKAGE * np.sqrt(error)
    shrinkage = (logs - logs.mean()) * error / max(logs.var(), error)
    return np.asarray(np.exp(logs - np.clip(shrinkage, -limit, limit)))
