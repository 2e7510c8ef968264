"""E f(x) by adaptive quadrature, with the density evaluated on all active panels at once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre

from .._core.errors import ConvergenceError
from .._core.types import EPS, Array, ScalarOrArray
from ._breakpoints import find_breakpoints

type Density = Callable[[Array, Array, Array], ScalarOrArray]

_ORDER = 12
_INITIAL_PANELS = 256  # the nodes then leave no gap wider than 0.05% of an interval
_PANEL_TOLERANCE = 0.1  # as a fraction of the total tolerance
_MAX_ROUNDOFF = 1e-7  # relative error tolerated in an integrand with a pole at an edge
_HALF_PI_ERROR = np.cos(np.pi / 2)  # π/2 minus its nearest double
_MAX_HALVINGS = 480  # sin² θ underflows after this many
_MAX_ACTIVE_PANELS = 4000  # plus 16 per initial panel


class Measure(NamedTuple):
    """An atom at zero, and a density on intervals.

    `pieces` holds the start, the width and the mass of each interval. `density(piece, lo, hi)` is
    dμ/dlo at lo widths from its start and hi from its end. In θ, for lo = sin² θ, edges are smooth.
    """

    pieces: Array
    density: Density
    atom: float | Array = 0.0
    rtol: float = 1e-12
    is_truncated: bool = False  # the support extends past the pieces, where the density underflows

    def compute_probability(self, lb: float, ub: float) -> ScalarOrArray:
        """Return P(lb ≤ X ≤ ub) by quadrature; a CDF difference cancels on a narrow range."""
        bulk_mass, _ = self.integrate(np.ones_like, lb, ub)
        return np.float64(bulk_mass + self.atom * (lb <= 0 <= ub))

    def integrate(
        self,
        integrand: Callable[[Array], Array],
        lb: float = -np.inf,
        ub: float = np.inf,
        breakpoints: Sequence[float] = (),
    ) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Return ∫ f dμ and ∫ |f| dμ over the bulk, to `rtol` of the latter; f is vectorized."""
        lower, width, masses = self.pieces.T
        offsets = (np.array([lb, ub, *breakpoints])[:, None] - lower) / width
        angles = np.arcsin(np.sqrt(offsets.clip(0, 1)))

        def apply_rule(piece: Array, start: Array, stop: Array) -> tuple[Array, ...]:
            """Return ∫ f, ∫ |f| and the round-off error, with panels along the last axis."""
            rule_index = (start > angles[0, piece]) + 2 * (stop < angles[1, piece])
            nodes, weights = _build_quadrature_rules().take(rule_index, axis=1)
            radius, piece_width = (stop - start) / 2, width[piece, None]
            lo, hi, product = _compute_sine_products(start[:, None] + radius[:, None] * (1 + nodes))
            weights *= product
            weights *= self.density(piece.repeat(_ORDER), lo.ravel(), hi.ravel()).reshape(lo.shape)
            points = lower[piece, None] + piece_width * lo
            values = np.moveaxis(integrand(points.ravel()), 0, -1)
            terms = values.reshape(*values.shape[:-1], *lo.shape) * weights
            roundoff = np.fmin(np.abs(points) / (product**2 * (piece_width / EPS)), _MAX_ROUNDOFF)
            magnitudes, ones = np.abs(terms), np.ones(_ORDER)
            sums = terms @ ones, magnitudes @ ones, (magnitudes * roundoff) @ ones
            return tuple(part * (2 * radius) for part in sums)

        with np.errstate(all="ignore"):
            piece, start, stop = _make_initial_panels(np.abs(lower) / width, masses, angles)
            if not piece.size:
                return np.float64(0), np.float64(0)
            return _refine_panels(apply_rule, piece, start, stop, self.rtol)


def _compute_sine_products(angle: Array) -> tuple[Array, Array, Array]:
    """Return sin², cos² and sin·cos of an `angle` in [0, π/2], from one trigonometric call."""
    complement = np.pi / 2 - angle + _HALF_PI_ERROR
    smaller = np.sin(np.minimum(angle, complement))
    square, is_lower = smaller * smaller, angle < complement
    rest = 1 - square
    return np.where(is_lower, square, rest), np.where(is_lower, rest, square), smaller * rest**0.5


def compute_expectation(
    func: Callable[[float], Any], measure: Measure, lb: float, ub: float, points: Array | None
) -> ScalarOrArray:
    """Return atom·func(0) + ∫ func dμ from `lb` to `ub`, with extra breakpoints `points`."""
    lower, width, _ = measure.pieces.T
    upper = lower + width
    with np.errstate(all="ignore"):
        total: ScalarOrArray = np.float64(0)
        if measure.atom and lb <= 0 <= ub:
            total = measure.atom * np.asarray(evaluate_at_zero(func, np.float64(0)))
        # Offsets from lower, because upper rounds to lower in a bulk narrower than one ulp.
        if not np.any(np.maximum(lb - lower, 0) < np.minimum(ub - lower, width)):
            return total
        start, stop = np.clip([lb, ub], lower[0], upper[-1])
        breakpoints, is_complete = find_breakpoints(func, start, stop)
        evaluate = partial(_evaluate_nodes, func, is_complete and not breakpoints)
        if points is not None:
            breakpoints, is_complete = [*breakpoints, *points], True
        integral, magnitude = measure.integrate(evaluate, lb, ub, breakpoints)
        if measure.is_truncated:
            _check_truncation(func, measure, lb, ub, magnitude)
        if not is_complete and np.any((magnitude == 0) & (total == 0)):
            raise build_zero_integrand_error()
        return total + integral


