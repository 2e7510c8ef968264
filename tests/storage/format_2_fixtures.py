"""The examples and answers of `fixtures`, with the classes and fields that dfa3c9b added.

In the directory `tests`, this writes `format_2.zip.xz` with that commit's `rmtrisk`:

    PYTHONPATH=<checkout of dfa3c9b> python -m storage.format_2_fixtures
"""

import dataclasses
from pathlib import Path

import numpy as np
import pandas as pd

from rmtrisk import (
    Model,
    Risk,
    Spectrum,
    check,
    covariance,
    estimators,
    explore,
    fit,
    forecast,
    gallery,
    risk,
    simulate,
)
from rmtrisk.sklearn import NonlinearShrinkage, TunedRidge

from . import fixtures
from .fixtures import NEW_ROWS, get_attributes

ARCHIVE = Path(__file__).with_name("format_2.zip.xz")
ESTIMATORS = {
    "ridge_lam": estimators.RidgeRegression([0.1, 1]),
    "ridge_alpha": estimators.RidgeRegression(alpha=2),
    "least_squares": estimators.LeastSquares(),
    "optimal_ridge": estimators.OptimalRidge(allow_negative=True),
    "posterior_mean": estimators.PosteriorMean(),
    "gradient_flow": estimators.GradientFlow([1, np.inf]),
    "gradient_descent": estimators.GradientDescent([1, 20], 0.5),
    "pcr": estimators.PCR([0, 3]),
    "spectral_filter": estimators.SpectralFilter(np.reciprocal),
    "random_projection": estimators.RandomProjection([5, np.inf], 0.1),
    "random_features": estimators.RandomFeatures(5, [0, 0.1]),
    "random_features_function": estimators.RandomFeatures(5, 0.1, np.tanh),
    "subsample_ensemble": estimators.SubsampleEnsemble([3, 5], 0.1, 4),
}


def create_examples():
    """Return at least one instance of each public class, and of each optional field, by name."""
    rng = np.random.default_rng(2)
    X = pd.DataFrame(rng.normal(size=(20, 3)), columns=["a", "b", "c"])
    y = X.to_numpy() @ [1, 2, 0] + rng.normal(size=20)
    targets, wide = pd.DataFrame({"u": y, "v": y**2}), rng.normal(size=(2, 3))
    spiked = rng.normal(size=(40, 1)) + rng.normal(size=(40, 10))
    model, ridge = Model(cov=[3, 2, 1]), estimators.RidgeRegression([0.1, 1])
    examples = fixtures.create_examples()
    examples |= {f"estimator_{name}": value for name, value in ESTIMATORS.items()}
    return examples | {
        "model_labelled": Model(cov=X.assign(d=y).cov()),
        "spectrum_labelled": Spectrum(X.var()),
        "risk_flow": risk.compute_risk(model, ESTIMATORS["gradient_flow"], n=9),
        "risk_heavy_tailed": simulate.ols(model, n=[5, 30], trials=8, rng=0),
        "risk_distribution": risk.compute_distribution(Model(5), ridge, n=[12, 20]),
        "risk_distribution_ols": risk.compute_distribution(
            Model(5), estimators.LeastSquares(), n=[5, 20]
        ),
        "risk_samples": simulate.sample_risks(model, ridge, n=9, trials=4, rng=0),
        "rank_estimate": covariance.estimate_rank(spiked),
        "verdict_array": check.samples([0.5, 0.9], rng.uniform(size=(200, 2))),
        "ridge_per_target": fit.ridge(X, targets, [1, 2], alpha_per_target=True),
        "tuning_folds": fit.tune(X, y, [0.01, 1, 100], by=4, rng=0),
        "posterior_wide": fit.posterior(wide, y[:2], 1, [1, 2, 3]),
        "posterior_wide_dense": fit.posterior(wide, y[:2], 1, X.cov().to_numpy()),
        "forecast_alpha": forecast.from_pilot(X, y, alpha=2),
        "forecast_groups": forecast.from_pilot(X, y, groups=np.arange(20) // 2),
        "forecast_no_signal": forecast.from_pilot(X, rng.normal(size=20)),
        "tuned_ridge_cv": TunedRidge(cv=4).fit(X.to_numpy(), y),
        "shrinkage": NonlinearShrinkage().fit(X.to_numpy()),
    }


def collect_references():
    """Return every public function and class, by its dotted path."""
    return fixtures.collect_references() | {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (covariance, estimators, explore, gallery)
        for name in module.__all__
    }


def compute_added_answers(value):
    """Return the answers that format 1 does not store."""
    match value:
        case Model():
            return get_attributes(value, "feature_names response_var")
        case Spectrum():
            return value.labels
        case Risk():
            return get_attributes(value, "parameters kappa df1 df2 heavy_tailed r2")
        case estimators.Estimator():
            fields = [getattr(value, field.name) for field in dataclasses.fields(value)]
            return [getattr(field, "__name__", field) for field in fields]
        case risk.RiskDistribution():
            moments = [value.mean(), value.std()]
            return [value.n, value.estimator, moments, value.cdf(0.4), value.interval(0.9)]
        case simulate.RiskSamples():
            return [value.to_dict(), value.interval(0.5), value.estimator, value.method]
        case covariance.RankEstimate():
            return [int(value), get_attributes(value, "rank eigenvalues noise")]
        case check.Verdict():
            return value.index
        case fit.Posterior():
            return value.std
        case forecast.Forecast():
            sizes = [5, 15, np.inf]  # on both sides of the pilot's size
            return [value.has_signal, value.to_dict(sizes), value.samples_needed(within=0.05)]
        case TunedRidge():
            return value.get_params()
        case NonlinearShrinkage():
            return [value.covariance_, value.get_precision(), value.mahalanobis(NEW_ROWS)]


def compute_answers(value):
    """Return what the public attributes and methods of `value` give, as JSON data."""
    answers = [type(value).__name__, compute_added_answers(value)]
    added_classes = estimators.Estimator, risk.RiskDistribution, simulate.RiskSamples
    if not isinstance(value, (*added_classes, covariance.RankEstimate, NonlinearShrinkage)):
        answers.append(value)
    return fixtures.compute_answers(answers)


def thin_draws(value):
    """Keep one posterior draw in 200 of a forecast, so that the archive is small."""
    if not isinstance(value, forecast.Forecast):
        return value
    predictor = value._predictor  # the name at dfa3c9b
    residual_variance = predictor.draws.residual_variance[::200].copy()
    predictor = dataclasses.replace(
        predictor,
        draws=dataclasses.replace(predictor.draws, residual_variance=residual_variance),
        shape_factors=predictor.shape_factors[::200].copy(),
    )
    return dataclasses.replace(value, _predictor=predictor)


if __name__ == "__main__":
    examples = {name: thin_draws(value) for name, value in create_examples().items()}
    fixtures.write_archive(ARCHIVE, examples, compute_answers, collect_references())
