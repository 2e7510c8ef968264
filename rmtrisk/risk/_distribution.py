"""The distribution of the excess risk of one fit."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy import special, stats

from .._core.result import format_table
from .._core.sample_sizes import SampleSizes
from .._core.storage import register_class, view_read_only
from .._core.types import Array, ScalarOrArray
from .._core.validation import check_broadcast_shape, check_probability, check_range
from .._theory.moment_matching import (
    MAX_NEGATIVE_PENALTY_CORRECTION,
    MIN_DOF_GAP,
    fit_distribution,
)
from ..estimators import Estimator, RidgeEstimator, check_estimator
from ..model import Model, check_model, get_eigenbasis

_MAX_TABLE_ROWS = 10


@register_class("rmtrisk.risk", read_only=True)
@dataclass(frozen=True, repr=False, eq=False)
class RiskDistribution:
    """The distribution of the excess risk of one fit, at each point of a curve.

    It is that of `location + scale·(U/V)^power`, for independent χ² variables U and V that are
    divided by their means. The methods follow a frozen distribution of `scipy.stats`, and their
    arguments broadcast with the points. Add σ² to a quantile for that of the test error.

    Attributes
    ----------
    location, scale : float or ndarray
        The lower end of the support, and the factor. A `scale` of 0 is a point mass.
    numerator_dof, noncentrality : float or ndarray
        The parameters of U.
    denominator_dof : float or ndarray
        The degrees of freedom of V.
    power : float or ndarray
        The exponent, from 1 to 2.
    n : float or ndarray
        The sample size.
    estimator : str
        The name of the estimator.

    See Also
    --------
    compute_distribution : The function that returns this class.

    Examples
    --------
    >>> from rmtrisk.estimators import LeastSquares
    >>> compute_distribution(Model(d=10), LeastSquares(), n=21)
    Excess risk of one fit of ols, over X, the noise and a random β
     n  mean       std        5%     50%      95%
    21     1  0.707107  0.286076  0.8238  2.29449
    """

    location: ScalarOrArray
    scale: ScalarOrArray
    numerator_dof: ScalarOrArray
    denominator_dof: ScalarOrArray
    noncentrality: ScalarOrArray
    power: ScalarOrArray
    n: ScalarOrArray
    estimator: str

    def mean(self) -> ScalarOrArray:
        """Return the mean.

        Returns
        -------
        float or ndarray
            The mean, which is infinite for least squares within one row of the rank.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> compute_distribution(Model(d=10), LeastSquares(), n=[11, 21]).mean()
        array([inf,  1.])
        """
        return self.location + self._multiply_scale(self._compute_ratio_moment(self.power))

    def std(self) -> ScalarOrArray:
        """Return the standard deviation.

        Returns
        -------
        float or ndarray
            The standard deviation, which is infinite for least squares within three rows of the
            rank.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> compute_distribution(Model(d=10), LeastSquares(), n=[13, 21]).std().round(4)
        array([   inf, 0.7071])
        """
        first, second = (self._compute_ratio_moment(k * self.power) for k in (1, 2))
        return self._multiply_scale(np.sqrt(second - np.where(second == np.inf, 0, first * first)))

    def cdf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the probability that the excess risk is at most `x`.

        Parameters
        ----------
        x : array_like
            The excess risk.

        Returns
        -------
        float or ndarray
            The probability.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> compute_distribution(Model(d=10), LeastSquares(), n=[172, 173]).cdf(0.1).round(4)
        array([0.8978, 0.9006])
        """
        return self._evaluate_ratio(special.fdtr, stats.ncf.cdf, self._standardize(x))[()]

    def sf(self, x: ArrayLike) -> ScalarOrArray:
        """Return the probability that the excess risk exceeds `x`.

        Parameters
        ----------
        x : array_like
            The excess risk.

        Returns
        -------
        float or ndarray
            1 − `cdf(x)`, without cancellation.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> print(compute_distribution(Model(d=10), LeastSquares(), n=19).sf(1).round(4))
        0.5
        """
        return self._evaluate_ratio(special.fdtrc, stats.ncf.sf, self._standardize(x))[()]

    def ppf(self, q: ArrayLike) -> ScalarOrArray:
        """Return the quantile of the excess risk.

        Parameters
        ----------
        q : array_like
            The probability, from 0 to 1.

        Returns
        -------
        float or ndarray
            The excess risk that one fit stays below with probability `q`.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> print(compute_distribution(Model(d=10), LeastSquares(), n=19).ppf(0.5).round(4))
        1.0
        """
        q = check_range(q, "q", 0, 1)
        check_broadcast_shape(q=q, n=self.n)
        ratio = self._evaluate_ratio(special.fdtri, stats.ncf.ppf, q)
        return self.location + self._multiply_scale(
            (ratio / self._compute_f_factor()) ** self.power
        )

    def interval(self, confidence: ArrayLike = 0.9) -> tuple[ScalarOrArray, ScalarOrArray]:
        """Return the interval with equal tails that holds the excess risk of one fit.

        Parameters
        ----------
        confidence : array_like, default 0.9
            The probability of the interval, strictly between 0 and 1.

        Returns
        -------
        low, high : float or ndarray
            Its ends.

        Examples
        --------
        >>> from rmtrisk.estimators import LeastSquares
        >>> np.round(compute_distribution(Model(d=10), LeastSquares(), n=21).interval(0.9), 4)
        array([0.2861, 2.2945])
        """
        confidence = check_probability(confidence, "confidence")
        check_broadcast_shape(confidence=confidence, n=self.n)
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def _compute_ratio_moment(self, order: ScalarOrArray) -> Array:
        """Return E (U/V)^order."""
        dofs = self.numerator_dof, self.noncentrality, self.denominator_dof
        u, shift, v = (np.asarray(dof / 2) for dof in dofs)
        order = np.asarray(order)
        with np.errstate(all="ignore"):
            # SciPy's ₁F₁ can be NaN at an integer order, where it is a polynomial of degree ≤ 4.
            polynomial = sum(
                special.binom(order, k) * shift**k / special.poch(u, k) for k in range(5)
            )
            is_integer = np.abs(order - np.rint(order)) < 1e-12
            moment = np.where(is_integer, polynomial, special.hyp1f1(-order, u, -shift))
            moment *= special.poch(u, order) / special.poch(v - order, order)
            moment *= (v / (u + shift)) ** order
        return np.where(v <= order, np.inf, moment)

    def _compute_f_factor(self) -> ScalarOrArray:
        """Return the ratio of SciPy's non-central F variable to U/V."""
        return 1 + self.noncentrality / self.numerator_dof

    def _multiply_scale(self, ratio: Array) -> ScalarOrArray:
        return self.scale * np.where(self.scale == 0, 0, ratio)

    def _standardize(self, x: ArrayLike) -> Array:
        x = check_range(x, "x", -np.inf, np.inf, "a number")
        check_broadcast_shape(x=x, n=self.n)
        with np.errstate(all="ignore"):
            ratio = (np.maximum(x - self.location, 0) / self.scale) ** (1 / self.power)
            ratio *= self._compute_f_factor()
        return np.where(self.scale == 0, np.where(x >= self.location, np.inf, 0), ratio)

    def _evaluate_ratio(
        self, central: Callable[..., Any], noncentral: Callable[..., Any], argument: Array
    ) -> Array:
        """Apply a function of the F distribution. The central form is several times faster."""
        x, dfn, dfd, shift = np.broadcast_arrays(
            argument, self.numerator_dof, self.denominator_dof, self.noncentrality
        )
        result, mask = np.array(central(dfn, dfd, x)), shift > 0
        if mask.any():
            result[mask] = noncentral(x[mask], dfn[mask], dfd[mask], shift[mask])
        return result

    def __repr__(self) -> str:
        shape, size = np.shape(self.n), np.size(self.n)
        fields = {
            k: np.ravel(v)[:_MAX_TABLE_ROWS] for k, v in vars(self).items() if k != "estimator"
        }
        head = RiskDistribution(**fields, estimator=self.estimator)
        columns = {"n": head.n, "mean": head.mean(), "std": head.std()}
        columns |= {f"{q:.0%}": head.ppf(q) for q in (0.05, 0.5, 0.95)}
        title = f"Excess risk of one fit of {self.estimator}, over X, the noise and a random β"
        lines = [title + (f", shape {shape}" if shape else ""), *format_table(columns)]
        return "\n".join(lines + ["..."] * (size > _MAX_TABLE_ROWS))


