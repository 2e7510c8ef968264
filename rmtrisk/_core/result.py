"""The result type of every risk engine."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from .sample_sizes import SampleSizes
from .storage import State, register_class, view_read_only
from .types import Array, ScalarOrArray
from .validation import broadcast_scalar, copy_read_only

QUANTITIES = ("bias", "variance", "excess", "test", "train")
PLOT_QUANTITIES = (*QUANTITIES, "r2")
INTERVAL_QUANTITIES = ("excess", "test", "r2")
_ENGINE_DESCRIPTIONS = {
    "limit": "in the limit of large n and d",
    "exact": "exact at this n for Gaussian rows",
    "simulated": "simulated",
    "stderr": "standard errors of the simulation",
    "given": "given X",
}
HEAVY_TAILS = "Where heavy_tailed, rare draws dominate: trust neither the mean nor its error."
_CONDITIONAL_NOTE = (
    "Each {} is a mean over ε and β given X; for single fits, see simulate.sample_risks."
)
_EDGE_ROW_COUNT = 5  # at each end of a long table


class Evaluation(NamedTuple):
    """The output of an engine for one estimator, from which `build_risk` makes a `Risk`."""

    components: tuple[Array, ...]  # bias, variance and training error
    parameters: Mapping[str, Array]
    solve_fixed_point: Callable[[SampleSizes], tuple[Array, Array, Array]] | None = None


@register_class("rmtrisk")
@dataclass(frozen=True, repr=False, eq=False)
class Risk:
    """The risk of an estimator at each point of a curve.

    Numeric attributes are scalars, or arrays of one shape.

    Attributes
    ----------
    bias : float or ndarray
        E‖E[β̂ | X] − β‖², in the norm of the test covariance.
    variance : float or ndarray
        The error due to the noise, in the same norm.
    excess : float or ndarray
        `bias + variance`.
    test : float or ndarray
        `excess` + σ², the mean squared error on a new sample.
    train : float or ndarray
        E‖y − Xβ̂‖²/n.
    parameters : dict
        The values of each parameter of the estimator, given or selected.
    n : float or ndarray or None
        The sample size. None if the model has no d.
    ratio : float or ndarray
        d/n.
    estimator : str
        The name of the estimator, such as "ridge", "ols", "bayes" or "optimal".
    engine : {"limit", "exact", "simulated", "stderr", "given"}
        How the values were computed; "given" means conditional on X.
    given : {"n", "ratio"}
        The argument that specified the sample sizes.
    stderr : Risk or None
        For a simulation, the standard error of each attribute.
    samples : Risk or None
        For a simulation, the risk conditional on each drawn X, along a leading axis. Each is a mean
        over ε and a random β, so they vary far less than the errors of single fits, which
        `simulate.sample_risks` returns.
    heavy_tailed : bool or ndarray or None
        For a simulation, where the mean and its standard error are unreliable.

    See Also
    --------
    rmtrisk.risk.compute_risk, rmtrisk.exact.compute_risk, rmtrisk.simulate.compute_risk

    Examples
    --------
    >>> from rmtrisk import Model, risk
    >>> risk.ols(Model(d=10), n=20)
    Risk of ols, in the limit of large n and d
     n  ratio  lam  alpha  bias  variance  excess  test  train
    20    0.5    0      0     0         1       1     2    0.5
    """

    bias: ScalarOrArray
    variance: ScalarOrArray
    excess: ScalarOrArray
    test: ScalarOrArray
    train: ScalarOrArray
    parameters: Mapping[str, ScalarOrArray]
    n: ScalarOrArray | None
    ratio: ScalarOrArray
    estimator: str
    engine: str
    given: str
    stderr: Any = None
    samples: Any = None
    heavy_tailed: np.bool_ | Array | None = None
    _solve_fixed_point: Callable[[], tuple[Array, Array, Array]] | None = None
    _get_response_var: Callable[[], float | Array] | None = None
    _problem: tuple[Any, Any] | None = None  # the model and the estimator, for bands; not pickled

    @property
    def r2(self) -> ScalarOrArray | None:
        """The out-of-sample R², 1 − `test`/Var y, where y is a test response.

        It is negative where the fit predicts worse than 0, and NaN if Var y = 0. In `stderr` it is
        the standard error of R². It is None for a pickle that did not store Var y.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> risk.ols(Model.from_r2(0.5, d=10), n=[15, 50]).r2
        array([-0.5  ,  0.375])
        """
        if self._get_response_var is None:
            return None
        unexplained = _compute_unexplained_fraction(self.test, self._get_response_var())
        return unexplained if self.engine == "stderr" else 1 - unexplained

    @property
    def lam(self) -> ScalarOrArray | None:
        """The penalty per sample λ, or None if the estimator has none (`bayes` under a `prior`).

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> print(risk.ridge(Model(d=10), 0.1, n=20).lam.round(4))
        0.1
        """
        return self.parameters.get("lam")

    @property
    def alpha(self) -> ScalarOrArray | None:
        """The penalty α = nλ, or None without d or λ.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> print(risk.ridge(Model(d=10), 0.1, n=20).alpha.round(4))
        2.0
        """
        return self.parameters.get("alpha")

    @property
    def kappa(self) -> ScalarOrArray | None:
        """The effective penalty κ, the root of κ·(1 − df₁/n) = λ.

        It is None, like `df1` and `df2`, except for ridge estimators in the limit.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> print(risk.ridge(Model(d=10), 0.1, n=20).kappa.round(4))
        0.1742
        """
        return self._fixed_point[0]

    @property
    def df1(self) -> ScalarOrArray | None:
        """The degrees of freedom df₁ = Σ t/(t + κ), over the eigenvalues t of Σ.

        For a model without d, it is per feature.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> print(risk.ridge(Model(d=10), 0.1, n=20).df1.round(4))
        8.5167
        """
        return self._fixed_point[1]

    @property
    def df2(self) -> ScalarOrArray | None:
        """The degrees of freedom df₂ = Σ t²/(t + κ)², over the eigenvalues t of Σ.

        For a model without d, it is per feature.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> print(risk.ridge(Model(d=10), 0.1, n=20).df2.round(4))
        7.2534
        """
        return self._fixed_point[2]

    @cached_property
    def _fixed_point(self) -> tuple[ScalarOrArray | None, ...]:
        """κ, df₁ and df₂, solved on first use: three more arrays would slow every long curve."""
        if self._solve_fixed_point is None:
            return None, None, None
        return tuple(part[()] for part in self._solve_fixed_point())

    def _encode_state(self, state: State) -> None:
        del state["_solve_fixed_point"], state["_problem"]
        get_response_var = state.pop("_get_response_var")
        state["response_var"] = get_response_var and get_response_var()
        state.update(kappa=self.kappa, df1=self.df1, df2=self.df2)

    def _decode_state(self, state: State) -> None:
        solution = state.pop("kappa"), state.pop("df1"), state.pop("df2")
        state["_solve_fixed_point"] = None if solution[0] is None else lambda: solution
        response_var = state.pop("response_var", None)
        state["_get_response_var"] = None if response_var is None else lambda: response_var
        state["_problem"] = None
        state["parameters"] = {k: view_read_only(v) for k, v in state["parameters"].items()}
        state.update(n=view_read_only(state["n"]), ratio=view_read_only(state["ratio"]))

    def to_dict(self) -> dict[str, Any]:
        """Return the attributes as columns, for `pandas.DataFrame`.

        Returns
        -------
        dict
            One flat array per attribute, or None. A simulation adds its standard errors.

        Examples
        --------
        >>> from rmtrisk import Model, risk
        >>> risk.ols(Model(d=10), n=[20, 50]).to_dict()["test"]
        array([2.  , 1.25])
        """
        columns = self._collect_columns(QUANTITIES)
        return {name: None if c is None else np.array(c).ravel() for name, c in columns.items()}

    def _collect_columns(self, stderr_fields: tuple[str, ...]) -> dict[str, Any]:
        columns: dict[str, Any] = {"n": self.n, "ratio": self.ratio, **self.parameters}
        # `lam` and `alpha` are always columns, so that tables of several estimators line up.
        columns |= {name: getattr(self, name) for name in ("lam", "alpha", *QUANTITIES)}
        if self.stderr is not None:
            columns |= {f"{name}_stderr": getattr(self.stderr, name) for name in stderr_fields}
            columns["heavy_tailed"] = self.heavy_tailed
        return columns

    def __repr__(self) -> str:
        shape, columns = np.shape(self.test), self._collect_columns(("test",))
        lines = format_summary({k: c for k, c in columns.items() if c is not None})
        title = f"Risk of {self.estimator}, {_ENGINE_DESCRIPTIONS[self.engine]}"
        if self.samples is not None:
            title += f" over {len(self.samples.test):,} trials"
        if self.samples is not None or self.engine == "given":
            lines.append(
                _CONDITIONAL_NOTE.format("row" if self.samples is None else "entry of samples")
            )
        if np.any(self.heavy_tailed):
            lines.append(HEAVY_TAILS)
        return "\n".join([title + (f", shape {shape}" if shape else ""), *lines])


def _compute_unexplained_fraction(test: ScalarOrArray, response_var: float | Array) -> Array:
    with np.errstate(over="ignore"):
        fraction: Array = test / np.where(response_var, response_var, np.nan)
    return fraction


def convert_excess_interval(ends: Array, noise_var: float, response_var: float) -> dict[str, Array]:
    """Map the lower and upper `ends` of the excess risk, on axis 0, to `INTERVAL_QUANTITIES`."""
    test = ends + noise_var
    r2 = 1 - _compute_unexplained_fraction(test[::-1], response_var)
    return {"excess": ends, "test": test, "r2": r2}


def slice_result(result: Risk, *index: slice) -> Risk:
    """Return the part of a grid of results that `index` selects."""
    arrays = ("n", "ratio", *QUANTITIES, "heavy_tailed")
    parts = {k: value[index] for k in arrays if (value := getattr(result, k)) is not None}
    parts["parameters"] = {k: np.asarray(value)[index] for k, value in result.parameters.items()}
    if solve := result._solve_fixed_point:
        parts["_solve_fixed_point"] = lambda: tuple(part[index] for part in solve())
    if result.stderr is not None:
        parts["stderr"] = slice_result(result.stderr, *index)
        parts["samples"] = slice_result(result.samples, slice(None), *index)
    return replace(result, **parts, _problem=None)


def format_summary(columns: dict[str, Any]) -> list[str]:
    """Return the lines of a table of arrays of one shape, without the middle rows of a long one."""
    size = np.size(next(iter(columns.values())))
    is_long = size > 2 * _EDGE_ROW_COUNT + 1
    indices = np.r_[:_EDGE_ROW_COUNT, size - _EDGE_ROW_COUNT : size] if is_long else np.arange(size)
    lines = format_table({k: np.asarray(c).flat[indices] for k, c in columns.items()})
    if is_long:
        lines.insert(_EDGE_ROW_COUNT + 1, "...")
    return lines


def format_table(columns: dict[str, Any]) -> list[str]:
    """Return the lines of a right-aligned table."""
    cells = [[name, *format_cells(column)] for name, column in columns.items()]
    return format_rows(cells, [max(map(len, column)) for column in cells])


def format_rows(cells: list[list[str]], widths: list[int]) -> list[str]:
    """Return one line for each row of the columns `cells`, right-aligned to `widths`."""
    template = "  ".join(f"%{width}s" for width in widths)
    return [template % row for row in zip(*cells, strict=True)]


def format_cells(column: Any) -> list[str]:
    """Return the table cells of a sequence of numbers, booleans, strings or None."""
    if not isinstance(column, np.ndarray) or column.dtype != float:
        return list(map(_format_cell, column))
    values = column.tolist()
    cells = ("%.6g " * len(values) % tuple(values)).split()
    for index in np.flatnonzero(np.abs(column) >= 1e6).tolist():  # where .6g rounds an integer
        cells[index] = _format_cell(values[index])
    return cells


def _format_cell(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return f"{value:.0f}" if abs(value) < 1e12 and value % 1 == 0 else f"{value:.6g}"


def build_risk(
    evaluation: Evaluation, model: Any, sizes: SampleSizes, estimator: Any, engine: str
) -> Risk:
    """Return the result for a `Model` and an `Estimator`, which are in higher layers."""
    bias, variance, train = [np.asarray(part)[()] for part in evaluation.components]

    def broadcast_copy(value: Array) -> ScalarOrArray:
        if not bias.ndim:
            return np.asarray(value)[()]
        if not np.ndim(value):
            return broadcast_scalar(value, bias.shape)
        copy = copy_read_only(value)
        return copy if copy.shape == bias.shape else np.broadcast_to(copy, bias.shape)

    if bias.ndim:
        excess, test = np.empty((2, *bias.shape))  # one allocation, for fewer page faults
        with np.errstate(over="ignore"):
            np.add(np.add(bias, variance, out=excess), model.noise_var, out=test)
    else:  # Python floats overflow without a warning
        total = float(bias) + float(variance)
        excess, test = np.float64(total), np.float64(total + model.noise_var)
    n, ratio = None if sizes.d is None else broadcast_copy(sizes.n), broadcast_copy(sizes.ratio)
    solve = evaluation.solve_fixed_point
    copied_sizes = sizes.replace_values(np.asarray(n if sizes.given == "n" else ratio))
    return Risk(
        bias,
        variance,
        excess=excess,
        test=test,
        train=train,
        parameters={name: broadcast_copy(value) for name, value in evaluation.parameters.items()},
        n=n,
        ratio=ratio,
        estimator=estimator.name,
        engine=engine,
        given=sizes.given,
        _solve_fixed_point=partial(solve, copied_sizes) if solve else None,
        _get_response_var=lambda: model.response_var,
        _problem=(model, estimator),
    )
