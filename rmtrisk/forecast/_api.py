"""`from_pilot`: validation of a pilot, and the assembly of its forecast."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.types import EPS, Array, Seed
from .._core.validation import (
    check_non_negative,
    check_scalar,
    make_generator,
)
from .._regression.dataset import Dataset, check_dataset
from ..model import Model
from ..spectrum import Spectrum
from ._cross_validation import CrossValidation
from ._encoding import encode_dataset
from ._held_out import build_held_out_curve
from ._model_gap import TUNING_COST, estimate_tuning_cost
from ._pilot import Pilot, summarize_pilot
from ._posterior import PosteriorDraws, sample_posterior
from ._predictor import Predictor
from ._result import Forecast
from ._uncertainty import sample_level_factors, sample_shape_factors
from ._uneven_leverage import compute_leverage_corrections

_MIN_SAMPLES, _MIN_GROUPS = 10, 5
_MAX_SCALE_RATIO = 1e120  # between y and the features; its square leaves a margin of 1e68
_MIN_SIGNAL_PROBABILITY = 0.75  # a Bayes factor of 3, as the prior probability is 1/2


def from_pilot(
    X: ArrayLike,
    y: ArrayLike,
    rng: Seed | None = 0,
    *,
    groups: ArrayLike | None = None,
    kernel: str | None = None,
    alpha: float | None = None,
    standardize: bool = False,
) -> Forecast:
    """Forecast the learning curve of ridge with an unpenalized intercept, from a pilot sample.

    The curve passes through the pilot's cross-validated error. Below the pilot's size it is the
    error of a fit to n of its rows on the others. Above, it follows the median posterior draw of::

        min over κ of (σ² + Σ tβ²·κ²/(t + κ)²) / (1 − df₂(κ)/n)

    where t are the eigenvalues of Σ.

    Parameters
    ----------
    X : array_like, sparse matrix or data frame, shape (n, d)
        The features, with at least 10 rows. A categorical column is one-hot encoded from its full
        list of levels. With `kernel`, the Gram matrix, of shape (n, n).
    y : array_like, shape (n,) or (n, k)
        The targets. Several targets share one penalty, and the error is the mean over them.
    rng : int, numpy.random.Generator or None, default 0
        Seeds the posterior draws. None gives new draws in each call.
    groups : array_like, shape (n,), optional
        The label of each row's subject, for repeated measures, with at least 5 distinct labels.
        The error is then that on new subjects, and sample sizes still count rows.
    kernel : {None, "precomputed"}, default None
        Whether `X` is a Gram matrix.
    alpha : float, optional
        A penalty that is the same at every sample size, as in `fit.ridge`. The default tunes it.
    standardize : bool, default False
        Whether to divide each column by its standard deviation, except categorical columns and the
        Boolean columns of a data frame.

    Returns
    -------
    Forecast
        The learning curve and its uncertainty.

    Raises
    ------
    ValueError
        If there are too few rows or groups, y is constant, no column of X varies in 2 rows, the
        scales of X and y differ by over 1e120, or a Gram matrix is not symmetric positive
        semi-definite.
    TypeError
        If a column of X holds text.

    See Also
    --------
    rmtrisk.fit.tune : The fit whose error is forecast.
    rmtrisk.plot.forecast : Plot the result.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 51))
    >>> forecast = from_pilot(X[:, 1:], X.sum(axis=1))
    >>> print(f"{forecast.error(np.inf, relative=True):.2f}")  # least squares has 1 − 50/200
    0.74
    """
    generator = make_generator(rng)
    if alpha is not None:
        alpha = check_scalar(check_non_negative(alpha, "alpha"), "alpha")
    data = _check_pilot(X, y, groups, kernel, standardize)
    with show_elapsed_time("Forecasting", estimate_svd_seconds(data.X.shape)):
        return _build_forecast(data, alpha, generator)


def _build_forecast(data: Dataset, alpha: float | None, rng: np.random.Generator) -> Forecast:
    validation = CrossValidation.from_data(data)
    criterion, pilot = validation.criterion, summarize_pilot(data, validation)
    draws = sample_posterior(pilot, rng)
    n, design_effect = len(data.Y), pilot.design_effect
    size = 1 + (n - 1) / design_effect
    variance = criterion.mean_error / (1 + 1 / size)
    tuned_error = max(criterion.error, variance * EPS**2)
    has_signal, probability = _test_for_signal(pilot, draws, criterion.mean_error / tuned_error)

    pilot_error = level = criterion.mean_error
    noise, prior = 1.0, np.zeros(draws.values.size)
    if has_signal:
        tuning_cost = estimate_tuning_cost(validation, rng) if data.groups is None else TUNING_COST
        pilot_error, (noise, prior) = tuned_error, draws.compute_median_model(size)
        log_gap = np.log1p(tuning_cost / size) + pilot.leverage_cost + draws.rare_cost
        level = tuned_error * np.exp(-log_gap)
    scale = level / draws.grid.build_curves(np.array([noise]), prior[None]).compute_error(size)[0]
    d = data.X.shape[1] if data.kernel_precision is None else 0
    model = _build_model(draws, noise * scale, prior * scale, d)

    curves = draws.build_mixture_curves(probability, alpha is not None, rng)
    levels = level * sample_level_factors(validation, data.groups, pilot, rng)
    curves.residual_variance[...] *= (levels / curves.compute_error(size))[:, None]

    held_out = corrections = None
    if alpha is not None:
        pilot_error = max(float(criterion.compute_errors(np.array([alpha]))[0]), variance * EPS**2)
    if has_signal or alpha is not None:
        values = validation.loo.svd.values
        held_out = build_held_out_curve(criterion, values, size, design_effect, alpha)
        if data.groups is None:
            corrections = compute_leverage_corrections(validation, data.Y, held_out, alpha, rng)
    shape_factors = sample_shape_factors(validation, pilot, rng)
    predictor = Predictor(
        model, n, alpha, design_effect, variance, 1.0, held_out, corrections, curves, shape_factors
    )
    predictor = replace(predictor, correction=pilot_error / float(predictor.compute_error(n)))
    return Forecast(model, n, pilot_error, has_signal, predictor)


def _check_pilot(X: Any, y: Any, groups: Any, kernel: str | None, standardize: bool) -> Dataset:
    if kernel is None:
        data = encode_dataset(X, y, groups, standardize)
    elif standardize:
        raise ValueError(
            f"standardize=True does not apply to kernel={kernel!r}; scale the features before "
            "computing the Gram matrix"
        )
    else:
        data = check_dataset(X, y, intercept=True, groups=groups, kernel=kernel)
    if (n := len(data.Y)) < _MIN_SAMPLES:
        raise ValueError(f"X must have at least {_MIN_SAMPLES} rows to forecast from, got {n}")
    if data.groups is not None and (count := data.groups.max() + 1) < _MIN_GROUPS:
        raise ValueError(
            f"groups must have at least {_MIN_GROUPS} distinct labels to forecast from, got {count}"
        )
    if not np.ptp(data.Y, axis=0).any():
        value = f"{data.Y[0, 0]:g}" if data.Y.shape[1] == 1 else "the same"
        raise ValueError(f"y is {value} in every row; y must not be constant")
    _require_representable_coefficients(data)
    return data


def _require_representable_coefficients(data: Dataset) -> None:
    """Raise if the squared coefficients, which the model stores, could overflow or underflow."""
    x_range, y_range = (float(np.ptp(values, axis=0).max()) for values in (data.X, data.Y))
    if data.kernel_precision is not None:
        x_range **= 0.5
    if x_range and not 1 / _MAX_SCALE_RATIO <= y_range / x_range <= _MAX_SCALE_RATIO:
        raise ValueError(
            f"the scales of y and of the features must be within a factor of {_MAX_SCALE_RATIO:g}, "
            f"got ranges of {y_range:.3g} and {x_range:.3g}; change the units of y or X"
        )


def _test_for_signal(pilot: Pilot, draws: PosteriorDraws, error_ratio: float) -> tuple[bool, float]:
    """Return the decision and the probability of a signal, given the mean's error over ridge's.

    The posterior's Bayes factor has little power for a skewed target, so its logarithm is averaged
    with that of cross-validation. The latter is discounted if the fit uses the noisiest rows, and
    reduced by 1 for the tuned penalty.
    """
    count = (pilot.m + 1) * pilot.target_count / max(pilot.fitted_noise_gain, 1)
    log_factor = count * np.log(error_ratio) / 2 - 1
    probability = float(expit((draws.log_bayes_factor + log_factor) / 2))
    return bool(probability > _MIN_SIGNAL_PROBABILITY and log_factor > 0), probability


def _build_model(draws: PosteriorDraws, noise: float, prior: Array, d: int) -> Model:
    """Return the model in descending order of eigenvalue, padded with zeros to `d` features."""
    values, counts, prior = draws.values[::-1], draws.counts[::-1], prior[::-1]
    if unused := max(d - counts.sum(), 0):
        values, counts, prior = np.append(values, 0), np.append(counts, unused), np.append(prior, 0)
    return Model(cov=Spectrum(values, counts), noise_var=noise, prior=prior)
