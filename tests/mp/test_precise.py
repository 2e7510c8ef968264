import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import mpmath
import numpy as np
import pytest

from rmtrisk import ConvergenceError
from rmtrisk.mp import precise
from validation.reference.marchenko_pastur import ReferenceMarchenkoPastur, mp


def count_correct_digits(actual, expected):
    return -mp.log10(abs(mp.convert(actual) / expected - 1) + mp.eps)


@pytest.mark.parametrize("ratio", [1e-8, 0.5, 1, 1 + 1e-9, 3])
def test_agrees_with_the_closed_forms(ratio):
    reference = ReferenceMarchenkoPastur(ratio)
    near_edge, middle = (
        float(reference.lower + fraction * 4 * ratio**0.5) for fraction in (1e-9, 0.7)
    )
    for name, point in (
        ("pdf", near_edge),
        ("cdf", near_edge),
        ("sf", middle),
        ("stieltjes", middle),
        ("stieltjes", -1e-9j),
    ):
        actual = getattr(precise, name)(point, ratio, digits=30)
        assert count_correct_digits(actual, getattr(reference, name)(point)) >= 30


def test_many_digits_and_exact_decimals():
    expected = ReferenceMarchenkoPastur(mp.mpf("0.1")).cdf(mp.mpf(4) / 3)
    assert count_correct_digits(precise.cdf(Fraction(4, 3), "0.1", digits=120), expected) >= 120


def test_expect_accepts_mpmath_functions_and_restores_the_precision():
    initial_precision = mpmath.mp.prec
    assert count_correct_digits(precise.expect(mpmath.log, 0.5), mp.log(2) - 1) >= 50
    assert count_correct_digits(precise.expect(lambda x: x * x + 1, 3), 5) >= 50
    assert mpmath.mp.prec == initial_precision


def test_types_and_special_points():
    assert isinstance(precise.stieltjes(5, 0.5, 15), mpmath.mpf)
    assert isinstance(precise.stieltjes(1, 0.5, 15), mpmath.mpc)
    assert precise.cdf([-1, 0], np.float32(2), 15).tolist() == [0, 0.5]
    assert mpmath.isnan(precise.pdf(np.nan, 1))
    assert precise.stieltjes(0, 2) == mpmath.inf
    expected = ReferenceMarchenkoPastur(2).stieltjes(1j, 2)
    assert count_correct_digits(precise.stieltjes(1j, 2, 20, derivative=2), expected) >= 20


def test_divergence_and_invalid_arguments_raise():
    with pytest.raises(ConvergenceError, match="diverge"):
        precise.expect(lambda x: 1 / x, 1, digits=15)
    with pytest.raises(ValueError, match="ratio"):
        precise.pdf(1, -1)
    with pytest.raises(ValueError, match="digits"):
        precise.pdf(1, 1, digits=0)


@pytest.mark.parametrize("stop", [1.02, 1.002, 1 + 1e-13])
def test_narrow_window_is_detected(stop):
    reference = ReferenceMarchenkoPastur(0.5)
    expected = reference.cdf(stop) - reference.cdf(1)
    assert (
        count_correct_digits(precise.expect(lambda x: int(1 < x < stop), 0.5, 20), expected) >= 20
    )


def test_window_added_to_a_smooth_function():
    reference = ReferenceMarchenkoPastur(0.5)
    expected = mp.log(2) - 1 + reference.cdf(1.000001) - reference.cdf(1)
    actual = precise.expect(lambda x: mpmath.log(x) + int(1 < x < 1.000001), 0.5, 15)
    assert count_correct_digits(actual, expected) >= 15


def test_untraceable_window_raises_or_uses_points():
    with pytest.raises(ConvergenceError, match="jump"):
        precise.expect(lambda x: x + int(1 < float(x) < 1.002), 0.5, 10)

    def is_in_window(x):
        return int(1 < mpmath.sqrt(x) < 1 + mpmath.mpf("1e-9"))

    with pytest.raises(ConvergenceError, match="points="):
        precise.expect(is_in_window, 0.5, 10)
    stop, reference = (1 + mp.mpf("1e-9")) ** 2, ReferenceMarchenkoPastur(0.5)
    actual = precise.expect(is_in_window, 0.5, 10, points=[1, stop])
    assert count_correct_digits(actual, reference.cdf(stop) - reference.cdf(1)) >= 10
    assert precise.expect(lambda x: int(x > 100), 0.5, 10) == 0
    with pytest.raises(ValueError, match="lb must be at most ub"):
        precise.expect(abs, 0.5, lb=2, ub=1)


