import tracemalloc

import joblib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from rmtrisk import ConvergenceError, Model, Spectrum, exact, risk, simulate
from rmtrisk.estimators import (
    PCR,
    GradientDescent,
    GradientFlow,
    LeastSquares,
    PosteriorMean,
    RidgeRegression,
    SubsampleEnsemble,
)
from rmtrisk.simulate import _krylov, _sample_filter, sample_risks
from tests.strategies import MODEL_CASES, assert_same_mean, models, penalties, sizes
from validation.reference.refits import sample_refits

POWER_LAW = Model(cov=Spectrum.power_law(400, 1), signal=40, noise_var=0.25)
each_method = pytest.mark.parametrize("method", ["krylov", "dense"])


@each_method
@pytest.mark.parametrize("name", MODEL_CASES)
def test_mean_matches_exact_risk(name, method):
    model = MODEL_CASES[name]
    cases = [(RidgeRegression([0.1, 0]), 3), (RidgeRegression([0.1, 0, np.inf]), 20)]
    for estimator, n in cases + [(PosteriorMean(), 6)] * (model.coef is None):
        fits = sample_risks(model, estimator, n=n, trials=150, method=method, rng=0)
        expected = exact.compute_risk(model, estimator, n=n)
        for quantity in ("excess", "test", "train"):
            assert_same_mean(getattr(fits, quantity), getattr(expected, quantity))


@pytest.mark.parametrize(
    ("name", "design", "method"),
    [
        ("groups", "gaussian", "krylov"),
        ("coupled", "gaussian", "krylov"),
        ("shifted", "gaussian", "dense"),
        ("ar1", "rademacher", "dense"),
        ("coupled, singular", "student", "dense"),
    ],
)
def test_distribution_matches_refits(name, design, method, rng):
    model, estimator = MODEL_CASES[name], GradientDescent(4, 0.2)
    fits = sample_risks(model, estimator, n=10, trials=500, design=design, method=method, rng=0)
    excess, train = sample_refits(model, estimator, 10, 2000, rng, design)
    assert stats.ks_2samp(fits.excess, excess).pvalue > 1e-4
    assert stats.ks_2samp(fits.train, train).pvalue > 1e-4


def test_ensemble_of_all_rows_has_the_distribution_of_ridge(rng):
    model = MODEL_CASES["coupled"]
    fits = sample_risks(model, SubsampleEnsemble(10, 0.1, 1), n=10, trials=300, rng=0)
    excess, train = sample_refits(model, RidgeRegression(0.1), 10, 2000, rng)
    assert stats.ks_2samp(fits.excess, excess).pvalue > 1e-4
    assert stats.ks_2samp(fits.train, train).pvalue > 1e-4


@pytest.mark.parametrize("shape", [(30, 8), (5, 8)])
def test_dense_fit_is_exact_without_noise(shape, rng):
    """With a fixed X and β and no noise, a trial is deterministic."""
    entries, coef, scales = rng.normal(size=shape), rng.normal(size=8), np.logspace(0, -7, 8)
    entries[-1] = entries[0]
    for cov in (np.ones(8), scales**2):
        model, lam = Model(cov=cov, coef=coef, noise_var=0), [1e-9, 0.1, np.inf]
        fits = sample_risks(model, RidgeRegression(lam), n=shape[0], design=lambda *_: entries)
        expected = exact.given_design(entries * np.sqrt(cov), model, lam)
        assert_allclose([fits.excess[0], fits.train[0]], [expected.excess, expected.train], 1e-5)


