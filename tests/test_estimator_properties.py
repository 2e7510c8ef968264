"""Properties of the asymptotic risk and its distribution, for every registered estimator."""

from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

from rmtrisk import Model, Spectrum, estimators, risk
from tests.strategies import magnitudes
from validation.accuracy.randomized import disable_error_limit

few_examples = settings(max_examples=settings().max_examples // 4)
units, seeds = magnitudes(-30, 30), st.integers(0, 2**32 - 1)


class Problem(NamedTuple):
    """A diagonal model, with one entry for each group of equal features, and parameter values."""

    cov: np.ndarray
    counts: np.ndarray
    coef: np.ndarray  # the standard deviations, if β is random
    test_cov: np.ndarray | None
    noise_var: float
    is_random: bool
    n: int
    lam: float
    count: int  # of steps, components, features or rows
    fit_count: float
    activation: str
    unit: float = 1.0  # the factor on the covariance

    @property
    def rank(self):
        return int(self.counts[self.cov > 0].sum())

    @property
    def max_eigenvalue(self):
        """An upper bound on the limiting eigenvalues of XᵀX/n, at `unit` = 1."""
        return (self.cov.max() or 1) * (1 + np.sqrt(self.rank / self.n)) ** 2

    def build_model(self, y_scale=1.0, seed=None):
        """Return the model in the given units. With a seed, it is dense and randomly rotated."""
        beta = self.coef * y_scale / np.sqrt(self.unit)
        arguments = {"prior": beta**2} if self.is_random else {"coef": beta}
        arguments["cov"] = self.cov * self.unit
        if self.test_cov is not None:
            arguments["test_cov"] = self.test_cov * self.unit
        if seed is None:
            arguments["cov"] = Spectrum(arguments["cov"], self.counts)
        else:
            rotation = stats.ortho_group.rvs(self.counts.sum(), random_state=seed)
            for name, values in arguments.items():
                product = rotation * values.repeat(self.counts)
                arguments[name] = product.sum(axis=1) if name == "coef" else product @ rotation.T
        return Model(**arguments, noise_var=self.noise_var * y_scale**2)


@st.composite
def generate_problems(draw, decades, max_group_size, max_size):
    def draw_vector(elements):
        return np.array(draw(st.lists(elements, min_size=length, max_size=length)))

    length, values = draw(st.integers(1, 8)), magnitudes(-decades / 2, decades / 2)
    sizes = st.integers(1, 30) | magnitudes(0, np.log10(max_size)).map(round)
    problem = Problem(
        cov=draw_vector(values | st.just(0.0)),
        counts=draw_vector(magnitudes(0, np.log10(max_group_size)).map(round)),
        coef=draw_vector(values.map(np.sqrt)),
        test_cov=draw_vector(values) if draw(st.booleans()) else None,
        noise_var=draw(st.just(0.0) | values),
        is_random=draw(st.booleans()),
        n=draw(sizes),
        lam=draw(magnitudes(-decades - 3, decades) | st.just(0.0)),
        count=draw(sizes),
        fit_count=draw(st.sampled_from([3, 1, 1000, np.inf])),
        activation=draw(st.sampled_from(["relu", "tanh", "erf"])),
    )
    # Poles are at n = rank and at count = rank, which independent draws would seldom give.
    at_rank = draw(st.sampled_from([(), (), (), ("n",), ("count",)]))
    return problem._replace(**dict.fromkeys(at_rank, max(problem.rank, 1)))


# A rotation perturbs each eigenvalue by ε times the largest, so it needs a moderate range.
small_problems = generate_problems(decades=5, max_group_size=2, max_size=30)
problems = small_problems | generate_problems(decades=12, max_group_size=10**4, max_size=10**6)


def build_filter(problem):
    shift = (problem.lam + 1e-3) * problem.unit
    return estimators.SpectralFilter(lambda x: (1 + shift / (x + shift)) / (x + shift))


BUILDERS = {
    estimators.RidgeRegression: lambda p: estimators.RidgeRegression(p.lam * p.unit),
    estimators.LeastSquares: lambda _: estimators.LeastSquares(),
    estimators.PosteriorMean: lambda _: estimators.PosteriorMean(),
    estimators.OptimalRidge: lambda _: estimators.OptimalRidge(),
    estimators.GradientFlow: lambda p: estimators.GradientFlow(p.lam * 1e3 / p.unit),
    estimators.GradientDescent: lambda p: estimators.GradientDescent(
        p.count**2, 1.9 / (1 + p.lam) / p.max_eigenvalue / p.unit
    ),
    estimators.PCR: lambda p: estimators.PCR(min(p.count, p.n, p.rank)),
    estimators.SpectralFilter: build_filter,
    estimators.RandomProjection: lambda p: estimators.RandomProjection(p.count, p.lam * p.unit),
    estimators.RandomFeatures: lambda p: estimators.RandomFeatures(p.count, p.lam, p.activation),
    estimators.SubsampleEnsemble: lambda p: estimators.SubsampleEnsemble(
        min(p.count, p.n), p.lam * p.unit, p.fit_count
    ),
}
RIDGE_CLASSES = [cls for cls in BUILDERS if issubclass(cls, estimators.RidgeEstimator)]
each_estimator = pytest.mark.parametrize("cls", BUILDERS, ids=lambda cls: cls.__name__)
each_ridge_estimator = pytest.mark.parametrize("cls", RIDGE_CLASSES, ids=lambda cls: cls.__name__)


@pytest.fixture(scope="module", autouse=True)
def disable_feature_error_limit():
    """The formula for random features has these properties also where it is inaccurate."""
    with disable_error_limit():
        yield


def adapt_problem(problem, cls):
    """Return `problem` with the random β, or the covariances, that `cls` requires."""
    if cls is estimators.PosteriorMean:
        return problem._replace(is_random=True)
    if cls is estimators.RandomFeatures:
        return problem._replace(counts=problem.counts + 10, test_cov=None)
    return problem


def compute_components(problem, estimator, **model_options):
    """Return the bias, the variance and the training error, which must not be negative or NaN."""
    result = risk.compute_risk(problem.build_model(**model_options), estimator, n=problem.n)
    components = np.array([result.bias, result.variance, result.train])
    assert (components >= 0).all(), f"{estimator} gives {components}"
    if isinstance(estimator, estimators.OptimalRidge):  # only the minimum is well-conditioned
        return np.array([result.excess])
    return components


def assert_same_risk(actual, expected, problem, rtol, description=""):
    """Compare to `rtol`, or to 1e-11 of Var y."""
    response_var = problem.noise_var + problem.counts @ (problem.cov * problem.coef**2)
    assert_allclose(actual, expected, rtol, 1e-11 * response_var, False, description)


def test_every_registered_estimator_has_a_builder():
    assert set(BUILDERS) == set(estimators.REGISTRY.values())


@each_estimator
@few_examples
@given(problems, units, units)
def test_risk_scales_with_the_units_of_x_and_y(cls, problem, x_scale, y_scale):
    problem = adapt_problem(problem, cls)
    scaled = problem._replace(unit=x_scale**2)
    expected = compute_components(problem, BUILDERS[cls](problem))
    actual = compute_components(scaled, BUILDERS[cls](scaled), y_scale=y_scale) / y_scale**2
    assert_same_risk(actual, expected, problem, 1e-8)


@pytest.mark.parametrize(
    "cls",
    [cls for cls in BUILDERS if cls not in (estimators.PosteriorMean, estimators.OptimalRidge)],
    ids=lambda cls: cls.__name__,
)
@few_examples
@given(problems, units, units)
def test_bias_scales_with_the_signal_and_variance_with_the_noise(cls, problem, signal, noise):
    """The two estimators that choose their penalty from the model do not have this property."""
    problem = adapt_problem(problem, cls)
    scaled = problem._replace(coef=problem.coef * signal, noise_var=problem.noise_var * noise**2)
    estimator = BUILDERS[cls](problem)
    actual = compute_components(scaled, estimator)[:2] / [signal**2, noise**2]
    assert_same_risk(actual, compute_components(problem, estimator)[:2], problem, 1e-8)


@each_estimator
@few_examples
@given(small_problems, seeds)
def test_risk_is_invariant_under_rotation(cls, problem, seed):
    problem = adapt_problem(problem, cls)
    estimator = BUILDERS[cls](problem)
    actual = compute_components(problem, estimator, seed=seed)
    assert_same_risk(actual, compute_components(problem, estimator), problem, 1e-7)


@each_estimator
@few_examples
@given(
    generate_problems(decades=30, max_group_size=10**7, max_size=10**7),
    magnitudes(-100, 100) | st.just(0.0),
)
def test_risk_is_not_negative_or_nan_at_extreme_parameters(cls, problem, lam):
    problem = adapt_problem(problem._replace(lam=lam), cls)
    compute_components(problem, BUILDERS[cls](problem))


@few_examples
@given(problems, magnitudes(0, 3))
def test_diverging_descent_is_not_negative_or_nan(problem, factor):
    step_size = 2 * factor / problem.max_eigenvalue
    compute_components(problem, estimators.GradientDescent(problem.count, step_size))


@few_examples
@given(problems)
def test_special_cases_equal_ridge(problem):
    n, lam, count, trace = problem.n, problem.lam, problem.count, problem.counts @ problem.cov
    for estimator, expected_lam in (
        (estimators.LeastSquares(), 0),
        (estimators.GradientFlow(0), np.inf),
        (estimators.GradientFlow(np.inf), 0),
        (estimators.GradientDescent(0, 1), np.inf),
        (estimators.GradientDescent(count, 0), np.inf),
        (estimators.PCR(0), np.inf),
        (estimators.PCR(min(n, problem.rank)), 0),
        (estimators.SpectralFilter(lambda x: 1 / (x + lam)), lam),
        (estimators.RandomProjection(np.inf, lam), lam),
        (estimators.RandomProjection(count, np.inf), np.inf),
        (estimators.RandomFeatures(np.inf, lam, lambda x: x), lam * trace),
        (estimators.SubsampleEnsemble(n, lam, problem.fit_count), lam),
        (estimators.SubsampleEnsemble(min(count, n), np.inf), np.inf),
    ):
        expected = compute_components(problem, estimators.RidgeRegression(expected_lam))
        actual = compute_components(problem, estimator)
        assert_same_risk(actual, expected, problem, 1e-8, repr(estimator))


@few_examples
@given(problems)
def test_isotropic_prior_makes_the_posterior_mean_optimal_ridge(problem):
    problem = problem._replace(coef=np.full(problem.cov.size, problem.coef[0]), is_random=True)
    lam = problem.noise_var / (problem.n * problem.coef[0] ** 2)
    expected = compute_components(problem, estimators.RidgeRegression(lam))
    actual = compute_components(problem, estimators.PosteriorMean())
    assert_same_risk(actual, expected, problem, 1e-8)
    actual = compute_components(problem, estimators.OptimalRidge())
    assert_same_risk(actual, expected[:2].sum(), problem, 1e-8)


@few_examples
@given(problems)
def test_large_finite_parameters_approach_their_limits(problem):
    """Unlike `inf`, a finite value uses the general formula."""
    n, lam, size = problem.n, problem.lam + 1e-3, min(problem.count, problem.n)
    time, steps = problem.count / problem.max_eigenvalue, 10**15
    pairs = [
        (estimators.GradientDescent(steps, time / steps), estimators.GradientFlow(time)),
        (estimators.RandomProjection(1e40, lam), estimators.RidgeRegression(lam)),
        (estimators.SubsampleEnsemble(size, lam, 1e30), estimators.SubsampleEnsemble(size, lam)),
    ]
    if n != problem.rank:  # at the pole, the risk grows without bound
        # The sample eigenvalues are at least this lower edge, for isotropic features.
        edge = (
            problem.cov.min(where=problem.cov > 0, initial=1) * (1 - (problem.rank / n) ** 0.5) ** 2
        )
        pairs.append((estimators.GradientFlow(100 / edge), estimators.LeastSquares()))
    for estimator, limit in pairs:
        actual, expected = (compute_components(problem, each) for each in (estimator, limit))
        assert_same_risk(actual, expected, problem, 1e-8, repr(estimator))


def summarize_distribution(problem, estimator, **model_options):
    """Return the mean, the standard deviation and three quantiles; all NaN if they are refused."""
    model = problem.build_model(**model_options)
    distribution = risk.compute_distribution(model, estimator, n=problem.n, allow_nan=True)
    summary = np.r_[distribution.mean(), distribution.std(), distribution.ppf([0.05, 0.5, 0.95])]
    if np.isnan(summary).all():
        assert problem.n - risk.compute_risk(model, estimator, n=problem.n).df2 < 5
    else:
        assert (summary >= 0).all(), summary
        assert (summary[2:4] <= summary[3:]).all(), summary
    return summary


def assert_same_distribution(actual, expected, problem):
    assert (np.isnan(actual) == np.isnan(expected)).all()
    assert_same_risk(actual[~np.isnan(actual)], expected[~np.isnan(expected)], problem, 1e-5)


@each_ridge_estimator
@few_examples
@given(problems, units, units)
def test_distribution_scales_with_the_units_of_x_and_y(cls, problem, x_scale, y_scale):
    problem = adapt_problem(problem, cls)
    scaled = problem._replace(unit=x_scale**2)
    actual = summarize_distribution(scaled, BUILDERS[cls](scaled), y_scale=y_scale) / y_scale**2
    assert_same_distribution(
        actual, summarize_distribution(problem, BUILDERS[cls](problem)), problem
    )


@each_ridge_estimator
@few_examples
@given(small_problems, seeds)
def test_distribution_is_invariant_under_rotation(cls, problem, seed):
    problem = adapt_problem(problem, cls)
    estimator = BUILDERS[cls](problem)
    actual = summarize_distribution(problem, estimator, seed=seed)
    assert_same_distribution(actual, summarize_distribution(problem, estimator), problem)


@few_examples
@given(problems.filter(lambda problem: problem.rank))
def test_distribution_at_a_vanishing_penalty_is_that_of_least_squares(problem):
    rank, gap = problem.rank, problem.n + 6
    problem = problem._replace(n=rank + gap, test_cov=None)
    estimator = estimators.RidgeRegression(1e-30 * problem.cov[problem.cov > 0].min())
    exact = stats.f(rank, gap + 1)
    expected = np.r_[exact.mean(), exact.std(), exact.ppf([0.05, 0.5, 0.95])]
    expected *= problem.noise_var * rank / (gap + 1)
    assert_same_distribution(summarize_distribution(problem, estimator), expected, problem)
