"""Statistics of a pilot: the population spectrum, and the energy of y in each sample direction.

Let z = Uᵀy, for the left singular vectors U of the centered X, and let β have variance b(t) along
a population eigenvector of eigenvalue t. For a sample eigenvalue e of XᵀX/m, the Marchenko–Pastur
equation gives

    E z² = σ² + m·e·(the mean of b(t) under weights t/|t − u|²),      u = −1/m̲(e),

and E z² = σ² outside the span of X. Here m = n − 1, as the intercept takes one row.

Correlated rows in groups count as m/(design effect) independent rows. If every group repeats one
row, this gives exactly the statistics of the distinct rows.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._core.blocks import iterate_blocks
from .._core.types import EPS, Array
from .._regression.dataset import Dataset
from ..mp import estimate_spectrum
from ._cross_validation import CrossValidation
from ._model_gap import estimate_leverage_cost
from ._rare import MAX_RARE_COUNT, RareFeatureModel, count_nonmodal_entries

_BIN_WIDTH = 0.15  # in log t; b is nearly constant across a bin
_BULK_RANGE = 1e-8, 1e3  # times the median; eigenvalues outside are estimated separately
_MIN_WEIGHT = 1e-6  # of the mean: a lower bound on each direction's noise variance
_MIN_EFFECTIVE_ROWS = 4
_COPY_TOLERANCE = 100  # times the precision of a Gram matrix's entries
_KERNEL_FEATURES_PER_ROW = 10  # the d assumed in estimating a kernel's leading eigenvalues
_TAIL_LENGTH = 1000  # a kernel's eigenvalues are extrapolated to this multiple of the leading ones
_TAIL_EXPONENTS = np.linspace(0, 8, 401)[:, None]


@dataclass(frozen=True, eq=False)
class Pilot:
    """Statistics of a pilot sample. Eigenvalues and directions are binned; y is standardized."""

    m: int  # the number of effective rows, minus 1 for the intercept
    design_effect: float  # rows per effective row
    target_count: float  # the effective number of independent targets
    fitted_noise_gain: float  # the mean noise gain of the directions that the tuned fit uses
    values: Array  # t, ascending
    counts: Array  # of each t
    sizes: Array  # the number of sample directions in each bin
    energy: Array  # their Σ z², as a mean over the targets
    noise_gain: Array  # their E z² is noise_gain·σ² + signal_gain·b
    signal_gain: Array
    leverage_cost: float  # the log error that uneven leverage adds
    rare_features: RareFeatureModel | None
    is_kernel: bool  # whether X is a Gram matrix whose rank the number of rows limits


class _NoiseGains(NamedTuple):
    """E z²/σ² without signal, from the held-out residuals."""

    directions: Array  # along each sample direction
    null_space: float  # the mean over the directions outside the span of X
    design_effect: float


def summarize_pilot(data: Dataset, validation: CrossValidation) -> Pilot:
    """Summarize `data`, whose cross-validation is `validation`."""
    if data.groups is not None:
        return _compute_statistics(data, validation, None)
    reduced = data
    if data.kernel_precision is None:
        # A column that differs in one row fits that row's noise, and can predict no other row.
        modes, support = count_nonmodal_entries(data.X)
        reduced = data._replace(X=_select_columns(data.X, support > 1))
    reduced, rows = _drop_duplicate_rows(reduced)
    if reduced.X is not data.X:
        validation = CrossValidation.from_data(reduced)
    rare_features = None
    if (
        data.kernel_precision is None
        and (data.X[rows][:, support == 1] != modes[support == 1]).any()
    ):
        X, is_rare = data.X[rows], support <= MAX_RARE_COUNT
        common = CrossValidation.from_data(reduced._replace(X=_select_columns(X, ~is_rare)))
        rare_features = RareFeatureModel.from_rare_columns(
            X[:, is_rare] - modes[is_rare],
            support[is_rare],
            np.mean(validation.unit_residuals**2, axis=1) * validation.complement**2,
            common.unit_residuals,
            validation.criterion.alpha / validation.complement.mean(),
        )
    return _compute_statistics(reduced, validation, rare_features)


def _compute_statistics(
    data: Dataset, validation: CrossValidation, rare_features: RareFeatureModel | None
) -> Pilot:
    loo, svd = validation.loo, validation.loo.svd
    if not svd.singular.size:
        raise ValueError("X has no column that varies in more than one row")
    (n, d), variance = data.X.shape, data.Y.var(axis=0).mean()
    residuals = validation.unit_residuals
    gains = _compute_noise_gains(validation, residuals, data.groups)
    m = round((n - 1) / gains.design_effect)
    design_effect = (n - 1) / m

    order = np.argsort(svd.values)[-m:]
    sample = svd.values[order] / (n - 1)
    is_kernel = data.kernel_precision is not None and _is_rank_limited_by_rows(data, sample.size, m)
    if is_kernel:
        values, counts = _estimate_kernel_spectrum(sample)
    else:
        feature_count = d if data.kernel_precision is None else sample.size
        values, counts = _estimate_population_spectrum(sample, m, feature_count)
    bins, sizes, centers = _bin_eigenvalues(sample, np.ones(sample.size))
    energy = np.bincount(bins, np.mean(svd.projections[order] ** 2, axis=1) / variance)
    noise_gain = np.bincount(bins, gains.directions[order]) / sizes
    signal_gain = _compute_signal_gain(centers, sizes, m, values, counts)
    if nullity := m - sample.size:
        squares = np.sum(loo.residuals**2) / data.Y.shape[1] / variance + n * EPS**2
        sizes = np.append(sizes, nullity)
        energy = np.append(energy, squares * nullity / (svd.dimension - sample.size))
        noise_gain = np.append(noise_gain, gains.null_space)
        signal_gain = np.vstack([signal_gain, np.zeros(values.size)])
    statistics = sizes, energy / design_effect, noise_gain / design_effect, signal_gain
    leverage_cost = estimate_leverage_cost(validation)
    factors = (svd.values / (svd.values + validation.criterion.alpha)) ** 2
    fitted_gain = float(np.average(gains.directions, weights=factors)) / design_effect
    scalars = m, design_effect, _count_independent_targets(residuals), fitted_gain
    return Pilot(*scalars, values, counts, *statistics, leverage_cost, rare_features, is_kernel)


def _count_independent_targets(residuals: Array) -> float:
    """Return (tr C)²/tr C², for the covariance C of the targets' residuals."""
    squares = np.linalg.svdvals(residuals) ** 2
    return float(squares.sum() ** 2 / (squares @ squares))


