"""R² as a plotted quantity, against the closed form of least squares and the test error."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose
from scipy import stats

from rmtrisk import Model, plot, risk, simulate
from rmtrisk.cli import main

MODEL = Model(d=25, signal=3, noise_var=1)  # Var y = 4
SIZES = np.array([50, 100, 400])
OLS_R2 = 1 - SIZES / (SIZES - 25) / 4
# The excess risk of one least-squares fit is σ²·d/(n − d + 1) times an F variable.
OLS_R2_BAND = 1 - (1 + 25 / (SIZES - 24) * stats.f.ppf([[0.95], [0.05]], 25, SIZES - 24)) / 4


def test_curve_and_band():
    ax = plot.risk(risk.ols(MODEL, n=SIZES), quantity="r2", interval=0.9)
    assert ax.get_ylabel() == "test R²"
    assert_allclose(ax.lines[0].get_ydata(), OLS_R2)
    x, y = ax.collections[0].get_paths()[0].vertices.T
    assert_allclose(np.transpose([np.unique(y[x == n]) for n in SIZES]), OLS_R2_BAND, rtol=1e-6)
    assert ax.get_ylim()[0] < y.min() < y.max() < ax.get_ylim()[1]


def test_pole_is_clipped():
    ax = plot.risk(risk.ols(MODEL, n=np.arange(5, 200)), quantity="r2")
    bottom, top = ax.get_ylim()
    assert -1 < bottom < 0 < 1 - 199 / 174 / 4 < top < 1


def test_simulation_has_error_bars_in_units_of_r2():
    result = simulate.ols(MODEL, n=SIZES, trials=20, rng=0)
    ax = plot.risk(result, quantity="r2")
    ends = np.array(ax.collections[0].get_segments())[..., 1]
    assert_allclose(ends.T, 1 - (result.test + [[2], [-2]] * result.stderr.test) / 4)


def test_sweep_over_the_r2_of_the_model():
    """The swept parameter has the name of the quantity, and each model has its own Var y."""
    noise = np.array([9.0, 3.0, 1.0])
    results = [risk.ols(Model(25, signal=3, noise_var=v), n=[50, 100]) for v in noise]
    ax = plot.risk(results, x={"r2": 3 / (3 + noise)}, quantity="r2")
    for line, factor in zip(ax.lines, (2, 4 / 3), strict=True):
        assert_allclose(line.get_xdata(), [0.25, 0.5, 0.75])
        assert_allclose(line.get_ydata(), 1 - factor * noise / (3 + noise), atol=1e-15)


def test_optimum_is_the_bayes_penalty():
    lam, n = np.append(0, np.geomspace(1e-3, 10, 201)), np.array([10, 25, 100])
    expected = 25 / n / 3  # γσ²/signal
    ax = plot.risk(risk.ridge(MODEL, lam, n=n[:, None]), quantity="r2", optimum=True)
    assert_allclose([text.xy[0] for text in ax.texts], expected, rtol=0.025)
    ax = plot.heatmap(risk.ridge(MODEL, lam[:, None], n=n), "r2", optimum=True)
    assert_allclose(ax.lines[0].get_ydata(), expected, rtol=0.025)
    mesh = ax.collections[0]
    assert mesh.get_array()[0, 1] < mesh.get_clim()[0] == 0  # the pole
    assert mesh.colorbar.extend == "min"


def test_invalid_request_draws_nothing():
    result = risk.ols(MODEL, n=SIZES)
    with pytest.raises(ValueError, match="cannot share an axis"):
        plot.risk(result, quantity=["r2", "test"])
    constant = risk.ols(Model(25, signal=0, noise_var=0), n=SIZES)
    for undefined in (constant, replace(result, _get_response_var=None)):
        with pytest.raises(ValueError, match="requires Var y > 0"):
            plot.risk(undefined, quantity="r2")
    assert not pyplot.get_fignums()


def test_command_shows_r2(capsys, tmp_path):
    command = "risk --d 25 --signal 3 --n 50,100,400 --lam 0 --show r2 --exact --simulate 20"
    path = tmp_path / "r2.png"
    assert main([*command.split(), "--interval=0.9", "--format=csv", f"--plot={path}"]) == 0
    frame = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(frame.r2, OLS_R2)
    assert_allclose(frame.exact_r2, 1 - (SIZES - 1) / (SIZES - 26) / 4)
    assert_allclose(frame.simulated_r2, 1 - frame.simulated_test / 4)
    assert_allclose(frame.simulated_r2_stderr, frame.simulated_test_stderr / 4)
    assert_allclose([frame.r2_low, frame.r2_high], OLS_R2_BAND, rtol=1e-6)
    assert path.read_bytes().startswith(b"\x89PNG")
    assert main(command.split()) == 0
    assert "limit_r2  exact_r2  simulated_r2" in capsys.readouterr().out
