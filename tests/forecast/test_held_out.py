"""The curve below the pilot's size, fixed penalties, kernels and several targets."""

import pickle
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq
from sklearn.datasets import load_digits
from sklearn.metrics.pairwise import rbf_kernel

from rmtrisk import Model, fit, forecast, risk
from rmtrisk._regression.dataset import check_dataset
from rmtrisk.forecast._cross_validation import CrossValidation, compute_held_out_residuals
from rmtrisk.forecast._held_out import _interpolate_errors
from validation.studies.kernel_curves import _sample_held_out_errors

SIZES = [2, 10, 30, 59, 60, 61, 200, 1e6, np.inf]


def make_data(rng, n, d):
    X = rng.normal(size=(n, d)) / np.arange(1, d + 1) ** 0.5
    return X, X[:, :5].sum(axis=1) + 0.5 * rng.normal(size=n)


def measure_curve(K, y, alpha, sizes, rng):
    return np.mean([_sample_held_out_errors(K, y, alpha, sizes, rng) for _ in range(200)], axis=0)


@pytest.mark.parametrize("d", [10, 400])
def test_curve_matches_the_held_out_formula(rng, d):
    (X, y), alpha, sizes = make_data(rng, 100, d), 3.0, [30, 60, 90, 99]
    values = np.linalg.eigvalsh((X - X.mean(axis=0)) @ (X - X.mean(axis=0)).T)[1:] + alpha
    expected = []
    for n in sizes:
        gamma = brentq(lambda g, n=n: 1 + np.sum(values / (values + g)) - n, 0, 1e6)
        squares = 1 + np.sum((values / (values + gamma)) ** 2)
        loo = fit.tune(X, y, [alpha + gamma]).error
        expected.append(loo * n * (100 - n) / (100 * (n - squares)))
    result = forecast.from_pilot(X, y, alpha=alpha)
    assert_allclose(result.error(sizes), expected, rtol=3e-3)
    assert_allclose(result.error([100 - 1e-9, 100]), fit.tune(X, y, [alpha]).error)


def test_curve_with_uneven_leverage_matches_refits(rng):
    X = rng.normal(size=(160, 30)) * np.exp(rng.normal(size=(160, 1)))
    y, sizes = X[:, 0] + rng.normal(size=160), [20, 40, 60, 80, 128]
    result, expected = forecast.from_pilot(X, y, alpha=5), measure_curve(X @ X.T, y, 5, sizes, rng)
    uncorrected = replace(result._predictor, leverage_corrections=None).compute_error(sizes)
    errors = np.abs(np.log([result.error(sizes), uncorrected] / expected))
    assert errors[0].max() < 0.15
    assert errors[0].mean() < errors[1].mean() / 2


def test_tuned_curve_with_uneven_leverage_is_monotonic(rng):
    X = np.c_[rng.normal(size=(120, 5)), 10 * np.eye(90)[rng.integers(0, 90, 120)]]
    y = X[:, :5].sum(axis=1) + rng.normal(size=120)
    result = forecast.from_pilot(X, y)
    errors = result.error(np.arange(2, 150))
    assert np.all(np.diff(errors) <= 0)
    assert_allclose(pickle.loads(pickle.dumps(result)).error(np.arange(2, 150)), errors)


@pytest.mark.parametrize("alpha", [0, 1000])
def test_fixed_penalty_extrapolates_to_the_true_curve(rng, alpha):
    X, n = rng.normal(size=(400, 41)), np.array([800, 3000, 1e6])
    result = forecast.from_pilot(X[:, 1:], X @ np.r_[3, np.ones(40)], alpha=alpha)
    expected = risk.ridge(Model(coef=np.ones(40), noise_var=9), alpha=alpha, n=np.r_[400, n]).test
    low, high = result.interval(n, relative=True)
    assert np.all((low < expected[1:] / expected[0]) & (expected[1:] / expected[0] < high))
    assert_allclose(result.error(n, relative=True), expected[1:] / expected[0], rtol=0.15)


def test_samples_needed_is_past_the_peak_of_least_squares(rng):
    result = forecast.from_pilot(*make_data(rng, 60, 100), alpha=0)
    needed = result.samples_needed(1.01 * result.pilot_error)
    assert result.error(100) > 5 * result.pilot_error
    assert needed > 100
    assert result.error(needed) <= 1.01 * result.pilot_error < result.error(needed - 1)