@pytest.mark.parametrize(
    ("model", "estimator", "n"),
    [
        (POWER_LAW, RidgeRegression([1e-3, 1]), 400),
        (POWER_LAW, RidgeRegression([0, -1e-4]), 100),
        (POWER_LAW, LeastSquares(), 10**12),
        (POWER_LAW, GradientFlow([0, 3, 1000]), 400),
        (POWER_LAW, GradientDescent([[3], [300]], [0.5, 1.9, 2.5]), 400),
        (Model(cov=np.arange(1.0, 301) ** -4, test_cov=1), RidgeRegression(1e-7), 300),
        (Model(cov=np.r_[1e12, np.linspace(1, 2, 299)]), RidgeRegression(0.1), 300),
    ],
)
def test_stopping_rule_matches_complete_iteration(model, estimator, n, monkeypatch):
    options = {"n": n, "trials": 2, "method": "krylov", "rng": 0}
    actual = sample_risks(model, estimator, **options)
    monkeypatch.setattr(_krylov, "_RTOL", 1e-12)
    expected = sample_risks(model, estimator, **options)
    assert_allclose(actual.excess, expected.excess, rtol=1e-5)
    assert_allclose(
        actual.train, expected.train, rtol=1e-5, atol=1e-11 * expected.train.max() + 1e-9
    )


def test_basis_grows_without_changing_the_draw(monkeypatch):
    model = Model(cov=Spectrum([3, 1, 0.1], [2, 30, 10**6]))
    options = {"n": 1000, "trials": 2, "method": "krylov", "rng": 0}
    expected, plan_iteration = (
        sample_risks(model, LeastSquares(), **options),
        _krylov.plan_iteration,
    )
    monkeypatch.setattr(
        "rmtrisk.simulate._sample_api.plan_iteration",
        lambda *args: plan_iteration(*args)._replace(step_count=1, entry_count=1),
    )
    assert_allclose(sample_risks(model, LeastSquares(), **options).excess, expected.excess, 1e-12)
    monkeypatch.setattr(_krylov, "_MAX_BASIS_ENTRIES", 10)
    with pytest.raises(ConvergenceError, match="did not converge in 1 steps"):
        sample_risks(model, LeastSquares(), **options)


@settings(max_examples=25)
@given(models(), penalties, sizes)
def test_errors_are_non_negative_and_scale_with_the_response(model, lam, n):
    scaled = Model(cov=model.cov, coef=4 * model.coef, noise_var=16 * model.noise_var)
    for method in ("dense", "krylov")[: 1 + (lam > 1e-6)]:
        fits, scaled_fits = (
            sample_risks(each, RidgeRegression(lam), n=n, trials=2, method=method, rng=0)
            for each in (model, scaled)
        )
        assert np.isfinite(fits.excess).all()
        assert min(fits.excess.min(), fits.train.min()) >= 0
        assert_allclose(scaled_fits.excess, 16 * fits.excess, rtol=1e-6, atol=1e-20)


