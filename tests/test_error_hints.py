"""An error message lists every accepted kind of value, and suggests only arguments that exist."""

import numpy as np
import pytest

from rmtrisk import Model, estimators, exact, fit, risk, simulate

X, y = np.eye(4), np.arange(4)
LEAST_SQUARES = estimators.LeastSquares()


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: exact.ols(Model(2), n=10**12 + 1), "got 1000000000001$"),
        (lambda: Model.from_r2(1 + 1e-15, 5), r"got 1\.000000000000001$"),
        (lambda: fit.tune(X, y, by="10"), "'aicc', or an int .* got '10'"),
        (lambda: fit.tune(X, y, by="10", groups=y), "'aicc', or an int .* got '10'"),
        (lambda: simulate.ols(Model(2), n=9, design="normal"), "or a function .* got 'normal'"),
        (lambda: simulate.sample_risks(Model(2), LEAST_SQUARES, n=9, design="t"), "or a function"),
        (lambda: estimators.RandomFeatures(5, activation="gelu"), "or a function, got 'gelu'"),
        (lambda: risk.ols(Model(), n=9), "or give ratio=$"),
        (lambda: risk.samples_needed(Model(), 0.1), r"use Model\(d=\.\.\.\)$"),
        (lambda: exact.samples_needed(Model(), 0.1), r"use Model\(d=\.\.\.\)$"),
    ],
)
def test_error_message_names_valid_alternatives(call, expected):
    with pytest.raises(ValueError, match=expected):
        call()