def test_threads_retain_accuracy_and_restore_the_global_precision():
    initial_precision = mpmath.mp.prec

    def integrate_logarithm(digits):
        precisions = []

        def compute_logarithm(x):
            if len(precisions) < 100:
                time.sleep(1e-4)  # forces a thread switch while the precision is raised
            precisions.append(mpmath.mp.prec)
            return mpmath.log(x)

        return precise.expect(compute_logarithm, "0.5", digits), set(precisions)

    with ThreadPoolExecutor(2) as executor:
        results = list(executor.map(integrate_logarithm, (20, 90)))
    assert mpmath.mp.prec == initial_precision
    for digits, (value, precisions) in zip((20, 90), results, strict=True):
        assert len(precisions) == 1
        assert count_correct_digits(value, mp.log(2) - 1) >= digits


@pytest.mark.parametrize("constant", [mpmath.pi, mpmath.euler, mpmath.fraction(1, 3), mp.e])
def test_lazy_constants_in_every_argument(constant):
    text = mpmath.nstr(constant(dps=80), 80)
    for evaluate in (
        lambda value: precise.cdf(value, 1, 40),
        lambda value: precise.sf([1], [value], 40)[0],
        lambda value: precise.pdf(value, value, 40),
        lambda value: precise.stieltjes(value, 1, 40),
        lambda value: precise.expect(lambda x: 1, 1, 25, lb=value),
        lambda value: precise.expect(lambda x: 1, 1, 25, ub=value),
    ):
        assert count_correct_digits(evaluate(constant), mp.convert(evaluate(text))) >= 25
    assert (
        count_correct_digits(
            precise.cdf(constant, 1, 40), ReferenceMarchenkoPastur(1).cdf(mp.mpf(text))
        )
        >= 40
    )


def test_results_pickle_at_full_precision():
    results = precise.pdf(1, 0.5), precise.stieltjes(1j, 0.5)
    assert pickle.loads(pickle.dumps(results)) == results
    assert results[0] != float(results[0])


@pytest.mark.parametrize("ratio", [1e-20, 0.5, 1, 3, 1e20])
def test_closed_forms_agree_with_quadrature(ratio):
    x = 1 + mp.mpf(ratio) - mp.sqrt(ratio)
    z = x + 3j * mp.sqrt(ratio)
    for actual, expected in (
        (precise.sf(x, ratio, 15), precise.expect(lambda _: 1, ratio, 15, lb=x)),
        (
            precise.stieltjes(z, ratio, 15, derivative=3),
            precise.expect(lambda t: 6 / (mp.convert(t) - z) ** 4, ratio, 15),
        ),
    ):
        assert count_correct_digits(actual, mp.convert(expected)) >= 15


def test_maximum_digits_and_the_trapezoidal_rule():
    actual = precise.cdf(2, 1, 2000), precise.expect(lambda x: 1 / x, "0.5", 200)
    with mpmath.workdps(2020):
        assert abs(actual[0] - 0.5 - 1 / mpmath.pi) < mpmath.mpf(10) ** -2000
        assert abs(actual[1] - 2) < mpmath.mpf(10) ** -200


@pytest.mark.parametrize("ratio", ["0.99", "1.000000000001", "1", "1e-30"])
def test_expect_with_many_digits_needs_few_nodes(ratio):
    nodes = []

    def compute_square(x):
        nodes.append(x)
        return x * x

    with mpmath.workdps(200):
        gamma = mpmath.mpf(ratio)
        x = 1 + gamma - mpmath.sqrt(gamma)
        second_moment = precise.expect(compute_square, ratio, 140)
        assert abs(second_moment - 1 - gamma) < mpmath.mpf(10) ** -140
        assert len(nodes) < 8000
        probability = precise.expect(lambda _: 1, ratio, 140, lb=x)
        assert abs(probability - precise.sf(x, ratio, 140)) < mpmath.mpf(10) ** -140


def test_degree_limit_is_raised_only_for_a_converging_integral(monkeypatch):
    monkeypatch.setattr("rmtrisk.mp._precise_quadrature._MAX_DEGREE", 2)
    actual = precise.expect(lambda _: 1, "0.9", 130, ub=1)
    with mpmath.workdps(200):
        assert abs(actual - precise.cdf(1, "0.9", 130)) < mpmath.mpf(10) ** -130
    with pytest.raises(ConvergenceError, match="diverge"):
        precise.expect(lambda x: 1 / x, 1, 130)
