"""Example objects and their answers, through the part of the public API that 750e8ec has.

With that commit's `rmtrisk` first on the module search path, this script writes `format_1.zip.xz`:

    PYTHONPATH=<checkout of 750e8ec> python tests/storage/fixtures.py
"""

import dataclasses
import inspect
import io
import json
import lzma
import pickle
import warnings
import zipfile
from pathlib import Path

import joblib
import mpmath
import numpy as np
import pandas as pd

import rmtrisk
from rmtrisk import Model, Spectrum, check, exact, fit, forecast, mp, plot, risk, simulate
from rmtrisk.sklearn import TunedRidge

ARCHIVE = Path(__file__).with_name("format_1.zip.xz")
SERIALIZERS = ["0", "1", "2", "3", "4", "5", "joblib"]  # the digits are pickle protocols
NEW_ROWS = np.arange(6.0).reshape(2, 3) ** 2


def serialize_object(value, serializer):
    if serializer != "joblib":
        return pickle.dumps(value, int(serializer))
    joblib.dump(value, buffer := io.BytesIO())
    return buffer.getvalue()


def deserialize_object(data, serializer):
    return joblib.load(io.BytesIO(data)) if serializer == "joblib" else pickle.loads(data)


def create_models():
    rng = np.random.default_rng(0)
    cov, prior, test_cov = (np.cov(rng.normal(size=(4, 12))) for _ in range(3))
    singular = np.cov(rng.normal(size=(4, 4)))
    # At 750e8ec, rounding added a positive eigenvalue to this matrix of rank 3.
    rounded = (singular + 3e-8 * np.eye(4)).astype("float32").astype(float)
    grouped = Spectrum([3, 1], [1, 3])
    return {
        "no_dimension": Model(signal=2),
        "isotropic": Model(4, cov=2, noise_var=0.5),
        "scalar_prior": Model(4, prior=0.5, test_cov=2),
        "vectors": Model(cov=[4, 2, 1, 0], coef=[1, -1, 2, 3], test_cov=[1, 2, 3, 4]),
        "roundoff_vector": Model(cov=[4.1, 2.3, 1.7, 1.2345678912e-17]),
        "grouped": Model(cov=grouped, prior=[2, 1], test_cov=grouped),
        "ar1": Model(cov=Spectrum.ar1(4, 0.5)),
        "dense": Model(cov=cov),
        "dense_coef": Model(cov=cov, coef=[1, 0, 2, -1], test_cov=test_cov),
        "dense_prior": Model(cov=cov, prior=prior),
        "float32": Model(cov=singular.astype("float32"), prior=[1, 2, 3, 4]),
        "rounded": Model(cov=rounded),
        "rounded_coef": Model(cov=rounded, coef=[1, 0, 2, -1]),
        "rounded_prior": Model(cov=cov, prior=rounded),
    }


def create_examples():
    """Return at least one instance of each public class, by name."""
    rng = np.random.default_rng(1)
    X = pd.DataFrame(rng.normal(size=(20, 3)), columns=["a", "b", "c"])
    y = X.to_numpy() @ [1, 2, 0] + rng.normal(size=20)
    targets = pd.DataFrame({"u": y, "v": y**2})
    wide = rng.normal(size=(60, 20)) * np.sqrt([30] + [1] * 19)
    model = Model(cov=[3, 2, 1], prior=[1, 2, 3])
    with warnings.catch_warnings(record=True, action="always") as caught:
        fit.tune(X, y, [1e3, 1e4, 1e5])
    error = rmtrisk.ConvergenceError("no convergence in 100 steps")
    error.add_note("at ratio 2")
    return {f"model_{name}": value for name, value in create_models().items()} | {
        "spectrum": Spectrum([1, 3, 2]),
        "spectrum_power_law": Spectrum.power_law(4, 1.5),
        "spectrum_ar1": Spectrum.ar1(4, -0.5),
        "spectrum_equicorrelated": Spectrum.equicorrelated(4, 0.5),
        "spectrum_spiked": Spectrum.spiked(5, [4, 9]),
        "risk_scalar": risk.ols(Model(), ratio=0.5),
        "risk_grid": risk.ridge(model, [[0.1], [1]], n=[2, 9]),
        "risk_bayes": risk.bayes(model, n=[2, 9]),
        "risk_optimal": risk.optimal(model, ratio=[0.5, 2]),
        "risk_exact": exact.ridge(model, 0.1, n=[2, 9]),
        "risk_given": exact.given_design(X.to_numpy(), model, alpha=[1, 2]),
        "risk_simulated": simulate.ridge(model, 0.1, n=[2, 9], trials=8, rng=0),
        "classical": mp.MarchenkoPastur(2, 3),
        "classical_array": mp.MarchenkoPastur([0.5, 2], [[1], [2]]),
        "deformed": mp.DeformedMarchenkoPastur(0.1, [1, 10]),
        "deformed_wide": mp.DeformedMarchenkoPastur(2, Spectrum.power_law(300, 0.3)),
        "tracy_widom": mp.TracyWidom(2),
        "noise_fit": mp.fit_noise(np.linalg.eigvalsh(wide.T @ wide / 60), n=60, d=20),
        "spike": mp.spike([1.5, 5], 1),
        "precise_real": mp.precise.cdf(1, 0.5, digits=40),
        "precise_complex": mp.precise.stieltjes(1 + 1j, 0.5, digits=40),
        "verdict": check.samples(0.5, rng.uniform(size=200)),
        "ridge": fit.ridge(X, y, 2),
        "ridge_path": fit.ridge(X, targets, [1, 2]),
        "tuning": fit.tune(X, y),
        "posterior": fit.posterior(X, y, 1, 2),
        "forecast": forecast.from_pilot(X, y, rng=0),
        "tuned_ridge": TunedRidge().fit(X.to_numpy(), y),
        "tuned_ridge_unfitted": TunedRidge(by=5),
        "convergence_error": error,
        "grid_end_warning": caught[0].message,
        "bound_method": mp.MarchenkoPastur(0.5).cdf,
    }


