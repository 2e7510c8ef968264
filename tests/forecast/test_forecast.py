import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose

from rmtrisk import Model, Spectrum, fit, forecast, risk
from rmtrisk.forecast._curves import SpectrumGrid
from rmtrisk.forecast._pilot import _compute_signal_gain
from rmtrisk.forecast._sampler import run_tempered_smc
from tests.strategies import magnitudes

SIZES = [2, 20, 200, 1600, 1e6, np.inf]


def make_pilot(rng, n, d, noise=0.5, exponent=1):
    values = Spectrum.power_law(d, exponent).values
    coef = rng.normal(size=d)
    coef /= np.sqrt(values @ coef**2)
    X = rng.normal(size=(n, d)) * np.sqrt(values)
    return (
        X,
        X @ coef + noise * rng.normal(size=n),
        Model(cov=values, coef=coef, noise_var=noise**2),
    )


@pytest.fixture(scope="module")
def example():
    return forecast.from_pilot(*make_pilot(np.random.default_rng(0), 200, 100)[:2], rng=0)


def test_smc_recovers_gaussian_posterior(rng):
    A, observed = rng.normal(size=(3, 5)) * 30, np.array([50, -20, 5])
    cov = np.linalg.inv(np.eye(5) + A.T @ A)
    draws, log_evidence = run_tempered_smc(
        lambda x: -np.sum((x @ A.T - observed) ** 2, axis=1) / 2, (4000, 5), rng
    )
    whitened = np.linalg.solve(np.linalg.cholesky(cov), (draws - cov @ A.T @ observed).T)
    assert_allclose(whitened.mean(axis=1), 0, atol=0.1)
    assert_allclose(np.cov(whitened), np.eye(5), atol=0.15)
    marginal = np.eye(3) + A @ A.T
    expected = (
        -(observed @ np.linalg.solve(marginal, observed) + np.linalg.slogdet(marginal)[1]) / 2
    )
    assert log_evidence == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize("alpha", [None, 0.5, 30])
def test_learning_curve_grid_matches_risk(rng, alpha):
    values, counts, prior = np.array([0.01, 0.3, 5]), np.array([200, 40, 2]), rng.random(3)
    curves = SpectrumGrid(values, counts, 0.15).build_curves(np.ones(1), prior[None])
    model, n = Model(cov=Spectrum(values, counts), prior=prior), np.array([5, 100, 243, 5000])
    expected = risk.ridge(model, alpha=alpha, n=n - 1) if alpha else risk.optimal(model, n=n - 1)
    actual = [curves.compute_error(size, alpha)[0] for size in n]
    assert_allclose(actual, expected.test * (1 + 1 / n), rtol=2e-3)


def test_signal_gain_matches_simulation(rng):
    m, values, counts, prior = 200, np.array([1, 8.0]), np.array([240, 60]), np.array([0.1, 1])
    X = rng.normal(size=(m, 300)) * np.sqrt(np.repeat(values, counts))
    _, singular, right = np.linalg.svd(X, full_matrices=False)
    energy = singular**2 * (right**2 @ np.repeat(prior, counts))
    actual = _compute_signal_gain(singular**2 / m, np.ones(m), m, values, counts) @ prior
    assert_allclose(actual.reshape(4, -1).sum(axis=1), energy.reshape(4, -1).sum(axis=1), rtol=0.2)


def test_a_large_pilot_recovers_the_true_curve(rng):
    X, y, model = make_pilot(rng, 3000, 150)
    n = np.array([30, 100, 300, 3000, 1e6])
    actual = forecast.from_pilot(X, y, rng)
    assert_allclose(actual.error(n), risk.optimal(model, n=n).test, rtol=0.1)
    assert actual.model.d == 150


def test_intervals_cover_the_true_error(rng):
    covered = []
    for d in [20, 60, 150] * 10:
        X, y, model = make_pilot(rng, 80, d)
        low, high = forecast.from_pilot(X, y, rng).interval(640)
        covered.append(low <= risk.optimal(model, n=640).test <= high)
    assert sum(covered) >= 22  # fails with probability 0.002 at a true coverage of 90%


def test_interval_widens_if_noise_is_unidentifiable(rng):
    tall, wide = (
        forecast.from_pilot(*make_pilot(rng, 100, d, exponent=0)[:2], rng) for d in (10, 1000)
    )
    assert np.divide(*tall.interval(1e5)) > 1 / 2
    assert np.divide(*wide.interval(1e5)) < 1 / 5


@pytest.mark.parametrize("copies", [0, 10])
def test_irreducible_error_is_positive_for_wide_data(rng, copies):
    X, y, _ = make_pilot(rng, 100, 500)
    rows = np.r_[:100, :copies]
    assert forecast.from_pilot(X[rows], y[rows], rng).error(np.inf) > 0.25 / 3


