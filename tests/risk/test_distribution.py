import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import integrate, stats

from rmtrisk import Model, Spectrum, exact, risk
from rmtrisk._theory.risk_moments import RiskMoments
from rmtrisk.estimators import (
    GradientFlow,
    LeastSquares,
    OptimalRidge,
    PosteriorMean,
    RidgeRegression,
)
from rmtrisk.model import get_eigenbasis
from validation.problems import PROBLEMS
from validation.reference.refits import sample_refits

POWER_LAW = Model(cov=1 / np.arange(1, 101), coef=np.ones(100))


def compute_ridge_distribution(model, lam, n, **options):
    return risk.compute_distribution(model, RidgeRegression(lam), n=n, **options)


def compute_moments(model, lam, n):
    moments = RiskMoments.from_basis(get_eigenbasis(model), model.coef is None)
    return moments.compute_moments(np.asarray(lam), np.asarray(n, float))


def test_leading_order_moments_match_reference_values():
    moments = compute_moments(POWER_LAW, 0.01, [50, 200])
    assert_allclose(moments.limit, [1.9414955, 0.6359129], rtol=1e-7)
    assert_allclose(moments.limit * np.sqrt(moments.variance), [0.31840694, 0.09154803], rtol=1e-7)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize(("lam", "n"), [(0, 30), (0.03, 60), (0.5, 120)])
def test_error_of_the_mean_is_of_second_order(name, lam, n):
    model = PROBLEMS[name](60)
    expected, limit = exact.ridge(model, lam, n=n).excess, risk.ridge(model, lam, n=n)
    mean = compute_ridge_distribution(model, lam, n).mean()
    assert_allclose(mean, expected, rtol=(n - limit.df2) ** -2)


@pytest.mark.parametrize("n", [4, 5, 6, 9, 500, 10**9])
def test_least_squares_is_an_f_distribution(n):
    model = Model(cov=[4, 3, 2, 1, 0], noise_var=2)
    actual = risk.compute_distribution(model, LeastSquares(), n=n)
    expected = stats.f(4, n - 3, scale=2 * 4 / (n - 3))
    assert_allclose(actual.interval(0.9), expected.interval(0.9), rtol=1e-6)
    assert_allclose([actual.mean(), actual.std()], [expected.mean(), expected.std()], rtol=1e-6)


def test_infinite_penalty_leaves_the_signal():
    fixed = compute_ridge_distribution(Model(coef=[1, 2]), np.inf, 2)
    assert_allclose([*fixed.interval(), fixed.mean(), fixed.std()], [5, 5, 5, 0])
    assert_array_equal(fixed.cdf([4.9, 5.1]), [0, 1])
    assert_allclose(
        compute_ridge_distribution(Model(4), np.inf, 2).ppf(0.3), stats.chi2(4).ppf(0.3) / 4
    )
    assert compute_ridge_distribution(Model(3, cov=0), 1, 9).interval() == (0, 0)


@pytest.mark.parametrize(
    ("model", "estimator", "n"),
    [
        (PROBLEMS["covariate shift, fixed β"](10), RidgeRegression(0.03), 16),
        (PROBLEMS["AR(1), anisotropic prior"](10), RidgeRegression(1), 8),
        (PROBLEMS["AR(1), anisotropic prior"](10), PosteriorMean(), 12),
        (Model(coef=[1]), RidgeRegression(1), 20),
        (Model(coef=np.ones(10), noise_var=0), RidgeRegression(1e-3), 16),
        (Model(cov=[2, 1, 0], test_cov=1), RidgeRegression(0.1), 12),
    ],
)
def test_interval_covers_refits(model, estimator, n):
    excess, _ = sample_refits(model, estimator, n, 10_000, np.random.default_rng(0))
    low, high = risk.compute_distribution(model, estimator, n=n).interval(0.9)
    assert 0.87 <= np.mean((excess >= low) & (excess <= high)) <= 0.93


