import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rmtrisk import Model, Spectrum, risk
from rmtrisk.mp import DeformedMarchenkoPastur, MarchenkoPastur
from tests.strategies import magnitudes, sample_wishart

THREE_EIGENVALUES = Spectrum([1, 3, 10], [1, 2, 2])
spectra = st.lists(magnitudes(-6, 6), min_size=1, max_size=8)


@pytest.mark.parametrize("scale", [1e-90, 1e-3, 1000, 1e90])
def test_intervals_scale_with_covariance(scale):
    distribution = DeformedMarchenkoPastur(0.1, THREE_EIGENVALUES)
    scaled = DeformedMarchenkoPastur(
        0.1, Spectrum(THREE_EIGENVALUES.values * scale, THREE_EIGENVALUES.counts)
    )
    assert distribution.intervals.shape == (3, 2)
    assert_allclose(scaled.intervals, distribution.intervals * scale, rtol=1e-14)
    assert_array_equal(scaled.cdf(scaled.intervals), [[0, 0.2], [0.2, 0.6], [0.6, 1]])
    assert_array_equal(distribution.ppf([0.2, 0.6]), distribution.intervals[:2, 1])
    assert_array_equal(distribution.isf([0.8, 0.4]), distribution.intervals[:2, 1])


@pytest.mark.parametrize("ratio", [1e-6, 0.3, 1, 1.001, 50])
def test_scalar_covariance_matches_classical_distribution(ratio):
    distribution, classical = DeformedMarchenkoPastur(ratio, 3), MarchenkoPastur(ratio, 3)
    lower, upper = classical.edges
    z = np.r_[lower + (upper - lower) * np.array([-0.1, 0.01 + 1e-6j, 0.6, 0.5 - 1j, 1.01]), 1e9j]
    for order in (0, 1, 2, 6, 20):
        assert_allclose(distribution.stieltjes(z, order), classical.stieltjes(z, order), rtol=1e-9)
    k = [-300, -7, -2, -1, 0, 1, 2, 9, 200]
    assert_allclose(distribution.moment(k), classical.moment(k), rtol=1e-11)
    q = [1e-200, 1e-30, 1e-9, 0.4, 0.999]
    assert_allclose(
        [distribution.ppf(q), distribution.isf(q)], [classical.ppf(q), classical.isf(q)], rtol=1e-10
    )


def test_evaluation_at_support_edges():
    distribution = DeformedMarchenkoPastur(0.1, THREE_EIGENVALUES)
    ends = distribution.intervals
    assert not distribution.pdf(ends).any()
    assert distribution.stieltjes(ends).dtype == float
    assert_allclose(
        distribution.stieltjes(ends), distribution.stieltjes(ends * (1 + 1e-14j)), rtol=1e-5
    )
    assert_array_equal(distribution.stieltjes(ends, 2), [[np.inf, -np.inf]] * 3)
    assert_allclose(distribution.stieltjes(0), distribution.moment(-1), rtol=1e-14)
    hard_edge = DeformedMarchenkoPastur(1, [1, 4])
    assert_allclose(hard_edge.pdf(1e-300) * np.pi, 1e150 * np.sqrt(5 / 8), rtol=1e-12)


@pytest.mark.parametrize("distance", [1e-2, 1e-5, 1e-8])
def test_gap_closes_at_critical_ratio(distance):
    critical_ratio = 18 / (1 + np.cbrt(16)) ** 3
    before, after = (
        DeformedMarchenkoPastur(critical_ratio * (1 + s * distance), [1, 4]) for s in (-1, 1)
    )
    assert (len(before.intervals), len(after.intervals)) == (2, 1)
    x = after.median() * (1 + np.linspace(-1, 1, 201) ** 9 * 1e-3)
    assert (after.pdf(x) > 0).all()
    assert_allclose(before.cdf(x), after.cdf(x), atol=distance)


@pytest.mark.parametrize("ratio", [0.003, 0.1, 3])
def test_gaps_match_grid_search(ratio):
    t = np.sort(Spectrum.power_law(200, 1.5).values)
    between = np.linspace(t[:-1], t[1:], 301)[1:-1, :, None]
    gaps = (ratio * np.mean((t / (t - between)) ** 2, axis=-1)).min(axis=0) < 1
    distribution = DeformedMarchenkoPastur(ratio, t)
    assert_allclose(
        distribution.cdf(distribution.intervals[1:, 0]),
        (np.flatnonzero(gaps) + 1) / 200,
        rtol=1e-15,
    )