def test_forecast_with_heteroscedastic_noise(rng):
    scales = np.where(np.arange(200) % 2, 1, 1e-2)
    ratios = []
    for _ in range(8):
        X, y = rng.normal(size=(200, 150)) * scales[:, None], rng.normal(size=200) * scales
        ratios.append(forecast.from_pilot(X, y).error(1600) / y.var(ddof=1))
    # No fit improves on the mean. One pilot may be a false positive of `has_signal`.
    assert np.sum(np.abs(np.log(ratios)) < 0.01) >= 7


@pytest.mark.parametrize("effect", [0, 2])
def test_forecast_with_rare_categories(rng, effect):
    levels, dense = rng.integers(0, 300, 5000), rng.normal(size=(5000, 3))
    X = np.c_[dense, np.eye(300)[levels]]
    y = dense.sum(axis=1) + effect * rng.normal(size=300)[levels] + rng.normal(size=5000)
    expected = np.mean((fit.tune(X[:3000], y[:3000]).fit.predict(X[3000:]) - y[3000:]) ** 2)
    # About 35 pairs of rows share a level in 200 rows, which determines only an interval.
    small = [forecast.from_pilot(X[rows], y[rows]) for rows in np.arange(2000).reshape(-1, 200)]
    low, high = np.array([result.interval(3000) for result in small]).T
    assert np.sum((low <= expected) & (expected <= high)) >= 7  # fails with probability 0.01
    assert np.median(high / low) < 3  # treating the effects as noise would triple the error
    large = [forecast.from_pilot(X[rows], y[rows]) for rows in np.arange(3000).reshape(-1, 600)]
    assert np.mean([result.error(3000) for result in large]) == pytest.approx(expected, rel=0.1)


EDGE_CASES = {
    "one column": lambda X, y: (X[:, 0], y),
    "ten rows": lambda X, y: (X[:10], y[:10]),
    "no noise": lambda X, y: (X[:, :5], X[:, :5].sum(axis=1)),
    "no noise, wide": lambda X, y: (X, X[:, 0]),
    "square": lambda X, y: (X[:, :59], y),
    "a timestamp": lambda X, y: (np.c_[X[:, :9], 1e18 + 1e15 * X[:, 9]], y),
    "a timestamp, wide": lambda X, y: (np.c_[X, 1e12 * X[::-1, 0]], y),
    "30 decades": lambda X, y: (X * np.logspace(15, -15, 120), y),
    "copies and constants": lambda X, y: (np.c_[np.tile(X[:, :4], 30), np.ones(60)], y),
    "near copies of a row": lambda X, y: (np.r_[X, X[:1] + 1e-9], np.r_[y, 0]),
    "one factor": lambda X, y: (np.eye(30)[np.arange(60) % 30], y),
    "only rare levels": lambda X, y: (np.eye(70)[np.arange(60) % 45], y),
    "levels seen once": lambda X, y: (np.c_[X[:, :3], np.eye(60)], y),
    "y in one row": lambda X, y: (X, np.eye(60)[0]),
    "an outlier": lambda X, y: (X[:, :9] + 1e9 * np.eye(60, 9) * np.eye(9)[0], y),
}


@pytest.mark.parametrize("transform", EDGE_CASES.values(), ids=EDGE_CASES)
def test_edge_case_curves_decrease_within_their_intervals(rng, transform):
    X, y = transform(*make_pilot(rng, 60, 120)[:2])
    actual = forecast.from_pilot(X, y, rng)
    error, (low, high) = actual.error(SIZES), actual.interval(SIZES)
    assert np.all((low > 0) & (low < error) & (error < high) & (high < np.inf))
    assert np.all(np.diff(error) <= 0)
    assert actual.model.d == X.size // len(X)
    # At n = 2 the error is near Var y, unless the signal is too concentrated for a smooth profile.
    if transform is not EDGE_CASES["no noise, wide"]:
        assert y.var() / 3 < error[0] < 5 * y.var()


@settings(max_examples=8)
@given(magnitudes(-40, 40), magnitudes(-40, 40))
def test_forecast_is_equivariant_to_scale_order_and_rotation(x_scale, y_scale):
    rng = np.random.default_rng(0)
    X, y, _ = make_pilot(rng, 50, 20)
    rotated = X[::-1] @ np.linalg.qr(rng.normal(size=(20, 20)))[0] * x_scale
    original, transformed = (
        forecast.from_pilot(X, y, 0),
        forecast.from_pilot(rotated, (y[::-1] + 9) * y_scale, 0),
    )
    assert_allclose(transformed.error(SIZES), original.error(SIZES) * y_scale**2, rtol=1e-5)


def test_samples_needed_inverts_error(example):
    sizes = np.array([3, 150, 1000, 10**5])
    assert_allclose(example.samples_needed(example.error(sizes) * (1 + 1e-10)), sizes)
    assert example.samples_needed(example.interval(1000, 0.8)[1] * (1 + 1e-10), 0.9) == 1000
    floor = example.error(np.inf)
    assert_allclose(floor, example.model.noise_var)
    assert example.samples_needed([0, floor * 0.999, floor, 1e9]).tolist() == [np.inf] * 3 + [2]
    assert isinstance(example.samples_needed(floor * 1.1), int)


