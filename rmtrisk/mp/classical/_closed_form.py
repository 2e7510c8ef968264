"""The Marchenko–Pastur law in closed form, arranged to avoid cancellation.

Lengths are in widths of the bulk: lo and hi are the distances from its edges, and s = √min(γ, 1/γ).
"""

import math

import numpy as np

from ..._core.types import SMALLEST_SUBNORMAL, Array
from ..._numerics.roots import find_root
from ..._numerics.special import compute_arctan_remainder
from .._spectral_distribution import compute_point_mass_stieltjes
from ._bulk import Bulk

_FAR_FIELD = 1e70  # in widths; beyond it the bulk is treated as a point mass


def compute_pdf(x: Array, bulk: Bulk) -> Array:
    square, hi = bulk.compute_edge_distances(x)
    hi *= (2 * bulk.mass / (np.pi * bulk.root * bulk.width)) ** 2
    square *= hi
    if not square.min(initial=1) > 0:
        if square.max() <= 0:  # a block wholly outside the bulk needs no square roots
            return np.zeros_like(square)
        square, x = square.clip(0.0, np.inf), x.clip(SMALLEST_SUBNORMAL, np.inf)
    square **= 0.5
    square /= x
    return square


def compute_tail_probability(lo: Array, hi: Array, side: Array, bulk: Bulk) -> Array:
    """Return the bulk's mass below a point (`side` = 1) or above it (−1).

    With θ the angle from that edge, r = √(lo·hi), L = (1 + s)·lo, H = (1 − s)·hi, w = 2sr/(L + H):

        π·probability = (θ − sin θ) + 4r·(L or H)/(L + H) ± (1 − s²)/s²·(w − atan w)
    """
    s = bulk.root
    is_lower = side > 0
    distance = np.where(is_lower, lo, hi)
    r = np.sqrt(lo * hi)
    tangent = distance / (r + SMALLEST_SUBNORMAL)  # of θ/2
    left, right = (1 + s) * lo, bulk.root_complement * hi
    weighted_root = r / (left + right + SMALLEST_SUBNORMAL)
    probability = tangent * distance
    probability -= compute_arctan_remainder(tangent)
    probability += 2 * weighted_root * np.where(is_lower, left, right)
    remainder = compute_arctan_remainder(2 * s * weighted_root)
    probability += side * remainder * (bulk.root_complement * (1 + s) / (2 * s * s))
    normalized: Array = probability * (2 / np.pi)
    return normalized


def compute_quantile(below: Array, above: Array, bulk: Bulk) -> Array:
    """Return the point with the fractions `below` and `above` of the bulk on each side."""
    side = np.where(below < above, 1.0, -1.0)
    probability = np.minimum(below, above)
    solvable = probability > 1e-150  # False for NaN, and within round-off of the edge
    target = np.where(solvable, probability, 0.5)

    def compute_step(t: Array, target: Array, side: Array, *fields: Array) -> tuple[Array, Array]:
        active = Bulk(*fields) if fields else bulk
        lo, hi = np.where(side > 0, t, 1 - t), np.where(side > 0, 1 - t, t)
        probability = compute_tail_probability(lo, hi, side, active)
        # A tail is close to a power of the distance, so take the step on logarithmic axes.
        residual = np.log(probability / target)
        power = t * active.compute_density(lo, hi) / probability
        return residual, -t * np.expm1(-residual / power)

    # Start from the larger of the soft-edge and hard-edge approximations.
    edge = np.where(side > 0, bulk.gap, bulk.gap + 1)
    soft_start = np.cbrt(0.75 * np.pi * bulk.root * edge * target) ** 2
    start = np.maximum(soft_start, (np.pi / 4 * bulk.root * target) ** 2)
    bulk_fields = bulk if np.ndim(bulk.width) else ()
    distance = find_root(compute_step, start, 0.0, 0.9, target, side, *bulk_fields)
    offset = np.where(solvable, distance.reshape(np.shape(target)) * bulk.width, 0 * probability)
    from_lower: Array = bulk.lower + (bulk.lower_error + offset)
    return np.where(side > 0, from_lower, bulk.upper + (bulk.upper_error - offset))


def compute_stieltjes(lo: Array, hi: Array, y: Array, order: int, bulk: Bulk) -> Array:
    """Return derivative `order` of the normalized bulk's transform, at Im z = y ≥ 0."""
    s = bulk.root
    # r = √((z − a)(z − b)), on the branch that tends to z. Real arithmetic is three times faster.
    real, half_imag = lo * hi + y * y, 0.5 * y * (lo - hi)
    larger = np.sqrt(0.5 * (np.abs(real + 2j * half_imag) + np.abs(real)))
    smaller = np.abs(half_imag) / (larger + SMALLEST_SUBNORMAL)
    inside = real > 0
    r_real = np.copysign(np.where(inside, smaller, larger), lo - hi)
    r_imag = np.where(inside, larger, smaller)

    # m = 2/(1 − s² − z − r) at scale 1, where the width is 4s.
    u, v = 0.5 * bulk.root_complement - lo - r_real, y + r_imag
    weight = 2 / (u * u + v * v)
    m = _make_complex(u * weight, v * weight)
    if order:
        m = _differentiate_stieltjes(
            m, _make_complex(lo + bulk.gap, y), _make_complex(r_real, r_imag), s / 4, order
        )

    distance = np.abs(lo) + y
    has_hard_edge = bulk.root_complement == 0
    if np.fmax.reduce(distance, axis=None, initial=0) > _FAR_FIELD or np.any(has_hard_edge):
        point_mass = compute_point_mass_stieltjes(_make_complex(lo, y), order)
        m = np.where(distance > _FAR_FIELD, point_mass, m)
        # At a hard edge m tends to 1/√(−sz/4), while the squares above underflow.
        near_hard_edge = (distance < 1 / _FAR_FIELD) & has_hard_edge
        pochhammer = math.prod(k + 0.5 for k in range(order))
        m = np.where(near_hard_edge, 2 * pochhammer * _make_complex(-lo, -y) ** (-0.5 - order), m)
    return m


def _differentiate_stieltjes(m: Array, z: Array, r: Array, c: float | Array, order: int) -> Array:
    """Match the Taylor coefficients of c·z·m² + (z − const)·m + 1 = 0, where ∂/∂m is r."""
    taylor = [m]
    for k in range(1, order + 1):
        current = sum(taylor[j] * taylor[k - j] for j in range(1, k))
        previous = sum(taylor[j] * taylor[k - 1 - j] for j in range(k))
        taylor.append(-(c * (z * current + previous) + taylor[-1]) / r)
    return float(math.factorial(order)) * taylor[-1]


def _make_complex(real: Array, imag: Array) -> Array:
    z = np.empty(np.broadcast(real, imag).shape, complex)
    z.real, z.imag = real, imag
    return z