@pytest.mark.parametrize("seed", range(6))
def test_moments_are_invariant_under_rotation_and_units(seed):
    rng = np.random.default_rng(seed)
    rotation, (cov, test, prior) = stats.ortho_group.rvs(40, 1, rng), rng.lognormal(size=(3, 40))
    name, beta = ("coef", rng.normal(size=40)) if seed % 2 else ("prior", prior)
    lam = np.geomspace(1e-3, 1e9, 3 if seed < 2 else 50)

    def rotate_matrix(diagonal):
        return rotation * diagonal @ rotation.T

    rotated = Model(
        cov=1e20 * rotate_matrix(cov),
        test_cov=1e-30 * rotate_matrix(test),
        noise_var=1e20,
        **{name: rotation @ beta if seed % 2 else rotate_matrix(beta)},
    )
    expected = compute_moments(Model(cov=cov, test_cov=test, **{name: beta}), lam, 60)
    actual = compute_moments(rotated, 1e20 * lam, 60)
    assert_allclose(1e30 * actual.limit, expected.limit, rtol=1e-9)
    assert_allclose(actual[1:], expected[1:], rtol=1e-3, atol=1e-9)


@pytest.mark.parametrize(
    ("model", "lam"), [(POWER_LAW, 0.01), (Model(coef=[1, 2]), 1), (Model(9, noise_var=0), 1e-3)]
)
def test_methods_are_consistent(model, lam):
    distribution, q = compute_ridge_distribution(model, lam, 40), np.array([0, 0.01, 0.6, 1])
    assert_allclose(distribution.cdf(distribution.ppf(q)), q, atol=1e-9)
    assert_allclose(distribution.sf(distribution.ppf(q)), 1 - q, atol=1e-9)
    z = np.linspace(-7, 7, 141)
    values, weights = distribution.ppf(stats.norm.cdf(z)), stats.norm.pdf(z)
    mean = integrate.trapezoid(values * weights, z)
    std = np.sqrt(integrate.trapezoid((values - mean) ** 2 * weights, z))
    assert_allclose([distribution.mean(), distribution.std()], [mean, std], rtol=1e-4)


def test_points_broadcast_and_scale_to_large_sizes():
    model = Model(cov=Spectrum([4, 1], [10**12, 10**12]), coef=[1e-6, 1e-6])
    n, lam = [1e3, 1e12, 1e14, 1e40], np.array([[0], [0.1]])
    grid = compute_ridge_distribution(model, lam, n)
    assert grid.ppf([[[0.1]], [[0.9]]]).shape == (2, 2, 4)
    assert_allclose(grid.ppf(0.5), risk.ridge(model, lam, n=n).excess, rtol=1e-3)
    assert compute_ridge_distribution(model, 0.1, []).mean().shape == (0,)
    optimal = risk.compute_distribution(POWER_LAW, OptimalRidge(), n=50)
    expected = compute_ridge_distribution(POWER_LAW, risk.optimal(POWER_LAW, n=50).lam, 50)
    assert optimal.interval() == expected.interval()


@pytest.mark.parametrize(
    ("lam", "n", "cause"),
    [(0, 19, "at least 5"), (1e-6, 20, "at least 5"), (-0.5, 40, "too close")],
)
def test_invalid_point_raises_or_is_nan(lam, n, cause):
    with pytest.raises(ValueError, match=f"n={n}.*{cause}.*simulate.sample_risks"):
        compute_ridge_distribution(Model(20), lam, [10**5, n])
    result = compute_ridge_distribution(Model(20), lam, [10**5, n], allow_nan=True)
    assert (
        np.isnan([result.mean(), result.std(), result.cdf(1), result.ppf(0.5)]).tolist()
        == [[False, True]] * 4
    )


def test_invalid_arguments_raise():
    with pytest.raises(TypeError, match=r"simulate\.sample_risks"):
        risk.compute_distribution(Model(5), GradientFlow(1), n=20)
    with pytest.raises(ValueError, match="needs a model with d"):
        compute_ridge_distribution(Model(), 1, 20)
    for confidence in (0, 1, 90, np.nan):
        with pytest.raises(ValueError, match="confidence must be strictly between 0 and 1"):
            compute_ridge_distribution(Model(5), 1, 20).interval(confidence)
        with pytest.raises(ValueError, match="confidence must be strictly between 0 and 1"):
            risk.samples_needed(Model(5), 1, confidence=confidence)


def test_std_is_that_of_the_noncentral_f_distribution():
    """At n = 6, SciPy's hyp1f1 is NaN for the second moment."""
    model = Model(coef=np.ones(110), noise_var=0.003)
    result = risk.compute_distribution(model, LeastSquares(), n=np.arange(6, 20))
    assert_array_equal(result.power, 1)
    ratio = stats.ncf(result.numerator_dof, result.denominator_dof, result.noncentrality)
    expected = result.scale * ratio.std() / (1 + result.noncentrality / result.numerator_dof)
    assert_allclose(result.std(), expected, rtol=1e-8)
