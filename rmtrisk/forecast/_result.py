"""The result of `from_pilot`."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core.result import format_table
from .._core.storage import State, register_class
from .._core.types import Array, ScalarOrArray
from .._core.validation import (
    MIN_RATIO,
    as_float_array,
    check_range,
    check_scalar,
    require_condition,
    require_size,
)
from .._numerics.crossing import find_last_crossing
from ..model import Model
from ._curves import LearningCurveGrid
from ._predictor import Predictor

_MAX_SIZES = 10**5  # per call of `interval`; each size costs a pass over all draws
_DEFAULT_MULTIPLES = (1, 2, 4, 8, 16, np.inf)  # of the pilot's sample size
_PRINTED_TOLERANCE = 0.05


@register_class("rmtrisk.forecast")
@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """The test error of ridge with an intercept, as a function of the sample size.

    Attributes
    ----------
    model : Model
        The Gaussian problem behind the curve above the pilot's size, in the eigenbasis of Σ. Its
        `noise_var` is the floor of the error.
    n : int
        The sample size of the pilot.
    pilot_error : float
        The pilot's cross-validated error, which equals `error(n)`: at `alpha` if it was given, else
        at the best penalty, or that of predicting the mean if there is no signal.
    has_signal : bool
        Whether there is evidence that X predicts y better than its mean does.

    Examples
    --------
    >>> from rmtrisk.forecast import from_pilot
    >>> X = np.random.default_rng(0).normal(size=(200, 51))
    >>> forecast = from_pilot(X[:, 1:], X.sum(axis=1))
    >>> forecast.n, forecast.model.d, forecast.has_signal
    (200, 50, True)
    """

    model: Model
    n: int
    pilot_error: float
    has_signal: bool
    _predictor: Predictor

    def _encode_state(self, state: State) -> None:
        predictor = state.pop("_predictor")
        for field in fields(Predictor):
            value = getattr(predictor, field.name)
            state[field.name] = asdict(value) if isinstance(value, LearningCurveGrid) else value

    def _decode_state(self, state: State) -> None:
        stored = {field.name: state.pop(field.name) for field in fields(Predictor)}
        for name in ("draws", "held_out"):
            stored[name] = stored[name] and LearningCurveGrid(**stored[name])
        state.update(model=stored["model"], n=stored["n"], _predictor=Predictor(**stored))

    def error(self, n: ArrayLike, relative: bool = False) -> ScalarOrArray:
        """Return the mean squared error on a new sample, after training on n samples.

        Parameters
        ----------
        n : float or array_like
            Sample sizes, at least 2. `inf` gives the floor, or irreducible error.
        relative : bool, default False
            Whether to divide by the error at the pilot's size.

        Returns
        -------
        float or ndarray
            The error, shaped like `n`.

        Examples
        --------
        >>> from rmtrisk.forecast import from_pilot
        >>> X = np.random.default_rng(0).normal(size=(200, 51))
        >>> from_pilot(X[:, 1:], X.sum(axis=1)).error([200, 400], relative=True).round(2)
        array([1.  , 0.85])
        """
        error = self._predictor.compute_error(_check_sample_sizes(n))
        if relative:
            error /= self._predictor.compute_error(self.n)
        result: ScalarOrArray = error[()]
        return result

    def interval(
        self, n: ArrayLike, level: float = 0.9, relative: bool = False
    ) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Return an interval that contains the true `error(n)` with probability `level`.

        Parameters
        ----------
        n : float or array_like
            Sample sizes, at least 2.
        level : float, default 0.9
            The probability, strictly between 0 and 1.
        relative : bool, default False
            Whether the interval is for the ratio to the true error at the pilot's size. The
            uncertainty of that error then cancels.

        Returns
        -------
        low, high : float or ndarray
            The endpoints, shaped like `n`.

        Examples
        --------
        >>> from rmtrisk.forecast import from_pilot
        >>> X = np.random.default_rng(0).normal(size=(200, 51))
        >>> print(np.round(from_pilot(X[:, 1:], X.sum(axis=1)).interval(400, relative=True), 1))
        [0.8 0.9]
        """
        tail, sizes = (1 - _check_probability(level, "level")) / 2, _check_sample_sizes(n)
        require_size(sizes.size, "n, for an interval,", _MAX_SIZES)
        error, reference = self.error(sizes, relative), self.n if relative else None
        low, high = self._predictor.compute_quantiles(sizes, [tail, 1 - tail], reference)
        return np.minimum(low, error), np.maximum(high, error)

    def samples_needed(
        self,
        error: ArrayLike | None = None,
        confidence: float | None = None,
        *,
        within: ArrayLike | None = None,
    ) -> float | Array:
        """Return the smallest integer n from which the forecast stays at or below a target.

        Parameters
        ----------
        error : float or array_like, optional
            The target mean squared error.
        confidence : float, optional
            The probability of reaching the target. The default uses `Forecast.error`.
        within : float or array_like, optional
            In place of `error`, the target as a fraction above the floor, such as 0.05. The answer
            does not depend on the level of the error, so it is more reliable.

        Returns
        -------
        int, float or ndarray
            The sample size, or `inf` if no n reaches the target.

        Raises
        ------
        TypeError
            Unless exactly one of `error` and `within` is given.

        Examples
        --------
        >>> from rmtrisk.forecast import from_pilot
        >>> X = np.random.default_rng(0).normal(size=(200, 51))
        >>> forecast = from_pilot(X[:, 1:], X.sum(axis=1))  # the noise has variance 1
        >>> forecast.samples_needed(0.5), round(forecast.samples_needed(within=0.05), -2)
        (inf, 1100)
        """
        if (error is None) == (within is None):
            given = "neither" if error is None else "both"
            raise TypeError(f"samples_needed takes exactly one of error and within, got {given}")
        probability = None if confidence is None else _check_probability(confidence, "confidence")
        if within is None:
            targets, reference, unit = (
                check_range(error, "error", 0, np.inf, "at least 0"),
                None,
                1.0,
            )
        else:
            targets = 1 + check_range(within, "within", 0, np.inf, "at least 0")
            reference, unit = np.inf, float(self.error(np.inf))

        def compute_curve(n: Array) -> Array:
            n = np.maximum(n, 2)
            if probability is None:
                return self._predictor.compute_error(n) / unit
            return self._predictor.compute_quantiles(n, [probability], reference).reshape(n.shape)

        # The curve of a fixed penalty can have peaks, which a finer scan brackets.
        step = 3 if self._predictor.alpha is None else 0.25
        sizes = np.append(np.unique(np.floor(2.0 ** np.arange(0, 30, step))), 1 / MIN_RATIO)
        needed: Array = np.maximum(find_last_crossing(compute_curve, sizes, targets.ravel()), 2)
        if targets.ndim:
            return needed.reshape(targets.shape)
        return int(needed[0]) if np.isfinite(needed[0]) else np.inf

    def to_dict(self, n: ArrayLike | None = None, level: float = 0.9) -> dict[str, Any]:
        """Return the forecast and its intervals, for `pandas.DataFrame`.

        Parameters
        ----------
        n : array_like, optional
            Sample sizes. The default is 1, 2, 4, 8 and 16 times the pilot's, and `inf`.
        level : float, default 0.9
            The probability of the intervals.

        Returns
        -------
        dict
            The columns `n`; `error`, `low` and `high`; `relative`, `relative_low` and
            `relative_high`; `rmse`; `r2`, which is 1 − error/Var y; `baseline`, the error of
            predicting the mean; and `r2_low` and `r2_high`.

        Examples
        --------
        >>> from rmtrisk.forecast import from_pilot
        >>> X = np.random.default_rng(0).normal(size=(200, 51))
        >>> from_pilot(X[:, 1:], X.sum(axis=1)).to_dict()["n"]
        array([ 200.,  400.,  800., 1600., 3200.,   inf])
        """
        sizes = (
            self.n * np.array(_DEFAULT_MULTIPLES) if n is None else _check_sample_sizes(n).flatten()
        )
        error, (low, high) = self.error(sizes), self.interval(sizes, level)
        columns = {"n": sizes, "error": error, "low": low, "high": high}
        if (variance := self._predictor.variance) is None:
            return columns
        low, high = self.interval(sizes, level, relative=True)
        r2_low, r2_high = self._predictor.compute_r2_bounds(sizes, level)
        return columns | {
            "relative": self.error(sizes, relative=True),
            "relative_low": low,
            "relative_high": high,
            "rmse": np.sqrt(error),
            "r2": 1 - error / variance,
            "baseline": self._predictor.compute_baseline(sizes),
            "r2_low": r2_low,
            "r2_high": r2_high,
        }

    def __repr__(self) -> str:
        columns, alpha = self.to_dict(), self._predictor.alpha
        estimator = "tuned ridge" if alpha is None else f"ridge at alpha={alpha:g}"
        lines = [f"Test error of {estimator}, forecast from {self.n:,} rows, with 90% intervals"]
        if self.has_signal:
            needed = self.samples_needed(within=_PRINTED_TOLERANCE)
            lines.append(f"Within {_PRINTED_TOLERANCE:.0%} of its floor from {needed:,} rows")
        else:
            lines.append(
                "No signal detected: the pilot predicts no better than its mean. "
                "The intervals allow for a weak signal"
            )

        def format_column(name: str) -> list[str]:
            if name.startswith(("relative", "r2")):
                return [f"{value:z.2f}" for value in columns[name]]
            return [f"{float(f'{value:.3g}'):g}" for value in columns[name]]

        def format_range(prefix: str) -> list[str]:
            pairs = zip(format_column(f"{prefix}low"), format_column(f"{prefix}high"), strict=True)
            return [f"[{low}, {high}]" for low, high in pairs]

        table = {"n": columns["n"]}
        if "relative" in columns:
            table |= {"relative": format_column("relative"), "": format_range("relative_")}
        table |= {"error": format_column("error"), " ": format_range("")}
        table |= {
            name: format_column(name) for name in ("rmse", "r2", "baseline") if name in columns
        }
        return "\n".join([*lines, *map(str.rstrip, format_table(table))])


def _check_sample_sizes(n: ArrayLike) -> Array:
    return check_range(n, "n", 2, np.inf, "at least 2")


def _check_probability(value: float, name: str) -> float:
    array = as_float_array(value, name)
    require_condition((array > 0) & (array < 1), array, name, "between 0 and 1, such as 0.9")
    return check_scalar(array, name)
