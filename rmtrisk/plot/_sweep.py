"""Results for a sequence of models, as one result with a further axis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.result import QUANTITIES, Risk
from .._core.types import Array
from .._core.validation import check_finite


def stack_results(results: Sequence[Risk], x: str | Mapping[str, ArrayLike] | None) -> Risk:
    """Stack `results` along a new first axis, with the swept quantity as their first parameter."""
    kinds = {(r.estimator, r.engine, r.given, np.shape(r.test), *r.parameters) for r in results}
    if len(kinds) != 1:
        raise ValueError(
            "the results of a sweep must have one estimator, engine and shape, got "
            f"{sorted(kind[:4] for kind in kinds)}; pass unrelated results as separate arguments"
        )
    name, values = _get_swept_values(results, x)
    stacked = _stack_fields(results)
    column = np.broadcast_to(values, np.shape(stacked.test)[::-1]).T
    return replace(stacked, parameters={name: column, **stacked.parameters})


def _stack_fields(results: Sequence[Risk]) -> Risk:
    first = results[0]
    columns = {
        k: [getattr(r, k) for r in results] for k in ("n", "ratio", "heavy_tailed", *QUANTITIES)
    }
    fields: dict[str, Any] = {k: np.stack(v) for k, v in columns.items() if v[0] is not None}
    fields["parameters"] = {
        k: np.stack([r.parameters[k] for r in results]) for k in first.parameters
    }
    if first.stderr is not None:
        fields["stderr"] = _stack_fields([result.stderr for result in results])
    getters = [result._get_response_var for result in results]

    def stack_response_variances() -> Array:
        variances = [np.nan if getter is None else getter() for getter in getters]
        return np.array(variances).reshape(-1, *[1] * np.ndim(first.test))

    return replace(first, **fields, _get_response_var=stack_response_variances, _problem=None)


def _get_swept_values(
    results: Sequence[Risk], x: str | Mapping[str, ArrayLike] | None
) -> tuple[str, Array]:
    if isinstance(x, Mapping):
        values = check_finite(list(x.values()), "x")
        if values.shape != (1, len(results)):
            raise ValueError(f"x must map one name to {len(results)} values, got {x!r}")
        return next(iter(x)), values[0]
    columns = {"noise_var": np.array([_get_noise_variance(result) for result in results])}
    if all(result.n is not None for result in results):
        columns["d"] = np.rint([np.max(np.asarray(r.n) * r.ratio) for r in results])
    varying = [
        k
        for k, v in columns.items()
        if np.nanmax(v, initial=0) > (1 + 1e-6) * np.nanmin(v, initial=np.inf)
    ]
    names = [x] if x in columns else varying
    if len(names) != 1:
        raise ValueError(
            "a sweep needs x='d', x='noise_var' or x={'name': values}; of d and noise_var, "
            f"{' and '.join(varying) or 'neither'} varied"
        )
    return names[0], columns[names[0]]


def _get_noise_variance(result: Risk) -> float:
    """Return test − excess where it has the least cancellation, or NaN if both are infinite."""
    index = np.argmin(result.excess)
    return float(np.take(result.test, index)) - float(np.take(result.excess, index))
