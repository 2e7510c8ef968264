"""The powers of 1, …, d, at a fraction of the cost of one `pow` each.

In a run of consecutive integers around c, (c + j)ᵃ = cᵃ·Σ binom(a, m)·(j/c)ᵐ, and all runs together
are one matrix product. cᵃ is in extended precision, so the error is below 0.7 ulp, or 1.2 ulp on a
platform where `longdouble` is a double.
"""

import numpy as np

from .._core.types import Array

_RUN_LENGTH = 256
_MAX_TERM_RATIO, _TERM_COUNT = 1 / 32, 12  # the truncation error is 32⁻¹² = 1e-18
_MAX_EXPONENT = 16  # in magnitude; no term then overflows or underflows for d up to 1e8
_MIN_RUN_COUNT = 32  # for fewer runs, `pow` is faster
_ELEMENTARY_EXPONENTS = -1, 0, 0.5, 1, 2  # NumPy computes these without `pow`


def compute_integer_powers(d: int, exponent: float) -> Array:
    """Return k^`exponent` for k = 1, …, `d`."""
    min_center = _RUN_LENGTH / 2 * max(abs(exponent), 1) / _MAX_TERM_RATIO
    run_count = (d - int(min_center)) // _RUN_LENGTH if abs(exponent) <= _MAX_EXPONENT else 0
    if run_count < _MIN_RUN_COUNT or exponent in _ELEMENTARY_EXPONENTS:
        powers = np.arange(1.0, d + 1)
        powers **= exponent
        return powers
    powers, start = np.empty(d), d - run_count * _RUN_LENGTH
    np.power(np.arange(1.0, start + 1), exponent, out=powers[:start])
    offsets, degrees = np.arange(-_RUN_LENGTH / 2, _RUN_LENGTH / 2), np.arange(_TERM_COUNT - 1)
    centers = np.arange(start + 1, d + 1, _RUN_LENGTH) - offsets[0]
    extended = centers.astype(np.longdouble) ** exponent
    leading = extended.astype(float)[:, None]
    factors = leading * np.vander(1 / centers, _TERM_COUNT, increasing=True)
    factors[:, 0] = extended - leading[:, 0]  # `leading` is added last, for a single rounding
    binomials = np.cumprod([1, *((exponent - degrees) / (degrees + 1))])
    runs = powers[start:].reshape(run_count, _RUN_LENGTH)
    np.matmul(factors, (binomials * np.vander(offsets, _TERM_COUNT, increasing=True)).T, out=runs)
    runs += leading
    return powers
