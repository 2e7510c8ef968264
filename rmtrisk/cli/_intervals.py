"""`--interval`: the range of the risk of one fit, as columns of the records."""

from argparse import Namespace

import numpy as np

from .._core.result import INTERVAL_QUANTITIES, Risk, convert_excess_interval
from .._core.types import Array
from .._core.validation import check_probability
from ..estimators import Estimator, RidgeEstimator
from ..model import Model
from ..risk import compute_distribution


def check_options(options: Namespace, model: Model, estimator: type[Estimator]) -> None:
    check_probability(options.interval, "--interval")
    if model.d is None:
        raise ValueError("--interval requires the number of features; add --d")
    if not issubclass(estimator, RidgeEstimator):
        raise ValueError(f"--interval does not support --estimator {estimator.name}")
    if not set(INTERVAL_QUANTITIES).intersection(options.show):
        raise ValueError("--interval requires test, excess or r2 in --show")


def compute_columns(results: list[Risk], options: Namespace) -> dict[str, list[Array]]:
    """Return each result's interval ends for each quantity of `--show`, None where undefined."""
    columns: dict[str, list[Array]] = {}
    for result in results:
        assert result._problem is not None
        assert result.n is not None
        model, estimator = result._problem
        distribution = compute_distribution(model, estimator, n=result.n, allow_nan=True)
        excess = np.array(distribution.interval(options.interval))
        intervals = convert_excess_interval(excess, model.noise_var, model.response_var)
        for quantity in (name for name in intervals if name in options.show):
            for name, values in zip(("low", "high"), intervals[quantity], strict=True):
                column = np.ravel(values)
                if (is_undefined := np.isnan(column)).any():
                    column = np.where(is_undefined, np.array(None), column)
                columns.setdefault(f"{quantity}_{name}", []).append(column)
    return columns
