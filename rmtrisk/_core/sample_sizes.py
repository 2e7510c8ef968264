"""The sample sizes of a call, given as `n=` or as `ratio=`."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .types import Array
from .validation import (
    MAX_COUNT,
    MAX_RATIO,
    MIN_RATIO,
    check_aspect_ratio,
    check_broadcast_shape,
    check_integer_array,
    check_range,
)


class SampleSizes(NamedTuple):
    values: Array
    given: str  # "n" or "ratio"
    d: int | None

    @classmethod
    def from_arguments(
        cls, d: int | None, n: ArrayLike | None, ratio: ArrayLike | None = None
    ) -> SampleSizes:
        if (n is None) == (ratio is None):
            raise ValueError("give exactly one of n= (the number of rows) and ratio= (d/n)")
        if n is None:
            return cls(check_aspect_ratio(ratio), "ratio", d)
        d = require_dimension(d, ", or give ratio=")
        low, high = d / MAX_RATIO, d / MIN_RATIO
        return cls(check_range(n, "n", low, high, f"positive and at most {high:g}"), "n", d)

    @classmethod
    def from_integers(cls, d: int | None, n: ArrayLike, max_n: int = MAX_COUNT) -> SampleSizes:
        """Validate integer sample sizes, for the engines that work at finite n."""
        if d is None:
            raise ValueError("a finite sample needs the number of features; use Model(d=...)")
        return cls(check_integer_array(n, "n", high=max_n), "n", d)

    @property
    def n(self) -> Array:
        """The sample sizes. A model without d counts as having one feature, so n is fractional."""
        return self.values if self.given == "n" else (self.d or 1) / self.values

    @property
    def ratio(self) -> Array:
        return self.values if self.given == "ratio" else (self.d or 1) / self.values

    def check_shape(self, parameters: Mapping[str, Array]) -> tuple[int, ...]:
        """Return the shape that these sizes and an estimator's `parameters` broadcast to."""
        return check_broadcast_shape(**parameters, **{self.given: self.values})

    def subtract_rank(self, rank: float) -> Array:
        """Return n − rank, without cancellation even where n = d/ratio has been rounded."""
        if self.given == "n" or not rank:
            return self.n - rank
        return ((self.d or 1) / rank - self.values) * rank / self.values

    def replace_values(self, values: Array) -> SampleSizes:
        return SampleSizes(values, self.given, self.d)


def require_dimension(d: int | None, hint: str = "") -> int:
    if d is None:
        raise ValueError(f"a number of rows needs a model with d; use Model(d=...){hint}")
    return d


def check_penalty(value: ArrayLike | None, name: str = "lam") -> Array:
    return check_range(value, name, -np.inf, np.inf, "a number")
