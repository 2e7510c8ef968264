"""The search of `tune` on columns that are nearly dependent."""

import numpy as np
import pytest
from scipy import sparse

from rmtrisk import fit


def make_rounded_total(rng, n=100):
    """Return standardized parts and their float32 total, and the direction of its round-off."""
    parts = rng.lognormal(size=(n, 2)).astype(np.float32)
    X = np.c_[parts, parts.sum(axis=1)].astype(float)
    roundoff = X @ [1, 1, -1]
    return X / X.std(axis=0), roundoff / roundoff.std()


@pytest.mark.parametrize(
    ("by", "convert"),
    [("loo", np.asarray), ("aicc", np.asarray), (5, np.asarray), ("gcv", sparse.csr_array)],
)
def test_chance_gain_from_roundoff_is_not_fitted(rng, by, convert):
    unguarded = []
    for _ in range(40):
        X, _ = make_rounded_total(rng)
        y = X[:, 0] + rng.normal(size=len(X))
        tuned = fit.tune(convert(X), y, by=by, rng=0)
        assert np.abs(tuned.fit.coef).max() < 10
        assert tuned.error == tuned.errors[tuned.alphas == tuned.alpha]
        unguarded.append(np.abs(fit.ridge(X, y, tuned.alphas[tuned.errors.argmin()]).coef).max())
    assert max(unguarded) > 1e4


def test_signal_in_a_near_dependency_is_fitted(rng):
    X, roundoff = make_rounded_total(rng)
    y = roundoff + rng.normal(size=len(X))
    tuned = fit.tune(X, y)
    assert tuned.error == tuned.errors.min() < 0.7 * y.var()


def test_column_in_small_units_needs_no_margin(rng):
    for _ in range(10):
        Z = rng.normal(size=(100, 3))
        tuned = fit.tune(Z[:, :2] * [1, 1e-7], Z @ [1, 0.2, 1])
        assert tuned.error == tuned.errors.min()


def test_common_factor_is_not_a_dependency(rng):
    for _ in range(10):
        Z = rng.normal(size=(60, 7))
        tuned = fit.tune(Z[:, 1:] + 1e4 * Z[:, :1], 0.4 * Z[:, 1] + rng.normal(size=60))
        assert tuned.error == tuned.errors.min()