@pytest.mark.parametrize("alpha", [None, 0, 1, 1e30])
@pytest.mark.parametrize("d", [5, 59, 200])
@pytest.mark.parametrize("groups", [None, np.arange(60) // 5], ids=["rows", "groups"])
def test_every_option_gives_a_finite_anchored_curve(rng, alpha, d, groups):
    result = forecast.from_pilot(*make_data(rng, 60, d), alpha=alpha, groups=groups)
    error, (low, high) = result.error(SIZES), result.interval(SIZES)
    assert np.all((low > 0) & (low <= error) & (error <= high) & (high < np.inf))
    assert result.error(60) == pytest.approx(result.pilot_error)


def test_linear_kernel_gives_the_linear_forecast(rng):
    X, y = make_data(rng, 60, 12)
    actual = forecast.from_pilot(X @ X.T, y, kernel="precomputed")
    assert_allclose(actual.error(SIZES), forecast.from_pilot(X, y).error(SIZES), rtol=1e-6)


def test_kernel_with_one_hot_targets_matches_refits(rng):
    X, sizes = rng.normal(size=(150, 4)), [15, 40, 100]
    K, Y = rbf_kernel(X, gamma=0.3), np.eye(3)[X[:, :3].argmax(axis=1)]
    result = forecast.from_pilot(K, Y, kernel="precomputed", alpha=0.1)
    expected = np.mean([measure_curve(K, y, 0.1, sizes, rng) for y in Y.T], axis=0)
    assert_allclose(result.error(sizes), expected, rtol=0.05)
    assert result.error(np.inf) < result.error(1000) < result.pilot_error


def test_copies_of_a_target_give_its_forecast(rng):
    X, y = make_data(rng, 60, 30)
    single, double = (forecast.from_pilot(X, target) for target in (y, np.c_[y, -y]))
    assert_allclose(double.interval(SIZES), single.interval(SIZES), rtol=1e-6)


def test_duplicate_rows_of_a_kernel_do_not_hide_the_noise(rng):
    (X, y), rows = make_data(rng, 60, 6), np.r_[:60, :8]
    result = forecast.from_pilot(rbf_kernel(X[rows]), y[rows], kernel="precomputed")
    assert result.error(np.inf) > 0.25 / 3


def test_kernel_forecast_of_nearly_noiseless_labels_matches_refits(rng):
    images, labels = load_digits(return_X_y=True)
    K, y = rbf_kernel(images / 16, gamma=0.1), labels % 2 * 2.0 - 1
    sizes = [200, 1200]
    refits = np.mean([_sample_held_out_errors(K, y, 1e-3, sizes, rng) for _ in range(8)], axis=0)
    ratios = []
    for rows in rng.permutation(len(y))[:1600].reshape(8, 200):
        result = forecast.from_pilot(K[np.ix_(rows, rows)], y[rows], kernel="precomputed")
        ratios.append(result.error(1200, relative=True))
    assert np.median(ratios) == pytest.approx(refits[1] / refits[0], rel=0.25)


@pytest.mark.parametrize("d", [20, 300])
def test_single_precision_fold_residuals_are_within_tolerance(rng, d):
    X, y = make_data(rng, 120, d)
    loo = CrossValidation.from_data(check_dataset(X, 1e60 * y, True)).loo
    folds = np.array_split(rng.permutation(120), 2)
    double, single = (compute_held_out_residuals(loo, 3.0, folds, rtol) for rtol in (0, 1e-3))
    assert 0 < np.linalg.norm(single - double) < 1e-3 * np.linalg.norm(double)


def test_curve_of_a_large_pilot_with_uneven_leverage_matches_refits(rng):
    X = rng.normal(size=(1100, 330)) * rng.lognormal(sigma=0.5, size=(1100, 1))
    y, sizes = X[:, 0] + rng.normal(size=1100), [550, 880]
    result = forecast.from_pilot(X, y, alpha=50)
    assert result._predictor.leverage_corrections is not None
    K = X @ X.T
    refits = [_sample_held_out_errors(K, y, 50, sizes, rng) for _ in range(40)]
    assert_allclose(result.error(sizes), np.mean(refits, axis=0), rtol=0.1)


def make_cauchy_data(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(1, size=(60, 5))
    return X, X.sum(axis=1) + rng.normal(size=60)


def test_interpolated_criterion_resolves_the_minimum_of_an_outlier():
    logs = np.arange(20, -8, -0.15)
    for seed in range(25):
        criterion = CrossValidation.from_data(
            check_dataset(*make_cauchy_data(seed), True)
        ).criterion
        expected = criterion.compute_errors(np.exp(logs))
        assert_allclose(_interpolate_errors(criterion, logs), expected, rtol=3e-3)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("is_noiseless", [False, True], ids=["outliers", "noiseless"])
def test_tuned_curve_does_not_increase_towards_the_pilot_size(seed, is_noiseless):
    X, y = make_cauchy_data(seed)
    if is_noiseless:
        X = np.random.default_rng(seed).normal(size=(10, 1))
        y = 0.7 * X[:, 0]
    errors = forecast.from_pilot(X, y).error(np.arange(2, len(y) + 2))
    assert np.all(errors[1:] <= errors[:-1] * (1 + 1e-9))


@pytest.mark.parametrize(("d", "noise_std"), [(29, 0.2), (5, 1e-6)])
def test_interval_of_least_squares_is_centered_on_the_pilot_error(rng, d, noise_std):
    X = rng.normal(size=(30, d))
    result = forecast.from_pilot(X, X.sum(axis=1) + noise_std * rng.normal(size=30), alpha=0)
    low, high = np.array(result.interval(30)) / result.pilot_error
    assert 0.1 < low < 0.9
    assert 1.1 < high < 10


@pytest.mark.parametrize("scale", [1e-99, 1e99])
def test_unrepresentable_coefficients_are_rejected(rng, scale):
    X, y = make_data(rng, 30, 5)
    with pytest.raises(ValueError, match="scales of y and of the features"):
        forecast.from_pilot(X / scale, y * scale)
    actual, expected = forecast.from_pilot(X, y * scale), forecast.from_pilot(X, y)
    assert_allclose(np.array(actual.interval(SIZES)) / scale**2, expected.interval(SIZES), 1e-5)
