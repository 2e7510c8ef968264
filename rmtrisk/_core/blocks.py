"""Element-wise evaluation in blocks, which keeps temporaries in the cache and bounds memory."""

import math
from collections.abc import Callable, Iterator
from typing import Any, TypeGuard

import numpy as np

from .types import Array

type Operand = complex | np.generic | Array

# 256 kB of doubles: temporaries fit in the cache, and the overhead of a NumPy call is amortized.
_BLOCK_ELEMENTS = 32000
_UFUNC_BUFFER_SIZE = 128


def iterate_blocks(size: int, width: int = 1) -> Iterator[slice]:
    """Yield slices that cover `size` points, each of which needs `width` elements of workspace."""
    step = max(_BLOCK_ELEMENTS // max(width, 1), 16)
    return (slice(start, min(start + step, size)) for start in range(0, size, step))


def shrink_ufunc_buffer() -> None:
    """Stop NumPy from copying broadcast operands, until the enclosing `np.errstate` exits.

    A ufunc copies rows that are shorter than its buffer, which doubles the time of an outer sum.
    """
    np.setbufsize(_UFUNC_BUFFER_SIZE)


def apply_blockwise(function: Callable[..., Any], *arguments: Operand, width: int = 1) -> Any:
    """Return `function(*arguments)`, for an element-wise function that returns an array or a tuple.

    The function receives vectors of one length, and scalars where an argument is a scalar. A result
    may have leading axes before that of the points. The function may compute both branches of a
    `where`, so floating-point warnings are disabled.
    """
    with np.errstate(all="ignore"):
        shapes = {item.shape for item in arguments if _is_array(item)}
        if not shapes:
            return function(*arguments)
        if width > 1:
            shrink_ufunc_buffer()
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        flat = [_flatten_argument(argument, shape) for argument in arguments]
        size = math.prod(shape)
        outputs: list[Any] = []
        for block in iterate_blocks(size, width) if size else [slice(0)]:
            result = function(*[item[block] if _is_array(item) else item for item in flat])
            parts = result if isinstance(result, tuple) else (result,)
            outputs = outputs or _allocate_outputs(size, parts)
            for output, part in zip(outputs, parts, strict=True):
                output[..., block] = part
    if len(shape) > 1:
        outputs = [output.reshape(output.shape[:-1] + shape) for output in outputs]
    return tuple(outputs) if isinstance(result, tuple) else outputs[0]


def _allocate_outputs(size: int, parts: tuple[Operand, ...]) -> list[Any]:
    layouts = [((*array.shape[:-1], size), array.dtype) for array in map(np.asarray, parts)]
    # One large array takes far fewer page faults than several.
    if size > _BLOCK_ELEMENTS and len(set(layouts)) == 1:
        shape, dtype = layouts[0]
        return list(np.empty((len(parts), *shape), dtype))
    return [np.empty(*layout) for layout in layouts]


def _is_array(argument: Operand) -> TypeGuard[Array]:
    return isinstance(argument, np.ndarray) and argument.ndim > 0


def _flatten_argument(argument: Operand, shape: tuple[int, ...]) -> Operand:
    if not _is_array(argument):
        return argument
    return (argument if argument.shape == shape else np.broadcast_to(argument, shape)).reshape(-1)
