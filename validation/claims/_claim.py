"""The `Claim` type and the checks that several claims use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rmtrisk import check
from rmtrisk.check import Verdict

Rng = np.random.Generator
_IDENTITY_TOLERANCE = 1e-6  # bounds the error of a numerical optimization or limit
_EXAMPLE_COUNT = 20


class ClaimResult(NamedTuple):
    statement: str
    expected_status: str
    verdict: Verdict


ClaimResults = Iterator[ClaimResult]


@dataclass(frozen=True)
class Claim:
    """`evaluate(rng, trial_multiplier)` tests the original statement, then any corrections."""

    number: int
    evaluate: Callable[[Rng, int], ClaimResults]

    def compute_results(self, quick: bool) -> list[ClaimResult]:
        return list(self.evaluate(np.random.default_rng(self.number), 1 if quick else 10))


def define_claim(number: int) -> Callable[[Callable[[Rng, int], ClaimResults]], Claim]:
    return lambda evaluate: Claim(number, evaluate)


def check_identity(compute_sides: Callable[[Rng], tuple[Any, Any]], rng: Rng) -> Verdict:
    """Test that the two values from `compute_sides(rng)` are equal on random examples."""

    def compute_relative_difference(rng: Rng) -> Any:
        left, right = map(np.ravel, compute_sides(rng))
        return np.linalg.norm(left - right) / (np.linalg.norm(left) + np.linalg.norm(right))

    verdict = check.mean(
        0, compute_relative_difference, atol=_IDENTITY_TOLERANCE, trials=_EXAMPLE_COUNT, rng=rng
    )
    reason = f"On {_EXAMPLE_COUNT} random examples the two sides differ by {verdict.estimate:.2g}."
    return replace(verdict, reason=reason)


def check_positive_mean(values: ArrayLike) -> Verdict:
    """Test that the mean of `values` is positive, as membership of [0, 2·max|values|]."""
    verdict = check.samples(np.abs(np.asarray(values)).max(), values, rtol=1)
    reason = f"The difference is {verdict.estimate:.3g} ± {verdict.stderr:.2g}."
    return replace(verdict, reason=reason)


def negate_verdict(verdict: Verdict) -> Verdict:
    """Swap the statuses "holds" and "fails"; "inconclusive" is unchanged."""
    if verdict.status == "inconclusive":
        return verdict
    return replace(verdict, status="fails" if verdict else "holds")
