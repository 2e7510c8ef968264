"""Held-out errors by refitting ridge on each split, in 100-digit decimal arithmetic."""

from collections.abc import Iterable, Sequence
from decimal import Decimal, localcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

_DIGITS = 100
_MIN_ALPHA = Decimal("1e-45")  # approximates α = 0, whose limit is the minimum-norm fit
_to_decimal: Any = np.frompyfunc(Decimal, 1, 1)


def compute_refit_errors(
    X: NDArray[Any],
    y: NDArray[Any],
    alphas: Sequence[float],
    splits: Iterable[tuple[Any, Any]],
    intercept: bool = True,
    weights: NDArray[Any] | None = None,
) -> NDArray[Any]:
    """Return the weighted held-out mean squared error at each α, averaged over `splits`."""
    features, targets = _to_decimal(X.astype(float)), _to_decimal(y.astype(float))
    w, errors = _to_decimal(np.ones(len(y)) if weights is None else weights.astype(float)), []
    with localcontext(prec=_DIGITS):
        for train, test in splits:
            x_mean = w[train] @ features[train] / w[train].sum() if intercept else 0
            y_mean = w[train] @ targets[train] / w[train].sum() if intercept else 0
            Z, z, test_features = (
                features[train] - x_mean,
                targets[train] - y_mean,
                features[test] - x_mean,
            )
            scales = np.sqrt(w[train])
            Z, z = Z * scales[:, None], z * scales
            is_wide = Z.shape[1] > len(Z)
            gram, right_hand_side, test_features = (
                (Z @ Z.T, z, test_features @ Z.T) if is_wide else (Z.T @ Z, Z.T @ z, test_features)
            )
            solutions = (
                _solve_ridge_system(gram, Decimal(alpha) or _MIN_ALPHA, right_hand_side)
                for alpha in alphas
            )
            errors.append(
                [
                    w[test] @ (test_features @ b + y_mean - targets[test]) ** 2 / w[test].sum()
                    for b in solutions
                ]
            )
    mean: NDArray[Any] = np.array(errors, float).mean(axis=0)
    return mean


def _solve_ridge_system(
    gram: NDArray[Any], alpha: Decimal, right_hand_side: NDArray[Any]
) -> NDArray[Any]:
    """Return (gram + αI)⁻¹·right_hand_side, by Gauss–Jordan elimination."""
    system = np.column_stack([gram + np.diag(np.full(len(gram), alpha)), right_hand_side])
    for k in range(len(gram)):
        pivot = system[k, k:] / system[k, k]
        system[:, k:] -= np.outer(system[:, k], pivot)
        system[k, k:] = pivot
    return system[:, -1]
