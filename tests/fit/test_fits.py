import pickle
import tracemalloc

import mpmath
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from sklearn.linear_model import Ridge

from rmtrisk import fit
from tests.strategies import magnitudes, penalties, sample_wishart

SHAPES = [(30, 10), (10, 30), (11, 10), (10, 10), (2, 1), (1, 3)]


def test_alpha_is_not_the_penalty_per_sample():
    assert_allclose(fit.ridge([-1, 0, 1], [-1, 0, 1], 1).coef, [2 / 3])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("intercept", [True, False])
def test_path_matches_scikit_learn_and_pseudoinverse(rng, shape, intercept):
    X, Y = rng.normal(1, size=shape), rng.normal(3, size=(shape[0], 2))
    new = rng.normal(size=(4, shape[1]))
    path = fit.ridge(X, Y, [0, 0.5, np.inf], intercept)
    minimum_norm = np.linalg.pinv(X - intercept * X.mean(axis=0), rcond=1e-10) @ Y
    assert_allclose(path.coef[0], minimum_norm, rtol=1e-8)
    reference = Ridge(0.5, fit_intercept=intercept).fit(X, Y)
    assert_allclose(path.predict(new)[1], reference.predict(new), rtol=1e-10)
    assert_allclose(path.predict(new)[2], np.tile(intercept * Y.mean(axis=0), (4, 1)))


def test_coefficient_precision_with_scaled_columns(rng):
    X, y, scales = rng.normal(size=(40, 5)), rng.normal(size=40), np.array([1, 1e18, 1e-9, 1e9, 3])
    assert_allclose(fit.ridge(X * scales, y, 0).coef * scales, fit.ridge(X, y, 0).coef, rtol=1e-10)


@pytest.mark.parametrize("shape", [(40, 8), (8, 40)])
@pytest.mark.parametrize("collinearity", [1, 1e-2, 1e-6])
def test_single_penalty_is_as_accurate_as_a_path(rng, shape, collinearity):
    X, y = rng.normal(size=shape), rng.normal(size=shape[0])
    X = (X[:, :1] + collinearity * X) * np.geomspace(1, 1e4, shape[1])
    expected = fit.ridge(X, y, [1e-6, 1]).coef[0]
    assert_allclose(fit.ridge(X, y, 1e-6).coef, expected, rtol=1e-10)


def test_penalty_per_target(rng):
    X, Y = rng.normal(size=(9, 3)), pd.DataFrame(rng.normal(size=(9, 2)), columns=["a", "b"])
    expected = Ridge(np.array([0.5, 7])).fit(X, Y).predict(X)
    for alpha in ([0.5, 7], pd.Series({"b": 7, "a": 0.5})):
        assert_allclose(fit.ridge(X, Y, alpha, alpha_per_target=True).predict(X), expected)
    with pytest.raises(ValueError, match="each of the 2 targets"):
        fit.ridge(X, Y, [1, 2, 3], alpha_per_target=True)


def test_oversized_input_is_rejected_before_a_copy():
    X = np.broadcast_to(np.float32(1), (25_000, 25_000))
    tracemalloc.start()
    with pytest.raises(ValueError, match="the limit is 20,000"):
        fit.ridge(X, X[0], 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e6


def test_wide_posterior_defers_its_covariance(rng):
    X, y = rng.normal(size=(5, 20_000)), rng.normal(size=5)
    actual = pickle.loads(pickle.dumps(fit.posterior(X, y, 2, 1)))
    assert_allclose(actual.mean, X.T @ np.linalg.solve(X @ X.T + 2 * np.eye(5), y), atol=1e-15)
    explained = np.sum(X * np.linalg.solve(X @ X.T + 2 * np.eye(5), X), axis=0)
    assert_allclose(actual.to_dict()["std"], np.sqrt(1 - explained), rtol=1e-14)
    assert "std" in repr(actual)
    with pytest.raises(ValueError, match="the posterior covariance would have"):
        _ = actual.cov
    small = fit.posterior(X[:, :9], y, 2, 1)
    assert_allclose(pickle.loads(pickle.dumps(small)).cov, small.cov)


@pytest.mark.parametrize("scale", [1, 1e9])
def test_coefficients_of_duplicate_and_constant_columns(rng, scale):
    X, y = rng.normal(size=(30, 2)) * [1, scale], rng.normal(size=30)
    first, second = fit.ridge(X, y, 0).coef
    actual = fit.ridge(np.c_[X, np.full(30, 0.1), X[:, 0]], y, 0).coef
    assert_allclose(actual, [first / 2, second, 0, first / 2], rtol=1e-9)


def test_shifted_column_is_treated_as_duplicate(rng):
    celsius, y = rng.normal(size=30), rng.normal(size=30)
    actual = fit.ridge(np.c_[celsius, celsius + 273.15], y, 0).coef
    assert_allclose(actual, fit.ridge(celsius, y, 0).coef[0] / 2, rtol=1e-9)


@given(st.integers(1, 12), st.integers(1, 12), penalties, magnitudes(-40, 40))
def test_predictions_are_invariant_to_rotation_shift_and_scale(n, d, alpha, scale):
    rng = np.random.default_rng([n, d])
    X, y = rng.normal(size=(n + 1, d)), rng.normal(size=n)
    rotation = np.linalg.qr(sample_wishart(rng, d, d))[0]
    transformed = (X @ rotation + 3) * scale
    actual = fit.ridge(transformed[1:], y, alpha * scale**2).predict(transformed[:1])
    assert_allclose(actual, fit.ridge(X[1:], y, alpha).predict(X[:1]), rtol=1e-7)


@pytest.mark.parametrize("alpha", [1, [1, 2, 3], [[1], [2]]])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
def test_shapes_and_records(rng, alpha, targets):
    X, y = rng.normal(size=(9, 3)), rng.normal(size=(9, *targets))
    actual = pickle.loads(pickle.dumps(fit.ridge(X, y, alpha)))
    assert actual.coef.shape == (*np.shape(alpha), 3, *targets)
    assert actual.predict(X).shape == (*np.shape(alpha), 9, *targets)
    assert np.shape(actual.predict(X[0])) == np.shape(actual.intercept) == np.shape(alpha) + targets
    for row in pd.DataFrame(actual.to_dict()).itertuples():
        column = y[:, row.target] if targets else y
        assert_allclose(row.coef, fit.ridge(X, column, row.alpha).coef[row.feature])


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["scalar", "vector", "matrix", "singular"])
def test_posterior_against_gaussian_conditioning(rng, shape, kind):
    n, d = shape
    X, y = rng.normal(size=shape), rng.normal(size=n)
    priors = {"scalar": 2.0, "vector": np.arange(d) / 2, "matrix": sample_wishart(rng, d, 2 * d)}
    prior = priors.get(kind, sample_wishart(rng, d, 2))
    B = prior if np.ndim(prior) == 2 else np.eye(d) * prior
    gain = B @ X.T @ np.linalg.inv(X @ B @ X.T + 0.3 * np.eye(n))
    actual = fit.posterior(X, y, 0.3, prior)
    assert_allclose(actual.mean, gain @ y, atol=1e-10)
    assert_allclose(actual.cov, B - gain @ X @ B, atol=1e-10)
    assert_allclose(pd.DataFrame(actual.to_dict())["std"] ** 2, actual.cov.diagonal())