def _compute_noise_gains(
    validation: CrossValidation, residuals: Array, groups: Array | None
) -> _NoiseGains:
    """Give each direction the noise variance of its rows, as sandwich estimators do.

    Heteroscedastic or correlated noise would otherwise be confounded with signal.
    """
    loo, left = validation.loo, validation.loo.svd.left
    n, weights = len(left), np.mean(residuals**2, axis=1) + _MIN_WEIGHT
    if groups is None:
        null_space = 0.0
        if loo.complement.any():
            null_space = _compute_weighted_variances(residuals, loo.complement[:, None])[0]
        return _NoiseGains(_compute_weighted_variances(residuals, left**2), null_space, 1.0)
    independent = np.einsum("i,ij,ij->j", weights, left, left)
    directions, intercept = np.full(left.shape[1], _MIN_WEIGHT), _MIN_WEIGHT
    for target in residuals.T:
        sums = sparse.csr_array((target, (groups, np.arange(n))))
        directions += np.sum((sums @ left) ** 2, axis=0) / residuals.shape[1]
        intercept += np.sum(sums.sum(axis=1) ** 2) / residuals.size
    null_space = (weights.sum() - intercept - directions.sum()) / max(n - 1 - directions.size, 1)
    # The ratio of the fit's variance to that for independent rows.
    factors = (loo.svd.values / (loo.svd.values + validation.criterion.alpha)) ** 2
    ratio = (intercept + factors @ directions) / (1 + factors @ independent)
    counts = np.bincount(groups)
    limit = min(float(counts @ counts) / n, (n - 1) / (_MIN_EFFECTIVE_ROWS - 1))
    return _NoiseGains(directions, max(null_space, _MIN_WEIGHT), float(np.clip(ratio, 1, limit)))


def _compute_weighted_variances(residuals: Array, weights: Array) -> Array:
    """Return the unbiased variance of the residuals under each column of `weights`.

    The mean is removed because an offset common to a direction's rows does not enter its z.
    """
    totals = weights.sum(axis=0)
    means = residuals.T @ weights / totals
    variances = np.mean(residuals**2, axis=1) @ weights / totals - np.mean(means**2, axis=0)
    bessel = np.maximum(1 - np.einsum("ij,ij->j", weights, weights) / totals**2, _MIN_WEIGHT)
    unbiased: Array = np.maximum(variances / bessel, _MIN_WEIGHT)
    return unbiased


def _select_columns(X: Array, mask: Array) -> Array:
    if mask.all():
        return X
    return X[:, mask] if mask.any() else np.zeros((len(X), 1))


