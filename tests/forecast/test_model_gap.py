"""The costs of tuning and of uneven leverage, which the Gaussian model omits."""

import numpy as np
import pytest

from rmtrisk import fit, forecast
from rmtrisk._regression.dataset import check_dataset
from rmtrisk.forecast._cross_validation import CrossValidation
from rmtrisk.forecast._model_gap import estimate_tuning_cost


def estimate_cost(X, y):
    validation = CrossValidation.from_data(check_dataset(X, y, True))
    return estimate_tuning_cost(validation, np.random.default_rng(0))


def test_tuning_cost_of_gaussian_data_is_that_of_james_stein(rng):
    costs = []
    for _ in range(20):
        X = rng.normal(size=(200, 40))
        costs.append(estimate_cost(X, X.sum(axis=1) / 10 + rng.normal(size=200)))
    assert np.mean(costs) == pytest.approx(2, rel=0.25)


def test_tuning_cost_rises_with_outliers_in_the_features(rng):
    costs = []
    for _ in range(20):
        X = rng.lognormal(sigma=1.5, size=(200, 10))
        costs.append(estimate_cost(X, np.log(X).sum(axis=1) + rng.normal(size=200)))
    assert np.mean(costs) > 4


def test_forecast_with_uneven_leverage_beats_the_gaussian_curve(rng):
    n, d = 8000, 80
    X = rng.normal(size=(n, d)) * rng.lognormal(sigma=0.7, size=(n, 1))
    coef = np.ones(d)
    y = X @ coef + rng.normal(size=n)

    def measure_error(size):
        fits = (fit.tune(X[rows], y[rows]).fit for rows in np.arange(n).reshape(-1, size))
        return np.mean([1 + X.var() * np.sum((ridge.coef - coef) ** 2) for ridge in fits])

    expected = measure_error(1600) / measure_error(200)
    pilots = np.arange(2000).reshape(-1, 200)
    actual = np.mean([forecast.from_pilot(X[r], y[r]).error(1600, relative=True) for r in pilots])
    gaussian = (1 - d / 200) / (1 - d / 1600)
    assert abs(np.log(actual / expected)) < abs(np.log(gaussian / expected)) / 2