@pytest.mark.parametrize("kind", ["vector", "matrix"])
@pytest.mark.parametrize("cause", ["isolated column", "large column"])
def test_posterior_std_of_well_determined_coefficients(rng, kind, cause):
    """Their variance is 1e-14 of the prior's, so a difference of the two would keep two digits."""
    X, noise_var = rng.normal(size=(5, 12)), 1e-14 if cause == "isolated column" else 1.0
    if cause == "isolated column":
        X[0, 1:] = 0
    else:
        X[:, :2] *= 1e7
    B = np.diag(np.arange(1.0, 13)) if kind == "vector" else sample_wishart(rng, 12, 24)
    with mpmath.workdps(60):
        design = mpmath.matrix(X.tolist())
        cov = (design.T * design / noise_var + mpmath.matrix(B.tolist()) ** -1) ** -1
        expected = [float(mpmath.sqrt(cov[j, j])) for j in range(12)]
    prior = B.diagonal() if kind == "vector" else B
    assert_allclose(fit.posterior(X, np.ones(5), noise_var, prior).std, expected, rtol=1e-8)


def test_posterior_with_diffuse_prior_or_zero_noise(rng):
    X, y = rng.normal(size=(20, 3)), rng.normal(size=20)
    assert_allclose(fit.posterior(X, y, 2, 1e30).cov, 2 * np.linalg.inv(X.T @ X), rtol=1e-10)
    exact = fit.posterior(X[:2], y[:2], 0, 1)
    assert_allclose(X[:2] @ exact.mean, y[:2])
    assert_allclose(X[:2] @ exact.cov, 0, atol=1e-14)


@pytest.mark.parametrize("shape", [(30, 10), (6, 10)])
@pytest.mark.parametrize("variances", [(1, 0.01), (0, 5), (0.5, 0), (1e-3, 1e3)])
def test_noisy_features_matches_direct_minimization(rng, shape, variances):
    X, Y = rng.normal(size=shape), np.c_[3 * rng.normal(size=shape[0]), np.zeros(shape[0])]
    noise, feature_noise = variances

    def compute_loss(b):
        return np.sum((Y[:, 0] - X @ b) ** 2) + b @ b * (noise + feature_noise * b @ b)

    actual = fit.noisy_features(X, Y, *variances)
    assert_allclose(actual.coef[:, 0], minimize(compute_loss, np.zeros(10), tol=1e-10).x, atol=1e-5)
    assert_allclose(actual.alpha, noise + 2 * feature_noise * np.sum(actual.coef**2, axis=0), 1e-12)


def test_wide_fit_with_large_duplicate_columns_is_accurate(rng):
    X, y, alpha = rng.normal(size=(10, 25)), rng.normal(size=10), 1e8
    X[:, :2] = 1e6 * X[:, :1]
    with mpmath.workdps(50):
        Z = mpmath.matrix(X.tolist())
        expected = Z.T * mpmath.lu_solve(Z * Z.T + alpha * mpmath.eye(10), y.tolist())
    expected = np.array(list(expected), float)
    actual = fit.ridge(X, y, alpha, intercept=False).coef
    assert np.linalg.norm(actual - expected) < 1e-14 * np.linalg.norm(expected)