def _evaluate_nodes(func: Callable[[Any], Any], is_branch_free: bool, nodes: Array) -> Array:
    """Return `func` at each node, in one call if it is a branch-free, element-wise expression."""
    if is_branch_free:
        with suppress(Exception):  # func need only accept numbers; the loop reports its errors
            values, stride = np.asarray(func(nodes.copy())), nodes.size // 5
            expected = np.array([func(x) for x in nodes[::stride]])
            if values.shape == nodes.shape and expected.ndim == 1:
                errors = np.abs(values[::stride] - expected)
                if (errors <= 8 * EPS * np.abs(expected)).all():
                    return values
    return np.array([func(x) for x in nodes])


def build_zero_integrand_error() -> ConvergenceError:
    return ConvergenceError(
        "the integrand, or an entry of it, is 0 at every quadrature node but may be nonzero in a "
        "narrow window between them; pass the window's bounds as points=[start, stop], or "
        "points=[] if there is none"
    )


def _check_truncation(
    func: Callable[[float], Any], measure: Measure, lb: float, ub: float, magnitude: ScalarOrArray
) -> None:
    """Raise unless func·density is negligible where the range of integration was truncated."""
    for index, offset in ((0, 0.0), (-1, 1.0)):
        lower, width, _ = measure.pieces[index]
        x = lower + width * offset
        density = measure.density(np.array(index), np.array(offset), np.array(1 - offset))
        if lb <= x <= ub and not np.all(np.abs(func(x)) * density <= measure.rtol * magnitude):
            raise ConvergenceError(
                f"the integrand is not negligible at x = {x:g}, past which the density "
                "underflows; the integral may diverge"
            )


def evaluate_at_zero(f: Callable[[Any], Any], zero: Any) -> Any:
    """Return f(0), or raise ValueError if it is undefined."""
    message = "f is undefined at 0, the location of the atom; define f(0), or pass lb above 0"
    try:
        value = f(zero)
    except (ValueError, ZeroDivisionError) as error:
        raise ValueError(message) from error
    if np.any(np.not_equal(value, value)):
        raise ValueError(message)
    return value


@cache
def _build_quadrature_rules() -> Array:
    """Return the nodes and weights of the Gauss, left and right Radau, and Lobatto rules.

    A discontinuity between a panel's endpoint and its first node would go undetected, so only the
    endpoints of the whole range, where f may be singular, are excluded.
    """
    rules = []
    for last_terms in ([0, 0, 1], [0, 1, 1], [0, -1, 1], [-1, 0, 1]):
        series = np.append(np.zeros(_ORDER - 2), last_terms)
        nodes = legendre.legroots(series).real
        nodes -= legendre.legval(nodes, series) / legendre.legval(nodes, legendre.legder(series))
        moments = 2 * np.eye(_ORDER)[0]
        rules.append([nodes, np.linalg.solve(legendre.legvander(nodes, _ORDER - 1).T, moments)])
    return np.swapaxes(rules, 0, 1)


def _make_initial_panels(gap: Array, masses: Array, angles: Array) -> tuple[Array, ...]:
    """Return uniform and graded panels; near γ = 1 the density varies within √gap of θ = 0.

    The rows of `angles` are θ in each interval at lb, at ub and at each breakpoint.
    """
    first, last = angles[:2]
    counts = np.fmax(np.ceil(_INITIAL_PANELS * masses / masses[first < last].sum()), 2)
    fractions = np.arange(_INITIAL_PANELS)[:, None] / counts
    uniform = np.where(fractions < 1, first + (last - first) * fractions, last)
    graded = np.sqrt(np.where(gap, gap, 1e-24)) * 8.0 ** np.arange(24)[:, None]
    bounds = np.sort(np.vstack([uniform, graded, angles]).clip(first, last), axis=0)
    start, stop = bounds[:-1], bounds[1:]
    return np.nonzero(start < stop)[1], start[start < stop], stop[start < stop]


def _refine_panels(
    rule: Callable[..., tuple[Array, ...]], piece: Array, start: Array, stop: Array, rtol: float
) -> tuple[ScalarOrArray, ScalarOrArray]:
    """Return ∫ f and ∫ |f|, bisecting each panel until its integral converges."""
    coarse = rule(piece, start, stop)[0]
    total, magnitude = np.zeros(()), np.zeros(())
    max_panels = _MAX_ACTIVE_PANELS + 16 * piece.size
    for _ in range(_MAX_HALVINGS):
        middle, count = (start + stop) / 2, piece.size
        piece, start, stop = np.tile(piece, 2), np.append(start, middle), np.append(middle, stop)
        fine, magnitudes, roundoff = rule(piece, start, stop)
        if count > max_panels or not np.isfinite(fine).all():
            break
        tolerance = _PANEL_TOLERANCE * rtol * (magnitude + magnitudes.sum(axis=-1, keepdims=True))
        tolerance = tolerance + roundoff[..., :count] + roundoff[..., count:]
        error = np.abs(fine[..., :count] + fine[..., count:] - coarse)
        done = np.tile((error <= tolerance).reshape(-1, count).all(axis=0), 2)
        total = total + fine[..., done].sum(axis=-1)
        magnitude = magnitude + magnitudes[..., done].sum(axis=-1, keepdims=True)
        if done.all():
            return total, magnitude[..., 0]
        piece, start, stop, coarse = (piece[~done], start[~done], stop[~done], fine[..., ~done])
    raise ConvergenceError(
        f"quadrature did not converge to rtol={rtol:.0e}; the integral may diverge, or the "
        "integrand may be singular, undefined or noisy (such as float32) in the bulk"
    )