def _drop_duplicate_rows(data: Dataset) -> tuple[Dataset, list[int] | slice]:
    """Keep the distinct rows of wide data, where duplicates would bias the noise variance to 0."""
    n, d = data.X.shape
    if n <= 2 * d:
        keys = data.X if data.kernel_precision is None else _find_first_copies(data)
        pairs = enumerate(zip(keys, data.Y, strict=True))
        rows = list({x.tobytes() + y.tobytes(): index for index, (x, y) in pairs}.values())
        if n / 2 <= len(rows) <= min(d + 1, n - 1):
            X = data.X[rows] if data.kernel_precision is None else data.X[np.ix_(rows, rows)]
            return data._replace(X=X, Y=data.Y[rows]), rows
    return data, slice(None)


def _find_first_copies(data: Dataset) -> Array:
    """Return, for each row of a Gram matrix, the first row at a distance within round-off error."""
    tolerance = _COPY_TOLERANCE * (data.kernel_precision or EPS)
    diagonal = data.X.diagonal() * ((1 - tolerance) / 2)
    blocks = iterate_blocks(*data.X.shape)
    masks = (data.X[rows] - diagonal >= diagonal[rows, None] for rows in blocks)
    return np.concatenate([mask.argmax(axis=1) for mask in masks])


def _is_rank_limited_by_rows(data: Dataset, rank: int, m: int) -> bool:
    """Return whether a Gram matrix has full rank, apart from copies of fewer than half its rows."""
    return rank == m or (2 * rank >= m and rank + 1 >= np.unique(_find_first_copies(data)).size)


def _estimate_population_spectrum(sample: Array, m: int, d: int) -> tuple[Array, Array]:
    """Return the binned nonzero eigenvalues of Σ, and their counts."""
    low, high = np.quantile(sample, 0.5, method="lower") * np.array(_BULK_RANGE)
    bulk, spikes = (sample >= low) & (sample <= high), int(np.sum(sample > high))
    rows, columns = m - spikes, d - int(np.sum(~bulk))
    padded = np.pad(sample[bulk] * (m / rows), (0, min(rows, columns) - bulk.sum()))
    spectrum = estimate_spectrum(padded, n=rows, d=columns)
    values = np.append(spectrum.values, sample[~bulk])
    counts = np.append(spectrum.counts, np.ones(sample.size - bulk.sum()))
    _, counts, values = _bin_eigenvalues(values[values > 0], counts[values > 0])
    return values, counts


def _estimate_kernel_spectrum(sample: Array) -> tuple[Array, Array]:
    """Return the same for a kernel of full rank. All but the leading m/2 follow a power law.

    It has the estimated trace, and gives the df₁ that the sample shows at a small penalty.
    """
    m = sample.size
    values, counts = _estimate_population_spectrum(sample, m, _KERNEL_FEATURES_PER_ROW * m)
    leading = np.clip(m // 2 - (counts.sum() - np.cumsum(counts)), 0, counts)
    bounds = np.unique(np.rint(m // 2 * np.geomspace(1, _TAIL_LENGTH, 100)))
    widths, tails = np.diff(bounds), ((bounds[1:] + bounds[:-1] + 1) / 2) ** -_TAIL_EXPONENTS
    tails *= (values @ (counts - leading) / (tails @ widths))[:, None]
    penalty = np.quantile(sample, 0.25)
    shrinkage = np.mean(penalty / (sample + penalty))
    kappa = penalty / shrinkage
    df1 = leading @ (values / (values + kappa)) + tails / (tails + kappa) @ widths
    tail = tails[np.abs(df1 - m * (1 - shrinkage)).argmin()]
    values, counts = np.append(values[leading > 0], tail), np.append(leading[leading > 0], widths)
    _, counts, values = _bin_eigenvalues(values, counts)
    return values, counts


def _bin_eigenvalues(values: Array, counts: Array) -> tuple[Array, Array, Array]:
    """Return the bin index of each value, and each bin's count and mean, ascending."""
    bins = np.unique(np.rint(np.log(values / values.max()) / _BIN_WIDTH), return_inverse=True)[1]
    totals = np.bincount(bins, counts)
    return bins, totals, np.bincount(bins, counts * values) / totals


def _compute_signal_gain(
    sample: Array, sizes: Array, m: int, values: Array, counts: Array
) -> Array:
    # At 1/√m from the real axis, the empirical Stieltjes transform is smooth but resolves spikes.
    z = 1 + 1j * max(m**-0.5, _BIN_WIDTH / 2)
    u = -m / ((sizes / (sample / sample[:, None] - z)).sum(axis=1) - (m - sizes.sum()) / z)
    ratios = values / sample[:, None]
    weights = counts / ratios / np.abs(1 - u[:, None] / ratios) ** 2
    gain: Array = weights * (m * sample / weights.sum(axis=1))[:, None]
    return gain
