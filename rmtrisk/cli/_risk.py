"""`rmtrisk risk`."""

import math
from argparse import ArgumentParser, Namespace, _SubParsersAction
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .. import risk
from .._core.result import PLOT_QUANTITIES, Risk, slice_result
from .._core.types import Array
from .._core.validation import (
    check_choice,
    check_integer,
    check_integer_array,
    check_range,
    require_size,
)
from ..estimators import Estimator, RidgeEstimator, RidgeRegression
from ..model import Model, get_eigenbasis
from . import _estimators, _intervals, _output, _records, _values
from ._values import Grid, format_option
lazy from .. import exact, plot, simulate

_EXAMPLES = f"""\
{_values.LIST_HELP}
A COV is a number, a .npy file with a vector or a matrix, or one of
{_values.FAMILY_HELP}

examples:
  rmtrisk risk --ratio 0.1:4 --lam 0.1 --format json
  rmtrisk risk --d 100 --n 20:400 --lam 0,0.1,optimal --cov ar1:0.8 --plot risk.png
  rmtrisk risk --d 100 --n 50,200 --alpha 1:1000:7
  rmtrisk risk --d 100 --n 50,200 --estimator ols
  rmtrisk risk --d 25 --r2 0.2 --n 100:2000 --lam optimal --interval 0.9 --plot band.png
  rmtrisk risk --d 20 --n 10:40 --lam 0.001 --exact --simulate 2000
  rmtrisk risk --d 100 --n 80 --lam 1e-3:10 --plot parts.png --show bias,variance,excess"""
_PLOT_POINT_COUNT = 500  # per range on the horizontal axis


def register_command[P: ArgumentParser](commands: _SubParsersAction[P]) -> None:
    parser = commands.add_parser(
        "risk",
        help="the risk of a regression estimator",
        description="The risk of an estimator; by default ridge, (X'X + n*lam*I)^-1 X'y.",
        epilog=_EXAMPLES,
    )
    sizes = parser.add_argument_group("sample size").add_mutually_exclusive_group(required=True)
    sizes.add_argument("--n", metavar="LIST", help="numbers of samples")
    sizes.add_argument("--ratio", metavar="LIST", help="values of d/n")
    _estimators.add_options(parser.add_argument_group("estimator"))

    model = parser.add_argument_group("model")
    model.add_argument("--d", type=float, help="number of features (default: from a file)")
    model.add_argument("--cov", metavar="COV", default="1", help="covariance of a row (default: 1)")
    model.add_argument("--test-cov", metavar="COV", help="test covariance (default: --cov)")
    model.add_argument("--noise-var", type=float, metavar="V", help="(default: 1)")
    beta = model.add_mutually_exclusive_group()
    beta.add_argument(
        "--signal", type=float, help="mean squared norm of random coefficients (default: 1)"
    )
    beta.add_argument(
        "--r2", type=float, help="the share of Var y = 1 that random coefficients explain"
    )
    beta.add_argument("--coef", metavar="FILE", help="fixed coefficients, as a .npy file")
    beta.add_argument("--prior", metavar="COV", help="covariance of random coefficients")

    finite = parser.add_argument_group("finite n, in addition to the limit")
    finite.add_argument("--exact", action="store_true", help="the mean risk for Gaussian rows")
    finite.add_argument(
        "--interval",
        type=float,
        metavar="P",
        help="the range of one fit's risk, with probability P",
    )
    finite.add_argument("--simulate", type=float, metavar="N", help="the mean over N designs")
    finite.add_argument(
        "--design",
        choices=("gaussian", "rademacher", "student"),
        help="the simulated entries (default: gaussian)",
    )
    finite.add_argument("--seed", type=int, default=0, help="(default: 0)")
    finite.add_argument("--jobs", type=int, help="processes; -1 is every core (default: 1)")

    _output.add_options(parser).add_argument(
        "--show",
        metavar="NAMES",
        default="test",
        help=f"quantities to plot and compare: {','.join(PLOT_QUANTITIES)} (default: test)",
    )
    parser.set_defaults(run=_run_command)


def _run_command(options: Namespace) -> None:
    _output.check_plot_path(options.plot)
    options.show = [check_choice(k, "--show", PLOT_QUANTITIES) for k in options.show.split(",")]
    if options.plot is not None and "r2" in options.show and len(options.show) > 1:
        raise ValueError("--plot cannot draw r2 and a risk on one axis; use --show r2 alone")
    model, (estimators, grids) = _build_model(options), _estimators.parse_options(options)
    for name in ("n", "alpha"):
        if getattr(options, name) is not None and model.d is None:
            hint = "--ratio" if name == "n" else "--lam"
            raise ValueError(f"--{name} requires the number of features; add --d, or use {hint}")
    for engine in ["exact"] * options.exact + ["simulate"] * (options.simulate is not None):
        if options.n is None:
            raise ValueError(f"--{engine} requires integer sample sizes; use --n and --d")
        if engine not in estimators[0].engines:
            raise ValueError(f"--{engine} does not support --estimator {estimators[0].name}")
    if options.design is not None and options.simulate is None:
        raise ValueError("--design sets the entries of a simulation; add --simulate N")
    if options.interval is not None:
        _intervals.check_options(options, model, estimators[0])

    def compute_risks(function: Callable[..., Risk], axes: dict[str, Array]) -> list[Risk]:
        return [_compute_on_grid(function, model, cls, axes, options) for cls in estimators]

    functions: dict[str, Callable[..., Risk]] = {"limit": risk.compute_risk}
    functions |= {"exact": exact.compute_risk} if options.exact else {}
    axes, x, plot_points = _generate_axes(model, grids, options)
    engines = {name: compute_risks(function, axes) for name, function in functions.items()}
    if options.simulate is not None:
        theory = dict(zip(estimators, engines.get("exact", engines["limit"]), strict=True))
        engines["simulated"] = _simulate_risks(model, theory, axes, options)
    if options.plot is not None:
        curves = {name: compute_risks(f, axes | {x: plot_points}) for name, f in functions.items()}
        results = [*results for results in (engines | curves).values()]
        with _output.open_plot_file(options.plot) as ax:
            plot.risk(*results, quantity=options.show, x=x, interval=options.interval, ax=ax)
    features = "" if model.d is None else f"d = {model.d}, "
    heading = f"# {features}noise variance {model.noise_var:g}"
    settings = [_estimators.get_settings(cls, options).items() for cls in estimators]
    strings = [{k: value for k, value in items if isinstance(value, str)} for items in settings]
    _records.write_risk_records(engines, strings, options, heading)


