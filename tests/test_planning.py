"""R², and the bands of plots and of the command."""

import json
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from rmtrisk import Model, Spectrum, exact, plot, risk, simulate
from rmtrisk.cli import main
from rmtrisk.estimators import RidgeRegression


@pytest.mark.parametrize("cov", [2, Spectrum.power_law(6, 2), 3 * Spectrum.ar1(6, 0.5).matrix()])
def test_from_r2_explains_that_fraction(cov):
    model = Model.from_r2(0.3, 6, cov=cov)
    assert_allclose(risk.ridge(model, np.inf, n=9).test, 1)
    assert_allclose(risk.optimal(model, n=1e12).r2, 0.3)
    rebuilt = Model(6, cov=cov, signal=model.signal, noise_var=0.7)
    assert_allclose(risk.ridge(model, 0.1, n=9).test, risk.ridge(rebuilt, 0.1, n=9).test)


@pytest.mark.parametrize(
    ("r2", "cov"), [(-0.1, 1), (1.1, 1), (np.nan, 1), ([0.1, 0.2], 1), (0.5, 0)]
)
def test_invalid_r2_raises(r2, cov):
    with pytest.raises(ValueError, match="r2 must be"):
        Model.from_r2(r2, cov=cov)


def test_every_engine_reports_r2():
    model = Model(cov=[4, 1], coef=[1, 2], test_cov=[[2, 1], [1, 2]])  # Var y = 15
    simulated = simulate.ridge(model, 0.1, n=9, trials=20, rng=0)
    results = [risk.ridge(model, 0.1, n=9), exact.ridge(model, 0.1, n=9), simulated.samples]
    for result in [*results, simulated, exact.given_design(np.eye(2), model, 0.1)]:
        assert_allclose(pickle.loads(pickle.dumps(result)).r2, 1 - result.test / 15)
    assert_allclose(simulated.stderr.r2, simulated.samples.r2.std(ddof=1) / np.sqrt(20))


@pytest.mark.parametrize("count", [2, 12])
def test_bands_follow_their_curves(count):
    model, lam, n = Model(20), np.geomspace(0.1, 1, count)[:, None], [30, 50, 90]
    ax = Figure().subplots()
    plot.risk(risk.ridge(model, lam, n=n), quantity=["bias", "test"], interval=0.8, x="n", ax=ax)
    low, high = risk.compute_distribution(model, RidgeRegression(lam), n=n).interval(0.8)
    heights = [band.get_paths()[0].vertices[:, 1] for band in ax.collections[:count]]
    assert_allclose([y.min() for y in heights], 1 + low.min(axis=1))
    assert_allclose([y.max() for y in heights], 1 + high.max(axis=1))
    assert "80% of fits" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_band_has_a_gap_and_is_shared_by_engines():
    ax, n = Figure().subplots(), np.arange(20, 200, 4)
    results = [engine.ridge(Model(60), 1e-6, n=n) for engine in (risk, exact)]
    band, _legend_entry = plot.risk(*results, interval=0.9, ax=ax).collections
    assert len(band.get_paths()) == 2


def test_bands_of_sweeps_baselines_and_single_points():
    sweep = [risk.ridge(Model(d), 0.1, n=50) for d in (10, 20, 30)]
    path = risk.ridge(Model(10), [0.1, 1], n=50), risk.ols(Model(10), n=50)
    for results, count in [([sweep], 1), (path, 2), (sweep[:1], 1)]:
        ax = plot.risk(*results, interval=0.9, ax=Figure().subplots())
        assert len(ax.collections) == count + 1
    with pytest.raises(ValueError, match="interval requires a result"):
        plot.risk(risk.ols(Model(), ratio=[0.1, 0.5]), interval=0.9)


def test_command_lists_intervals_and_r2(capsys):
    options = "--d 20 --r2 0.2 --n 19,41 --lam 0 --interval 0.9 --format json"
    assert main(["risk", *options.split()]) == 0
    undefined, record = json.loads(capsys.readouterr().out)
    assert undefined["test_low"] is undefined["test_high"] is None
    expected = risk.compute_distribution(Model.from_r2(0.2, 20), RidgeRegression(0), n=41)
    assert_allclose([record["test_low"], record["test_high"]], 0.8 + np.array(expected.interval()))
    assert record["r2"] == pytest.approx(1 - record["test"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--d 5 --r2 2", "--r2 must be between 0 and 1"),
        ("--r2 0.5 --noise-var 1", "omit --noise-var"),
        ("--d 5 --interval 90", "--interval must be strictly between 0 and 1"),
        ("--interval 0.9", "add --d"),
        ("--d 5 --interval 0.9 --show bias", "test, excess or r2"),
        ("--d 5 --interval 0.9 --estimator gradient-flow --time 1", "does not support"),
    ],
)
def test_command_rejects_invalid_options(options, message, capsys):
    assert main(["risk", "--ratio", "0.1", *options.split()]) == 2
    assert message in capsys.readouterr().err
