"""Compression of weighted points in [−1, 1] to weights on a few Chebyshev nodes.

Weights with the same first `order` moments give the same sum for every polynomial of degree below
`order`, and so nearly the same sum for a function that is analytic around the interval.
"""

import numpy as np

from .._core.types import Array


class ChebyshevRule:
    """`order` ascending Chebyshev nodes of the first kind. `order` must be a multiple of 4."""

    def __init__(self, order: int) -> None:
        self.order, self.degrees = order, np.arange(order)
        self.nodes = -np.cos(np.pi * (self.degrees + 0.5) / order)
        self._vandermonde = self.nodes ** self.degrees[:, None]

    def compute_moments(self, x: Array, weights: Array) -> Array:
        """Return Σ w·xᵏ for k < `order`, for each entry of the first axis of `weights`.

        The sums are over the last axis of `x`, whose shape is that of `weights[0]`.

        The moments are the inner products of w·(1, x, x², x³) with (1, x⁴, x⁸, …).
        """
        square = x * x
        low = _stack_powers(weights, x, (4, *weights.shape))
        high = _stack_powers(1.0, square * square, (self.order // 4, *x.shape))
        products = low.reshape(-1, *x.shape).swapaxes(0, -2) @ high.swapaxes(0, -2).mT
        # The axes are those of x, the low power, the weights and the high power.
        products = products.reshape(-1, 4, len(weights), len(high))
        table: Array = products.transpose(2, 0, 3, 1).reshape(-1, self.order)
        return table

    def solve_weights(self, moments: Array) -> Array:
        """Return the weights on the nodes that reproduce each row of `moments`."""
        # The matrix is ill-conditioned, but the solve is backward stable, so the moments match.
        return np.linalg.solve(self._vandermonde, moments.T).T


def _stack_powers(factor: float | Array, x: Array, shape: tuple[int, ...]) -> Array:
    """Return an array of `shape` with `factor`·xᵏ at index k of the first axis."""
    terms = np.empty(shape)
    terms[0] = factor
    for power in range(1, len(terms)):
        np.multiply(terms[power - 1], x, out=terms[power])
    return terms
