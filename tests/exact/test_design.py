import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from rmtrisk import Model, Spectrum, exact
from tests.strategies import MODEL_CASES, sample_wishart


def compute_reference_risk(X, test_cov, second_moment, noise_var, alpha):
    with mpmath.workdps(120):
        (n, d), alpha = X.shape, mpmath.mpf(alpha or "1e-70")
        X, A, B = (mpmath.matrix(array.tolist()) for array in (X, test_cov, second_moment))
        hat = (X.T * X + alpha * mpmath.eye(d)) ** -1 * X.T
        coef_error, residual = hat * X - mpmath.eye(d), X * hat - mpmath.eye(n)
        train = X * coef_error * B * (X * coef_error).T + noise_var * residual * residual.T
        forms = A * coef_error * B * coef_error.T, noise_var * A * hat * hat.T, train / n
        return [float(sum(form[i, i] for i in range(form.rows))) for form in forms]


def assert_matches_reference(X, model, test_cov, second_moment, alphas, atol=1e-25):
    """Check array and scalar penalties, which use a decomposition and an inverse respectively."""
    expected = [
        compute_reference_risk(X, test_cov, second_moment, model.noise_var, alpha)
        for alpha in alphas
    ]
    path = exact.given_design(X, model, alpha=np.tile(alphas, 2))
    scalar_results = [exact.given_design(X, model, alpha=alpha) for alpha in alphas]
    assert_allclose(np.c_[path.bias, path.variance, path.train], expected * 2, 1e-9, atol)
    assert_allclose([(r.bias, r.variance, r.train) for r in scalar_results], expected, 1e-9, atol)


@pytest.mark.parametrize("n", [1, 5, 8, 11])
@pytest.mark.parametrize("name", [name for name in MODEL_CASES if name != "groups"])
def test_given_design_matches_mpmath(name, n, rng):
    def to_matrix(value):
        value = value.matrix() if isinstance(value, Spectrum) else value
        return value if np.ndim(value) == 2 else value * np.eye(8)

    model = MODEL_CASES[name]
    if model.coef is None:
        second_moment = to_matrix(model.signal / 8 if model.prior is None else model.prior)
    else:
        second_moment = np.outer(model.coef, model.coef)
    test_cov = to_matrix(model.cov if model.test_cov is None else model.test_cov)
    assert_matches_reference(
        rng.normal(size=(n, 8)), model, test_cov, second_moment, [0, 0.3, -0.01, 1e9]
    )


@pytest.mark.parametrize("n", [4, 9, 14])
def test_badly_scaled_columns(n, rng):
    scales = rng.permutation(np.logspace(0, -10, 10))
    X, model = rng.normal(size=(n, 10)) * scales, Model(cov=scales**2, signal=10)
    assert_matches_reference(X, model, np.diag(scales**2), np.eye(10), [0, 1e-22, 1e-9], atol=1e-40)


@pytest.mark.parametrize("n", [3, 12])
def test_repeated_rows_and_columns(n, rng):
    X = rng.integers(-5, 5, (n, 6)).astype(float)
    X[:, 1], X[:, 2] = X[:, 0], 0
    X[1] = X[0]
    test_cov, coef = sample_wishart(rng, 6, 6), np.arange(6.0)
    assert_matches_reference(
        X, Model(coef=coef, test_cov=test_cov), test_cov, np.outer(coef, coef), [0, 1e-12, 2]
    )
    assert_matches_reference(X, Model(), np.eye(6), np.eye(6) / 6, [0, 1e-12, 2])


@pytest.mark.parametrize("shape", [(5, 8), (6, 6), (12, 6)])
def test_large_collinear_columns(shape, rng):
    X = rng.integers(-9, 9, shape).astype(float)
    X[:, [0, 2]] *= 1e9
    X[:, 1], X[:, 3] = 3 * X[:, 0], X[:, 0] + X[:, 2]
    cov = X.var(axis=0)
    coef = rng.normal(size=shape[1]) / np.sqrt(cov)
    assert_matches_reference(
        X, Model(cov=cov, coef=coef), np.diag(cov), np.outer(coef, coef), [1e-12, 1]
    )


def test_zero_design_has_null_risk():
    actual = exact.given_design(np.zeros((3, 2)), Model(coef=[1, 2]), [0, 1])
    assert_allclose([actual.bias, actual.variance, actual.train], [[5, 5], [0, 0], [1, 1]])


def test_array_like_inputs_match_float_array(rng):
    X = rng.integers(-9, 9, (12, 3))
    expected = exact.given_design(X.astype(float), Model(), alpha=6)
    for form in (X.tolist(), pd.DataFrame(X), np.asfortranarray(X, np.float32)):
        assert exact.given_design(form, Model(3), 0.5).test == pytest.approx(
            expected.test, 1e-13, 0
        )
    assert (expected.n, expected.lam) == (12, 0.5)


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.ones((4, 3)), {"lam": 1}, "2 columns"),
        (np.ones(2), {"lam": 1}, "matrix"),
        ([[1, np.nan]], {"lam": 1}, "finite"),
        (np.full((4, 2), 1e-170), {"lam": 0}, "change its units"),
        (np.ones((4, 2)), {}, "exactly one"),
    ],
)
def test_invalid_argument_raises_value_error(X, options, message):
    with pytest.raises(ValueError, match=message):
        exact.given_design(X, Model(2), **options)


def test_float32_rounding_preserves_rank(rng):
    X = rng.normal(size=(30, 5))
    X = np.c_[X, X[:, 0] + X[:, 1]]
    single, double = (exact.given_design(X.astype(dtype), Model(), 0) for dtype in ("f4", "f8"))
    assert_allclose([single.bias, single.variance], [double.bias, double.variance], rtol=1e-5)


@pytest.mark.parametrize("tiny_penalty_count", [0, 2, 8])
def test_path_from_zero_on_steep_spectrum(tiny_penalty_count):
    """A few tiny penalties use inverses, and many use the SVD."""
    Z, values = np.random.default_rng(0).normal(size=(30, 12)), np.geomspace(1, 1e-18, 12)
    lam = np.r_[0, np.geomspace(1e-18, 1e-14, tiny_penalty_count), 0.01, 0.1, 1]
    actual = exact.given_design(Z * np.sqrt(values), Model(cov=values), lam)
    inverses = np.linalg.inv(Z.T @ Z + 30 * lam[:, None, None] * np.diag(1 / values))
    expected = np.sum((inverses @ Z.T) ** 2, axis=(1, 2))
    np.testing.assert_allclose(actual.variance, expected, rtol=1e-9)


def test_wide_design_with_a_tiny_bias_needs_no_decomposition(rng, monkeypatch):
    index = np.arange(1.0, 301)
    cov, coef = index**-2, index**-3
    X = rng.standard_normal((12, index.size)) * np.sqrt(cov)
    with mpmath.workdps(40):
        rows, beta = mpmath.matrix(X.tolist()), mpmath.matrix(coef.tolist())
        error = beta - rows.T * mpmath.lu_solve(rows * rows.T, rows * beta)
    expected = cov @ np.array(list(map(float, error))) ** 2
    assert expected < 1e-3 * cov @ coef**2
    monkeypatch.delattr("rmtrisk._theory.conditional_risk._decompose_gram")
    assert_allclose(exact.given_design(X, Model(cov=cov, coef=coef), 0).bias, expected, rtol=1e-10)
