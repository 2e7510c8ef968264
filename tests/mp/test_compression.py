import numpy as np
import pytest
from numpy.testing import assert_allclose

from rmtrisk._theory.panels import Panels
from rmtrisk._theory.treecode import Tree


@pytest.mark.parametrize("row_count", [1, 3])
def test_panels_match_direct_summation(rng, row_count):
    values, weights = np.sort(10 ** rng.uniform(-6, 6, 20_000)), rng.random((row_count, 20_000))
    kappa, panels = np.geomspace(1e-8, 1e8, 33), Panels(values)
    actual = panels.project_weights(weights) @ (1 / (panels.nodes[:, None] + kappa))
    assert panels.nodes.size < 250
    assert_allclose(actual, weights @ (1 / (values[:, None] + kappa)), rtol=1e-12)


_DENSE_SPECTRA = {
    "power law": lambda rng: np.arange(100_000.0, 0, -1) ** -1.5,
    "lognormal": lambda rng: np.sort(rng.lognormal(0, 1, 100_000)),
    "ties": lambda rng: np.sort(rng.integers(1000, 5000, 50_000)).astype(float),
    "cluster": lambda rng: np.sort(1 + 1e-9 * rng.random(20_000)),
    "clusters with a gap": lambda rng: np.sort(rng.choice([1, 3], 20_000) + rng.random(20_000)),
}


@pytest.mark.parametrize("name", _DENSE_SPECTRA)
@pytest.mark.parametrize("allow_negative", [False, True])
@pytest.mark.parametrize("unit", [1.0, 2.0**900, 2.0**-900])
def test_binned_panels_match_direct_summation(rng, name, allow_negative, unit):
    values = _DENSE_SPECTRA[name](rng)
    origin = values[0] if allow_negative else 0.0
    weights = np.array([np.ones(values.size), rng.lognormal(0, 5, values.size)])
    kappa = np.geomspace(1e-3 * values[0], 1e3 * values[-1], 15) - origin
    panels = Panels(values * unit, origin * unit, unit=unit)
    actual = panels.project_weights(weights) @ (panels.nodes[:, None] + kappa) ** -2
    assert_allclose(actual, weights @ (values[:, None] + kappa) ** -2, rtol=1e-11)


@pytest.mark.parametrize("log_width", [1e-9, 1, 30])
def test_treecode_matches_direct_summation(rng, log_width):
    values, weights = np.exp(np.linspace(0, log_width, 5000)), rng.random(5000)
    u = rng.choice(values, 200) * (1 + 1j * 10 ** rng.uniform(-4, 0, 200))
    tree = Tree(values, [weights, weights[::-1]])
    (actual,) = tree.compute_sums(lambda nodes, u: (nodes.weights @ (1 / (nodes.t - u)),), u)
    assert_allclose(actual, weights @ (1 / (values[:, None] - u)), rtol=1e-11)
    t, rows = tree.select_nodes(u[:5])
    expected = weights[::-1] @ (1 / (values[:, None] - u[:5]))
    assert_allclose(rows[1] @ (1 / (t - u[:5])), expected, rtol=1e-11)
