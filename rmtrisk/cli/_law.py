"""`rmtrisk law`."""

from argparse import ArgumentParser, Namespace, _SubParsersAction

import numpy as np

from .. import mp
from .._core.types import Array
from .._core.validation import check_finite, check_integer, check_range
from ..mp import SpectralDistribution
from . import _output, _values
from ._formats import write_records
from ._values import Grid
lazy from .. import plot

_EXAMPLES = f"""\
{_values.LIST_HELP}

examples:
  rmtrisk law --ratio 2 --plot law.png
  rmtrisk law --ratio 0.5 --scale 3 --x 1,2,5 --format json
  rmtrisk law --ratio 0.5 --q 0.01,0.5,0.99 --format csv
  rmtrisk law --ratio 0.5 --cov ar1:0.8 --d 100 --plot law.png"""
_POINT_COUNT = 41


def register_command[P: ArgumentParser](commands: _SubParsersAction[P]) -> None:
    parser = commands.add_parser(
        "law",
        help="the Marchenko-Pastur law",
        description="The density and the distribution of the eigenvalues of X'X/n.",
        epilog=_EXAMPLES,
    )
    parser.add_argument("--ratio", type=float, required=True, help="d/n")
    covariance = parser.add_mutually_exclusive_group()
    covariance.add_argument(
        "--scale", type=float, default=1.0, help="variance of an entry (default: 1)"
    )
    covariance.add_argument(
        "--cov", help=f"covariance of a row: a number, a .npy file, {_values.FAMILY_HELP}"
    )
    parser.add_argument("--d", type=float, help="number of features, for a family in --cov")
    points = parser.add_mutually_exclusive_group()
    points.add_argument("--x", metavar="LIST", help="points (default: across the support)")
    points.add_argument("--q", metavar="LIST", help="use the quantiles of these probabilities")
    _output.add_options(parser)
    parser.set_defaults(run=_run_command)


def _run_command(options: Namespace) -> None:
    _output.check_plot_path(options.plot)
    law = _build_distribution(options)
    lower, upper = law.edges
    columns = {}
    if options.q is not None:
        probabilities = Grid.from_string(options.q, "--q").generate_points()
        columns["q"] = check_range(probabilities, "--q", 0, 1)
        x = np.asarray(law.ppf(columns["q"]))
    elif options.x is not None:
        x = check_finite(Grid.from_string(options.x, "--x").generate_points(), "--x")
    else:
        x = _make_default_grid(law)
    columns |= {"x": x} | {name: getattr(law, name)(x) for name in ("pdf", "cdf", "sf")}

    if options.plot is not None:
        with _output.open_plot_file(options.plot) as ax:
            plot.law(law, ax=ax)
    interval_count = len(law.intervals)
    heading = (
        f"# ratio {law.ratio:g}: atom {law.atom:.6g} at 0, bulk from {lower:.6g} to {upper:.6g}"
        f"{f' in {interval_count} intervals' if interval_count > 1 else ''}, mean {law.mean():.6g}"
    )
    write_records(columns, options.format, heading)


def _build_distribution(options: Namespace) -> SpectralDistribution:
    if options.cov is None:
        return mp.MarchenkoPastur(options.ratio, options.scale)
    d = None if options.d is None else check_integer(options.d, "--d")
    cov = _values.parse_covariance(options.cov, "--cov", d)
    if isinstance(cov, float):
        return mp.MarchenkoPastur(options.ratio, cov)
    law = mp.DeformedMarchenkoPastur(options.ratio, cov)
    if d not in (None, law.spectrum.d):
        raise ValueError(f"--d is {d}, but --cov has {law.spectrum.d} features; omit --d")
    return law


def _make_default_grid(law: SpectralDistribution) -> Array:
    """Return a uniform grid for the classical bulk, or quantiles for one that may span decades."""
    if isinstance(law, mp.MarchenkoPastur):
        # An edge that is rounded into the bulk has a density of order √eps, so round it outward.
        edges = np.array(law.edges)
        lower, upper = np.where(law.pdf(edges) > 0, np.nextafter(edges, [0, np.inf]), edges)
        return np.union1d([0.0] if law.atom else [], np.linspace(lower, upper, _POINT_COUNT))
    quantiles = law.isf(np.linspace(0, law.sf(0), _POINT_COUNT)[1:-1])
    return np.union1d(np.append(law.support(), law.intervals), quantiles)