def _build_model(options: Namespace) -> Model:
    texts = {name: getattr(options, name) for name in ("cov", "test_cov", "prior")}
    texts = {name: text for name, text in texts.items() if text is not None}
    arguments: dict[str, Any] = {
        name: _values.parse_covariance(text, format_option(name), None)
        for name, text in texts.items()
        if not _values.is_family(text)
    }
    if options.coef is not None:
        coef = _values.load_array(options.coef, "--coef")
        arguments["coef"] = coef.ravel() if coef.ndim == 2 and 1 in coef.shape else coef
    lengths = [len(value) for value in arguments.values() if np.ndim(value)]
    d = next(iter(lengths), None) if options.d is None else check_integer(options.d, "--d")
    families = {name: text for name, text in texts.items() if name not in arguments}
    per_feature = bool(lengths) or len(set(families.values())) > 1 or "prior" in families
    for name, text in families.items():
        arguments[name] = _values.parse_covariance(text, format_option(name), d, per_feature)
    if options.r2 is not None:
        if options.noise_var is not None:
            raise ValueError("--r2 sets the noise variance to 1 - R2; omit --noise-var")
        r2 = float(check_range(options.r2, "--r2", 0, 1))
        model = Model.from_r2(r2, d, cov=arguments.pop("cov"))
        return replace(model, **arguments) if arguments else model
    noise_var = 1.0 if options.noise_var is None else options.noise_var
    return Model(d, noise_var=noise_var, signal=options.signal, **arguments)


def _generate_axes(
    model: Model, grids: dict[str, Grid], options: Namespace
) -> tuple[dict[str, Array], str, Array]:
    """Return the points of each axis, the longest axis, and its refined points for a plot."""
    rank = get_eigenbasis(model).rank
    if options.n is not None:
        size, grid, pole = "n", Grid.from_string(options.n, "--n", True, check_integer_array), rank
    else:
        size, grid = "ratio", Grid.from_string(options.ratio, "--ratio")
        pole = (model.d or 1) / rank if rank else np.inf
    generators = {name: partial(grid.generate_points, []) for name, grid in grids.items()}
    generators[size] = partial(grid.generate_points, [pole])
    axes = {name: generate() for name, generate in generators.items()}
    require_size(math.prod(map(len, axes.values())), "the output", _values.MAX_RECORDS, "records")
    x = max((size, *grids), key=lambda name: axes[name].size)
    return axes, x, generators[x](_PLOT_POINT_COUNT)


def _compute_on_grid(
    compute_risk: Callable[..., Risk],
    model: Model,
    estimator: type[Estimator],
    axes: dict[str, Array],
    options: Namespace,
) -> Risk:
    """Return the risk on the outer product of `axes`, of which the sample size is the last."""
    *_, size = axes
    mesh = dict(zip(axes, np.ix_(*axes.values()), strict=True)) if estimator.parameter_specs else {}
    mesh.pop(size, None)
    alpha = None if "alpha" in estimator.parameter_specs else mesh.pop("alpha", None)
    if alpha is not None:
        mesh["lam"] = alpha / (axes["n"] if size == "n" else (model.d or 1) / axes["ratio"])
    instance = estimator(**mesh, **_estimators.get_settings(estimator, options))
    result = compute_risk(model, instance, **{size: axes[size]})
    if alpha is None:
        return result
    alpha = np.broadcast_to(alpha, np.shape(result.test))
    return replace(result, parameters={**result.parameters, "alpha": alpha})


def _simulate_risks(
    model: Model, theory: dict[type[Estimator], Risk], axes: dict[str, Array], options: Namespace
) -> list[Risk]:
    """Simulate each estimator. Ridge estimators share one run, at the penalties of `theory`."""
    simulate_risk = partial(
        simulate.compute_risk,
        trials=check_integer(options.simulate, "--simulate"),
        design=options.design or "gaussian",
        rng=check_integer(options.seed, "--seed", 0),
        n_jobs=options.jobs,
    )
    penalties = {
        cls: np.atleast_2d(result.parameters["lam"])
        for cls, result in theory.items()
        if issubclass(cls, RidgeEstimator) and result.parameters.keys() == {"lam", "alpha"}
    }
    if penalties:
        ridge = simulate_risk(model, RidgeRegression(np.vstack([*penalties.values()])), n=axes["n"])
    results, start = [], 0
    for cls in theory:
        if cls in penalties:
            rows = slice(start, start := start + len(penalties[cls]))
            results.append(replace(slice_result(ridge, rows), estimator=cls.name))
        else:
            results.append(_compute_on_grid(simulate_risk, model, cls, axes, options))
    return results
