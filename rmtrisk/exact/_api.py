"""The public functions of `rmtrisk.exact`."""

import math
from dataclasses import replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from .._core.frames import match_labels
from .._core.progress import estimate_svd_seconds, show_elapsed_time
from .._core.result import Evaluation, Risk, build_risk
from .._core.sample_sizes import SampleSizes
from .._core.tables import check_table
from .._core.types import Array
from .._core.validation import require_condition, require_size
from .._numerics.dependencies import restore_dependencies
from .._theory.conditional_risk import compute_conditional_risk
from .._theory.eigenbasis import Eigenbasis
from ..estimators import (
    Estimator,
    LeastSquares,
    OptimalRidge,
    PosteriorMean,
    RidgeEstimator,
    RidgeRegression,
    check_estimator,
)
from ..model import Model, check_model, get_eigenbasis, get_feature_basis
from ._curve import compute_risk_components
from ._optimal import find_optimal_penalty

MAX_SAMPLE_SIZE = 10**12  # round-off error grows like √n
_MAX_POINTS = 10**6
_CONDITIONAL_RISK_TOLERANCE = 1e-10


def compute_risk(model: Model, estimator: Estimator, *, n: ArrayLike) -> Risk:
    """Return the expected risk of a ridge estimator over X with n independent N(0, Σ) rows.

    Parameters
    ----------
    model : Model
        The regression problem. It must have `d`.
    estimator : Estimator
        A `RidgeRegression`, `LeastSquares`, `PosteriorMean` or `OptimalRidge`. Its parameters
        broadcast with `n`.
    n : array_like of int
        The sample size, from 1 to 10¹².

    Returns
    -------
    Risk
        The risk, in the broadcast shape of the arguments.

    Raises
    ------
    TypeError
        If `model` is not a `Model`, or `estimator` is not an estimator that this engine supports.
    ValueError
        If `model` has no `d`, `n` is not an integer in range, a penalty is negative, or the result
        has more than 10⁶ points.
    ConvergenceError
        If an intermediate value exceeds the float64 range.

    See Also
    --------
    rmtrisk.risk.compute_risk : The limit n, d → ∞.
    rmtrisk.simulate.compute_risk : A Monte Carlo estimate, also for non-Gaussian X.

    Examples
    --------
    >>> compute_risk(Model(d=10), LeastSquares(), n=[5, 21]).excess
    array([1.75, 1.  ])
    """
    sizes = SampleSizes.from_integers(check_model(model).d, n, MAX_SAMPLE_SIZE)
    shape = sizes.check_shape(check_estimator(estimator, "exact").parameters)
    require_size(math.prod(shape), "the result", _MAX_POINTS, "points")
    requirement = "at least 0 (the mean risk is infinite below 0; risk.ridge gives the limit)"
    for name, value in estimator.parameters.items():
        require_condition(value >= 0, value, name, requirement)
    penalty = cast(RidgeEstimator, estimator).choose_penalty(model, sizes, _find_optimal_penalty)
    basis = get_eigenbasis(model, penalty.is_whitened)
    components = compute_risk_components(basis, penalty.lam, sizes.n, with_progress=True)
    evaluation = Evaluation(components, penalty.parameters)
    return build_risk(evaluation, model, sizes, estimator, "exact")


