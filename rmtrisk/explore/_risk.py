"""The `risk` view."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from .. import estimators, risk
from .._core.result import Risk
from ..estimators import Estimator, RidgeEstimator
from ..gallery import spectrum_and_risk
from ..model import Model
from ..spectrum import Spectrum
from ._view import View

_MIN_SIZE_RATIO, _MAX_SIZE_RATIO = 0.1, 3  # n/d at the ends of the axis
_TRIAL_COUNT = 20


class _Choice(NamedTuple):
    build_estimator: Callable[[float, Spectrum], Estimator]  # from a slider position in [0, 1]
    point_count: int = 300
    is_min_size: bool = False  # whether n must be at least the parameter


class _Curves(NamedTuple):
    plotted: spectrum_and_risk.Curves
    estimator: Estimator
    selected: Risk  # at the n of the density


def _build_descent(position: float, cov: Spectrum) -> Estimator:
    """Return gradient descent with a step size that is stable at every n of the view."""
    max_eigenvalue = cov.values.max() * (1 + _MIN_SIZE_RATIO**-0.5) ** 2
    return estimators.GradientDescent(round(10 ** (6 * position)), 1 / max_eigenvalue)


_CHOICES = {
    "ridge": _Choice(lambda u, _: estimators.RidgeRegression(10 ** (6 * u - 5))),
    "least squares": _Choice(lambda *_: estimators.LeastSquares()),
    "optimal ridge": _Choice(lambda *_: estimators.OptimalRidge()),
    # Each n needs its own contour integral, so these point counts keep an update within a redraw.
    "gradient flow": _Choice(lambda u, _: estimators.GradientFlow(10 ** (5 * u - 1)), 25),
    "gradient descent": _Choice(_build_descent, 9),
    "PCR": _Choice(lambda u, cov: estimators.PCR(round(cov.d**u)), 9, is_min_size=True),
    "random projection": _Choice(
        lambda u, cov: estimators.RandomProjection(round((4 * cov.d) ** u))
    ),
    "ensemble of 10": _Choice(
        lambda u, cov: estimators.SubsampleEnsemble(round((2 * cov.d) ** u), 0, 10),
        is_min_size=True,
    ),
}


class RiskView(View):
    grid_options: ClassVar = {"ncols": 2, "width_ratios": (2, 3), "wspace": 0.2}

    def add_controls(self) -> None:
        self.add_slider("d", "features d", (10, 300), 100, 10)
        size_ratios = _MIN_SIZE_RATIO, _MAX_SIZE_RATIO
        self.add_slider("n_per_feature", "n/d for the density", size_ratios, 2.0, 0.1)
        self.add_slider("noise_var", "noise σ²", (0, 2), 0.25, 0.05)
        self.add_slider("rho", "correlation ρ", (0, 0.99), 0.5, 0.01)
        self.add_slider("parameter", "", (0, 1), 0.5, None)
        self.add_choice("estimator", list(_CHOICES))
        self.add_button(
            "simulate",
            "add simulated points",
            lambda: self.show_curves(self.compute_curves(_TRIAL_COUNT)),
        )

    def compute_curves(self, trials: int = 0) -> _Curves:
        settings, d = self.settings, int(self.settings["d"])
        cov, choice = Spectrum.ar1(d, settings["rho"]), _CHOICES[settings["estimator"]]
        model = Model(cov=cov, noise_var=settings["noise_var"])
        estimator = choice.build_estimator(settings["parameter"], cov)
        min_size = int(next(iter(estimator.parameters.values()))) if choice.is_min_size else 1
        sizes = np.linspace(max(min_size, 1 + d // 10), _MAX_SIZE_RATIO * d, choice.point_count)
        sizes = np.union1d(sizes.round(), [max(d, min_size)])  # with the pole of least squares
        n = max(round(d * settings["n_per_feature"]), min_size)
        plotted = spectrum_and_risk.compute_curves(model, estimator, n, sizes, trials)
        return _Curves(plotted, estimator, risk.compute_risk(model, estimator, n=n))

    def draw_curves(self, curves: _Curves) -> dict[str, float]:
        has_band = isinstance(curves.estimator, RidgeEstimator)
        spectrum_and_risk.draw_curves(self.axes[0], self.axes[1], curves.plotted, has_band)
        self._remove_theory_markers()
        self._label_parameter_slider(curves.estimator)
        errors = {k: float(getattr(curves.selected, k)) for k in ("test", "bias", "variance")}
        return {"n": curves.plotted.n} | errors

    def _remove_theory_markers(self) -> None:
        """A line of few points has markers, which would look like the simulated points."""
        ax = self.axes[1]
        legend = ax.get_legend()
        for line in [*ax.lines, *(legend.get_lines() if legend else [])]:
            if line.get_linestyle() != "None":
                line.set_marker("")

    def _label_parameter_slider(self, estimator: Estimator) -> None:
        """Show the estimator's first parameter on the slider, or hide the slider."""
        slider = self.controls["parameter"]
        slider.ax.set_visible(bool(estimator.parameters))
        for name, value in list(estimator.parameters.items())[:1]:
            slider.label.set_text(estimator.parameter_specs[name].description)
            slider.valtext.set_text(f"{value:.3g}")
