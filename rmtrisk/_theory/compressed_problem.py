"""A regression problem on a compressed spectrum, shared by the asymptotic and the exact risk."""

import math
from weakref import WeakKeyDictionary

import numpy as np

from .._core.types import Array
from .._core.validation import broadcast_scalar
from .eigenbasis import Eigenbasis
from .fixed_point import FixedPoint

type _Options = tuple[bool, int]  # allow_negative and max_exact_size
_CACHE: WeakKeyDictionary[Eigenbasis, dict[_Options, CompressedProblem]] = WeakKeyDictionary()


class CompressedProblem:
    """Weights on the nodes of `equation`, which are in units of `unit`.

    Attributes
    ----------
    test, signal, paired : ndarray
        The weights of Aᵢᵢ, Bᵢᵢ and AᵢᵢBᵢᵢ.
    test_per_value, signal_times_value : ndarray
        The weights of Aᵢᵢ/tᵢ and Bᵢᵢ·tᵢ.
    square_weights : tuple of ndarray
        The rows that ridge sums against p² (`test_per_value`) and against s² (`paired` and
        `signal_times_value`).
    coupling : ndarray or None
        The weights of the matrix AᵢⱼBᵢⱼ, or None if it is diagonal.
    null_coupling : ndarray
        The sum of that matrix over the null space of Σ in one index. Set only with `coupling`.
    null_space_bias : float
        Its sum over the null space in both indices: the part of the bias that is constant in n.
    is_zero_covariance : bool
        Whether Σ = 0.
    """

    @classmethod
    def from_basis(
        cls, basis: Eigenbasis, allow_negative: bool = False, max_exact_size: int = 0
    ) -> CompressedProblem:
        """Return the cached compression of `basis`. The options are those of `FixedPoint`."""
        cache, key = _CACHE.setdefault(basis, {}), (allow_negative, max_exact_size)
        if key not in cache:
            cache[key] = cls(basis, *key)
        return cache[key]

    def __init__(self, basis: Eigenbasis, allow_negative: bool, max_exact_size: int) -> None:
        self.noise_var = basis.noise_var
        order = get_sort_order(basis.values)
        values, counts, test, signal = (
            array[order] if array.ndim else array
            for array in (basis.values, basis.counts, basis.test_diagonal, basis.signal)
        )
        nullity = int(np.searchsorted(values, 0.0, "right")) if values[0] == 0 else 0
        null, nonzero = slice(nullity), slice(nullity, None)
        factors = (_slice_or_broadcast(array, null, nullity) for array in (counts, test, signal))
        self.null_space_bias = float(np.sum(math.prod(factors))) if nullity else 0.0
        self.is_zero_covariance = nullity == values.size
        if self.is_zero_covariance:  # equivalent to λ = ∞ on one direction with zero weight
            values, counts, test, signal = np.ones(1), np.ones(1), np.zeros(()), np.zeros(())
        else:
            test, signal = (array[nonzero] if array.ndim else array for array in (test, signal))
            counts = _slice_or_broadcast(counts, nonzero, values.size - nullity)
            values = values[nonzero]
        is_shifted = self.is_zero_covariance or basis.test is not basis.values
        options = allow_negative, max_exact_size
        self._compress_spectrum(values, counts, test if is_shifted else None, signal, options)

        self.coupling = coupling = basis.compute_coupling()
        if coupling is not None:
            coupling = coupling[order][:, order]
            self.null_space_bias, self.coupling = float(coupling[null, null].sum()), None
            if not self.is_zero_covariance:
                project = self.equation.panels.project_weights
                self.coupling = project(project(coupling[nonzero, nonzero]).T)
                self.null_coupling = project(coupling[null, nonzero].sum(axis=0, keepdims=True)).T

    def _compress_spectrum(
        self, values: Array, counts: Array, test: Array | None, signal: Array, options: _Options
    ) -> None:
        """Set `unit`, `equation` and the diagonal weights. `test` is None if A = Σ."""
        self.unit = compute_unit(values)
        # Only vectors need to be compressed: scalars and powers of t multiply the nodes' weights.
        rows = [counts]
        for vector in (array for array in (test, signal) if array is not None and array.ndim):
            rows += [row * vector for row in rows]
        stacked = np.array(rows) if len(rows) > 1 else counts[None]
        self.equation = FixedPoint(values, stacked, *options, self.unit)
        weights, t = self.equation.weights, self.equation.nodes[:, 0] * self.unit
        a, row_a = (1.0, 1) if test is not None and test.ndim else (t if test is None else test, 0)
        b, row_b = (1.0, row_a + 1) if signal.ndim else (signal, 0)
        self.test, self.signal = weights[row_a] * a, weights[row_b] * b
        self.paired = weights[row_a + row_b] * a * b
        with np.errstate(over="ignore"):
            self.test_per_value = (weights[row_a] * (a / t)).clip(-1e280, 1e280)
        self.signal_times_value = self.signal * t
        s_weights = np.array([self.paired, self.signal_times_value])
        self.square_weights = self.test_per_value[None], s_weights


def compute_unit(values: Array) -> float:
    """Return a power of two that centers ascending `values`, so that 300 decades stay in range."""
    exponent = (math.frexp(values[0])[1] + math.frexp(values[-1])[1]) // 2
    return 2.0 ** max(min(exponent, 1000), -1000)


def get_sort_order(values: Array) -> slice | Array:
    """Return an index that sorts `values`, as a slice if they are monotonic."""
    if (values[1:] <= values[:-1]).all():
        return slice(None, None, -1)
    return slice(None) if (values[1:] >= values[:-1]).all() else np.argsort(values)


def _slice_or_broadcast(array: Array, index: slice, size: int) -> Array:
    return array[index] if array.ndim else broadcast_scalar(array, (size,))