def test_lower_edge_bounds_negative_penalty():
    edge = DeformedMarchenkoPastur(0.5, THREE_EIGENVALUES).edges[0]
    excess = risk.ridge(
        Model(cov=THREE_EIGENVALUES), -edge * np.array([1 - 1e-9, 1 + 1e-9]), ratio=0.5
    ).excess
    assert_array_equal(np.isinf(excess), [False, True])


def test_interpolation_matches_direct_evaluation(rng):
    distribution = DeformedMarchenkoPastur(1.3, Spectrum.power_law(400, 1))
    q = np.append([np.nan, 0, 1], rng.random(60_000))
    x = np.append(
        [np.nan, -np.inf, np.inf, -1], distribution.ppf(q[3:]) * rng.uniform(0.9, 1.1, 60_000)
    )
    for name, points in (("pdf", x), ("cdf", x), ("sf", x), ("ppf", q), ("isf", q)):
        method = getattr(distribution, name)
        expected = method(points[:500])
        for size in (2000, points.size):
            assert_allclose(method(points[:size])[:500], expected, rtol=1e-10)
    z = x[4:1000] * (1 + 1j * 10 ** rng.uniform(-9, 1, 996))
    assert_allclose(distribution.stieltjes(z, 1)[:5], distribution.stieltjes(z[:5], 1), rtol=1e-10)


def test_expected_logarithm_matches_log_determinant():
    distribution = DeformedMarchenkoPastur(1, THREE_EIGENVALUES)
    assert_allclose(distribution.expect(math.log), np.log([1, 3, 3, 10, 10]).mean() - 1, rtol=1e-10)


def test_covariance_input_formats_agree(rng):
    matrix = sample_wishart(rng, 6, 4)
    values = np.append(np.linalg.eigvalsh(matrix)[2:], [0, 0])
    expected = DeformedMarchenkoPastur(0.2, values)
    assert expected.atom == pytest.approx(1 / 3, rel=1e-15, abs=0)
    for cov in (matrix, pd.DataFrame(matrix), np.diag(values), [*values, *values]):
        assert_allclose(DeformedMarchenkoPastur(0.2, cov).intervals, expected.intervals, rtol=1e-12)


@given(magnitudes(-4, 4), spectra, st.floats(0.001, 0.999))
def test_mass_mean_and_quantiles(ratio, values, fraction):
    distribution = DeformedMarchenkoPastur(ratio, values)
    assert_allclose(distribution.expect(lambda x: [1, x]), [1, np.mean(values)], rtol=1e-9)
    assert_allclose(
        distribution.sf(distribution.isf(fraction * distribution.sf(0))),
        fraction * distribution.sf(0),
        rtol=1e-8,
    )


@given(magnitudes(-4, 4), spectra, magnitudes(-8, 8), magnitudes(-12, 0.49))
def test_stieltjes_solves_equation_in_upper_half_plane(ratio, values, size, angle):
    z, t = size * np.exp(1j * angle), np.array(values)
    m = DeformedMarchenkoPastur(ratio, values).stieltjes(z)
    factor = 1 - ratio - ratio * z * m
    terms = 1 / (t * factor - z)
    roundoff = np.mean(np.abs(t * terms**2)) * (1 + ratio) + np.abs(terms).mean()
    assert abs(terms.mean() - m) <= 1e-10 * roundoff
    assert m.imag > 0


@pytest.mark.parametrize(
    ("ratio", "cov", "message"),
    [
        (0, [1, 2], "ratio must be positive"),
        ([1, 2], [1, 2], "ratio must be a single number"),
        (1, [1, -2], "cov must be at least 0, got -2"),
        (1, [1, np.nan], "cov must be finite"),
        (1, [0, 0], "cov must have an eigenvalue above 0"),
        (1, [1, 1e-200], "each eigenvalue of cov must be 0 or from"),
        (1, np.ones((5, 2)), "np.cov"),
        (1e-12, Spectrum.spiked(10**12, [5]), "ratio must be at least 1e-08"),
    ],
)
def test_invalid_argument_raises_value_error(ratio, cov, message):
    with pytest.raises(ValueError, match=message):
        DeformedMarchenkoPastur(ratio, cov)
