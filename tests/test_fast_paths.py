"""Each shortcut for a common input agrees with the general method."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from rmtrisk import Model, mp, risk
from rmtrisk.model import get_eigenbasis
from tests.strategies import magnitudes, models
from validation.reference.risk import compute_ridge_risk


@given(models(), st.just(0.0) | magnitudes(-12, 12), st.integers(1, 500))
def test_single_point_matches_a_vector(model, lam, n):
    scalar, vector = risk.ridge(model, lam, n=n), risk.ridge(model, [lam, lam], n=n)
    for name in ("bias", "variance", "train"):
        assert_allclose(getattr(scalar, name), getattr(vector, name)[0], rtol=2e-11)


@pytest.mark.parametrize("decades", [2, 40, 99, 101, 300])
@pytest.mark.parametrize("varying", ["lam", "n", "both"])
def test_curve_matches_the_reference(decades, varying, rng):
    """The table lookup depends on which arguments vary, and the sums on the spectrum's range."""
    values, coef = np.logspace(decades / 2, -decades / 2, 40), rng.normal(size=40)
    lam = np.repeat(values[30], 6) if varying == "n" else np.append(0, values[::9])
    n = np.repeat(39, 6) if varying == "lam" else np.array([39, 1, 20, 40, 41, 1000])
    result = risk.ridge(Model(cov=values, coef=coef, noise_var=0.25), lam, n=n)
    expected = [
        compute_ridge_risk(values, coef**2, 0.25, penalty, size)
        for penalty, size in zip(lam.tolist(), n.tolist(), strict=True)
    ]
    actual = np.transpose([result.bias, result.variance, result.train])
    assert_allclose(actual, np.array(expected, float), rtol=1e-10, atol=np.finfo(float).tiny)


@given(st.integers(0, 2**32), st.integers(3, 40), st.integers(3, 80), st.integers(3, 40))
def test_scaled_eigenvalues_match_jacobis_method(seed, d, n, decades):
    rng = np.random.default_rng(seed)
    cov = np.cov((rng.normal(size=(n + d * (n > 40), d)) * 10 ** rng.uniform(0, decades, d)).T)
    # A fixed β needs eigenvectors, which come from Jacobi's method.
    actual, expected = (get_eigenbasis(Model(cov=cov, coef=coef)) for coef in (None, np.ones(d)))
    assert_allclose(actual.values, expected.values, rtol=1e-9)


@pytest.mark.parametrize("beta", [1, 2])
def test_tracy_widom_tables_match_direct_evaluation(beta, rng):
    """One point outside a table sends the whole array through the direct method."""
    distribution, x, q = mp.TracyWidom(beta), rng.uniform(-9, 7.9, 2000), rng.uniform(size=2000)
    for method, points, outlier in (("cdf", x, 50), ("sf", x, 50), ("ppf", q, 0), ("isf", q, 0)):
        evaluate = getattr(distribution, method)
        expected = evaluate(np.append(points, outlier))[:-1]
        assert_allclose(evaluate(points), expected, rtol=2e-9, atol=1e-9 * (points is q))
