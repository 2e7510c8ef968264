"""Eigendecompositions of covariances whose features differ in scale."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtrisk import Model, risk
from rmtrisk._numerics.covariance import compute_eigendecomposition, compute_eigenvalues
from rmtrisk._numerics.deflation import is_deflation_faster
from rmtrisk._numerics.svd import compute_jacobi_svd

D = 210
SCALES = {
    "6 decades": np.geomspace(1, 1e6, D),
    "20 decades": np.geomspace(1, 1e20, D),
    "two groups": np.repeat([1, 1e14], D // 2),
    "three groups": np.repeat([1, 1e9, 1e40], D // 3),
    "one large feature": np.append(np.ones(D - 1), 1e12),
}


@pytest.mark.parametrize("gap", [1e3, 1e9, 1e14, 1e30])
def test_eigenvalues_of_two_groups_of_scales_match_mpmath(rng, gap):
    X = rng.standard_normal((60, 24)) * rng.permutation(np.repeat([1, gap], 12))
    cov = X.T @ X
    with mpmath.workdps(100):
        expected = mpmath.eigsy(mpmath.matrix(cov.tolist()), eigvals_only=True)
    assert_allclose(compute_eigenvalues(cov, "cov")[::-1], list(map(float, expected)), rtol=1e-11)


@pytest.mark.parametrize("row_count", [150, 500])
@pytest.mark.parametrize("scales", SCALES.values(), ids=SCALES)
def test_deflation_has_small_relative_errors(rng, scales, row_count):
    scales, rank = rng.permutation(scales), min(row_count, D)
    assert is_deflation_faster(scales)
    X = (rng.standard_normal((row_count, D)) + rng.standard_normal((row_count, 1))) * scales
    cov = X.T @ X / row_count
    values, vectors = compute_eigendecomposition(cov, "cov")

    singular = compute_jacobi_svd(np.pad(X, [(0, D - rank), (0, 0)]), "X", with_left=False)[1]
    expected = np.append(singular[:rank] ** 2 / row_count, np.zeros(D - rank))
    assert_allclose(values, expected, rtol=1e-10)
    assert_allclose(compute_eigenvalues(cov, "cov"), expected, rtol=1e-10)
    assert_allclose(vectors.T @ vectors, np.eye(D), atol=1e-11)
    assert_allclose(
        ((vectors * values) @ vectors.T - cov) / np.outer(scales, scales), 0, atol=1e-10
    )
    whitened = X @ vectors[:, :rank] / np.sqrt(row_count * values[:rank])
    assert_allclose(whitened.T @ whitened, np.eye(rank), atol=1e-10)


@pytest.mark.parametrize("scales", SCALES.values(), ids=SCALES)
def test_least_squares_risk_is_invariant_to_feature_scales(rng, scales):
    cov, test_cov = (np.cov(rng.standard_normal((D, 2 * D))) for _ in range(2))
    coef, outer = rng.standard_normal(D), np.outer(scales, scales)
    reference = Model(cov=cov, test_cov=test_cov, coef=coef)
    scaled = Model(cov=cov * outer, test_cov=test_cov * outer, coef=coef / scales)
    assert_allclose(scaled.response_var, reference.response_var, rtol=1e-10)
    assert_allclose(risk.ols(scaled, n=500).excess, risk.ols(reference, n=500).excess, rtol=1e-10)
