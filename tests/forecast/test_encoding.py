import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from rmtrisk import forecast

RNG = np.random.default_rng(0)
LEVELS, CODES = ["a", "b", "c", "unseen"], np.arange(40) % 3
NUMBERS, FLAGS = 100 * RNG.normal(size=40), RNG.random(40) < 0.3
TEXT, y = [LEVELS[code] for code in CODES], CODES + NUMBERS / 100 + RNG.normal(size=40)
FRAME = pd.DataFrame({"x": NUMBERS, "level": pd.Categorical(TEXT, LEVELS), "flag": FLAGS})
FRAMES = {
    "pandas": FRAME,
    "ordered": FRAME.assign(level=FRAME["level"].cat.as_ordered()),
    "integer levels": FRAME.assign(level=pd.Categorical(10 * CODES, [0, 10, 20, 30])),
    "duplicate names": FRAME.set_axis([0, 0, "flag"], axis=1),
    "polars": pl.DataFrame(
        {"x": NUMBERS, "level": pl.Series(TEXT, dtype=pl.Enum(LEVELS)), "flag": FLAGS}
    ),
    "pyarrow": pa.Table.from_pandas(FRAME),
}


def assert_same_forecast(actual, expected):
    assert actual.model.d == expected.model.d
    assert_allclose(actual.error([20, 40, 400]), expected.error([20, 40, 400]), rtol=1e-6)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("standardize", [False, True])
def test_categorical_columns_are_encoded_from_all_levels(frame, standardize):
    X = np.c_[NUMBERS / (NUMBERS.std() if standardize else 1), np.eye(4)[CODES], FLAGS]
    actual = forecast.from_pilot(frame, y, standardize=standardize)
    assert_same_forecast(actual, forecast.from_pilot(X, y))


@pytest.mark.parametrize(
    "column", [pd.Series(TEXT, dtype="category"), pl.Series(TEXT, dtype=pl.Categorical)]
)
def test_categorical_series_is_encoded(column):
    assert_same_forecast(forecast.from_pilot(column, y), forecast.from_pilot(np.eye(3)[CODES], y))


def test_standardize_removes_units_and_keeps_the_input():
    X = np.c_[NUMBERS, CODES, np.full(40, 0.1)]
    rescaled = X * [1e-6, 1e6, 3]
    assert_same_forecast(
        *(forecast.from_pilot(each, y, standardize=True) for each in (X, rescaled))
    )
    assert_allclose(X[:, 0], NUMBERS)


def test_encoded_frame_aligns_rows_by_label():
    target, groups = pd.Series(y), pd.Series(np.arange(40) // 3)
    actual = forecast.from_pilot(FRAME, target[::-1], groups=groups[::-1])
    assert_same_forecast(actual, forecast.from_pilot(FRAME, target, groups=groups))


def test_text_is_refused():
    with pytest.raises(TypeError, match=r"column 'level' holds text.*astype\(\"category\"\)"):
        forecast.from_pilot(FRAME.assign(level=TEXT), y)


def test_missing_level_has_no_indicator():
    frame = FRAME.assign(level=pd.Categorical([None, None, *TEXT[2:]]))
    assert_same_forecast(*(forecast.from_pilot(X, y) for X in (frame, pd.get_dummies(frame))))


def test_sparse_matrix_gives_the_dense_forecast(rng):
    X = np.c_[rng.normal(size=(80, 2)), np.eye(30)[rng.integers(0, 30, 80)]]
    y = X[:, 0] + rng.normal(size=80)
    assert repr(forecast.from_pilot(sparse.csr_matrix(X), y)) == repr(forecast.from_pilot(X, y))
    with pytest.raises(ValueError, match="dense copy of the sparse X"):
        forecast.from_pilot(sparse.csr_array((80, 10**8)), y)
