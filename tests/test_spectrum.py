import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import toeplitz

from rmtrisk import Spectrum


def expand_values(spectrum):
    return np.repeat(spectrum.values, spectrum.counts)


@pytest.mark.parametrize("exponent", [-16, -3, -0.4, 1e-3, 1, 1.5, 7, 16, 20])
def test_long_power_law_is_accurate_to_the_last_place(exponent, rng):
    d = 100_003
    values = Spectrum.power_law(d, exponent).values
    assert values.size == d
    assert not values.flags.writeable
    assert (np.diff(values) < 0).all()
    by_index = values if exponent > 0 else values[::-1]
    with mpmath.workdps(40):
        for k in [1, d, *rng.integers(1, d, 200).tolist()]:
            error = abs(mpmath.mpf(k) ** -exponent - by_index[k - 1])
            assert error <= 1.2 * np.spacing(by_index[k - 1])


@pytest.mark.parametrize("d", [1, 2, 7, 60])
@pytest.mark.parametrize("rho", [-0.9, 0, 0.3, 0.999, 1])
def test_ar1_matches_its_matrix(d, rho):
    expected = np.linalg.eigvalsh(toeplitz(rho ** np.arange(d)))[::-1]
    assert_allclose(expand_values(Spectrum.ar1(d, rho)), expected, rtol=1e-12, atol=1e-15 * d)


def test_ar1_is_accurate_for_rho_near_one():
    rho = 1 - 1e-12
    with mpmath.workdps(50):
        matrix = mpmath.matrix(
            [[mpmath.mpf(rho) ** abs(i - j) for i in range(6)] for j in range(6)]
        )
        expected = [float(value) for value in mpmath.eigsy(matrix, eigvals_only=True)]
    assert_allclose(Spectrum.ar1(6, rho).values[::-1], expected, rtol=1e-13)


def test_large_ar1_has_the_known_trace_and_determinant():
    values = Spectrum.ar1(10**5, 0.8).values
    assert_allclose([values.mean(), np.log(values).sum()], [1, 99_999 * np.log(0.36)], rtol=1e-12)


@pytest.mark.parametrize(("d", "rho"), [(1, 0.5), (5, 0.5), (5, -0.1), (50, -1 / 49), (5, 1)])
def test_equicorrelated_matches_its_matrix(d, rho):
    expected = np.linalg.eigvalsh(rho + (1 - rho) * np.eye(d))[::-1]
    assert_allclose(
        expand_values(Spectrum.equicorrelated(d, rho)), expected, rtol=1e-13, atol=1e-14
    )


def test_order_and_counts():
    assert expand_values(Spectrum([1, 3], [2, 1])).tolist() == [1, 1, 3]
    assert expand_values(Spectrum.spiked(4, [0.5, 3])).tolist() == [3, 1, 1, 0.5]
    assert Spectrum.power_law(3, -1).values.tolist() == [3, 2, 1]
    assert Spectrum.spiked(10**12, 5).d == 10**12
    assert Spectrum([2, -1e-17]).values.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Spectrum([1, -0.1]), "values must be at least 0, got -0.1 at index 1"),
        (lambda: Spectrum([]), "non-empty vector"),
        (lambda: Spectrum(np.eye(2)), "non-empty vector"),
        (lambda: Spectrum([1, 2], [0.5, 0.5]), "counts must be an integer"),
        (lambda: Spectrum([1, 2], [1]), "one entry per value"),
        (lambda: Spectrum.ar1(5, 1.5), "rho must be between -1 and 1"),
        (lambda: Spectrum.equicorrelated(5, -0.5), "rho must be between -0.25 and 1"),
        (lambda: Spectrum.power_law(10**12, 1), "d must be an integer from 1 to 100,000,000"),
        (lambda: Spectrum.spiked(1, [2, 3]), "at most d = 1"),
    ],
)
def test_invalid_value_raises_value_error(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("d", [1, 2, 7])
@pytest.mark.parametrize("rho", [-0.1, 0, 0.7, 1])
def test_matrix_is_a_writable_toeplitz_matrix(d, rho):
    lags = np.arange(d)
    for build, exponents in ((Spectrum.ar1, lags), (Spectrum.equicorrelated, lags.clip(max=1))):
        matrix = build(d, rho).matrix()
        assert_allclose(matrix, toeplitz(rho**exponents), rtol=1e-15)
        assert matrix.flags.writeable
        assert matrix.flags.c_contiguous
