"""Validation of public arguments. Each message names the argument, its value and the limit."""

import math
import reprlib
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .types import Array, ScalarOrArray

MAX_POINTS = 10**8
MAX_COUNT = 10**15  # integers up to this value are exact as floats
MIN_RATIO, MAX_RATIO = 1e-50, 1e50


def as_float_array(value: Any, name: str, *, allow_complex: bool = False) -> Array:
    """Return `value` as an array of doubles, which may share memory with it."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"{name} has rows of unequal length; pass a rectangular array") from None
    require_size(array.size, name)
    if array is not value and isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked entries; fill or drop them")
    kind = array.dtype.kind
    if kind == "c" and allow_complex:
        return array.astype(complex, copy=False)
    if kind in "fiub":
        return array.astype(float, copy=False)
    if kind == "O" and all(hasattr(item, "__float__") for item in array.flat):
        return array.astype(float)
    expected = "numbers" if allow_complex else "real numbers"
    raise TypeError(f"{name} must hold {expected}, got {reprlib.repr(value)}")


def require_condition(is_valid: ArrayLike, values: ArrayLike, name: str, requirement: str) -> None:
    """Raise `ValueError` for the first of `values` at which `is_valid` is false."""
    if is_valid is np.True_ or np.asarray(is_valid).all():
        return
    index = np.unravel_index(np.argmin(is_valid), np.shape(is_valid))
    location = f" at index {', '.join(map(str, index))}" if index else ""
    # The shortest round-trip form: fewer digits could round the value to a valid one.
    value = str(np.asarray(values)[index]).strip("()").removesuffix(".0")
    raise ValueError(f"{name} must be {requirement}, got {value}{location}")


def require_size(size: float, name: str, limit: int = MAX_POINTS, unit: str = "entries") -> None:
    if size > limit:
        raise ValueError(f"{name} would have {size:,.0f} {unit}; the limit is {limit:,}")


def check_finite(value: Any, name: str) -> Array:
    array = as_float_array(value, name)
    require_condition(np.isfinite(array), array, name, "finite")
    return array


def check_range(value: Any, name: str, low: float, high: float, requirement: str = "") -> Array:
    array = as_float_array(value, name)
    if not array.size:
        return array
    smallest, largest = (array.min(), array.max()) if array.size > 1 else (array.item(),) * 2
    if not low <= smallest <= largest <= high:
        requirement = requirement or f"between {low:g} and {high:g}"
        require_condition((array >= low) & (array <= high), array, name, requirement)
    return array


def check_aspect_ratio(value: Any, name: str = "ratio") -> Array:
    requirement = f"positive, from {MIN_RATIO:g} to {MAX_RATIO:g}"
    return check_range(value, name, MIN_RATIO, MAX_RATIO, requirement)


def check_probability(value: Any, name: str) -> Array:
    array = as_float_array(value, name)
    require_condition((array > 0) & (array < 1), array, name, "strictly between 0 and 1")
    return array


def check_non_negative(value: Any, name: str) -> Array:
    array = check_finite(value, name)
    require_condition(array >= 0, array, name, "at least 0")
    return array


def check_integer_array(value: Any, name: str, low: int = 1, high: int = MAX_COUNT) -> Array:
    array = as_float_array(value, name)
    is_valid = (array >= low) & (array <= high) & (array == np.floor(array))
    require_condition(is_valid, array, name, f"an integer from {low} to {high:,}")
    return array


def check_scalar(array: Array, name: str) -> float:
    if array.ndim:
        raise ValueError(f"{name} must be a single number, got an array of shape {array.shape}")
    return float(array)


def check_integer(value: Any, name: str, low: int = 1, high: int = MAX_COUNT) -> int:
    if type(value) is int and low <= value <= high:  # a tenth of the time of the general check
        return value
    return int(check_scalar(check_integer_array(value, name, low, high), name))


def check_choice(value: Any, name: str, options: Collection[str], alternative: str = "") -> str:
    """Return `value` if it is in `options`. `alternative` names any accepted non-string values."""
    if not (isinstance(value, str) and value in options):
        listed = ", ".join(map(repr, options)) + (alternative and f", or {alternative}")
        raise ValueError(f"{name} must be one of {listed}, got {reprlib.repr(value)}")
    return value


def make_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        expected = "a non-negative integer or a numpy.random.Generator"
        raise type(error)(f"rng must be {expected}, got {reprlib.repr(rng)}") from None


def check_broadcast_shape(**arrays: ScalarOrArray) -> tuple[int, ...]:
    """Return the shape that the named arguments broadcast to, with at most `MAX_POINTS` entries."""
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if len(shapes) < 2:
        return next(iter(shapes.values()), ())
    description = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError:
        raise ValueError(
            f"{description} do not broadcast; for every combination, add an axis with [:, None]"
        ) from None
    require_size(math.prod(shape), f"the result for {description}")
    return shape


def copy_read_only(array: Array) -> Array:
    """Return a read-only copy, which later changes to the caller's array do not affect."""
    copy = np.array(array, order="C")
    copy.setflags(write=False)
    return copy


def broadcast_scalar(value: float | Array, shape: tuple[int, ...]) -> Array:
    """Return `np.broadcast_to(value, shape)` for a scalar `value`, with far less call overhead."""
    scalar = np.asarray(value)[()]
    return np.ndarray(shape, scalar.dtype, scalar.data, strides=(0,) * len(shape))


def format_array(array: ArrayLike) -> str:
    """Format an array briefly enough for a `repr`."""
    return np.array2string(
        np.asarray(array), separator=", ", threshold=8, precision=4, max_line_width=200
    )


def check_variance(value: float, name: str) -> float:
    if type(value) is float and 0 <= value < math.inf:  # as in `check_integer`
        return value
    return check_scalar(check_non_negative(value, name), name)