def test_relative_answers(example):
    assert_allclose(example.error(SIZES, relative=True) * example.pilot_error, example.error(SIZES))
    assert_allclose(example.interval(200, relative=True), 1)
    assert np.divide(*example.interval(400, relative=True)) > np.divide(*example.interval(400))
    needed = example.samples_needed(within=0.05)
    assert example.error(needed) <= 1.05 * example.error(np.inf) < example.error(needed - 1)
    low, high = (example.samples_needed(confidence=p, within=0.05) for p in (0.1, 0.9))
    assert low < needed < high < np.inf
    assert example.samples_needed(within=[0, 0.05]).tolist() == [np.inf, needed]
    for arguments in ({}, {"error": 1, "within": 1}):
        with pytest.raises(TypeError, match="exactly one of error and within"):
            example.samples_needed(**arguments)


def test_within_matches_the_exact_least_squares_curve(rng):
    X = rng.normal(size=(200, 21))
    result = forecast.from_pilot(X[:, 1:], X @ np.r_[0.1, np.ones(20)])
    n = np.arange(30, 2000)
    expected = n[((1 + 1 / n) * (n - 2) / (n - 22) <= 1.05).argmax()]
    assert result.samples_needed(within=0.05) == pytest.approx(expected, rel=0.2)


def test_table_has_rmse_r2_and_baseline(example):
    variance = make_pilot(np.random.default_rng(0), 200, 100)[1].var(ddof=1)
    table = example.to_dict()
    assert_allclose(table["rmse"] ** 2, table["error"])
    assert_allclose(1 - table["r2"], table["error"] / variance, rtol=1e-4)
    assert_allclose(table["baseline"], variance * (1 + 1 / table["n"]), rtol=1e-4)


def test_forecast_serialization_and_shapes(example):
    X, y, _ = make_pilot(np.random.default_rng(0), 200, 100)
    assert_allclose(example.pilot_error, fit.tune(X, y).error)
    assert_allclose(example.error([200 - 1e-9, 200]), example.pilot_error)
    assert repr(pickle.loads(pickle.dumps(example))) == repr(forecast.from_pilot(X, y, rng=0))
    assert pd.DataFrame(example.to_dict([300, 400])).shape == (2, 12)
    assert np.shape(example.interval([[300], [400]])) == (2, 2, 1)
    assert example.interval(500, 0.99)[0] < example.interval(500, 0.5)[0]


def test_invalid_argument_raises_value_error(example, rng):
    X, y, _ = make_pilot(rng, 20, 3)
    for call, message in [
        (lambda: forecast.from_pilot(X[:9], y[:9]), "at least 10 rows"),
        (lambda: forecast.from_pilot(X, np.ones(20)), "y is 1 in every row"),
        (lambda: forecast.from_pilot(X, np.ones((20, 2))), "y is the same in every row"),
        (lambda: forecast.from_pilot(X, y, alpha=-1), "alpha must be at least 0"),
        (lambda: forecast.from_pilot(X, y, groups=np.arange(20) % 4), "at least 5 distinct labels"),
        (lambda: forecast.from_pilot(X, y, kernel="rbf"), "kernel must be"),
        (lambda: forecast.from_pilot(X, y, kernel="precomputed"), "square Gram matrix"),
        (lambda: forecast.from_pilot(np.tri(20), y, kernel="precomputed"), "symmetric"),
        (lambda: forecast.from_pilot(1.1 - np.eye(20), y, kernel="precomputed"), "semi-definite"),
        (lambda: forecast.from_pilot(X @ X.T, y, kernel="precomputed", standardize=True), "apply"),
        (lambda: example.samples_needed(within=-1), "within must be at least 0"),
        (lambda: forecast.from_pilot(np.eye(20), y), "no column that varies"),
        (lambda: example.error(1), "n must be at least 2"),
        (lambda: example.interval(100, 90), "level must be between 0 and 1"),
        (lambda: example.samples_needed(-1), "error must be at least 0"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("r2", [0.2, 0.8])
def test_r2_interval_covers_the_true_r2(rng, r2):
    bounds = []
    for _ in range(40):
        X = rng.normal(size=(200, 5))
        y = np.sqrt(r2 / 5) * X.sum(axis=1) + np.sqrt(1 - r2) * rng.normal(size=200)
        table = forecast.from_pilot(X, y).to_dict(np.inf)
        bounds.append([table["r2_low"][0], table["r2_high"][0]])
    low, high = np.transpose(bounds)
    assert np.sum((low <= r2) & (r2 <= high)) >= 31  # fails with probability 0.005
    # The sample R² has the asymptotic standard deviation 2R·(1 − R²)/√n.
    expected_width = 2 * 1.645 * 2 * np.sqrt(r2) * (1 - r2) / np.sqrt(200)
    assert np.median(high - low) == pytest.approx(expected_width, rel=0.2)