def _find_optimal_penalty(basis: Eigenbasis, sizes: SampleSizes, _allow_negative: bool) -> Array:
    """Search λ ≥ 0 only: a negative λ has an infinite mean risk."""
    require_size(sizes.n.size, "the penalty search", _MAX_POINTS // 100, "sample sizes")
    return find_optimal_penalty(basis, sizes)


def ridge(
    model: Model, lam: ArrayLike | None = None, *, alpha: ArrayLike | None = None, n: ArrayLike
) -> Risk:
    """Return the expected risk of ridge regression, β̂ = (XᵀX + nλI)⁻¹Xᵀy, for Gaussian X.

    Parameters
    ----------
    model : Model
        The regression problem.
    lam, alpha : array_like
        The penalty per sample λ, or the total penalty α = nλ, from 0 to ∞. Pass exactly one.
    n : array_like of int
        The sample size, from 1 to 10¹².

    Returns
    -------
    Risk
        The risk, in the broadcast shape of the arguments.

    See Also
    --------
    compute_risk : The general form, and the exceptions raised.
    rmtrisk.risk.ridge : The limit n, d → ∞, also for λ < 0.

    Examples
    --------
    >>> print(ridge(Model(d=20), 0.001, n=20).test.round(4))  # 16.3 in the limit
    17.722
    """
    return compute_risk(model, RidgeRegression(lam, alpha=alpha), n=n)


def ols(model: Model, *, n: ArrayLike) -> Risk:
    """Return the expected risk of minimum-norm least squares, β̂ = X⁺y, for Gaussian X.

    With r the rank of Σ and the default `test_cov`, the excess risk is σ²r/(n − r − 1) for
    n > r + 1. It is infinite for `|n − r| ≤ 1` if σ² > 0.

    Parameters
    ----------
    model : Model
        The regression problem.
    n : array_like of int
        The sample size, from 1 to 10¹².

    Returns
    -------
    Risk
        The risk, in the broadcast shape of the arguments.

    See Also
    --------
    rmtrisk.risk.ols : The limit n, d → ∞.

    Examples
    --------
    >>> ols(Model(d=10), n=[5, 11, 21]).excess
    array([1.75,  inf, 1.  ])
    """
    return compute_risk(model, LeastSquares(), n=n)


def bayes(model: Model, *, n: ArrayLike) -> Risk:
    """Return the expected risk of the posterior mean for the prior β ~ N(0, B), for Gaussian X.

    The estimator is β̂ = BXᵀ(XBXᵀ + σ²I)⁻¹y.

    Parameters
    ----------
    model : Model
        The regression problem.
    n : array_like of int
        The sample size, from 1 to 10¹².

    Returns
    -------
    Risk
        The risk, in the broadcast shape of the arguments.

    Raises
    ------
    ValueError
        If `model` has a fixed `coef` instead of `signal` or `prior`.

    See Also
    --------
    rmtrisk.risk.bayes : The limit n, d → ∞.

    Examples
    --------
    >>> print(bayes(Model(d=10), n=10).excess.round(4))  # 0.618 in the limit
    0.6251
    """
    return compute_risk(model, PosteriorMean(), n=n)


def optimal(model: Model, *, n: ArrayLike) -> Risk:
    """Return the expected risk of ridge regression at the optimal penalty, for Gaussian X.

    The penalty is the global minimizer of the expected excess risk over [0, ∞], at each n.

    Parameters
    ----------
    model : Model
        The regression problem.
    n : array_like of int
        The sample size, from 1 to 10¹².

    Returns
    -------
    Risk
        The risk at each sample size, with the optimal penalty in `lam` and `alpha`.

    Raises
    ------
    ValueError
        If `n` has more than 10⁴ elements and `model` has `coef` or `prior`.

    See Also
    --------
    rmtrisk.risk.optimal : The limit n, d → ∞.

    Examples
    --------
    >>> print(optimal(Model(cov=[4, 1], coef=[1, 0]), n=5).lam.round(4))
    0.4132
    """
    return compute_risk(model, OptimalRidge(), n=n)


def given_design(
    X: ArrayLike, model: Model, lam: ArrayLike | None = None, *, alpha: ArrayLike | None = None
) -> Risk:
    """Return the risk of ridge regression conditional on X, averaged over β and ε only.

    For the test covariance I and the eigenpairs (e, v) of XᵀX::

        bias     = α²·Σ (vᵀβ)²/(e + α)²
        variance = σ²·Σ e/(e + α)²

    Parameters
    ----------
    X : array_like of shape (n, d)
        The design matrix. The columns of a data frame are aligned with the model's by label.
    model : Model
        The regression problem. Its `cov` is used only as the default of `test_cov`.
    lam, alpha : array_like
        The penalty per sample λ, or the total penalty α = nλ. Pass exactly one.

    Returns
    -------
    Risk
        The risk, in the shape of the penalty.

    Raises
    ------
    ValueError
        If `X` is not a non-empty finite matrix whose columns match the model's features.

    See Also
    --------
    ridge : The expectation of this risk over Gaussian X.

    Examples
    --------
    >>> print(given_design([[1, 0], [0, 2]], Model(), lam=0).variance)
    1.25
    """
    check_model(model)
    require_size(math.prod(getattr(X, "shape", ())), "X")  # before any copy
    X, columns, _, epsilons = check_table(X, "X")
    order = match_labels(columns, model.feature_names, "the columns of X", "the model's features")
    if X.ndim != 2 or not X.size or X.shape[1] != (model.d or X.shape[1]):
        expected = f"{model.d} columns (the model's d)" if model.d else "at least 1 column"
        raise ValueError(f"X must be a non-empty matrix with {expected}, got shape {X.shape}")
    require_size(X.size, "X")
    X = restore_dependencies(X, epsilons, intercept=False)
    X = X if order is None else X[:, order]
    n, d = X.shape
    model = model if model.d else replace(model, d=d)
    sizes = SampleSizes(np.asarray(float(n)), "n", d)
    estimator = RidgeRegression(lam, alpha=alpha)
    lam, _, parameters = estimator.choose_penalty(model, sizes)
    alphas, basis = np.ravel(parameters["alpha"]), get_feature_basis(model)
    with show_elapsed_time("Decomposing X", estimate_svd_seconds(X.shape)):
        components = compute_conditional_risk(
            X[None], n, basis, alphas, _CONDITIONAL_RISK_TOLERANCE
        )
    evaluation = Evaluation(tuple(components.reshape(3, *lam.shape)), parameters)
    return build_risk(evaluation, model, sizes, estimator, "given")
