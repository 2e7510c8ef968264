"""Preparation of a pilot's columns: indicators for the categorical ones, and standardization."""

import math
from typing import Any

import numpy as np
lazy import narwhals as nw

from .._core.frames import format_column, is_frame
from .._core.tables import MAX_ENTRIES
from .._core.types import Array
from .._core.validation import require_size
from .._regression.dataset import MAX_RANK, Dataset, check_dataset


def encode_dataset(X: Any, y: Any, groups: Any, standardize: bool) -> Dataset:
    """Validate X and y, one-hot encode the categorical columns and scale the numeric ones."""
    level_counts: dict[int, int] = {}
    booleans: list[int] = []
    if hasattr(X, "tocsr"):
        require_size(math.prod(X.shape), "the dense copy of the sparse X", MAX_ENTRIES)
        X = X.toarray()
    elif is_frame(X):
        X, level_counts, booleans = _replace_levels_with_codes(X)
    data = check_dataset(X, y, intercept=True, groups=groups)
    values = data.X
    if standardize:
        scales = (values - values[0]).std(axis=0)  # exactly 0 for a constant column
        scales[[*level_counts, *booleans]] = 1
        values = values / np.where(scales > 0, scales, 1)
    if level_counts:
        values = _expand_codes(values, level_counts)
    return data._replace(X=values, names=None)


def _replace_levels_with_codes(native: Any) -> tuple[Any, dict[int, int], list[int]]:
    """Return the frame with codes, each categorical column's level count, and the Boolean columns.

    Columns are identified by index. The result is still a frame, so it keeps its labels.
    """
    if nw.dependencies.is_into_series(native):
        native = nw.from_native(native, series_only=True).alias("X").to_frame().to_native()
    labels, is_pandas = None, nw.dependencies.is_pandas_like_dataframe(native)
    if is_pandas:  # Narwhals rejects duplicate names, which pandas allows
        labels = native.columns
        native = native.set_axis([str(index) for index in range(len(labels))], axis=1)
    frame = nw.from_native(native, eager_only=True)
    names, level_counts, booleans = tuple(frame.columns if labels is None else labels), {}, []
    for index, (name, dtype) in enumerate(frame.schema.items()):
        if dtype == nw.String:
            raise TypeError(
                f"X must hold numbers or categories, but {format_column(index, names)} holds text; "
                'convert it with .astype("category") before taking the pilot\'s rows, encode it '
                "as pandas.get_dummies does, or drop it"
            )
        if dtype == nw.Boolean:
            booleans.append(index)
        elif dtype in (nw.Categorical, nw.Enum):
            codes = {level: code for code, level in enumerate(_list_levels(frame[name]))}
            values = np.array([codes.get(level, -1) for level in frame[name].to_list()], float)
            frame = frame.with_columns(nw.new_series(name, values, backend=frame.implementation))
            level_counts[index] = len(codes)
    native = frame.to_native()
    return native.set_axis(labels, axis=1) if is_pandas else native, level_counts, booleans


def _list_levels(column: Any) -> list[Any]:
    if column.dtype == nw.Enum:
        return list(column.dtype.categories)
    if column.implementation.is_pandas_like():
        return list(column.to_native().cat.categories)
    if column.implementation.is_pyarrow():
        return list(column.to_native().combine_chunks().dictionary.to_pylist())
    return sorted(column.drop_nulls().unique().to_list())  # Polars has no list per column


def _expand_codes(values: Array, level_counts: dict[int, int]) -> Array:
    """Replace each column in `level_counts` by one indicator per level. Code −1 is missing."""
    n, d = values.shape
    widths = np.array([level_counts.get(index, 1) for index in range(d)])
    total, starts = int(widths.sum()), np.cumsum(widths) - widths
    require_size(n * total, "X, after one-hot encoding,", MAX_ENTRIES)
    require_size(min(n, total), "the Gram matrix of X, after one-hot encoding,", MAX_RANK, "rows")
    encoded = np.zeros((n, total))
    for index, (start, column) in enumerate(zip(starts, values.T, strict=True)):
        if index in level_counts:
            (rows,) = np.nonzero(column > -0.5)
            encoded[rows, start + np.rint(column[rows]).astype(np.intp)] = 1
        else:
            encoded[:, start] = column
    return encoded
