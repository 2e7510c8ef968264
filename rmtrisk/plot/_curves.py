"""The division of a `Risk` into labeled curves, from its parameters and the estimator registry."""

from collections.abc import Iterator

import numpy as np

from .._core.result import PLOT_QUANTITIES, Risk
from .._core.types import Array
from .._core.validation import check_choice, check_finite
from ..estimators import REGISTRY, Estimator, Parameter

QUANTITY_LABELS = {
    "bias": "squared bias",
    "variance": "variance",
    "excess": "excess risk",
    "test": "test error",
    "train": "training error",
    "r2": "test R²",
}
_MODEL_SPECS = {
    "d": Parameter("d", "number of features d", check_finite, is_integer=True),
    "noise_var": Parameter("σ²", "noise variance σ²", check_finite),
}
SIZE_SPECS = {
    "n": Parameter("n", "number of rows n", check_finite, is_integer=True),
    "ratio": Parameter("γ", "aspect ratio γ = d/n", check_finite),
}


def get_parameter_specs(*results: Risk) -> dict[str, Parameter]:
    """Return the spec of every possible x axis. The estimators of `results` take precedence."""
    specs = dict(SIZE_SPECS)
    for estimator in (*map(_get_estimator, results), *REGISTRY.values()):
        specs |= {
            name: spec for name, spec in estimator.parameter_specs.items() if name not in specs
        }
    for name in (name for result in results for name in result.parameters if name not in specs):
        specs[name] = _MODEL_SPECS.get(name, Parameter(name, name, check_finite))  # of a sweep
    return specs


def get_column(result: Risk, name: str) -> float | Array | None:
    column: float | Array | None = result.parameters.get(name, getattr(result, name, None))
    return column


def get_values(result: Risk, name: str, indices: Array) -> Array:
    values: Array = np.asarray(get_column(result, name)).flat[indices]
    return values


def check_quantity(result: Risk, quantity: str) -> Array:
    """Return the values of `quantity`, even if a sweep has a parameter of the same name."""
    values = getattr(result, check_choice(quantity, "quantity", PLOT_QUANTITIES))
    if quantity == "r2" and (values is None or np.isnan(values).all()):
        raise ValueError(
            "quantity 'r2' requires Var y > 0, but the model has Var y = 0 or the result is from "
            "a pickle that did not store it"
        )
    return np.asarray(values)


def is_baseline(result: Risk, x: str) -> bool:
    """Return whether `result` has no position on the axis of the parameter `x`, other than 0."""
    is_argument = x in SIZE_SPECS or x in list_arguments(result)
    return not is_argument and not np.any(result.parameters.get(x, 0))


def choose_x_axis(result: Risk) -> str:
    """Return the argument with the most distinct values. Ties go to the sample size."""
    names = (result.given, *list_arguments(result))
    counts = {name: np.unique(np.asarray(get_column(result, name))).size for name in names}
    if {"lam", "alpha"} <= counts.keys():  # the one derived from α = nλ varies with n too
        del counts["alpha" if counts["alpha"] >= counts["lam"] else "lam"]
    return max(counts, key=counts.__getitem__)


def iterate_series(result: Risk, x: str, label: str | None) -> Iterator[tuple[str, Array]]:
    """Yield the name of each curve, and the flat indices of its points in order of `x`."""
    if is_baseline(result, x):
        rows = np.arange(np.size(result.test))[:, None]
    else:
        values = np.atleast_1d(np.asarray(get_column(result, x)))
        keys = [(np.any(values != values.take([0], k)), n) for k, n in enumerate(values.shape)]
        order = np.moveaxis(np.arange(values.size).reshape(values.shape), keys.index(max(keys)), -1)
        rows = order.reshape(-1, order.shape[-1])
        rows = np.take_along_axis(rows, np.argsort(values.flat[rows], kind="stable"), axis=1)
    for row in rows:
        name = _format_label(result, x, row)
        if label is not None:
            name = str(label) if len(rows) == 1 else f"{label}, {name}"
        yield name, row


def extract_curve(
    result: Risk, x: str, values: Array, indices: Array, pole_sides: Array
) -> tuple[Array, Array]:
    """Return a line's points, with NaN where `pole_sides` changes sign between two of them."""
    positions, values = get_values(result, x, indices), values.flat[indices]
    sides = pole_sides.flat[indices]
    (gaps,) = np.nonzero((sides[1:] * sides[:-1] < 0) & np.isfinite(values[1:] + values[:-1]))
    return np.insert(positions, gaps + 1, positions[gaps]), np.insert(values, gaps + 1, np.nan)


def _get_estimator(result: Risk) -> type[Estimator]:
    return REGISTRY.get(result.estimator, Estimator)


def list_arguments(result: Risk) -> list[str]:
    """Return the parameters that the caller sets, as opposed to those the estimator chooses."""
    chosen = () if "lam" in _get_estimator(result).parameter_specs else ("lam", "alpha")
    return [name for name in result.parameters if name not in chosen]


def _format_label(result: Risk, x: str, indices: Array) -> str:
    """Return the estimator's label and the arguments that are constant along a curve."""
    estimator, specs, names = (
        _get_estimator(result),
        get_parameter_specs(result),
        list_arguments(result),
    )
    if x not in SIZE_SPECS and (names or np.size(result.test) > indices.size):
        names.insert(0, result.given)
    columns = {name: get_values(result, name, indices) for name in names}
    constants = {name: v[0] for name, v in columns.items() if np.allclose(v, v[0], atol=0)}
    excluded = {x, "lam" if x == "alpha" else "alpha" if x == "lam" or "lam" in constants else x}
    texts = [
        f"{specs[name].symbol} = {value:.4g}".replace("-", "−")
        for name, value in constants.items()
        if name not in excluded
    ]
    label = getattr(estimator, "label", result.estimator)
    is_implied = estimator.is_label_implied and not is_baseline(result, x)
    return ", ".join(texts if texts and is_implied else [label, *texts])
