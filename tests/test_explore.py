"""The interactive views: each control moves, and the read-outs match direct computations."""

import gc
from unittest.mock import patch

import numpy as np
import pytest
from matplotlib.backend_bases import MouseEvent
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.widgets import Slider
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar

from rmtrisk import Model, Spectrum, estimators, explore, risk
from rmtrisk.cli import main
from rmtrisk.gallery.bias_and_variance import sample_design
from rmtrisk.gallery.cross_validation import sample_data

ESTIMATORS = {  # at the middle of the parameter slider, for d = 50
    "ridge": estimators.RidgeRegression(0.01),
    "least squares": estimators.LeastSquares(),
    "optimal ridge": estimators.OptimalRidge(),
    "gradient flow": estimators.GradientFlow(10**1.5),
    "gradient descent": estimators.GradientDescent(
        1000, 1 / (Spectrum.ar1(50, 0.8).values.max() * (1 + 10**0.5) ** 2)
    ),
    "PCR": estimators.PCR(7),
    "random projection": estimators.RandomProjection(14),
    "ensemble of 10": estimators.SubsampleEnsemble(10, 0, 10),
}


@pytest.fixture(autouse=True)
def skip_idle_draws(monkeypatch):
    """Agg would render at once, where a window waits for its event loop."""
    monkeypatch.setattr(FigureCanvasAgg, "draw_idle", lambda self: None)


def click_axes(ax, x_fraction=0.5):
    position = ax.transAxes.transform((x_fraction, 0.5))
    for name in ("button_press_event", "button_release_event"):
        ax.figure.canvas.callbacks.process(name, MouseEvent(name, ax.figure.canvas, *position, 1))


def assert_valid_plot(view):
    assert not np.isnan(list(view.readouts.values())).any()
    bottom, top = view.axes[-1].get_ylim()
    assert 0 <= bottom < top < np.inf
    heights = np.concatenate([line.get_ydata() for line in view.axes[-1].lines])
    assert np.sum((heights >= bottom) & (heights <= top)) > 10


@pytest.mark.parametrize("name", ["risk", "bias-variance", "cross-validation"])
def test_each_slider_end_gives_a_valid_plot(name):
    view = explore.open_view(name)
    for end in ("valmin", "valmax"):
        for slider in (each for each in view.controls.values() if isinstance(each, Slider)):
            slider.set_val(getattr(slider, end))
            assert_valid_plot(view)
        view.figure.canvas.draw()


def test_risk_readouts_match_the_library_for_each_estimator():
    view = explore.open_view("risk")
    for name, value in {"d": 50, "n_per_feature": 1.5, "noise_var": 1, "rho": 0.8}.items():
        view.controls[name].set_val(value)
    choice = view.controls["estimator"]
    assert [label.get_text() for label in choice.labels] == list(ESTIMATORS)
    for index, estimator in enumerate(ESTIMATORS.values()):
        choice.set_active(index)
        expected = risk.compute_risk(Model(cov=Spectrum.ar1(50, 0.8)), estimator, n=75)
        assert_allclose(
            list(view.readouts.values()), [75, expected.test, expected.bias, expected.variance]
        )
        assert view.controls["parameter"].ax.get_visible() == bool(estimator.parameters)


@pytest.mark.parametrize("name", ["gradient descent", "PCR"])
@pytest.mark.parametrize(("d", "rho"), [(10, 0), (300, 0.99)])
def test_risk_view_is_finite_away_from_the_pole_at_the_largest_parameter(name, d, rho):
    view = explore.open_view("risk")
    view.settings |= {"estimator": name, "d": d, "rho": rho, "parameter": 1}
    theory = view.compute_curves().plotted.theory
    assert (theory.test[theory.n != d] < 10).all()


def test_risk_view_builds_one_model_per_update():
    view = explore.open_view("risk")
    with patch("rmtrisk.explore._risk.Model", wraps=Model) as build_model:
        view.controls["rho"].set_val(0.3)
    assert build_model.call_count == 1


def test_risk_view_draws_a_pole_and_simulated_points():
    view = explore.open_view("risk")
    view.settings |= {"d": 20, "n_per_feature": 1}
    view.controls["estimator"].set_active(1)
    assert view.readouts["test"] == np.inf
    assert_valid_plot(view)
    assert not view.axes[1].containers
    click_axes(view.controls["simulate"].ax)
    assert len(view.axes[1].containers) == 3  # error bars for each quantity


@pytest.mark.parametrize(("noise_std", "rho"), [(1, 0.9), (2.5, -0.5)])
def test_bias_variance_readouts_match_the_closed_form(noise_std, rho):
    view = explore.open_view("bias-variance")
    view.controls["noise_std"].set_val(noise_std)
    view.controls["rho"].set_val(rho)
    X = sample_design(30, 2, rho, seed=0)

    def compute_error(alpha):
        hat = np.linalg.solve(X.T @ X + alpha * np.eye(2), X.T)
        return np.sum(((hat @ X - np.eye(2)) @ [1, -0.5]) ** 2) + noise_std**2 * np.sum(hat**2)

    best = minimize_scalar(compute_error, bounds=(0, 100))
    assert_allclose(view.readouts["least-squares error"], compute_error(0), rtol=1e-12)
    assert_allclose(view.readouts["best ridge error"], best.fun, rtol=1e-6)
    assert_allclose(view.readouts["best penalty α"], best.x, rtol=2e-3)


@pytest.mark.parametrize("folds", [2, 7, 30])
def test_cross_validation_readouts_match_refits(folds):
    view = explore.open_view("cross-validation")
    view.controls["folds"].set_val(folds)
    click_axes(view.controls["new_data"].ax)
    (X, y, beta, cov), alphas = sample_data(30, 10, 0.9, seed=1), np.logspace(-3, 3, 61)

    def fit_ridge(alpha, rows):
        return np.linalg.solve(X[rows].T @ X[rows] + alpha * np.eye(10), X[rows].T @ y[rows])

    masks = [np.arange(30) * folds // 30 == k for k in range(folds)]
    errors = [sum(np.mean((X[m] @ fit_ridge(a, ~m) - y[m]) ** 2) for m in masks) for a in alphas]
    chosen = alphas[np.argmin(errors)]
    ridge, ols = (fit_ridge(alpha, slice(None)) - beta for alpha in (chosen, 0))
    expected = [chosen, 1 + ridge @ cov @ ridge, 1 + ols @ cov @ ols, 61 * folds + 1]
    assert_allclose(list(view.readouts.values()), expected)


def test_figure_keeps_its_controls_alive():
    figure = explore.open_view("bias-variance").figure
    gc.collect()
    click_axes(figure.axes[1], 0.001)  # no noise
    assert "least-squares error: 0\n" in figure.texts[0].get_text()


def test_command_without_a_display_says_what_to_do(capsys):
    assert main(["explore", "bias-variance"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "add --plot FILE" in line