def collect_references():
    """Return every public function and class, by its dotted path."""
    modules = rmtrisk, check, exact, fit, forecast, mp, mp.precise, plot, risk, simulate
    references = {
        f"{module.__name__}.{name}": getattr(module, name)
        for module in (*modules, rmtrisk.sklearn)
        for name in module.__all__
    }
    return {path: value for path, value in references.items() if callable(value)}


def collect_method_references():
    return {
        f"rmtrisk.mp.MarchenkoPastur.{name}": getattr(mp.MarchenkoPastur, name)
        for name in ("cdf", "median")
    }


def get_attributes(value, names):
    return {name: getattr(value, name) for name in names.split()}


def compute_model_answers(model):
    answers = get_attributes(model, "d cov noise_var signal coef prior test_cov")
    answers["ols"] = risk.ols(model, ratio=[0.25, 3]).excess
    answers["optimal"] = risk.optimal(model, ratio=0.5).excess
    if model.coef is None:
        answers["bayes"] = risk.bayes(model, ratio=[0.5, 2]).excess
    if model.d:
        answers["exact"] = exact.ols(model, n=12).excess
        answers["given"] = exact.given_design(np.tri(5, 4), model, 0.1).variance
        for design in ("gaussian", "rademacher"):
            answers[design] = simulate.ols(model, n=30, trials=4, rng=0, design=design).train
    return answers


def compute_answers(value):
    """Return what the public attributes and methods of `value` give, as JSON data."""
    match value:
        case None | str() | bool() | int() | float():
            return value
        case np.ndarray() | np.generic():
            return value.tolist()
        case dict():
            return {name: compute_answers(item) for name, item in value.items()}
        case list() | tuple():
            return [compute_answers(item) for item in value]
        case mpmath.mpf() | mpmath.mpc():
            return mpmath.nstr(value, 40)
        case Model():
            answers = compute_model_answers(value)
        case Spectrum():
            answers = [get_attributes(value, "values counts d diagonal"), value.matrix()[0]]
        case rmtrisk.Risk():
            names = "lam alpha estimator engine given stderr samples"
            answers = [value.to_dict(), get_attributes(value, names)]
        case mp.MarchenkoPastur() | mp.DeformedMarchenkoPastur():
            transform = value.stieltjes(-1.0).real
            answers = [value.pdf(1.1), value.cdf(1.1), value.ppf(0.8), value.var(), transform]
        case mp.TracyWidom():
            answers = [value.beta, value.cdf(-1), value.ppf(0.9)]
        case mp.NoiseFit() | check.Verdict():
            answers = [getattr(value, field.name) for field in dataclasses.fields(value)]
            answers = answers[: 5 if isinstance(value, mp.NoiseFit) else 9]  # format 1's fields
        case fit.Ridge():
            answers = [value.to_dict(), value.predict(NEW_ROWS), value.columns, value.targets]
        case fit.Tuning():
            answers = get_attributes(value, "alphas errors alpha error fit at_end by")
        case fit.Posterior():
            answers = get_attributes(value, "mean cov columns targets")
        case forecast.Forecast():
            target = 1.2 * value.error(100)
            sizes = [value.samples_needed(target, confidence) for confidence in (None, 0.6)]
            answers = [value.pilot_error, value.to_dict(), value.interval(50, 0.5), sizes]
        case TunedRidge() if hasattr(value, "coef_"):
            answers = [value.predict(NEW_ROWS), get_attributes(value, "alphas alpha_ tuning_")]
        case TunedRidge():
            answers = value.get_params()
            assert answers.pop("cv", None) is None  # format 1 has no such parameter
        case BaseException():
            answers = [value.args, getattr(value, "__notes__", None)]
        case _ if inspect.ismethod(value):
            answers = value(1.0)
    return [type(value).__name__, compute_answers(answers)]


def write_archive(path, examples, compute_answers, references):
    entries = {}
    for stage in ("new", "used"):  # computing the answers populates the caches
        for serializer in SERIALIZERS:
            for name, value in examples.items():
                data = serialize_object(value, serializer)
                if data != entries.get(f"new/{serializer}/{name}"):
                    entries[f"{stage}/{serializer}/{name}"] = data
        answers = {name: compute_answers(value) for name, value in examples.items()}
    references = references | collect_method_references()
    entries |= {f"references/{s}": serialize_object(references, s) for s in SERIALIZERS}
    entries["answers.json"] = json.dumps(answers).encode()
    # Compressing the archive as a whole stores an array once for all the protocols.
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name in sorted(entries, key=lambda name: name.split("/")[::-1]):
            archive.writestr(zipfile.ZipInfo(name), entries[name])
    path.write_bytes(lzma.compress(buffer.getvalue()))


def read_archive(path):
    with lzma.open(path) as stream, zipfile.ZipFile(io.BytesIO(stream.read())) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


if __name__ == "__main__":
    examples = create_examples()
    # One posterior draw in 200 keeps the archive small. `_residual` is the name at 750e8ec.
    full = examples["forecast"]
    examples["forecast"] = dataclasses.replace(full, _residual=full._residual[::200].copy())
    write_archive(ARCHIVE, examples, compute_answers, collect_references())
