"""Removal of the intercept and of the sample weights w, which leaves ordinary ridge regression.

Each row is centered by the weighted mean and multiplied by √w. The result is orthogonal to the
unit vector q ∝ √w, which represents the intercept.
"""

from typing import Any, NamedTuple

import numpy as np

from .._core.blocks import iterate_blocks
from .._core.types import Array
from .._numerics.orthogonal import MATMUL_BLOCK_WIDTH


class Centering(NamedTuple):
    intercept: bool
    scales: Array  # √w of the selected rows
    rows: Array | None  # their indices; None selects all rows
    is_weighted: bool

    @classmethod
    def from_weights(
        cls, n: int, intercept: bool, weights: Array | None = None, rows: Array | None = None
    ) -> Centering:
        if weights is None:
            return cls(intercept, np.ones(n if rows is None else rows.size), rows, False)
        return cls(intercept, np.sqrt(weights if rows is None else weights[rows]), rows, True)

    @property
    def dimension(self) -> int:
        """The dimension of the space of centered columns."""
        return self.scales.size - self.intercept

    @property
    def constant(self) -> Array:
        """q, or zeros without an intercept."""
        constant: Array = self.scales * (self.intercept / np.linalg.norm(self.scales))
        return constant

    def center_columns(self, X: Array, order: Any = "C") -> tuple[Array, Array]:
        """Return a centered and scaled copy of the selected rows of X, and the column means."""
        n, d, rows, weights = self.scales.size, X.shape[1], self.rows, self.scales**2
        # Subtracting one row first makes a constant column exactly 0, and removes large offsets.
        first = weights.argmax()
        origin: Array = X[first if rows is None else rows[first]] if self.intercept else np.zeros(d)
        centered, shift = np.empty((n, d), order=order), np.zeros(d)
        for block in iterate_blocks(n, min(d, MATMUL_BLOCK_WIDTH)):
            selected: Array = X[block if rows is None else rows[block]]
            shifted = np.subtract(selected, origin, out=centered[block])
            if self.intercept:
                shift += weights[block] @ shifted
        if self.intercept:
            shift /= weights.sum()
            centered -= shift
        if self.is_weighted:
            centered *= self.scales[:, None]
        return centered, origin + shift

    def scale_means(self, means: Array) -> Array:
        """Return the root mean square that the column `means` contribute to the scaled rows."""
        scaled: Array = means * np.sqrt(np.mean(self.scales**2))
        return scaled

    def project_to_contrasts(self, centered: Array) -> Array:
        """Reflect q onto the first row, in place, and drop that row to remove a zero eigenvalue."""
        if not self.intercept:
            return centered
        reflector, contrasts = self._reflector, centered[1:]
        for block in iterate_blocks(len(contrasts), centered.shape[1]):
            contrasts[block] -= (reflector[block] if self.is_weighted else reflector[0]) * centered[
                0
            ]
        return contrasts

    def restore_from_contrasts(self, contrasts: Array) -> Array:
        if not self.intercept:
            return contrasts
        restored, reflector = np.empty((len(contrasts) + 1, contrasts.shape[1])), self._reflector
        restored[0] = -self.constant[1:] @ contrasts
        for block in iterate_blocks(*contrasts.shape):
            np.add(contrasts[block], reflector[block] * restored[0], out=restored[1:][block])
        return restored

    @property
    def _reflector(self) -> Array:
        constant = self.constant
        reflector: Array = constant[1:, None] / (1 + constant[0])
        return reflector
