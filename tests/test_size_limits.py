"""An oversized array is rejected before it is copied."""

import tracemalloc

import numpy as np
import pytest

from rmtrisk import Model, covariance, exact, fit

CASES = {
    "ridge, entries": (lambda X: fit.ridge(X, X[:, 0], 1), (10**6 + 1, 1000)),
    "ridge, shorter side": (lambda X: fit.ridge(X, X[:, 0], 1), (20_001, 20_001)),
    "shrink_covariance": (covariance.shrink_covariance, (1000, 10_001)),
    "estimate_rank": (covariance.estimate_rank, (20_001, 20_001)),
    "given_design": (lambda X: exact.given_design(X, Model(), 1), (10**5 + 1, 1000)),
    "Model": (lambda X: Model(cov=X), (10_001, 10_001)),
}


@pytest.mark.parametrize(("function", "shape"), CASES.values(), ids=CASES)
def test_oversized_input_is_not_copied(function, shape):
    X = np.broadcast_to(np.float32(1), shape)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=r"the limit is|10,000 columns"):
            function(X)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < X.size * X.itemsize
