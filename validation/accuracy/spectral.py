"""Accuracy of the asymptotic risk of early stopping, PCR and a filter given as a function."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rmtrisk import Model, Spectrum, risk
from rmtrisk.estimators import PCR, Estimator, GradientDescent, GradientFlow, SpectralFilter

from ..reference import spectral as reference
from .bound import AccuracyBound, compute_relative_error

_ABSOLUTE_TOLERANCE = 1e-12  # times the larger of σ² and the risk at β̂ = 0


class _Problem(NamedTuple):
    spectrum: Spectrum
    n: int
    test_cov: str  # "same", "diagonal" or "matrix"
    noise_var: float
    time: float
    steps: int
    step_size_times_edge: float  # the iteration diverges above 2
    n_components: int


def _build_problems() -> dict[str, _Problem]:
    rng = np.random.default_rng(0)
    power_law, decades = Spectrum.power_law(30, 1.5), Spectrum(np.logspace(20, -20, 30))
    singular = Spectrum(np.r_[rng.lognormal(0, 1, 20), np.zeros(8)])
    gaps, spikes = (
        Spectrum([1, 1e-20, 1e-40], [10, 100, 10**4]),
        Spectrum([50, 9, 1], [1, 2, 10**5]),
    )
    return {
        "power law, n = d": _Problem(power_law, 30, "same", 0.25, 1e7, 3000, 1.999, 29),
        "steep, no noise": _Problem(Spectrum.power_law(30, 6), 10**7, "same", 0, 1e6, 40, 1, 12),
        "40 decades": _Problem(decades, 20, "diagonal", 0.25, 1, 7, 3, 1),
        "wide gaps": _Problem(gaps, 500, "diagonal", 0.25, 1e21, 10**4, 0.1, 110),
        "spikes": _Problem(spikes, 10**4, "same", 1, 0.03, 101, 2.3, 3),
        "singular, coupled": _Problem(singular, 15, "matrix", 0.25, 5, 1, 1, 8),
        "600 eigenvalues": _Problem(
            Spectrum.power_law(600, 1), 5000, "diagonal", 1, 300, 70, 2, 400
        ),
    }


_PROBLEMS = _build_problems()
_ISOTROPIC_RATIOS = {"Σ = I, n > d": 0.25, "Σ = I, n = d": 1.0, "Σ = I, n < d": 4.0}
_CASES = (*_PROBLEMS, *_ISOTROPIC_RATIOS)

type _Comparison = tuple[Model, float, Estimator, Any]  # with n, and the expected components


@cache
def _build_model(name: str) -> tuple[Model, reference.ContourReference]:
    problem, rng = _PROBLEMS[name], np.random.default_rng(1)
    values, size = problem.spectrum.values, problem.spectrum.values.size
    coef = rng.normal(size=size)
    signal: NDArray[Any]
    test_cov, signal = values, coef**2
    if problem.test_cov == "diagonal":
        test_cov = values * rng.lognormal(0, 1, size) + 1e-3
    elif problem.test_cov == "matrix":
        test_cov, signal = np.cov(rng.normal(size=(size, 2 * size))), np.outer(coef, coef)
    model = Model(cov=problem.spectrum, coef=coef, test_cov=test_cov, noise_var=problem.noise_var)
    return model, reference.ContourReference(
        values, problem.spectrum.counts, test_cov, signal, problem.noise_var, problem.n
    )


@cache
def _compare_flow(name: str) -> _Comparison:
    if name in _PROBLEMS:
        problem, (model, solver) = _PROBLEMS[name], _build_model(name)
        return model, problem.n, GradientFlow(problem.time), solver.compute_flow_risk(problem.time)
    ratio = _ISOTROPIC_RATIOS[name]
    time = 1e6 if ratio == 1 else 3.0
    expected = reference.compute_isotropic_risk(lambda x: reference.mp.exp(-time * x), ratio, 1)
    return Model(100), 100 / ratio, GradientFlow(time), expected


def _compare_filter(name: str) -> _Comparison:
    model, n, flow, expected = _compare_flow(name)
    time = flow.parameters["time"]
    return model, n, SpectralFilter(lambda x: -np.expm1(-time * x) / x), expected


@cache
def _compare_descent(name: str) -> _Comparison:
    if name in _PROBLEMS:
        problem, (model, solver) = _PROBLEMS[name], _build_model(name)
        arguments = problem.steps, float(problem.step_size_times_edge / solver.find_upper_edge())
        return (
            model,
            problem.n,
            GradientDescent(*arguments),
            solver.compute_descent_risk(*arguments),
        )
    ratio = _ISOTROPIC_RATIOS[name]  # a step of 0.5 is stable, marginal and unstable
    expected = reference.compute_isotropic_risk(lambda x: (1 - x / 2) ** 25, ratio, 1)
    return Model(100), 100 / ratio, GradientDescent(25, 0.5), expected


@cache
def _compare_pcr(name: str) -> _Comparison:
    if name in _PROBLEMS:
        problem, (model, solver) = _PROBLEMS[name], _build_model(name)
        count = problem.n_components
        return model, problem.n, PCR(count), solver.compute_pcr_risk(count)
    ratio = _ISOTROPIC_RATIOS[name]
    cutoff = reference.find_isotropic_cutoff(0.1, ratio)
    expected = reference.compute_isotropic_risk(lambda x: 0, ratio, 1, cutoff)
    return Model(100), 100 / ratio, PCR(10), expected


def _compute_errors(
    compare: Callable[[str], _Comparison], tolerance: float, name: str
) -> NDArray[Any]:
    model, n, estimator, expected = compare(name)
    result, null = risk.compute_risk(model, estimator, n=n), risk.ridge(model, np.inf, n=n)
    scale = np.maximum([null.excess, null.excess, null.train], model.noise_var)
    actual = np.array([result.bias, result.variance, result.train])
    return compute_relative_error(actual, expected, scale * (_ABSOLUTE_TOLERANCE / tolerance))


ACCURACY_BOUNDS = tuple(
    AccuracyBound(quantity, tolerance, partial(_compute_errors, compare, tolerance), _CASES)
    for quantity, compare, tolerance in (
        ("gradient flow risk", _compare_flow, 1e-8),
        ("gradient descent risk", _compare_descent, 1e-8),
        ("spectral filter risk", _compare_filter, 1e-8),
        ("PCR risk", _compare_pcr, 1e-6),
    )
)