@pytest.mark.parametrize(
    "model", [Model(cov=Spectrum.power_law(10**5, 1.5), signal=10**5), Model(10**12)]
)
def test_large_problem_is_near_the_limit_in_bounded_memory(model):
    estimator = RidgeRegression(0.01)
    tracemalloc.start()
    fits = sample_risks(model, estimator, n=model.d, trials=1, rng=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2e8
    assert fits.train == pytest.approx(risk.compute_risk(model, estimator, n=model.d).train, 0.05)


def test_auto_selects_the_method_at_each_sample_size():
    fits = sample_risks(POWER_LAW, LeastSquares(), n=[5, 400, 4000], trials=1)
    assert fits.method.tolist() == ["dense", "dense", "krylov"]
    assert sample_risks(POWER_LAW, GradientFlow(10), n=400, trials=1).method == "krylov"
    assert sample_risks(POWER_LAW, PCR(3), n=400, trials=1).method == "dense"


@each_method
def test_seed_determines_each_trial(method, capsys, monkeypatch):
    def sample_excess(n=(20, 60), trials=90, rng=7, **options):
        model, estimator = Model(cov=Spectrum.ar1(40, 0.5)), RidgeRegression([[0.1], [1]])
        options |= {"n": n, "trials": trials, "rng": rng, "method": method}
        return sample_risks(model, estimator, **options).excess

    expected = sample_excess()
    assert len(set(expected.flat)) == expected.size
    with joblib.parallel_config(backend="threading"):
        assert_array_equal(sample_excess(n_jobs=2, progress=True), expected)
    assert "180/180" in capsys.readouterr().err
    assert_array_equal(sample_excess(n_jobs=2), expected)
    assert_array_equal(sample_excess([60], 5), expected[:5, :, 1:])
    assert not np.isin(sample_excess(trials=5, rng=8), expected).any()
    monkeypatch.setattr(_sample_filter, "_BLOCK_ELEMENTS", 1)
    assert_allclose(sample_excess(trials=5), expected[:5], rtol=1e-12)


def test_dense_method_gives_estimators_the_same_data():
    first, second = (
        sample_risks(POWER_LAW, estimator, n=30, trials=5, method="dense", rng=0).excess
        for estimator in (LeastSquares(), PCR(30))
    )
    assert_allclose(first, second, rtol=1e-10)


def test_result_summaries():
    fits = sample_risks(Model(5), GradientDescent([[1], [10**4]], 3), n=[9, 20], trials=100, rng=0)
    low, high = fits.interval([0.5, 0.9], "train")
    assert_allclose(((fits.train > low[1]) & (fits.train <= high[1])).mean(axis=0)[0], 0.9, 0.02)
    assert np.isinf([fits.excess[:, 1].min(), fits.interval()[0][1].min()]).all()
    frame = pd.DataFrame(fits.to_dict()).set_index(["trial", "steps", "n"])
    assert frame.loc[(7, 1, 20), "test"] == fits.test[7, 0, 1]
    assert "100 fits of gradient-descent" in repr(fits)
    assert "nan" not in repr(fits)
    assert sample_risks(Model(3), LeastSquares(), n=[]).excess.shape == (200, 0)
    for confidence in (0, 1, np.nan):
        with pytest.raises(ValueError, match="confidence must be between 0 and 1"):
            fits.interval(confidence)


def test_conditional_samples_refer_to_sample_risks():
    result = simulate.ridge(Model(5), 0.1, n=9, trials=3)
    assert all("simulate.sample_risks" in repr(each) for each in (result, result.samples))
    assert "sample_risks" not in repr(result.stderr)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 2.5}, "n must be an integer"),
        ({"trials": 10**9}, "the limit is 20,000,000"),
        ({"method": "lanczos"}, "method must be one of"),
        ({"design": "cauchy"}, "design must be one of"),
        ({"method": "krylov", "design": "student"}, "needs design='gaussian'"),
        ({"method": "krylov", "estimator": PCR(1)}, "needs design='gaussian' and a ridge"),
        ({"method": "krylov", "n": 5}, "condition number inf; the limit is 1e\\+14"),
        ({"estimator": PCR(6)}, "n_components must be at most"),
        ({"n": 10**8, "design": "student"}, "500,000,000 entries; the limit is"),
        ({"model": Model(10**5), "n": [9, 10**5]}, "100,000 steps.* the limit is 50,000,000"),
        ({"model": Model(10**5), "n": 10**5, "estimator": PCR(1)}, "the limit is 100,000,000"),
        ({"model": Model()}, "number of features"),
    ],
)
def test_invalid_argument_raises_value_error(options, message):
    with pytest.raises(ValueError, match=message):
        sample_risks(**{"model": Model(5), "estimator": LeastSquares(), "n": 9} | options)


@pytest.mark.parametrize("design", ["gaussian", "rademacher"])
@pytest.mark.parametrize("lam", [0, 0.3])
@pytest.mark.parametrize("n", [5, 11, 40])
def test_single_penalty_matches_the_penalty_path(design, lam, n):
    model = Model(cov=np.arange(12.0), coef=np.linspace(-1, 2, 12), test_cov=np.linspace(2, 1, 12))
    options = {"n": n, "trials": 5, "design": design, "method": "dense", "rng": 0}
    single = simulate.sample_risks(model, RidgeRegression(lam), **options)
    path = simulate.sample_risks(model, RidgeRegression([lam, 1]), **options)
    assert_allclose(single.excess, path.excess[:, 0], rtol=1e-7)
    assert_allclose(single.train, path.train[:, 0], rtol=1e-7, atol=1e-12)
