"""A regression problem in the coordinates that make Σ diagonal. Every engine starts from it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.storage import State
from .._core.types import EPS, Array
from .._core.validation import require_size
from .._numerics.covariance import compute_eigendecomposition, compute_eigenvalues, is_diagonal
from ..spectrum import Spectrum


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    """Σ = diag(`values`), each repeated `counts` times, with A and B = E ββᵀ in that basis.

    Where an entry is the same for every value, it is a scalar. With a matrix, every count is 1.
    """

    values: Array
    counts: Array
    test: Array  # A: its diagonal, or the matrix. It is `values` itself where A = Σ.
    signal: Array  # the diagonal of B
    noise_var: float
    factor: Array | None = None  # F with B = FFᵀ, where B is not diagonal; a fixed β is one column
    eigenvectors: Array | None = None  # as columns, where they are needed and not I

    def to_state(self) -> State:
        """Return the fields under which a pickled `Model` stores its eigenbasis."""
        return {
            "values": self.values,
            "counts": self.counts,
            "test_cov": None if self.test is self.values else self.test,
            "signal_variance": self.signal,
            "factor": self.factor,
            "eigenvectors": self.eigenvectors,
        }

    @classmethod
    def from_state(cls, state: State, noise_var: float) -> Eigenbasis:
        """Invert `to_state`."""
        values, counts, signal = state["values"], state["counts"], state["signal_variance"]
        test = values if state["test_cov"] is None else state["test_cov"]
        return cls(values, counts, test, signal, noise_var, state["factor"], state["eigenvectors"])

    @property
    def test_diagonal(self) -> Array:
        return np.maximum(self.test.diagonal(), 0) if self.test.ndim == 2 else self.test

    @property
    def rank(self) -> float:
        is_positive = self.values > 0
        if self.counts.ndim:
            return float(self.counts @ is_positive)
        return float(self.counts * np.count_nonzero(is_positive))

    def expand_multiplicities(self) -> Eigenbasis:
        """Return the same problem with every count 1."""
        if (self.counts == 1).all():
            return self
        counts = np.broadcast_to(self.counts, self.values.shape).astype(np.int64)
        require_size(int(counts.sum()), "a row of X")
        return replace(
            self.select_coordinates(np.repeat(np.arange(counts.size), counts)), counts=np.ones(())
        )

    def select_coordinates(self, index: Array) -> Eigenbasis:
        """Return the problem restricted to the coordinates `index`."""
        values, counts, test, signal = (
            part[index] if part.ndim else part
            for part in (self.values, self.counts, self.test, self.signal)
        )
        test = test[:, index] if test.ndim == 2 else test
        factor = None if self.factor is None else self.factor[index]
        eigenvectors = None if self.eigenvectors is None else self.eigenvectors[:, index]
        return Eigenbasis(values, counts, test, signal, self.noise_var, factor, eigenvectors)

    def compute_coupling(self) -> Array | None:
        """Return the matrix AᵢⱼBᵢⱼ, or None if it is diagonal."""
        if self.test.ndim < 2 or self.factor is None:
            return None
        product: Array = self.test * (self.factor @ self.factor.T)
        return product

    def compute_signal_variance(self) -> float:
        """Return tr(AB), the variance of xᵀβ on test samples."""
        if self.test.ndim == 2 and self.factor is not None:
            return max(float(np.vdot(self.factor, self.test @ self.factor)), 0.0)
        terms = self.counts * self.test_diagonal * self.signal
        return float(np.broadcast_to(terms, self.values.shape).sum())

    def whiten_prior(self) -> Eigenbasis:
        """Return the problem in coordinates where B = I, so that the posterior mean is ridge."""
        eigenvectors = self.eigenvectors
        if self.factor is None:
            values, root = self.values * self.signal, np.sqrt(self.signal)
            test = self.test * (np.outer(root, root) if self.test.ndim == 2 else self.signal)
        else:
            left, singular_values, right = np.linalg.svd(
                np.sqrt(self.values)[:, None] * self.factor
            )
            rank = min(np.count_nonzero(self.values), np.count_nonzero(self.factor.any(axis=0)))
            singular_values[rank:] = 0
            values = np.where(
                singular_values > singular_values.size * EPS * singular_values[0],
                singular_values**2,
                0.0,
            )
            test = _change_basis(self.test, self.factor @ right.T)
            eigenvectors = left if eigenvectors is None else eigenvectors @ left
        test = values if self.test is self.values else test
        return replace(
            self,
            values=values,
            test=test,
            signal=np.ones(()),
            factor=None,
            eigenvectors=eigenvectors,
        )


def find_grouping_spectrum(cov: object, test_cov: object) -> Spectrum | None:
    """Return the `Spectrum`, if any, whose values index the entries of vector arguments."""
    candidate = test_cov if isinstance(cov, float) else cov
    return candidate if isinstance(candidate, Spectrum) else None


def diagonalize_model(model: Mapping[str, Any], with_eigenvectors: bool) -> Eigenbasis:
    """Rotate the fields of a `Model` to the eigenbasis of Σ."""
    counts, cov, test, coef, prior = _align_arguments(model)
    if prior is None and coef is None:
        prior = np.asarray(model["signal"]) / (model["d"] or 1)
    if test is not None and np.array_equal(test, cov):
        test = None
    if test is not None and test.ndim == 2:
        compute_eigenvalues(test, "test_cov")  # rejects an indefinite matrix
        test = test.astype(float)

    factor = None if coef is None else coef[:, None]
    if prior is not None and prior.ndim == 2:
        prior_values, prior_vectors = compute_eigendecomposition(prior, "prior")
        factor = prior_vectors * np.sqrt(prior_values)

    eigenvectors = None
    non_scalars = [part for part in (test, coef, prior) if part is not None and part.ndim]
    if cov.ndim < 2:
        values = cov if cov.ndim else np.full(len(non_scalars[0]) if non_scalars else 1, cov)
    elif non_scalars or with_eigenvectors:
        values, eigenvectors = compute_eigendecomposition(cov, "cov")
        test = _change_basis(test, eigenvectors) if test is not None and test.ndim else test
        if factor is not None:
            factor = eigenvectors.T @ factor
        elif prior.ndim:
            factor = eigenvectors.T * np.sqrt(prior)
    else:
        values = compute_eigenvalues(cov, "cov")

    if counts is None:
        counts = np.asarray((model["d"] or 1) / values.size)
    signal = prior if factor is None else np.einsum("ij,ij->i", factor, factor)
    test = values if test is None else test
    return Eigenbasis(values, counts, test, signal, model["noise_var"], factor, eigenvectors)


def _align_arguments(model: Mapping[str, Any]) -> list[Any]:
    """Return counts, Σ, A, β and B as arrays of one length, with diagonal matrices as vectors."""
    parts: list[Any] = [model["cov"], model["test_cov"], model["coef"], model["prior"]]
    spectrum = find_grouping_spectrum(model["cov"], model["test_cov"])
    is_grouped = spectrum is not None and all(
        part is spectrum or np.array_equal(part.counts, spectrum.counts)
        if isinstance(part, Spectrum)
        else np.ndim(part) < 2
        for part in parts
    )

    def align_argument(part: Any) -> Array | None:
        if isinstance(part, Spectrum):
            return part.values if is_grouped else _repeat_values(part.values, part)
        if np.ndim(part) == 1 and spectrum is not None and not is_grouped:
            return _repeat_values(part, spectrum)
        if np.ndim(part) == 2 and is_diagonal(part):
            return np.array(part.diagonal(), float)
        return None if part is None else np.asarray(part)

    has_repeats = is_grouped and spectrum is not None and spectrum.d > spectrum.values.size
    counts = spectrum.counts.astype(float) if spectrum is not None and has_repeats else None
    return [counts, *map(align_argument, parts)]


def _repeat_values(values: Array, spectrum: Spectrum) -> Array:
    require_size(spectrum.d, "the expansion of a Spectrum whose counts differ from another's")
    return np.repeat(values, spectrum.counts)


def apply_matrix(matrix: Array, vectors: Array) -> Array:
    """Return `matrix` (a scalar, a diagonal or a dense matrix) times the columns `vectors`."""
    return matrix @ vectors if matrix.ndim == 2 else matrix.reshape(-1, 1) * vectors


def _change_basis(matrix: Array, basis: Array) -> Array:
    """Return basisᵀ·matrix·basis."""
    product: Array = basis.T @ apply_matrix(matrix, basis)
    return product