def compute_distribution(
    model: Model, estimator: Estimator, *, n: ArrayLike, allow_nan: bool = False
) -> RiskDistribution:
    """Return the distribution of the excess risk of one fit, over X, the noise and a random β.

    Rows, noise and a random β are Gaussian. For least squares with n ≥ r = rank Σ and the default
    `test_cov`, the distribution is exactly that of σ²·χ²(r)/χ²(n − r + 1). Otherwise it matches the
    moments from an expansion in 1/(n − df₂), and requires n − df₂ ≥ 5.

    Parameters
    ----------
    model : Model
        The regression problem. It must have `d`.
    estimator : Estimator
        A `RidgeRegression`, `LeastSquares`, `PosteriorMean` or `OptimalRidge`. Its parameters
        broadcast with `n`. The optimal penalty is that of `optimal`, not one tuned on the sample.
    n : array_like
        The sample size.
    allow_nan : bool, default False
        Whether to return NaN, instead of raising, at points where the approximation does not hold.

    Returns
    -------
    RiskDistribution
        The distribution at each point, in the broadcast shape of the arguments.

    Raises
    ------
    TypeError
        If `model` is not a `Model`, or `estimator` is not one of those four.
    ValueError
        If `model` has no `d`, the arguments do not broadcast, or the approximation does not hold
        at a point. Also for more than 4,000 features with a matrix `test_cov` or a `prior` that is
        not diagonal in the eigenbasis of Σ.

    See Also
    --------
    samples_needed : With `confidence`, the sample size at which a quantile meets a target.

    Examples
    --------
    >>> from rmtrisk.estimators import RidgeRegression
    >>> distribution = compute_distribution(Model(d=50), RidgeRegression(0.1), n=100)
    >>> print(f"{distribution.mean():.2f} ± {distribution.std():.2f}")
    0.61 ± 0.14
    """
    sizes = SampleSizes.from_arguments(check_model(model).d, n)
    if not isinstance(check_estimator(estimator, "risk"), RidgeEstimator):
        raise TypeError(
            f"compute_distribution does not support {type(estimator).__name__}; "
            "use simulate.sample_risks"
        )
    shape = sizes.check_shape(estimator.parameters)
    lam, is_whitened, _ = cast(RidgeEstimator, estimator).choose_penalty(model, sizes)
    basis = get_eigenbasis(model, is_whitened)
    parameters, moments = fit_distribution(basis, model.coef is None, lam, sizes.n)
    n = np.broadcast_to(np.array(sizes.n), shape)
    if not allow_nan and (is_invalid := np.isnan(parameters.scale)).any():
        point = n, np.broadcast_to(lam, shape), moments.dof_gap, moments.limit
        raise _make_validity_error(*(float(array[is_invalid][0]) for array in point))
    arrays = parameters._asdict() | {"n": n}
    fields = {name: view_read_only(np.asarray(array))[()] for name, array in arrays.items()}
    return RiskDistribution(**fields, estimator=estimator.name)


def _make_validity_error(n: float, lam: float, dof_gap: float, limit: float) -> ValueError:
    if dof_gap < MIN_DOF_GAP and not (lam < 0 and np.isnan(limit)):
        cause = f"n − df₂ must be at least {MIN_DOF_GAP}, got {max(dof_gap, 0):.3g}"
    elif lam < 0:
        cause = (
            "−lam is too close to the sample eigenvalues (the finite-size correction of the mean "
            f"must be at most {MAX_NEGATIVE_PENALTY_CORRECTION:.0%})"
        )
    else:
        cause = "its moments exceed the float64 range"
    return ValueError(
        f"the distribution has no accurate approximation at n={n:g}, lam={lam:g}: {cause}; "
        "use simulate.sample_risks, or pass allow_nan=True for NaN at such points"
    )
